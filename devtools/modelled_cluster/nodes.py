"""Nodes: what an instance is like once it has joined."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from devtools.modelled_cluster.formats import condition, timestamp

GROUP_LABEL = "sandbox/group"
HOSTNAME_LABEL = "kubernetes.io/hostname"
NODE_GROUP_LABEL = "eks.amazonaws.com/nodegroup"
ZONE_LABEL = "topology.kubernetes.io/zone"


class Taint(NamedTuple):
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    def json(self):
        return {key: value for key, value in self._asdict().items() if value}


CORDON = Taint("node.kubernetes.io/unschedulable")
NOT_READY = Taint("node.kubernetes.io/not-ready")


@dataclass(frozen=True)
class NodeSpec:
    cpu: float = 10
    memory_mib: int = 65536
    pods: int = 110
    labels: dict = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    join_seconds: float = 0
    """From InService until the node appears."""
    ready_seconds: float = 0
    """How long it is then NotReady."""
    runs_pods: bool = True
    """If not, it is Ready, but its pods stay in ContainerCreating, as with a broken CNI."""
    failures: dict = field(default_factory=dict)
    """By workload name, why its pods do not start here."""


class Node:
    """`json` is the truth about its marks, and is replaced, never changed, so replies share it."""

    def __init__(self, event, spec, now):
        self.instance_id, self.group, self.zone = event.instance_id, event.group, event.zone
        # On EKS, too, a node is not named after its instance.
        self.name = f"ip-{event.instance_id[-10:]}.ec2.internal"
        self.spec, self.weight, self.node_group = spec, event.weight, event.node_group
        self.pods = {}
        self.millicores_used = self.memory_mib_used = 0
        self.replicas = Counter()
        """Unfinished pods, by workload."""
        self.store(self._first_json(now))

    def store(self, document):
        self.json = document
        self.labels = document["metadata"].get("labels", {})
        self.annotations = document["metadata"].get("annotations", {})
        self.cordoned = document["spec"].get("unschedulable", False)
        self.ready = document["status"]["conditions"][0]["status"] == "True"
        self.taints = tuple(
            Taint(each["key"], each.get("value", ""), each["effect"])
            for each in document["spec"].get("taints", ())
        )

    def due_taints(self):
        """With the two that the node controller derives from the node's state."""
        others = [each for each in self.taints if each not in (CORDON, NOT_READY)]
        return (*others, *[CORDON] * self.cordoned, *[NOT_READY] * (not self.ready))

    def reserve(self, workload, sign):
        self.millicores_used += sign * workload.millicores
        self.memory_mib_used += sign * workload.memory_mib
        self.replicas[workload] += sign

    def _first_json(self, now):
        spec, ready = self.spec, not self.spec.ready_seconds
        room = {
            "cpu": f"{round(spec.cpu * 1000)}m",
            "memory": f"{spec.memory_mib * 1024}Ki",
            "pods": str(spec.pods),
        }
        own = {GROUP_LABEL: self.group[:63], HOSTNAME_LABEL: self.name, ZONE_LABEL: self.zone}
        own |= {NODE_GROUP_LABEL: self.node_group} if self.node_group else {}
        taints = [each.json() for each in (*spec.taints, *[NOT_READY] * (not ready))]
        return {
            "metadata": {
                "name": self.name,
                "uid": f"uid-{self.instance_id}",
                "creationTimestamp": timestamp(now),
                "labels": {**own, **spec.labels},
            },
            "spec": {
                "providerID": f"aws:///{self.zone}/{self.instance_id}",
                **({"taints": taints} if taints else {}),
            },
            "status": {
                "capacity": room,
                "allocatable": room,
                "conditions": [condition("Ready", ready, now)],
            },
        }
