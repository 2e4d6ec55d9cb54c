"""A group as it is in AWS."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from fleetkeel.core.model import marks
from fleetkeel.core.model.node_group import CLUSTER_TAG, HOOK_SECONDS, NAME_TAG, NodeGroupName
from fleetkeel.core.schema.group import INTERNAL_PROCESS
from fleetkeel.core.values import Values, only


@dataclass(frozen=True, slots=True)
class Instance:
    id: str
    state: str
    healthy: bool = True
    weight: int = 1
    protected: bool = False
    zone: str = ""
    template_id: str = ""
    template_version: str = ""
    launch_configuration: str = ""
    instance_type: str = ""

    @property
    def is_ready(self) -> bool:
        return self.healthy and self.state == "InService"

    @property
    def is_starting(self) -> bool:
        return self.state.startswith("Pending")

    @property
    def is_leaving(self) -> bool:
        return self.state.startswith(("Terminat", "Detach"))

    @property
    def is_in_standby(self) -> bool:
        return "Standby" in self.state


def capacity(instances: Iterable[Instance]) -> int:
    return sum(instance.weight for instance in instances)


@dataclass(frozen=True)
class Refresh:
    id: str
    status: str
    reason: str = ""
    percent: int = 0
    launch: Values = field(default_factory=dict)
    """The launch arguments that the group gets if the refresh succeeds; empty if it names none."""

    @property
    def is_active(self) -> bool:
        finished = ("Successful", "Failed", "Cancelled", "RollbackFailed", "RollbackSuccessful")
        return self.status not in finished

    @property
    def has_failed(self) -> bool:
        return not self.is_active and self.status != "Successful"


@dataclass(frozen=True)
class FailedLaunch:
    time: float
    reason: str


@dataclass(frozen=True)
class Group:
    arguments: Values
    """Live values in the resource's own names and shapes. Hooks are absent unless asked for."""
    instances: tuple[Instance, ...] = ()
    deleting: bool = False
    deletion_protection: str = "none"
    operator: str | None = None
    """The service that manages the group and refuses anyone else's changes."""
    retains_instances: bool = False
    """Its lifecycle policy keeps an instance whose termination hook is abandoned."""
    created_at: float = 0.0
    seen_at: float = 0.0
    """When it was read, by AWS's clock, so that it compares with the times of activities."""

    @property
    def name(self) -> str:
        return str(self.arguments["name"])

    @property
    def arn(self) -> str:
        return str(self.arguments["arn"])

    @property
    def min_size(self) -> int:
        return int(self.arguments["min_size"])

    @property
    def max_size(self) -> int:
        return int(self.arguments["max_size"])

    @property
    def desired(self) -> int:
        return int(self.arguments["desired_capacity"])

    @property
    def capacity_type(self) -> str:
        return self.arguments.get("desired_capacity_type") or "units"

    @property
    def on_demand_base(self) -> int:
        mixed = only(self.arguments.get("mixed_instances_policy"))
        return int(only(mixed.get("instances_distribution")).get("on_demand_base_capacity") or 0)

    @property
    def lowest_maximum(self) -> int:
        """AWS may refuse a maximum below the On-Demand base, unless the group has one already."""
        return 0 if self.max_size < self.on_demand_base else self.on_demand_base

    @cached_property
    def tags(self) -> Mapping[str, str]:
        return {tag["key"]: tag["value"] for tag in self.arguments.get("tag") or ()}

    @property
    def suspended(self) -> frozenset[str]:
        return frozenset(self.arguments.get("suspended_processes") or ()) - {INTERNAL_PROCESS}

    @property
    def hooks(self) -> list[Values] | None:
        hooks: list[Values] | None = self.arguments.get("initial_lifecycle_hook")
        return hooks

    @cached_property
    def attachments(self) -> Mapping[str, str]:
        """Identifier -> elb, elbv2 or vpc-lattice, whichever call attached it."""
        sources = self.arguments.get("traffic_source") or ()
        return {
            **{source["identifier"]: source["type"] for source in sources},
            **dict.fromkeys(self.arguments.get("load_balancers") or (), "elb"),
            **dict.fromkeys(self.arguments.get("target_group_arns") or (), "elbv2"),
        }

    @property
    def node_group(self) -> NodeGroupName | None:
        """The EKS managed node group that it stands behind."""
        cluster, name = self.tags.get(CLUSTER_TAG), self.tags.get(NAME_TAG)
        return NodeGroupName(cluster, name) if cluster and name else None

    @property
    def label(self) -> str:
        """What users call it."""
        return str(self.node_group or self.name)

    @property
    def service_hook_seconds(self) -> float:
        """How long a hook that is not its owner's to repair can hold a terminating instance."""
        is_held = any(each.state == "Terminating:Wait" for each in self.instances)
        return HOOK_SECONDS if is_held and self.node_group else 0

    @property
    def hosts_ecs(self) -> bool:
        return marks.ECS_MANAGED in self.tags

    @property
    def zones(self) -> list[str]:
        return sorted(self.arguments.get("availability_zones") or ())

    def zone_gap(self, without: Container[Instance] = ()) -> int:
        """How much more the fullest zone holds than the emptiest, if AWS would even that out."""
        kept = [each for each in self.staying if each not in without]
        held = [capacity(each for each in kept if each.zone == zone) for zone in self.zones]
        gap = max(held, default=0) - min(held, default=0)
        return gap if gap > max((each.weight for each in kept), default=0) else 0

    @property
    def ready_capacity(self) -> int:
        return capacity(each for each in self.instances if each.is_ready)

    @property
    def launched_capacity(self) -> int:
        return capacity(each for each in self.instances if each.is_ready or each.is_starting)

    @property
    def staying(self) -> list[Instance]:
        """The instances that count towards the desired capacity."""
        return [each for each in self.instances if not each.is_leaving and not each.is_in_standby]

    @property
    def leaving(self) -> list[Instance]:
        return [e for e in self.instances if e.is_leaving and not e.state.endswith(":Retained")]

    @property
    def retained(self) -> list[str]:
        """The instances that AWS keeps because a termination hook gave up on them."""
        return [each.id for each in self.instances if each.state.endswith(":Retained")]

    @property
    def protected_by_hand(self) -> list[str]:
        by_group = self.arguments.get("protect_from_scale_in")
        return [e.id for e in self.instances if e.protected and not e.is_leaving and not by_group]

    def has_any_of(self, instance_ids: Container[str]) -> bool:
        return any(each.id in instance_ids for each in self.instances)

    @property
    def is_starting(self) -> bool:
        """Its create has not succeeded, or not yet."""
        return marks.STARTING in self.tags

    @property
    def states(self) -> Counter[str]:
        return Counter(
            instance.state if instance.healthy else f"{instance.state} (unhealthy)"
            for instance in self.instances
        )

    @property
    def is_retired(self) -> bool:
        return marks.RETIRED in self.tags

    @property
    def is_moving(self) -> bool:
        return marks.SHIFT in self.tags
