"""Reads which image a launch template, a parameter or an instance has, and since when."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region

_BY_PARAMETER = "resolve:ssm:"
_VALUES_PER_FILTER = 200


def parameter_of(aws: Region, template_id: str, version: str) -> str | None:
    """The name of the parameter from which that version takes its image, if it does."""
    try:
        image = reads.template_image(aws, {"LaunchTemplateId": template_id, "Version": version})
    except errors.AWS_ERRORS as error:
        if not errors.code(error).endswith("NotFound"):
            raise
        return None  # A deleted template must not block the plan that replaces it.
    return image.removeprefix(_BY_PARAMETER) if image and image.startswith(_BY_PARAMETER) else None


def resolve(aws: Region, parameter: str) -> str | None:
    found = aws.ssm.get_parameters(Names=[parameter])["Parameters"]
    return str(found[0]["Value"]) if found else None


def of_instances(aws: Region, instance_ids: Sequence[str]) -> dict[str, str]:
    return {each["InstanceId"]: each["ImageId"] for each in _described(aws, instance_ids)}


def launch_times(aws: Region, instance_ids: Sequence[str]) -> dict[str, float]:
    found = _described(aws, instance_ids)
    return {each["InstanceId"]: each["LaunchTime"].timestamp() for each in found}


def _described(aws: Region, instance_ids: Sequence[str]) -> Iterator[Mapping[str, Any]]:
    """By a filter, which passes over an instance that EC2 does not list yet."""
    for start in range(0, len(instance_ids), _VALUES_PER_FILTER):
        ids = instance_ids[start : start + _VALUES_PER_FILTER]
        pages = aws.ec2.get_paginator("describe_instances").paginate(
            Filters=[{"Name": "instance-id", "Values": ids}]
        )
        for page in pages:
            for reservation in page["Reservations"]:
                yield from reservation["Instances"]
