"""A cluster at one moment, with its pods and budgets indexed for the questions of every look."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fleetkeel.core.model.cluster import Budget, Node, Pod, Workload


@dataclass(frozen=True, eq=False)
class Census:
    """What every look asks about the pods of one node or one workload."""

    pods: Sequence[Pod]

    @cached_property
    def replicas(self) -> Sequence[Pod]:
        return [pod for pod in self.pods if pod.is_replica]

    @cached_property
    def movable(self) -> Sequence[Pod]:
        return [pod for pod in self.pods if not pod.is_node_bound]

    @cached_property
    def ready_daemons(self) -> Mapping[Workload, Pod]:
        return {
            p.workload: p for p in self.pods if p.is_node_bound and p.is_daemon and p.is_serving
        }

    @cached_property
    def uids(self) -> frozenset[str]:
        return frozenset(pod.uid for pod in self.pods)

    @cached_property
    def hosts(self) -> frozenset[str]:
        return frozenset(pod.node for pod in self.pods)

    @cached_property
    def last_created_at(self) -> float:
        return max((pod.created_at for pod in self.pods), default=-math.inf)

    @cached_property
    def ready_replicas(self) -> int:
        return sum(pod.ready for pod in self.replicas)


_NOBODY = Census(())


@dataclass(frozen=True)
class Pods:
    """Every unfinished pod."""

    by_node: Mapping[str, Sequence[Pod]]
    by_workload: Mapping[Workload, Sequence[Pod]]
    with_unready_pods: Collection[Workload] = frozenset()
    """The workloads that have a pod which is neither ready nor stopping."""
    disowned: Collection[Pod] = ()
    censuses: dict[str | Workload, Census] = field(default_factory=dict, compare=False)
    """Views of one cluster share these, so that a look counts only the pods that have changed."""

    def of(self, workload: Workload) -> Census:
        return self._census(workload, self.by_workload.get(workload))

    def on(self, node: Node) -> Census:
        return self._census(node.name, self.by_node.get(node.name))

    def movable_on(self, node: Node) -> Sequence[Pod]:
        return self.on(node).movable

    def _census(self, key: str | Workload, pods: Sequence[Pod] | None) -> Census:
        if not pods:
            return _NOBODY
        if (census := self.censuses.get(key)) is None or census.pods is not pods:
            census = self.censuses[key] = Census(pods)
        return census


_Label = tuple[str, str, str]
"""A namespace, a key and a value."""


class Budgets:
    """Finds a pod's budgets without trying every one in the cluster."""

    def __init__(self, budgets: Iterable[Budget] = ()) -> None:
        self._by_label: dict[_Label, tuple[Budget, ...]] = {}
        self._found: dict[str, dict[str, tuple[Pod, list[Budget]]]] = defaultdict(dict)
        """By namespace and UID. The gate asks about each pod several times."""
        self._add(budgets)

    def changed(self, removed: Iterable[Budget], added: Iterable[Budget]) -> "Budgets":
        """A copy that costs only what has changed."""
        copy = Budgets()
        copy._by_label = by_label = self._by_label.copy()
        copy._found = self._found.copy()
        for budget in removed:
            copy._found.pop(budget.namespace, None)
            for label in _labels_of(budget):
                if others := tuple(each for each in by_label.pop(label) if each != budget):
                    by_label[label] = others
        copy._add(added)
        return copy

    def of(self, pod: Pod) -> list[Budget]:
        """The list is shared, so it must not be changed."""
        by_uid = self._found[pod.workload.namespace]
        if (known := by_uid.get(pod.uid)) and known[0] is pod:
            return known[1]
        labels = ((pod.namespace, *label) for label in (("", ""), *pod.labels.items()))
        likely = (each for label in labels for each in self._by_label.get(label, ()))
        found = [each for each in likely if each.covers(pod)]
        by_uid[pod.uid] = pod, found
        return found

    def _add(self, budgets: Iterable[Budget]) -> None:
        for budget in budgets:
            self._found.pop(budget.namespace, None)
            for label in _labels_of(budget):
                self._by_label[label] = (*self._by_label.get(label, ()), budget)


def _labels_of(budget: Budget) -> set[_Label]:
    """Each pod that it covers has one of these. The empty label stands for any."""
    first = next((each for each in budget.selector or () if each.operator == "In"), None)
    if first is None:
        return {(budget.namespace, "", "")}
    return {(budget.namespace, first.key, value) for value in first.values}


@dataclass(frozen=True)
class ClusterView:
    """The cluster at one moment. Later changes do not show in it."""

    nodes: Mapping[str, Node]
    """By instance ID, or by name for one that has none."""
    pods: Pods
    budgets: Budgets = field(default_factory=Budgets)
    time: float = 0.0
    """When it was taken, by the API server's clock."""
    age: float = 0.0
    """It may lack changes of the last so many seconds, but no earlier one."""
