"""Makes what probes need, named and tagged as the run's, and waits for it."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, TypeVar

from fleetkeel.aws.autoscaling import reads, writes
from fleetkeel.aws.client import errors, polling
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.group import Group, Instance
from fleetkeel.core.rules import readiness
from fleetkeel.core.rules.sizing import SizeWrite
from fleetkeel.selftest import cleaning
from fleetkeel.selftest.cleaning import GROUP, TAG, TARGET_GROUP, TEMPLATE
from fleetkeel.selftest.probe import Unanswered, remedy
from fleetkeel.selftest.site import Site
from fleetkeel.selftest.turns import Turns

T = TypeVar("T")

WAIT_SECONDS = 240
PROPAGATION_SECONDS = 60
SETTLE_SECONDS = 4
"""How long to wait before we conclude from a read that something has not happened."""
# AWS's errors for a group, template, target group, instance or role that it does not yet know.
_TOO_NEW = ("name not found", "does not exist", "may not be valid", "running state", "assume role")


@dataclass
class Run:
    """What the probes of one run share."""

    aws: Region
    turns: Turns
    site: Site
    launch: int
    id: str = field(default_factory=lambda: secrets.token_hex(3))
    template: str = ""
    made: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By kind, the names of what may exist and has yet to be deleted."""
    _numbers: Iterator[int] = field(default_factory=lambda: count(1))

    def new_name(self) -> str:
        return f"{cleaning.prefix(self.id)}{next(self._numbers)}"


def hook(transition: str, seconds: int = 300) -> Any:
    """One that lets its instance go on by itself, should the run be killed."""
    return {
        "LifecycleHookName": "hold",
        "LifecycleTransition": transition,
        "HeartbeatTimeout": seconds,
        "DefaultResult": "CONTINUE",
    }


class Lab:
    """One probe's share of a run."""

    def __init__(self, run: Run) -> None:
        self.run, self.aws, self.site = run, run.aws, run.site
        self.groups: list[str] = []

    @property
    def launch_template(self) -> Any:
        return {"LaunchTemplateId": self.run.template, "Version": "1"}

    def mixed_policy(self, override: Any = None, **distribution: Any) -> Any:
        overrides = [override or {"InstanceType": self.site.instance_type}]
        template = {"LaunchTemplateSpecification": self.launch_template, "Overrides": overrides}
        return {"LaunchTemplate": template, "InstancesDistribution": distribution}

    def patiently(self, call: Callable[[], T]) -> T:
        """For a call that names something which was made a moment ago."""

        def passes(error: Exception) -> bool:
            return any(phrase in errors.message(error).lower() for phrase in _TOO_NEW)

        return polling.retry(self.aws.clock, PROPAGATION_SECONDS, call, passes)

    def make(self, kind: str, name: str, create: Callable[[], T]) -> T:
        """Notes the name first, since a create whose reply is lost has still happened."""
        was_used = kind in self.run.made
        self.run.made[kind].add(name)
        try:
            return self.patiently(create)
        except errors.AWS_ERRORS as error:
            if not errors.may_have_landed(error):
                self.run.made[kind].discard(name)
                if not was_used and not self.run.made[kind]:
                    del self.run.made[kind]
            raise

    def new_template(self) -> str:
        name = self.run.new_name()
        create = partial(
            self.aws.ec2.create_launch_template,
            LaunchTemplateName=name,
            ClientToken=name,
            LaunchTemplateData={
                "ImageId": self.site.image,
                "InstanceType": self.site.instance_type,  # type: ignore[typeddict-item]
                "MetadataOptions": {"HttpTokens": "required"},
                # A public address is billed, and nothing needs to reach these instances.
                "NetworkInterfaces": [
                    {
                        "DeviceIndex": 0,
                        "AssociatePublicIpAddress": False,
                        "DeleteOnTermination": True,
                    }
                ],
            },
            TagSpecifications=[
                {"ResourceType": "launch-template", "Tags": [{"Key": TAG, "Value": self.run.id}]}
            ],
        )
        return self.make(TEMPLATE, name, create)["LaunchTemplate"]["LaunchTemplateId"]

    def new_target_group(self, vpc: str | None = None) -> str:
        """With no load balancer, so it is free."""
        name = self.run.new_name()
        create = partial(
            self.aws.elbv2.create_target_group,
            Name=name,
            Protocol="HTTP",
            Port=80,
            VpcId=vpc or self.site.vpc,
            TargetType="instance",
            Tags=[{"Key": TAG, "Value": self.run.id}],
        )
        return self.make(TARGET_GROUP, name, create)["TargetGroups"][0]["TargetGroupArn"]

    def new_group(self, **settings: Any) -> str:
        """Empty, and listed by the time that it is returned."""
        name = self.run.new_name()
        tag = {"key": TAG, "value": self.run.id, "propagate_at_launch": True}
        request = {
            "MinSize": 0,
            "MaxSize": 0,
            "VPCZoneIdentifier": self.site.subnet,
            "Tags": [writes.tag_structure(name, tag)],
            **settings,
        }
        if "MixedInstancesPolicy" not in request:
            request.setdefault("LaunchTemplate", self.launch_template)

        def create() -> None:
            try:
                self.aws.autoscaling.create_auto_scaling_group(AutoScalingGroupName=name, **request)
            except errors.AWS_ERRORS as error:
                if errors.code(error) != "AlreadyExists":  # That is our own retry.
                    raise

        self.make(GROUP, name, create)
        self.until(name, "the new group to be listed", lambda _: True)
        self.groups.append(name)
        return name

    def until(self, name: str, what: str, look: Callable[[Group], T | None]) -> T:
        """The first thing that `look` finds in the group. A failed launch ends the wait."""
        group = None
        for polls, group in enumerate(self.aws.groups.watch(name, WAIT_SECONDS), 1):
            if group and (found := look(group)):
                return found
            if group and polls % 5 == 0 and group.launched_capacity < group.desired:
                self._check_launches(group)
        states = readiness.instance_states(group) if group else "The group is not listed."
        raise Unanswered(f"It waited in vain for {what}. {states} Run it again with --only.")

    def _check_launches(self, group: Group) -> None:
        for failure in reads.failed_launches(self.aws, group.name, group.created_at):
            reason = f"A launch failed: {failure.reason}"
            raise Unanswered(f"{reason} {remedy(reason)}")

    def poll(self, what: str, look: Callable[[], T | None], seconds: float = WAIT_SECONDS) -> T:
        for found in polling.poll(self.aws.clock, seconds, lambda _: look()):
            if found:
                return found
        raise Unanswered(f"It waited in vain for {what}. Run it again with --only.")

    def settled(self, name: str) -> Group:
        self.aws.clock.sleep(SETTLE_SECONDS)
        return self.until(name, "the group to be listed", lambda group: group)

    def resize(self, name: str, desired: int) -> None:
        assert self.run.launch, "nothing may be launched without --launch"
        resize = partial(writes.set_sizes, self.aws, name, SizeWrite(0, desired, desired))
        polling.retry(self.aws.clock, PROPAGATION_SECONDS, resize, errors.will_pass)

    def instance(self, name: str, state: str) -> Instance:
        """Waits for one whose state begins so."""

        def look(group: Group) -> Instance | None:
            return next((each for each in group.instances if each.state.startswith(state)), None)

        return self.until(name, f"an instance that is {state}", look)

    def launched(self, state: str = "InService", **settings: Any) -> tuple[str, str]:
        """A new group, and the ID of its one instance once that is in the state."""
        name = self.new_group(**settings)
        self.resize(name, 1)
        return name, self.instance(name, state).id

    def stop_launching(self, name: str) -> None:
        writes.suspend(self.aws, name, ["Launch"])
        self.until(name, "Launch to be suspended", lambda group: "Launch" in group.suspended)

    def discard(self) -> None:
        """Makes room for the next probe's instances. The run's last sweep reports any failure."""
        while self.groups:
            name = self.groups.pop()
            with suppress(*errors.AWS_ERRORS):
                if group := self.aws.groups.read(name):
                    cleaning.dismantle(self.aws, group)
                self.run.made[GROUP].discard(name)
                if group and group.instances:
                    self._await_leaving(name)

    def _await_leaving(self, name: str) -> None:
        for group in self.aws.groups.watch(name, PROPAGATION_SECONDS):
            if not group or not group.staying:
                return
