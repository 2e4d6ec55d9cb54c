"""A copy of a cluster's nodes, pods and budgets, which watches keep current."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fleetkeel.core.model.cluster import Json, Node, Pod
from fleetkeel.core.model.cluster_view import ClusterView
from fleetkeel.kube import parse
from fleetkeel.kube.calls import Call
from fleetkeel.kube.feed import Feed, collector_paused
from fleetkeel.kube.owners import Owners
from fleetkeel.kube.stores import BudgetStore, NodeStore, PodStore, VolumeStore

if TYPE_CHECKING:
    from fleetkeel.kube.client import Api

_TURN_SECONDS = 0.1
_MANY_PODS = 10_000


class Mirror:
    """Starts when it is first viewed, and again if it has stopped. Safe between threads."""

    def __init__(self, api: Api, owners: Owners) -> None:
        self._api, self._owners = api, owners
        self._starting = threading.Lock()
        self._copy: _Copy | None = None

    def view(self, call: Call, beat: Callable[[], None]) -> ClusterView:
        """Lists go through `call`. `beat` is called while another thread makes them."""
        while True:
            copy = self._copy
            if copy and copy.pump.keep_going():
                return copy.view()
            if self._starting.acquire(blocking=False):
                try:
                    if self._copy in (copy, None):
                        self._copy = copy = None  # A large cluster would not fit twice.
                        _collect_frozen()
                        self._copy = copy = _Copy(self._api, self._owners, call)
                        return copy.view()
                finally:
                    self._starting.release()
            beat()
            self._api.sleep(_TURN_SECONDS)

    def note_patched(self, node: Node) -> None:
        if copy := self._copy:
            copy.note_patched(node)

    def close(self) -> None:
        copy, self._copy = self._copy, None
        if copy:
            copy.pump.stop()


class _Copy:
    """What one set of lists brought, and the watches since."""

    def __init__(self, api: Api, owners: Owners, call: Call) -> None:
        self._clocks, self._owners = api.clocks, owners
        self._lock = lock = threading.Lock()
        volumes = VolumeStore()
        self._nodes, self._pods, self._budgets = NodeStore(), PodStore(volumes), BudgetStore()
        budgets = "/apis/policy/v1/poddisruptionbudgets"
        self._feeds: list[Feed[Any]] = [
            Feed(api, "/api/v1/nodes", _name, parse.node, self._nodes, lock),
            Feed(api, "/api/v1/persistentvolumes", _name, parse.volume, volumes, lock),
            Feed(api, budgets, _full_name, parse.budget, self._budgets, lock),
            Feed(api, "/api/v1/pods", _uid, self._parse_pod, self._pods, lock),
        ]
        with collector_paused():
            for feed in self._feeds:
                feed.list(call)
            # The first view builds the indexes.
            self._pods.view()
            # Every full collection would walk the whole cluster, in the middle of some look.
            # A frozen object is still freed when its last reference goes.
            if self._pods.count() > _MANY_PODS:
                gc.freeze()
        self.pump = api.pump([feed.step for feed in self._feeds])

    def view(self) -> ClusterView:
        for feed in self._feeds:
            if error := feed.error:
                raise error
        with self._lock:
            current_at = min(feed.current_at for feed in self._feeds)
            parts = self._nodes.view(), self._pods.view(), self._budgets.view()
        return ClusterView(*parts, self._clocks.server(), self._clocks.local() - current_at)

    def note_patched(self, node: Node) -> None:
        with self._lock:
            self._nodes.put_patched(node)

    def _parse_pod(self, item: Json) -> Pod | None:
        if parse.is_finished(item):
            return None
        pod = parse.pod(item)
        if not pod.disowned:
            self._owners.note(pod.workload, parse.controller(item).get("apiVersion", "v1"))
        return pod


def _collect_frozen() -> None:
    """A copy has cycles, so only the collector can free one that has stopped."""
    if gc.get_freeze_count() > _MANY_PODS:
        gc.unfreeze()
        gc.collect()


def _name(item: Json) -> str:
    return str(item["metadata"]["name"])


def _full_name(item: Json) -> str:
    return f"{item['metadata']['namespace']}/{_name(item)}"


def _uid(item: Json) -> str:
    return str(item["metadata"]["uid"])
