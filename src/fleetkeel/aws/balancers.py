"""Reads the health of targets in target groups and Classic Load Balancers.

Each call waits for its share of the region's quota, so a read of many can outlast a lease. The
caller's `beat` is run before each, to renew it.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from fleetkeel.aws import subnets
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.group import Group

Beat = Callable[[], None]


def target_health(
    aws: Region, attachments: Mapping[str, str], beat: Beat = lambda: None
) -> dict[str, dict[str, str]]:
    """Attachment -> instance ID -> its state in ELBv2's words.

    VPC Lattice is left out, and so is a load balancer that was deleted while it was attached.
    """
    readers = {"elbv2": _target_group_health, "elb": _classic_health}
    health = {}
    for identifier, kind in attachments.items():
        try:
            if kind in readers:
                _await_turn(aws, beat)
                health[identifier] = readers[kind](aws, identifier)
        except errors.AWS_ERRORS as error:
            if errors.code(error) not in ("TargetGroupNotFound", "LoadBalancerNotFound"):
                raise
    return health


def existing_attachments(aws: Region, group: Group, beat: Beat = lambda: None) -> dict[str, str]:
    return existing(group.attachments, target_health(aws, group.attachments, beat))


def existing(attachments: Mapping[str, str], health: Mapping[str, object]) -> dict[str, str]:
    return {k: kind for k, kind in attachments.items() if k in health or kind == "vpc-lattice"}


def external_target_groups(
    aws: Region, group: Group, beat: Beat = lambda: None, *, max_age: float
) -> dict[str, frozenset[str]]:
    """ARN -> the instances registered there, for each instance target group in the group's VPC."""
    return _search(aws, group, "instance", beat, max_age)


def pod_target_groups(
    aws: Region, group: Group, beat: Beat, *, max_age: float
) -> dict[str, frozenset[str]]:
    """ARN -> the addresses registered there, for each `ip` target group in the group's VPC."""
    return _search(aws, group, "ip", beat, max_age)


def _search(
    aws: Region, group: Group, target_type: str, beat: Beat, max_age: float
) -> dict[str, frozenset[str]]:
    """It costs a call for each, so all moves share one that began at most `max_age` ago."""
    vpc = _vpc(aws, group, beat)

    def search() -> dict[str, frozenset[str]]:
        candidates = dict.fromkeys(_target_groups(aws, vpc, target_type, beat), "elbv2")
        health = target_health(aws, candidates, beat)
        return {arn: frozenset(targets) for arn, targets in health.items()}

    return dict(aws.shared_reads.get((target_type, vpc), search, beat, max_age=max_age))


def _vpc(aws: Region, group: Group, beat: Beat) -> str | None:
    ids = frozenset(group.arguments.get("vpc_zone_identifier") or ())
    return aws.shared_reads.get(("vpc", ids), lambda: subnets.vpc(aws, ids), beat, max_age=math.inf)


def _target_groups(aws: Region, vpc: str | None, target_type: str, beat: Beat) -> list[str]:
    """One is left out only if it is known to be in another VPC."""
    return [
        each["TargetGroupArn"]
        for each in _all_target_groups(aws, beat)
        if each.get("TargetType") == target_type and (not vpc or each.get("VpcId", vpc) == vpc)
    ]


def _all_target_groups(aws: Region, beat: Beat) -> Iterator[Mapping[str, Any]]:
    _await_turn(aws, beat)
    for page in aws.elbv2.get_paginator("describe_target_groups").paginate():
        yield from page["TargetGroups"]
        if page.get("NextMarker"):
            _await_turn(aws, beat)


def _await_turn(aws: Region, beat: Beat) -> None:
    aws.balancer_quota.take()
    beat()


def _target_group_health(aws: Region, arn: str) -> dict[str, str]:
    targets = aws.elbv2.describe_target_health(TargetGroupArn=arn)["TargetHealthDescriptions"]
    return {target["Target"]["Id"]: target["TargetHealth"]["State"] for target in targets}


def _classic_health(aws: Region, name: str) -> dict[str, str]:
    states = aws.elb.describe_instance_health(LoadBalancerName=name)["InstanceStates"]
    return {
        state["InstanceId"]: "healthy" if state["State"] == "InService" else "unhealthy"
        for state in states
    }
