"""Our temporary changes to a group, each with its undoing. One already made asks for nothing."""

from collections.abc import Iterable

from fleetkeel.core.model import marks
from fleetkeel.core.model.group import Group, capacity
from fleetkeel.core.model.journal import Bound, BoundChange, DiscoveryTag, owners_bound
from fleetkeel.core.moves.actions import (
    Actions,
    DeleteDiscoveryTags,
    OnGroup,
    PutDiscoveryTags,
    Resume,
    SetSizes,
    SizeWarmPool,
    Suspend,
)
from fleetkeel.core.moves.acts import ResumeScaleIn, Shrink, Terminate
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.problems import warning
from fleetkeel.core.values import only

# Whatever would launch an instance, or pick one to terminate, behind our back.
FENCED_PROCESSES = ("AZRebalance", "AlarmNotification", "Launch", "ScheduledActions")


def discovery_tags(group: Group) -> dict[str, DiscoveryTag]:
    return {
        key: DiscoveryTag(tag["value"], bool(tag["propagate_at_launch"]))
        for tag in group.arguments.get("tag") or ()
        if (key := tag["key"].removeprefix(marks.AUTOSCALER_PREFIX)) != tag["key"]
        and not key.startswith("node-template/")
    }


def shows(group: Group, write: OnGroup) -> bool:
    """Whether a read has the sizes and the instances that the write has left."""
    if isinstance(write, SetSizes):
        asked = (write.min, write.max, write.desired)
        live = (group.min_size, group.max_size, group.desired)
        return all(one in (None, other) for one, other in zip(asked, live, strict=True))
    ended = write.instance_ids if isinstance(write, Terminate) else ()
    return not any(each.id in ended for each in group.staying)


def resize(
    side: Side,
    low: int | None = None,
    high: int | None = None,
    desired: int | None = None,
    *,
    gave_up: int = 0,
) -> Actions:
    """`gave_up` is the minimum that `low` stands in for, while launches fail."""
    group, bounds = side.group, dict(side.entry.bounds)
    high = None if high is None else max(high, group.lowest_maximum)
    asked: dict[Bound, tuple[int | None, int]]
    asked = {"max": (high, group.max_size), "min": (low, group.min_size)}
    is_so = all(size in (None, live) for size, live in (*asked.values(), (desired, group.desired)))
    for bound, (size, live) in asked.items():
        # Once a write shows, the value before it is no longer ours: the owner may go back to it.
        if size is not None and (bound in bounds or not is_so):
            bounds[bound] = BoundChange(owners_bound(group, side.entry, bound), live, size)
    write = Shrink if _makes_aws_choose(group, high, desired) else SetSizes
    recorded = side.record(bounds=bounds, asked=side.entry.asked if low is None else gave_up)
    return recorded + ([] if is_so else [write(side.name, low, high, desired)])


def _makes_aws_choose(group: Group, high: int | None, desired: int | None) -> bool:
    size = min(each for each in (high, desired, group.desired) if each is not None)
    if size == group.desired or "Terminate" in group.suspended:
        return False
    spare, protected = capacity(group.staying) - size, set(group.protected_by_hand)
    return any(each.weight <= spare and each.id not in protected for each in group.staying)


def pin(side: Side, size: int) -> Actions:
    """With equal bounds, AWS rejects whatever an autoscaler writes from its stale cache.

    The maximum stops at the On-Demand base, so below that the size can rise, but still not fall.
    """
    return resize(side, size, size, size)


def restore_maximum(side: Side) -> Actions:
    high = owners_bound(side.group, side.entry, "max")
    return [] if high == side.group.max_size else resize(side, min(high, side.group.min_size), high)


def restore_bounds(side: Side, desired: int | None = None) -> Actions:
    if not side.entry.bounds:
        return []
    high = owners_bound(side.group, side.entry, "max")
    low = min(high, owners_bound(side.group, side.entry, "min"))
    size = None if desired is None else min(high, max(low, desired))
    changed_high = None if high == side.group.max_size else high
    return resize(side, low, changed_high, size) or side.record(bounds={})


def suspend(side: Side, processes: Iterable[str]) -> Actions:
    if not (running := [each for each in processes if each not in side.group.suspended]):
        return []
    ours = sorted({*side.entry.suspended, *running})
    is_first = "AZRebalance" in running and "AZRebalance" not in side.entry.suspended
    gap = side.group.zone_gap() if is_first else side.entry.zone_gap
    return [*side.record(suspended=ours, zone_gap=gap), Suspend(side.name, running)]


def resume(side: Side, only: str | None = None, but: str | None = None) -> Actions:
    kept = [each for each in side.entry.suspended if only not in (None, each) or each == but]
    ours = sorted(side.group.suspended.intersection(side.entry.suspended).difference(kept))
    write = ResumeScaleIn if "Terminate" in ours else Resume
    return [write(side.name, ours)] if ours else side.record(suspended=kept)


def keep_from_rebalancing(side: Side) -> Actions:
    """Leaves our suspension to the owner, if AWS would otherwise end an undrained node."""
    group, entry = side.group, side.entry
    is_ours = "AZRebalance" in group.suspended.intersection(entry.suspended)
    # What has yet to launch goes to the emptiest zone.
    gap = group.zone_gap() - max(0, group.desired - capacity(group.staying))
    if not is_ours or gap <= max([entry.zone_gap, *(each.weight for each in group.staying)]):
        return []
    detail = (
        f'The zones of "{group.name}" are uneven, and AWS would even them out by ending an '
        "instance with no drain. Resume AZRebalance once a roll or a scale-out has evened them."
    )
    others = [each for each in entry.suspended if each != "AZRebalance"]
    return [warning("AZRebalance stays suspended", detail), *side.record(suspended=others)]


def hide_from_autoscaler(side: Side) -> Actions:
    if not (visible := discovery_tags(side.group)):
        return []
    hidden = {**side.entry.hidden, **visible}
    return [*side.record(hidden=hidden), DeleteDiscoveryTags(side.name, list(visible))]


def show_to_autoscaler(side: Side) -> Actions:
    present = discovery_tags(side.group)
    missing = {key: tag for key, tag in side.entry.hidden.items() if key not in present}
    return [PutDiscoveryTags(side.name, missing)] if missing else side.record(hidden={})


def empty_warm_pool(side: Side) -> Actions:
    if (sizes := _pool_sizes(side.group)) in ([], [0, 0]):
        return []
    return [*side.record(warm_pool=sizes), SizeWarmPool(side.name, 0, 0)]


def restore_warm_pool(side: Side) -> Actions:
    if side.entry.warm_pool and _pool_sizes(side.group) == [0, 0]:
        return [SizeWarmPool(side.name, *side.entry.warm_pool)]
    return side.record(warm_pool=[])


def _pool_sizes(group: Group) -> list[int]:
    pool = only(group.arguments.get("warm_pool"))
    return [pool.get("min_size", 0), pool.get("max_group_prepared_capacity", -1)] if pool else []
