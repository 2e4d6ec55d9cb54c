"""The objects that lists and watches have brought, kept so that a view costs only what changed.

Nothing here locks. What a store has handed out is never changed.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Generic, TypeVar

from fleetkeel.core.model.cluster import Budget, Node, Pod, Workload
from fleetkeel.core.model.cluster_view import Budgets, Pods
from fleetkeel.kube.parse import Claim, Volume

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


class Store(Generic[T]):
    def __init__(self) -> None:
        self._held: dict[str, T] = {}

    def count(self) -> int:
        return len(self._held)

    def put(self, key: str, new: T | None) -> None:
        """None removes it. An equal object leaves the one that is held."""
        old = self._held.get(key)
        if new == old:
            return
        if new is None:
            del self._held[key]
        else:
            self._held[key] = new
        self._changed(key, old, new)

    def put_list(self, listed: Mapping[str, T]) -> None:
        for key in [each for each in self._held if each not in listed]:
            self.put(key, None)
        for key, new in listed.items():
            self.put(key, new)

    def _changed(self, key: str, old: T | None, new: T | None) -> None:
        raise NotImplementedError


class NodeStore(Store[Node]):
    """By name."""

    def __init__(self) -> None:
        super().__init__()
        self._view: dict[str, Node] | None = None
        self._patched: set[str] = set()
        """Those that our own patches have put ahead of the watch."""

    def put(self, key: str, new: Node | None) -> None:
        if new and key in self._patched and self._is_superseded(new):
            return
        self._patched.discard(key)
        super().put(key, new)

    def put_patched(self, node: Node) -> None:
        if node.name in self._held and not self._is_superseded(node):
            super().put(node.name, node)
            self._patched.add(node.name)

    def view(self) -> Mapping[str, Node]:
        if self._view is None:
            self._view = {node.instance_id or node.name: node for node in self._held.values()}
        return self._view

    def _is_superseded(self, node: Node) -> bool:
        # The versions of one built-in resource are integers that only grow.
        return int(node.version) < int(self._held[node.name].version)

    def _changed(self, key: str, old: Node | None, new: Node | None) -> None:
        self._view = None


class BudgetStore(Store[Budget]):
    def __init__(self) -> None:
        super().__init__()
        self._view = Budgets()
        self._replaced: dict[str, Budget | None] = {}
        """What the view has, for those that have changed since."""

    def view(self) -> Budgets:
        if self._replaced:
            added = (self._held[key] for key in self._replaced if key in self._held)
            self._view = self._view.changed(filter(None, self._replaced.values()), added)
            self._replaced = {}
        return self._view

    def _changed(self, key: str, old: Budget | None, new: Budget | None) -> None:
        self._replaced.setdefault(key, old)


class VolumeStore(Store[Volume]):
    def __init__(self) -> None:
        super().__init__()
        self._by_claim: dict[Claim, dict[str, Volume]] = defaultdict(dict)
        self.on_change: Callable[[Claim], None] = lambda claim: None

    def locate(self, pod: Pod) -> Pod:
        """The same pod, with what its volumes say of where it can run."""
        bound = [self._by_claim.get((pod.namespace, name), {}).values() for name in pod.claims]
        more = [volume.affinity for volumes in bound for volume in volumes if volume.affinity]
        is_shared = all(any(volume.is_shared for volume in volumes) for volumes in bound)
        return replace(pod, affinities=(*pod.affinities, *more), has_exclusive_volume=not is_shared)

    def _changed(self, key: str, old: Volume | None, new: Volume | None) -> None:
        if old:
            _discard(self._by_claim, old.claim, key)
            self.on_change(old.claim)
        if new:
            self._by_claim[new.claim][key] = new
            self.on_change(new.claim)


class PodStore(Store[Pod]):
    """By UID."""

    def __init__(self, volumes: VolumeStore) -> None:
        super().__init__()
        self._volumes = volumes
        volumes.on_change = self._locate_again
        self._by_claim: dict[Claim, dict[str, Pod]] = defaultdict(dict)
        self._by_node: _Index[str] = _Index()
        self._by_workload: _Index[Workload] = _Index()
        self._disowned: dict[str, Pod] = {}
        self._view = Pods({}, {})

    def view(self) -> Pods:
        if changed := self._by_workload.settle():
            censuses = self._view.censuses
            for name in self._by_node.settle():
                censuses.pop(name, None)
            for workload in changed:
                censuses.pop(workload, None)
            by_workload = self._by_workload.pods
            unready = {each for each in changed if _has_unready(by_workload.get(each, ()))}
            unready.update(each for each in self._view.with_unready_pods if each not in changed)
            disowned = tuple(self._disowned.values())
            self._view = Pods(
                self._by_node.pods, by_workload, frozenset(unready), disowned, censuses
            )
        return self._view

    def _changed(self, key: str, old: Pod | None, new: Pod | None) -> None:
        if old:
            self._disowned.pop(key, None)
            self._by_node.changes[old.node][key] = None
            self._by_workload.changes[old.workload][key] = None
            for name in old.claims:
                _discard(self._by_claim, (old.namespace, name), key)
        if new:
            self._show(new)
            for name in new.claims:
                self._by_claim[new.namespace, name][key] = new

    def _locate_again(self, claim: Claim) -> None:
        for pod in self._by_claim.get(claim, {}).values():
            self._show(pod)

    def _show(self, pod: Pod) -> None:
        located = self._volumes.locate(pod) if pod.claims else pod
        self._by_node.changes[pod.node][pod.uid] = located
        self._by_workload.changes[pod.workload][pod.uid] = located
        if pod.disowned:
            self._disowned[pod.uid] = located


class _Index(Generic[K]):
    def __init__(self) -> None:
        self.pods: dict[K, tuple[Pod, ...]] = {}
        self.changes: dict[K, dict[str, Pod | None]] = defaultdict(dict)

    def settle(self) -> Mapping[K, object]:
        """Makes the changes in a new copy of `pods`, and returns them."""
        changes, self.changes = self.changes, defaultdict(dict)
        if changes:
            self.pods = self.pods.copy()
        for key, changed in changes.items():
            by_uid = {pod.uid: pod for pod in self.pods.get(key, ())} | changed
            if pods := tuple(filter(None, by_uid.values())):
                self.pods[key] = pods
            else:
                self.pods.pop(key, None)
        return changes


def _has_unready(pods: tuple[Pod, ...]) -> bool:
    return any(not pod.ready and not pod.is_stopping for pod in pods)


def _discard(by_claim: dict[Claim, dict[str, T]], claim: Claim, key: str) -> None:
    by_claim[claim].pop(key, None)
    if not by_claim[claim]:
        del by_claim[claim]
