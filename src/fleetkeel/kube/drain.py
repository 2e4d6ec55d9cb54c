"""Empties a batch of cordoned nodes, a pass at a time."""

from collections.abc import Callable, Collection, Iterator

from fleetkeel.core.clock import Clock
from fleetkeel.core.problems import Problem, warning
from fleetkeel.kube.cluster import Cluster
from fleetkeel.kube.model import Denial, Pod
from fleetkeel.kube.rules import Consent, listed, objection

# A pod this far past its grace period is held by a finalizer or a dead kubelet, not by its work.
LINGER_SECONDS = 60


class Drain:
    """A pass lists nodes only up to the first that is still busy, so waiting costs one call."""

    def __init__(
        self, cluster: Cluster, consent: Consent, clock: Clock, warn: Callable[[Problem], None]
    ) -> None:
        self._cluster, self._consent, self._clock, self._warn = cluster, consent, clock, warn
        self._budgets = cluster.budgets()
        self._pods: dict[str, list[Pod]] = {}
        self._evicted: set[str] = set()
        self._evicted_from: set[tuple[str, str]] = set()
        self._refused_since: dict[str, float] = {}
        self._blocked: dict[str, str] = {}

    @property
    def remaining(self) -> list[Pod]:
        return [pod for pods in self._pods.values() for pod in pods]

    def advance(self, nodes: Collection[str]) -> bool:
        """Evicts what may go now. True once every node has been seen empty."""
        self._pods = {node: pods for node, pods in self._pods.items() if node in nodes}
        for node in [node for node, pods in self._pods.items() if pods]:
            if self._list(node):
                break
        for node in nodes:
            if node not in self._pods:
                self._list(node)
        self._evict()
        return not self.remaining

    def confirm(self) -> bool:
        """Lists every node again, for the moment before they are terminated."""
        return not [node for node in list(self._pods) if self._list(node)]

    def explain(self) -> list[str]:
        blocked = [
            f"Pod {pod} on {pod.node} is blocked: {self._blocked[pod.uid]}."
            for pod in self.remaining
            if pod.uid in self._blocked
        ]
        stopping = [pod for pod in self.remaining if self._is_going(pod)]
        return blocked + ([f"Pods stopping: {listed(stopping)}."] if stopping else [])

    @property
    def progress(self) -> int:
        """Pods evicted do not count: one that keeps coming back would be progress for ever."""
        return len(self.remaining) + sum(not self._is_going(pod) for pod in self.remaining)

    @property
    def is_blocked(self) -> bool:
        return bool(self._blocked)

    def _list(self, node: str) -> list[Pod]:
        pods = [pod for pod in self._cluster.pods(node) if self._must_go(pod)]
        # To the back of the queue, so that one slow node does not hide the others.
        self._pods.pop(node, None)
        self._pods[node] = pods
        return pods

    def _must_go(self, pod: Pod) -> bool:
        if pod.stays:
            return False
        if pod.due_to_go_at is not None:
            return self._cluster.api.now < pod.due_to_go_at + LINGER_SECONDS
        if self._has_come_back(pod) and not self._budget_names(pod):
            detail = f"{pod} tolerates the cordon and came back to {pod.node}. It ends with it."
            self._warn(warning("Pod ignores the cordon", detail))
            return False
        return True

    def _has_come_back(self, pod: Pod) -> bool:
        known = any(each.uid == pod.uid for each in self._pods.get(pod.node, ()))
        replaced = (pod.controller, pod.node) in self._evicted_from
        return pod.tolerates_cordon and replaced and not known

    def _is_going(self, pod: Pod) -> bool:
        return pod.due_to_go_at is not None or pod.uid in self._evicted

    def _due(self) -> Iterator[Pod]:
        """Critical pods go last from each node, since the others may need them to stop."""
        for pods in self._pods.values():
            ordinary = [pod for pod in pods if not pod.critical]
            yield from (pod for pod in ordinary or pods if not self._is_going(pod))

    def _evict(self) -> None:
        self._blocked = {}
        spent: dict[str, Denial] = {}
        for pod in self._due():
            if reason := objection(pod, self._consent):
                self._blocked[pod.uid] = reason
                continue
            # Once a budget has refused one pod, it will refuse its other ready ones in this pass.
            budget = self._budget_names(pod)
            denial = (spent.get(budget) if pod.ready else None) or self._cluster.evict(pod)
            if not denial or (denial.by_budget and self._force(pod, denial.reason)):
                self._evicted.add(pod.uid)
                self._evicted_from.add((pod.controller, pod.node))
            elif denial.by_budget and budget:
                spent[budget] = denial
                self._blocked[pod.uid] = f"budget {budget}: {denial.reason}"
            else:
                self._blocked[pod.uid] = denial.reason

    def _force(self, pod: Pod, reason: str) -> bool:
        limit, now = self._consent.force_after_seconds, self._clock.now()
        if limit is None or now - self._refused_since.setdefault(pod.uid, now) < limit:
            return False
        self._cluster.delete(pod)
        self._warn(warning("Pod deleted by force", f"{pod} could not be evicted: {reason}."))
        return True

    def _budget_names(self, pod: Pod) -> str:
        return ", ".join(str(budget) for budget in self._budgets if budget.covers(pod))
