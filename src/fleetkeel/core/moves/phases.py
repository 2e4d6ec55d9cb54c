"""Each kind of move as a list of phases, and `decide`, which says what to do next in one.

The tasks only say what is wanted. Whether it is safe is for the gate to say, on every look.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from fleetkeel.core.model.group import Group, Instance, capacity
from fleetkeel.core.model.journal import Step
from fleetkeel.core.moves import (
    asking,
    claiming,
    in_place,
    kinds,
    placeholders,
    room,
    selection,
    stopping,
    tasks,
)
from fleetkeel.core.moves.actions import Actions
from fleetkeel.core.moves.acts import PassCanary
from fleetkeel.core.moves.drain import Drain, await_standby, await_terminations, stop_at_canary
from fleetkeel.core.moves.growth import (
    follow_autoscaler,
    follow_blue,
    follow_green,
    give_way_to_autoscaler,
    grow,
    keep_covered,
    launch_canary,
    may_grow,
)
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.tasks import Task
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
        if not drain or self.step == "finish" or not self.applies(move):
            return None
        return capacity([*drain.choose(move), *move.source.group.leaving])

    def winding_down(self) -> "Phase":
        return Phase(self.step, [claiming.declare, stopping.await_evicted_pods])

    def stopping(self, *, stalled: bool) -> "Phase":
        is_due = stalled and stopping.reopen_old_nodes in self.on_stop
        rescue = [stopping.rescue_replacements] if is_due else []
        return Phase(
            self.step, [stopping.settle_disowned_pods, placeholders.clear, *rescue, *self.on_stop]
        )


def decide(phase: Phase, move: Move) -> Actions:
    """The actions of the first task that has any. With none, the phase is finished."""
    wanted = (task(move) for task in phase.tasks if phase.applies(move))
    return next(filter(None, (asking.through_gate(move, each) for each in wanted)), [])


def _green_has_grown(move: Move) -> bool:
    green = move.green.group if move.green else None
    return (
        green is not None
        and max(green.desired, capacity(green.instances)) > move.journal.green_size
    )


def _is_over_its_goal(move: Move) -> bool:
    return move.blue.group.desired > move.goal or bool(
        move.memory.batch and move.blue.group.leaving
    )


def _has_surge_but_nothing_new(move: Move) -> bool:
    """As when the template was edited part way: the canary needs the surge that was spent."""
    staying = move.blue.group.staying
    spare = capacity(staying) - move.goal  # Protected instances outlast a cut of the size.
    has_surge = _is_over_its_goal(move) or any(each.weight <= spare for each in staying)
    return has_surge and all(each.id in move.snapshot.outdated for each in staying)


def _gained_while_fenced(move: Move) -> list[Instance]:
    is_fenced = move.green is not None and "max" in move.green.entry.bounds
    return selection.gained_instances(move) if is_fenced else []


def _divert_demand(move: Move) -> Actions:
    return kinds.of(move.source.group).divert(move) if move.green else []


def _has_surge_left(move: Move) -> bool:
    """A group that cannot be rolled has had none, so what is abandoned there is a cut."""
    group = move.blue.group
    return _is_over_its_goal(move) and not any(kinds.of(group).against_rolling(group))


def _pass_canary(move: Move) -> Actions:
    return [PassCanary()]


def _working(
    step: Step,
    *work: Task,
    applies: Callable[[Move], bool] = lambda move: True,
    on_stop: Sequence[Task] = (),
) -> Phase:
    """A phase during which other moves must know of this one."""
    if any(isinstance(task, Drain) for task in work):
        on_stop = on_stop or [stopping.settle_disowned_pods]
    return Phase(step, [claiming.declare, stopping.settle_pods_that_stay, *work], applies, on_stop)


def _canary(*first: Task) -> Phase:
    checked = [note_targets, may_grow, launch_canary, _pass_canary, stop_at_canary]
    return _working("canary", *first, *checked, on_stop=_REOPEN)


def _empty(*work: Task, applies: Callable[[Move], bool] = lambda move: True) -> Phase:
    return _working("empty", *work, tasks.check_the_goal, applies=applies, on_stop=_REOPEN)


def _trim(
    applies: Callable[[Move], bool],
    choose: Callable[[Move], list[Instance]] = selection.idle_instances,
) -> Phase:
    holding = [follow_autoscaler, in_place.keep_aws_from_choosing, in_place.hold_at_instances]
    work: list[Task] = [*holding, note_targets, Drain(choose, decrement=True), await_terminations]
    return _working("trim", *work, applies=applies, on_stop=_UNHOLD)


def _closing(check: Task, *close: Task) -> Phase:
    """Blue's mark goes last, so that a crash still leaves something to resume."""
    return Phase("done", [stopping.settle_disowned_pods, check, tasks.settle_ledger, *close])


_REOPEN = (stopping.reopen_old_nodes, give_way_to_autoscaler)
_UNHOLD = (tasks.resume_launches, stopping.reopen_old_nodes)
_SHARE = (tasks.share_attachments, tasks.share_discovery_tags)
_GROW = (note_targets, may_grow, grow)
_COVER = (note_targets, may_grow, keep_covered)
_FENCE = (tasks.note_fence, kinds.for_source(lambda kind: kind.fence))
_PIN = kinds.for_source(lambda kind: kind.pin)
_FOLLOW = kinds.for_source(lambda kind: kind.follow)
_SHRINK = (*_FENCE, follow_blue, _FOLLOW)
# A node may still turn up in blue, since nothing can stop a launched instance from joining.
_RETIRE = _working(
    "finish",
    Drain(selection.while_any_is_a_node),
    kinds.for_source(lambda kind: kind.retire),
    tasks.release_green,
)
_CLOSE_RETIRED = (tasks.close_green, tasks.close_blue_retired)
_RELEASE = (Drain(selection.excess_instances), tasks.release_blue)

SHIFT = [
    _working("open", tasks.reopen_destination, tasks.share_attachments),
    _canary(follow_blue),
    _working("grow", *_SHARE, _divert_demand, follow_blue, *_GROW, on_stop=[tasks.let_blue_grow]),
    _working("fence", *_FENCE, follow_blue, _PIN, *_SHARE, *_GROW),
    _empty(
        *_SHRINK,
        tasks.share_attachments,
        *_COVER,
        Drain(selection.old_instances),
        await_terminations,
        await_standby,
    ),
    _RETIRE,
    _closing(tasks.check_what_remains, *_CLOSE_RETIRED),
]

_LET_THE_SUPPLY_GO = Phase("finish", [placeholders.clear, placeholders.release_nodes])
# To a NodePool, or to the rest of the cluster.
DRAIN = [
    _working(
        "canary",
        follow_blue,
        placeholders.tend,
        note_targets,
        may_grow,
        room.await_canary,
        _pass_canary,
        stop_at_canary,
        applies=lambda move: bool(move.supply and move.supply.selector),
        on_stop=_REOPEN,
    ),
    _working("fence", *_FENCE, follow_blue, _PIN, note_targets, on_stop=[placeholders.clear]),
    _empty(
        *_SHRINK,
        placeholders.tend,
        note_targets,
        Drain(selection.old_instances),
        await_terminations,
        await_standby,
    ),
    _RETIRE,
    _LET_THE_SUPPLY_GO,
    _closing(tasks.check_what_remains, *_CLOSE_RETIRED),
]

ROLLBACK = [
    _working("open", placeholders.clear, tasks.reopen_destination),
    _working(
        "canary",
        follow_green,
        note_targets,
        may_grow,
        launch_canary,
        stop_at_canary,
        on_stop=_REOPEN,
    ),
    _working("grow", follow_green, *_GROW),
    _working(
        "fence",
        *_FENCE,
        follow_green,
        _PIN,
        *_GROW,
        applies=_green_has_grown,
    ),
    _working(
        "empty",
        *_FENCE,
        _FOLLOW,
        *_COVER,
        Drain(selection.gained_instances),
        await_terminations,
        applies=_green_has_grown,
        on_stop=_REOPEN,
    ),
    # Either group may have lost instances while the last of green's left.
    _working("empty", keep_covered, tasks.check_the_goal),
    _working("finish", Drain(_gained_while_fenced), tasks.take_back_what_was_shared),
    _LET_THE_SUPPLY_GO,
    Phase("finish", [tasks.return_green_to_its_size, tasks.release_green, tasks.release_blue]),
    _closing(tasks.check_what_remains, tasks.close_green, tasks.close_blue_restored),
]

# In Terraform the configuration says what a successor has, so nothing is shared with it.
HANDOVER = [
    _working("grow", _divert_demand, follow_blue, *_GROW, _pass_canary),
    _working("fence", *_FENCE, follow_blue, _PIN, *_GROW),
    _empty(*_SHRINK, *_COVER, Drain(selection.while_any_is_a_node)),
    _RETIRE,
    _closing(tasks.check_what_remains, *_CLOSE_RETIRED),
]
HANDOVER_OF_NOTHING = [
    Phase("finish", [tasks.stop_if_refilled, *_RETIRE.tasks]),
    _closing(tasks.check_the_ledger, *_CLOSE_RETIRED),
]

_STEADY = (
    follow_autoscaler,
    in_place.keep_aws_from_choosing,
    tasks.resume_launches,
    in_place.empty_warm_pool,
)
ROLL = [
    _working("open", *_STEADY, in_place.restore_maximum),
    _trim(_has_surge_but_nothing_new, in_place.spent_surge),
    _canary(*_STEADY, in_place.keep_a_node_for_the_pods),
    _empty(
        *_STEADY,
        *_COVER,
        in_place.forget_paid_baselines,
        in_place.await_checkpoint,
        Drain(selection.old_instances, decrement=True),
        await_terminations,
        in_place.even_out_zones,
    ),
    _trim(_is_over_its_goal, in_place.leftover_surge),
    _working("finish", in_place.settle_size, *_RELEASE),
    _closing(tasks.check_what_remains, tasks.close_blue),
]

_GIVE_UP = _closing(tasks.check_the_ledger, tasks.close_blue)
ABANDON = [
    Phase("open", [in_place.reopen_every_node]),
    _trim(_has_surge_left),
    _working("finish", in_place.settle_size, *_RELEASE),
    _GIVE_UP,
]


def scale_in(group: Group, sizes: Sizes) -> list[Phase]:
    kind = kinds.of(group)
    return [
        _working("trim", *kind.cut, await_terminations, on_stop=_UNHOLD),
        Phase("finish", [partial(in_place.take_new_sizes, sizes=sizes)]),
        _working("finish", *kind.end_cut, *_RELEASE),
        _closing(tasks.check_what_remains, tasks.close_blue),
    ]


# These tidy up after a stop. At the step "open" a look reads no more than they need.
STOP_SCALE_IN = [Phase("open", [tasks.release_blue, *_GIVE_UP.tasks])]
FREE_GREEN = Phase("open", [tasks.release_green, tasks.close_green])
FREE_BLUE = Phase(
    "open",
    [stopping.settle_disowned_pods, tasks.release_blue, tasks.settle_ledger, tasks.close_blue],
)
