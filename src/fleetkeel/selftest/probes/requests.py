"""Requests that Fleetkeel sends and hashicorp/aws never does.

docs/contributing/inside-the-provider.md lists them, under "Requests".
"""

from collections.abc import Callable
from functools import partial

from fleetkeel.aws.autoscaling import writes
from fleetkeel.core.model.group import Group
from fleetkeel.selftest.lab import Lab
from fleetkeel.selftest.probe import Answer, Probes, acceptance

PROBES = Probes()

SHOW_SECONDS = 60


def _effect(
    lab: Lab, name: str, call: Callable[[], object], shows: Callable[[Group], bool]
) -> Answer:
    """AWS accepts some requests and then ignores them."""
    if not (answer := acceptance(call)).yes:
        return answer
    if any(group and shows(group) for group in lab.aws.groups.watch(name, SHOW_SECONDS)):
        return Answer(True, "AWS accepted it, and the group shows it.")
    return Answer(False, f"AWS accepted it, but the group did not show it in {SHOW_SECONDS} s.")


@PROBES.add("zeros", "Can a group be created with a cooldown and a warm-up of 0?")
def _zeros(lab: Lab) -> Answer:
    answer = acceptance(partial(lab.new_group, DefaultCooldown=0, DefaultInstanceWarmup=0))
    if not answer.yes:
        return answer
    found = lab.settled(lab.groups[-1]).arguments
    values = [found.get("default_cooldown"), found.get("default_instance_warmup")]
    return Answer(values == [0, 0], f"The group has {values[0]} and {values[1]}.")


@PROBES.add("cleared-warm-up", "Does a default warm-up of -1 clear the setting?")
def _cleared_warmup(lab: Lab) -> Answer:
    name, update = (
        lab.new_group(DefaultInstanceWarmup=30),
        lab.aws.autoscaling.update_auto_scaling_group,
    )
    clear = partial(update, AutoScalingGroupName=name, DefaultInstanceWarmup=-1)
    return _effect(lab, name, clear, lambda g: g.arguments.get("default_instance_warmup") is None)


@PROBES.add("tag-deleted-by-key", "Can a tag be deleted by its key alone?")
def _deleted_by_key(lab: Lab) -> Answer:
    name = lab.new_group()
    writes.put_mark(lab.aws, name, "probe", "value")
    lab.until(name, "the tag to show", lambda group: "probe" in group.tags)
    delete = partial(writes.delete_tags, lab.aws, name, ["probe"])
    return _effect(lab, name, delete, lambda group: "probe" not in group.tags)


@PROBES.add(
    "detached-as-traffic-source",
    "Does DetachTrafficSources detach a target group that the older call attached?",
)
def _detached(lab: Lab) -> Answer:
    name, arn = lab.new_group(), lab.new_target_group()
    lab.patiently(partial(writes.attach, lab.aws, name, {arn: "elbv2"}))
    attached = lab.until(name, "the attachment", lambda g: g if arn in g.attachments else None)
    detach = partial(writes.detach, lab.aws, attached, [arn])
    return _effect(lab, name, detach, lambda group: arn not in group.attachments)
