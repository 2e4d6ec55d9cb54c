"""The calls with which a shift sizes groups and removes instances."""

from collections.abc import Sequence
from typing import Any

from botocore.exceptions import ClientError

from fleetkeel.aws import errors, reads
from fleetkeel.aws.region import Region
from fleetkeel.aws.writes import batches

TERMINATIONS_PER_CALL = 100
_TAG_READS_PER_CALL = 20
_SIZES = {"min": "MinSize", "max": "MaxSize", "desired": "DesiredCapacity"}
# Put on their target groups by the AWS Load Balancer Controller and the cloud controller.
_CONTROLLER_TAGS = ("elbv2.k8s.aws/cluster", "kubernetes.io/service-name")


def resize(aws: Region, name: str, **sizes: int) -> None:
    """Sets any of `min`, `max` and `desired`. A retry could overwrite a newer size, so: once."""
    request: dict[str, Any] = {_SIZES[which]: size for which, size in sizes.items()}
    aws.autoscaling_once.update_auto_scaling_group(AutoScalingGroupName=name, **request)


def terminate(aws: Region, name: str, instance_ids: Sequence[str]) -> None:
    """For a group whose launches are suspended.

    There is no decrement: were one ever repeated, AWS would pick an undrained instance to match it.
    """
    aws.autoscaling_once.terminate_instance_in_auto_scaling_group(
        AutoScalingGroupName=name, InstanceIds=instance_ids, ShouldDecrementDesiredCapacity=False
    )


def was_turned_away(error: Exception) -> bool:
    """Whether a failed write is sure to have had no effect."""
    if not isinstance(error, ClientError):
        return False
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500) < 500


def remaining_target_health(aws: Region, arns: Sequence[str]) -> dict[str, dict[str, str]]:
    """Leaves out target groups that have been deleted, as they are with their Service."""
    health = {}
    for arn in arns:
        try:
            health.update(reads.target_health(aws, {arn: "elbv2"}))
        except ClientError as error:
            if errors.code(error) != "TargetGroupNotFound":
                raise
    return health


def kubernetes_target_groups(aws: Region) -> list[str]:
    """Those in which a Kubernetes controller registers nodes, unknown to Auto Scaling."""
    of_instances = [
        group["TargetGroupArn"]
        for page in aws.elbv2.get_paginator("describe_target_groups").paginate()
        for group in page["TargetGroups"]
        if group.get("TargetType") == "instance"
    ]
    return [
        described["ResourceArn"]
        for batch in batches(of_instances, _TAG_READS_PER_CALL)
        for described in aws.elbv2.describe_tags(ResourceArns=batch)["TagDescriptions"]
        if any(tag["Key"] in _CONTROLLER_TAGS for tag in described.get("Tags", ()))
    ]
