"""An update that changes what the sizes count, so that the same number means another fleet."""

from collections.abc import Iterator

from fleetkeel.core.plan.updating import Change
from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.core.rules import units
from fleetkeel.core.rules.units import Unit
from fleetkeel.core.values import UNKNOWN, Values


def review(change: Change) -> Iterator[Problem]:
    live = change.situation.live
    if not live.desired or not units.changes(live, change.settings):
        return
    yield from _over_limit(change)
    compared = _compared(change)
    counts = compared and units.instances(*compared)
    outcome = (
        f"about {counts[0]} instances become {counts[1]}"
        if counts
        else "AWS may terminate or launch many instances"
    )
    yield warning(
        "The unit of capacity changes",
        f"The size of {live.name} (now {live.desired}) will be read in the new weights or units, "
        f"so {outcome}. Edit the sizes in the same apply, or move to a new group.",
    )


def may_shrink(change: Change) -> bool:
    live = change.situation.live
    if not units.changes(live, change.settings) or not (compared := _compared(change)):
        return False
    counts = units.instances(*compared)
    return not counts or counts[1] < counts[0]


def enforce(change: Change) -> None:
    """At apply, against the group as it is by then."""
    is_reweighed = units.changes(change.situation.live, change.settings)
    if is_reweighed and (problems := list(_over_limit(change))):
        raise Refusal(*problems)


def _over_limit(change: Change) -> Iterator[Problem]:
    if (compared := _compared(change)) and compared[0] != compared[2]:
        yield from units.over_limit(*compared, change.situation.wanted.policy.max_scale_in_percent)


def _compared(change: Change) -> tuple[Unit, int, Unit, int] | None:
    """The unit and size before, and after. None until they are known."""
    live, after = change.situation.live, _arguments_after(change)
    if change.resize is UNKNOWN or not units.are_known(after):
        return None
    return Unit.of(live.arguments), live.desired, Unit.of(after), change.sizes_after.desired


def _arguments_after(change: Change) -> Values:
    settings = change.settings
    is_plain = settings.get("launch_template") or settings.get("launch_configuration")
    dropped = {"mixed_instances_policy": None} if is_plain else {}
    return {**change.situation.live.arguments, **settings, **dropped}
