"""Whether a target group with local health has caught up with the pods that were moved."""

from collections.abc import Mapping, Sequence

from fleetkeel.core import durations
from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Pod, Workload
from fleetkeel.core.model.journal import digest
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.traffic import HEALTH_SECONDS
from fleetkeel.core.wording import listed


def lagging(move: Move) -> dict[Workload, str]:
    """The workloads whose moved pods such a target group does not yet send to, and why."""
    found = _suspects_lagging(move)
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
            reason = _not_yet_healthy(workload, pods, arn)
            if len(behind) == len(alike):
                found[workload] = reason
            elif not _is_ruled_out(move, healthy, workload) and (doubt := _in_case(move, pods)):
                found[workload] = f"{reason} {doubt}"
    return found


def _unserved(move: Move, workload: Workload, healthy: set[str]) -> list[Pod]:
    since = move.owed[workload].baseline.at
    moved = (pod for pod in move.pods_of(workload) if pod.is_serving and pod.created_at >= since)
    return [pod for pod in moved if pod.node not in healthy]


def _is_ruled_out(move: Move, healthy: set[str], workload: Workload) -> bool:
    """Several workloads shared the healthy nodes, and now a node is healthy without this one."""
    hosts = {pod.node for pod in move.pods_of(workload) if pod.is_serving}
    return bool(healthy - hosts - _vacated(move))


def _in_case(move: Move, unserved: Sequence[Pod]) -> str:
    """Empty once their nodes have had time to turn healthy: the check is for something else."""
    seconds = max(pod.ready_since for pod in unserved) + HEALTH_SECONDS - move.snapshot.cluster_time
    return f"Waiting {durations.spell(seconds)} more, in case." if seconds > 0 else ""


def _vacated(move: Move) -> set[str]:
    """Nodes that are being drained stay healthy for a while after their pods have left."""
    nodes, draining = move.snapshot.nodes or {}, move.memory.batch | move.ledger.draining_elsewhere
    set_aside = (
        node for node in move.own_nodes if marks.DRAINING in node.annotations and node.cordoned
    )
    return {nodes[each].name for each in draining if each in nodes} | {n.name for n in set_aside}


def passing(move: Move) -> dict[str, set[str]]:
    """For each target group that has healthy nodes, those of them that are not being drained."""
    nodes, vacated = move.snapshot.nodes or {}, _vacated(move)
    healthy = {
        arn: {nodes[e].name for e, state in states.items() if state == "healthy" and e in nodes}
        for arn, states in move.snapshot.all_health.items()
    }
    return {arn: names - vacated for arn, names in healthy.items() if names}


def may_decide(move: Move, passing: Mapping[str, set[str]], workload: Workload) -> list[str]:
    """With a pod on every healthy node, local health cannot be told from the ordinary kind."""
    hosts = {pod.node for pod in move.pods_of(workload)}
    return [arn for arn, names in passing.items() if names <= hosts]


def _suspects_lagging(move: Move) -> dict[Workload, str]:
    """A new node is going to be a target, so pods that may decide its health wait for that."""
    found: dict[Workload, str] = {}
    healthy = {arn: each for arn, each in passing(move).items() if not move.has_local_health(arn)}
    for workload in move.owed if healthy else ():
        for arn in may_decide(move, healthy, workload):
            unserved = _unserved(move, workload, healthy[arn])
            new = _new_nodes(move) if unserved else ()
            pods = [pod for pod in unserved if pod.node in new]
            if pods and (doubt := _in_case(move, pods)):
                found[workload] = f"{_not_yet_healthy(workload, pods, arn)} {doubt}"
    return found


def _new_nodes(move: Move) -> set[str]:
    """The destination's, and any other that has only just joined."""
    long_ago, nodes = move.snapshot.cluster_time - HEALTH_SECONDS, move.snapshot.nodes or {}
    joined = (node for node in nodes.values() if node.ready_since > long_ago)
    return {node.name for node in (*move.nodes(move.new), *joined)}


def _not_yet_healthy(workload: Workload, pods: Sequence[Pod], arn: str) -> str:
    return f"{workload} runs on {listed({pod.node for pod in pods})}, not yet healthy in {arn}."
