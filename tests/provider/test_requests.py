"""Requests that AWS is known to refuse or to ignore, and replies that come late."""

import pytest

from fleetkeel.sandbox import HookResponder
from tests.provider.fleet import Fleet, launch_hook, mixed, termination_hook

NEEDS = [{"vcpu_count": [{"min": 2, "max": 2}], "memory_mib": [{"min": 1024}]}]
INTERNAL = "RemoveFromLoadBalancerLowPriority"
QUEUE = {
    "notification_target_arn": "arn:aws:sqs:us-east-1:123456789012:boot",
    "role_arn": "arn:aws:iam::123456789012:role/boot",
}


def sent(fleet, action):
    return [call.params for call in fleet.sandbox.writes() if call.action == action]


def with_base(fleet, base):
    edits = mixed(fleet, instance_type="m5.large")
    edits["mixed_instances_policy"][0]["instances_distribution"] = [
        {"on_demand_base_capacity": base}
    ]
    return edits


def test_a_group_is_created_empty_with_room_for_its_on_demand_base(fleet):
    fleet.apply(**with_base(fleet, 2), initial_lifecycle_hook=[termination_hook()])
    (create,) = sent(fleet, "CreateAutoScalingGroup")
    assert (create["MinSize"], create["MaxSize"], fleet.in_service) == (0, 2, 3)
    launches = [each for each in fleet.sandbox.instance_events if each.old_state is None]
    assert [list(each.hooks) for each in launches] == [["drain"]] * 3


@pytest.mark.parametrize("policy", [{}, {"lineage": "pool"}])
def test_a_group_with_a_base_is_replaced_even_if_no_maximum_may_go_below_it(fleet, policy):
    fleet.sandbox.switches.turn("resize-below-base-refused")
    fleet.apply(**with_base(fleet, 2), name="blue", policy=policy)
    outcome = fleet.driver.apply(fleet.edit(name="green"), create_before_destroy=True)
    assert not outcome.failed, outcome.text
    assert (fleet.sandbox.group("blue"), fleet.in_service) == (None, 3)


@pytest.mark.parametrize("unit", ["units", None])
def test_sizes_in_instances_are_not_read_as_vcpus(fleet, unit):
    requiring = mixed(fleet, instance_requirements=NEEDS)
    fleet.apply(**requiring, desired_capacity_type="vcpu", desired_capacity=64)
    fleet.apply(desired_capacity_type=unit, desired_capacity=8)
    fleet.clock.advance(600)
    assert (fleet.group["DesiredCapacityType"], fleet.in_service) == ("units", 8)
    assert fleet.is_settled()


def test_removing_the_last_override_is_refused_with_the_remedy(fleet):
    edits = mixed(fleet, instance_type="c5.large")
    fleet.apply(**edits)
    bare = mixed(fleet)
    plan = fleet.plan(**bare)
    assert (plan.action, plan.summaries) == ("error", ["The last override cannot be removed"])
    assert "use a launch_template block" in plan.text
    fleet.apply(**{**Fleet(fleet.sandbox).config, "mixed_instances_policy": []})
    assert fleet.is_settled()


@pytest.mark.parametrize("skips_hooks", [False, True])
def test_force_delete_waits_for_the_group_to_go_whether_or_not_hooks_run(fleet, skips_hooks):
    fleet.sandbox.switches.turn("forced-delete-skips-hooks", skips_hooks)
    HookResponder(fleet.sandbox, delay=900)
    fleet.apply(initial_lifecycle_hook=[termination_hook()], force_delete=True)
    assert (fleet.driver.destroy().problems, fleet.group) == ([], None)


def test_a_forced_delete_that_a_hook_holds_up_names_the_hook(fleet):
    hooks, policy = [termination_hook("save-logs")], {"timeout": "5m"}
    fleet.apply(initial_lifecycle_hook=hooks, force_delete=True, policy=policy)
    outcome = fleet.driver.destroy()
    assert outcome.summaries == ["Timed out waiting for the deletion"]
    assert "save-logs" in outcome.text


def retaining(fleet, **hook):
    fleet.apply(initial_lifecycle_hook=[termination_hook(**hook)], force_delete=True)
    policy = {"RetentionTriggers": {"TerminateHookAbandon": "retain"}}
    fleet.by_hand("UpdateAutoScalingGroup", InstanceLifecyclePolicy=policy)


def test_a_group_that_retains_instances_is_emptied_rather_than_forced(fleet):
    retaining(fleet, default_result="CONTINUE", heartbeat_timeout=30)
    assert (fleet.driver.destroy().problems, fleet.group) == ([], None)
    deletes = sent(fleet, "DeleteAutoScalingGroup")
    assert {each.get("ForceDelete", False) for each in deletes} == {False}


def test_force_delete_is_not_said_to_free_retained_instances(fleet):
    retaining(fleet, heartbeat_timeout=30)
    fleet.settle_at(2)
    fleet.clock.advance(600)
    outcome = fleet.driver.destroy()
    assert "retained after a failed hook. Terminate them." in outcome.text
    assert ("force_delete" in outcome.text, fleet.in_service) == (False, 2)


def test_the_process_that_aws_adds_by_itself_may_be_declared(fleet):
    fleet.apply(suspended_processes=["AZRebalance", INTERNAL])
    assert fleet.is_settled()
    fleet.apply(suspended_processes=[])
    assert (fleet.suspended, fleet.is_settled()) == (set(), True)


def test_an_empty_hook_target_is_sent_only_to_clear_one(fleet):
    for hook in (termination_hook(), termination_hook(**QUEUE), termination_hook()):
        fleet.apply(initial_lifecycle_hook=[hook])
    targets = [each.get("NotificationTargetARN") for each in sent(fleet, "PutLifecycleHook")]
    assert targets == [None, QUEUE["notification_target_arn"], ""]
    assert "NotificationTargetARN" not in fleet.hooks["drain"]


@pytest.mark.parametrize(("seconds", "summaries"), [(6, []), (100, []), (900, ["Timed out"])])
def test_a_new_group_has_two_minutes_to_show(fleet, seconds, summaries):
    def hide(_):
        stale = fleet.faults.stale_reads(times=None)
        fleet.sandbox.at(seconds, stale.cancel)

    fleet.sandbox.after("CreateAutoScalingGroup", hide)
    outcome = fleet.try_apply(
        initial_lifecycle_hook=[launch_hook(heartbeat_timeout=30, default_result="CONTINUE")]
    )
    assert [each[:9] for each in outcome.summaries[:1]] == summaries
    assert "deleted" not in outcome.text


@pytest.mark.parametrize(
    "action", ["DescribeAutoScalingGroups", "UpdateAutoScalingGroup", "SuspendProcesses"]
)
def test_contention_is_waited_out_but_not_for_ever(fleet, action):
    fleet.apply()
    contention = (action, "ResourceContention", "There is a pending update.", 500, None)
    fleet.sandbox.at(90, fleet.faults.fail(*contention).cancel)
    fleet.apply(max_size=9, suspended_processes=["AZRebalance"])
    assert fleet.is_settled()
    fleet.faults.fail(*contention)
    start = fleet.clock.now()
    outcome = fleet.try_apply(max_size=8, suspended_processes=["AZRebalance", "HealthCheck"])
    assert "ResourceContention" in outcome.text
    assert 120 <= fleet.clock.now() - start < 900


def test_max_retries_holds_after_botocores_retry_quota_is_spent(sandbox):
    fleet = Fleet(sandbox, max_retries=25)
    fleet.apply()
    for _ in range(8):  # The quota is 100 retries.
        fleet.faults.throttle("DescribeAutoScalingGroups", times=24)
        assert fleet.is_settled()
    fleet.faults.throttle("DescribeAutoScalingGroups", times=None)
    sandbox.calls.clear()
    assert fleet.plan().summaries == ["AWS is throttling or failing"]
    assert len(sandbox.calls) in (25, 26)


def test_the_mark_of_a_create_is_not_copied_to_instances(fleet):
    fleet.apply()
    (create,) = sent(fleet, "CreateAutoScalingGroup")
    assert [each["PropagateAtLaunch"] for each in create["Tags"]] == [False]


def test_a_create_does_not_take_a_stale_size_for_a_cut(fleet):
    fleet.sandbox.switches.turn("sizes-lag-tags")
    assert (fleet.apply().summaries, fleet.in_service) == ([], 3)


def test_the_delete_that_tests_a_permission_spares_a_group_that_is_still_starting(fleet):
    fleet.sandbox.switches.turn("delete-takes-starting-instances")
    fleet.apply(initial_lifecycle_hook=[launch_hook()], wait_for_capacity_timeout="0")
    writes = fleet.writes_during(fleet.driver.destroy)
    assert (writes.count("DeleteAutoScalingGroup"), writes[-1]) == (1, "DeleteAutoScalingGroup")
