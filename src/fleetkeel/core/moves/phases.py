"""Each kind of move as a list of phases, and `decide`, which says what to do next in one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from fleetkeel.core.model.group import Instance, capacity
from fleetkeel.core.model.journal import Step
from fleetkeel.core.moves import in_place, selection, tasks, traffic, workloads
from fleetkeel.core.moves.actions import Actions
from fleetkeel.core.moves.drain import (
    Drain,
    await_called_off_batch,
    await_standby,
    await_terminations,
    stop_at_canary,
)
from fleetkeel.core.moves.growth import (
    follow_autoscaler,
    follow_blue,
    follow_green,
    grow,
    keep_covered,
    launch_canary,
)
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.room import check_fit
from fleetkeel.core.moves.tasks import Task, await_alarms
from fleetkeel.core.moves.traffic import note_targets
from fleetkeel.core.rules.sizing import Sizes


@dataclass(frozen=True)
class Phase:
    step: Step
    """Its name in the journal and in events."""
    tasks: Sequence[Task]
    """All are asked on every look, so one that someone has undone is done again."""
    applies: Callable[[Move], bool] = lambda move: True
    on_stop: Sequence[Task] = ()
    """What must not be left as it is while the move stands still."""

    def capacity_left(self, move: Move) -> int | None:
        """How much a phase that drains has yet to see gone."""
        drain = next((task for task in self.tasks if isinstance(task, Drain)), None)
        if not drain or not self.applies(move):
            return None
        return capacity([*drain.choose(move), *move.source.group.leaving])

    def stopping(self, *, stalled: bool) -> "Phase":
        is_due = stalled and workloads.reopen_old_nodes in self.on_stop
        rescue = [workloads.rescue_replacements] if is_due else []
        return Phase(self.step, [*rescue, *self.on_stop])


def decide(phase: Phase, move: Move) -> Actions:
    """The actions of the first task that has any. With none, the phase is finished."""
    # The death of the last node to drain must not end the wait for its pods.
    asked = phase.tasks if phase.applies(move) else [workloads.await_those_ended_with_nodes]
    return next(filter(None, (task(move) for task in asked)), [])


def _green_has_grown(move: Move) -> bool:
    green = move.green.group if move.green else None
    return green is not None and max(green.desired, capacity(green.instances)) > move.journal.keep


def _is_over_its_goal(move: Move) -> bool:
    return move.blue.group.desired > move.goal or bool(
        move.memory.batch and move.blue.group.leaving
    )


def _has_surge_but_nothing_new(move: Move) -> bool:
    """As when the template was edited part way: the canary needs the surge that was spent."""
    staying = move.blue.group.staying
    spare = capacity(staying) - move.goal  # Protected instances outlast a cut of the size.
    has_surge = _is_over_its_goal(move) or any(each.weight <= spare for each in staying)
    return has_surge and all(each.id in move.seen.outdated for each in staying)


def _cover_the_rest(move: Move) -> Actions:
    """Instances that are no nodes all go in one write, so the look just before it must agree."""
    return keep_covered(move) if move.blue.group.desired and move.old else []


def _canary(*first: Task) -> Phase:
    checked = [note_targets, await_alarms, launch_canary, check_fit, stop_at_canary]
    return Phase("canary", [*first, *checked], on_stop=_REOPEN)


def _empty(*work: Task, applies: Callable[[Move], bool] = lambda move: True) -> Phase:
    return Phase("empty", [*work, workloads.await_relapsed], applies, _REOPEN)


def _trim(
    applies: Callable[[Move], bool],
    choose: Callable[[Move], list[Instance]] = selection.idle_instances,
) -> Phase:
    drain = Drain(choose, decrement=True)
    holding = [follow_autoscaler, in_place.keep_aws_from_choosing, in_place.hold_at_instances]
    return Phase("trim", [*holding, note_targets, drain, await_terminations], applies, _UNHOLD)


_REOPEN = (workloads.reopen_old_nodes,)
_UNHOLD = (tasks.resume_launches, *_REOPEN)
_SHARE = (tasks.share_attachments, tasks.share_discovery_tags)
_GROW = (note_targets, await_alarms, grow)
_COVER = (note_targets, await_alarms, keep_covered)
_SHRINK = (tasks.fence_source, follow_blue, tasks.pin_source_to_its_instances, *_COVER)
_RETIRE = Phase("finish", [tasks.retire_blue, tasks.release_green])
# Blue's mark goes last, so that a crash still leaves something to resume.
_CLOSE_RETIRED = Phase("done", [tasks.close_green, tasks.close_blue_retired])
_RELEASE = Phase("finish", [in_place.settle_size, tasks.release_blue])
_CLOSE = Phase("done", [tasks.close_blue])

SHIFT = [
    Phase("open", [tasks.reopen_destination, tasks.share_attachments]),
    _canary(follow_blue),
    Phase(
        "grow", [*_SHARE, tasks.divert_demand, follow_blue, *_GROW], on_stop=[tasks.let_blue_grow]
    ),
    Phase("fence", [tasks.fence_source, follow_blue, tasks.pin_source, *_SHARE, *_GROW]),
    _empty(*_SHRINK, Drain(selection.old_instances), await_terminations, await_standby),
    _RETIRE,
    _CLOSE_RETIRED,
]

ROLLBACK = [
    Phase("open", [tasks.reopen_destination]),
    Phase(
        "canary",
        [follow_green, note_targets, await_alarms, launch_canary, stop_at_canary],
        on_stop=_REOPEN,
    ),
    Phase("grow", [follow_green, *_GROW]),
    Phase("fence", [tasks.fence_source, follow_green, tasks.pin_source, *_GROW], _green_has_grown),
    _empty(
        tasks.fence_source,
        tasks.pin_source_to_its_instances,
        *_COVER,
        Drain(selection.gained_instances),
        await_terminations,
        applies=_green_has_grown,
    ),
    # Either group may have lost instances while the last of green's left.
    Phase("empty", [keep_covered, await_called_off_batch, traffic.await_targets_in_blue]),
    Phase("finish", [tasks.take_back_what_was_shared]),
    Phase("finish", [tasks.return_green_to_its_size, tasks.release_green, tasks.release_blue]),
    Phase("done", [tasks.close_green, tasks.close_blue_restored]),
]

# In Terraform the configuration says what a successor has, so nothing is shared with it.
HANDOVER = [
    Phase("grow", [tasks.divert_demand, follow_blue, *_GROW, check_fit]),
    Phase("fence", [tasks.fence_source, follow_blue, tasks.pin_source, *_GROW]),
    _empty(
        *_SHRINK,
        Drain(selection.while_any_is_a_node),
        traffic.await_targets_of_successor,
        workloads.await_those_ended_with_nodes,
    ),
    Phase("finish", [_cover_the_rest, *_RETIRE.tasks]),
    _CLOSE_RETIRED,
]
HANDOVER_OF_NOTHING = [Phase("finish", [tasks.stop_if_refilled, *_RETIRE.tasks]), _CLOSE_RETIRED]

_STEADY = (
    follow_autoscaler,
    in_place.keep_aws_from_choosing,
    tasks.resume_launches,
    in_place.empty_warm_pool,
)
ROLL = [
    Phase("open", [*_STEADY, in_place.restore_maximum]),
    _trim(_has_surge_but_nothing_new, in_place.spent_surge),
    _canary(*_STEADY),
    _empty(
        *_STEADY,
        *_COVER,
        workloads.await_those_from_nodes_that_stay,
        in_place.await_checkpoint,
        Drain(selection.old_instances, decrement=True),
        await_terminations,
        in_place.even_out_zones,
    ),
    _trim(_is_over_its_goal, in_place.leftover_surge),
    _RELEASE,
    _CLOSE,
]

ABANDON = [
    Phase("open", [in_place.reopen_every_node]),
    _trim(_is_over_its_goal),
    Phase("trim", [workloads.await_those_from_nodes_that_stay]),
    _RELEASE,
    _CLOSE,
]


def scale_in(sizes: Sizes) -> list[Phase]:
    drain = Drain(selection.emptiest_instances, decrement=True)
    holding = [in_place.suspend_terminations, in_place.pin_to_instances, note_targets]
    return [
        Phase("trim", [*holding, drain, await_terminations], on_stop=_UNHOLD),
        Phase("finish", [partial(in_place.take_new_sizes, sizes=sizes)]),
        Phase("finish", [in_place.restore_bounds_at_goal, tasks.release_blue]),
        _CLOSE,
    ]


STOP_SCALE_IN = [Phase("trim", [in_place.release_but_for_baselines]), _CLOSE]
FREE_GREEN = Phase("finish", [tasks.release_green, tasks.close_green])
FREE_BLUE = Phase("finish", [tasks.release_blue, tasks.close_blue])
