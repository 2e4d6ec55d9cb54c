from collections import Counter
from contextlib import suppress
from itertools import count

import pytest
from botocore.exceptions import ClientError

from devtools.modelled_cluster import NodeSpec, Taint
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Refusal
from fleetkeel.engine.moves import leases
from fleetkeel.sandbox import Autoscaler, HookResponder
from tests.engine.world import DISCOVERY, Killed, World, change, kill, step, summaries

TERMINATE = "TerminateInstanceInAutoScalingGroup"


def outdated(size=6, world=None, high=300, **more):
    world = world or World()
    world.add("blue", size, low=1, high=high, tags=DISCOVERY, **more)
    world.before = world.state("blue")
    world.new_version()
    world.watch_capacity()
    return world


def chosen_by_aws(world):
    """Instances that ended without our naming them, even long after."""
    world.clock.sleep(600)
    named = {each for call in world.writes(TERMINATE) for each in call.params["InstanceIds"]}
    ended = (e for e in world.sandbox.instance_events if e.new_state == "Terminated")
    return {each.instance_id for each in ended} - named


@pytest.mark.parametrize(("size", "surge"), [(1, 1), (4, 1), (7, 3), (20, 2), (20, 50), (200, 20)])
@pytest.mark.slow
def test_every_instance_is_replaced_within_the_surge_and_nothing_else_changes(size, surge):
    world = outdated(size)
    world.roll(surge=Amount(surge))
    assert (world.versions(), world.state("blue")) == ({"2": size}, world.before)
    assert size == world.lowest < world.highest <= size + surge
    assert (chosen_by_aws(world), world.marks("blue")) == (set(), [])


def test_a_canary_comes_first_and_each_batch_takes_evenly_from_the_zones():
    world = outdated(60)
    world.roll()
    sizes = [call.params["MinSize"] for call in world.writes("UpdateAutoScalingGroup")]
    assert sizes[:3] == [60, 61, 66]
    zones = {each.instance_id: each.zone for each in world.sandbox.instance_events}
    batches = [[zones[e] for e in call.params["InstanceIds"]] for call in world.writes(TERMINATE)]
    assert {max(map(batch.count, batch)) for batch in batches if len(batch) == 6} == {2}


def test_with_nothing_out_of_date_nothing_is_written_unless_all_is_asked():
    world = World()
    world.add("blue", 3)
    world.call("SuspendProcesses", "blue", ScalingProcesses=["AZRebalance"])
    before, written = set(world.ids("blue")), world.sandbox.writes()
    assert "Nothing is out of date" in world.roll().summary
    assert world.sandbox.writes() == written
    world.when(change("terminated"), kill)
    with pytest.raises(Killed):
        world.roll(everything=True)
    world.roll(everything=True)
    assert (len(world.ids("blue")), before & set(world.ids("blue"))) == (3, set())
    assert sum(len(call.params["InstanceIds"]) for call in world.writes(TERMINATE)) <= 4


@pytest.mark.parametrize("alias", ["$Latest", "$Default"])
def test_an_alias_is_out_of_date_once_it_has_moved(alias):
    world = World()
    world.add("blue", 2)
    world.use_version("blue", alias)
    world.sandbox.launch_template_version()
    if alias == "$Default":
        assert "Nothing" in world.roll().summary
        template = world.sandbox.launch_template()
        world.sandbox.client("ec2").modify_launch_template(
            LaunchTemplateId=template, DefaultVersion="2"
        )
    world.roll()
    assert world.versions() == {"2": 2}


def test_a_launch_configuration_is_rolled():
    world = World()
    for name in ("old", "new"):
        image = {"ImageId": "ami-12c6146b", "InstanceType": "m5.large"}
        world.sandbox.call("CreateLaunchConfiguration", LaunchConfigurationName=name, **image)
    world.add("blue", 2)
    for name in ("old", "new"):
        world.call("UpdateAutoScalingGroup", "blue", LaunchConfigurationName=name)
        assert "Rolled 2" in world.roll().summary
    assert "Nothing" in world.roll().summary


def mixed(world, *overrides, version="1"):
    template = {"LaunchTemplateId": world.sandbox.launch_template(), "Version": version}
    policy = {"LaunchTemplateSpecification": template, "Overrides": list(overrides)}
    world.call("UpdateAutoScalingGroup", "blue", MixedInstancesPolicy={"LaunchTemplate": policy})


def test_an_override_with_its_own_template_is_judged_by_that():
    world = World()
    world.add("blue", 2)
    world.sandbox.launch_template_version()

    def own(version):
        template = {"LaunchTemplateId": world.sandbox.launch_template(), "Version": version}
        return {"InstanceType": "m5.large", "LaunchTemplateSpecification": template}

    mixed(world, own("1"), {"InstanceType": "m5.xlarge"}, version="2")
    assert "Nothing" in world.roll().summary
    mixed(world, own("2"), {"InstanceType": "m5.xlarge"}, version="1")
    world.roll()
    assert world.versions() == {"2": 2}


@pytest.mark.parametrize(("old", "new"), [(4, 4), (4, 1), (2, 5)])
def test_weights_keep_their_capacity(old, new):
    world = World()
    world.add("blue", 10, weight=old)
    world.sandbox.launch_template_version()
    kinds = [{"InstanceType": "m5.xlarge", "WeightedCapacity": str(new)}]
    mixed(world, *kinds, {"InstanceType": "m5.large", "WeightedCapacity": str(old)}, version="2")
    world.watch_capacity()
    world.roll()
    assert (set(world.versions()), chosen_by_aws(world)) == ({"2"}, set())
    assert world.lowest >= 10
    assert world.state("blue")["sizes"] == (0, 10, 100)


def test_a_warm_pool_is_renewed_and_keeps_its_settings():
    world = World()
    world.add("blue", 3, high=6)
    world.call("PutWarmPool", "blue", MinSize=1, InstanceReusePolicy={"ReuseOnScaleIn": True})
    world.clock.sleep(60)
    before = world.call("DescribeWarmPool", "blue")["WarmPoolConfiguration"]
    world.new_version()
    world.roll()
    world.clock.sleep(60)
    pool = world.call("DescribeWarmPool", "blue")
    assert (world.versions(), pool["WarmPoolConfiguration"]) == ({"2": 3}, before)
    assert [each["LaunchTemplate"]["Version"] for each in pool["Instances"]] == ["2"] * 3


def test_a_groups_protection_is_overruled_a_persons_is_not_and_hooks_run():
    world = outdated(3, NewInstancesProtectedFromScaleIn=True)
    # Or else evening out the zones might replace one more.
    world.call("SuspendProcesses", "blue", ScalingProcesses=["AZRebalance"])
    hook = {
        "LifecycleHookName": "logs",
        "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
    }
    world.call("PutLifecycleHook", "blue", **hook)
    responder = HookResponder(world.sandbox, delay=40)
    world.roll()
    assert (world.versions(), len(responder.answered), world.highest) == ({"2": 3}, 3, 4)
    world = outdated(3)
    world.call(
        "SetInstanceProtection",
        "blue",
        InstanceIds=world.ids("blue")[:1],
        ProtectedFromScaleIn=True,
    )
    with pytest.raises(Refusal, match="Instances are protected"):
        world.roll()


def test_every_group_is_checked_before_any_is_changed():
    world = outdated()
    world.add("full", 3, high=3)
    world.add("busy", 3)
    managed = world.sandbox.node_group("prod", "nodes", 1, 9, 2)
    world.new_version("full", "busy", managed)
    world.call("StartInstanceRefresh", "busy")
    with pytest.raises(Refusal) as caught:
        world.roll("blue", "full", "busy", managed, alarms=("eror",))
    assert sorted(summaries(caught)) == [
        "Group belongs to a managed node group",
        "Instance refresh is running",
        "No room for a surge",
        "Unknown alarm",
    ]
    assert world.sandbox.writes() == []


def test_a_tag_picks_groups_and_the_first_pause_stops_the_rest():
    world = World()
    for name in "abc":
        world.add(name, 2, tags={"cluster": "prod"})
    world.add("other", 2, tags={"cluster": "staging"})
    world.new_version(*"abc", "other")
    world.sandbox.faults.fail_launches("The image does not exist.", "b")
    with pytest.raises(Paused, match=r"(?s)image does not exist.*Rolled 2 .* of a.*Not begun: c"):
        world.roll(tags=["cluster=prod"], parallel=1)
    world.sandbox.faults.clear()
    assert "Nothing is out of date in a." in world.roll(tags=["cluster=prod"]).summary
    assert [world.versions(name) for name in ("c", "other")] == [{"2": 2}, {"1": 2}]


def test_when_one_group_pauses_those_beside_it_stop_between_batches():
    world = World()
    for name in "abc":
        world.add(name, 2)
    world.new_version(*"abc")
    world.sandbox.faults.fail_launches("The image does not exist.", "b")
    with pytest.raises(Paused, match=r"(?s)image does not exist.*two batches: a, c"):
        world.roll(*"abc")
    assert [world.versions(name)["1"] for name in "abc"] == [2, 2, 2]
    world.sandbox.faults.clear()
    world.roll(*"abc")
    assert [world.versions(name) for name in "abc"] == [{"2": 2}] * 3


def test_a_quota_pauses_it_with_the_reason_and_a_surge_within_it_works():
    world = outdated(12)
    world.sandbox.faults.instance_quota(instances=13)
    with pytest.raises(Paused, match="limit"):
        world.roll(surge=Amount(12), batch=Amount(12))
    world.roll(abandon=True)
    assert world.state("blue") == world.before
    world.roll(surge=Amount(1))
    assert (world.versions(), world.lowest) == ({"2": 12}, 12)


def test_an_alarm_holds_it_still_until_it_clears():
    world = outdated()
    world.sandbox.alarm("errors")
    world.when(change("terminated"), lambda: world.sandbox.alarm("errors", "ALARM"))
    with pytest.raises(Paused, match='"errors" is firing'):
        world.roll(alarms=("errors",))
    assert world.versions()["1"] == 5
    world.sandbox.at(60, lambda: world.sandbox.alarm("errors", "OK"))
    world.roll(alarms=("errors",))
    assert world.versions() == {"2": 6}


def test_a_template_edited_part_way_pauses_it_and_the_next_run_rolls_to_that():
    world = outdated(9)
    world.when(change("terminated"), world.new_version)
    with pytest.raises(Paused, match="Launch template changed"):
        world.roll(surge=Amount(3))
    world.roll(surge=Amount(3))
    assert (world.versions(), world.lowest, world.highest) == ({"3": 9}, 9, 12)


def test_a_surge_that_runs_pods_is_drained_before_the_canary_of_an_edited_template(world):
    web = outdated(3, world).app("web", 12)
    world.cluster.after_write = lambda method, path: "eviction" in path and world.new_version()
    with pytest.raises(Paused, match="Launch template changed"):
        world.roll(surge=Amount(1))
    world.cluster.after_write = lambda method, path: None
    world.roll(surge=Amount(1))
    assert (len(world.versions()), world.lowest, world.highest, web.ready) == (1, 3, 4, 12)


def test_a_node_that_was_drained_makes_way_for_the_canary_of_an_edited_template(world):
    web = outdated(3, world).app("web", 6, cpu=4)
    dying = world.sandbox.before(
        TERMINATE, lambda _: kill() if len(world.writes(TERMINATE)) == 2 else None, times=None
    )
    with pytest.raises(Killed):
        world.roll(surge=Amount(1))
    dying.cancel()
    world.new_version()
    world.roll(surge=Amount(1))
    assert (world.versions(), world.lowest, world.highest, web.ready) == ({"3": 3}, 3, 4, 6)


def test_abandoning_keeps_the_surge_until_a_reopened_node_is_a_target_again(world):
    outdated(2, world).app("pet", 2, annotations={"karpenter.sh/do-not-disrupt": "true"})
    arn, start = world.controller(delay=45, deregister_delay=1), world.clock.now()
    with pytest.raises(Paused, match="asks to stay"):
        world.roll()
    world.roll(abandon=True)
    assert (world.fewest_healthy(arn, start), world.versions()) == (2, {"1": 2})


def test_demand_that_arrives_meanwhile_is_kept():
    world = outdated(10)
    world.when(step("empty"), lambda: world.call("SetDesiredCapacity", "blue", DesiredCapacity=16))
    world.roll()
    assert (world.versions(), chosen_by_aws(world)) == ({"2": 15}, set())


def test_a_decrement_that_lands_twice_is_refused_by_our_minimum():
    world = outdated(4)
    world.sandbox.faults.decrement_twice()

    def again(call):
        with pytest.raises(ClientError, match="min"):
            world.sandbox.call(TERMINATE, **call.params)

    world.sandbox.after(TERMINATE, again)
    world.roll()
    assert (world.lowest, chosen_by_aws(world)) == (4, set())


@pytest.mark.parametrize("abandon", [False, True])
@pytest.mark.slow
def test_killed_after_any_write_it_resumes_to_the_same_end_or_is_abandoned(abandon):
    for writes in count(1):
        world = outdated(2, World(boot=0))
        world.kill_after(writes)
        try:
            world.roll()
            break
        except Killed:
            world.clock.sleep(leases.LONG_DEAD_SECONDS)
        world.roll(abandon=abandon)
        assert (world.state("blue"), world.marks("blue")) == (world.before, []), writes
        assert (world.lowest, chosen_by_aws(world)) == (2, set())
        assert world.highest <= 3
        assert abandon or world.versions() == {"2": 2}
    assert writes > 15


@pytest.mark.slow
def test_pods_move_once_within_their_budgets_with_the_autoscaler_running(world):
    outdated(30, world)
    web, db = world.app("web", 200, unavailable=20), world.app("db", 3, kind="StatefulSet")
    Autoscaler(world.sandbox, "prod", world.cluster.pending, world.cluster.removable)
    world.roll()
    assert (world.versions(), web.ready, db.ready) == ({"2": 30}, 200, 3)
    assert world.record.fewest_ready["web"] >= 180
    assert world.record.fewest_ready["db"] == 2
    assert sum(moves > 1 for moves in world.record.moves.values()) <= 10
    assert (world.record.ended_with_node, world.node_marks(), world.highest) == ([], set(), 33)
    assert Counter(each["reason"] for each in world.record.events)["Draining"] >= 30


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (None, "Not joined the cluster"),
        (NodeSpec(runs_pods=False), "ContainerCreating"),
        (NodeSpec(taints=(Taint("gpu", "yes"),)), "taint gpu"),
    ],
)
@pytest.mark.parametrize("way_out", ["abandon", "old version"])
def test_a_bad_image_stops_it_with_the_old_nodes_serving(world, spec, reason, way_out):
    world.by_version({"2": spec})
    web = outdated(6, world).app("web", 24)
    old = set(world.ids("blue"))
    with pytest.raises(Paused, match=reason):
        world.roll()
    world.settle()
    assert (web.ready, world.record.fewest_ready["web"] >= 23) == (24, True)
    assert not any(world.cluster.nodes[each].cordoned for each in old)
    if way_out == "old version":
        world.use_version("blue", 1)
    world.roll(abandon=way_out == "abandon")
    assert (set(world.ids("blue")), world.state("blue")) == (old, world.before)
    assert world.node_marks() == set()


@pytest.mark.parametrize("command", ["roll", "shift"])
def test_until_canary_pauses_once_a_new_node_runs_a_pod(world, command):
    outdated(6, world).add("green")
    web, move = world.app("web", 24), getattr(world, command)
    old = set(world.ids("blue"))
    with pytest.raises(Paused, match=r"Canary is ready.*runs default/web"):
        move(until_canary=True)
    assert (len(world.record.removed), world.in_service.total()) == (1, 7)
    assert sum(world.cluster.nodes[each].cordoned for each in old) == 1
    move()
    assert (web.ready, old & set(world.ids("blue")), world.node_marks()) == (24, set(), set())


def test_smaller_new_nodes_grow_the_group(world):
    world.by_version({"2": NodeSpec(cpu=3)})
    web = outdated(4, world).app("web", 24)
    world.roll()
    assert (web.ready, world.versions(), world.record.fewest_ready["web"]) == (24, {"2": 8}, 18)


@pytest.mark.slow
def test_a_shift_with_a_surge_needs_only_that_much_spare(world):
    web = world.pair(20).app("web", 150, unavailable=15)
    world.shift(surge=Amount(2))
    assert (world.lowest, world.highest, world.in_service["green"], web.ready) == (20, 22, 20, 150)
    world.shift(rollback=True, surge=Amount(2))
    assert (world.lowest, world.highest, world.in_service["blue"], web.ready) == (20, 22, 20, 150)


def test_instances_that_outlasted_a_cut_count_against_the_surge():
    world = outdated(4, NewInstancesProtectedFromScaleIn=True)
    world.call("SetDesiredCapacity", "blue", DesiredCapacity=3)
    world.roll(surge=Amount(1))
    assert (world.versions(), world.highest) == ({"2": 3}, 4)


def test_a_resumed_roll_does_not_give_back_the_instance_that_evens_the_zones(new_world):
    gaps = set()
    for writes in range(12, 30, 2):
        world = new_world()
        world.add("blue", low=0)
        zones = ",".join(world.sandbox.subnets(2))
        world.call("UpdateAutoScalingGroup", "blue", VPCZoneIdentifier=zones, DesiredCapacity=2)
        world.settle()
        world.app("web", 4)
        world.new_version()
        world.kill_after(writes)
        with suppress(Killed):
            world.roll(surge=Amount(1))
        world.kill_after(None)
        world.clock.sleep(leases.LONG_DEAD_SECONDS)
        world.roll(surge=Amount(1))
        gaps |= chosen_by_aws(world)
        assert len({e["AvailabilityZone"] for e in world.sandbox.group("blue")["Instances"]}) == 2
    assert gaps == set()


def test_a_raise_as_it_ends_is_not_taken_for_an_overshoot():
    world = outdated(1, World(switches=["launches-listed-late"]))
    world.when(step("finish"), lambda: world.call("SetDesiredCapacity", "blue", DesiredCapacity=5))
    world.roll()
    assert (world.state("blue")["sizes"][1], chosen_by_aws(world)) == (5, set())


def test_protected_instances_that_outlasted_a_size_of_zero_are_rolled(world):
    outdated(2, world, NewInstancesProtectedFromScaleIn=True)
    web = world.app("web", 4)
    world.call("UpdateAutoScalingGroup", "blue", MinSize=0, DesiredCapacity=0)
    world.roll()
    assert (set(world.versions()), web.ready, world.record.ended_with_node) == ({"2"}, 4, [])


def test_a_revert_waits_for_the_pods_that_the_roll_had_on_their_way(world):
    outdated(3, world)
    world.app("web", 6, start_seconds=200)
    down = []
    world.cluster.observers.append(lambda _: down.append(len(world.record.displaced["web"])))
    dying = world.sandbox.before(
        "*", lambda _: kill() if len(world.record.removed) == 3 else None, times=None
    )
    with pytest.raises(Killed):
        world.roll(surge=Amount(1))
    dying.cancel()
    world.use_version("blue", 1)
    world.roll(surge=Amount(1))
    assert (max(down), world.versions()) == (1, {"1": 3})


def test_an_abandon_waits_for_the_pods_that_the_roll_had_on_their_way(world):
    outdated(3, world)
    web = world.app("web", 6, start_seconds=200)
    dying = world.sandbox.before("*", lambda _: world.record.removed and kill(), times=None)
    with pytest.raises(Killed):
        world.roll(surge=Amount(1))
    dying.cancel()
    world.roll(abandon=True)
    assert (web.ready, world.node_marks()) == (6, set())
