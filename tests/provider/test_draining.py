"""Edits that the policy's `drain` turns into a roll or a drained scale-in."""

from collections import Counter

import pytest

from devtools.modelled_cluster import ModelledCluster, NodeSpec, Workload
from fleetkeel.kube import cluster as kube
from fleetkeel.kube.client import Api
from tests.engine.world import Killed, kill
from tests.provider.fleet import mixed, tag

TERMINATE = "TerminateInstanceInAutoScalingGroup"
DRAIN = {"drain": "prod"}


def refresh(**preferences):
    return [{"strategy": "Rolling", "preferences": [preferences] if preferences else []}]


@pytest.fixture
def cluster(fleet, monkeypatch):
    made = ModelledCluster(fleet.sandbox)
    monkeypatch.setattr(kube, "CONCURRENCY", 1)
    monkeypatch.setattr(Api, "from_kubeconfig", lambda *_: made.api())
    fleet.apply(desired_capacity=9, instance_refresh=refresh(), policy=DRAIN)
    made.add(Workload("web", 24), min_available=21)
    made.add(Workload("db", 3, kind="StatefulSet"), min_available=2)
    made.restart_record()
    fleet.sandbox.launch_template_version()
    return made


def version(fleet, number):
    return [{"id": fleet.sandbox.launch_template(), "version": str(number)}]


def versions(fleet):
    return dict(Counter(each["LaunchTemplate"]["Version"] for each in fleet.group["Instances"]))


def assert_unharmed(fleet, cluster):
    fewest = cluster.record.fewest_ready
    assert (fewest["web"] >= 21, fewest["db"] >= 2, cluster.record.ended_with_node) == (
        True,
        True,
        [],
    )
    assert (fleet.refreshes, fleet.suspended, fleet.group["MinSize"]) == ([], set(), 1)
    assert [key for key in fleet.tags if key.startswith("fleetkeel:")] == []
    assert fleet.is_settled()


def test_a_new_version_is_rolled_and_the_plan_says_how(fleet, cluster):
    plan = fleet.plan(launch_template=version(fleet, 2), policy={**DRAIN, "surge": "3"})
    assert "9 nodes of workers will be drained" in plan.text
    assert "at most 3 extra" in plan.text
    assert "instance refresh" not in plan.text
    fleet.apply()
    assert (versions(fleet), fleet.desired) == ({"2": 9}, 9)
    assert_unharmed(fleet, cluster)


@pytest.mark.parametrize("cut", [{"desired_capacity": 4}, {"desired_capacity": 4, "max_size": 4}])
def test_a_cut_drains_the_emptiest_nodes_and_keeps_the_zones_even(fleet, cluster, cut):
    fleet.settle_at(12)
    empty = {key for key, node in cluster.nodes.items() if not node.pods}
    assert "emptiest nodes are drained" in fleet.plan(**cut).text
    fleet.apply()
    instances = fleet.group["Instances"]
    assert sorted(Counter(each["AvailabilityZone"] for each in instances).values()) == [1, 1, 2]
    assert (len(empty), empty & {each["InstanceId"] for each in instances}) == (3, set())
    assert (fleet.desired, fleet.group["MaxSize"]) == (4, cut.get("max_size", 300))
    assert_unharmed(fleet, cluster)


def test_a_cut_and_a_new_version_in_one_apply_replace_only_what_stays(fleet, cluster):
    plan = fleet.plan(desired_capacity=5, launch_template=version(fleet, 2))
    assert "5 nodes of workers will be drained and replaced" in plan.text
    fleet.apply()
    assert versions(fleet) == {"2": 5}
    assert_unharmed(fleet, cluster)


@pytest.mark.parametrize(
    ("edit", "summary"),
    [
        (lambda fleet: {"desired_capacity": 2}, "No room for the pods"),
        (
            lambda fleet: {"max_size": 9, "launch_template": version(fleet, 2)},
            "No room for a surge",
        ),
    ],
)
def test_the_plan_refuses_what_the_apply_would(fleet, cluster, edit, summary):
    plan = fleet.plan(**edit(fleet))
    assert (plan.failed, summary in plan.summaries) == (True, True)


def test_a_plan_without_the_cluster_says_so_and_its_apply_cuts_nothing(fleet, cluster):
    cluster.interrupt(10_000)
    plan = fleet.plan(desired_capacity=4)
    assert (plan.failed, "The cluster was not checked" in plan.summaries) == (False, True)
    assert "Cannot reach Kubernetes" in fleet.try_apply().summaries
    assert fleet.desired == 9


def test_drain_on_restores_the_old_behaviour(fleet, cluster):
    edits = {"desired_capacity": 4, "launch_template": version(fleet, 2)}
    plan = fleet.plan(**edits, policy={**DRAIN, "drain_on": ["destroy"]})
    assert plan.text.count("no pod is evicted") == 2
    fleet.apply()
    assert (len(fleet.refreshes), cluster.record.removed) == (1, [])


def test_a_roll_that_times_out_shows_what_is_left_and_the_next_apply_resumes(fleet, cluster):
    outcome = fleet.try_apply(launch_template=version(fleet, 2), policy={**DRAIN, "timeout": "3m"})
    assert (outcome.failed, "Apply again" in outcome.text) == (True, True)
    left = sum(
        e["LaunchTemplate"]["Version"] == "1" and e["LifecycleState"] == "InService"
        for e in fleet.group["Instances"]
    )
    plan = fleet.plan(policy=DRAIN)
    assert 1 < left < 9
    assert (f"{left} nodes of workers will be drained" in plan.text, plan.capacity) == (
        True,
        (9, 9),
    )
    fleet.apply()
    assert versions(fleet) == {"2": 9}
    assert_unharmed(fleet, cluster)


@pytest.mark.parametrize(
    "edit", [{"launch_template": 2}, {"desired_capacity": 4}, {"tag": [tag("team", "a", True)]}]
)
@pytest.mark.parametrize("action", ["UpdateAutoScalingGroup", "SuspendProcesses", TERMINATE])
def test_a_killed_apply_is_carried_on_by_the_next(fleet, cluster, edit, action):
    def die(_):
        raise Killed

    fleet.apply(instance_refresh=[{"strategy": "Rolling", "triggers": ["tag"]}])
    old = {each["InstanceId"] for each in fleet.group["Instances"]}
    edit = {k: version(fleet, v) if k == "launch_template" else v for k, v in edit.items()}
    fleet.sandbox.after(action, die)
    with pytest.raises(Killed):
        fleet.apply(**edit)
    fleet.apply()
    now = {each["InstanceId"] for each in fleet.group["Instances"]}
    assert (len(now), len(now & old)) == ((4, 4) if "desired_capacity" in edit else (9, 0))
    assert_unharmed(fleet, cluster)


def test_a_bad_image_is_rolled_back_by_reverting_the_edit(fleet, cluster):
    cluster.node_spec = lambda event: None if event.version == "2" else NodeSpec()
    old = {each["InstanceId"] for each in fleet.group["Instances"]}
    assert "Not joined the cluster" in fleet.try_apply(launch_template=version(fleet, 2)).text
    fleet.apply(launch_template=version(fleet, 1))
    assert ({each["InstanceId"] for each in fleet.group["Instances"]}, cluster.record.removed) == (
        old,
        [],
    )
    assert_unharmed(fleet, cluster)


def test_sizes_edited_while_a_roll_is_unfinished_hold(fleet, cluster):
    assert fleet.try_apply(
        launch_template=version(fleet, 2), policy={**DRAIN, "timeout": "2m"}
    ).failed
    fleet.apply(desired_capacity=12, max_size=20, policy=DRAIN)
    assert (versions(fleet), fleet.group["MaxSize"]) == ({"2": 12}, 20)
    assert_unharmed(fleet, cluster)


def test_a_blocked_cut_names_the_budget_and_leaves_the_group_open(fleet, cluster):
    cluster.workloads["web"].surges = False
    fleet.sandbox.after(
        "SuspendProcesses", lambda _: setattr(cluster.budgets["web"], "min_available", 24)
    )
    outcome = fleet.try_apply(desired_capacity=4, policy={**DRAIN, "timeout": "10m"})
    assert "budget default/web" in outcome.text
    assert (fleet.group["MinSize"], fleet.group["MaxSize"], fleet.suspended) == (1, 300, set())
    assert not any(node.cordoned or node.annotations for node in cluster.nodes.values())


@pytest.mark.slow
def test_preferences_are_honoured_or_named_in_the_plan(fleet, cluster):
    preferences = refresh(
        max_healthy_percentage=130,
        checkpoint_percentages=[30, 60],
        checkpoint_delay="900",
        instance_warmup="200",
        auto_rollback=True,
    )
    plan = fleet.plan(launch_template=version(fleet, 2), instance_refresh=preferences)
    assert all(each in plan.text for each in ("6 nodes", "at most 3 extra", "auto_rollback ("))
    start = fleet.clock.now()
    fleet.apply()
    ended = [call for call in fleet.sandbox.writes() if call.action == TERMINATE]
    times = [call.time - start for call in ended for _ in call.params["InstanceIds"]]
    assert (versions(fleet), times[0] > 230, times[3] - times[2] > 900) == (
        {"1": 3, "2": 6},
        True,
        True,
    )


def test_an_alarm_in_the_preferences_stops_the_roll(fleet, cluster):
    fleet.sandbox.alarm("errors", "ALARM")
    block = refresh(alarm_specification=[{"alarms": ["errors"]}])
    edits = {"launch_template": version(fleet, 2), "instance_refresh": block}
    assert (
        "Alarm is firing" in fleet.try_apply(**edits, policy={**DRAIN, "timeout": "5m"}).summaries
    )
    assert versions(fleet) == {"1": 9}


@pytest.mark.parametrize(("choice", "kept"), [("Ignore", {"1": 1, "2": 8}), ("Refresh", {"2": 9})])
def test_protected_instances_follow_the_preference(fleet, cluster, choice, kept):
    first = fleet.group["Instances"][0]["InstanceId"]
    fleet.by_hand("SetInstanceProtection", InstanceIds=[first], ProtectedFromScaleIn=True)
    block = refresh(scale_in_protected_instances=choice)
    fleet.apply(launch_template=version(fleet, 2), instance_refresh=block)
    assert versions(fleet) == kept


def test_a_cut_keeps_the_zones_even_though_one_of_them_is_cordoned(fleet, cluster):
    zone = fleet.group["Instances"][0]["AvailabilityZone"]
    for key, node in list(cluster.nodes.items()):
        if node.zone == zone:
            cluster.patch_node(key, {"spec": {"unschedulable": True}})
    fleet.apply(desired_capacity=6)
    cluster.clock.sleep(300)
    zones = Counter(each["AvailabilityZone"] for each in fleet.group["Instances"])
    assert (list(zones.values()), cluster.record.ended_with_node) == ([2, 2, 2], [])


@pytest.mark.parametrize("skip_matching", [False, True])
def test_a_new_purchase_mix_is_refused_since_aws_would_not_drain(fleet, cluster, skip_matching):
    def mix(percent):
        edit = mixed(fleet, instance_type=fleet.group["Instances"][0]["InstanceType"])
        distribution = [{"on_demand_percentage_above_base_capacity": percent}]
        edit["mixed_instances_policy"][0]["instances_distribution"] = distribution
        return edit

    fleet.apply(**mix(0), desired_capacity=3, instance_refresh=refresh(skip_matching=True))
    plan = fleet.plan(**mix(100), instance_refresh=refresh(skip_matching=skip_matching))
    assert (plan.failed, plan.summaries) == (True, ["AWS would end nodes without a drain"])
    assert "drain_on = []" in plan.text
    fleet.apply(policy={"drain_on": []})


def test_a_stale_read_after_the_new_template_does_not_pass_for_a_finished_roll(fleet, cluster):
    fleet.sandbox.after("UpdateAutoScalingGroup", lambda _: fleet.faults.stale_reads(times=3))
    fleet.apply(launch_template=version(fleet, 2))
    assert versions(fleet) == {"2": 9}
    assert_unharmed(fleet, cluster)


def test_a_destroy_after_a_killed_cut_says_how_to_give_the_cut_up(fleet, cluster):
    fleet.sandbox.after(TERMINATE, lambda _: kill())
    with pytest.raises(Killed):
        fleet.apply(desired_capacity=4)
    text = fleet.driver.destroy().text
    assert ("--abandon" in text, "Resume it first" in text, "again" in text) == (True, False, False)


def test_a_cut_waits_rather_than_leave_only_unhealthy_targets(fleet, cluster):
    arn = fleet.sandbox.target_group()
    fleet.apply(target_group_arns=[arn])
    fleet.clock.advance(120)
    zone = fleet.group["AvailabilityZones"][0]
    failing = [e["InstanceId"] for e in fleet.group["Instances"] if e["AvailabilityZone"] == zone]
    fleet.faults.unhealthy_targets(instances=failing)
    fleet.clock.advance(120)
    # Even zones would keep two of the three that fail, and so four healthy targets of six.
    outcome = fleet.try_apply(desired_capacity=6, policy={**DRAIN, "timeout": "10m"})
    assert "Remaining targets are not healthy" in outcome.summaries
    assert len(fleet.sandbox.healthy_targets(arn)) == 6


def test_a_cut_reopens_a_node_that_a_killed_run_began_on_and_that_now_stays(fleet, cluster):
    fleet.sandbox.after(TERMINATE, lambda _: kill())
    with pytest.raises(Killed):
        fleet.apply(desired_capacity=4)
    cordoned = []
    fleet.sandbox.before(
        TERMINATE, lambda _: cordoned.extend(n for n in cluster.nodes.values() if n.cordoned)
    )
    fleet.clock.advance(600)
    fleet.apply(desired_capacity=7)
    assert (len(cordoned), fleet.desired) == (1, 7)


def test_an_instance_that_was_launched_just_before_the_edit_is_rolled_too(fleet, cluster):
    fleet.sandbox.switches.turn("launches-listed-late")
    fleet.apply(min_size=0, desired_capacity=9)
    for name in list(cluster.workloads):
        cluster.scale(name, 0)
    fleet.settle_at(0)
    fleet.sandbox.before("UpdateAutoScalingGroup", lambda _: fleet.autoscale(1))
    fleet.apply(launch_template=version(fleet, 2))
    fleet.clock.advance(600)
    assert versions(fleet) == {"2": 1}


def test_a_cut_takes_starting_instances_before_those_that_are_about_to_join(fleet, cluster):
    fleet.apply(max_size=20)
    cluster.node_spec = lambda event: None
    fleet.settle_at(12)
    hook = {
        "LifecycleHookName": "boot",
        "LifecycleTransition": "autoscaling:EC2_INSTANCE_LAUNCHING",
    }
    fleet.by_hand("PutLifecycleHook", **hook)
    fleet.settle_at(15)
    fleet.apply(max_size=12)
    assert (fleet.desired, fleet.in_service) == (12, 12)
