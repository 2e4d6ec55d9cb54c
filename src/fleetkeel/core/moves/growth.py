"""Brings the destination to size: all at once, or a surge ahead of the source."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fleetkeel.core.model.group import Instance, capacity
from fleetkeel.core.moves import checks, group_changes, node_changes
from fleetkeel.core.moves.actions import UNREADY_SECONDS, Actions, Paused, Wait
from fleetkeel.core.moves.move import Move, Side
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules import blockers, readiness


def follow_blue(move: Move) -> Actions:
    """Raises the target if blue has grown. It never falls."""
    blue = move.blue.group
    # Weights can carry a group past its desired capacity, and even past its maximum.
    room = move.green.group.max_size - move.journal.base if move.green else 0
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
    if green.group.desired <= max(move.journal.keep, ours):
        return []
    demand = green.group.desired - move.journal.base
    return move.blue.record(target=max(move.journal.target, demand))


def follow_autoscaler(move: Move) -> Actions:
    """A roll holds the minimum at the size, so whatever is above that is someone's new demand."""
    side, held = move.blue, move.journal.bounds.get("min")
    added = side.group.desired - (max(held.previous, held.written) if held else move.goal)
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
    if side is not move.source or not move.old:
        return size
    if problems := list(checks.room_for_surge(side.group, move.goal, weight, weight)):
        raise Paused(*problems)
    return min(size, side.group.max_size - move.goal)


def needed_without(move: Move, batch: Sequence[Instance]) -> int:
    """What the destination must serve before the batch may go."""
    remaining = 0 if surge(move) is None else max(0, _departing(move) - capacity(batch))
    return move.goal - remaining


def _departing(move: Move) -> int:
    return capacity(move.old) - (move.journal.keep if move.journal.back else 0)


def _ceiling(move: Move) -> int:
    """Instances that are still terminating count against the surge, as they do against a quota."""
    if (extra := surge(move)) is None:
        return move.goal
    source = move.source.group
    spent = max(0, _departing(move)) + capacity(source.leaving)
    if move.destination is move.green and "Launch" not in source.suspended:
        spent = max(spent, source.desired)  # Until it is fenced, it replaces what it has lost.
    return min(move.goal, move.goal - spent + extra)


def grow(move: Move) -> Actions:
    return _top_up(move, _ceiling(move)) + await_serving(move, _ceiling(move))


def keep_covered(move: Move) -> Actions:
    """Launches go on beside a drain, which waits only for what its own batch needs."""
    ceiling = _ceiling(move)
    return _top_up(move, ceiling) + await_serving(move, needed_without(move, move.batch))


def launch_canary(move: Move) -> Actions:
    """A group that cannot launch even one instance is broken, so there is no point in waiting."""
    side, size = move.destination, min(1, move.goal)
    if side is move.source and not move.old:
        return []
    waiting = await_serving(move, size, "Canary is not ready")
    failures = [each for each in move.seen.failures if not readiness.is_propagating(each.reason)]
    if side and waiting and failures:
        detail = f'"{side.name}" could not launch an instance: {failures[0].reason}'
        raise Paused(Problem("Canary failed to launch", detail))
    return _top_up(move, size) + waiting


def await_serving(move: Move, goal: int, summary: str = "Group is not ready") -> Actions:
    side, state = move.destination, move.readiness
    if not side or state.capacity >= readiness.needed(goal, move.options.min_ready_percent):
        return []
    which = " with new instances" if side is move.source else ""
    reasons = [
        f'"{side.name}" serves {state.capacity} of {goal}{which}.',
        *readiness.explain(state),
    ]
    progress = (state.capacity, side.group.ready_capacity)
    is_apply = move.journal.is_in_place and move.options.patience_seconds == math.inf
    patience = UNREADY_SECONDS + move.options.warmup_seconds if is_apply else math.inf
    return [Wait(summary, reasons, min(goal, state.capacity), goal, progress, side.group, patience)]


def _top_up(move: Move, ceiling: int) -> Actions:
    """Grows the destination towards `ceiling` by one step.

    It is the minimum that we raise: that cannot lower a size which someone has just raised, and no
    autoscaler can take the group below it.
    """
    if not (side := move.destination):
        return []
    if move.goal > side.group.max_size:
        raise Paused(blockers.maximum_too_small(side.group, move.goal, side.group.max_size))
    beside = capacity(move.old) if side is move.source else 0
    level, serving = min(move.goal, side.group.desired - beside), move.readiness.capacity
    step = move.options.step.of(move.goal)
    if surge(move) is not None:
        # What serves beyond the size is counted on, so AWS must not go on to scale it in.
        level = max(level, min(ceiling, serving + step), min(move.goal, serving))
    elif level < ceiling and serving >= readiness.needed(level, move.options.min_ready_percent):
        level = min(ceiling, level + step)
    changes = [node_changes.shield, node_changes.reopen]
    if side is not move.source:  # A roll first waits for the pods that were taken from them.
        changes.append(node_changes.forget_baselines)
    return _hold(move, side, level + beside) + node_changes.patch(move.nodes(move.new), *changes)


def _hold(move: Move, side: Side, size: int) -> Actions:
    group = side.group
    if side is not move.source:
        return group_changes.resize(side, low=size) if size > group.min_size else []
    # If weights overshoot the size, a decrement would leave AWS an instance to pick.
    size = min(group.max_size, max(size, group.desired, capacity(group.staying)))
    return group_changes.resize(side, low=size)
