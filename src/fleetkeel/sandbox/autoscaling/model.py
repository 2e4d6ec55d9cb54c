"""Groups and what they hold."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fleetkeel.sandbox.protocol.calls import Json
from fleetkeel.sandbox.protocol.errors import invalid
from fleetkeel.sandbox.protocol.query import Frozen
from fleetkeel.sandbox.world import listeners
from fleetkeel.sandbox.world.state import World
from fleetkeel.sandbox.world.switches import Switches
from fleetkeel.sandbox.world.targets import Targets
from fleetkeel.sandbox.world.timeline import Timer

LAUNCHING = "autoscaling:EC2_INSTANCE_LAUNCHING"
TERMINATING = "autoscaling:EC2_INSTANCE_TERMINATING"
PENDING_STATES = frozenset({"Pending", "Pending:Wait", "Pending:Proceed", "ReplacingRootVolume"})
COUNTED_STATES = PENDING_STATES | {"InService"}
WARMED_STATES = frozenset({"Warmed:Stopped", "Warmed:Running", "Warmed:Hibernated"})
ACTIVE_REFRESH = ("Pending", "InProgress", "Baking", "Cancelling", "RollbackInProgress")


@dataclass(frozen=True)
class Blueprint:
    """One kind of instance that a group can launch, with version aliases resolved."""

    instance_type: str
    weight: int | None = None
    template: tuple[str, str, str] | None = None
    """ID, name and version number."""
    launch_configuration: str | None = None
    image: str | None = None
    """An override's."""
    template_image: str = ""
    """With a parameter resolved. A refresh that skips matching instances does not look at it."""

    @property
    def version(self) -> str | None:
        return self.template[2] if self.template else None

    @property
    def identity(self) -> object:
        return (self.instance_type, self.template, self.launch_configuration, self.image)


@dataclass(slots=True)
class Activity:
    id: str
    number: int
    description: str
    cause: str
    started: float
    status: str = "InProgress"
    message: str | None = None
    ended: float | None = None
    zone: str = ""


@dataclass(slots=True)
class HookWait:
    hook: Json
    token: str
    deadline: float
    """The global timeout, which no heartbeat extends."""
    timer: Timer | None = None


@dataclass(slots=True, eq=False)
class Instance:
    id: str
    zone: str
    blueprint: Blueprint
    launched: float
    protected: bool
    state: str = ""
    healthy: bool = True
    outgoing: bool = False
    """Still serving, but no longer counted, so that its replacement launches first."""
    listed: bool = True
    in_service_since: float = 0
    activity: Activity | None = None
    timer: Timer | None = None
    waits: dict[str, HookWait] = field(default_factory=dict)
    after_hooks: Callable[[str], None] | None = None

    @property
    def weight(self) -> int:
        return self.blueprint.weight or 1

    @property
    def counted(self) -> bool:
        return self.state in COUNTED_STATES and not self.outgoing

    @property
    def warm(self) -> bool:
        return self.state.startswith("Warmed:")

    @property
    def retained(self) -> bool:
        return self.state.endswith(":Retained")

    @property
    def leaving(self) -> bool:
        return "Terminat" in self.state or self.state.startswith("Detach")


@dataclass(frozen=True)
class Attachment:
    identifier: str
    type: str
    attached: float
    at_creation: bool = False
    as_traffic_source: bool = False
    removing: bool = False


@dataclass(eq=False)
class Refresh:
    description: Json
    preferences: Json
    """With every default filled in."""
    launches_first: bool
    source: Json | None
    """The desired configuration."""
    started: float
    originals: frozenset[str] = frozenset()
    to_replace: set[str] = field(default_factory=set)
    total: int = 0
    checkpoints: list[int] = field(default_factory=list)
    paused_until: float = 0
    progressed: float = 0
    batches: int = 0
    timer: Timer | None = None

    @property
    def status(self) -> str:
        return str(self.description["Status"])


@dataclass(eq=False)
class Group:
    region: "Region"
    name: str
    settings: Json
    """As described. Updates replace it, or its top-level values."""
    tags: dict[str, Json] = field(default_factory=dict)
    hooks: dict[str, Json] = field(default_factory=dict)
    suspended: dict[str, str] = field(default_factory=dict)
    attachments: dict[str, Attachment] = field(default_factory=dict)
    metrics: tuple[str, ...] = ()
    policies: dict[str, Json] = field(default_factory=dict)
    schedules: dict[str, Json] = field(default_factory=dict)
    notifications: dict[str, list[str]] = field(default_factory=dict)
    warm_pool: Json | None = None
    refreshes: list[Refresh] = field(default_factory=list)
    activities: list[Activity] = field(default_factory=list)
    instances: dict[str, Instance] = field(default_factory=dict)
    views: dict[str, Frozen] = field(default_factory=dict)
    """Each instance as described."""
    deleting: bool = False
    # Tallies, so that an event in a large group does not walk its instances.
    capacity: int = 0
    zone_capacity: Counter[str] = field(default_factory=Counter)
    states: Counter[str] = field(default_factory=Counter)
    outgoing: dict[str, Instance] = field(default_factory=dict)
    unhealthy: dict[str, Instance] = field(default_factory=dict)
    # What is scheduled.
    touched: bool = False
    reacts_at: float | None = None
    rebalance_due: bool = False
    removal_due: bool = False
    launch_failures: int = 0
    last_failure: str = ""
    retry: Timer | None = None
    last_scaled: float = float("-inf")

    @property
    def world(self) -> World:
        return self.region.world

    @property
    def switches(self) -> Switches:
        return self.region.world.switches

    @property
    def retains(self) -> bool:
        """Whether an instance is kept when its termination hook is abandoned."""
        triggers = self.settings["InstanceLifecyclePolicy"].get("RetentionTriggers", {})
        return bool(triggers.get("TerminateHookAbandon") == "retain")

    @property
    def now(self) -> float:
        return self.region.world.timeline.now

    @property
    def desired(self) -> int:
        return int(self.settings["DesiredCapacity"])

    @property
    def pending(self) -> int:
        return sum(self.states[state] for state in PENDING_STATES)

    @property
    def refresh(self) -> Refresh | None:
        """The one under way."""
        if self.refreshes and self.refreshes[-1].status in ACTIVE_REFRESH:
            return self.refreshes[-1]
        return None

    def allows(self, *processes: str) -> bool:
        return self.suspended.keys().isdisjoint(processes)

    def touch(self) -> None:
        """Schedules another look at the group, for when the current change is complete."""
        if not self.touched:
            self.touched = True
            self.world.timeline.after(0, lambda: self.region.reconcile(self))

    def snapshot(self) -> "Group":
        """A copy that is good for describing only."""
        copy = replace(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | list):
                setattr(copy, name, value.copy())
        if refresh := self.refresh:
            copy.refreshes[-1] = replace(refresh, description=dict(refresh.description))
        return copy


@dataclass(eq=False)
class Region:
    """One account's Auto Scaling in one region."""

    world: World
    account: str
    name: str
    reconcile: Callable[[Group], None]
    groups: dict[str, Group] = field(default_factory=dict)
    deleted: list[Group] = field(default_factory=list)
    owners: dict[str, Group] = field(default_factory=dict)
    """By instance ID."""
    launch_configurations: dict[str, Json] = field(default_factory=dict)
    running: Counter[str] = field(default_factory=Counter)
    """By instance type."""
    terminated: set[str] = field(default_factory=set)
    targets: dict[str, Targets] = field(default_factory=dict)
    """By target group or load balancer."""
    zone_ids: dict[str, str] = field(default_factory=dict)
    activity_count: int = 0

    def group(self, params: Json) -> Group:
        name = params.get("AutoScalingGroupName")
        if name not in self.groups:
            raise invalid(f"AutoScalingGroup name not found - AutoScalingGroup '{name}' not found")
        return self.groups[name]

    def changeable_group(self, params: Json) -> Group:
        group = self.group(params)
        if group.deleting:
            raise invalid(f"AutoScalingGroup {group.name} is pending delete.")
        return group

    def targets_of(self, identifier: str) -> Targets:
        if identifier not in self.targets:
            self.targets[identifier] = Targets(self.world, identifier, self.zones_of(identifier))
        return self.targets[identifier]

    def zones_of(self, identifier: str) -> set[str] | None:
        """Where a target group gets traffic. Other kinds of attachment get it everywhere."""
        if not identifier.startswith("arn:aws:elasticloadbalancing:"):
            return None
        with self.world.moto.backend("elbv2", self.account, self.name) as elbv2:
            return listeners.zones_in_use(elbv2, identifier)

    def arn(self, kind: str, path: str) -> str:
        return f"arn:aws:autoscaling:{self.name}:{self.account}:{kind}:{self.world.uuid()}:{path}"
