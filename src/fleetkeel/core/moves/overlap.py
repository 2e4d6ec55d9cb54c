"""Starts a pod's replacement before the pod stops, where a Deployment could not spare it.

The pod is *disowned*: without its template hash it leaves its ReplicaSet, which starts another,
while Services go on selecting it. It is *dismissed* once the other serves, or else *readopted*.
Scaling the Deployment up instead would fight an HPA or a GitOps controller.
"""

from collections.abc import Iterable

from fleetkeel.core.model.cluster import TEMPLATE_HASH, Budget, Disowned, Pod
from fleetkeel.core.moves import topology
from fleetkeel.core.moves.move import Move


def _must_not_stop_yet(move: Move, pod: Pod) -> bool:
    if not pod.is_serving or pod.disowned:
        return False
    if topology.holds_up_its_siblings(move.snapshot, pod):
        return True
    budgets = move.snapshot.budgets.of(pod)
    return is_alone(move, pod) or any(_needs_every_pod(move, pod, each) for each in budgets)


def _needs_every_pod(move: Move, pod: Pod, budget: Budget) -> bool:
    """Kubernetes may also expect pods that have finished, and will never be healthy."""
    if budget.allowed or budget.failure:
        return False
    return (
        budget.never_allows
        or budget.healthy >= budget.desired >= move.recovery(pod.workload).needed
    )


def is_alone(move: Move, pod: Pod) -> bool:
    """Whether it is its workload's only ready pod, or its only healthy one in a target group."""
    census = move.snapshot.pods.of(pod.workload)
    if census.ready_replicas == 1:
        return True
    return any(
        targets.is_healthy(pod) and _is_one(filter(targets.is_healthy, census.pods))
        for targets in move.snapshot.targets_of(pod.workload)
    )


def _is_one(pods: Iterable[Pod]) -> bool:
    """Whether just one is a ready replica. It stops at the second, as workloads can be large."""
    count = 0
    for pod in pods:
        count += pod.ready and pod.is_replica
        if count > 1:
            return False
    return count == 1


def goes_second(move: Move, pod: Pod) -> bool:
    """Whether its replacement is to start first. Until its Deployment has been read, it may be."""
    if pod.uid not in (known := move.going_second):
        is_candidate = pod.workload.kind == "Deployment" and _must_not_stop_yet(move, pod)
        known[pod.uid] = is_candidate and not why_it_runs_once(move, pod)
    return known[pod.uid]


def why_it_runs_once(move: Move, pod: Pod) -> str:
    """Empty if a second such pod can run beside it."""
    snapshot = move.snapshot
    if pod.workload.kind != "Deployment":
        return "it is not a Deployment"
    if (controller := snapshot.controllers.get(pod.workload)) and not controller.surges:
        return "its strategy allows no surge"
    if pod.has_exclusive_volume:
        return "only one node can mount its volume"
    if topology.keys_kept_apart(pod):
        nodes = list((snapshot.nodes or {}).values())
        if not topology.fits_beside_siblings(snapshot, pod, nodes):
            return "its anti-affinity leaves no place for another pod"
    return ""


def mark(move: Move, pod: Pod) -> Disowned:
    ready = sum(each.is_serving for each in move.pods_of(pod.workload))
    return Disowned(pod.workload.name, pod.labels[TEMPLATE_HASH], ready)


def is_replaced(move: Move, pod: Pod) -> bool:
    """By its mark and not by the ledger, which someone may have been told to delete."""
    assert pod.disowned
    if not (controller := move.snapshot.controllers.get(pod.workload)):
        return False
    ready = move.snapshot.pods.of(pod.workload).ready_replicas
    return ready >= min(pod.disowned.ready, controller.replicas or 0)


def is_in_the_way(move: Move, pod: Pod) -> bool:
    """Whether it can be spared, and its replacement has a place only once a node has gone."""
    if move.source.group.leaving:
        return False  # Those may be all that it waits for.
    state = move.recovery(pod.workload)
    is_served = state.ready and all(each.healthy for each in state.targets)
    return bool(is_served) and 0 < state.down <= min(len(state.awaiting_nodes), state.allowance)


def disowned_here(move: Move) -> list[Pod]:
    """On the nodes of this move's groups, whichever run disowned them."""
    if not (found := move.snapshot.pods.disowned):
        return []
    names = {node.name for node in move.own_nodes}
    return [pod for pod in found if pod.node in names and not pod.is_stopping]
