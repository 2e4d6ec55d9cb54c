"""One lineage on three groups, one for each zone, that run at 4, 9 and 6."""

from unittest.mock import patch

import pytest

from fleetkeel.provider.run import Run
from tests.provider.fleet import LINEAGE, Fleet, replace, sizes

SIZES = (4, 9, 6)


def member(sandbox, subnets, prefix):
    fleet = Fleet(sandbox)
    fleet.edit(LINEAGE, name=None, name_prefix=prefix, desired_capacity=1)
    fleet.edit(vpc_zone_identifier=subnets)
    return fleet


def create_together(fleets):
    """In one apply, so by one provider process."""
    run = Run()
    with patch("devtools.driver.Run", lambda: run):
        for fleet in fleets:
            fleet.apply()


@pytest.fixture(params=["together", "one by one"])
def zonal(request, sandbox):
    fleets = [member(sandbox, [subnet], f"z{n}-") for n, subnet in enumerate(sandbox.subnets())]
    if request.param == "together":
        create_together(fleets)
    else:
        for fleet in fleets:
            fleet.apply()
    for fleet, size in zip(fleets, SIZES, strict=True):
        fleet.settle_at(size)
    return fleets


def by_name(fleets):
    return {fleet.name: size for fleet, size in zip(fleets, SIZES, strict=True)}


def test_groups_that_are_created_together_inherit_nothing_from_one_another(sandbox):
    first, second = (member(sandbox, [subnet], "z-") for subnet in sandbox.subnets()[:2])
    first.edit(desired_capacity=5, target_group_arns=[sandbox.target_group()])
    create_together([first, second])
    assert (second.desired, second.group["TargetGroupARNs"]) == (1, [])


def test_each_replacement_succeeds_its_own(zonal, sandbox):
    for number, fleet in enumerate(zonal):
        outcome = replace(fleet, name_prefix=f"new{number}-")
        assert not outcome.failed, outcome.text
    assert sizes(sandbox) == by_name(zonal)


def test_a_renamed_key_waits_for_the_successor_in_its_own_zone(zonal, sandbox):
    old = zonal[1]
    new = member(sandbox, old.config["vpc_zone_identifier"], "renamed-")
    sandbox.at(60, lambda: new.apply(wait_for_capacity_timeout="0"))
    assert not old.driver.destroy().failed
    assert sizes(sandbox) == by_name([zonal[0], new, zonal[2]])
    assert sorted(new.tags) == ["fleetkeel:lineage", "fleetkeel:member"]


def test_a_successor_that_failed_is_not_passed_over_for_another_zone(zonal, sandbox):
    old = zonal[1]
    sandbox.faults.fail_launches("No capacity.")
    assert member(sandbox, old.config["vpc_zone_identifier"], "renamed-").try_apply().failed
    sandbox.faults.clear()
    assert old.driver.destroy().summaries[-1] == "No ready successor"
    assert [each.desired for each in zonal] == list(SIZES)


def test_a_zone_that_is_removed_hands_over_to_another(zonal, sandbox):
    assert not zonal[1].driver.destroy().failed
    assert sizes(sandbox) == {zonal[0].name: 4, zonal[2].name: 9}


def test_a_new_subnet_in_the_same_zone_succeeds_that_zones_group(zonal, sandbox):
    ec2, old = sandbox.client("ec2"), zonal[1]
    (subnet,) = ec2.describe_subnets(SubnetIds=old.config["vpc_zone_identifier"])["Subnets"]
    place = {name: subnet[name] for name in ("VpcId", "AvailabilityZone")}
    added = ec2.create_subnet(**place, CidrBlock="172.31.240.0/24")["Subnet"]["SubnetId"]
    assert not replace(old, name_prefix="new-", vpc_zone_identifier=[added]).failed
    assert sizes(sandbox) == by_name(zonal)


def test_a_replacement_in_another_zone_is_refused(zonal):
    plan = zonal[0].plan(
        name_prefix="new-", vpc_zone_identifier=zonal[1].config["vpc_zone_identifier"]
    )
    assert plan.summaries == ["A successor must share a zone"]


def test_a_group_in_a_new_zone_starts_at_its_configured_size(sandbox):
    *running, added = (member(sandbox, [subnet], "z-") for subnet in sandbox.subnets())
    for fleet in running:
        fleet.apply()
        fleet.settle_at(8)
    assert (added.apply().problems, added.desired) == ([], 1)
