"""Finds the group that takes the place of each one that is destroyed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fleetkeel.core.model import marks
from fleetkeel.core.model.arguments import Arguments
from fleetkeel.core.model.declaration import Record
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.plan import redaction
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.review import groups
from fleetkeel.core.review.fleet import Fleet
from fleetkeel.core.review.groups import PlannedGroup, items, number, text
from fleetkeel.core.review.order import Answer, Step, writing
from fleetkeel.core.review.plan import GROUP, Action, Resource
from fleetkeel.core.review.resizing import least_capacity, starting_size
from fleetkeel.core.review.resource_types import FIELDS
from fleetkeel.core.rules import placement, units
from fleetkeel.core.rules.lineage import is_being_retired
from fleetkeel.core.rules.placement import Placement
from fleetkeel.core.rules.units import Unit


@dataclass(frozen=True)
class Successor:
    group: PlannedGroup
    label: str
    """Its address, or its name if it belongs to another configuration."""
    is_handed_over_to: bool
    """The old group's destroy finds it by their lineage, grows it and waits for it."""
    capacity: int | None
    """What it runs before any handover. None if that is unknown, or in other units."""
    burden: int
    """The capacity of all the groups whose place it takes."""
    hides_size: bool

    @property
    def is_new(self) -> bool:
        return self.group.resource.is_created

    @property
    def final_capacity(self) -> int | None:
        most = number(self.group.after["max_size"])
        if self.is_handed_over_to and self.capacity is not None and most is not None:
            return max(self.capacity, min(self.burden, most))
        return self.capacity

    def is_ready_before(self, step: Step, fleet: Fleet) -> Answer:
        if not self.is_new:
            return Answer.YES
        if _is_zero(text(self.group.after["wait_for_capacity_timeout"])):
            return Answer.NO
        return fleet.order.is_after(step, writing(self.group.resource))


def _is_zero(duration: str) -> bool:
    return bool(duration) and not any(digit in duration for digit in "123456789")


def match(fleet: Fleet) -> dict[PlannedGroup, Successor]:
    """By the old group. A replaced group is its own successor."""
    candidates = _Candidates(fleet)
    going = [group for group in fleet.groups if group.resource.is_destroyed]
    members = {old: new for old in going if (new := candidates.member_for(old))}
    candidates.taken.update(members.values())
    chosen = dict(members)
    for old in going:
        # A member of a lineage hands over to no other group.
        if not old.last_policy.lineage and (new := candidates.likest(old)):
            chosen[old] = new
    predecessors: dict[PlannedGroup, list[PlannedGroup]] = defaultdict(list)
    for old, new in chosen.items():
        predecessors[new].append(old)
    return {
        old: _successor(new, old, predecessors[new], fleet, is_handed_over_to=old in members)
        for old, new in chosen.items()
    }


def _signs(group: PlannedGroup, name: str, attachments: set[str], clusters: set[str]) -> list[str]:
    """What a new group may share with an old one, the most telling first."""
    block = group.resource.block
    return [
        f"name {name}" if name else "",
        *(f"block {block} in {each}" for each in sorted(attachments)),
        f"block {block}",
        *(f"attachment {each}" for each in sorted(attachments)),
        *(f"cluster {each}" for each in sorted(clusters)),
    ]


class _Candidates:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.taken: set[PlannedGroup] = set()
        self._at: dict[str, PlannedGroup] = {}
        self._members: dict[str, list[PlannedGroup]] = defaultdict(list)
        self._new: dict[str, list[PlannedGroup]] = defaultdict(list)
        for group in filter(_remains, (*fleet.groups, *_outside(fleet))):
            self._at[group.resource.address] = group
            lineage = group.policy.lineage or text(group.tags_after.get(marks.LINEAGE))
            self._members[lineage].append(group)
            if group.resource.action is Action.CREATE:
                name, attachments = text(group.after["name"]), groups.attachments(group.after)
                for sign in filter(None, _signs(group, name, attachments, group.clusters_after)):
                    self._new[sign].append(group)

    def member_for(self, old: PlannedGroup) -> PlannedGroup | None:
        lineage = old.last_policy.lineage
        found = [each for each in self._members[lineage] if _fits(each, old)] if lineage else []

        def rank(each: PlannedGroup) -> tuple[bool, bool, bool, int]:
            is_same = each.resource.address == old.resource.address
            return is_same, shares_a_zone(each, old), each.resource.is_created, each.capacity

        return max(found, key=rank, default=None)

    def likest(self, old: PlannedGroup) -> PlannedGroup | None:
        """With no lineage, nothing in the plan says so outright."""
        if same := self._at.get(old.resource.address):
            return same
        signs = _signs(old, old.name, old.attachments, placement.clusters(old.tags))
        for may_be_taken in (False, True):
            for sign in signs:
                offered = (
                    each for each in self._new[sign] if may_be_taken or each not in self.taken
                )
                if new := next((each for each in offered if _fits(each, old)), None):
                    self.taken.add(new)
                    return new
        # As in the second of two applies. Sharing a cluster or a block says too little here.
        serving = (
            each for target in sorted(old.attachments) for each in self._fleet.serving[target]
        )
        found = [each for each in serving if each.capacity and _remains(each) and _fits(each, old)]
        return max(found, key=lambda each: each.capacity, default=None)


def shares_a_zone(new: PlannedGroup, old: PlannedGroup) -> bool:
    """As far as a plan shows it: a new group's zones are often known only by its subnets."""
    names = ("vpc_zone_identifier", "availability_zones")
    return any(set(items(new.after[name])) & set(items(old.before[name])) for name in names)


def _remains(group: PlannedGroup) -> bool:
    if group.resource.is_created:
        return True
    is_going = group.resource.is_destroyed or group.is_gone or group.now.deleting
    return not is_going and marks.RETIRED not in group.tags


def _fits(other: PlannedGroup, old: PlannedGroup) -> bool:
    """Whether they are in one cluster, as far as is known of both."""
    theirs = Placement(groups.region(other.after), other.clusters_after, _drain(other.policy))
    ours = Placement(
        groups.region(old.before), placement.clusters(old.tags), _drain(old.last_policy)
    )
    return ours.difference(theirs) is None


def _drain(policy: Policy) -> str | None:
    """A plan does not show one that is set in the provider's block."""
    return None if policy.drain == redaction.HIDDEN else policy.drain


def _outside(fleet: Fleet) -> Iterator[PlannedGroup]:
    """The members of lineages that belong to other configurations."""
    planned = {group.arn for group in fleet.groups}
    for member in fleet.live.members:
        if member.arn not in planned and not member.is_starting and not is_being_retired(member):
            values = {**dict.fromkeys(FIELDS[GROUP]), **member.arguments}
            yield PlannedGroup(
                Resource("", GROUP, "", "", "", before=values, after=values), fleet.live
            )


def _successor(
    new: PlannedGroup,
    old: PlannedGroup,
    predecessors: list[PlannedGroup],
    fleet: Fleet,
    *,
    is_handed_over_to: bool,
) -> Successor:
    if units.of(old.now.arguments) != units.of(new.after):
        capacity = None
    elif new.resource.is_created:
        lineage = old.last_policy.lineage or old.tags.get(marks.LINEAGE)
        capacity = starting_size(new, old if lineage and lineage == new.policy.lineage else None)
        if new.resource.is_fleetkeel and new.resource.address == old.resource.address:
            capacity = _in_its_place(new, old, capacity)
    else:
        capacity = min(least_capacity(new), fleet.live.ready.get(new.arn, new.capacity))
    # A deposed group and the tainted one that failed to replace it stand for one fleet.
    largest: dict[str, int] = defaultdict(int)
    for each in predecessors:
        largest[each.resource.address] = max(largest[each.resource.address], each.capacity)
    return Successor(
        new,
        new.resource.address or fleet.secrets.hide(new.name),
        is_handed_over_to,
        capacity,
        sum(largest.values()),
        any(each.hides_size for each in (new, *predecessors)),
    )


def _in_its_place(new: PlannedGroup, old: PlannedGroup, start: int | None) -> int | None:
    """Even with no lineage, Fleetkeel brings a group to the size of the one that it replaces."""
    if not units.are_known(new.after):
        return start
    declared = NewGroup.declared(
        new.after, new.policy, Record(Arguments(old.before), old.last_policy)
    )
    return replace(declared, size=start, unit=Unit.of(new.after)).size_after(old.now)
