"""Takes chosen instances away: cordons them all, then drains and terminates a batch at a time.

It asks for everything that is left to do to the batch. The gate says how much may be done now.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from fleetkeel.core.model import baseline, marks
from fleetkeel.core.model.cluster import Node, NodePatch, Pod
from fleetkeel.core.model.group import Instance, capacity
from fleetkeel.core.moves import (
    asking,
    cautions,
    group_changes,
    growth,
    holds,
    node_changes,
    overlap,
    placeholders,
    room,
    selection,
    time_limit,
)
from fleetkeel.core.moves.actions import (
    Act,
    Actions,
    AddPlaceholders,
    Paused,
    Permit,
    PostEvents,
    StartTimer,
    Wait,
)
from fleetkeel.core.moves.acts import (
    Cordon,
    Dismiss,
    Disown,
    Displace,
    Evict,
    Exclude,
    Reserve,
    Terminate,
)
from fleetkeel.core.moves.gate.admission import admit
from fleetkeel.core.moves.gate.terminations import CORDONED
from fleetkeel.core.moves.holds import Turn
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.snapshot import STALE_SECONDS
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules import blockers
from fleetkeel.core.wording import counted, listed

# How long AWS gets to show a termination that it may have accepted, before we ask again.
RESEND_SECONDS = 30
TERMINATIONS_PER_CALL = 100
SINGLE_TERMINATIONS_PER_LOOK = 10


@dataclass(frozen=True)
class Drain:
    choose: Callable[[Move], list[Instance]]
    decrement: bool = False
    """For a group that goes on launching. A fenced one is pinned to its instances afterwards."""

    def __call__(self, move: Move) -> Actions:
        if not (going := self.choose(move)):
            return []
        time_limit.stop_if_reached(move)
        if reopened := _reopen_those_that_stay(move, going):
            return reopened
        if not (move.batch and move.has_reserved_batch and set(move.batch) <= set(going)):
            return _reserve(move, going, selection.next_batch(move, going))
        return (
            _cordon(move, going)
            or _let_others_go_first(move, going)
            or holds.reopen_for_operators(move)
            or self._empty_and_terminate(move, going)
        )

    def _empty_and_terminate(self, move: Move, going: Sequence[Instance]) -> Actions:
        if not (due := _due_to_end(move)):
            waiting = listed([each.id for each in move.batch])
            return [Wait(reasons=[f"AWS has yet to terminate {waiting}."])]
        _stop_at_own_pod(move)
        verdict = admit(move, batch_acts(move, going, due, decrement=self.decrement))
        ending = [permit for permit in verdict.permits if isinstance(permit.acts[0], Terminate)]
        if not ending:
            emptying = _emptying(move, verdict.permits)
            # A node that was only waiting to be labelled can go as soon as a read shows that.
            has_reason = any(each.reasons or each.progress for each in verdict.objections)
            is_next = bool(emptying) and not has_reason
            return emptying if is_next else [*emptying, *asking.heeding(move, verdict.objections)]
        # The minimum falls only as far as the size will, so AWS refuses a repeated decrement.
        low = max(0, move.source.group.desired - capacity(due))
        return [
            *_warnings(move),
            *(group_changes.resize(move.source, low=low) if self.decrement else ()),
            *ending,
            PostEvents(move.nodes(due), "Terminating", "Drained; Fleetkeel is terminating it."),
        ]


def _reopen_those_that_stay(move: Move, going: Sequence[Instance]) -> Actions:
    """An earlier run may have begun on a node that this cut keeps."""
    ids = {each.id for each in going}
    kept = (each for each in move.old if move.intent.is_cut and each.id not in ids)
    return node_changes.patch(move.nodes(kept), node_changes.reopen)


def _reserve(move: Move, going: Sequence[Instance], batch: Sequence[Instance]) -> Actions:
    verdict = admit(move, [Reserve(going, batch)])
    if verdict.permits:
        return [*verdict.permits]
    # The move whose turn it is waits for these cordons before it evicts.
    is_awaited = move.brings_nodes and move.ledger.others and not move.intent.source_keeps
    if (
        is_awaited
        and (cordons := _cordon(move, going))
        and admit(move, [Cordon(going, batch)]).permits
    ):
        return cordons
    return asking.heeding(move, verdict.objections)


def _let_others_go_first(move: Move, going: Sequence[Instance]) -> Actions:
    """The batch has a node that must wait. It stays cordoned, and gets another turn."""
    is_excluded = any(marks.EXCLUDED in node.labels for node in move.nodes(move.batch))
    if is_excluded and move.snapshot.external_health:
        return []  # Its targets are gone, and another batch would take more.
    turn = max(holds.turn(move, each) for each in move.batch)
    if turn is Turn.NOW or not (batch := selection.batch_before(move, going, turn)):
        return []
    verdict = admit(move, [Reserve(going, batch)])
    crowded_out = [pod for each in verdict.objections if move.supply for pod in each.crowded_out]
    asked = room.grow_for(move, crowded_out) if crowded_out else []
    # The batch that is under way need not wait for that room.
    is_asking = any(isinstance(each, AddPlaceholders) for each in asked)
    return asked if is_asking else [*verdict.permits]


class OnOwnNode(Paused):
    """Nothing is left to do but to end the node on which this process runs."""

    pod: Pod | None = None


def _stop_at_own_pod(move: Move) -> None:
    """Its node must be marked as begun, so that it stays cordoned while the move stands still."""
    if [pod.name for pod in move.batch_pods] != [move.snapshot.own_pod]:
        return
    is_begun = all(marks.DRAINING in node.annotations for node in move.nodes(move.batch))
    if is_begun and not any(state.down > len(state.awaiting_nodes) for state in move.owed.values()):
        (pod,) = move.batch_pods
        detail = (
            f"This process runs in {pod}, the last pod on {pod.node}. That node is cordoned, so a "
            "pod that replaces this one runs elsewhere, and can finish the move."
        )
        stop = OnOwnNode(Problem("The move has reached its own node", detail))
        stop.pod = pod
        raise stop


def _cordon(move: Move, going: Sequence[Instance]) -> Actions:
    """All of them, so that no pod is moved twice."""
    cordons = node_changes.patch(move.nodes(going), node_changes.cordon)
    # A whole poll, so that the scheduler hears of the cordons before any eviction.
    wait = Wait(reasons=[f"Cordoning {counted(len(going), 'node')}."])
    return [*cordons, StartTimer(CORDONED), wait] if cordons else []


def _due_to_end(move: Move) -> list[Instance]:
    sent, long_ago = move.memory.terminated_at, move.snapshot.now - RESEND_SECONDS
    due = [each for each in move.batch if sent.get(each.id, long_ago) <= long_ago]
    if move.returned_pods:
        return due[:1]
    singly = move.memory.terminates_singly
    return due[: SINGLE_TERMINATIONS_PER_LOOK if singly else TERMINATIONS_PER_CALL]


def batch_acts(
    move: Move, going: Sequence[Instance], due: Sequence[Instance], *, decrement: bool = False
) -> list[Act]:
    """Deregistration takes minutes, so it is asked for along with the evictions."""
    registered = [node for node in move.nodes(move.batch) if marks.EXCLUDED not in node.labels]
    return [
        *(Exclude(node, _note_baselines(move, node)) for node in registered),
        *_dismissals(move),
        *_displacements(move, going),
        Terminate(move.source.name, [each.id for each in due], decrement),
    ]


def _dismissals(move: Move) -> Iterator[Dismiss]:
    if not (pods := [p for p in overlap.disowned_here(move) if p.uid not in move.memory.settled]):
        return
    spread = (pod for pod in move.batch_pods if pod.is_replica and pod.topology.spread)
    to_follow = {(pod.workload, pod.node) for pod in spread if overlap.goes_second(move, pod)}
    for pod in pods:
        makes_way = overlap.is_in_the_way(move, pod)
        if makes_way or (pod.workload, pod.node) not in to_follow:
            yield Dismiss(pod, move.is_overdue(pod), makes_way)


def _displacements(move: Move, going: Sequence[Instance]) -> list[Act]:
    """First what costs nothing, then from the workload that will miss a pod least.

    That is in case none can run elsewhere.
    """
    memory = move.memory

    def rank(pod: Pod) -> tuple[bool, bool, int, bool]:
        is_spent = any(not each.allowed for each in move.snapshot.budgets.of(pod))
        is_blocked = is_spent or pod.uid in memory.denials
        return is_blocked, not pod.tolerates_cordon, -len(move.pods_of(pod.workload)), pod.ready

    long_ago = move.snapshot.now - STALE_SECONDS
    asked = memory.evicted | {uid for uid, (_, at) in memory.disowned.items() if at > long_ago}
    pods = (*move.batch_pods, *_stranded(move, going))
    waiting = [pod for pod in pods if pod.is_replica and pod.uid not in asked]
    acts = [_displacement(move, pod) for pod in sorted(waiting, key=rank)]
    return sorted(acts, key=lambda act: isinstance(act, Evict))


def _displacement(move: Move, pod: Pod) -> Act:
    is_forced = move.is_overdue(pod)
    denial = move.memory.denials.get(pod.uid)
    is_hopeless = is_forced and denial is not None and not denial.by_budget
    kind = Disown if overlap.goes_second(move, pod) and not is_hopeless else Evict
    return kind(pod, is_forced)


def _stranded(move: Move, going: Sequence[Instance]) -> list[Pod]:
    """Replacements that never started on nodes that are now going too, as after a revert.

    They use up the allowance that the batch needs, so they cannot wait for their own node's turn.
    """
    unready = [pod for state in move.owed.values() if state.down for pod in state.unready]
    later = (each for each in going if each.id not in move.memory.batch) if unready else ()
    names = {node.name for node in move.nodes(later)}
    return [pod for pod in unready if pod.node in names and not pod.tolerates_cordon]


def _emptying(move: Move, permits: Sequence[Permit]) -> Actions:
    """The permits, behind the marks that a run which resumes after a crash will need."""
    excluded = {a.node.name for each in permits for a in each.acts if isinstance(a, Exclude)}
    nodes = move.nodes(move.batch)
    displaced = {a.pod.uid for each in permits for a in each.acts if isinstance(a, Displace)}
    others = [node for node in nodes if node.name not in excluded]
    fresh = [node for node in nodes if marks.DRAINING not in node.annotations]
    return [
        *_warnings(move),
        *node_changes.patch(others, partial(_note_baselines, move)),
        *placeholders.make_way(move, displaced),
        *permits,
        *([PostEvents(fresh, "Draining", "Fleetkeel is evicting its pods.")] if fresh else []),
    ]


def _note_baselines(move: Move, node: Node) -> NodePatch:
    noted = baseline.recorded_on([node])
    here = {pod.workload for pod in move.snapshot.pods.movable_on(node)} & move.owed.keys()
    wanted = {workload: move.owed[workload].baseline for workload in here | noted.keys()}
    if marks.DRAINING in node.annotations and wanted == noted:
        return NodePatch(node)
    return NodePatch(node, {marks.DRAINING: baseline.encode(wanted)})


def _warnings(move: Move) -> Actions:
    details = (
        f"{pod} tolerates the cordon and came back to {pod.node}, so it ends with that node."
        for pod in move.returned_pods
    )
    returned = (warning("Pod ignores the cordon", detail) for detail in details)
    return move.warn(*returned, *cautions.outages(move))


def stop_at_canary(move: Move) -> Actions:
    """Moves pods one at a time, terminating nothing, until a new node runs one."""
    if not move.options.until_canary or not move.old:
        return []
    outcome = "A new instance is ready."
    if move.snapshot.cluster:
        pods = (pod for node in move.new_nodes for pod in move.snapshot.pods.movable_on(node))
        if running := [pod for pod in pods if pod.is_serving]:
            outcome = f"The new node {running[0].node} runs {running[0]}."
        elif work := _try_the_canary(move):
            return work
        else:
            outcome = "A new node is Ready, but no pod that could be moved has landed on it."
    detail = f"{outcome} No old instance has been ended. Run this again without --until to go on."
    raise AtCanary(Problem("Canary is ready", detail))


class AtCanary(Paused):
    """The pause that the user asked for."""


def _try_the_canary(move: Move) -> Actions:
    if not move.pods_on(move.old) and not move.batch:
        return []
    if not (move.batch and move.has_reserved_batch):
        busiest = max(move.old, key=lambda each: len(move.pods_on([each])))
        return _reserve(move, move.old, [busiest])
    if cordons := _cordon(move, move.old):
        return cordons
    if not move.batch_pods and not any(state.down for state in move.owed.values()):
        return []
    # The termination is asked about only for the reasons that the gate gives against it.
    verdict = admit(move, batch_acts(move, move.old, move.batch))
    evictions = [
        permit for permit in verdict.permits if isinstance(permit.acts[0], Displace | Dismiss)
    ]
    return [*_emptying(move, evictions), *asking.heeding(move, verdict.objections)]


def await_terminations(move: Move) -> Actions:
    if leaving := growth.still_leaving(move):
        return [leaving]
    kept = move.source.group.retained
    detail = f"A hook gave up on {listed(kept)}, so AWS keeps them. Terminate them by hand."
    return move.warn(warning("Instances are retained", detail)) if kept else []


def await_standby(move: Move) -> Actions:
    return [Wait(each.summary, [each.detail]) for each in blockers.standby(move.source.group)]
