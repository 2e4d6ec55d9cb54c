import pytest

from devtools.demo.stage import fewest_in_service
from fleetkeel.core.values import UNKNOWN
from tests.provider.fleet import LINEAGE, Fleet, replace, sizes, tag, termination_hook

MARKS = ["fleetkeel:lineage", "fleetkeel:member"]


def test_the_plan_names_the_live_size_and_the_entries_that_would_be_lost(fleet):
    fleet.apply(tag=[tag("ours")])
    fleet.settle_at(45)
    fleet.tag_by_hand("theirs")
    transition = "autoscaling:EC2_INSTANCE_TERMINATING"
    fleet.by_hand("PutLifecycleHook", LifecycleHookName="drain", LifecycleTransition=transition)
    plan = fleet.plan(name="other")
    assert (plan.action, plan.capacity) == ("replace", (45, UNKNOWN))
    assert (
        "has a live capacity of 45. The new group starts at 3, and is then brought to 45"
        in plan.text
    )
    assert 'lost: lifecycle hook "drain", tag "theirs".' in plan.text


@pytest.mark.parametrize(
    ("before", "edit", "error"),
    [
        ({"on_timeout": "warn"}, {"name": "other"}, "Unsafe replacement"),
        ({}, {"name": "other", "policy": LINEAGE}, "Lineage changes in a replacement"),
        (LINEAGE, {}, "A successor needs another name"),
        (
            {"max_scale_in_percent": 50},
            {"name": "other", "max_size": 9},
            "Scale-in over the limit",
        ),
    ],
)
def test_a_replacement_that_would_lose_the_fleet_is_a_plan_error(fleet, before, edit, error):
    fleet.apply(policy=before)
    fleet.settle_at(45)
    assert fleet.driver.plan(fleet.edit(**edit), force_replace=True).summaries == [error]


def test_a_successor_inherits_the_size_and_attachments_before_the_old_group_goes(blue):
    target, old, start = blue.sandbox.target_group(), blue.name, blue.clock.now()
    blue.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[target])
    outcome = replace(blue, name_prefix="green-")
    assert not outcome.failed, outcome.text
    assert (blue.desired, blue.group["TargetGroupARNs"]) == (20, [target])
    assert (blue.sandbox.group(old), sorted(blue.tags)) == (None, MARKS)
    assert fewest_in_service(blue.sandbox, start) >= 20
    assert blue.is_settled()


def test_the_old_group_stays_while_the_successors_targets_are_unhealthy(blue):
    target, old = blue.sandbox.target_group(), blue.name
    blue.apply(policy={**LINEAGE, "timeout": "5m"}, target_group_arns=[target])
    blue.faults.unhealthy_targets(target)
    outcome = replace(blue, name_prefix="green-")
    assert outcome.failed
    assert "Group is not ready" in outcome.text
    assert f"{target}: 20 unhealthy" in outcome.text
    assert len(blue.sandbox.group(old)["Instances"]) == 20


@pytest.mark.parametrize("impatience", [{}, {"wait_for_capacity_timeout": "0"}])
def test_a_create_lasts_until_it_serves_what_it_inherits(blue, sandbox, impatience):
    """Terraform removes the old group's attachment resources as soon as it returns."""
    target = sandbox.target_group()
    blue.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[target])
    blue.clock.advance(120)
    Fleet(sandbox).apply(name="green", policy=LINEAGE, **impatience)
    assert len(sandbox.healthy_targets(target)) == 40


def test_a_create_fails_if_what_it_inherits_never_finds_it_healthy(blue, sandbox):
    target = sandbox.target_group()
    blue.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[target])
    blue.clock.advance(120)
    blue.faults.unhealthy_targets(target, group="green")
    outcome = Fleet(sandbox).try_apply(name="green", policy=LINEAGE)
    assert "Timed out waiting for targets" in outcome.summaries
    assert len(sandbox.healthy_targets(target)) == 20


def test_a_member_too_small_starts_within_its_bounds_and_the_old_group_stays(blue, sandbox):
    green = Fleet(sandbox)
    outcome = green.apply(name="green", policy=LINEAGE, max_size=10)
    assert f"The new group cannot take over from {blue.name}" in outcome.summaries
    assert "The destroy needs a successor" in blue.driver.plan(None).summaries
    assert blue.driver.destroy().summaries[-1] == "Maximum is too small"
    assert (green.desired, blue.desired) == (10, 20)


def test_after_a_failed_create_the_healthy_group_is_the_predecessor(blue):
    start = blue.clock.now()
    blue.faults.fail_launches("No capacity.")
    assert replace(blue, name_prefix="green-").failed
    blue.faults.clear()
    blue.clock.advance(300)
    outcome = replace(blue)
    assert not outcome.failed, outcome.text
    groups = blue.sandbox.call("DescribeAutoScalingGroups")["AutoScalingGroups"]
    assert [(each["AutoScalingGroupName"], each["DesiredCapacity"]) for each in groups] == [
        (blue.name, 20)
    ]
    assert fewest_in_service(blue.sandbox, start) >= 20


@pytest.mark.parametrize("removed", ["blue", "green"])
def test_either_member_can_go_and_the_other_is_topped_up(blue, sandbox, removed):
    green = Fleet(sandbox)
    green.apply(name="green", policy=LINEAGE)
    assert green.desired == 20
    going, staying = (blue, green) if removed == "blue" else (green, blue)
    staying.settle_at(5)
    start = blue.clock.now()
    assert not going.driver.destroy().failed
    assert staying.in_service == 20
    assert fewest_in_service(sandbox, start) >= 20


def test_the_last_member_refuses_to_go_unless_it_is_a_teardown(blue, monkeypatch):
    assert "FLEETKEEL_TEARDOWN=1" in blue.driver.destroy().text
    assert (blue.in_service, sorted(blue.tags)) == (20, MARKS)
    monkeypatch.setenv("FLEETKEEL_TEARDOWN", "1")
    assert not blue.driver.destroy().failed


def test_an_ambiguous_lineage_is_a_plan_error(blue, sandbox):
    stranger = Fleet(sandbox)
    stranger.apply(name="green")
    stranger.apply(policy=LINEAGE)
    assert Fleet(sandbox).plan(name="third", policy=LINEAGE).summaries == ["Ambiguous lineage"]


def test_a_deleted_target_group_is_not_inherited(blue):
    target = blue.sandbox.target_group()
    blue.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[target])
    blue.sandbox.client("elbv2").delete_target_group(TargetGroupArn=target)
    assert not replace(blue, name_prefix="green-").failed
    assert blue.group["TargetGroupARNs"] == []


def test_a_replacement_that_destroys_first_still_waits_for_a_successor(blue):
    assert blue.try_apply(name_prefix="green-").summaries[-1] == "No ready successor"
    assert blue.in_service == 20
    blue.driver.tainted = True
    for _ in range(2):  # The second time, from what the first refusal has stored.
        assert blue.try_apply().summaries[-1] == "No ready successor"


def test_a_refused_replacement_forgets_nothing(fleet):
    fleet.apply(tag=[tag("ours")])
    fleet.by_hand("SuspendProcesses", ScalingProcesses=["Terminate"])
    assert fleet.try_apply(name="other").failed
    fleet.apply(name="workers", tag=[])
    assert fleet.tags == {}


def test_a_protected_group_survives_a_taint_and_goes_on_as_before(fleet):
    policy = {"prevent_destroy": True, "ignore_changes": ['tag["Cost Centre"]']}
    fleet.apply(policy=policy, tag=[tag("ours")], initial_lifecycle_hook=[termination_hook()])
    fleet.settle_at(45)
    fleet.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[fleet.sandbox.target_group()])
    fleet.sandbox.calls.clear()
    fleet.driver.tainted = True
    for _ in range(2):
        assert "prevent_destroy" in fleet.try_apply().text
    fleet.driver.tainted = False
    fleet.apply()
    assert (fleet.sandbox.writes(), fleet.is_settled()) == ([], True)


def test_a_size_under_ignore_changes_is_not_taken_for_the_new_groups(fleet):
    fleet.apply()
    fleet.settle_at(45)
    driver, ignoring = Fleet(fleet.sandbox).driver, {"ignore_changes": ["desired_capacity"]}
    driver.import_("workers")
    assert not driver.apply(fleet.config, **ignoring).failed
    plan = driver.plan(fleet.edit(name="other", max_size=30), **ignoring)
    assert (plan.capacity, "starts at its configured size" in plan.text) == ((45, UNKNOWN), True)


def test_the_way_back_from_an_unfinished_replacement_is_to_revert_it(blue, sandbox):
    start = blue.clock.now()
    blue.faults.deny("SuspendProcesses")
    assert replace(blue, name_prefix="green-").summaries[-1] == "Access denied"
    assert list(sizes(sandbox).values()) == [20, 20]
    blue.faults.clear()
    outcome = replace(blue, name_prefix="blue-")
    assert not outcome.failed, outcome.text
    assert (sizes(sandbox), sorted(blue.tags)) == ({blue.name: 20}, MARKS)
    assert fewest_in_service(sandbox, start) >= 20


def test_a_revert_inherits_from_the_member_that_has_the_attachments_by_now(blue, sandbox):
    old, target = blue.name, sandbox.target_group()
    blue.faults.deny("SuspendProcesses")
    assert replace(blue, name_prefix="green-").failed
    blue.faults.clear()
    blue.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[target])
    sandbox.call("SetDesiredCapacity", AutoScalingGroupName=old, DesiredCapacity=25)
    assert not replace(blue, name_prefix="blue-").failed
    assert (sizes(sandbox), blue.group["TargetGroupARNs"]) == ({blue.name: 25}, [target])


def test_two_members_that_are_removed_in_turn_add_up(blue, sandbox):
    second, third = Fleet(sandbox), Fleet(sandbox)
    second.apply(name="second", policy=LINEAGE)
    third.apply(name="third", policy=LINEAGE)
    for going in (blue, second):
        assert not going.driver.destroy().failed
    assert (sizes(sandbox), sorted(third.tags)) == ({"third": 40}, MARKS)


def test_a_missing_permission_to_delete_is_found_before_the_handover(blue, sandbox):
    Fleet(sandbox).apply(name="green", policy=LINEAGE)
    blue.faults.deny("DeleteAutoScalingGroup")
    assert blue.driver.destroy().summaries[-1] == "Access denied"
    assert (blue.in_service, sorted(blue.tags)) == (20, MARKS)


def test_a_removal_ends_soon_after_its_successors_create_has_failed(blue, sandbox):
    blue.faults.fail_launches("No capacity.")
    assert Fleet(sandbox).try_apply(name="green", policy=LINEAGE).failed
    start = blue.clock.now()
    error = blue.driver.destroy().problems[-1]
    assert 'The create of "green" failed: A launch failed.' in error.detail
    assert "No capacity." in error.detail
    assert (blue.clock.now() - start < 200, blue.in_service) == (True, 20)
