"""Brings the destination to size: all at once, or a surge ahead of the source."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fleetkeel.core.model.group import FailedLaunch, Instance, capacity
from fleetkeel.core.model.journal import owners_bound
from fleetkeel.core.moves import checks, group_changes, node_changes, traffic
from fleetkeel.core.moves.actions import UNREADY_SECONDS, Actions, Paused
from fleetkeel.core.moves.acts import Grow, Objection
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules import blockers, readiness
from fleetkeel.core.rules.recovery import HEALTH_SECONDS
from fleetkeel.core.wording import tallied

# As long as cluster-autoscaler first leaves a group alone that it has given up on.
GIVE_WAY_SECONDS = 300
NOT_READY = "Group is not ready"


def follow_blue(move: Move) -> Actions:
    """Raises the target if blue has grown. It never falls."""
    blue = move.blue.group
    # Weights can carry a group past its desired capacity, and even past its maximum.
    room = move.green.group.max_size - move.journal.extra if move.green else 0
    held = move.journal.bounds.get("min")
    # Once we have pinned it, its size includes that overshoot.
    is_pinned = move.journal.target and held and held.written == blue.desired
    demand = min(blue.desired, room) if is_pinned and move.green else blue.desired
    target = max(move.journal.target, demand, min(blue.ready_capacity, room))
    return move.blue.record(target=target)


def follow_green(move: Move) -> Actions:
    """In a rollback, blue must also take what others have added to green."""
    if not (green := move.green):
        return []
    ours = green.entry.bounds["min"].written if "min" in green.entry.bounds else 0
    if green.group.desired <= max(move.journal.green_size, ours, green.entry.asked):
        return []
    demand = green.group.desired - move.journal.extra
    return move.blue.record(target=max(move.journal.target, demand))


def follow_autoscaler(move: Move) -> Actions:
    """A roll holds the minimum at the size, so whatever is above that is someone's new demand."""
    side, held = move.blue, move.journal.bounds.get("min")
    ours = max(held.previous, held.written, side.entry.asked) if held else move.goal
    added = side.group.desired - ours
    if added <= 0:
        return []
    raised = replace(side, entry=replace(side.entry, target=side.entry.target + added))
    # Both go into one write of the journal, so that a crash cannot count the demand twice.
    held_higher = group_changes.resize(raised, low=side.group.desired) if held else []
    return side.record(target=raised.entry.target) + held_higher


def surge(move: Move) -> int | None:
    """At least one of the old instances, and in a roll no more than the maximum allows."""
    if move.options.surge is None or not (side := move.destination):
        return None
    weight = max((each.weight for each in move.old), default=1)
    size = max(weight, move.options.surge.of(move.journal.target))
    if not move.intent.is_roll or not move.old:
        return size
    if problems := list(checks.room_for_surge(side.group, move.goal, weight, weight)):
        raise Paused(*problems)
    return min(size, side.group.max_size - move.goal)


def needed_without(move: Move, batch: Sequence[Instance]) -> int:
    """What the destination must serve before the batch may go."""
    remaining = 0 if surge(move) is None else max(0, _departing(move) - capacity(batch))
    return move.goal - remaining


def _departing(move: Move) -> int:
    return capacity(move.old) - move.intent.source_keeps


def _ceiling(move: Move) -> int:
    """Instances that are still terminating count against the surge, as they do against a quota."""
    if (extra := surge(move)) is None:
        return move.goal
    source = move.source.group
    spent = max(0, _departing(move)) + capacity(source.leaving)
    if move.destination is move.green and "Launch" not in source.suspended:
        spent = max(spent, source.desired)  # Until it is fenced, it replaces what it has lost.
    return min(move.goal, move.goal - spent + extra)


def may_grow(move: Move) -> Actions:
    return [Grow()]


def grow(move: Move) -> Actions:
    short = shortfall(move, _ceiling(move)) if move.destination else None
    return [*keep_covered(move), *filter(None, [short])]


def keep_covered(move: Move) -> Actions:
    """Launches go on beside a drain, which waits only for what its own batch needs."""
    return _top_up(move, _ceiling(move))


def launch_canary(move: Move) -> Actions:
    """A group that cannot launch even one instance is broken, so there is no point in waiting."""
    side, size = move.destination, min(1, move.goal)
    if move.intent.is_roll and not move.old:
        return []
    short = shortfall(move, size, "Canary is not ready")
    if side and short and not move.new and (failures := _failures(move)):
        detail = f'"{side.group.label}" could not launch an instance: {failures[0].reason}'
        raise Paused(Problem("Canary failed to launch", detail))
    return [*_top_up(move, size), *filter(None, [short])]


def _failures(move: Move) -> list[FailedLaunch]:
    return [each for each in move.snapshot.failures if not readiness.is_propagating(each.reason)]


def shortfall(move: Move, goal: int, summary: str = NOT_READY) -> Objection | None:
    """Why the destination, or a group that is cut, does not serve that much."""
    side, state = move.destination or move.source, move.readiness
    if state.capacity >= readiness.needed(goal, move.options.min_ready_percent):
        return None
    which = ", counting only new instances" if move.intent.is_roll else ""
    reasons = [
        f'"{side.group.label}" has {state.capacity} of {goal} ready{which}.',
        *readiness.explain(readiness.without_our_suspensions(state, side.entry.suspended)),
    ]
    progress = (state.capacity, side.group.ready_capacity)
    is_apply = move.journal.is_in_place and move.options.patience_seconds == math.inf
    patience = UNREADY_SECONDS + move.options.warmup_seconds if is_apply else math.inf
    done = min(goal, state.capacity)
    # The wait began with the launch, which was some time before the node joined.
    seconds = 2 * HEALTH_SECONDS if traffic.is_in_doubt(move) else 0
    return Objection(
        summary, reasons, done, goal, progress, side.group, patience, may_take_seconds=seconds
    )


def still_leaving(move: Move, unless: frozenset[str] = frozenset()) -> Objection | None:
    group = move.source.group
    if not (states := Counter(each.state for each in group.leaving if each.id not in unless)):
        return None
    reasons = (f'Instances leaving "{group.label}": {tallied(states)}.',)
    leaving = [each.id for each in group.leaving if each.id not in unless]
    attached = move.snapshot.health.values()
    seconds = max((traffic.draining_seconds(each, leaving) for each in attached), default=0)
    seconds = max(seconds, group.service_hook_seconds)
    summary = "Instances have not terminated"
    return Objection(summary, reasons, progress=reasons, suspect=group, may_take_seconds=seconds)


def give_way_to_autoscaler(move: Move) -> Actions:
    """It cannot take back a failing scale-up, and try another group, from under our minimum.

    The size stays as it is, so AWS goes on trying unless the autoscaler does give up.
    """
    if not (side := move.destination) or not _is_failing(move, side):
        return []
    group, asked = side.group, max(side.entry.asked, side.group.min_size)
    low = max(owners_bound(group, side.entry, "min"), capacity(group.staying))
    return group_changes.resize(side, low=min(low, group.desired), gave_up=asked)


def _is_failing(move: Move, side: Side) -> bool:
    group, long_ago = side.group, side.group.seen_at - GIVE_WAY_SECONDS
    is_short = capacity(group.staying) < max(side.entry.asked, group.min_size)
    is_ours = "min" in side.entry.bounds
    return is_short and is_ours and any(each.time > long_ago for each in _failures(move))


def _top_up(move: Move, ceiling: int) -> Actions:
    """Grows the destination towards `ceiling` by one step.

    It is the minimum that we raise: that cannot lower a size which someone has just raised, and no
    autoscaler can take the group below it.
    """
    if not (side := move.destination):
        return []
    if move.goal > side.group.max_size:
        raise Paused(blockers.maximum_too_small(side.group, move.goal, side.group.max_size))
    beside = capacity(move.old) if move.intent.is_roll else 0
    level, serving = min(move.goal, side.group.desired - beside), move.readiness.capacity
    step = move.options.step.of(move.goal)
    if surge(move) is not None:
        # What serves beyond the size is counted on, so AWS must not go on to scale it in.
        level = max(level, min(ceiling, serving + step), min(move.goal, serving))
    elif level < ceiling and serving >= readiness.needed(level, move.options.min_ready_percent):
        level = min(ceiling, level + step)
    is_failing = _is_failing(move, side)
    held = give_way_to_autoscaler(move) if is_failing else _hold(move, side, level + beside)
    return held + node_changes.patch(move.nodes(move.new), node_changes.shield, node_changes.reopen)


def _hold(move: Move, side: Side, size: int) -> Actions:
    group = side.group
    if not move.intent.is_roll:
        is_due = size > group.min_size or side.entry.asked
        return group_changes.resize(side, low=max(size, group.min_size)) if is_due else []
    if "min" not in side.entry.bounds and group.min_size < group.desired:
        # A read that shows this also shows any earlier raise, which would hide behind the surge.
        return group_changes.resize(side, low=group.desired)
    # If weights overshoot the size, a decrement would leave AWS an instance to pick.
    size = min(group.max_size, max(size, group.desired, capacity(group.staying)))
    return group_changes.resize(side, low=size)
