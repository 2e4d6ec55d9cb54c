import pytest

from fleetkeel.core.values import UNKNOWN
from tests.provider.fleet import tag, termination_hook


@pytest.fixture
def targets(sandbox):
    return [sandbox.target_group(name) for name in ("a", "b", "theirs")]


def attach(fleet, arn):
    fleet.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[arn])


@pytest.mark.parametrize("inline", [None, 0, 1])
def test_somebody_elses_target_group_survives(fleet, targets, inline):
    fleet.apply(target_group_arns=None if inline is None else targets[:inline])
    attach(fleet, targets[2])
    assert fleet.is_settled()
    fleet.apply(max_size=9, target_group_arns=None if inline is None else [targets[1]])
    assert targets[2] in fleet.group["TargetGroupARNs"]
    assert targets[0] not in fleet.group["TargetGroupARNs"]
    assert fleet.is_settled()


def test_an_omitted_list_shows_what_is_attached(fleet, targets):
    fleet.apply()
    attach(fleet, targets[2])
    assert fleet.plan().planned["target_group_arns"] == [targets[2]]


def test_what_was_declared_and_then_removed_is_removed(fleet, targets):
    fleet.apply(
        tag=[tag("ours")],
        target_group_arns=targets[:1],
        load_balancers=[fleet.sandbox.load_balancer()],
        suspended_processes=["AZRebalance"],
        initial_lifecycle_hook=[termination_hook()],
    )
    fleet.tag_by_hand("AmazonECSManaged")
    fleet.by_hand("SuspendProcesses", ScalingProcesses=["ScheduledActions"])
    fleet.apply(
        tag=[],
        target_group_arns=None,
        load_balancers=None,
        suspended_processes=None,
        initial_lifecycle_hook=[],
    )
    assert (fleet.tags, fleet.suspended) == ({"AmazonECSManaged": ""}, {"ScheduledActions"})
    assert (fleet.group["TargetGroupARNs"], fleet.group["LoadBalancerNames"]) == ([], [])
    assert fleet.hooks == {}
    assert fleet.is_settled()


def test_declared_entries_are_repaired(fleet, targets):
    fleet.apply(
        tag=[tag("team", "platform")], target_group_arns=targets[:1], suspended_processes=["Launch"]
    )
    assert fleet.in_service == 3
    fleet.tag_by_hand("team", "other")
    fleet.by_hand("DetachLoadBalancerTargetGroups", TargetGroupARNs=targets[:1])
    fleet.by_hand("ResumeProcesses", ScalingProcesses=["Launch"])
    fleet.clock.advance(60)
    fleet.apply()
    assert (fleet.tags, fleet.suspended) == ({"team": "platform"}, {"Launch"})
    assert fleet.group["TargetGroupARNs"] == targets[:1]


def test_exclusive_removes_the_undeclared_and_says_so_but_spares_our_marks(fleet, targets):
    fleet.apply(tag=[tag("ours")])
    attach(fleet, targets[2])
    for key in ("theirs", "fleetkeel:note"):
        fleet.tag_by_hand(key)
    theirs = termination_hook()["lifecycle_transition"]
    fleet.by_hand("PutLifecycleHook", LifecycleHookName="theirs", LifecycleTransition=theirs)
    everything = ["tag", "target_group_arns", "initial_lifecycle_hook"]
    outcome = fleet.apply(policy={"exclusive": everything})
    for entry in ('tag "theirs"', 'lifecycle hook "theirs"', f'target group "{targets[2]}"'):
        assert entry in outcome.text
    assert (set(fleet.tags), fleet.hooks) == ({"ours", "fleetkeel:note"}, {})
    assert fleet.group["TargetGroupARNs"] == []
    assert fleet.is_settled()


def test_moving_an_attachment_to_traffic_source_never_detaches_it(fleet, targets):
    fleet.apply(target_group_arns=targets[:1])
    edit = {"target_group_arns": None, "traffic_source": [{"identifier": targets[0]}]}
    assert fleet.writes_during(lambda: fleet.apply(**edit)) == []
    assert fleet.is_settled()
    fleet.apply(traffic_source=[])
    assert fleet.group["TrafficSources"] == []


def test_the_old_target_group_serves_until_the_new_one_is_healthy(fleet, targets):
    fleet.apply(target_group_arns=targets[:1])
    fleet.faults.unhealthy_targets(targets[1])
    for _ in range(2):
        outcome = fleet.try_apply(target_group_arns=targets[1:2])
        assert outcome.summaries == ["Timed out waiting for targets"]
        assert f"In {targets[1]}: 3 unhealthy" in outcome.text
        assert set(fleet.group["TargetGroupARNs"]) == set(targets[:2])
    fleet.faults.clear()
    fleet.apply()
    assert fleet.group["TargetGroupARNs"] == targets[1:2]


def test_large_collections_respect_the_batch_limits(fleet):
    arns = [fleet.sandbox.target_group(f"t{number}") for number in range(23)]
    fleet.apply(tag=[tag(f"k{number}") for number in range(50)], target_group_arns=arns)
    assert (len(fleet.tags), len(fleet.group["TargetGroupARNs"])) == (50, 23)
    fleet.apply(tag=[tag(f"other{number}") for number in range(50)], target_group_arns=[])
    assert (len(fleet.tags), fleet.group["TargetGroupARNs"]) == (50, [])
    assert fleet.is_settled()


def test_ignored_arguments_and_tags_are_used_only_at_creation(fleet):
    ignored = ["health_check_grace_period", "desired_capacity", "tag:born", "name"]
    fleet.apply(
        health_check_grace_period=10,
        tag=[tag("born", "monday"), tag("team", "a")],
        policy={"ignore_changes": ignored},
    )
    fleet.edit(health_check_grace_period=20, desired_capacity=9, name="other")
    fleet.edit(tag=[tag("born", "friday"), tag("team", "a")])
    assert fleet.is_settled()
    fleet.apply(tag=[tag("team", "b")])
    assert fleet.tags == {"born": "monday", "team": "b"}
    assert (fleet.group["HealthCheckGracePeriod"], fleet.desired) == (10, 3)
    assert fleet.is_settled()


def test_policy_tags_are_exempt_from_ignore_changes(fleet):
    fleet.apply(tag=[tag("fleetkeel:ignore_changes", "tag"), tag("team", "a")])
    fleet.apply(tag=[tag("fleetkeel:ignore_changes", "tag, max_size"), tag("team", "b")])
    assert fleet.tags == {"fleetkeel:ignore_changes": "tag, max_size", "team": "a"}


def test_policy_never_comes_from_live_tags(fleet):
    fleet.apply()
    fleet.settle_at(45)
    fleet.tag_by_hand("fleetkeel:shared", "")
    assert fleet.is_settled()


def test_a_shared_setting_is_sent_only_when_edited(fleet):
    fleet.apply(
        default_cooldown=10, tag=[tag("a", "1")], policy={"shared": ["default_cooldown", "tag"]}
    )
    fleet.by_hand("UpdateAutoScalingGroup", DefaultCooldown=99)
    fleet.tag_by_hand("a", "moved")
    assert fleet.is_settled()
    fleet.apply(default_cooldown=20, tag=[tag("a", "1"), tag("b")])
    assert (fleet.group["DefaultCooldown"], fleet.tags) == (20, {"a": "moved", "b": ""})
    assert fleet.is_settled()


def test_an_explicit_zero_is_sent_although_state_cannot_show_it(fleet):
    fleet.apply()
    fleet.apply(default_instance_warmup=0)
    assert fleet.group["DefaultInstanceWarmup"] == 0
    assert fleet.is_settled()
    fleet.apply(default_instance_warmup=None)
    assert "DefaultInstanceWarmup" not in fleet.group


def test_terraforms_own_ignore_changes_never_takes_ownership(fleet, targets):
    ignoring = {"ignore_changes": ["target_group_arns", "min_size"]}
    fleet.driver.apply(fleet.config, **ignoring)
    attach(fleet, targets[2])
    fleet.by_hand("UpdateAutoScalingGroup", MinSize=2)
    assert fleet.driver.plan(fleet.config, **ignoring).action == "none"
    assert not fleet.driver.apply(fleet.edit(max_size=9), **ignoring).failed
    assert fleet.group["MinSize"] == 2
    fleet.apply()
    assert fleet.group["TargetGroupARNs"] == [targets[2]]


def test_default_tags_reach_the_group_and_yield_to_its_own(fleet):
    fleet.configure(default_tags=[{"tags": {"env": "prod", "team": "all"}}])
    fleet.apply(tag=[tag("team", "ours", propagate=True)])
    propagating = {each["Key"] for each in fleet.group["Tags"] if each["PropagateAtLaunch"]}
    assert (fleet.tags, propagating) == ({"env": "prod", "team": "ours"}, {"team"})
    assert fleet.is_settled()
    fleet.configure(default_tags=[{"tags": {"env": "prod"}, "propagate_at_launch": True}])
    fleet.apply()
    assert all(each["PropagateAtLaunch"] for each in fleet.group["Tags"])
    fleet.configure()
    fleet.apply()
    assert fleet.tags == {"team": "ours"}


def test_ignore_tags_outranks_exclusive(fleet):
    fleet.configure(ignore_tags=[{"keys": ["kept"], "key_prefixes": ["cost/"]}])
    fleet.apply(policy={"exclusive": ["tag"]})
    for key in ("kept", "cost/centre", "stray"):
        fleet.tag_by_hand(key)
    fleet.apply()
    assert set(fleet.tags) == {"kept", "cost/centre"}


@pytest.mark.parametrize(
    ("unknown", "known"),
    [
        ({"tag": UNKNOWN}, {"tag": [tag("fleetkeel:ignore_changes", "max_size")]}),
        ({"tag": UNKNOWN}, {"tag": [tag("fleetkeel:shared", "")]}),
        ({"tag": [tag(UNKNOWN)]}, {"tag": [tag("fleetkeel:exclusive", "target_group_arns")]}),
        ({"tag": [tag("a", UNKNOWN)]}, {"tag": [tag("a", "b")]}),
        ({"policy": {"ignore_changes": UNKNOWN}}, {"policy": {"ignore_changes": ["max_size"]}}),
        ({"policy": {"lineage": UNKNOWN}}, {"policy": {"lineage": "pool"}}),
        ({"policy": {"prevent_destroy": UNKNOWN}}, {"policy": {"prevent_destroy": True}}),
        ({"target_group_arns": UNKNOWN}, {"target_group_arns": []}),
        ({"launch_template": [{"name": UNKNOWN}]}, {"launch_template": [{"name": "nodes"}]}),
        ({"instance_refresh": UNKNOWN}, {"instance_refresh": [{"strategy": "Rolling"}]}),
        ({"timeouts": {"update": UNKNOWN}}, {"timeouts": {"update": "1m"}}),
        ({"warm_pool": UNKNOWN}, {"warm_pool": [{"max_group_prepared_capacity": 5}]}),
    ],
)
@pytest.mark.parametrize("exists", [False, True])
def test_unknown_values_resolve_without_changing_the_plan(fleet, targets, exists, unknown, known):
    if exists:
        fleet.apply()
        attach(fleet, targets[2])
        fleet.settle_at(4)
    plan = fleet.plan(max_size=9, **unknown)
    assert plan.action == ("update" if exists else "create"), plan.text
    outcome = fleet.driver.apply_plan(plan, fleet.edit(**known))
    assert not outcome.failed, outcome.text
    assert fleet.is_settled()


def test_an_attachment_that_someone_else_has_just_detached_does_not_spoil_the_batch(fleet, targets):
    fleet.apply(target_group_arns=targets)
    fleet.sandbox.before(
        "DetachTrafficSources",
        lambda _: fleet.by_hand("DetachLoadBalancerTargetGroups", TargetGroupARNs=targets[:1]),
    )
    fleet.apply(target_group_arns=None, policy={"exclusive": ["traffic_source"]})
    assert fleet.group["TargetGroupARNs"] == []


def test_exclusive_removes_only_what_the_plan_showed(fleet):
    fleet.apply(policy={"exclusive": ["tag"]})
    fleet.tag_by_hand("before")
    plan = fleet.plan()
    fleet.tag_by_hand("after")
    fleet.driver.apply_plan(plan)
    assert [*fleet.tags] == ["after"]


def test_an_entry_that_a_plan_did_not_see_is_still_ours_to_remove(fleet):
    fleet.apply(suspended_processes=["AZRebalance"])
    fleet.by_hand("ResumeProcesses", ScalingProcesses=["AZRebalance"])
    plan = fleet.plan(suspended_processes=[], max_size=9)
    fleet.by_hand("SuspendProcesses", ScalingProcesses=["AZRebalance"])
    assert not fleet.driver.apply_plan(plan).failed
    fleet.apply()
    assert (fleet.group["SuspendedProcesses"], fleet.is_settled()) == ([], True)
