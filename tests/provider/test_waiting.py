import pytest

from tests.provider.fleet import launch_hook

PROFILE = "The value of iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name"


def seconds(fleet, action):
    start = fleet.clock.now()
    action()
    return fleet.clock.now() - start


def test_capacity_is_seen_within_a_poll_of_being_ready(fleet):
    assert 30 <= seconds(fleet, fleet.apply) <= 32


def test_a_rising_autoscaler_cannot_extend_the_wait(fleet):
    fleet.apply(desired_capacity=40)
    fleet.sandbox.every(5, lambda: fleet.autoscale(fleet.desired + 1))
    assert seconds(fleet, lambda: fleet.apply(desired_capacity=44)) <= 32
    assert 44 <= fleet.in_service < fleet.desired


@pytest.mark.parametrize("after_seconds", [0, 10])
def test_a_size_lowered_during_the_wait_ends_it_with_a_warning(fleet, after_seconds):
    fleet.apply(policy={"shared": ["min_size", "desired_capacity"]})
    lower = lambda _: fleet.sandbox.at(after_seconds, lambda: fleet.autoscale(5))  # noqa: E731
    fleet.sandbox.after("UpdateAutoScalingGroup", lower)
    outcome = fleet.apply(desired_capacity=20)
    assert outcome.summaries == ["The group was resized during the wait"]
    assert (fleet.desired, fleet.in_service) == (5, 5)


def test_a_stale_read_of_the_empty_group_does_not_end_the_wait(fleet):
    fleet.sandbox.after("UpdateAutoScalingGroup", lambda _: fleet.faults.stale_reads(times=2))
    assert fleet.apply().problems == []
    assert fleet.in_service == 3


def test_weights_are_added_up_and_may_overshoot(fleet):
    template = [{"launch_template_id": fleet.sandbox.launch_template()}]
    overrides = [{"instance_type": "m5.xlarge", "weighted_capacity": "4"}]
    mixed = [
        {"launch_template": [{"launch_template_specification": template, "override": overrides}]}
    ]
    fleet.apply(launch_template=[], mixed_instances_policy=mixed, desired_capacity=10)
    assert fleet.in_service == 3
    assert fleet.is_settled()


def test_warm_instances_are_not_capacity(fleet):
    fleet.apply(max_size=10, warm_pool=[{"pool_state": "Running"}])
    fleet.clock.advance(120)
    plan = fleet.plan()
    assert (plan.action, plan.prior["live_capacity"], plan.prior["warm_pool_size"]) == (
        "none",
        3,
        7,
    )


def test_a_failed_launch_ends_the_wait_with_its_reason_and_names_the_flag(fleet):
    fleet.faults.fail_launches("Your quota allows for 0 more running instances.")
    outcome = fleet.try_apply()
    assert "Your quota allows for 0 more" in outcome.text
    assert "ignore_failed_scaling_activities" in outcome.text
    assert fleet.driver.tainted


@pytest.mark.parametrize("status", ["Failed", "Cancelled"])
def test_ignoring_failures_lets_aws_retry(fleet, status):
    fleet.faults.fail_launches("No capacity in this zone.", times=4, status=status)
    fleet.apply(ignore_failed_scaling_activities=True)
    assert fleet.in_service == 3


def test_a_failure_from_before_the_apply_does_not_count(fleet):
    fleet.apply()
    fleet.faults.fail_launches("Old news.", times=1)
    fleet.settle_at(4)
    fleet.by_hand("SuspendProcesses", ScalingProcesses=["Launch"])
    outcome = fleet.try_apply(desired_capacity=6)
    assert outcome.summaries == ["Timed out waiting for capacity"]
    assert "Launch is suspended" in outcome.text


def test_an_instance_profile_that_iam_has_not_spread_is_waited_for(fleet):
    fleet.faults.fail("CreateAutoScalingGroup", "ValidationError", PROFILE, times=3)
    fleet.faults.fail_launches(PROFILE, times=4)
    fleet.apply()
    assert fleet.in_service == 3


def test_a_profile_that_never_comes_is_reported_in_bounded_time(fleet):
    fleet.faults.fail("CreateAutoScalingGroup", "ValidationError", PROFILE, times=None)
    assert "Invalid IAM Instance Profile" in fleet.try_apply().text
    assert fleet.state is None


def test_a_timeout_names_the_hook_that_holds_the_instances(fleet):
    outcome = fleet.try_apply(initial_lifecycle_hook=[launch_hook("join-cluster")])
    assert '3 in Pending:Wait held by lifecycle hook "join-cluster"' in outcome.text


def test_a_launch_that_a_hook_abandons_is_a_failed_launch(fleet):
    outcome = fleet.try_apply(initial_lifecycle_hook=[launch_hook(heartbeat_timeout=30)])
    assert outcome.summaries[0] == "A launch failed"


def test_on_timeout_warn_keeps_a_slow_group_untainted(fleet):
    outcome = fleet.apply(wait_for_capacity_timeout="10s", policy={"on_timeout": "warn"})
    assert outcome.summaries == ["Timed out waiting for capacity"]
    assert not fleet.driver.tainted
    assert fleet.is_settled()


def test_an_untainted_group_has_its_create_finished(fleet):
    fleet.faults.fail_launches("No capacity.")
    assert "untaint" in fleet.try_apply(suspended_processes=["Launch"]).text
    arn, fleet.driver.tainted = fleet.state["arn"], False
    fleet.faults.clear()
    fleet.clock.advance(1)
    fleet.apply()
    assert (fleet.state["arn"], fleet.in_service) == (arn, 3)
    assert (fleet.suspended, fleet.tags) == ({"Launch"}, {})
    assert fleet.is_settled()


@pytest.mark.parametrize(("percent", "succeeds"), [(75, True), (76, False)])
def test_min_ready_percent_ends_the_wait_early(fleet, percent, succeeds):
    fleet.apply(ignore_failed_scaling_activities=True, policy={"min_ready_percent": percent})
    fleet.faults.fail_launches("No capacity.")
    assert fleet.try_apply(desired_capacity=4).failed != succeeds


def test_a_timeout_of_zero_does_not_wait(fleet):
    assert seconds(fleet, lambda: fleet.apply(wait_for_capacity_timeout="0")) == 0


@pytest.mark.parametrize("argument", ["min_elb_capacity", "wait_for_elb_capacity"])
@pytest.mark.parametrize("kind", ["target_group_arns", "load_balancers"])
def test_load_balancer_waits_check_each_instance(fleet, argument, kind):
    sandbox = fleet.sandbox
    target = sandbox.target_group() if kind == "target_group_arns" else sandbox.load_balancer()

    def spoil_one(_):
        fleet.faults.unhealthy_targets(instances=[fleet.group["Instances"][0]["InstanceId"]])

    sandbox.after("UpdateAutoScalingGroup", spoil_one)
    outcome = fleet.try_apply(**{argument: 3, kind: [target]})
    assert "3 healthy in its load balancers" in outcome.text
    assert "2 healthy, 1 unhealthy" in outcome.text


def test_a_long_wait_outlives_throttling_and_polls_ever_more_slowly(fleet):
    fleet.sandbox.at(20, lambda: fleet.faults.throttle("Describe*", times=30))
    hook = launch_hook(heartbeat_timeout=1800, default_result="CONTINUE")
    fleet.apply(initial_lifecycle_hook=[hook], wait_for_capacity_timeout="1h")
    assert fleet.in_service == 3
    assert len(fleet.sandbox.reads()) < 300
