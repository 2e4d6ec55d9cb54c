from fleetkeel.core.values import UNKNOWN
from fleetkeel.sandbox import HookResponder
from tests.provider.fleet import launch_hook, termination_hook

NOTIFYING = {
    "notification_target_arn": "arn:aws:sqs:us-east-1:123456789012:queue",
    "role_arn": "arn:aws:iam::123456789012:role/publisher",
}


def test_an_autoscaler_cannot_launch_before_the_hooks_exist(fleet):
    HookResponder(fleet.sandbox)
    sizes = []
    fleet.sandbox.before("PutLifecycleHook", lambda _: sizes.append(fleet.group["MaxSize"]), None)
    fleet.apply(initial_lifecycle_hook=[launch_hook(**NOTIFYING), termination_hook()])
    assert sizes == [0, 0]


def test_a_new_hook_exists_before_the_instances_of_the_same_apply(fleet):
    HookResponder(fleet.sandbox)
    fleet.apply()
    fleet.apply(desired_capacity=5, initial_lifecycle_hook=[launch_hook()])
    launches = [each for each in fleet.sandbox.instance_events if each.new_state == "Pending"]
    assert [list(each.hooks) for each in launches[3:]] == [["register"]] * 2


def test_unsetting_a_hooks_options_takes_effect_without_deleting_it(fleet):
    rich = {"heartbeat_timeout": 60, "default_result": "CONTINUE", "notification_metadata": "x"}
    fleet.apply(initial_lifecycle_hook=[termination_hook(**rich, **NOTIFYING)])
    writes = fleet.writes_during(lambda: fleet.apply(initial_lifecycle_hook=[termination_hook()]))
    hook = fleet.hooks["drain"]
    assert set(writes) == {"PutLifecycleHook"}
    assert (hook["HeartbeatTimeout"], hook["DefaultResult"]) == (3600, "ABANDON")
    assert not hook.get("NotificationTargetARN")
    assert not hook.get("NotificationMetadata", "").strip()
    assert fleet.is_settled()


def test_a_renamed_hook_leaves_no_gap(fleet):
    fleet.apply(initial_lifecycle_hook=[termination_hook("old")])
    writes = fleet.writes_during(
        lambda: fleet.apply(initial_lifecycle_hook=[termination_hook("new")])
    )
    assert writes == ["PutLifecycleHook", "DeleteLifecycleHook"]


def test_a_role_that_iam_has_not_spread_is_retried(fleet):
    message = "Unable to publish test message to notification target"
    fleet.faults.fail("PutLifecycleHook", "ValidationError", message, times=5)
    fleet.apply(initial_lifecycle_hook=[termination_hook(**NOTIFYING)])
    assert list(fleet.hooks) == ["drain"]


def test_drift_is_repaired_in_place_whatever_on_hook_change_says(fleet):
    for mode in ("replace", "refresh"):
        fleet.apply(initial_lifecycle_hook=[termination_hook()], policy={"on_hook_change": mode})
        fleet.by_hand("DeleteLifecycleHook", LifecycleHookName="drain")
        assert fleet.writes_during(fleet.apply) == ["PutLifecycleHook"]


def test_state_keeps_the_declared_hooks_when_the_live_ones_differ(fleet):
    fleet.apply(initial_lifecycle_hook=[termination_hook(heartbeat_timeout=60)])
    fleet.by_hand("PutLifecycleHook", LifecycleHookName="drain", HeartbeatTimeout=99)
    assert fleet.plan().prior["initial_lifecycle_hook"] == fleet.state["initial_lifecycle_hook"]


def test_an_edit_can_refresh_the_instances(fleet):
    policy = {"on_hook_change": "refresh", "wait_for_refresh": True}
    fleet.apply(policy=policy)
    before = {each["InstanceId"] for each in fleet.group["Instances"]}
    HookResponder(fleet.sandbox)
    fleet.apply(initial_lifecycle_hook=[launch_hook()])
    assert [each["Status"] for each in fleet.refreshes] == ["Successful"]
    assert not before & {each["InstanceId"] for each in fleet.group["Instances"]}


def test_a_refresh_that_could_not_start_is_still_owed(fleet):
    fleet.apply(policy={"on_hook_change": "refresh"})
    fleet.faults.deny("StartInstanceRefresh", times=1)
    assert fleet.try_apply(initial_lifecycle_hook=[termination_hook(heartbeat_timeout=30)]).failed
    fleet.apply()
    assert len(fleet.refreshes) == 1


def test_an_unknown_policy_cannot_turn_an_update_into_a_replacement(fleet):
    fleet.apply()
    plan = fleet.plan(
        initial_lifecycle_hook=[termination_hook()], policy={"on_hook_change": UNKNOWN}
    )
    assert plan.summaries == ["Policy not known yet"]


def test_deleting_a_hook_that_holds_instances_says_so(fleet):
    fleet.apply(initial_lifecycle_hook=[termination_hook()])
    fleet.settle_at(1)
    outcome = fleet.apply(initial_lifecycle_hook=[])
    assert '2 in Terminating:Wait held by lifecycle hook "drain"' in outcome.text
