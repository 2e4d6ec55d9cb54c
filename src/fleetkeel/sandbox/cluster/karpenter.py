"""A stand-in for Karpenter, after the provisioner and disruption controller of its version 1."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fleetkeel.sandbox.cluster import manifests, matching
from fleetkeel.sandbox.cluster.manifests import NodeShape
from fleetkeel.sandbox.facade import Sandbox
from fleetkeel.sandbox.protocol.calls import Json

NODE_POOLS = "/apis/karpenter.sh/v1/nodepools"
POOL_LABEL = "karpenter.sh/nodepool"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")
_ZONE, _HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
_DISRUPTED = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
_VOLUMES = "what its volumes ask of a node"
_REFUSED = (404, 409, 429)
# How long a node that it has launched for a pod is safe from consolidation.
NOMINATION_SECONDS = 20

Call = Callable[[str, str, Json | None, tuple[int, ...]], Any]


def node_pool(
    name: str,
    labels: Mapping[str, str] | None = None,
    taints: Sequence[Json] = (),
    requirements: Sequence[Json] = (),
    **limits: int,
) -> Json:
    """The manifest of one that is Ready."""
    spec = {"taints": list(taints), "requirements": list(requirements)}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {
            "template": {"metadata": {"labels": labels or {}}, "spec": spec},
            "limits": limits,
        },
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }


@dataclass
class _Room:
    """A node, or one that is on its way, while pods are being fitted."""

    labels: Mapping[str, str]
    taints: Sequence[Json]
    millicores: int
    pods: list[Json] = field(default_factory=list)

    def take(self, pod: Json) -> bool:
        spec, free = pod["spec"], self.millicores - sum(map(matching.cpu_of, self.pods))
        fits = (
            matching.cpu_of(pod) <= free
            and all(matching.selects_node(each, self.labels) for each in (spec, *pod[_VOLUMES]))
            and all(matching.tolerates(spec, taint) for taint in self.taints)
            and not any(matching.keeps_away_from(pod, each, _HOST) for each in self.pods)
        )
        if fits:
            self.pods.append(pod)
        return fits


class Karpenter:
    """It launches for Pending pods within each NodePool's limits, and consolidates at once.

    `call` is `Client.call`, or its like. Every node has `cpu` cores, and `shapes` says what each
    instance is to join as. Of the limits it knows `cpu` and `nodes`.
    """

    def __init__(
        self, sandbox: Sandbox, call: Call, cpu: int = 10, scan_seconds: float = 5
    ) -> None:
        self.shapes: dict[str, NodeShape] = {}
        self.consolidated: list[str] = []
        """The instances that it has removed as empty or underused."""
        self._sandbox, self._call, self._cpu = sandbox, call, cpu
        self._launched: dict[str, _Room] = {}
        self._ready_at: dict[str, float] = {}
        self._timer = sandbox.every(scan_seconds, self.scan)

    def stop(self) -> None:
        self._timer.cancel()

    def scan(self) -> None:
        pools = self._items(NODE_POOLS)
        nodes = {_instance_id(node): node for node in self._items("/api/v1/nodes")}
        pods, volumes = defaultdict(list), self._volumes()
        for pod in self._items("/api/v1/pods"):
            if pod["status"].get("phase") not in ("Succeeded", "Failed"):
                needs = [volumes[each] for each in _claims(pod) if each in volumes]
                pods[pod["spec"].get("nodeName")].append({**pod, _VOLUMES: needs})
        for instance_id in self._launched.keys() & nodes.keys():
            if manifests.is_ready(nodes[instance_id]):
                self._ready_at.setdefault(instance_id, self._sandbox.now())
        pending = [pod for pod in pods[None] if _is_provisionable(pod)]
        self._provision(pools, pending, self._rooms(nodes, pods))
        if not pending:
            self._consolidate(nodes, pods)
        for pool in pools:
            self._report_usage(pool)

    def _items(self, path: str) -> list[Json]:
        return list(self._call("GET", path, None, ())["items"])

    def _volumes(self) -> dict[tuple[str, str], Json]:
        """Each volume claim's node affinity, in the form that a pod's spec has."""
        specs = (each["spec"] for each in self._items("/api/v1/persistentvolumes"))
        return {
            (spec["claimRef"]["namespace"], spec["claimRef"]["name"]): {
                "affinity": {"nodeAffinity": {matching.REQUIRED: spec["nodeAffinity"]["required"]}}
            }
            for spec in specs
            if "claimRef" in spec and "nodeAffinity" in spec
        }

    def _rooms(self, nodes: Mapping[str, Json], pods: Mapping[Any, list[Json]]) -> dict[str, _Room]:
        """By instance ID. One that has yet to be Ready counts as it will be."""
        rooms = {
            key: _Room(
                node["metadata"]["labels"],
                node["spec"].get("taints", ()),
                matching.millicores(node["status"]["allocatable"]["cpu"]),
                list(pods[node["metadata"]["name"]]),
            )
            for key, node in nodes.items()
            if not node["spec"].get("unschedulable")
        }
        for key, room in self._launched.items():
            if key not in self._ready_at:
                rooms[key] = _Room(room.labels, room.taints, room.millicores)
        return rooms

    def _provision(self, pools: list[Json], pending: list[Json], rooms: dict[str, _Room]) -> None:
        for pod in sorted(pending, key=matching.cpu_of, reverse=True):
            if any(room.take(pod) for room in rooms.values()):
                continue
            possible = (room for pool in pools for room in self._offers(pool))
            if room := next((each for each in possible if each.take(pod)), None):
                rooms[self._launch(room)] = room

    def _offers(self, pool: Json) -> list[_Room]:
        """One more node in each zone that it allows, the emptiest first."""
        name, template = pool["metadata"]["name"], pool["spec"]["template"]
        limits, after = pool["spec"].get("limits", {}), self._usage(name, more=1)
        if not manifests.is_ready(pool) or any(after[k] > float(v) for k, v in limits.items()):
            return []
        used = [room.labels[_ZONE] for room in self._launched.values()]
        common = {**template["metadata"].get("labels", {}), POOL_LABEL: name}
        choices = ({**common, _ZONE: zone} for zone in sorted(ZONES, key=used.count))
        return [
            _Room(labels, template["spec"].get("taints", ()), self._cpu * 1000)
            for labels in choices
            if matching.meets(template["spec"].get("requirements", ()), labels)
        ]

    def _launch(self, room: _Room) -> str:
        instance_id = self._sandbox.run_instance(room.labels[_ZONE])
        taints = [f"{t['key']}={t.get('value', '')}:{t['effect']}" for t in room.taints]
        self.shapes[instance_id] = NodeShape(self._cpu, labels=room.labels, taints=taints)
        self._launched[instance_id] = room
        return instance_id

    def _usage(self, pool: str, more: int = 0) -> dict[str, int]:
        count = more + sum(room.labels[POOL_LABEL] == pool for room in self._launched.values())
        return {"cpu": count * self._cpu, "nodes": count}

    def _report_usage(self, pool: Json) -> None:
        name = pool["metadata"]["name"]
        resources = {key: str(amount) for key, amount in self._usage(name).items()}
        if pool["status"].get("resources") != resources:
            changed = {**pool, "status": {**pool["status"], "resources": resources}}
            self._call("PUT", f"{NODE_POOLS}/{name}", changed, _REFUSED)

    def _consolidate(self, nodes: Mapping[str, Json], pods: Mapping[Any, list[Json]]) -> None:
        """One node at a time, whose pods would fit on the others."""
        long_ago = self._sandbox.now() - NOMINATION_SECONDS
        settled = [key for key, time in self._ready_at.items() if time <= long_ago and key in nodes]
        begun = [key for key in settled if _DISRUPTED in nodes[key]["spec"].get("taints", ())]
        for key in begun or settled:
            node = nodes[key]
            movable = [
                pod for pod in pods[node["metadata"]["name"]] if not manifests.is_daemon(pod)
            ]
            others = [room for other, room in self._rooms(nodes, pods).items() if other != key]
            is_spare = all(any(room.take(pod) for room in others) for pod in movable)
            if begun or (is_spare and not any(map(_is_not_to_be_disrupted, (node, *movable)))):
                self._drain(key, node, movable)
                return

    def _drain(self, instance_id: str, node: Json, pods: Sequence[Json]) -> None:
        if not pods:
            self._sandbox.terminate_instance(instance_id, node["metadata"]["labels"][_ZONE])
            del self._launched[instance_id], self._ready_at[instance_id]
            self.consolidated.append(instance_id)
            return
        if _DISRUPTED not in (taints := node["spec"].get("taints", [])):
            patch = {"spec": {"taints": [*taints, _DISRUPTED]}}
            self._call("PATCH", f"/api/v1/nodes/{node['metadata']['name']}", patch, _REFUSED)
        for metadata in (pod["metadata"] for pod in pods):
            path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/eviction"
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction"}
            self._call("POST", path, {**eviction, "metadata": {"name": metadata["name"]}}, _REFUSED)


def _instance_id(node: Json) -> str:
    return str(node["spec"]["providerID"].rpartition("/")[2])


def _claims(pod: Json) -> list[tuple[str, str]]:
    claims = (each.get("persistentVolumeClaim") for each in pod["spec"].get("volumes", ()))
    return [(pod["metadata"]["namespace"], each["claimName"]) for each in claims if each]


def _is_provisionable(pod: Json) -> bool:
    status = pod["status"]
    is_refused = any(each.get("reason") == "Unschedulable" for each in status.get("conditions", ()))
    return is_refused and not (status.get("nominatedNodeName") or manifests.is_daemon(pod))


def _is_not_to_be_disrupted(item: Json) -> bool:
    return bool(item["metadata"].get("annotations", {}).get(DO_NOT_DISRUPT) == "true")
