import pytest

from fleetkeel.core.clock import Interrupted
from tests.provider.fleet import Fleet, tag, termination_hook

RICH = {
    "tag": [tag("a")],
    "initial_lifecycle_hook": [termination_hook()],
    "warm_pool": [{}],
    "max_size": 4,
}


def raising(error):
    def callback(_):
        raise error

    return callback


@pytest.mark.parametrize("error", [RuntimeError("a bug"), Interrupted()], ids=["bug", "interrupt"])
@pytest.mark.parametrize(
    "action",
    ["PutLifecycleHook", "UpdateAutoScalingGroup", "PutWarmPool", "CreateAuto*"],
)
def test_a_create_that_stops_anywhere_returns_its_state(fleet, action, error):
    fleet.sandbox.after(action, raising(error))
    assert fleet.try_apply(**RICH).failed
    assert (fleet.state["id"], fleet.driver.tainted) == ("workers", True)
    fleet.driver.tainted = False
    fleet.apply()
    assert (fleet.desired, fleet.tags, list(fleet.hooks)) == (3, {"a": ""}, ["drain"])
    assert fleet.is_settled()


def test_a_ready_group_is_not_tainted_for_a_mark_that_would_not_come_off(fleet):
    fleet.faults.deny("DeleteTags", times=1)
    assert fleet.apply().summaries == ["Access denied"]
    assert fleet.writes_during(fleet.apply) == ["DeleteTags"]


def test_a_group_that_cannot_be_read_after_its_create_is_kept(fleet):
    fleet.sandbox.after("CreateAutoScalingGroup", lambda _: fleet.faults.deny("Describe*"))
    outcome = fleet.try_apply()
    assert "autoscaling:DescribeAutoScalingGroups" in outcome.text
    fleet.faults.clear()
    assert fleet.plan().prior["arn"] == fleet.group["AutoScalingGroupARN"]


def test_a_lost_reply_to_the_create_is_not_taken_for_a_namesake(fleet):
    fleet.faults.lose_reply("CreateAutoScalingGroup")
    fleet.apply()
    assert (fleet.in_service, fleet.tags) == (3, {})


def test_a_namesake_is_never_taken_over(fleet, sandbox):
    fleet.apply()
    other = Fleet(sandbox)
    assert other.try_apply(desired_capacity=9).summaries == ["The name is taken"]
    assert (other.state, fleet.desired) == (None, 3)


def test_a_create_waits_for_a_deleted_namesake_to_go(fleet):
    fleet.apply()
    arn = fleet.state["arn"]
    fleet.by_hand("DeleteAutoScalingGroup", ForceDelete=True)
    assert fleet.apply().summaries == ["The group is gone"]
    assert fleet.state["arn"] != arn


def test_a_recreated_namesake_is_not_our_group(fleet, sandbox):
    fleet.apply()
    saved = fleet.driver.plan(None)
    fleet.by_hand("DeleteAutoScalingGroup", ForceDelete=True)
    fleet.clock.advance(60)
    Fleet(sandbox).apply()
    assert fleet.plan().action == "create"
    assert fleet.writes_during(lambda: fleet.driver.apply_plan(saved)) == []


def test_one_stale_read_does_not_drop_a_new_group(fleet):
    fleet.sandbox.after("CreateAutoScalingGroup", lambda _: fleet.faults.stale_reads(times=2))
    fleet.apply()
    assert fleet.is_settled()


@pytest.mark.parametrize("destroying", [False, True])
def test_another_account_is_an_error_not_a_missing_group(fleet, destroying):
    fleet.apply()
    fleet.configure(assume_role=[{"role_arn": "arn:aws:iam::999999999999:role/elsewhere"}])
    outcome = fleet.driver.apply(None if destroying else fleet.config, refresh=not destroying)
    assert outcome.summaries == ["Wrong AWS account"]
    assert fleet.state is not None


@pytest.mark.parametrize("destroying", [False, True])
def test_another_region_is_an_error_not_a_replacement(fleet, destroying):
    fleet.apply()
    fleet.configure(region="eu-west-1")
    assert fleet.driver.plan(None if destroying else fleet.config).summaries == ["Wrong AWS region"]


def test_a_group_with_its_own_region_ignores_the_providers(fleet):
    fleet.configure(region="eu-west-1")
    fleet.apply(region="us-east-1")
    assert fleet.is_settled()
    assert fleet.plan(region="us-west-2").action == "replace"


def test_access_denied_names_the_action_and_keeps_the_state(fleet):
    fleet.apply()
    before = fleet.state
    fleet.faults.deny("CreateOrUpdateTags")
    outcome = fleet.try_apply(tag=[tag("a")])
    assert outcome.summaries == ["Access denied"]
    assert "may not call autoscaling:CreateOrUpdateTags" in outcome.text
    assert (fleet.state["arn"], fleet.state["tag"]) == (before["arn"], [])


def test_an_entry_put_by_a_failed_apply_is_still_ours_to_remove(fleet):
    fleet.apply()
    fleet.sandbox.after("CreateOrUpdateTags", raising(RuntimeError("a bug")))
    assert fleet.try_apply(tag=[tag("a")]).failed
    fleet.apply(tag=[])
    assert fleet.tags == {}


def test_prevent_destroy_stops_destroys_and_every_kind_of_replacement(fleet):
    fleet.apply(policy={"prevent_destroy": True})
    driver = fleet.driver
    assert driver.plan(None).summaries == ["The group is protected"]
    assert driver.plan(fleet.config, force_replace=True).summaries == ["The group is protected"]
    assert (
        "The group is protected"
        in driver.plan({**fleet.config, "name": "b", "policy": []}).summaries
    )
    driver.tainted = True
    assert fleet.writes_during(lambda: driver.apply(fleet.config)) == []
    assert fleet.in_service == 3


def test_prevent_destroy_is_lifted_by_an_apply(fleet):
    fleet.apply(policy={"prevent_destroy": True})
    fleet.apply(policy={"prevent_destroy": False})
    assert not fleet.driver.destroy().failed
    assert fleet.group is None


def test_prevent_destroy_is_not_armed_by_a_failed_create(fleet):
    fleet.faults.fail_launches("No capacity.")
    assert fleet.try_apply(policy={"prevent_destroy": True}).failed
    fleet.faults.clear()
    fleet.apply()
    assert fleet.driver.destroy().failed


def test_an_imported_group_is_adopted_without_a_write(fleet, sandbox):
    fleet.apply(tag=[tag("a")], initial_lifecycle_hook=[termination_hook()])
    fleet.settle_at(45)
    other = Fleet(sandbox)
    other.config = fleet.config
    other.driver.import_("workers@us-east-1")
    plan = other.plan()
    assert (plan.capacity, plan.planned["desired_capacity"]) == ((45, 45), 45)
    assert "desired_capacity is 3 here and 45 in AWS: shared, so it stays" in plan.text
    assert other.writes_during(lambda: other.driver.apply_plan(plan)) == []
    assert other.is_settled()
    other.apply(desired_capacity=50)
    assert other.desired == 50


@pytest.mark.parametrize(
    ("policy", "ignored_by_terraform"),
    [
        ({"ignore_changes": ["desired_capacity", "initial_lifecycle_hook"]}, []),
        ({}, ["desired_capacity", "target_group_arns"]),
        ({"on_hook_change": "replace"}, []),
    ],
)
def test_after_untaint_the_create_is_finished_whatever_is_ignored(
    fleet, policy, ignored_by_terraform
):
    targets = [fleet.sandbox.target_group()]
    fleet.edit(
        policy,
        desired_capacity=40,
        initial_lifecycle_hook=[termination_hook()],
        target_group_arns=targets,
    )
    fleet.faults.deny("PutLifecycleHook", times=1)
    assert fleet.try_apply().failed
    fleet.driver.tainted = False
    assert not fleet.driver.apply(fleet.config, ignore_changes=ignored_by_terraform).failed
    assert (fleet.desired, [*fleet.hooks], fleet.group["TargetGroupARNs"]) == (
        40,
        ["drain"],
        targets,
    )
    assert fleet.is_settled()


def test_policy_never_comes_from_live_tags_even_under_ignore_changes(fleet):
    fleet.apply(tag=[tag("fleetkeel:prevent_destroy", "true")])
    fleet.untag_by_hand("fleetkeel:prevent_destroy")
    assert not fleet.driver.apply(fleet.config, ignore_changes=["tag"]).failed
    assert fleet.tags == {"fleetkeel:prevent_destroy": "true"}
    assert fleet.driver.destroy().summaries == ["The group is protected"]
