"""Groups in the sandbox for the benchmarks of moves, and the least time that a move could take."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fleetkeel.aws.client.connection import Settings
from fleetkeel.aws.client.region import Region
from fleetkeel.aws.client.session import Session
from fleetkeel.core.moves.options import DEFAULT_SURGE, Options
from fleetkeel.sandbox import Sandbox


@dataclass(frozen=True)
class Pace:
    """In seconds. The sandbox's health check, deregistration and shutdown each take boot / 3."""

    boot: float
    pod_start: float = 0
    pod_stop: float = 0

    def faster(self, times: float) -> "Pace":
        return Pace(self.boot / times, self.pod_start / times, self.pod_stop / times)

    @property
    def launch(self) -> float:
        return self.boot + self.boot / 3

    @property
    def drain(self) -> float:
        """A replacement starts while the pod that it replaces stops."""
        return max(self.pod_start, self.pod_stop)

    @property
    def termination(self) -> float:
        return 2 * self.boot / 3


def growth(size: int) -> list[int]:
    """Green's sizes in a shift with the default --step: the canary, and then each step."""
    return [*range(1, size, Options().step.of(size)), size]


def ideal_shift(size: int, pace: Pace) -> float:
    """Green grows, one pod goes ahead, and each batch drains while the one before terminates."""
    batches = math.ceil(size / Options().batch.of(size))
    emptying = pace.drain + (batches - 1) * max(pace.drain, pace.termination) + pace.termination
    return len(growth(size)) * pace.launch + pace.pod_start + emptying


def ideal_roll(size: int, pace: Pace) -> float:
    """The canary, and then rounds that cannot overlap, since the surge counts what is terminating.

    The pod that goes ahead adds nothing: the canary can take it while the first round boots.
    """
    rounds = math.ceil(size / DEFAULT_SURGE.of(size))
    return pace.launch + rounds * (pace.launch + pace.drain + pace.termination)


def add_group(
    sandbox: Sandbox, name: str, size: int, maximum: int, target_group: str = "web"
) -> str:
    sandbox.call(
        "CreateAutoScalingGroup",
        AutoScalingGroupName=name,
        MinSize=size,
        MaxSize=maximum,
        LaunchTemplate={"LaunchTemplateId": sandbox.launch_template(), "Version": "1"},
        VPCZoneIdentifier=",".join(sandbox.subnets()),
        TargetGroupARNs=[sandbox.target_group(target_group)],
    )
    return name


def add_node_group(
    sandbox: Sandbox, name: str, size: int, maximum: int, target_group: str = "web"
) -> str:
    """Returns the name of the group behind it."""
    group = sandbox.node_group("prod", name, size, maximum, size)
    arns = [sandbox.target_group(target_group)]
    sandbox.call("AttachLoadBalancerTargetGroups", AutoScalingGroupName=group, TargetGroupARNs=arns)
    return group


def outdate(sandbox: Sandbox, groups: Iterable[str]) -> None:
    """Gives the groups a new template version, so that every instance is due for a roll."""
    version = sandbox.launch_template_version()
    template = {"LaunchTemplateId": sandbox.launch_template(), "Version": version}
    for name in groups:
        sandbox.call("UpdateAutoScalingGroup", AutoScalingGroupName=name, LaunchTemplate=template)


def instances(sandbox: Sandbox, group: str) -> list[str]:
    return [each["InstanceId"] for each in sandbox.group(group)["Instances"]]


def connect(sandbox: Sandbox, clock=None) -> Region:
    settings = Settings("us-east-1", access_key="sandbox", secret_key="sandbox")
    session = Session(settings, clock or sandbox.clock)
    sandbox.connect(session.botocore)
    return session.region()


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    print("|---" * len(cells) + "|", flush=True)
