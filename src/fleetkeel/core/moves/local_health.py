"""Whether a target group with local health has caught up with the pods that were moved.

With `externalTrafficPolicy: Local`, a node is a healthy target only while it runs a certain
workload. AWS does not say which, so we infer it from where the healthy nodes and the pods are.
"""

from collections.abc import Mapping, Sequence

from fleetkeel.core import durations
from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Pod, Workload
from fleetkeel.core.model.journal import digest
from fleetkeel.core.moves.move import Move
from fleetkeel.core.rules.recovery import HEALTH_SECONDS
from fleetkeel.core.wording import listed


def lagging(move: Move) -> dict[Workload, str]:
    """The workloads whose moved pods such a target group does not yet send to, and why."""
    telling = passing(move)
    found = _suspects_lagging(move, telling)
    for arn in move.snapshot.all_health:
        if not (alike := move.journal.local.get(digest(arn))):
            continue
        healthy = _healthy_nodes(move, arn)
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
            elif _runs_on_all(move, workload, telling.get(arn, set())) and (
                doubt := _in_case(move, pods)
            ):
                found[workload] = f"{reason} {doubt}"
    return found


def _unserved(move: Move, workload: Workload, healthy: set[str]) -> list[Pod]:
    since = move.owed[workload].baseline.at
    moved = (pod for pod in move.pods_of(workload) if pod.is_serving and pod.created_at >= since)
    return [pod for pod in moved if pod.node not in healthy]


def _healthy_nodes(move: Move, arn: str) -> set[str]:
    """Of any group, since a pod may have landed in a third that is in the same target group."""
    nodes, states = move.snapshot.nodes or {}, move.snapshot.all_health[arn]
    return {nodes[e].name for e, state in states.items() if state == "healthy" and e in nodes}


def _runs_on_all(move: Move, workload: Workload, names: set[str]) -> bool:
    """If a node is healthy without the workload, the health check must be for another one."""
    return names <= {pod.node for pod in move.pods_of(workload) if pod.is_serving}


def _in_case(move: Move, unserved: Sequence[Pod]) -> str:
    """Why we still wait. A node that stays unhealthy for long is checked for another workload."""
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
    """The healthy nodes of each target group, except those whose health may be out of date."""
    snapshot, vacated = move.snapshot, _vacated(move)
    nodes, found = snapshot.nodes or {}, {}
    for arn, states in snapshot.all_health.items():
        if healthy := [e for e, state in states.items() if state == "healthy" and e in nodes]:
            shown = (each for each in healthy if snapshot.shows_why_healthy(arn, each))
            found[arn] = {nodes[each].name for each in shown} - vacated
    return found


def may_decide(move: Move, passing: Mapping[str, set[str]], workload: Workload) -> list[str]:
    """The target groups whose healthy nodes all run the workload, so that it may be the cause."""
    hosts = move.snapshot.pods.of(workload).hosts
    return [arn for arn, names in passing.items() if names <= hosts]


def _suspects_lagging(move: Move, passing: Mapping[str, set[str]]) -> dict[Workload, str]:
    """The same for a target group that may have local health, though nothing has proved it."""
    found: dict[Workload, str] = {}
    unknown = {arn: each for arn, each in passing.items() if not move.has_local_health(arn)}
    healthy = {arn: _healthy_nodes(move, arn) for arn in unknown}
    for workload in move.owed if unknown else ():
        for arn in may_decide(move, unknown, workload):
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
