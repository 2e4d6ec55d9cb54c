import pytest

from fleetkeel.core.clock import Interrupted
from fleetkeel.sandbox import HookResponder
from tests.provider.fleet import termination_hook


def held_by_hook(fleet):
    events = fleet.sandbox.instance_events
    return {each.instance_id for each in events if each.new_state.endswith("Terminating:Wait")}


def instance_ids(fleet):
    return [each["InstanceId"] for each in fleet.group["Instances"]]


@pytest.mark.parametrize(("force", "hooked"), [(False, 3), (True, 0)])
def test_termination_hooks_run_for_every_instance_unless_forced(fleet, force, hooked):
    fleet.sandbox.switches.turn("forced-delete-skips-hooks")
    HookResponder(fleet.sandbox, delay=90)
    fleet.apply(initial_lifecycle_hook=[termination_hook()], force_delete=force)
    assert fleet.driver.destroy().problems == []
    assert (fleet.group, len(held_by_hook(fleet))) == (None, hooked)


def test_every_blocker_is_listed_before_anything_is_touched(fleet):
    fleet.apply()
    first, second, _ = instance_ids(fleet)
    fleet.by_hand("EnterStandby", InstanceIds=[first], ShouldDecrementDesiredCapacity=True)
    fleet.by_hand("SetInstanceProtection", InstanceIds=[second], ProtectedFromScaleIn=True)
    fleet.by_hand("UpdateAutoScalingGroup", DeletionProtection="prevent-all-deletion")
    fleet.by_hand("SuspendProcesses", ScalingProcesses=["Terminate"])
    fleet.by_hand("StartInstanceRefresh")
    fleet.sandbox.calls.clear()
    outcome = fleet.driver.destroy()
    assert outcome.summaries == ["The destroy may be refused", "The group cannot be destroyed"]
    assert "prevent-all-deletion" in outcome.problems[0].detail
    for blocker in (
        "prevent-all-deletion",
        "Someone else's instance refresh",
        "Terminate process is suspended",
        f"{first} is in Standby",
        f"{second} is protected",
    ):
        assert blocker in outcome.problems[1].detail
    assert fleet.sandbox.writes() == []


def test_force_delete_is_the_consent_that_passes_a_suspension(fleet):
    fleet.apply(suspended_processes=["Terminate"])
    assert fleet.driver.destroy().failed
    fleet.apply(force_delete=True)
    assert not fleet.driver.destroy().failed


def test_the_protection_that_the_resource_sets_is_lifted(fleet):
    fleet.apply(protect_from_scale_in=True, desired_capacity=60)
    assert not fleet.driver.destroy().failed
    assert fleet.group is None


def test_a_missing_permission_is_found_before_the_instances_go(fleet):
    fleet.apply()
    fleet.faults.deny("DeleteAutoScalingGroup")
    assert fleet.driver.destroy().summaries == ["Access denied"]
    assert fleet.in_service == 3


@pytest.mark.parametrize("force_pool", [False, True])
def test_the_warm_pool_goes_first_and_never_grows(fleet, force_pool):
    fleet.apply(max_size=5, warm_pool=[{}], force_delete_warm_pool=force_pool)
    fleet.clock.advance(120)
    assert not fleet.driver.destroy().failed
    launched = {each.instance_id for each in fleet.sandbox.instance_events}
    assert (fleet.group, len(launched)) == (None, 5)


def test_a_warm_pool_is_preserved_by_other_edits_and_removed_with_its_block(fleet):
    fleet.apply(max_size=5, warm_pool=[{"min_size": 1}])
    assert fleet.writes_during(lambda: fleet.apply(default_cooldown=9)) == [
        "UpdateAutoScalingGroup"
    ]
    fleet.apply(warm_pool=[])
    assert "WarmPoolConfiguration" not in fleet.group
    assert fleet.is_settled()


@pytest.mark.parametrize("setting", [{"timeouts": {"delete": "2m"}}, {"policy": {"timeout": "2m"}}])
def test_a_timeout_names_the_hook_and_keeps_the_group_in_state(fleet, setting):
    fleet.apply(initial_lifecycle_hook=[termination_hook()], **setting)
    start = fleet.clock.now()
    assert 'held by lifecycle hook "drain"' in fleet.driver.destroy().text
    assert (fleet.clock.now() - start, fleet.state["id"]) == (120, "workers")
    fleet.clock.advance(3600)
    assert not fleet.driver.destroy().failed


def test_a_scheduled_action_cannot_refill_the_group(fleet):
    fleet.apply()
    refill = {"MinSize": 2, "MaxSize": 5}
    fleet.sandbox.at(4, lambda: fleet.by_hand("UpdateAutoScalingGroup", **refill))
    assert not fleet.driver.destroy().failed


def test_our_own_refresh_is_cancelled(fleet):
    fleet.apply(instance_refresh=[{"strategy": "Rolling"}])
    version = fleet.sandbox.launch_template_version(InstanceType="m5.xlarge")
    fleet.apply(launch_template=[{"id": fleet.sandbox.launch_template(), "version": version}])
    assert not fleet.driver.destroy().failed


def test_an_empty_group_is_destroyed(fleet):
    fleet.apply(min_size=0, desired_capacity=0)
    assert not fleet.driver.destroy().failed
    assert fleet.group is None


def interrupt_the_destroy(fleet):
    def interrupt(_):
        raise Interrupted

    fleet.sandbox.after("UpdateAutoScalingGroup", interrupt)
    assert fleet.driver.destroy().summaries == ["Interrupted"]
    assert fleet.desired == 0


@pytest.mark.parametrize(
    ("policy", "ignored_by_terraform"),
    [
        ({}, []),
        ({}, ["desired_capacity"]),
        ({"ignore_changes": ["desired_capacity"]}, []),
        ({"shared": ["min_size", "max_size", "desired_capacity"]}, []),
    ],
)
def test_a_destroy_that_is_given_up_gives_back_the_sizes(fleet, policy, ignored_by_terraform):
    fleet.apply(policy=policy)
    fleet.settle_at(14)
    interrupt_the_destroy(fleet)
    plan = fleet.driver.plan(fleet.config, ignore_changes=ignored_by_terraform)
    assert plan.capacity == (0, 14)
    assert not fleet.driver.apply_plan(plan).failed
    fleet.clock.advance(60)
    assert (fleet.group["MinSize"], fleet.in_service, fleet.group["MaxSize"]) == (1, 14, 300)
    assert (fleet.tags, fleet.is_settled()) == ({}, True)


@pytest.mark.parametrize(("edit", "size"), [({"desired_capacity": 2}, 2), ({"max_size": 9}, 9)])
def test_an_edit_after_an_interrupted_destroy_holds(fleet, edit, size):
    fleet.apply()
    fleet.settle_at(14)
    interrupt_the_destroy(fleet)
    fleet.apply(**edit)
    assert (fleet.desired, fleet.is_settled()) == (size, True)


def test_a_role_that_may_not_tag_can_still_destroy(fleet):
    fleet.apply()
    fleet.faults.deny("CreateOrUpdateTags")
    assert fleet.driver.destroy().problems == []


def test_a_minimum_of_zero_holds_after_an_interrupted_destroy(fleet):
    fleet.apply(min_size=0)
    fleet.by_hand("UpdateAutoScalingGroup", MinSize=2)
    interrupt_the_destroy(fleet)
    fleet.apply()
    assert (fleet.group["MinSize"], fleet.desired, fleet.is_settled()) == (0, 3, True)
