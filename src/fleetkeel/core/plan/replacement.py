"""When a group must be replaced, and what stands in the way."""

import sys
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace

from fleetkeel.core.model import marks
from fleetkeel.core.model.declaration import Declaration, Record
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.model.situation import Situation
from fleetkeel.core.plan import creation
from fleetkeel.core.plan.updating import sizes_of
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import lineage, membership, ownership, sizing, units
from fleetkeel.core.rules.units import Unit
from fleetkeel.core.schema.group import ARGUMENTS, ATTACHMENTS, HOOKS, SIZES
from fleetkeel.core.schema.shapes import same_in_state
from fleetkeel.core.values import Values, is_known, known
from fleetkeel.core.wording import listed

_DESIRED = "desired_capacity"


def renamed(situation: Situation, identity: Values) -> list[str]:
    """`identity` has the group's name, name_prefix and region."""
    wanted = situation.wanted
    return [
        name
        for name in ("name", "name_prefix", "region")
        if wanted.arguments[name]
        and wanted.arguments[name] != identity[name]
        and not situation.is_frozen(name)
    ]


def causes(situation: Situation, state: Values) -> list[str]:
    """The arguments that force a replacement."""
    policy = situation.wanted.policy
    found = renamed(situation, state)
    # Hooks that a failed create has yet to put are in the state, and are no edit.
    as_stored = same_in_state(ARGUMENTS[HOOKS], situation.wanted.arguments[HOOKS], state[HOOKS])
    hooks_edited = situation.was_edited(HOOKS) and not (as_stored or situation.is_frozen(HOOKS))
    if hooks_edited and policy.on_hook_change == "replace":
        found.append(HOOKS)
    undecided = {"ignore_changes"} if found else {"on_hook_change"} if hooks_edited else set()
    if unknown := sorted(undecided & policy.unknown):
        detail = (
            f"Whether the group is replaced depends on the policy's {unknown[0]}, which is not "
            "known until apply. Give it a known value, or apply what it depends on first."
        )
        raise Refusal(Problem("Policy not known yet", detail))
    return found


def protected(name: str, action: str) -> Problem:
    return Problem(
        "The group is protected",
        f"The policy of {name} has prevent_destroy, and this would {action} it. To go ahead, set "
        "prevent_destroy to false and apply that alone first (put the resource back if it was "
        "deleted, untaint it if it is tainted).",
    )


def obstacles(wanted: Declaration, last: Record, old: Group) -> Iterator[Problem]:
    policy = wanted.policy
    if last.policy.prevent_destroy or policy.prevent_destroy:
        yield protected(old.name, "replace")
    if "drain" in policy.unknown and "lineage" not in policy.unknown and not last.policy.drain:
        detail = (
            f"{old.name} would be replaced, but whether to drain it is not known until apply. "
            "Give the policy's drain a known value, or apply what it depends on first."
        )
        yield Problem("Policy not known yet", detail)
    if "lineage" in policy.unknown:
        if last.policy.lineage is None:
            detail = (
                f"{old.name} would be replaced, but its lineage (or its set of tags) is not known "
                "until apply. Apply what that depends on first."
            )
            yield Problem("Policy not known yet", detail)
        return
    if policy.on_timeout == "warn" and not policy.lineage:
        yield Problem(
            "Unsafe replacement",
            f'With on_timeout = "warn", {old.name} would be destroyed even if the new group never '
            'became ready. Set on_timeout = "fail", or apply a lineage first.',
        )
    if policy.lineage != last.policy.lineage or (
        policy.lineage and old.tags.get(marks.LINEAGE) != policy.lineage
    ):
        yield Problem(
            "Lineage changes in a replacement",
            f"{old.name} would be replaced in the same apply that sets its lineage, so the two "
            "groups could not find each other. Apply the lineage alone first.",
        )
    elif policy.lineage and not last.policy.drains("destroy") and _drain_is_unmarked(wanted):
        detail = (
            f"There is no room in the new group's tags to say that {old.name} is to be drained. "
            "Apply the policy's drain by itself first."
        )
        yield Problem("An edit would be lost in the replacement", detail)
    elif policy.lineage and wanted.arguments["name"] == old.name:
        yield Problem(
            "A successor needs another name",
            f"{old.name} stays until its successor is ready, so they cannot share a name. Use "
            "name_prefix, with create_before_destroy.",
            ("name",),
        )


def _drain_is_unmarked(wanted: Declaration) -> bool:
    return wanted.policy.drains("destroy") and not membership.can_hold_drain(wanted)


@dataclass(frozen=True)
class NewGroup:
    """What a destroy knows of the group that replaces its own. It is stored in private state."""

    drain: str | None
    max_scale_in_percent: float | None
    ready_percent: float
    size: int | None = None
    unit: Unit | None = None
    """These two are as planned, and None while they are unknown."""
    name: str | None = None
    region: str | None = None
    """These two are None until it exists."""
    force_after: str | None = None
    room: int | None = None
    """Its max_size, if it is to take over the live size. None if its own size is meant."""
    called: str | None = None
    """Its configured name or name_prefix, which is empty if it has neither."""
    subnets: str | None = None
    """These two tell its create from others. They are None while they are unknown."""
    is_size_given: bool = False
    """Whether it has a desired_capacity that counts, and does not just start at its minimum."""

    @classmethod
    def declared(cls, arguments: Values, policy: Policy, last: Record | None) -> "NewGroup":
        drain = policy.drain if policy.drains("destroy") else None
        maximum, called = arguments["max_size"], arguments["name"] or arguments["name_prefix"] or ""
        subnets = arguments["vpc_zone_identifier"] or []
        keeps_size = not policy.lineage and _keeps_size(arguments, policy, last)
        return cls(
            drain,
            policy.max_scale_in_percent,
            lineage.ready_percent(policy),
            force_after=policy.force_after,
            room=(known(maximum) if is_known(maximum) else sys.maxsize) if keeps_size else None,
            is_size_given=_is_size_given(arguments, policy, last),
            called=called if is_known(called) else None,
            subnets=" ".join(sorted(subnets)) if is_known(subnets) else None,
        )

    @classmethod
    def planned(cls, wanted: Declaration, last: Record | None) -> "NewGroup":
        new = cls.declared(wanted.arguments, wanted.policy, last)
        if not creation.is_size_known(wanted):
            return new
        size = creation.starting_sizes(wanted).desired
        return replace(new, size=size, unit=Unit.of(wanted.arguments))

    def size_after(self, old: Group) -> int | None:
        """Once it has taken over as much of the old group's size as it can."""
        is_comparable = self.unit is not None and self.unit.kind == units.of(old.arguments)
        if self.size is None or self.room is None or not is_comparable:
            return self.size
        return max(self.size, min(old.desired, self.room))

    def unless_lowered(self, last: Record) -> "NewGroup":
        """For one that was planned without the old group's record, as after a taint."""
        before = last.declared.get("desired_capacity")
        is_lowered = self.is_size_given and self.size is not None and self.size < (before or 0)
        return replace(self, room=None) if is_lowered else self


def _is_size_given(arguments: Values, policy: Policy, last: Record | None) -> bool:
    is_ignored = _DESIRED in policy.ignore_changes or (last and _DESIRED in last.masked)
    return arguments[_DESIRED] is not None and not is_ignored


def _keeps_size(arguments: Values, policy: Policy, last: Record | None) -> bool:
    """As an update in place would: only enforcing the number, or lowering it, cuts a fleet."""
    if not _is_size_given(arguments, policy, last):
        return True
    desired, before = arguments[_DESIRED], last and last.declared.get(_DESIRED)
    is_lowered = isinstance(desired, int) and isinstance(before, int) and desired < before
    return _DESIRED in policy.shared and not is_lowered


def size_at_risk(wanted: Declaration, last: Record, old: Group, new: NewGroup) -> Iterator[Problem]:
    """The live size cannot be carried into another unit, so the same change must give a size."""
    sizes = ("min_size", _DESIRED)
    has_grown = old.desired > max(last.declared.get(name) or 0 for name in sizes)
    is_edited = any(wanted.arguments[name] != last.declared.get(name) for name in sizes)
    if has_grown and not is_edited and new.room is not None and new.unit is not None:
        for problem in units.mismatch(old, "its replacement", wanted.arguments):
            remedy = (
                f" Or set desired_capacity to what its live size of {old.desired} will then be."
            )
            yield replace(problem, detail=problem.detail + remedy)


def traffic_at_risk(last: Record, old: Group, new: NewGroup) -> Iterator[Problem]:
    """Only the destroy can tell a group that has no lineage whose size it is to take."""
    theirs = [key for name, key in ownership.foreign(old, last) if name in ATTACHMENTS]
    if theirs and (size := new.size_after(old)) != new.size:
        yield Problem(
            "The new group would take traffic too soon",
            f"Something else attaches {old.name} to {listed(theirs)}. Terraform would move that to "
            f"the new group while it runs {new.size} of {size}. Apply a lineage first, so that the "
            f"new group starts at the live size, or set desired_capacity to {size} in this change.",
        )


def over_limit(old: Group, new: NewGroup) -> Iterator[Problem]:
    """Without a lineage, a replacement that stays small cuts the fleet like any scale-in."""
    limit, size = new.max_scale_in_percent, new.size_after(old)
    if size is not None and new.unit is not None:
        yield from units.over_limit(Unit.of(old.arguments), old.desired, new.unit, size, limit)
    elif limit is not None and limit < 100 and old.desired:
        yield Problem(
            "The size is not known yet",
            f"{old.name} runs at {old.desired} and would be replaced by a group whose size is not "
            f"known until apply, so max_scale_in_percent ({limit}) cannot be checked. Give the "
            "sizes known values, or apply a lineage first.",
        )


def against_succession(
    wanted: Declaration, last: Record, old: Group, edited: Set[str]
) -> Iterator[Problem]:
    """What would leave both groups running, or lose an edit. `edited` names the edits that count.

    The create learns of the old group only what AWS holds, so this does what it will do.
    """
    if creation.is_size_known(wanted):
        yield from units.mismatch(old, "its successor", wanted.arguments)
    maximum = wanted.arguments["max_size"]
    if isinstance(maximum, int) and maximum < old.desired:
        yield _too_small(old, maximum)
    elif "desired_capacity" in edited and creation.is_size_known(wanted):
        yield from _lost_size(wanted, last, old)
    inherited = lineage.attachments_to_inherit(wanted, old)
    for name in edited & {*ATTACHMENTS}:
        removed = last.owned.get(name, frozenset()) & inherited.keys()
        if removed and all(is_known(wanted.arguments[each]) for each in ATTACHMENTS):
            yield Problem(
                "An edit would be lost in the replacement",
                f"This change removes {listed(removed)} from {name}, but the successor of "
                f"{old.name} would inherit it. Apply that edit by itself, before the replacement.",
                (name,),
            )


def _too_small(old: Group, maximum: int) -> Problem:
    return Problem(
        "Maximum is too small",
        f"{old.name} runs at {old.desired}, and its successor could not take that over with a "
        f"max_size of {maximum}. Lower max_size in an apply of its own, before or after this one.",
        ("max_size",),
    )


def _lost_size(wanted: Declaration, last: Record, old: Group) -> Iterator[Problem]:
    name = "desired_capacity"
    least, most, desired = (wanted.arguments[each] for each in SIZES)
    if name not in wanted.policy.shared or units.of(old.arguments) != units.of(wanted.arguments):
        return  # An enforced size is in the next plan, and other units are refused anyway.
    before = last.declared.get(name) if name in last.policy.shared else None
    in_place = sizing.intent(least, most, desired, shared=True, last=before)
    expected = in_place.applied_to(sizes_of(old)).desired
    if expected != (start := creation.starting_sizes(wanted, old).desired):
        yield Problem(
            "An edit would be lost in the replacement",
            f"This change sets {name} to {desired}, but the successor of {old.name} must take "
            f"over its live capacity, and would start at {start}. Apply that edit by itself, "
            "before or after the replacement.",
            (name,),
        )


def moves_away(old: Group, what: str) -> Problem:
    return Problem(
        "A successor must be in the same cluster",
        f"The new group and {old.name} would differ in their {what}, so the old one could not "
        "hand over and both would run. If the cluster is the same, apply that edit by itself "
        "first. If it is another, take the lineage off in one apply, and then replace the group.",
    )


def leaves_its_zones(old: Group) -> Problem:
    return Problem(
        "A successor must share a zone",
        f"The lineage has a group for each zone, and the new group has none of the zones of "
        f"{old.name}, so it could not tell whose size to take. Add the new zone's group in one "
        "apply, and remove this one in the next. Or first give this group a lineage of its own.",
    )
