"""Makes the sandbox's instances nodes of a real Kubernetes API server, and pretends to run pods."""

import ipaddress
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Self

from fleetkeel.sandbox.cluster import manifests
from fleetkeel.sandbox.cluster.api import Client, Watch
from fleetkeel.sandbox.cluster.manifests import GROUP_LABEL as GROUP_LABEL
from fleetkeel.sandbox.cluster.manifests import NodeShape
from fleetkeel.sandbox.cluster.tasks import Tasks
from fleetkeel.sandbox.facade import Sandbox
from fleetkeel.sandbox.protocol.calls import Json
from fleetkeel.sandbox.world.events import InstanceEvent

SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_RACES = (404, 409)
_REFUSALS = (429, 500)
"""How an eviction is refused for a budget, and for a pod that has two."""
_UNSCHEDULED = ""


class Kubelets:
    """One stand-in for every instance's kubelet and for the cloud controller. Runs inside `with`.

    A node is named after its instance. Times are real seconds, as the control plane's are, and
    `renew_seconds` must be under its node monitor's grace period. `pending` and `removable` are
    what an `Autoscaler` asks, `labels` what a `LoadBalancerController` does, and `endpoints` what a
    `PodTargetController` does.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        client: Client,
        pods_per_node: int = 10,
        start_seconds: float = 0.0,
        stop_seconds: float = 0.0,
        renew_seconds: float = 120,
    ) -> None:
        self.start_seconds, self.stop_seconds = start_seconds, stop_seconds
        self.joins: Callable[[InstanceEvent], bool] = lambda event: True
        self.shape: Callable[[InstanceEvent], NodeShape] = lambda event: NodeShape()
        self.starts: Callable[[Json, InstanceEvent], float | str]
        """Seconds until a pod is ready on that instance, or the reason why it never will be."""
        self.starts = lambda pod, event: self.start_seconds
        self.finishes: Callable[[Json], float | None] = lambda pod: None
        """Seconds from when a pod is ready until it succeeds, if it ever does."""
        self._sandbox, self._client, self._pods_per_node = sandbox, client, pods_per_node
        self._renew_seconds = renew_seconds
        self._nodes: dict[str, Json] = {}
        self._pods: defaultdict[str, dict[str, Json]] = defaultdict(dict)
        """By node, then by UID."""
        self._running: dict[str, InstanceEvent] = {}
        self._gone: set[str] = set()
        """The scheduler may still bind a pod to one of these."""
        self._addresses = ipaddress.ip_network("10.64.0.0/10").hosts()
        self._tasks = Tasks(sandbox.report)

    def __enter__(self) -> Self:
        self._sandbox.on_instance(self._see_instance, replay=True)
        self._sandbox.on_drain(self._drain)
        self._watches = [
            Watch(self._client, "/api/v1/nodes", self._see_node),
            Watch(self._client, "/api/v1/pods", self._see_pod),
        ]
        self._keep_time()
        self._tasks.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._tasks.stop()
        for watch in self._watches:
            watch.stop()

    def remove_nodes(self) -> None:
        """After `with`, leaves the cluster without the nodes that it was given."""
        for name in list(self._running):
            self._remove(name)

    def pending(self) -> int:
        """How many more nodes the pods would fill that the scheduler has turned down."""
        refused = [pod for pod in self._pods_on(_UNSCHEDULED) if pod["status"].get("conditions")]
        return math.ceil(len(refused) / self._pods_per_node)

    def removable(self, instance_id: str) -> bool:
        node = self._nodes.get(instance_id)
        if not node or node["metadata"].get("annotations", {}).get(SCALE_DOWN_DISABLED) == "true":
            return False
        return all(
            manifests.is_daemon(pod) or _is_finished(pod) for pod in self._pods_on(instance_id)
        )

    def labels(self, instance_id: str) -> Mapping[str, str] | None:
        """None unless the instance is a Ready node."""
        node = self._nodes.get(instance_id)
        return node["metadata"]["labels"] if node and manifests.is_ready(node) else None

    def runs(self, instance_id: str, /, **labels: str) -> bool:
        """Whether the instance runs a ready pod that has these labels."""
        pods = self._pods_on(instance_id) if instance_id in self._running else []
        return any(_is_ready_with(pod, labels) for pod in pods)

    def endpoints(self, **labels: str) -> list[str]:
        """The addresses of the ready pods that have these labels."""
        pods = (pod for node in list(self._running) for pod in self._pods_on(node))
        return [pod["status"]["podIP"] for pod in pods if _is_ready_with(pod, labels)]

    def _pods_on(self, node: str) -> list[Json]:
        return list(self._pods[node].values())

    def _see_instance(self, event: InstanceEvent) -> None:
        name = event.instance_id
        if event.new_state == "InService" and name not in self._running and self.joins(event):
            self._running[name] = event
            node = manifests.node(event, self.shape(event), self._pods_per_node)
            self._tasks.after(0, lambda: self._register(name, node))
        elif event.is_stop and name in self._running:
            del self._running[name]
            self._gone.add(name)
            self._tasks.after(0, lambda: self._remove(name))

    def _drain(self, name: str) -> bool:
        """As EKS does to a managed node that is being terminated."""
        pods = [
            pod
            for pod in self._pods_on(name)
            if not (manifests.is_daemon(pod) or _is_finished(pod))
        ]
        self._tasks.after(0, lambda: self._cordon_and_evict(name, pods))
        return not pods

    def _cordon_and_evict(self, name: str, pods: list[Json]) -> None:
        cordon = {"spec": {"unschedulable": True}}
        self._client.call("PATCH", f"/api/v1/nodes/{name}", cordon, _RACES)
        for pod in pods:
            metadata = pod["metadata"]
            eviction = {
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": metadata["name"]},
                "deleteOptions": {"preconditions": {"uid": metadata["uid"]}},
            }
            self._client.call("POST", f"{_path(pod)}/eviction", eviction, (*_RACES, *_REFUSALS))

    def _see_node(self, kind: str, node: Json) -> None:
        if kind == "DELETED":
            self._nodes.pop(node["metadata"]["name"], None)
        else:
            self._nodes[node["metadata"]["name"]] = node

    def _see_pod(self, kind: str, pod: Json) -> None:
        uid, node = pod["metadata"]["uid"], pod["spec"].get("nodeName", _UNSCHEDULED)
        pod["metadata"].pop("managedFields", None)
        before = self._pods[node].get(uid)
        if node != _UNSCHEDULED:
            self._pods[_UNSCHEDULED].pop(uid, None)
        if kind == "DELETED":
            self._pods[node].pop(uid, None)
            return
        self._pods[node][uid] = pod
        if node == _UNSCHEDULED or (before and _is_deleted(before) == _is_deleted(pod)):
            return
        if _is_deleted(pod):
            self._tasks.after(self.stop_seconds, lambda: self._delete_pod(pod))
        elif event := self._running.get(node):
            self._start_pod(pod, event)
        elif node in self._gone:
            self._tasks.after(0, lambda: self._delete_pod(pod))

    def _register(self, name: str, node: Json) -> None:
        self._client.call("POST", "/api/v1/nodes", node, _RACES)
        # The node controller misses the first renewal of a lease that began with no time.
        lease = {"metadata": {"name": name}, **manifests.renewal()}
        self._client.call("POST", _LEASES, lease, _RACES)
        self._tasks.after(self._renew_seconds, lambda: self._renew(name))
        if name not in self._running:
            self._remove(name)

    def _renew(self, name: str) -> None:
        if name in self._running:
            self._client.call("PATCH", f"{_LEASES}/{name}", manifests.renewal(), _RACES)
            self._tasks.after(self._renew_seconds, lambda: self._renew(name))

    def _remove(self, name: str) -> None:
        self._client.call("DELETE", f"/api/v1/nodes/{name}", None, _RACES)
        self._client.call("DELETE", f"{_LEASES}/{name}", None, _RACES)
        for pod in self._pods_on(name):
            self._delete_pod(pod)

    def _start_pod(self, pod: Json, event: InstanceEvent) -> None:
        # No node here has any image.
        may_pull = all(each["imagePullPolicy"] != "Never" for each in pod["spec"]["containers"])
        start = self.starts(pod, event) if may_pull else "ErrImageNeverPull"
        if isinstance(start, str):
            self._tasks.after(0, lambda: self._report(pod, manifests.waiting(pod, start)))
            return

        ip = pod["status"].get("podIP") or str(next(self._addresses))

        def run() -> None:
            self._report(pod, manifests.running(pod, ip))
            if (seconds := self.finishes(pod)) is not None:
                self._tasks.after(seconds, lambda: self._report(pod, manifests.succeeded(pod)))

        self._tasks.after(start, run)

    def _report(self, pod: Json, status: Json) -> None:
        """A StatefulSet reuses names, so a late report must not reach the pod's replacement."""
        current = self._pods[pod["spec"]["nodeName"]].get(pod["metadata"]["uid"])
        if current and not _is_deleted(current):
            self._client.call("PATCH", f"{_path(pod)}/status", status, _RACES)

    def _delete_pod(self, pod: Json) -> None:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        self._client.call("DELETE", _path(pod), options, _RACES)

    def _keep_time(self) -> None:
        """Outside its own `with`, the sandbox moves on only when it is asked something."""
        self._sandbox.now()
        self._tasks.after(0.05, self._keep_time)


def _is_ready_with(pod: Json, labels: Mapping[str, str]) -> bool:
    return labels.items() <= pod["metadata"].get("labels", {}).items() and manifests.is_ready(pod)


def _is_deleted(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def _is_finished(pod: Json) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def _path(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
