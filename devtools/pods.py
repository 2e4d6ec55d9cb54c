"""Applications on a real control plane, and a watch on them that shares nothing with a move."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fleetkeel.sandbox.cluster.api import Client, Watch
from fleetkeel.sandbox.cluster.kubelets import GROUP_LABEL

_REPLICA_SETS = "/apis/apps/v1/namespaces/default/replicasets"
_BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"


@dataclass(frozen=True)
class Application:
    """Each of its pods requests one CPU."""

    name: str
    replicas: int
    max_unavailable: str | None = None
    """Without this, it has no budget."""
    group: str | None = None
    """The only group on whose nodes it may run."""


def run_pods(client: Client, applications: Sequence[Application]) -> None:
    """Returns once every pod is ready, and every budget says so."""
    for each in applications:
        _create(client, each)

    def count(path: str, field: str) -> int:
        return sum(each["status"].get(field, 0) for each in client.call("GET", path)["items"])

    total = sum(each.replicas for each in applications)
    budgeted = sum(each.replicas for each in applications if each.max_unavailable)
    wait_until(lambda: count(_REPLICA_SETS, "readyReplicas") == total, "the pods to start")
    wait_until(lambda: count(_BUDGETS, "currentHealthy") == budgeted, "the budgets to count them")


def _create(client: Client, application: Application) -> None:
    metadata, labels = {"name": application.name}, {"app": application.name}
    selector = {"matchLabels": labels}
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": "1"}}}
    nodes = {GROUP_LABEL: application.group} if application.group else {}
    pod = {"containers": [container], "nodeSelector": nodes}
    template = {"metadata": {"labels": labels}, "spec": pod}
    replicas = {"selector": selector, "replicas": application.replicas, "template": template}
    client.call("POST", _REPLICA_SETS, {"metadata": metadata, "spec": replicas})
    if application.max_unavailable:
        budget = {"selector": selector, "maxUnavailable": application.max_unavailable}
        client.call("POST", _BUDGETS, {"metadata": metadata, "spec": budget})


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(1)


class PodWatch:
    """Begins when every pod is ready. A pod that is stopping does not count as ready."""

    def __init__(self, client: Client) -> None:
        listed = client.call("GET", "/api/v1/pods")["items"]
        self._first = {pod["metadata"]["uid"] for pod in listed}
        self._ready = set(self._first)
        self.total = self.fewest_ready = len(listed)
        self.replacements_removed: set[str] = set()
        self.stop = Watch(client, "/api/v1/pods", self._see).stop

    def await_all_ready(self) -> None:
        wait_until(lambda: len(self._ready) == self.total, "the moved pods to be ready")

    def _see(self, kind: str, pod: dict) -> None:
        uid, conditions = pod["metadata"]["uid"], pod["status"].get("conditions", ())
        is_going = kind == "DELETED" or "deletionTimestamp" in pod["metadata"]
        if not is_going and any((c["type"], c["status"]) == ("Ready", "True") for c in conditions):
            self._ready.add(uid)
        else:
            self._ready.discard(uid)
        if is_going and uid not in self._first:
            self.replacements_removed.add(uid)
        self.fewest_ready = min(self.fewest_ready, len(self._ready))
