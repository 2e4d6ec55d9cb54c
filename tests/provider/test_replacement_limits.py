"""No setting, and no route, gets a replacement round a limit."""

import pytest

from fleetkeel.core.values import UNKNOWN
from tests.provider.fleet import LINEAGE, replace, sizes, weighted

LIMIT = {"max_scale_in_percent": 25}
OVER = "Scale-in over the limit"


@pytest.fixture
def limited(fleet):
    """Its size is enforced, so a new group does not take over the live one."""
    fleet.apply(name=None, name_prefix="blue-", policy={**LIMIT, "shared": []})
    return fleet


def in_service(sandbox, name):
    return sum(each["LifecycleState"] == "InService" for each in sandbox.group(name)["Instances"])


def plan_by(route, fleet):
    """A replacement at 3 that the plan lets through, of a group that runs at 24 by the apply."""
    if route != "saved plan":
        fleet.settle_at(24)
    fleet.driver.tainted = route == "taint"
    plan = fleet.driver.plan(fleet.edit(name_prefix="green-"), refresh=route != "-refresh=false")
    fleet.settle_at(24)
    return plan


@pytest.mark.parametrize("creates_first", [True, False])
@pytest.mark.parametrize("route", ["saved plan", "-refresh=false", "taint"])
def test_the_limit_holds_without_a_lineage(limited, route, creates_first):
    old = limited.name
    plan = plan_by(route, limited)
    outcome = limited.driver.apply_plan(plan, create_before_destroy=creates_first)
    assert outcome.summaries[-1] == OVER
    assert limited.try_apply().summaries[-1] == OVER
    assert in_service(limited.sandbox, old) == 24


@pytest.mark.parametrize("cure", [{"desired_capacity": 18}, {"policy": {}}])
def test_the_replacement_finishes_once_it_is_within_the_limit(limited, cure):
    limited.driver.apply_plan(plan_by("saved plan", limited), create_before_destroy=True)
    limited.apply(**cure)
    assert list(sizes(limited.sandbox)) == [limited.name]


def test_a_refused_replacement_does_not_hold_up_a_later_destroy(limited):
    assert limited.driver.apply_plan(plan_by("saved plan", limited)).failed
    assert not limited.driver.apply(None, refresh=False).failed
    assert sizes(limited.sandbox) == {}


def test_an_unknown_size_cannot_be_held_to_the_limit_and_is_refused(limited):
    plan = limited.plan(name_prefix="green-", desired_capacity=UNKNOWN)
    assert (plan.failed, plan.summaries) == (True, ["The size is not known yet"])


def test_a_weight_that_is_added_in_place_is_held_to_the_limit(limited):
    limited.apply(policy=LIMIT)
    limited.settle_at(24)
    plan = limited.plan(**weighted(limited, 8))
    assert (OVER in plan.summaries, "about 24 instances become 3" in plan.text) == (True, True)
    limited.apply(desired_capacity=192)
    limited.clock.advance(300)
    assert limited.in_service == 24


def test_a_weight_is_held_to_the_limit_when_the_fleet_has_grown_since_the_plan(limited):
    plan = limited.plan(**weighted(limited, 8), desired_capacity=24)
    limited.settle_at(20)
    assert limited.driver.apply_plan(plan).summaries[-1] == OVER
    assert limited.in_service == 20


def test_another_kind_of_unit_cannot_be_held_to_the_limit_and_is_refused(limited):
    assert "Different capacity units" in limited.plan(desired_capacity_type="vcpu").summaries


@pytest.mark.parametrize("tainted", [False, True])
@pytest.mark.parametrize("lineage", [LINEAGE, {}])
def test_heavier_weights_in_a_replacement_are_held_to_the_limit(fleet, lineage, tainted):
    fleet.edit({**LIMIT, **lineage}, name=None, name_prefix="blue-", desired_capacity=16)
    fleet.apply(**weighted(fleet, 2))
    old, fleet.driver.tainted = fleet.name, tainted
    outcome = replace(fleet, name_prefix="green-", **weighted(fleet, 8))
    assert (OVER in outcome.summaries, "8 instances become 2" in outcome.text) == (True, True)
    assert in_service(fleet.sandbox, old) == 8


def test_without_a_limit_the_plan_shows_the_instances(fleet):
    fleet.apply(desired_capacity=160, **weighted(fleet, 16))
    assert "about 10 instances become 160" in fleet.plan(**weighted(fleet, None)).text
    assert "about 10 instances become 160" in fleet.plan(name="other").text


@pytest.mark.parametrize("lineage", [LINEAGE, {}])
@pytest.mark.parametrize(
    ("policy", "arguments"),
    [
        ({"min_ready_percent": 0}, {}),
        ({"on_timeout": "warn"}, {"ignore_failed_scaling_activities": True}),
        ({}, {"wait_for_capacity_timeout": "0"}),
    ],
)
def test_the_old_group_stays_however_little_the_create_waits(fleet, lineage, policy, arguments):
    fleet.edit({**policy, **lineage}, name=None, name_prefix="w-", desired_capacity=12)
    fleet.apply(**arguments)
    fleet.clock.advance(60)
    old, start, fleet.driver.tainted = fleet.name, fleet.clock.now(), True
    fleet.faults.fail_launches("No capacity.")
    for outcome in (replace(fleet), replace(fleet)):
        assert (outcome.failed, "No capacity." in outcome.problems[-1].detail) == (True, True)
    assert (in_service(fleet.sandbox, old), fleet.clock.now() - start < 3600) == (12, True)
    fleet.faults.clear()
    fleet.clock.advance(3600)
    assert not replace(fleet).failed
    assert (sizes(fleet.sandbox), fleet.in_service) == ({fleet.name: 12}, 12)


def test_the_limit_holds_if_the_old_group_grows_while_the_new_one_starts(limited):
    old, grow = limited.name, {"AutoScalingGroupName": limited.name, "DesiredCapacity": 24}
    plan = limited.plan(name_prefix="green-", wait_for_capacity_timeout="0")
    limited.sandbox.before(
        "DescribeInstanceRefreshes", lambda _: limited.sandbox.call("SetDesiredCapacity", **grow)
    )
    outcome = limited.driver.apply_plan(plan, create_before_destroy=True)
    assert (outcome.summaries[-1], sizes(limited.sandbox)[old]) == (OVER, 24)


@pytest.mark.parametrize("creates_first", [True, False])
def test_the_limit_holds_if_the_old_group_grows_while_its_warm_pool_goes(limited, creates_first):
    limited.apply(warm_pool=[{"min_size": 1}])
    old, grow = limited.name, {"AutoScalingGroupName": limited.name, "DesiredCapacity": 24}
    plan = limited.plan(name_prefix="green-")
    limited.sandbox.after(
        "DeleteWarmPool", lambda _: limited.sandbox.call("SetDesiredCapacity", **grow)
    )
    outcome = limited.driver.apply_plan(plan, create_before_destroy=creates_first)
    assert (outcome.summaries[-1:], sizes(limited.sandbox).get(old)) == ([OVER], 24)
