"""Workloads and their pods."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property

from devtools.modelled_cluster.formats import condition, timestamp
from devtools.modelled_cluster.nodes import CORDON, HOSTNAME_LABEL, ZONE_LABEL

GRACE_SECONDS = 30
API_VERSIONS = {
    "ReplicaSet": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "Job": "batch/v1",
    # Two custom resources. The first has a scale subresource, and the second has none.
    "CloneSet": "apps.example.com/v1alpha1",
    "PodSet": "apps.example.com/v1alpha1",
    "Pod": None,
}


@dataclass(eq=False)
class Workload:
    """A controller and its pod template. Kind "Pod" is pods with no controller."""

    name: str
    replicas: int = 1
    kind: str = "ReplicaSet"
    namespace: str = "default"
    cpu: float = 1
    memory_mib: int = 128
    start_seconds: float = 2
    stop_seconds: float = 1
    run_seconds: float | None = None
    """How long a Job's pod works before it succeeds. None is for ever."""
    annotations: dict = field(default_factory=dict)
    tolerations: tuple[dict, ...] = ()
    node_selector: dict = field(default_factory=dict)
    affinity: dict = field(default_factory=dict)
    """Required node affinity: each label with the values that it may have."""
    one_per_node: bool = False
    one_per_zone: bool = False
    spread_over_nodes: bool = False
    """With a maxSkew of 1, which the scheduler must keep."""
    surges: bool = True
    """Whether a Deployment's strategy is RollingUpdate, and not Recreate."""
    ignores_disruptions: bool = False
    """A Job's failure policy does. Otherwise it fails for good when it loses a pod."""
    host_network: bool = False
    zonal_volumes: bool = False
    """Each replica is tied to its first zone by a persistent volume."""
    extra_spec: dict = field(default_factory=dict)
    """Shown in each pod's spec and otherwise ignored: `volumes`, `priorityClassName`."""
    failure: str | None = None
    """Why pods that start from now on do not: "ImagePullBackOff" or "CrashLoopBackOff"."""
    manifest: dict | None = None
    """Of a single pod that was created through the API."""

    def __post_init__(self):
        if self.kind not in API_VERSIONS:
            raise ValueError(f"The kind must be one of {', '.join(API_VERSIONS)}: {self.kind}")
        if self.kind == "DaemonSet":
            cordon = {"key": CORDON.key, "operator": "Exists", "effect": CORDON.effect}
            self.tolerations = (*self.tolerations, cordon)
        self.millicores = round(self.cpu * 1000)
        self.hash = f"{zlib.crc32(self.name.encode()):08x}"
        self.owner = f"{self.name}-{self.hash}" if self.kind == "ReplicaSet" else self.name
        self.slots = {}
        """Each replica's current pod, by a number that its replacements keep. A DaemonSet's are
        by node."""
        self.zones = {}
        self.is_deleted = self.has_failed = False
        self.refused_at = None
        """When admission last refused one of its pods."""
        self.pods = {}
        """By name, including those that are stopping."""

    @property
    def ready(self):
        return sum(pod.serving for pod in self.pods.values())

    def tolerates(self, taint):
        return any(
            each.get("key", "") in ("", taint.key)
            and each.get("effect", "") in ("", taint.effect)
            and (each.get("operator") == "Exists" or each.get("value", "") == taint.value)
            for each in self.tolerations
        )

    @property
    def controllers(self):
        """Their names, by kind. Each ReplicaSet belongs to a Deployment."""
        parent = {"Deployment": self.name} if self.kind == "ReplicaSet" else {}
        return {self.kind: self.owner, **parent}

    def claim(self, slot):
        return f"data-{self.name}-{slot}"

    def volume_json(self, slot):
        zone = {"key": ZONE_LABEL, "operator": "In", "values": [self.zones[slot]]}
        return {
            "metadata": {"name": f"pvc-{self.hash}-{slot}"},
            "spec": {
                "claimRef": {"namespace": self.namespace, "name": self.claim(slot)},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
            },
        }

    @cached_property
    def labels(self):
        if self.manifest:
            return self.manifest["metadata"]["labels"]
        extra = {
            "ReplicaSet": {"pod-template-hash": self.hash},
            "StatefulSet": {"controller-revision-hash": f"{self.name}-{self.hash}"},
            "DaemonSet": {"controller-revision-hash": self.hash},
            "Job": {"batch.kubernetes.io/job-name": self.name},
        }
        return {"app": self.name, **extra.get(self.kind, {})}

    @cached_property
    def metadata(self):
        found = {"namespace": self.namespace}
        if self.annotations:
            found["annotations"] = self.annotations
        if version := API_VERSIONS[self.kind]:
            owner = {"apiVersion": version, "kind": self.kind, "name": self.owner}
            uid = f"uid-{self.namespace}-{self.owner}"
            found["ownerReferences"] = [{**owner, "uid": uid, "controller": True}]
        return found

    @cached_property
    def spec(self):
        requests = {"cpu": f"{self.millicores}m", "memory": f"{self.memory_mib}Mi"}
        parts = {
            "containers": [{"name": "main", "image": "none", "resources": {"requests": requests}}],
            "restartPolicy": "Never" if self.kind == "Job" else "Always",
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "tolerations": list(self.tolerations),
            "nodeSelector": self.node_selector,
            "affinity": self._affinity_json(),
            "topologySpreadConstraints": [self._spread_json()] * self.spread_over_nodes,
        }
        return {key: value for key, value in parts.items() if value} | self.extra_spec

    def _spread_json(self):
        return {
            "maxSkew": 1,
            "topologyKey": HOSTNAME_LABEL,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": self.name}},
        }

    def _affinity_json(self):
        required, found = "requiredDuringSchedulingIgnoredDuringExecution", {}
        if self.affinity:
            expressions = [
                {"key": key, "operator": "In", "values": list(values)}
                for key, values in self.affinity.items()
            ]
            terms = [{"matchExpressions": expressions}]
            found["nodeAffinity"] = {required: {"nodeSelectorTerms": terms}}
        if self.one_per_node or self.one_per_zone:
            selector = {"matchLabels": {"app": self.name}}
            key = ZONE_LABEL if self.one_per_zone else HOSTNAME_LABEL
            term = {"labelSelector": selector, "topologyKey": key}
            found["podAntiAffinity"] = {required: [term]}
        return found


class Pod:
    def __init__(self, workload, slot, number, now, on_change):
        self._on_change = on_change
        self.workload, self.slot, self.created = workload, slot, now
        self.uid = f"uid-pod-{number}"
        self._ip = f"10.64.{number // 256}.{number % 256}"
        self.labels, self.own_annotations = workload.labels, {}
        self.has_owner = True
        self.ready_beside = 0
        """How many of its workload's pods were ready when it was last taken from its owner."""
        if workload.manifest:
            self.name = workload.name
        elif workload.kind == "StatefulSet":
            self.name = f"{workload.name}-{slot}"
            self.labels = {**self.labels, "statefulset.kubernetes.io/pod-name": self.name}
        else:
            # Scrambled, since the order of real names says nothing about age.
            self.name = f"{workload.owner}-{number * 648_391 % 16**5:05x}"
        self.node = None
        self.phase = "Pending"
        self.ready = False
        """As its condition says, which stays true while it stops."""
        self.waiting = None
        """Why its container does not run."""
        self.unschedulable = None
        """The scheduler's message."""
        self.deleted_at = None
        self.evicted = self.gone = False
        self.update(now)

    def update(self, now, **fields):
        vars(self).update(fields, changed=now)
        vars(self).pop("json", None)
        self._on_change(self)

    @property
    def ip(self):
        if not (self.workload.host_network and self.node):
            return self._ip
        return "10." + ".".join(map(str, zlib.crc32(self.node.name.encode()).to_bytes(4)[1:]))

    @property
    def serving(self):
        return self.ready and self.deleted_at is None and not self.gone

    @property
    def finished(self):
        return self.phase == "Succeeded"

    @property
    def movable(self):
        """Whether a drain has to take it off its node."""
        is_pinned = HOSTNAME_LABEL in self.workload.node_selector
        return not (self.finished or is_pinned or self.workload.kind == "DaemonSet")

    @cached_property
    def json(self):
        metadata = {
            **self.workload.metadata,
            "name": self.name,
            "uid": self.uid,
            "labels": self.labels,
            "creationTimestamp": timestamp(self.created),
        }
        if self.own_annotations:
            metadata["annotations"] = {**metadata.get("annotations", {}), **self.own_annotations}
        if not self.has_owner:
            del metadata["ownerReferences"]
        if self.deleted_at is not None:
            metadata["deletionTimestamp"] = timestamp(self.deleted_at + GRACE_SECONDS)
            metadata["deletionGracePeriodSeconds"] = GRACE_SECONDS
        spec = {**self.workload.spec, **({"nodeName": self.node.name} if self.node else {})}
        if self.workload.zonal_volumes:
            claim = {"claimName": self.workload.claim(self.slot)}
            spec["volumes"] = [{"name": "data", "persistentVolumeClaim": claim}]
        return {"metadata": metadata, "spec": spec, "status": self._status()}

    def _status(self):
        status, since = {"phase": self.phase}, self.changed
        if self.node:
            conditions = [condition("Ready", self.ready, since)]
            conditions.append(condition("PodScheduled", True, self.created))
            if self.evicted:
                reason = "EvictionByEvictionAPI"
                conditions.append(condition("DisruptionTarget", True, since, reason=reason))
            state = {"waiting": {"reason": self.waiting}} if self.waiting else {"running": {}}
            state = {"terminated": {"exitCode": 0}} if self.finished else state
            container = {"name": "main", "ready": self.ready, "state": state}
            status |= {"conditions": conditions, "containerStatuses": [container]}
            status |= {"podIP": self.ip, "startTime": timestamp(self.created)}
        elif self.unschedulable:
            why = {"reason": "Unschedulable", "message": self.unschedulable}
            status["conditions"] = [condition("PodScheduled", False, self.created, **why)]
        return status

    def __repr__(self):
        return f"{self.workload.namespace}/{self.name}"
