"""A sandbox with its fixtures, and a view of its groups that owes nothing to the product."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

from devtools.modelled_cluster import ModelledCluster
from fleetkeel.sandbox import Call, Sandbox, SteppedClock
from fleetkeel.sandbox.balancers import actions
from fleetkeel.sandbox.facade import _copy
from fleetkeel.sandbox.protocol.calls import USER
from fleetkeel.sandbox.world.moto_services import DEFAULT_ACCOUNT

REGION = "us-east-1"
STALE_SECONDS = 5
"""The most by which a read of AWS is behind."""
SLOW_REACTIONS, REACTION_SECONDS = "slow-reactions", 10
TAG, HOOK, PROCESS, ATTACHMENT = "tag", "hook", "process", "attachment"
_LISTING = ("elbv2", "DescribeTargetGroups")
Key = tuple[str, str]
"""An entry's kind and name."""


@dataclass(frozen=True)
class Snapshot:
    name: str
    arn: str
    min_size: int
    max_size: int
    desired: int
    ready: int
    """In weights, as the sizes are."""
    started: int
    """What is in service or on its way there."""
    heaviest: int
    zone_gap: int
    """How much more the fullest zone holds than the emptiest."""
    entries: dict[Key, object]
    version: str
    grace: int
    instance_versions: tuple[str, ...]
    refreshes: int
    is_refreshing: bool
    is_deleting: bool
    has_warm_pool: bool

    @property
    def is_uneven(self) -> bool:
        """Whether AWS would rebalance its zones."""
        return self.zone_gap > self.heaviest

    @property
    def serving(self) -> int:
        """What is in service, less what AWS is about to scale in."""
        return min(self.ready, self.desired)

    @property
    def excess(self) -> int:
        """What runs beyond the desired capacity, which AWS may end by its own choice."""
        return max(self.started - self.desired, 0)

    @property
    def is_moving(self) -> bool:
        return self.mark("shift") is not None

    def mark(self, name: str) -> str | None:
        return self.entries.get((TAG, f"fleetkeel:{name}"))

    def names(self, kind: str) -> set[str]:
        return {name for each, name in self.entries if each == kind}


@dataclass(frozen=True)
class Write:
    """One that AWS accepted."""

    call: Call
    before: Snapshot | None
    after: Snapshot

    @property
    def name(self) -> str:
        return self.after.name

    @property
    def added(self) -> list[Key]:
        old = self.before.entries if self.before else {}
        return [key for key in self.after.entries if key not in old]

    @property
    def removed(self) -> list[Key]:
        old = self.before.entries if self.before else {}
        return [key for key in old if key not in self.after.entries]

    @property
    def altered(self) -> list[Key]:
        old = self.before.entries if self.before else {}
        return [key for key, value in self.after.entries.items() if old.get(key, value) != value]


@dataclass(frozen=True)
class Service:
    is_attached: bool
    """If not, a controller registers the nodes."""
    local_to: str | None = None
    """With externalTrafficPolicy: Local, the workload whose nodes alone are healthy."""


class Account:
    def __init__(
        self, seed: int, *, has_cluster: bool = False, answers: Collection[str] = ()
    ) -> None:
        """`answers` are the switches that are on, and perhaps SLOW_REACTIONS."""
        self.clock = SteppedClock()
        # With a cluster, a new target is still being checked when its node is ready.
        timing = {"health_check_seconds": 1 + seed % 9, "drain_seconds": 3} if has_cluster else {}
        timing["reaction_seconds"] = REACTION_SECONDS if SLOW_REACTIONS in answers else 0
        switches = [each for each in answers if each != SLOW_REACTIONS]
        self.sandbox = sandbox = Sandbox(self.clock, (2, 5), seed, switches=switches, **timing)
        self.cluster = ModelledCluster(sandbox) if has_cluster else None
        self._least_cpu = math.inf
        self.services: dict[str, Service] = {}
        """By ARN, the target groups that lead to the cluster."""
        self.pod_target_groups: dict[str, str] = {}
        """By ARN, the workload whose pods are the targets."""
        self.template = sandbox.launch_template()
        self.versions = ["1", *(sandbox.launch_template_version() for _ in range(2))]
        self.subnets = sandbox.subnets(2)
        self.target_groups = [sandbox.target_group(name) for name in ("web", "api", "admin")]
        self.load_balancer = sandbox.load_balancer()
        self.on_write: Callable[[Write], None] = lambda write: None
        self.on_description: Callable[[dict], None] = lambda description: None
        """Is told what the product was told of a group, which may be stale."""
        self.resizes: list[Write] = []
        """Those of others."""
        self.gateway = sandbox._gateway
        service = self.gateway.autoscaling
        self._region = service.region(DEFAULT_ACCOUNT, REGION)
        self._unwatched, service.answer = service.answer, self._watched

    def group(self, name: str | None) -> Snapshot | None:
        group = self._region.groups.get(name)
        return group and _snapshot(group)

    def groups(self) -> list[Snapshot]:
        """Without those that are being deleted."""
        return [_snapshot(each) for each in self._region.groups.values() if not each.deleting]

    def instances(self, name: str) -> dict:
        """By ID, as the sandbox holds them."""
        group = self._region.groups.get(name)
        return group.instances if group else {}

    def cause_of_leaving(self, name: str, instance_id: str) -> str:
        """As the group's activity history gives it."""
        activities = reversed(self._region.groups[name].activities)
        return next(each.cause for each in activities if instance_id in each.description)

    def runs(self, instance_id: str, workload: str) -> bool:
        node = self.cluster.nodes.get(instance_id)
        pods = node.pods.values() if node else ()
        return any(pod.serving and pod.workload.name == workload for pod in pods)

    def capacity_for_pods(self) -> int:
        """The most that they could need, packed badly on the smallest nodes that have joined."""
        cpu = sum(each.cpu * each.replicas for each in self.cluster.workloads.values())
        nodes = self.cluster.nodes.values()
        self._least_cpu = min([self._least_cpu, *(node.spec.cpu / node.weight for node in nodes)])
        return math.ceil(cpu / (self._least_cpu - 1))

    def capacity_for_one_node(self) -> int:
        """What the pods of the fullest node need, on the smallest nodes that have joined."""
        nodes = self.cluster.nodes.values()
        loads = (sum(p.workload.cpu for p in each.pods.values()) / each.weight for each in nodes)
        return math.ceil(max(loads, default=0) / self._least_cpu)

    def can_answer(self, service: str, action: str) -> bool:
        return service == "autoscaling" or (service, action) in (*actions.ACTIONS, _LISTING)

    def answer(self, service: str, action: str, params: dict) -> dict:
        """A call by the product, faults included, that skips HTTP."""
        call = Call(0, service, action, _copy(params), USER, None, REGION, DEFAULT_ACCOUNT)

        def result() -> dict:
            if service == "autoscaling":
                return _copy(self._watched(call))
            if (service, action) == _LISTING:
                kinds = dict.fromkeys((*self.target_groups, *self.services), "instance")
                kinds |= dict.fromkeys(self.pod_target_groups, "ip")
                listed = [{"TargetGroupArn": arn, "TargetType": kinds[arn]} for arn in kinds]
                return {"TargetGroups": listed}
            return _copy(actions.ACTIONS[service, action](self._region, call.params))

        return self.gateway.perform(call, result)

    def _watched(self, call: Call) -> dict:
        if not call.is_write:
            result = self._unwatched(call)
            for description in result.get("AutoScalingGroups", ()) if call.caller == USER else ():
                self.on_description(description)
            return result
        name = self._subject(call.params)
        before = self.group(name)
        result = self._unwatched(call)
        if after := self.group(name):
            write = Write(call, before, after)
            if before and before.desired != after.desired and call.caller != USER:
                self.resizes.append(write)
            self.on_write(write)
        return result

    def _subject(self, params: dict) -> str | None:
        if "AutoScalingGroupName" in params:
            return params["AutoScalingGroupName"]
        if owner := self._region.owners.get(params.get("InstanceId")):
            return owner.name
        return next((tag["ResourceId"] for tag in params.get("Tags", ())), None)


def _template(settings: dict) -> dict:
    mixed = settings.get("MixedInstancesPolicy")
    return (
        mixed["LaunchTemplate"]["LaunchTemplateSpecification"]
        if mixed
        else settings["LaunchTemplate"]
    )


def _snapshot(group) -> Snapshot:
    settings = group.settings
    instances = [each for each in group.instances.values() if not each.warm]
    zones = [group.zone_capacity[zone] for zone in settings["AvailabilityZones"]]
    return Snapshot(
        name=group.name,
        arn=settings["AutoScalingGroupARN"],
        min_size=settings["MinSize"],
        max_size=settings["MaxSize"],
        desired=settings["DesiredCapacity"],
        ready=sum(each.weight for each in instances if each.state == "InService" and each.healthy),
        started=group.capacity,
        heaviest=max((each.weight for each in instances), default=1),
        zone_gap=max(zones) - min(zones),
        entries={
            **{(TAG, key): tag["Value"] for key, tag in group.tags.items()},
            **{(HOOK, name): hook["HeartbeatTimeout"] for name, hook in group.hooks.items()},
            **{(PROCESS, name): True for name in group.suspended},
            **{(ATTACHMENT, k): True for k, each in group.attachments.items() if not each.removing},
        },
        version=_template(settings)["Version"],
        grace=settings["HealthCheckGracePeriod"],
        instance_versions=tuple(each.blueprint.version for each in instances),
        refreshes=len(group.refreshes),
        is_refreshing=group.refresh is not None,
        is_deleting=group.deleting,
        has_warm_pool=group.warm_pool is not None,
    )
