"""Moves that share a cluster share its pods and room, and succeed only once all is back."""

import json
from functools import partial

import pytest

from devtools.modelled_cluster.operators import Failover
from fleetkeel.core.model import marks
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Refusal
from fleetkeel.engine import clusters
from tests.engine.world import Killed, change, kill, step

ZONES = ("a", "b", "c")


def three_groups(world, size):
    for name, subnet in zip(ZONES, world.sandbox.subnets(), strict=True):
        world.add(name)
        world.call("UpdateAutoScalingGroup", name, VPCZoneIdentifier=subnet, DesiredCapacity=size)
    world.settle()


def as_separate_processes(world, *jobs):
    """Each has its own connection, so they know of each other only through the cluster."""

    def run(job):
        world.aws = world.connect()
        job()

    world.clock.together([partial(run, job) for job in jobs])


@pytest.mark.parametrize(("replicas", "fewest"), [(3, 2), (4, 3), (12, 9)])
@pytest.mark.parametrize("in_one_process", [True, False])
def test_three_rolls_share_one_allowance(world, replicas, fewest, in_one_process):
    three_groups(world, 1)
    web = world.app("web", replicas, start_seconds=12)
    world.new_version(*ZONES)

    if in_one_process:
        world.roll(*ZONES)
    else:
        as_separate_processes(world, *(partial(world.roll, name) for name in ZONES))

    assert (world.record.fewest_ready["web"], web.ready) == (fewest, replicas)
    assert len(world.record.removed) == replicas
    assert [world.versions(name) for name in ZONES] == [{"2": 1}] * 3


def test_groups_with_workloads_of_their_own_take_no_longer_together_than_alone(world):
    three_groups(world, 4)
    for name in ZONES:
        zone = world.cluster.nodes[world.ids(name)[0]].labels["topology.kubernetes.io/zone"]
        world.app(name, 16, start_seconds=12, node_selector={"topology.kubernetes.io/zone": zone})

    def seconds_to_roll(*names):
        world.new_version(*names)
        start = world.clock.now()
        world.roll(*names)
        return world.clock.now() - start

    alone = seconds_to_roll("a")
    assert seconds_to_roll(*ZONES) <= 1.25 * alone


def test_a_killed_runners_debt_holds_back_a_move_of_another_group(world):
    three_groups(world, 1)
    web = world.app("web", 3)
    world.new_version(*ZONES)
    web.failure = "ImagePullBackOff"
    world.when(lambda event: web.ready < 3, kill)
    with pytest.raises(Killed):
        world.roll("a")
    world.clock.sleep(600)

    with pytest.raises(Paused, match="default/web has 2 of 3 pods ready"):
        world.roll("b", patience_seconds=120)

    assert world.record.fewest_ready["web"] == 2


def test_a_debt_that_was_paid_long_ago_does_not_blame_a_later_move_for_a_sick_pod(world):
    three_groups(world, 1)
    web = world.app("web", 12)
    world.new_version(*ZONES)
    world.when(lambda event: web.ready < 12, kill)
    with pytest.raises(Killed):
        world.roll("a")
    world.clock.sleep(24 * 3600)
    world.cluster.fail_probe(next(pod for pod in web.pods.values() if pod.node.group == "c"))
    world.clock.sleep(3600)

    world.roll("b")

    assert (world.versions("b"), web.ready) == ({"2": 1}, 11)


def test_pods_that_were_never_ready_do_not_widen_the_allowance(world):
    web = world.pair().app("web", 4, start_seconds=20)

    def add_pods_that_do_not_start_yet():
        web.start_seconds = 200
        world.cluster.scale("web", 16)

    world.when(step("empty"), add_pods_that_do_not_start_yet)
    world.shift(batch=Amount(4))

    assert (world.record.fewest_ready["web"], web.ready) == (3, 16)


def test_a_new_pod_that_cannot_start_does_not_deny_a_move_its_success(world):
    web = world.pair().app("web", 8)

    def begin_a_bad_rollout():
        web.failure = "ImagePullBackOff"
        world.cluster.scale("web", 9)

    world.when(step("finish"), begin_a_bad_rollout)

    assert world.shift().summary.startswith("Shifted")
    assert web.ready == 8


def test_destroys_that_fit_only_one_at_a_time_strand_no_pod(world):
    for name in "abcd":
        world.add(name, 1)
    web = world.app("web", 28)
    before, refusals = {name: world.state(name) for name in "abc"}, {}

    def destroy(name):
        try:
            world.retire(name, lineage=None, drain="modelled")
        except Refusal as refusal:
            refusals[name] = str(refusal)

    as_separate_processes(world, *(partial(destroy, name) for name in "abc"))
    world.settle()

    assert len(refusals) == 2
    for name, refusal in refusals.items():
        assert "No room for the pods" in refusal
        assert "The group was left as it is" in refusal
        assert world.state(name) == before[name]
    assert (web.ready, world.node_marks()) == (28, set())
    assert world.record.fewest_ready["web"] >= 21


def test_a_rollback_keeps_the_healthy_targets_of_a_local_service_or_pauses(world):
    arn = world.sandbox.target_group()
    world.pair(8, TargetGroupARNs=[arn])
    ingress = world.app("ingress", 6, one_per_node=True)
    world.sandbox.healthy_while(arn, lambda each: world.runs(each, ingress))
    world.call("SetDesiredCapacity", "green", DesiredCapacity=6)
    world.clock.sleep(120)
    world.shift()
    world.clock.sleep(120)
    start = world.clock.now()

    with pytest.raises(Paused, match="Blue has too few healthy targets"):
        world.shift(rollback=True)

    assert len(world.sandbox.healthy_targets(arn)) == 6
    assert world.fewest_healthy(arn, start) >= 5


def test_pods_that_fail_while_a_shift_finishes_deny_it_success_until_they_are_back(world):
    web = world.pair().app("web", 8)

    def for_every_pod(action):
        for pod in list(web.pods.values()):
            action(pod)

    world.when(step("finish"), partial(for_every_pod, world.cluster.fail_probe))
    with pytest.raises(Paused, match="default/web has 0 of 8 pods ready"):
        world.shift(patience_seconds=60)
    for_every_pod(world.cluster.delete_pod)
    assert world.shift().summary.startswith("Shifted")
    assert web.ready == 8


def test_targets_that_fail_while_a_shift_finishes_deny_it_success_until_they_are_back(world):
    arn, outage = world.sandbox.target_group(), []
    world.pair(TargetGroupARNs=[arn]).app("web", 8)
    world.sandbox.healthy_while(arn, lambda each: not outage)

    def fail_every_target():
        outage.append(True)
        world.clock.sleep(30)

    world.when(step("finish"), fail_every_target)
    with pytest.raises(Paused, match=r"(?s)has 0 of 4 ready.*4 unhealthy"):
        world.shift(patience_seconds=60)
    outage.clear()
    assert world.shift().summary.startswith("Shifted")


def test_a_cut_from_a_stale_cache_ends_no_node_in_a_roll(world):
    """Between the fall of the minimum and the termination, AWS would accept such a cut."""
    world.add("blue", 3)
    world.app("web", 9)
    world.new_version()

    def cut():
        world.call("UpdateAutoScalingGroup", "blue", MinSize=0, DesiredCapacity=1)
        world.clock.sleep(30)

    world.when(change("terminated"), cut)
    world.roll()

    assert (world.record.ended_with_node, world.record.fewest_ready["web"]) == ([], 7)
    assert world.versions() == {"2": 3}


def test_watches_that_hang_permit_nothing_until_they_recover(world):
    web = world.pair().app("web", 12)

    def hang():
        world.cluster.watches.hang(10_000)
        world.clock.sleep(30)

    world.when(step("empty"), hang)
    with pytest.raises(Paused, match="Cannot reach Kubernetes"):
        world.shift(patience_seconds=60)
    assert (world.record.removed, world.in_service["blue"]) == ([], 4)
    world.cluster.watches.hang(0)
    world.shift()
    assert (web.ready, world.ids("blue")) == (12, [])


def test_an_autoscaler_can_give_up_on_a_group_whose_launches_fail(world):
    world.add("blue", 4, low=1)
    world.app("web", 8)
    world.new_version()
    fail = partial(world.sandbox.faults.fail_launches, "There is no capacity.", "blue")
    world.when(change("terminated"), fail)
    sizes = []

    def give_up():
        """As cluster-autoscaler does, it asks for only what has launched."""
        world.call("SetDesiredCapacity", "blue", DesiredCapacity=world.in_service["blue"])
        sizes.append(world.state("blue")["sizes"][:2])

    world.sandbox.at(200, give_up)
    with pytest.raises(Paused, match="There is no capacity"):
        world.roll(patience_seconds=300)

    assert sizes == [(4, 4)]
    world.sandbox.faults.clear()
    world.clock.sleep(600)
    world.roll()
    assert (world.versions(), world.state("blue")["sizes"]) == ({"2": 4}, (1, 4, 100))


def test_an_abandon_that_leaves_zones_uneven_keeps_aws_from_rebalancing_them(world):
    world.add("blue", 3)
    world.app("web", 6)
    world.new_version()

    def is_uneven(_):
        instances = world.sandbox.group("blue")["Instances"]
        zones = [e["AvailabilityZone"] for e in instances if e["LifecycleState"] == "InService"]
        return len(zones) == 3 and len(set(zones)) == 2

    world.when(is_uneven, kill)
    with pytest.raises(Killed):
        world.roll(surge=Amount(1))
    world.roll(abandon=True)
    world.clock.sleep(3600)

    assert world.state("blue")["suspended"] == ["AZRebalance"]
    assert "are uneven" in world.warnings["AZRebalance stays suspended"]
    assert world.record.ended_with_node == []


def test_a_journal_that_would_not_fit_is_refused_before_any_change(world):
    world.add("blue", 1, tags={f"tag{number}": "" for number in range(43)})
    world.new_version()
    elbv2, targets = world.sandbox.client("elbv2"), [{"Id": world.ids("blue")[0]}]
    for number in range(120):
        arn = world.sandbox.target_group(f"service{number}", listener=False)
        elbv2.register_targets(TargetGroupArn=arn, Targets=targets)
    writes = world.sandbox.writes()

    with pytest.raises(Refusal, match="No room for the journal"):
        world.roll()

    assert world.sandbox.writes() == writes


def test_a_finished_move_leaves_nothing_in_the_lease(world):
    world.pair().app("web", 8)
    world.shift()
    text, _ = clusters.connect(world.aws, "").read_claims()
    assert json.loads(text) == {"v": 1, "moves": {}, "debts": []}


def test_an_operator_can_fail_over_to_a_node_that_a_stopped_move_left_cordoned(world):
    three_groups(world, 1)
    db = world.app("db", 2, kind="StatefulSet", one_per_node=True)
    primary = Failover(world.cluster, db).primary
    (replica,) = (pod for pod in db.pods.values() if pod is not primary)
    left_closed = {
        "spec": {"unschedulable": True},
        "metadata": {"annotations": {marks.CORDONED: "true"}},
    }
    world.cluster.api().call("PATCH", f"/api/v1/nodes/{replica.node.name}", left_closed)
    group = primary.node.group
    world.new_version(group)

    world.roll(group)

    assert (world.versions(group), db.ready, replica.node.cordoned) == ({"2": 1}, 2, False)


def test_a_roll_gets_a_node_back_into_the_zone_that_a_pod_needs_without_growing(world):
    subnets = world.sandbox.subnets()
    world.add("a")
    world.call("UpdateAutoScalingGroup", "a", VPCZoneIdentifier=subnets[0], DesiredCapacity=1)
    world.add("b")
    world.call("UpdateAutoScalingGroup", "b", VPCZoneIdentifier=subnets[1], DesiredCapacity=1)
    world.settle()
    world.call("UpdateAutoScalingGroup", "b", VPCZoneIdentifier=",".join(subnets[:2]))
    web = world.app("web", 2, one_per_zone=True)
    world.new_version("b")

    world.roll("b")

    assert (world.versions("b"), web.ready, world.record.fewest_ready["web"]) == ({"2": 1}, 2, 1)
