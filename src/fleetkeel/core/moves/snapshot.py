"""What one look showed, besides the groups themselves."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from fleetkeel.core.model.claims import Claims
from fleetkeel.core.model.cluster import Controller, Node, Pod, Workload
from fleetkeel.core.model.cluster_view import Budgets, ClusterView, Pods
from fleetkeel.core.model.group import FailedLaunch
from fleetkeel.core.model.supply import Supply
from fleetkeel.core.rules.readiness import TargetHealth

STALE_SECONDS = 15
"""Nothing is disrupted on the word of a read that is older than this."""

_NO_CLUSTER = ClusterView({}, Pods({}, {}))


@dataclass(frozen=True)
class PodTargets:
    """A target group of type `ip`, as one read showed it."""

    arn: str
    states: Mapping[str, str]
    """By UID, for each pod of its workloads that had an address then."""
    read_at: float

    def is_healthy(self, pod: Pod) -> bool:
        return self.states.get(pod.uid) == "healthy"


@dataclass(frozen=True)
class Snapshot:
    now: float = 0.0
    groups_read_at: float = math.inf
    health: TargetHealth = field(default_factory=dict)
    """Of the attachments of the destination, or of the source if there is none."""
    external_health: TargetHealth = field(default_factory=dict)
    """Of target groups that have the source's instances without being attached to it."""
    healthy_since: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """By target group and instance, when this run first read it as healthy."""
    pod_targets: Mapping[Workload, Sequence[PodTargets]] | None = field(default_factory=dict)
    """The target groups in which each workload has pods. None until they have been searched."""
    former_attachments: Collection[str] = ()
    """Those that blue lists though they have been deleted or detached."""
    failures: Sequence[FailedLaunch] = ()
    """The destination's, newest first. They are read only while it lacks instances."""
    alarms: Sequence[str] = ()
    """Those of the user's that are firing."""
    outdated: Collection[str] = frozenset()
    """In a roll, the instances to replace."""
    warming: Collection[str] = frozenset()

    cluster: ClusterView | None = None
    claims: Claims = field(default_factory=Claims)
    """Read after the cluster, so they account for every eviction that shows there."""
    replicas: Mapping[Workload, int] = field(default_factory=dict)
    """What their owners want, for workloads that have lost pods."""
    refusals: Mapping[Workload, str] = field(default_factory=dict)
    """Why their controllers cannot create those pods."""
    controllers: Mapping[Workload, Controller] = field(default_factory=dict)
    """Of the workloads whose pods are moved, or not, according to what their controller says."""
    supply: Supply | None = None
    """What adds room for the pods, in a move to no group."""
    own_pod: str = ""
    """The name of the pod in which this process runs, if it runs in one."""

    def targets_of(self, workload: Workload) -> Sequence[PodTargets]:
        return (self.pod_targets or {}).get(workload, ())

    def shows_why_healthy(self, target_group: str, instance_id: str) -> bool:
        """A watch that is behind may lack the very pod that has made a node healthy."""
        since = self.healthy_since.get((target_group, instance_id), -math.inf)
        return since <= self.cluster_read_at

    def is_at_work(self, pod: Pod) -> bool:
        """Whether it is left to end by itself, since an eviction would undo what it has done."""
        if pod.is_stopping or not (pod.finishes or pod.name == self.own_pod):
            return False
        if pod.name == self.own_pod or pod.asks_to_stay:
            return True
        controller = self.controllers.get(pod.workload)
        return not (pod.safe_to_evict or (controller and controller.ignores_disruptions))

    def asks_to_stay(self, pod: Pod) -> bool:
        return bool(pod.asks_to_stay) and self.cluster_time < pod.stays_until

    @property
    def nodes(self) -> Mapping[str, Node] | None:
        """By instance ID. None if the move has no cluster."""
        return self.cluster.nodes if self.cluster else None

    @property
    def pods(self) -> Pods:
        return (self.cluster or _NO_CLUSTER).pods

    @property
    def budgets(self) -> Budgets:
        return (self.cluster or _NO_CLUSTER).budgets

    @property
    def cluster_time(self) -> float:
        return (self.cluster or _NO_CLUSTER).time

    @property
    def cluster_read_at(self) -> float:
        """No change to the cluster before this time is missing. By the same clock as `now`."""
        return self.now - (self.cluster or _NO_CLUSTER).age

    @property
    def expires_at(self) -> float:
        return min(self.groups_read_at, self.cluster_read_at) + STALE_SECONDS

    @property
    def all_health(self) -> TargetHealth:
        return {**self.health, **self.external_health}
