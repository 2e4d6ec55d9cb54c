"""Putting lifecycle hooks."""

from functools import partial
from typing import Any

from fleetkeel.aws.autoscaling import reads
from fleetkeel.core.model.group import Group
from fleetkeel.core.schema.group import LAUNCHING
from fleetkeel.core.values import Values
from fleetkeel.selftest.lab import Lab, hook
from fleetkeel.selftest.probe import Answer, Probes, Unanswered, acceptance

PROBES = Probes()

TRIES = 3


def _put(lab: Lab, name: str, **request: Any) -> None:
    lab.patiently(
        lambda: lab.aws.autoscaling.put_lifecycle_hook(AutoScalingGroupName=name, **request)
    )


@PROBES.add("empty-hook-target-refused", "Does a new hook take an empty notification target?")
def _empty_target(lab: Lab) -> Answer:
    name = lab.new_group()
    return acceptance(partial(_put, lab, name, **hook(LAUNCHING), NotificationTargetARN=""))


@PROBES.add("hook-update-resets", "Does an update of a hook keep the fields that it omits?")
def _keeps_fields(lab: Lab) -> Answer:
    def updated() -> Values | None:
        found = reads.hooks(lab.aws, name)
        return next((each for each in found if each.get("notification_metadata") == "new"), None)

    name, request = lab.new_group(), hook(LAUNCHING, 60)
    _put(lab, name, **request)
    del request["HeartbeatTimeout"]
    _put(lab, name, **request, NotificationMetadata="new")
    seconds = lab.poll("the update to show", updated)["heartbeat_timeout"]
    return Answer(seconds == 60, f"A timeout of 60 s, left out, was then {seconds} s.")


@PROBES.add(
    "hooks-catch-booting-instances",
    "Does a launch hook catch an instance that was launched before the hook was put?",
    expected=False,
    instances=1,
)
def _catches(lab: Lab) -> Answer:
    def fate(group: Group) -> str | None:
        return next((each.state for each in group.instances if each.state != "Pending"), None)

    # An instance can be in service within seconds, which is too late to test the hook.
    for _ in range(TRIES):
        name, _ = lab.launched(state="")
        _put(lab, name, **hook(LAUNCHING))
        group = lab.aws.groups.read(name)
        if group and any(each.is_starting for each in group.instances):
            state = lab.until(name, "the instance to boot", fate)
            return Answer(state != "InService", f"It went from Pending to {state}.")
        lab.discard()
    raise Unanswered("Each instance was in service before its hook. Run it again with --only.")
