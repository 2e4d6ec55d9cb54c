"""Things that go wrong on request. Faults in calls spare `Sandbox.client` and the actors."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from fleetkeel.sandbox.protocol.calls import Call, Rule
from fleetkeel.sandbox.protocol.errors import AwsError
from fleetkeel.sandbox.world.timeline import Timeline

SPOT_SHORTAGE = (
    "Could not launch Spot Instances. InsufficientInstanceCapacity - There is no Spot capacity "
    "available that matches your request. Launching EC2 instance failed."
)
_THROTTLES = {
    "ec2": ("RequestLimitExceeded", "Request limit exceeded.", 503),
    "eks": ("TooManyRequestsException", "Too Many Requests", 429),
    "elb": ("ThrottlingException", "Rate exceeded", 400),
    "elbv2": ("ThrottlingException", "Rate exceeded", 400),
    "ssm": ("ThrottlingException", "Rate exceeded", 400),
}
_DENIALS = {"ec2": "UnauthorizedOperation"} | dict.fromkeys(("eks", "ssm"), "AccessDeniedException")


@dataclass(frozen=True)
class LaunchFault:
    message: str
    status: str = "Failed"
    group: str | None = None
    version: str | None = None
    zones: Collection[str] | None = None
    instance_types: Collection[str] | None = None

    def hits(self, group: str, version: str | None, zone: str, instance_type: str) -> bool:
        return (
            self.group in (None, group)
            and self.version in (None, version)
            and (self.zones is None or zone in self.zones)
            and (self.instance_types is None or instance_type in self.instance_types)
        )


@dataclass(frozen=True)
class TargetFault:
    target: str | None
    group: str | None
    instances: Collection[str] | None

    def hits(self, target: str, group: str, instance: str) -> bool:
        return (
            self.target in (None, target)
            and self.group in (None, group)
            and (self.instances is None or instance in self.instances)
        )


@dataclass(frozen=True)
class Quota:
    instances: int | None
    vcpus: int | None


class Faults:
    """`action` is a name or a pattern (`Describe*`, `autoscaling:*`); `times=None` is for ever.

    Each method returns a rule, whose `cancel` ends that fault alone.
    """

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.on_target_faults: Callable[[], None] = lambda: None
        self.errors: list[Rule[Callable[[Call], AwsError]]] = []
        self.lost_replies: list[Rule[bool]] = []
        self.stale: list[Rule[float]] = []
        self.page_sizes: list[Rule[int]] = []
        self.double_decrements: list[Rule[bool]] = []
        self.launches: list[Rule[LaunchFault]] = []
        self.quotas: list[Rule[Quota]] = []
        self.targets: list[Rule[TargetFault]] = []
        self.refreshes: list[Rule[tuple[str | None, str]]] = []
        self.node_group_updates: list[Rule[str]] = []

    def fail(
        self, action: str, code: str, message: str, status: int = 400, times: int | None = 1
    ) -> Rule[Any]:
        """The call is refused, and has no effect."""
        return self._add(self.errors, lambda _: AwsError(code, message, status), times, action)

    def throttle(self, action: str = "*", times: int | None = 1) -> Rule[Any]:
        return self._add(self.errors, throttled, times, action)

    def deny(self, action: str, times: int | None = None) -> Rule[Any]:
        return self._add(self.errors, _denied, times, action)

    def lose_reply(self, action: str, times: int | None = 1) -> Rule[Any]:
        """The call takes effect, then the connection drops."""
        return self._add(self.lost_replies, True, times, action)

    def stale_reads(
        self, times: int | None = 1, action: str = "Describe*", within: float = math.inf
    ) -> Rule[Any]:
        """Auto Scaling answers from before its latest write, if that is `within` seconds old."""
        return self._add(self.stale, within, times, action)

    def short_pages(self, size: int = 1) -> Rule[Any]:
        """Auto Scaling's pages hold at most `size` items, whatever was asked for."""
        return self._add(self.page_sizes, max(size, 1), None)

    def decrement_twice(self) -> Rule[Any]:
        """Terminating an instance that is already terminating succeeds, and decrements again."""
        return self._add(self.double_decrements, True, None)

    def fail_launches(
        self,
        message: str,
        group: str | None = None,
        times: int | None = None,
        version: str | int | None = None,
        status: str = "Failed",
    ) -> Rule[Any]:
        """`times` counts failed activities. `version` spares other versions of the template."""
        fault = LaunchFault(message, status, group, None if version is None else str(version))
        return self._add(self.launches, fault, times)

    def spot_shortage(
        self,
        group: str | None = None,
        zones: Collection[str] | None = None,
        instance_types: Collection[str] | None = None,
        times: int | None = None,
    ) -> Rule[Any]:
        """Matching launches fail, whatever the purchase option; other zones and types are tried."""
        fault = LaunchFault(SPOT_SHORTAGE, group=group, zones=zones, instance_types=instance_types)
        return self._add(self.launches, fault, times)

    def instance_quota(self, instances: int | None = None, vcpus: int | None = None) -> Rule[Any]:
        """A launch fails if a region's groups would then run more than this between them."""
        if instances is None and vcpus is None:
            raise ValueError("Give instances or vcpus.")
        return self._add(self.quotas, Quota(instances, vcpus), None)

    def unhealthy_targets(
        self,
        target: str | None = None,
        group: str | None = None,
        instances: Collection[str] | None = None,
    ) -> Rule[Any]:
        """Instances fail the checks of `target`: a target group's ARN or a balancer's name."""
        rule = self._add(self.targets, TargetFault(target, group, instances), None)
        rule.on_cancel = self._review_targets
        self._review_targets()
        return rule

    def fail_refresh(
        self, reason: str, group: str | None = None, times: int | None = 1
    ) -> Rule[Any]:
        """An instance refresh fails after its next batch, as when an alarm goes off."""
        return self._add(self.refreshes, (group, reason), times)

    def fail_node_group_update(self, message: str, times: int | None = 1) -> Rule[Any]:
        """An accepted EKS update ends as Failed."""
        return self._add(self.node_group_updates, message, times)

    def clear(self) -> None:
        with self._timeline.present():
            for rules in vars(self).values():
                if isinstance(rules, list):
                    rules.clear()
        self._review_targets()

    def _review_targets(self) -> None:
        with self._timeline.present():
            self.on_target_faults()

    def _add(
        self, rules: list[Rule[Any]], effect: object, times: int | None, action: str = "*"
    ) -> Rule[Any]:
        rule = Rule(effect, times, action)
        with self._timeline.present():
            rules[:] = [*(each for each in rules if each.active), rule]
        return rule


def throttled(call: Call) -> AwsError:
    return AwsError(*_THROTTLES.get(call.service, ("Throttling", "Rate exceeded", 400)))


def _denied(call: Call) -> AwsError:
    return AwsError(
        _DENIALS.get(call.service, "AccessDenied"),
        f"User: arn:aws:iam::{call.account}:user/sandbox is not authorized to perform: "
        f"{call.permission} because no identity-based policy allows the {call.permission} action",
        403,
    )
