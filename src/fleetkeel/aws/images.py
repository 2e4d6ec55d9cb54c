"""Reads which image a launch template, a parameter or an instance has."""

from collections.abc import Sequence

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
    """By a filter, which passes over an instance that EC2 does not list yet."""
    return {
        instance["InstanceId"]: instance["ImageId"]
        for start in range(0, len(instance_ids), _VALUES_PER_FILTER)
        for page in aws.ec2.get_paginator("describe_instances").paginate(
            Filters=[
                {"Name": "instance-id", "Values": instance_ids[start : start + _VALUES_PER_FILTER]}
            ]
        )
        for reservation in page["Reservations"]
        for instance in reservation["Instances"]
    }
