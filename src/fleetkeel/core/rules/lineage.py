"""Which groups belong to a lineage, which of them a new member inherits from, and what it gets."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fleetkeel.core.model import creates, journal, marks
from fleetkeel.core.model.declaration import Declaration
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import membership, ownership
from fleetkeel.core.schema.group import ATTACHMENTS

ATTACHMENT_KINDS = {**ownership.KINDS, "traffic_source": "vpc-lattice"}
LEAST_READY_PERCENT = 50


@dataclass(frozen=True)
class Inheritance:
    predecessor: Group | None = None
    attachments: Mapping[str, str] = field(default_factory=dict)
    serving_share: float = 0
    """The part of the predecessor's instances that those attachments find healthy."""


def members(groups: Iterable[Group], lineage: str) -> list[Group]:
    tagged = (group for group in groups if group.tags.get(marks.LINEAGE) == lineage)
    return [group for group in tagged if not group.deleting and not group.is_retired]


def is_being_retired(group: Group) -> bool:
    entry = journal.unfinished(group)
    return entry is not None and entry.role == "blue" and not entry.is_in_place


def is_established(group: Group) -> bool:
    return bool(group.desired) and not group.is_starting


def sharing_zones(found: Iterable[Group], zones: Collection[str]) -> list[Group]:
    return [each for each in found if not set(each.zones).isdisjoint(zones)]


def possible_predecessors(found: Sequence[Group], zones: Collection[str]) -> Sequence[Group]:
    """Of a new member in these zones. With a group for each zone, each succeeds its own."""
    settled = [each for each in found if not each.is_starting and not is_being_retired(each)]
    is_zonal = any(len(sharing_zones(settled, each.zones)) < len(settled) for each in settled)
    if is_zonal or sharing_zones(settled, zones):
        return sharing_zones(found, zones)
    return found  # One fleet, which is moving to other zones.


def own_successors(old: Group, found: Sequence[Group], *, counts_failed: bool) -> list[Group]:
    """The members in the zones of `old`, or nothing if none of those is there to take over."""

    def is_meant_to(each: Group) -> bool:
        is_left_behind = not each.desired and each.created_at < old.created_at
        is_out = is_being_retired(each) or (creates.failure(each) and not counts_failed)
        return each.arn != old.arn and not is_left_behind and not is_out

    nearby = sharing_zones(found, old.zones)
    return nearby if any(map(is_meant_to, nearby)) else []


def predecessor(found: Sequence[Group]) -> Group | None:
    """The member whose live size and attachments a new member inherits."""
    found = [journal.undone(each) for each in found]  # A roll's surge is not part of the size.
    established = [each for each in found if is_established(each) and not is_being_retired(each)]
    # Those of one family are a replacement that is unfinished, and stand for one fleet.
    if len({membership.family(each) for each in established}) > 1:
        names = ", ".join(sorted(f'"{each.name}" at {each.desired}' for each in established))
        detail = (
            "Several members of the lineage run in the new group's zones, so it cannot tell whose "
            f"size to take: {names}. Give each fleet its own lineage, or remove the spare ones. "
            'If a replacement went wrong, see "The way back" in docs/reference/replacing.md.'
        )
        raise Refusal(Problem("Ambiguous lineage", detail))
    if established:  # Terraform may have moved the attachments from one to another already.
        return max(established, key=lambda g: (len(g.attachments), g.desired, g.created_at))
    return max(found, key=lambda each: (each.desired, each.created_at), default=None)


def asks_for_its_size(wanted: Declaration, old: Group) -> bool:
    """Whether desired_capacity would be sent if it were an update of `old`, as far as is known."""
    if "desired_capacity" in wanted.policy.ignore_changes:
        return False
    theirs = membership.read(old)
    is_unedited = theirs is not None and theirs.size == wanted.arguments["desired_capacity"]
    return not (is_unedited and "desired_capacity" in wanted.policy.shared)


def attachments_to_inherit(wanted: Declaration, old: Group) -> dict[str, str]:
    """Not those that the new member declares anyway, excludes, or lists others in place of."""
    arguments, theirs = wanted.arguments, membership.read(old)
    declared = membership.attachments(arguments)
    listed = {name for name in ATTACHMENTS if not ownership.is_omitted(name, arguments[name])}
    collections = {kind: {name, "traffic_source"} for name, kind in ATTACHMENT_KINDS.items()}
    return {
        key: kind
        for key, kind in old.attachments.items()
        if key not in declared
        and wanted.policy.exclusive.isdisjoint(collections[kind])
        and not (theirs and theirs.declares(key) and listed & collections[kind])
    }


def ready_percent(policy: Policy) -> float:
    """How much of a new group must be ready before the old one may go.

    A low min_ready_percent is a way of not waiting for a create, and no consent to lose the fleet.
    """
    percent = policy.min_ready_percent if policy.min_ready_percent >= LEAST_READY_PERCENT else 100
    limit = policy.max_scale_in_percent
    return percent if limit is None else max(percent, 100 - limit)


def is_staying(group: Group) -> bool:
    """Whether it has been created, and nothing has begun to destroy it."""
    is_going = group.deleting or group.is_retired or marks.EMPTIED in group.tags
    return not (is_going or group.is_starting or is_being_retired(group))
