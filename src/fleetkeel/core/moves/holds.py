"""Which nodes should wait for their turn, because a pod there cannot leave yet."""

from enum import IntEnum

from fleetkeel.core.model.cluster import Pod
from fleetkeel.core.model.group import Instance
from fleetkeel.core.moves import overlap, topology
from fleetkeel.core.moves.move import Move


class Turn(IntEnum):
    NOW = 0
    LATER = 1
    LAST = 2
    """It runs this very process."""


def turn(move: Move, instance: Instance) -> Turn:
    pods = [pod for pod in move.pods_on([instance]) if not pod.is_stopping]
    if any(pod.name == move.snapshot.own_pod for pod in pods):
        return Turn.LAST
    return Turn.LATER if any(_must_wait(move, pod) for pod in pods) else Turn.NOW


def _must_wait(move: Move, pod: Pod) -> bool:
    snapshot = move.snapshot
    if snapshot.is_at_work(pod) or snapshot.asks_to_stay(pod) or is_guarded(move, pod):
        return True
    if pod.topology.spread and pod.workload in move.owed:
        return bool(move.owed[pod.workload].awaiting_nodes)
    return bool(topology.keys_kept_apart(pod)) and not _has_a_place(move, pod)


def _has_a_place(move: Move, pod: Pod) -> bool:
    """For a pod that its anti-affinity ties to a zone, where a new node may yet launch."""
    old = {each.id for each in move.old if not move.intent.is_cut}
    nodes = (move.snapshot.nodes or {}).items()
    staying = [node for key, node in nodes if node.takes_pods and key not in old]
    stays = overlap.goes_second(move, pod)
    return topology.fits_beside_siblings(move.snapshot, pod, staying, beside_itself=stays)


def is_guarded(move: Move, pod: Pod) -> bool:
    """Only an operator can let it go, which may first need the other pods to be on open nodes."""
    is_spent = any(each.never_allows or each.failure for each in move.snapshot.budgets.of(pod))
    return is_spent and not (pod.pending or pod.disowned or overlap.goes_second(move, pod))
