"""Writes to a group, within AWS's batch limits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from botocore.exceptions import ClientError

from fleetkeel.aws.autoscaling import mapping, reads
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.group import Group
from fleetkeel.core.rules.sizing import SizeWrite
from fleetkeel.core.schema.group import ARGUMENTS
from fleetkeel.core.values import Values

T = TypeVar("T")

TAGS_PER_CALL = 25
ATTACHMENTS_PER_CALL = 10
PROTECTIONS_PER_CALL = 50


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Never an empty batch: to several of AWS's calls an empty list means "all"."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def set_sizes(aws: Region, name: str, sizes: SizeWrite, settings: Values | None = None) -> None:
    """Sent once: a retry could overwrite a newer size, so callers must look again first."""
    given = mapping.to_api(ARGUMENTS, {**sizes._asdict()})
    request = mapping.to_api(ARGUMENTS, settings or {}, clearing=True) | given
    if request:
        aws.autoscaling_once.update_auto_scaling_group(AutoScalingGroupName=name, **request)


def set_desired(aws: Region, name: str, size: int) -> None:
    """As cluster-autoscaler does. It is sent once, like any other size."""
    aws.autoscaling_once.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=size)


def terminate(aws: Region, name: str, instance_ids: Sequence[str], *, decrement: bool) -> None:
    """Sent once: were a decrement repeated, AWS would pick an undrained instance to match it."""
    aws.autoscaling_once.terminate_instance_in_auto_scaling_group(
        AutoScalingGroupName=name,
        InstanceIds=instance_ids,
        ShouldDecrementDesiredCapacity=decrement,
    )


def terminate_one(aws: Region, instance_id: str, *, decrement: bool) -> None:
    """As cluster-autoscaler does."""
    aws.autoscaling_once.terminate_instance_in_auto_scaling_group(
        InstanceId=instance_id, ShouldDecrementDesiredCapacity=decrement
    )


def put_warm_pool(aws: Region, name: str, pool: Values) -> None:
    request = mapping.to_api(ARGUMENTS["warm_pool"].fields, pool, clearing=True)
    aws.autoscaling.put_warm_pool(AutoScalingGroupName=name, **request)


def tag_structure(name: str, tag: Values) -> Any:
    structure = mapping.to_api(ARGUMENTS["tag"].fields, tag, clearing=True)
    return {"ResourceId": name, "ResourceType": "auto-scaling-group", **structure}


def put_tags(aws: Region, name: str, tags: Iterable[Values]) -> None:
    """Each tag has a key, a value and propagate_at_launch."""
    for batch in batches(tags, TAGS_PER_CALL):
        aws.autoscaling.create_or_update_tags(Tags=[tag_structure(name, tag) for tag in batch])


def put_mark(aws: Region, name: str, key: str, value: str) -> None:
    put_tags(aws, name, [{"key": key, "value": value, "propagate_at_launch": False}])


def delete_tags(aws: Region, name: str, keys: Iterable[str]) -> None:
    for batch in batches(keys, TAGS_PER_CALL):
        aws.autoscaling.delete_tags(Tags=[tag_structure(name, {"key": key}) for key in batch])


def suspend(aws: Region, name: str, processes: Iterable[str]) -> None:
    if listed := sorted(processes):
        aws.autoscaling.suspend_processes(AutoScalingGroupName=name, ScalingProcesses=listed)


def resume(aws: Region, name: str, processes: Iterable[str]) -> None:
    if listed := sorted(processes):
        aws.autoscaling.resume_processes(AutoScalingGroupName=name, ScalingProcesses=listed)


def attach(aws: Region, name: str, attachments: Mapping[str, str]) -> None:
    """By the older calls where it can: `aws_autoscaling_attachment` can only detach from those."""
    by_kind: dict[str, list[str]] = {}
    for identifier, kind in attachments.items():
        by_kind.setdefault(kind, []).append(identifier)
    for batch in batches(by_kind.pop("elbv2", ()), ATTACHMENTS_PER_CALL):
        aws.autoscaling.attach_load_balancer_target_groups(
            AutoScalingGroupName=name, TargetGroupARNs=batch
        )
    for batch in batches(by_kind.pop("elb", ()), ATTACHMENTS_PER_CALL):
        aws.autoscaling.attach_load_balancers(AutoScalingGroupName=name, LoadBalancerNames=batch)
    attach_sources(aws, name, {each: kind for kind, rest in by_kind.items() for each in rest})


def attach_sources(aws: Region, name: str, attachments: Mapping[str, str]) -> None:
    for batch in batches(attachments.items(), ATTACHMENTS_PER_CALL):
        aws.autoscaling.attach_traffic_sources(
            AutoScalingGroupName=name,
            TrafficSources=[{"Identifier": each, "Type": kind} for each, kind in batch],
        )


def detach(aws: Region, group: Group, identifiers: Iterable[str]) -> None:
    """By the newer call, since the older ones cannot detach what it attached."""
    attached = [each for each in identifiers if each in group.attachments]
    try:
        for batch in batches(attached, ATTACHMENTS_PER_CALL):
            aws.autoscaling.detach_traffic_sources(
                AutoScalingGroupName=group.name,
                TrafficSources=[
                    {"Identifier": each, "Type": group.attachments[each]} for each in batch
                ],
            )
    except ClientError as error:
        if errors.code(error) != "ValidationError":
            raise
        # One that is already detached, by someone else or by a lost reply, fails its whole batch.
        states = reads.attachment_states(aws, group.name)
        left = [each for each in attached if states.get(each) not in (None, *reads.DETACHED)]
        if left == attached:
            raise
        detach(aws, group, left)


def unprotect(aws: Region, name: str, instance_ids: Iterable[str]) -> None:
    for batch in batches(instance_ids, PROTECTIONS_PER_CALL):
        aws.autoscaling.set_instance_protection(
            AutoScalingGroupName=name, InstanceIds=batch, ProtectedFromScaleIn=False
        )
