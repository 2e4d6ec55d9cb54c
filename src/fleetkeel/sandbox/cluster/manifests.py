"""What a kubelet writes: its node, its lease and its pods' statuses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from fleetkeel.sandbox.protocol.calls import Json
from fleetkeel.sandbox.world.events import InstanceEvent

GROUP_LABEL = "sandbox/group"


@dataclass(frozen=True)
class NodeShape:
    cpu: int | str | None = None
    """By default, one for each of the kubelets' `pods_per_node`."""
    memory: str = "64Gi"
    pods: int = 110
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: Sequence[str] = ()
    """As kubectl spells them: `key=value:Effect` or `key:Effect`."""
    ready: bool = True


def node(event: InstanceEvent, shape: NodeShape, default_cpu: int) -> Json:
    name = event.instance_id
    cpu = default_cpu if shape.cpu is None else shape.cpu
    room = {"cpu": str(cpu), "memory": shape.memory, "pods": str(shape.pods)}
    labels = {
        GROUP_LABEL: event.group[:63].strip("-_."),
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "topology.kubernetes.io/zone": event.zone,
        **({"eks.amazonaws.com/nodegroup": event.node_group} if event.node_group else {}),
        **shape.labels,
    }
    taints = [_taint(each) for each in shape.taints]
    return {
        "metadata": {"name": name, "labels": labels},
        "spec": {"providerID": f"aws:///{event.zone}/{name}", "taints": taints},
        "status": {"capacity": room, "allocatable": room, "conditions": [_ready(shape.ready)]},
    }


def renewal() -> Json:
    return {"spec": {"renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}}


def running(pod: Json, ip: str) -> Json:
    started = {"podIP": ip, "podIPs": [{"ip": ip}], "startTime": _now()}
    return {"status": _status(pod, "Running", {"running": {}})["status"] | started}


def waiting(pod: Json, reason: str) -> Json:
    phase = "Running" if reason == "CrashLoopBackOff" else "Pending"
    return _status(pod, phase, {"waiting": {"reason": reason}})


def succeeded(pod: Json) -> Json:
    return _status(pod, "Succeeded", {"terminated": {"exitCode": 0, "reason": "Completed"}})


def is_ready(item: Json) -> bool:
    """Of a node or a pod."""
    conditions = item["status"].get("conditions", ())
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return ready and "deletionTimestamp" not in item["metadata"]


def is_daemon(pod: Json) -> bool:
    return any(each["kind"] == "DaemonSet" for each in pod["metadata"].get("ownerReferences", ()))


def _status(pod: Json, phase: str, state: Json) -> Json:
    ready = "running" in state
    containers = [
        {"name": each["name"], "image": each["image"], "ready": ready, "state": state}
        for each in pod["spec"]["containers"]
    ]
    status = {"phase": phase, "conditions": [_ready(ready)], "containerStatuses": containers}
    return {"status": status}


def _ready(ready: bool) -> Json:
    return {"type": "Ready", "status": str(ready), "lastTransitionTime": _now()}


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _taint(text: str) -> Json:
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}
