"""A plain Auto Scaling group. It is fenced by suspending its launches and pinning its sizes."""

import math

from fleetkeel.core.model import marks
from fleetkeel.core.model.group import Group, capacity
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves import group_changes, in_place, selection, tasks
from fleetkeel.core.moves.actions import Actions, StartTimer
from fleetkeel.core.moves.drain import Drain
from fleetkeel.core.moves.kinds.kind import Kind
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.traffic import note_targets

_BOUND_RAISED = "bound raised"


def _divert(move: Move) -> Actions:
    return tasks.hide_source(move) or _cap_blue(move)


def _cap_blue(move: Move) -> Actions:
    """An autoscaler that has blue in its cache or its flags, or a scaling policy, needs no tags."""
    blue, size = move.blue, move.blue.group.desired
    has_grown = 0 < move.journal.target < size  # A handover has no target on its first look.
    if not has_grown or blue.group.max_size <= max(size, blue.group.lowest_maximum):
        return [] if move.journal.fenced else tasks.resume_launches(move)
    # Blue is growing, so it may already be larger than the last read says.
    return (
        tasks.stop_launches(move)
        or tasks.await_listing(move)
        or group_changes.resize(blue, high=size)
    )


def _fence(move: Move) -> Actions:
    """Only a read that shows launches suspended tells how large the group has become."""
    return tasks.hide_source(move) or tasks.stop_launches(move, group_changes.FENCED_PROCESSES)


def _pin(move: Move) -> Actions:
    """A write that can lower nothing goes first, since a read that shows it has fresh sizes."""
    side, group, timers = move.source, move.source.group, move.memory.timers
    if group.min_size < group.desired:
        return [*group_changes.resize(side, low=group.desired), StartTimer(_BOUND_RAISED)]
    size = max(group.desired, capacity(group.staying))
    is_fresh = timers.get(_BOUND_RAISED, -math.inf) >= timers.get(tasks.LAUNCHES_STOPPED, -math.inf)
    if not is_fresh and group.max_size > size:
        # The minimum is the size already. With launches suspended, a higher maximum adds nothing.
        return [*group_changes.resize(side, high=group.max_size + 1), StartTimer(_BOUND_RAISED)]
    return tasks.await_late_launches(move) or group_changes.pin(side, size)


def _follow(move: Move) -> Actions:
    """The size follows the instances down, so AWS never has to choose one to remove."""
    return group_changes.pin(move.source, capacity(move.source.group.staying))


def _retire(move: Move) -> Actions:
    """Blue keeps its zero bounds and stays hidden: that is what being retired means."""
    return group_changes.pin(move.blue, 0) or group_changes.resume(move.blue)


def _advice(group: Group, move: JournalEntry) -> list[str]:
    hidden = ", drop its autoscaler tags" if move.hidden else ""
    return [
        f"Remove {group.name} from your configuration. To keep it for a rollback, set its "
        f"min_size, max_size and desired_capacity to 0{hidden} and ignore its {marks.PREFIX}* tags."
    ]


KIND = Kind(
    divert=_divert,
    fence=_fence,
    pin=_pin,
    follow=_follow,
    retire=_retire,
    cut=[
        in_place.suspend_terminations,
        in_place.pin_to_instances,
        note_targets,
        Drain(selection.emptiest_instances, decrement=True),
    ],
    end_cut=[in_place.restore_bounds_at_goal],
    advice=_advice,
)
