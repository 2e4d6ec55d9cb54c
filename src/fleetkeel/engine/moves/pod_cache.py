"""Keeps the cluster's pods, and on each poll lists again only those that a drain is waiting on."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from fleetkeel.core.clock import Clock
from fleetkeel.core.model.cluster import Node, Pod, Pods, Workload
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules import eviction
from fleetkeel.core.rules.recovery import Baseline
from fleetkeel.kube.cluster import Cluster, Forbidden

CURRENT_SECONDS = 5


class PodCache:
    def __init__(self, cluster: Cluster, clock: Clock, warn: Callable[[Problem], None]) -> None:
        self._cluster, self._clock, self._warn = cluster, clock, warn
        self._by_node: dict[str, list[Pod]] = {}
        self._by_workload: dict[Workload, list[Pod]] = {}
        self._listed_at: float | None = None
        self._is_outdated = False
        self._forbidden: set[str] = set()

    def pods(self, *, just_listed: bool = False) -> Pods | None:
        if self._listed_at is None:
            return None
        age = 0 if just_listed else self._clock.now() - self._listed_at
        is_current = age <= CURRENT_SECONDS and not self._is_outdated
        return Pods(self._by_node, self._by_workload, age=age, is_current=is_current)

    def outdate(self) -> None:
        self._is_outdated = True

    def list_all(self) -> None:
        # Two copies of a large cluster's pods would double the memory.
        self._by_node, self._by_workload, self._listed_at = {}, {}, None
        pods = self._cluster.pods()
        if "volumes" not in self._forbidden and any(pod.claims for pod in pods):
            try:
                pods = self._cluster.with_volumes(pods)
            except Forbidden as error:
                self._do_without("volumes", error, "which zones the pods' volumes are in")
        by_node, by_workload = defaultdict(list), defaultdict(list)
        for pod in pods:
            by_node[pod.node].append(pod)
            by_workload[pod.workload].append(pod)
        self._by_node, self._by_workload = dict(by_node), dict(by_workload)
        self._listed_at, self._is_outdated = self._clock.now(), False

    def refresh(
        self,
        nodes: Sequence[Node],
        baselines: Mapping[Workload, Baseline],
        ended: Collection[Workload] = (),
    ) -> None:
        """`baselines` are those of the workloads that the drain has begun on.

        Those that have `ended` with a node may still look whole, with no node to show otherwise.
        """
        now = self._cluster.api.now
        going = {
            node.name: [p for p in self._by_node.get(node.name, ()) if eviction.must_go(p, now)]
            for node in nodes
        }
        waiting = [pod for pods in going.values() for pod in pods if not pod.is_stopping]
        busy = sorted({pod.node for pod in waiting})
        self._by_node.update(zip(busy, self._cluster.each(self._cluster.pods, busy), strict=True))
        # While pods are only stopping, one busy node says as much as all of them.
        for name in (name for name, pods in going.items() if pods and name not in busy):
            self._by_node[name] = self._cluster.pods(name)
            if any(eviction.must_go(pod, now) for pod in self._by_node[name]):
                break
        short = {w for w, before in baselines.items() if w in ended or self._is_short(w, before)}
        moving = {pod.workload for pod in waiting if pod.workload.kind != "Pod"}
        self._take_in(self._cluster.pods_of(sorted(short | moving)))

    def _take_in(self, listed: Mapping[Workload, list[Pod]]) -> None:
        arrived: dict[str, list[Pod]] = defaultdict(list)
        for workload, pods in listed.items():
            arrived |= {
                p.node: [] for p in self._by_workload.get(workload, ()) if p.node not in arrived
            }
            for pod in pods:
                arrived[pod.node].append(pod)
        for node, pods in arrived.items():
            others = (pod for pod in self._by_node.get(node, ()) if pod.workload not in listed)
            self._by_node[node] = [*others, *pods]
        self._by_workload |= listed

    def _is_short(self, workload: Workload, before: Baseline) -> bool:
        live = [pod for pod in self._by_workload.get(workload, ()) if not pod.is_stopping]
        return len(live) < before.replicas or not all(pod.ready for pod in live)

    def replicas(self, workloads: Collection[Workload]) -> dict[Workload, int]:
        if "owners" in self._forbidden:
            return {}
        try:
            found = self._cluster.each(self._cluster.replicas, workloads)
        except Forbidden as error:
            unknown = "whether a workload that has lost pods was scaled down or cannot create them"
            self._do_without("owners", error, unknown)
            return {}
        return {w: count for w, count in zip(workloads, found, strict=True) if count is not None}

    def _do_without(self, what: str, permission: Forbidden, unknown: str) -> None:
        self._forbidden.add(what)
        detail = (
            f'Without the permission "{permission}" in {self._cluster.name}, Fleetkeel cannot '
            f"tell {unknown}. The role in docs/draining.md has it."
        )
        self._warn(warning("A check was skipped", detail))
