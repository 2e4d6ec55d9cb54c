"""What we read and change in a cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

from fleetkeel.core.model.cluster import (
    REPLICATED_KINDS,
    Affinity,
    Budgets,
    Denial,
    Node,
    NodePatch,
    Pod,
    Workload,
)
from fleetkeel.core.problems import Refusal
from fleetkeel.kube import parse

if TYPE_CHECKING:
    from fleetkeel.kube.client import Api

T = TypeVar("T")
R = TypeVar("R")

CONCURRENCY = 16
_VALUES_PER_SELECTOR = 50
_SCALABLE = {kind: f"{kind.lower()}s" for kind in REPLICATED_KINDS}
_GONE_OR_CHANGED = (404, 409)
_NEEDED = (
    ("list", "", "nodes", ""),
    ("patch", "", "nodes", ""),
    ("list", "", "pods", ""),
    ("create", "", "pods", "eviction"),
    ("list", "policy", "poddisruptionbudgets", ""),
)


class Forbidden(Exception):
    """The role lacks a permission that we can do without. The argument names it."""


class Cluster:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.name = api.name

    def each(self, call: Callable[[T], R], items: Collection[T]) -> list[R]:
        """Makes the calls side by side, within a bound. The first failure cancels the rest."""
        if min(CONCURRENCY, len(items)) <= 1:
            return list(map(call, items))
        with ThreadPoolExecutor(CONCURRENCY) as pool:
            return list(pool.map(call, items))

    def nodes(self) -> dict[str, Node]:
        """By instance ID, or by name for one that has none."""
        nodes = map(parse.node, self.api.items("/api/v1/nodes"))
        return {node.instance_id or node.name: node for node in nodes}

    def pods(self, node: str | None = None) -> list[Pod]:
        query = {"fieldSelector": f"spec.nodeName={node}"} if node else {}
        return self._pods("/api/v1/pods", **query)

    def pods_of(self, workloads: Collection[Workload]) -> dict[Workload, list[Pod]]:
        """Workloads of one namespace that are named by the same label share a call."""
        values: dict[tuple[str, str], list[str]] = defaultdict(list)
        whole = {each.namespace for each in workloads if not each.selector}
        for namespace, selector in sorted({(w.namespace, w.selector) for w in workloads}):
            key, _, value = selector.partition("=")
            values[namespace, key] += [] if namespace in whole else [value]
        queries: list[tuple[str, dict[str, str]]] = [(namespace, {}) for namespace in sorted(whole)]
        for (namespace, key), named in values.items():
            for start in range(0, len(named), _VALUES_PER_SELECTOR):
                some = ",".join(named[start : start + _VALUES_PER_SELECTOR])
                queries.append((namespace, {"labelSelector": f"{key} in ({some})"}))
        found: dict[Workload, dict[str, Pod]] = {workload: {} for workload in workloads}
        for pods in self.each(lambda q: self._pods(f"{_namespace(q[0])}/pods", **q[1]), queries):
            for pod in (each for each in pods if each.workload in found):
                found[pod.workload][pod.uid] = pod
        return {workload: list(pods.values()) for workload, pods in found.items()}

    def _pods(self, path: str, **query: str) -> list[Pod]:
        items = self.api.items(path, **query)
        return [parse.pod(item) for item in items if not parse.is_finished(item)]

    def budgets(self) -> Budgets:
        return Budgets(map(parse.budget, self.api.items("/apis/policy/v1/poddisruptionbudgets")))

    def with_volumes(self, pods: Iterable[Pod]) -> list[Pod]:
        """The same pods, each also bound by where its volumes are."""
        try:
            volumes = [item["spec"] for item in self.api.items("/api/v1/persistentvolumes")]
        except Refusal as refusal:
            if refusal.problems[0].summary != "Kubernetes access denied":
                raise
            raise Forbidden("list persistentvolumes") from refusal
        bound: dict[tuple[str, str], Affinity] = {
            (claim["namespace"], claim["name"]): parse.affinity(required)
            for each in volumes
            if (claim := each.get("claimRef"))
            and (required := each.get("nodeAffinity", {}).get("required"))
        }

        def located(pod: Pod) -> Pod:
            more = filter(None, (bound.get((pod.namespace, claim)) for claim in pod.claims))
            return replace(pod, affinities=(*pod.affinities, *more))

        return [located(pod) if pod.claims else pod for pod in pods]

    def replicas(self, workload: Workload) -> int | None:
        """How many its owner wants. None for a kind that does not say."""
        if not (resource := _SCALABLE.get(workload.kind)):
            return None
        path = f"{_namespace(workload.namespace, '/apis/apps/v1')}/{resource}"
        reply = self.api.call("GET", f"{path}/{quote(workload.name, safe='')}", None, (403, 404))
        if reply.status == 403:
            raise Forbidden(f"get {resource}")
        return 0 if reply.status == 404 else int(reply.body["spec"].get("replicas", 1))

    def announce(self, node: Node, reason: str, message: str) -> bool:
        """Records an Event on the node. Returns whether the role allows that."""
        now = datetime.fromtimestamp(self.api.now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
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
        path = f"{_namespace('default')}/events"
        return self.api.call("POST", path, event, (400, 403, 409, 422, 429)).status != 403

    def missing_permissions(self, *, deleting: bool) -> list[str]:
        needed = (*_NEEDED, ("delete", "", "pods", "")) if deleting else _NEEDED
        return [
            f"{verb} {resource}/{part}".rstrip("/")
            for verb, group, resource, part in needed
            if not self._may(verb=verb, group=group, resource=resource, subresource=part)
        ]

    def _may(self, **attributes: str) -> bool:
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        review = self.api.call("POST", path, {"spec": {"resourceAttributes": attributes}})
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
        return self.api.call("PATCH", path, body, _GONE_OR_CHANGED).status != 409

    def evict(self, pod: Pod) -> Denial | None:
        """None if the pod is going or gone."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        # 429: a budget, or throttling. 500: overlapping budgets. 400, 403: a webhook, or a dying
        # namespace. 409: the pod was replaced, or someone else wrote its budget at the same time.
        refused = (400, 403, 409, 429, 500)
        reply = self.api.call("POST", f"{_path(pod)}/eviction", eviction, (404, *refused))
        if reply.status not in refused:
            return None
        causes = reply.body.get("details", {}).get("causes") or [{"message": reply.message}]
        return Denial(
            "; ".join(cause.get("message", "") for cause in causes).rstrip("."),
            by_budget=any(cause.get("reason") == "DisruptionBudget" for cause in causes)
            or "more than one PodDisruptionBudget" in reply.message,
        )

    def delete(self, pod: Pod) -> None:
        """Keeps the pod's grace period, but ignores its budget."""
        options = {"preconditions": {"uid": pod.uid}}
        self.api.call("DELETE", _path(pod), options, _GONE_OR_CHANGED)


def _path(pod: Pod) -> str:
    return f"{_namespace(pod.namespace)}/pods/{pod.name}"


def _namespace(name: str, api: str = "/api/v1") -> str:
    return f"{api}/namespaces/{quote(name, safe='')}"
