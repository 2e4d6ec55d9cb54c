"""The little that we need to know of nodes, pods and disruption budgets."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from fleetkeel.core.problems import Refusal

Json = dict[str, Any]

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
CORDON_TAINT = "node.kubernetes.io/unschedulable"
HOSTNAME = "kubernetes.io/hostname"
TEMPLATE_HASH = "pod-template-hash"
"""The label by which a Deployment's ReplicaSet knows its pods."""

Requests = tuple[tuple[str, int], ...]
"""Each resource with its amount in thousandths."""


class Unreachable(Refusal):
    """The API server failed in a way that may pass."""


class NoSuchCluster(Refusal):
    """The name leads nowhere: EKS does not know it, or no kubeconfig has it."""


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}{'=' * bool(self.value)}{self.value}:{self.effect}"


class Toleration(NamedTuple):
    key: str
    value: str | None
    """None matches any."""
    effect: str

    def covers(self, taint: Taint) -> bool:
        matches = self.key in ("", taint.key) and self.value in (None, taint.value)
        return matches and self.effect in ("", taint.effect)


class Requirement(NamedTuple):
    """One expression of a label selector or a node affinity."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("Gt", "Lt"):
            try:
                excess = int(value or "") - int(self.values[0])
            except (ValueError, IndexError):
                return False
            return excess > 0 if self.operator == "Gt" else excess < 0
        is_so = value in self.values if self.operator in ("In", "NotIn") else value is not None
        return is_so == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator} {', '.join(self.values)}".strip()


Affinity = tuple[tuple[Requirement, ...], ...]
"""A node must meet every requirement of any one of these terms."""


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    instance_id: str
    version: str = ""
    ready: bool = True
    cordoned: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    """Those that keep pods off, apart from the one that follows a cordon."""
    allocatable: Mapping[str, int] = field(default_factory=dict)
    ready_since: float = 0.0

    @property
    def takes_pods(self) -> bool:
        return self.ready and not self.cordoned

    @property
    def starting_taints(self) -> list[Taint]:
        """Kubernetes, CNIs and CSI drivers take these off soon after a node has turned Ready."""
        return [each for each in self.taints if each.key.endswith(("not-ready", "/uninitialized"))]


@dataclass(frozen=True)
class NodePatch:
    """None removes an annotation or a label."""

    node: Node
    annotations: Mapping[str, str | None] = field(default_factory=dict)
    labels: Mapping[str, str | None] = field(default_factory=dict)
    cordon: bool | None = None

    def __bool__(self) -> bool:
        return bool(self.annotations or self.labels)

    def __add__(self, other: "NodePatch") -> "NodePatch":
        cordon = self.cordon if other.cordon is None else other.cordon
        annotations = {**self.annotations, **other.annotations}
        return NodePatch(self.node, annotations, {**self.labels, **other.labels}, cordon)


class Workload(NamedTuple):
    """What recreates a pod. A pod with no controller is its own, of kind Pod."""

    namespace: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


PLACEHOLDERS = Workload("fleetkeel", "Placeholder", "placeholders")
"""Stands for all the pods by which moves ask an autoscaler for room."""


class Topology(NamedTuple):
    """What a pod requires of where it runs, besides the node's own labels and taints."""

    anti_affinity: tuple[tuple[str, tuple[Requirement, ...]], ...] = ()
    """Each required term's topology key, with the selector of the pods that it keeps away from."""
    spread: tuple[str, ...] = ()
    """The topology key of each spread constraint that the scheduler must keep."""
    is_pinned: bool = False
    """It names the one node on which it can run."""
    spreads_by_revision: bool = False
    """Only the pods with its template hash count towards its spread."""


class Disowned(NamedTuple):
    """The mark on a pod that we took from its ReplicaSet, so that another would start first."""

    deployment: str
    template_hash: str
    ready: int
    """How many of the Deployment's pods were ready then, this one included."""


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    uid: str
    node: str
    workload: Workload
    labels: Mapping[str, str] = field(default_factory=dict)
    created_at: float = 0.0
    due_to_go_at: float | None = None
    ready: bool = True
    ready_since: float = 0.0
    pending: bool = False
    unschedulable: bool = False
    trouble: str = ""
    """Why it is not running, in the scheduler's or the kubelet's words."""
    is_node_bound: bool = False
    """Tied to its node, as DaemonSet, static and pinned pods are: there is nothing to move."""
    finishes: bool = False
    """It runs to completion, by its restart policy or by its own word."""
    critical: bool = False
    has_local_data: bool = False
    safe_to_evict: bool = False
    asks_to_stay: str = ""
    """The annotation with which it asks not to be disrupted."""
    stays_until: float = math.inf
    """When that request runs out."""
    requests: Requests = ()
    tolerations: tuple[Toleration, ...] = ()
    affinities: tuple[Affinity, ...] = ()
    """A node must meet all: the pod's selector, its node affinity, and those of its volumes."""
    topology: Topology = field(default_factory=Topology)
    claims: tuple[str, ...] = ()
    has_exclusive_volume: bool = False
    """One that only one node can mount at a time."""
    ip: str = ""
    disowned: Disowned | None = None
    unready_version: str = ""
    """Its resourceVersion, if it is not ready."""

    @property
    def namespace(self) -> str:
        return self.workload.namespace

    @property
    def is_stopping(self) -> bool:
        return self.due_to_go_at is not None

    @property
    def is_serving(self) -> bool:
        return self.ready and not self.is_stopping

    @property
    def is_daemon(self) -> bool:
        return self.workload.kind == "DaemonSet"

    @property
    def stays_for_ever(self) -> bool:
        return bool(self.asks_to_stay) and self.stays_until == math.inf and not self.finishes

    @property
    def is_replica(self) -> bool:
        """Whether its controller counts it."""
        return self.due_to_go_at is None and self.disowned is None

    @property
    def tolerates_cordon(self) -> bool:
        return _cover_the_cordon(self.tolerations)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@lru_cache(maxsize=1024)
def _cover_the_cordon(tolerations: tuple[Toleration, ...]) -> bool:
    return any(each.covers(Taint(CORDON_TAINT, "", "NoSchedule")) for each in tolerations)


@dataclass(frozen=True)
class Controller:
    """What a Deployment, a Job or a DaemonSet says of its pods. The defaults are for any other."""

    replicas: int | None = None
    """How many it wants, which is 0 once it is gone."""
    surges: bool = False
    """Its own rollouts start a new pod while the old one runs."""
    ignores_disruptions: bool = False
    """An eviction does not count as a failure."""
    affinities: tuple[Affinity, ...] | None = None
    """What a node must meet to get one of a DaemonSet's pods."""


@dataclass(frozen=True)
class Denial:
    """Why the API server would not evict or change a pod."""

    reason: str
    by_budget: bool


@dataclass(frozen=True)
class Budget:
    namespace: str
    name: str
    selector: tuple[Requirement, ...] | None
    """In policy/v1 no selector selects nothing, and an empty one the whole namespace."""
    allowed: int
    healthy: int
    expected: int
    desired: int = 0
    """How many healthy pods it must keep."""
    failure: str = ""
    """Why Kubernetes cannot work its status out."""

    @property
    def never_allows(self) -> bool:
        """Not even with every pod healthy, so only its owner can help."""
        return self.allowed == 0 and self.healthy >= self.expected > 0

    def covers(self, pod: Pod) -> bool:
        if self.selector is None or pod.namespace != self.namespace:
            return False
        return all(each.holds(pod.labels) for each in self.selector)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
