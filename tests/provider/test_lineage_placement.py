"""Staging and production share an account, and both call their lineage "pool"."""

import pytest

from fleetkeel.core.values import UNKNOWN
from tests.provider.fleet import LINEAGE, Fleet, replace, sizes, tag


def another_vpc(sandbox):
    ec2 = sandbox.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
    return [ec2.create_subnet(VpcId=vpc, CidrBlock="10.9.0.0/24")["Subnet"]["SubnetId"]]


def apart(sandbox, what):
    """The settings of production, and those of staging."""
    return {
        "VPC": lambda: ({}, {"vpc_zone_identifier": another_vpc(sandbox)}),
        "cluster tags": lambda: tuple(
            {
                "tag": [tag(f"kubernetes.io/cluster/{name}", "owned")],
                "policy": {**LINEAGE, "drain_on": []},
            }
            for name in ("prod", "staging")
        ),
        "drain": lambda: tuple(
            {"policy": {**LINEAGE, "drain": name, "drain_on": []}} for name in ("prod", "staging")
        ),
    }[what]()


WAYS = ["VPC", "cluster tags", "drain"]


@pytest.mark.parametrize("what", WAYS)
def test_nothing_crosses_from_one_cluster_to_another(blue, sandbox, what):
    ours, theirs = apart(sandbox, what)
    blue.apply(**ours)
    blue.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[sandbox.target_group()])
    staging = Fleet(sandbox)
    outcome = staging.apply(**{"name": "staging", "policy": LINEAGE, **theirs})
    assert f"{blue.name} (by its {what})" in outcome.text
    assert (staging.desired, staging.group["TargetGroupARNs"]) == (3, [])
    assert blue.driver.destroy().summaries[-1] == "No ready successor"
    assert not replace(blue, name_prefix="green-").failed
    assert sizes(sandbox) == {"staging": 3, blue.name: 20}


@pytest.mark.parametrize("what", [*WAYS, "region"])
def test_a_replacement_cannot_leave_its_cluster(blue, sandbox, what):
    ours, theirs = ({}, {"region": "us-west-2"}) if what == "region" else apart(sandbox, what)
    blue.apply(**ours)
    plan = blue.plan(name_prefix="green-", **theirs)
    assert plan.summaries == ["A successor must be in the same cluster"]
    assert f"differ in their {what}" in plan.text


def test_other_subnets_of_the_same_vpc_are_the_same_cluster(blue, sandbox):
    first, second, _ = sandbox.subnets()
    blue.apply(vpc_zone_identifier=[first])
    assert not replace(blue, name_prefix="green-", vpc_zone_identifier=[second]).failed
    assert sizes(sandbox) == {blue.name: 20}


def test_a_role_that_may_not_read_subnets_is_refused_in_the_plan(blue, sandbox):
    first, second, _ = sandbox.subnets()
    blue.apply(vpc_zone_identifier=[first])
    blue.faults.deny("DescribeSubnets")
    plan = blue.plan(name_prefix="green-", vpc_zone_identifier=[second])
    assert (plan.failed, plan.summaries) == (True, ["Access denied"])
    assert "ec2:DescribeSubnets" in plan.text


def test_a_vpc_that_the_same_apply_creates_is_found_out_in_time(blue, sandbox):
    staging = Fleet(sandbox)
    plan = staging.plan(name="staging", policy=LINEAGE, vpc_zone_identifier=UNKNOWN)
    assert plan.summaries == ["The predecessor is not known yet"]
    config = staging.edit(vpc_zone_identifier=another_vpc(sandbox))
    assert not staging.driver.apply_plan(plan, config).failed
    assert staging.desired == 3
