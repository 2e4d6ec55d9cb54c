"""Rules that make a move pay what it owes: every evicted pod is ready again, and stays so."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

from fleetkeel.core.model.cluster import Pod, Workload
from fleetkeel.core.moves import topology
from fleetkeel.core.moves.actions import UNREADY_SECONDS, Act
from fleetkeel.core.moves.acts import Finish, Objection, Terminate
from fleetkeel.core.moves.gate.hearing import Hearing
from fleetkeel.core.moves.move import Move
from fleetkeel.core.rules import recovery
from fleetkeel.core.rules.recovery import STARTING_SECONDS, Recovery
from fleetkeel.core.wording import listed

# The scheduler tries a pod again within this time of a node joining or a pod stopping.
RETRY_SECONDS = 10
# Long enough for an autoscaler to add a node to some other group.
PENDING_SECONDS = 300
NOT_BACK = "Pods have not come back"


def no_replacement_is_pending(hearing: Hearing, act: Act) -> Iterator[Objection]:
    move = hearing.move
    if not (short := {w: state for w, state in _asked_of(move, act).items() if state.pending}):
        return
    long_ago = move.snapshot.cluster_time - RETRY_SECONDS
    ours = (p for state in short.values() for p in state.pending if _is_ours_to_grow_for(move, p))
    settled = [pod for pod in ours if pod.created_at <= long_ago]
    # One with rules about its neighbours may have been waiting for what has only just gone.
    choosy = [p.uid for p in settled if p.topology.anti_affinity or p.topology.spread]
    timer, now = f"pending {min(choosy)}" if choosy else "", move.snapshot.now
    if choosy and now < move.memory.timers.get(timer, now) + RETRY_SECONDS:
        settled = []
    # If the scheduler has turned down an empty node, more of them will not help.
    nodes = move.nodes(move.readiness.serving)
    has_empty_node = any(not move.snapshot.pods.movable_on(node) for node in nodes)
    yield replace(
        _short_of_pods(move, "Pods cannot be scheduled", short),
        patience_seconds=PENDING_SECONDS,
        crowded_out=() if has_empty_node else settled,
        timer=timer,
    )


def no_replacement_is_refused(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """Whatever refuses one workload's pods may well refuse the next one's."""
    owed = hearing.move.owed.items()
    if short := {w: state for w, state in owed if state.refusal and state.is_missing_pods}:
        yield _short_of_pods(hearing.move, "Pods cannot be created", short)


def _is_ours_to_grow_for(move: Move, pod: Pod) -> bool:
    if not (debt := move.snapshot.claims.debts.get(pod.workload)):
        return True
    # The move that emptied its place in a zone will launch a node there without growing.
    latest = move.ledger.others.get(debt.groups[-1])
    is_theirs = latest is not None and latest.is_replaced and topology.keys_kept_apart(pod)
    return move.blue.name in debt.groups and not is_theirs


def workloads_have_recovered(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """A pod that can be placed only once a drained node has gone does not keep that node."""
    short = {
        workload: state
        for workload, state in _asked_of(hearing.move, act).items()
        if state.down > (len(state.awaiting_nodes) if isinstance(act, Terminate) else 0)
    }
    if short:
        yield _short_of_pods(hearing.move, NOT_BACK, short)


def _asked_of(move: Move, act: Act) -> Mapping[Workload, Recovery]:
    """A termination waits only for the workloads that its batch ran, and success for no new pod."""
    if isinstance(act, Terminate):
        return {workload: move.owed[workload] for workload in move.batch_workloads}
    if isinstance(act, Finish):
        return {workload: state for workload, state in move.owed.items() if state.is_worse_off}
    return move.owed


def moved_pods_still_serve(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """Pods that fail on the new nodes after a good start must not pass for unready beforehand."""
    move = hearing.move
    # The batch of an earlier run is finished first, since that may be what brings them back.
    suspects = set(move.snapshot.pods.with_unready_pods) - move.ledger.ours.difference(
        move.memory.moved
    )
    new = {node.name for node in move.new_nodes}
    old = {node.name for node in move.nodes(move.old) if not move.intent.is_cut}
    states = {workload: _relapse(move, workload, old, new) for workload in suspects}
    if short := {workload: state for workload, state in states.items() if state}:
        yield _short_of_pods(move, "Pods fail on the new nodes", short)


def _relapse(move: Move, workload: Workload, old: set[str], new: set[str]) -> Recovery | None:
    live = [pod for pod in move.pods_of(workload) if not pod.is_stopping]
    ready, long_ago = sum(pod.ready for pod in live), move.snapshot.cluster_time - STARTING_SECONDS
    unready = [pod for pod in live if not pod.ready and pod.node and pod.node not in old]
    if moved := move.memory.moved.get(workload):
        before = moved.baseline
        landed = (pod for pod in unready if pod.node in new or pod.created_at >= before.at)
        failing = [pod for pod in landed if pod.uid in moved.serving or pod.created_at < long_ago]
        down = min(len(failing) - before.unready, before.ready - ready)
    else:
        # An earlier run may have moved them. It counts if they fail only on the new nodes.
        before = recovery.baseline(live, move.snapshot.cluster_time)
        failing = [pod for pod in unready if pod.node in new and pod.created_at < long_ago]
        is_well_on_old = _runs_well_on(live, old, new)
        down = (
            len(failing) if is_well_on_old and len(failing) > recovery.allowance(len(live)) else 0
        )
    return Recovery(before, ready, ready + down, failing) if down > 0 else None


def _runs_well_on(live: list[Pod], old: set[str], new: set[str]) -> bool:
    is_on_old = any(pod.node in old for pod in live)
    return is_on_old and all(pod.ready for pod in live if pod.node not in new)


def _short_of_pods(move: Move, summary: str, short: Mapping[Workload, Recovery]) -> Objection:
    reasons = []
    for workload, state in sorted(short.items()):
        others = move.ledger.shared_with.get(workload)
        also = f" Also being drained of its pods: {listed(others)}." if others else ""
        reasons.append(recovery.explain(workload, state) + also)
    down = sum(state.down for state in short.values())
    return not_back(move, summary, reasons, (down, moved_by_others(move)))


def moved_by_others(move: Move) -> int:
    """Changes as other moves spend the allowance that this one waits for, which is progress too."""
    shared = (each for each in move.owed if move.ledger.shared_with.get(each))
    return hash(frozenset(pod.uid for each in shared for pod in move.pods_of(each) if pod.ready))


def not_back(move: Move, summary: str, reasons: list[str], progress: Hashable = None) -> Objection:
    patience = UNREADY_SECONDS if move.options.patience_seconds == math.inf else math.inf
    return Objection(summary, reasons, progress=progress, patience_seconds=patience)
