"""The parts of phases that open, share with and release groups."""

from collections.abc import Callable, Sequence

from fleetkeel.core.model import marks
from fleetkeel.core.model.group import capacity
from fleetkeel.core.model.journal import digest
from fleetkeel.core.moves import claiming, group_changes, node_changes
from fleetkeel.core.moves.actions import (
    Actions,
    Attach,
    Close,
    DeleteDiscoveryTags,
    Paused,
    PutDiscoveryTags,
    StartTimer,
    Wait,
    WriteClaims,
)
from fleetkeel.core.moves.acts import Detach, Finish
from fleetkeel.core.moves.group_changes import discovery_tags
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules import staleness

Task = Callable[[Move], Actions]

LAUNCHES_STOPPED = "launches stopped"


def reopen_destination(move: Move) -> Actions:
    """If the move has changed direction, the destination is still fenced."""
    if not (side := move.destination):
        return []
    nodes = move.nodes(move.new)
    return (
        group_changes.restore_maximum(side)
        # Its zones may be uneven until it has grown again, and AWS would end an undrained node.
        or group_changes.resume(side, but="AZRebalance")
        or group_changes.show_to_autoscaler(side)
        or node_changes.patch(nodes, node_changes.reopen)
    )


def share_attachments(move: Move) -> Actions:
    green, wanted = move.green, move.blue.group.attachments
    needless = {*green.group.attachments, *move.snapshot.former_attachments} if green else wanted
    if not green or not (keys := [each for each in wanted if each not in needless]):
        return []
    given = sorted({*move.journal.attached, *map(digest, keys)})
    return [*move.blue.record(attached=given), Attach(green.name, {k: wanted[k] for k in keys})]


def share_discovery_tags(move: Move) -> Actions:
    """Early, so that the autoscaler knows green by the time that blue is hidden from it."""
    green, wanted = move.green, {**move.journal.hidden, **discovery_tags(move.blue.group)}
    if not green or not (keys := sorted(wanted.keys() - discovery_tags(green.group))):
        return []
    given = move.blue.record(tagged=sorted({*move.journal.tagged, *keys}))
    return [*given, PutDiscoveryTags(green.name, {key: wanted[key] for key in keys})]


def take_back_what_was_shared(move: Move) -> Actions:
    if not (green := move.green):
        return []
    journal = move.journal
    hidden = {key: tag for key, tag in green.entry.hidden.items() if key not in journal.tagged}
    tags = [key for key in discovery_tags(green.group) if key in journal.tagged]
    attached = [each for each in green.group.attachments if digest(each) in journal.attached]
    return [
        *green.record(hidden=hidden),
        *([DeleteDiscoveryTags(green.name, tags)] if tags else []),
        *([Detach(green.name, attached), *move.blue.record(attached=[])] if attached else []),
    ]


def hide_source(move: Move) -> Actions:
    return group_changes.hide_from_autoscaler(move.source)


def note_fence(move: Move) -> Actions:
    return move.blue.record(fenced=move.journal.fenced or move.source is move.blue)


def let_blue_grow(move: Move) -> Actions:
    """If green cannot grow, blue is all that the autoscaler has."""
    if move.journal.fenced:
        return []
    return (
        resume_launches(move)
        or group_changes.restore_maximum(move.blue)
        or group_changes.show_to_autoscaler(move.blue)
    )


def stop_launches(move: Move, processes: Sequence[str] = ("Launch",)) -> Actions:
    suspension = group_changes.suspend(move.source, processes)
    return [*suspension, StartTimer(LAUNCHES_STOPPED)] if suspension else []


def resume_launches(move: Move) -> Actions:
    return group_changes.resume(move.source, only="Launch")


def await_late_launches(move: Move) -> Actions:
    group = move.source.group
    return await_listing(move) if group.desired > capacity(group.staying) else []


def await_listing(move: Move, timer: str = LAUNCHES_STOPPED) -> Actions:
    """A size that left out a launch would make AWS scale in, and it may pick an undrained node."""
    if (since := move.memory.timers.get(timer)) is None:
        return [StartTimer(timer)]
    reason = f'Watching whether "{move.source.group.label}" has launches that AWS has yet to list.'
    is_over = move.snapshot.now >= since + staleness.LAUNCH_SECONDS
    return [] if is_over else [Wait(reasons=[reason], progress=move.snapshot.now)]


def stop_if_refilled(move: Move) -> Actions:
    """For a group that was empty when its destroy began, and so has had no handover."""
    group = move.blue.group
    if group.ready_capacity and group.desired:
        detail = f'"{group.name}" was empty when its destroy began, and now has instances.'
        raise Paused(Problem("The group has grown", detail))
    return []


def release_blue(move: Move) -> Actions:
    return release(move, move.blue)


def release_green(move: Move) -> Actions:
    return release(move, move.green) if move.green else []


def return_green_to_its_size(move: Move) -> Actions:
    green = move.green
    is_pinned = green is not None and "max" in green.entry.bounds
    return (
        group_changes.restore_bounds(green, move.journal.green_size) if green and is_pinned else []
    )


def release(move: Move, side: Side) -> Actions:
    """Undoes every temporary change to a group and its nodes."""
    nodes = move.nodes(side.group.staying)
    return (
        # While the minimum is held, nobody can cut the size just before AWS is free to act on it.
        group_changes.resume(side, only="Terminate")
        or group_changes.restore_bounds(side)
        or group_changes.keep_from_rebalancing(side)
        or group_changes.resume(side)
        or group_changes.show_to_autoscaler(side)
        or group_changes.restore_warm_pool(side)
        or node_changes.patch(nodes, node_changes.reopen, node_changes.unshield)
    )


def check_the_goal(move: Move) -> Actions:
    return [Finish(move.goal if move.destination else 0)]


def check_what_remains(move: Move) -> Actions:
    """The groups are their owners' again, and an autoscaler may have cut the size since."""
    side = move.destination or (None if move.intent.is_reduction else move.source)
    return [Finish(min(move.goal, side.group.desired) if side else 0)]


def check_the_ledger(move: Move) -> Actions:
    """For a move that is given up, and so owes no capacity."""
    return [Finish()]


def settle_ledger(move: Move) -> Actions:
    claims = claiming.settled(move.snapshot.claims, move.blue.name)
    forgetting = node_changes.patch(move.own_nodes, node_changes.forget_baselines)
    return forgetting or ([] if claims == move.snapshot.claims else [WriteClaims(claims)])


def close_green(move: Move) -> Actions:
    return [Close(move.green.name)] if move.green else []


def close_blue(move: Move) -> Actions:
    return [Close(move.blue.name)]


def close_blue_retired(move: Move) -> Actions:
    return [Close(move.blue.name, retire=True)]


def close_blue_restored(move: Move) -> Actions:
    return [Close(move.blue.name, also_delete=[marks.RETIRED])]
