"""Whether a target group with local health has caught up with the pods that were moved."""

from collections.abc import Sequence

from fleetkeel.core import durations
from fleetkeel.core.model.cluster import Pod, Workload
from fleetkeel.core.model.journal import digest
from fleetkeel.core.moves import traffic
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.traffic import HEALTH_SECONDS
from fleetkeel.core.wording import listed


def lagging(move: Move) -> dict[Workload, str]:
    """The workloads whose moved pods such a target group does not yet send to, and why."""
    found: dict[Workload, str] = {}
    nodes = move.snapshot.nodes or {}
    for arn, states in move.snapshot.all_health.items():
        if not (alike := move.journal.local.get(digest(arn))):
            continue
        # A pod may have landed in a third group that is in the same target group.
        healthy = {
            nodes[e].name for e, state in states.items() if state == "healthy" and e in nodes
        }
        behind = {
            workload: unserved
            for workload in sorted(move.owed)
            if digest(str(workload)) in alike
            if (unserved := _unserved(move, workload, healthy))
        }
        for workload, pods in behind.items():
            hosts = listed({pod.node for pod in pods})
            reason = f"{workload} runs on {hosts}, not yet healthy in {arn}."
            if len(behind) == len(alike):
                found[workload] = reason
            elif (seconds := _benefit_of_doubt(move, healthy, pods)) > 0:
                found[workload] = f"{reason} Waiting {durations.spell(seconds)} more, in case."
    return found


def _unserved(move: Move, workload: Workload, healthy: set[str]) -> list[Pod]:
    since = move.owed[workload].baseline.at
    moved = (pod for pod in move.pods_of(workload) if pod.is_serving and pod.created_at >= since)
    return [pod for pod in moved if pod.node not in healthy]


def _benefit_of_doubt(move: Move, healthy: set[str], unserved: Sequence[Pod]) -> float:
    """Several workloads shared the healthy nodes, and the health check may be for another."""
    hosts = {pod.node for pod in move.pods_of(unserved[0].workload) if pod.is_serving}
    if healthy - hosts - _vacated(move):
        return 0  # A node is healthy without it.
    return max(pod.ready_since for pod in unserved) + HEALTH_SECONDS - move.snapshot.cluster_time


def _vacated(move: Move) -> set[str]:
    """Nodes that are being drained stay healthy for a while after their pods have left."""
    nodes, draining = move.snapshot.nodes or {}, move.memory.batch | move.ledger.draining_elsewhere
    return {nodes[each].name for each in draining if each in nodes}


def passing(move: Move) -> list[set[str]]:
    """For each target group in which the batch is healthy, the other nodes that are."""
    nodes, vacated = move.snapshot.nodes or {}, _vacated(move)
    return [
        {nodes[e].name for e, state in states.items() if state == "healthy" and e in nodes}
        - vacated
        for states in move.snapshot.external_health.values()
        if traffic.healthy(states, move.batch)
    ]


def is_on_all(move: Move, passing: Sequence[set[str]], workload: Workload) -> bool:
    """With a pod on every healthy node, local health cannot be told from the ordinary kind."""
    hosts = {pod.node for pod in move.pods_of(workload)}
    return any(nodes <= hosts for nodes in passing)
