"""Whether new nodes run the DaemonSets that the old ones do. Other pods may need any of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fleetkeel.core.model.cluster import Node, Pod, Workload
from fleetkeel.core.moves.snapshot import PodTargets, Snapshot
from fleetkeel.core.rules import fit
from fleetkeel.core.wording import listed


class Lack(NamedTuple):
    node: Node
    daemon_set: Workload
    reason: str


def ready_on(snapshot: Snapshot, nodes: Sequence[Node]) -> dict[Workload, list[Pod]]:
    found = defaultdict(list)
    for node in nodes:
        for workload, pod in snapshot.pods.on(node).ready_daemons.items():
            found[workload].append(pod)
    return found


def lacking(snapshot: Snapshot, old: Sequence[Node], new: Sequence[Node]) -> Iterator[Lack]:
    expected = ready_on(snapshot, old) if new else {}
    targets = _targets(snapshot, expected)
    for node in (each for each in new if each.ready) if expected else ():
        census = snapshot.pods.on(node)
        if expected.keys() <= census.ready_daemons.keys() and not any(targets.values()):
            continue
        here = {pod.workload: pod for pod in census.pods if pod.is_node_bound}
        for workload, (sample, *_) in expected.items():
            if pod := here.get(workload):
                reason = _fault(pod, targets[workload])
            else:
                reason = "it has no pod there" if _applies(snapshot, sample, node) else ""
            if reason:
                yield Lack(node, workload, reason)


def _targets(
    snapshot: Snapshot, expected: Mapping[Workload, Sequence[Pod]]
) -> dict[Workload, list[PodTargets]]:
    return {
        workload: [each for each in snapshot.targets_of(workload) if _fill(snapshot, pods, each)]
        for workload, pods in expected.items()
    }


def _fill(snapshot: Snapshot, pods: Sequence[Pod], targets: PodTargets) -> bool:
    """A pod on the host's network also seems a target if it only shares its address with one."""

    def shares_its_address(pod: Pod) -> bool:
        return any(
            each.ip == pod.ip and not each.is_node_bound for each in snapshot.pods.by_node[pod.node]
        )

    return all(map(targets.is_healthy, pods)) and not all(map(shares_its_address, pods))


def _fault(pod: Pod, targets: Sequence[PodTargets]) -> str:
    if not pod.is_serving:
        return pod.trouble or "its pod is not ready"
    arns = [each.arn for each in targets if not each.is_healthy(pod)]
    return f"its pod is not a healthy target of {arns[0]}" if arns else ""


def _applies(snapshot: Snapshot, sample: Pod, node: Node) -> bool:
    """Its pods have its tolerations, but their node affinity is replaced by their node's name."""
    if not (controller := snapshot.controllers.get(sample.workload)):
        return True
    needs = controller.affinities
    return needs is not None and fit.admits(node, sample.tolerations, needs)


def explain(lacks: Sequence[Lack]) -> list[str]:
    nodes = defaultdict(list)
    for lack in lacks:
        nodes[lack.daemon_set, lack.reason].append(lack.node.name)
    return [
        f"{daemon_set} runs on the old nodes, but not yet on {listed(names)}: {reason}. If that "
        "lasts, mend it or the new nodes, or go back."
        for (daemon_set, reason), names in sorted(nodes.items())
    ]
