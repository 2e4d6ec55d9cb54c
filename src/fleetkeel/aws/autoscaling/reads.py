"""What DescribeAutoScalingGroups leaves out: hooks, refreshes, failed launches."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from fleetkeel.aws.autoscaling import mapping
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.group import FailedLaunch, Group, Refresh
from fleetkeel.core.schema.group import HOOKS
from fleetkeel.core.values import Values

DETACHED = ("Removing", "Removed")


def hooks(aws: Region, name: str) -> list[Values]:
    reply = aws.autoscaling.describe_lifecycle_hooks(AutoScalingGroupName=name)
    return [mapping.hook(structure) for structure in reply["LifecycleHooks"]]


def with_hooks(aws: Region, group: Group) -> Group:
    if group.hooks is not None:
        return group
    return replace(group, arguments={**group.arguments, HOOKS: hooks(aws, group.name)})


def refresh(aws: Region, name: str, refresh_id: str) -> Refresh | None:
    """None once AWS has forgotten it, after six weeks."""
    return next(_refreshes(aws, name, InstanceRefreshIds=[refresh_id]), None)


def newest_refresh(aws: Region, name: str) -> Refresh | None:
    return next(_refreshes(aws, name), None)


def active_refresh(aws: Region, name: str) -> Refresh | None:
    newest = newest_refresh(aws, name)  # Only one can run at a time.
    return newest if newest and newest.is_active else None


def _refreshes(aws: Region, name: str, **selection: Any) -> Iterator[Refresh]:
    describe = aws.autoscaling.describe_instance_refreshes
    found = _pages(describe, "InstanceRefreshes", AutoScalingGroupName=name, **selection)
    return map(mapping.refresh, found)


def failed_launches(aws: Region, name: str, since: float) -> list[FailedLaunch]:
    """Newest first. `since` is by AWS's clock: use a group's `seen_at`."""
    found = _launches(aws, name, since, {"Name": "Status", "Values": ["Failed", "Cancelled"]})
    failures = (FailedLaunch(e["StartTime"].timestamp(), e.get("StatusMessage", "")) for e in found)
    return sorted(failures, key=lambda failure: -failure.time)


def launched_since(aws: Region, name: str, since: float) -> set[str]:
    """The IDs of instances. A group's description does not say when they were launched."""
    described = " ".join(each["Description"] for each in _launches(aws, name, since))
    return set(re.findall(r"\bi-[0-9a-f]+\b", described))


def _launches(aws: Region, name: str, since: float, *more: Any) -> Iterator[mapping.Structure]:
    start = datetime.fromtimestamp(since, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    pages = aws.autoscaling.get_paginator("describe_scaling_activities").paginate(
        AutoScalingGroupName=name,
        Filters=[{"Name": "StartTimeLowerBound", "Values": [start]}, *more],
    )
    activities = (activity for page in pages for activity in page["Activities"])
    return (each for each in activities if each.get("Description", "").startswith("Launching"))


def attachment_states(aws: Region, name: str) -> dict[str, str]:
    """Identifier -> Adding, Added, InService, Removing or Removed."""
    describe = aws.autoscaling.describe_traffic_sources
    sources = _pages(describe, "TrafficSources", AutoScalingGroupName=name)
    return {source["Identifier"]: source["State"] for source in sources}


def template_versions(aws: Region, template_id: str) -> dict[str, str]:
    """The version numbers that `$Latest` and `$Default` stand for."""
    try:
        reply = aws.ec2.describe_launch_templates(LaunchTemplateIds=[template_id])
    except errors.AWS_ERRORS as error:
        if errors.code(error) != "InvalidLaunchTemplateId.NotFound":
            raise
        return {}  # A deleted template must not block the plan that replaces it.
    return {
        alias: str(number)
        for template in reply["LaunchTemplates"]
        for alias, number in (
            ("$Latest", template["LatestVersionNumber"]),
            ("$Default", template["DefaultVersionNumber"]),
        )
    }


def template_image(aws: Region, specification: mapping.Structure) -> str | None:
    which = {key: value for key, value in specification.items() if key != "Version"}
    reply = aws.ec2.describe_launch_template_versions(
        Versions=[specification.get("Version", "$Default")], **which
    )
    return reply["LaunchTemplateVersions"][0]["LaunchTemplateData"].get("ImageId")


def _pages(describe: Callable[..., Any], key: str, **request: Any) -> Iterator[mapping.Structure]:
    """For the calls that botocore has no paginator for. A short page is not always the last."""
    while True:
        page = describe(**request)
        yield from page[key]
        if not page.get("NextToken"):
            return
        request["NextToken"] = page["NextToken"]
