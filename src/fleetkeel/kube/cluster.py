"""What we read and change in a cluster."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeVar

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import (
    TEMPLATE_HASH,
    Controller,
    Denial,
    Disowned,
    Json,
    Node,
    NodePatch,
    Pod,
    Workload,
)
from fleetkeel.core.model.cluster_view import ClusterView
from fleetkeel.core.model.supply import NodePool
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.kube import controllers, node_pools, parse, placeholders, role
from fleetkeel.kube.calls import Reply, in_namespace
from fleetkeel.kube.mirror import Mirror
from fleetkeel.kube.owners import Owners

if TYPE_CHECKING:
    from fleetkeel.kube.client import Api

T = TypeVar("T")
R = TypeVar("R")

CONCURRENCY = 16
_GONE_OR_CHANGED = (404, 409)
# 429: a budget, or throttling. 500: overlapping budgets, or a webhook that is down. 400, 403, 422:
# admission, or a dying namespace. 409: the pod has changed, or its budget was written meanwhile.
_REFUSED = (400, 403, 409, 422, 429, 500)
CLAIMS = "fleetkeel/claims"
_LEASE_VERSION = "coordination.k8s.io/v1"
_LEASE = f"{in_namespace(role.LEASE_NAMESPACE, _LEASE_VERSION)}/leases/{role.LEASE_NAME}"


class Cluster:
    """Safe to share between threads."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.name = api.name
        self._beat: Callable[[], None] = lambda: None
        self._owners = Owners()
        self._mirror = Mirror(api, self._owners)

    def with_heartbeat(self, beat: Callable[[], None]) -> Cluster:
        """A handle on the same connection and mirror, which calls `beat` before each request.

        A pass over every node can take minutes. `beat` may raise, and watches never call it.
        """
        handle = copy.copy(self)
        handle._beat = beat
        return handle

    def view(self) -> ClusterView:
        """The first call lists everything. Later ones cost what has changed, and never wait."""
        return self._mirror.view(self._call, self._beat)

    def close(self) -> None:
        """Ends the watches of every handle. Another view would start them again."""
        self._mirror.close()

    def each(self, call: Callable[[T], R], items: Collection[T]) -> list[R]:
        """Makes the calls side by side, within a bound. The first failure cancels the rest."""
        if min(CONCURRENCY, self.api.concurrency, len(items)) <= 1:
            return list(map(call, items))
        with ThreadPoolExecutor(CONCURRENCY) as pool:
            return list(pool.map(call, items))

    def nodes(self) -> dict[str, Node]:
        """By instance ID, or by name for one that has none."""
        nodes = map(parse.node, self.api.items("/api/v1/nodes"))
        return {node.instance_id or node.name: node for node in nodes}

    def replicas(self, workload: Workload) -> int | None:
        """How many its owner wants: 0 if that is gone, and None for a kind that does not say."""
        return self._owners.replicas(self._call, workload)

    def controller(self, workload: Workload) -> Controller:
        return self._owners.controller(self._call, workload)

    def refusal(self, workload: Workload, since: float) -> str:
        """Why its controller has failed to create a pod since that time, if it has."""
        return controllers.refusal(self._call, workload, since)

    def node_pool(self, name: str) -> NodePool:
        return node_pools.read(self._call, self.name, name)

    def add_placeholder(self, pod: Pod, owner: str, *, dry_run: bool = False) -> None:
        """For that pod, unless it has one."""
        placeholders.create(self._call, self.name, owner, pod, dry_run=dry_run)

    def remove_placeholder(self, name: str) -> None:
        placeholders.delete(self._call, name)

    def placeholders(self, owner: str) -> list[str]:
        return placeholders.names(self._call, owner)

    def read_claims(self) -> tuple[str, str]:
        """The text and its version. Both are empty until someone has written."""
        reply = self._call("GET", _LEASE, None, (404,))
        if reply.status == 404:
            return "", ""
        metadata = reply.body["metadata"]
        return metadata.get("annotations", {}).get(CLAIMS, ""), metadata["resourceVersion"]

    def write_claims(self, text: str, version: str) -> bool:
        """False, and no change, if someone has written since that version was read."""
        metadata = {
            "name": role.LEASE_NAME,
            "namespace": role.LEASE_NAMESPACE,
            "resourceVersion": version,
            "annotations": {CLAIMS: text},
        }
        lease = {"apiVersion": _LEASE_VERSION, "kind": "Lease", "metadata": metadata}
        # PUT creates it too. Unlike POST it has the name in its path, so a role can name it.
        reply = self._call("PUT", _LEASE, lease, (409, 422))
        if reply.status != 422:
            return reply.status != 409
        # Once it exists, a write with no version is called invalid, not a conflict.
        if not version and "metadata.resourceVersion" in reply.message:
            return False
        detail = (
            f"{self.name} said: {reply.message}. Move fewer groups at once, and check any "
            "admission policy for Leases."
        )
        raise Refusal(Problem("Kubernetes refused the request", detail))

    def post_event(self, node: Node, reason: str, message: str) -> None:
        """Records an Event on the node, unless a quota or an admission policy refuses it."""
        now = datetime.fromtimestamp(self.api.clocks.server(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        event = {
            "metadata": {"generateName": f"{node.name[:200]}."},
            # As with the kubelet's own events, `kubectl describe node` takes the name for the UID.
            "involvedObject": {"kind": "Node", "name": node.name, "uid": node.name},
            "source": {"component": "fleetkeel"},
            "type": "Normal",
            "reason": reason,
            "message": message,
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        path = f"{in_namespace(role.EVENT_NAMESPACE)}/events"
        self._call("POST", path, event, (400, 403, 409, 422, 429))

    def missing_permissions(self, *, deleting: bool) -> list[str]:
        needed = role.permissions(deleting=deleting)
        granted = self.each(self._may, needed)
        return [str(each) for each, may in zip(needed, granted, strict=True) if not may]

    def _may(self, permission: role.Permission) -> bool:
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        review = self._call("POST", path, {"spec": {"resourceAttributes": permission.attributes}})
        return bool(review.body["status"]["allowed"])

    def patch(self, patch: NodePatch) -> bool:
        """False, and no change, if the node has changed since it was listed."""
        metadata = {"annotations": patch.annotations, "labels": patch.labels}
        body = {
            "metadata": {key: dict(each) for key, each in metadata.items() if each}
            | {"resourceVersion": patch.node.version},
            "spec": {} if patch.cordon is None else {"unschedulable": patch.cordon or None},
        }
        path = f"/api/v1/nodes/{patch.node.name}"
        reply = self._call("PATCH", path, body, _GONE_OR_CHANGED)
        if reply.status not in _GONE_OR_CHANGED:
            self._mirror.note_patched(parse.node(reply.body))
        return reply.status != 409

    def evict(self, pod: Pod) -> Denial | None:
        """None if the pod is going or gone."""
        # An unready pod was let go at no cost to its workload, so it must not have healed since.
        unchanged = {"resourceVersion": pod.unready_version} if pod.unready_version else {}
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid, **unchanged}},
        }
        return _denial(self._call("POST", f"{_path(pod)}/eviction", eviction, (404, *_REFUSED)))

    def disown(self, pod: Pod, mark: Disowned) -> Denial | None:
        """One patch, so that no pod is ever without both its label and the mark."""
        return self._relabel(pod, None, json.dumps(mark))

    def readopt(self, pod: Pod, mark: Disowned) -> Denial | None:
        return self._relabel(pod, mark.template_hash, None)

    def _relabel(self, pod: Pod, template_hash: str | None, mark: str | None) -> Denial | None:
        metadata = {
            "uid": pod.uid,
            "labels": {TEMPLATE_HASH: template_hash},
            "annotations": {marks.DISOWNED: mark},
        }
        return _denial(self._call("PATCH", _path(pod), {"metadata": metadata}, (404, *_REFUSED)))

    def delete(self, pod: Pod) -> None:
        """Keeps the pod's grace period, but ignores its budget."""
        options = {"preconditions": {"uid": pod.uid}}
        self._call("DELETE", _path(pod), options, _GONE_OR_CHANGED)

    def _call(
        self, method: str, path: str, body: Json | None = None, accept: tuple[int, ...] = ()
    ) -> Reply:
        self._beat()
        return self.api.call(method, path, body, accept)


def _path(pod: Pod) -> str:
    return f"{in_namespace(pod.namespace)}/pods/{pod.name}"


def _denial(reply: Reply) -> Denial | None:
    if reply.status not in _REFUSED:
        return None
    causes = reply.body.get("details", {}).get("causes") or [{"message": reply.message}]
    return Denial(
        "; ".join(cause.get("message", "") for cause in causes).rstrip("."),
        by_budget=any(cause.get("reason") == "DisruptionBudget" for cause in causes)
        or "more than one PodDisruptionBudget" in reply.message,
    )
