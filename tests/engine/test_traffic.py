"""What load balancers see of a shift."""

import pytest

from devtools.modelled_cluster import NodeSpec
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Refusal
from fleetkeel.engine.moves import leases
from fleetkeel.sandbox import LoadBalancerController
from tests.engine.world import Killed, change, kill, pair, step


@pytest.mark.parametrize("cluster", ["prod", None])
def test_a_controllers_target_group_gets_new_nodes_before_old_ones_leave(world, cluster):
    world.pair().app("web", 8)
    arn, start = world.controller(delay=45, cluster=cluster), world.clock.now()
    registered = []
    world.sandbox.before(
        "TerminateInstanceInAutoScalingGroup",
        lambda call: registered.extend(
            set(call.params["InstanceIds"]) & world.sandbox.target_health(arn).keys()
        ),
        times=None,
    )
    world.shift()
    assert (world.fewest_healthy(arn, start), registered) == (4, [])


def test_a_controller_that_never_registers_green_pauses_it_with_blue_serving(world):
    world.pair().app("web", 8)
    arn, start = world.controller(groups=["blue"]), world.clock.now()
    with pytest.raises(Paused, match=f"(?s)New targets are not healthy.*{arn}"):
        world.shift()
    assert world.record.removed == []
    world.shift(rollback=True)
    assert (world.fewest_healthy(arn, start), world.ids("green")) == (4, [])


@pytest.mark.parametrize("is_attached", [True, False])
@pytest.mark.parametrize(("replicas", "unavailable"), [(2, None), (4, None), (3, 3)])
def test_with_local_health_pods_move_first_and_traffic_never_stops(
    world, is_attached, replicas, unavailable
):
    if is_attached:
        world.pair(TargetGroupARNs=[arn := world.sandbox.target_group()])
    else:
        arn = world.pair().controller()
    ingress = world.app("ingress", replicas, unavailable, one_per_node=True)
    world.app("web", 12)
    world.sandbox.healthy_while(arn, lambda each: world.runs(each, ingress))
    world.clock.sleep(60)
    serving = []

    def sample():
        serving.append(
            sum(world.runs(each, ingress) for each in world.sandbox.healthy_targets(arn))
        )

    world.sandbox.every(1, sample)
    world.shift(batch=Amount(4))
    assert (min(serving), serving[-1], world.ids("blue")) == (replicas - 1, replicas, [])


@pytest.mark.parametrize("first", ["api", "ingress"])
def test_a_workload_that_merely_shares_the_healthy_nodes_neither_stalls_nor_hurries_it(
    world, first
):
    arn = world.pair(2).controller()
    apps = {name: world.app(name, 2) for name in sorted(["api", "ingress"], key=first.__ne__)}
    world.sandbox.healthy_while(arn, lambda each: world.runs(each, apps["ingress"]), interval=30)
    world.clock.sleep(120)
    serving = []

    def sample():
        healthy = world.sandbox.healthy_targets(arn)
        serving.append(sum(world.runs(each, apps["ingress"]) for each in healthy))

    world.sandbox.every(1, sample)
    world.when(change("terminated"), kill)
    with pytest.raises(Killed):
        world.shift(batch=Amount(1))
    world.clock.sleep(leases.LONG_DEAD_SECONDS)
    world.shift(batch=Amount(1), rollback=True, patience_seconds=100)
    assert (min(serving), world.ids("green")) == (1, [])


def test_a_green_that_fails_the_health_check_is_not_mistaken_for_local_health(world):
    world.pair(TargetGroupARNs=[arn := world.sandbox.target_group()]).app("web", 12)
    world.sandbox.faults.unhealthy_targets(group="green")
    start = world.clock.now()
    with pytest.raises(Paused, match=arn):
        world.shift()
    assert world.fewest_healthy(arn, start) == 4


def test_a_deleted_target_group_is_left_out():
    world = pair()
    gone = world.sandbox.target_group("gone", listener=False)
    world.call("AttachLoadBalancerTargetGroups", "blue", TargetGroupARNs=[gone])
    world.sandbox.client("elbv2").delete_target_group(TargetGroupArn=gone)
    world.shift()
    assert world.state("green")["attached"] == [world.web]


def test_without_permission_to_list_target_groups_nothing_is_changed():
    world = pair()
    world.sandbox.faults.deny("DescribeTargetGroups")
    writes = world.sandbox.writes()
    with pytest.raises(Refusal, match="DescribeTargetGroups"):
        world.shift()
    assert world.sandbox.writes() == writes


def test_a_canary_that_is_slow_to_turn_healthy_is_not_taken_for_local_health(new_world):
    world = new_world(boot=60)
    arn = world.sandbox.target_group()
    world.pair(3, TargetGroupARNs=[arn]).app("web", 6)
    world.add("other", 2)
    old, first_checked = set(world.ids("blue")), {}

    def is_healthy(instance_id):
        now = world.clock.now()
        return instance_id in old or now - first_checked.setdefault(instance_id, now) > 100

    world.sandbox.healthy_while(arn, is_healthy)
    world.clock.sleep(60)
    start = world.clock.now()
    world.new_version()
    world.roll()
    assert (world.fewest_healthy(arn, start), old & set(world.ids("blue"))) == (3, set())


def test_a_target_group_that_gains_the_old_nodes_while_green_grows_is_kept_too(world):
    world.pair().app("web", 8)
    arn = world.sandbox.target_group("late")
    targets = [{"Id": each} for each in world.ids("blue")]
    elbv2 = world.sandbox.client("elbv2")
    world.when(step("grow"), lambda: elbv2.register_targets(TargetGroupArn=arn, Targets=targets))
    with pytest.raises(Paused, match=arn):
        world.shift()
    assert len(world.ids("blue")) == 4


def test_a_roll_gives_back_its_surge_without_taking_a_healthy_target():
    world = pair(2)
    failing, _ = world.ids("blue")
    world.new_version()
    world.when(step("empty"), kill)
    with pytest.raises(Killed):
        world.roll()
    world.sandbox.faults.unhealthy_targets(instances=[failing])
    world.clock.sleep(leases.LONG_DEAD_SECONDS)
    world.roll(abandon=True)
    assert (len(world.sandbox.healthy_targets(world.web)), len(world.ids("blue"))) == (2, 2)


def test_a_target_group_that_gains_the_old_nodes_during_a_rolls_canary_is_kept_too(world):
    world.pair().app("web", 8)
    world.new_version()
    arn, old = world.sandbox.target_group("late"), world.ids("blue")
    targets, elbv2 = [{"Id": each} for each in old], world.sandbox.client("elbv2")
    world.when(step("canary"), lambda: elbv2.register_targets(TargetGroupArn=arn, Targets=targets))
    with pytest.raises(Paused, match=arn):
        world.roll()
    assert set(old) <= set(world.ids("blue"))


def test_a_destroy_without_a_successor_waits_for_targets_that_are_on_their_way(world):
    world.pair().app("web", 8)
    arn, start = world.controller(delay=45, deregister_delay=0), world.clock.now()
    world.add("other", 4)
    world.retire("blue", lineage=None, drain="prod")
    assert world.fewest_healthy(arn, start) == 4


def test_a_node_that_is_registered_only_once_its_roll_has_begun_is_deregistered_first(world):
    world.pair(2).app("web", 4, start_seconds=30)
    arn = world.sandbox.target_group("late")
    world.new_version()
    slow = {"labels": world.labels, "deregister_delay": 100}
    world.when(change("terminated"), lambda: LoadBalancerController(world.sandbox, arn, **slow))
    registered = []
    world.sandbox.before(
        "TerminateInstanceInAutoScalingGroup",
        lambda call: registered.extend(
            set(call.params["InstanceIds"]) & world.sandbox.target_health(arn).keys()
        ),
        times=None,
    )
    world.roll(surge=Amount(1))
    assert (registered, world.versions()) == ([], {"2": 2})


def test_a_local_pod_that_was_brought_back_does_not_stall_the_next_run(new_world):
    world = new_world(health_check_seconds=30)
    arn = world.pair(green=NodeSpec(runs_pods=False)).controller()
    ingress = world.app("ingress", 3, one_per_node=True)
    world.sandbox.healthy_while(arn, lambda each: world.runs(each, ingress))
    world.clock.sleep(120)
    for _ in range(2):
        with pytest.raises(Paused, match="Pods have not come back"):
            world.shift(batch=Amount(4))
        world.clock.sleep(10)


def test_old_nodes_that_become_targets_during_a_move_are_owed_for_too(world):
    world.pair(2).app("web", 4)
    arn = world.controller(delay=45, deregister_delay=1)
    with pytest.raises(Paused, match="Canary is ready"):
        world.shift(until_canary=True)
    world.call("SetDesiredCapacity", "blue", DesiredCapacity=4)
    world.clock.sleep(300)
    start = world.clock.now()
    world.shift(surge=Amount(1))
    assert world.fewest_healthy(arn, start) == 4


def test_a_rollback_does_not_detach_the_only_nodes_that_run_a_local_pod(world):
    world.pair(2, TargetGroupARNs=[arn := world.sandbox.target_group()])
    ingress = world.app("ingress", 1)
    world.sandbox.healthy_while(arn, lambda each: world.runs(each, ingress))
    world.call("SetDesiredCapacity", "green", DesiredCapacity=1)
    world.clock.sleep(120)
    world.shift()
    with pytest.raises(Paused, match="Blue has too few healthy targets"):
        world.shift(rollback=True)
    assert len(world.sandbox.healthy_targets(arn)) == 1
    (pod,) = ingress.pods.values()
    pod.node.cordoned = True
    world.cluster.delete_pod(pod)
    world.shift(rollback=True)
    assert (world.sandbox.healthy_targets(arn), world.state("green")["attached"]) == (
        {each for each in world.ids("blue") if world.runs(each, ingress)},
        [],
    )
