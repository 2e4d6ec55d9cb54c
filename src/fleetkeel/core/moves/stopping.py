"""What must not be left as it is while a move stands still."""

import math
from collections.abc import Sequence

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Pod
from fleetkeel.core.moves import asking, node_changes, overlap
from fleetkeel.core.moves.actions import Actions, Readopt, StartTimer, Wait
from fleetkeel.core.moves.acts import Dismiss, Finish, Recall
from fleetkeel.core.moves.gate import admission, debts
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.snapshot import STALE_SECONDS

_READOPTED, _RECALLED = "readopted", "recalled"


def settle_disowned_pods(move: Move) -> Actions:
    """Leaves no pod without its controller, even one that the watch has yet to show so."""
    shown, memory = {pod.uid for pod in move.snapshot.pods.disowned}, move.memory
    unseen = (pod for pod, _ in memory.disowned.values() if pod.uid not in shown | memory.settled)
    readopted: Actions = [Readopt(pod, overlap.mark(move, pod)) for pod in unseen]
    return readopted + _settle(move, overlap.disowned_here(move)) or _await_adoption(move)


def _await_adoption(move: Move) -> Actions:
    """Until its ReplicaSet has taken a pod back, the next run would see no controller."""
    ours, by_node = move.memory.disowned, move.snapshot.pods.by_node
    pods = (each for pod, _ in ours.values() for each in by_node.get(pod.node, ()))
    if not any(pod.uid in ours and pod.workload.kind == "Pod" and pod.is_replica for pod in pods):
        return []
    if (since := move.memory.timers.get(_READOPTED)) is None:
        return [StartTimer(_READOPTED)]
    wait = Wait(reasons=["Waiting for ReplicaSets to take their pods back."])
    return [wait] if move.snapshot.now < since + STALE_SECONDS else []


def settle_pods_that_stay(move: Move) -> Actions:
    """A killed run may have disowned pods on nodes that are no longer to be drained."""
    if not (pods := overlap.disowned_here(move)):
        return []
    closed = {node.name for node in move.nodes(move.old) if node.cordoned}
    return _settle(move, [pod for pod in pods if pod.node not in closed])


def _settle(move: Move, pods: Sequence[Pod]) -> Actions:
    """A pod that has been replaced may have no ReplicaSet left to go back to."""
    pods = [pod for pod in pods if pod.uid not in move.memory.settled]
    untried = [Dismiss(pod) for pod in pods if pod.uid not in move.memory.denials]
    if untried and (permits := admission.admit(move, untried).permits):
        return [*permits]
    return [Readopt(pod, pod.disowned) for pod in pods if pod.disowned]


def reopen_old_nodes(move: Move) -> Actions:
    """On any stop: pods need somewhere to go if the destination is only a surge, or is no use."""
    begun = [node for node in move.nodes(move.batch) if marks.DRAINING in node.annotations]
    if any(state.pending for state in move.owed.values()):
        begun = []
    elif not (move.options.surge or move.supply or move.options.until_canary):
        return []
    idle = [node for node in move.nodes(move.old) if node not in begun]
    return node_changes.patch(idle, node_changes.reopen)


def await_evicted_pods(move: Move) -> Actions:
    """Before a pause at the time limit. A pod that has nowhere to go gets its old node back."""
    is_stranded = any(state.pending or state.awaiting_nodes for state in move.owed.values())
    if is_stranded and (reopened := node_changes.patch(move.nodes(move.old), node_changes.reopen)):
        return reopened
    rules = [debts.no_replacement_is_pending, debts.workloads_have_recovered]
    objections = admission.foresee(move, Finish(), rules)
    return [asking.as_one(objections)] if objections else []


def rescue_replacements(move: Move) -> Actions:
    """After a stall: brings pods back from new nodes on which nothing at all has become ready.

    They may be another move's pods, since the scheduler puts them on any open node.
    """
    states = (move.recovery(each) for each in sorted({*move.owed, *move.ledger.baselines}))
    short = [state for state in states if state.down]
    pods, tried = move.snapshot.pods, move.memory.denials.keys() | move.memory.evicted
    # Pods that served and then failed are left, since they are what stops the next run.
    served = {uid for moved in move.memory.moved.values() for uid in moved.serving}
    barren = [
        node
        for node in move.new_nodes
        if not any(pod.ready or pod.uid in served for pod in pods.movable_on(node))
    ]
    names = {node.name for node in barren}
    stuck = [p for state in short for p in state.unready if p.node in names and p.uid not in tried]
    if not stuck and not any(state.down for state in move.owed.values()):
        return []
    if reopened := node_changes.patch(move.nodes(move.old), node_changes.reopen):
        return reopened
    if stuck and (cordons := node_changes.patch(barren, node_changes.cordon)):
        return [*cordons, Wait(reasons=["Cordoning the new nodes that run no pod."])]
    if stuck:
        return [*map(Recall, stuck), StartTimer(_RECALLED)]
    # The cordons may be lifted next, and must outlast the scheduling of the replacements.
    if move.snapshot.now < move.memory.timers.get(_RECALLED, -math.inf) + debts.RETRY_SECONDS:
        return [Wait(reasons=["Waiting for the evicted pods to be scheduled on the old nodes."])]
    return []
