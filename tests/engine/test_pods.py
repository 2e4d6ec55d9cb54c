"""What the workloads see of a shift. tests/kube has the same on a real control plane."""

from itertools import count

import pytest

from devtools.modelled_cluster import NodeSpec, Taint, Workload
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Refusal
from fleetkeel.core.rules.eviction import Consent
from fleetkeel.engine.moves import leases, preflight
from fleetkeel.engine.status import groups as status
from tests.engine.world import Killed, Request, change, step

STAY = [
    {"karpenter.sh/do-not-disrupt": "true"},
    {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
]


def is_whole(world, *workloads):
    return (
        all(each.ready == each.replicas for each in workloads) and not world.record.ended_with_node
    )


@pytest.mark.parametrize(("replicas", "fewest"), [(1, 0), (3, 2), (12, 9)])
@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet"])
def test_a_workload_without_a_budget_loses_a_quarter_or_one(world, kind, replicas, fewest):
    web = world.pair().app("web", replicas, kind=kind, start_seconds=12, surges=False)
    world.shift(batch=Amount(4))
    assert is_whole(world, web)
    assert (world.record.fewest_ready["web"], world.cluster.hosts()) == (fewest, {"green"})
    assert world.node_marks() == set()


@pytest.mark.parametrize(
    ("green", "spec", "reason"),
    [
        (NodeSpec(taints=(Taint("gpu", "yes"),)), {}, "taint gpu=yes:NoSchedule"),
        (NodeSpec(), {"node_selector": {"sandbox/group": "blue"}}, "label sandbox/group=blue"),
        (NodeSpec(cpu=2), {"cpu": 3}, "more cpu than a node has"),
    ],
)
def test_pods_that_green_could_never_run_stop_it_at_the_canary(world, green, spec, reason):
    web = world.pair(green=green).app("web", 12, **spec)
    before = world.states()
    with pytest.raises(Paused, match=f"(?s)Pods fit on no node.*default/web.*{reason}"):
        world.shift()
    assert (world.record.removed, world.in_service["green"]) == ([], 1)
    with pytest.raises(Refusal, match=reason):
        preflight.make(world.aws, Request("blue", "green", ""))
    world.shift(rollback=True)
    assert is_whole(world, web)
    assert world.states() == before


def test_a_start_up_taint_is_waited_out(world):
    web = world.pair(green=NodeSpec(taints=(Taint("agent-not-ready", ""),))).app("web", 4)

    def lift():
        world.cluster.specs["green"] = NodeSpec()
        world.cluster.patch_node(world.ids("green")[0], {"spec": {"taints": None}})

    world.sandbox.at(60, lift)
    world.shift()
    assert is_whole(world, web)


def test_a_zone_that_green_lacks_is_found_before_any_change(world):
    world.pair().call(
        "UpdateAutoScalingGroup", "green", VPCZoneIdentifier=world.sandbox.subnets()[0]
    )
    world.app("db", 4, kind="StatefulSet", zonal_volumes=True)
    with pytest.raises(Refusal, match=r"(?s)default/db-.*volume needs a node with the label.*zone"):
        world.shift()
    assert world.sandbox.writes() == []


def test_smaller_nodes_grow_green_and_a_rollback_returns_blue_to_its_own_size(world):
    web = world.pair(green=NodeSpec(cpu=3)).app("web", 24)
    world.shift()
    assert is_whole(world, web)
    assert (world.in_service["green"], world.record.fewest_ready["web"]) == (8, 18)
    world.shift(rollback=True)
    assert is_whole(world, web)
    assert (world.in_service["blue"], world.in_service["green"]) == (4, 0)


def test_green_grows_no_further_than_its_maximum(world):
    web = world.pair(green=NodeSpec(cpu=3), high=6).app("web", 24)
    with pytest.raises(Paused, match=r"(?s)No room for the pods.*max_size is 6"):
        world.shift()
    assert (web.ready, world.record.removed) == (24, [])


def test_what_only_the_scheduler_knows_reopens_blue_and_pauses_with_its_reason(world, monkeypatch):
    # Volumes whose zones we cannot see stand for any constraint that we do not check.
    monkeypatch.setattr("fleetkeel.kube.parse.volume", lambda item: None)
    world.pair().call(
        "UpdateAutoScalingGroup", "green", VPCZoneIdentifier=world.sandbox.subnets()[0]
    )
    db = world.app("db", 4, kind="StatefulSet", zonal_volumes=True)
    with pytest.raises(Paused, match=r"(?s)cannot be scheduled.*default/db-\d is Pending: 0/"):
        world.shift(batch=Amount(4))
    world.settle()
    assert is_whole(world, db)
    assert (world.record.fewest_ready["db"], world.in_service["blue"]) == (3, 4)


def test_nodes_that_run_nothing_cost_one_pod_which_is_brought_back(world):
    web = world.pair(green=NodeSpec(runs_pods=False)).app("web", 12)
    solo = world.app("solo", 1, surges=False)
    with pytest.raises(Paused, match=r"(?s)have not come back.*ContainerCreating"):
        world.shift(batch=Amount(4))
    world.settle()
    assert is_whole(world, web, solo)
    assert (world.record.fewest_ready["web"], world.record.fewest_ready["solo"]) == (11, 1)
    world.shift(rollback=True)
    assert (world.ids("green"), world.node_marks()) == ([], set())


def test_a_broken_image_does_not_wear_a_workload_down_however_often_it_is_resumed(world):
    web = world.pair().app("web", 12)
    world.when(change("terminated"), lambda: setattr(web, "failure", "ImagePullBackOff"))
    for _ in range(4):
        with pytest.raises(Paused, match=r"(?s)default/web has.*ImagePullBackOff"):
            world.shift(patience_seconds=60)
    assert (world.record.fewest_ready["web"], world.in_service["blue"]) == (9, 2)
    world.cluster.repair("web")
    world.shift(rollback=True)
    assert (web.ready, world.ids("green")) == (12, [])


def test_what_was_unready_has_finished_or_is_scaled_down_holds_nothing_up(world):
    world.pair().cluster.add(Workload("sick", 2, failure="CrashLoopBackOff"), settle=False)
    world.cluster.add(Workload("job", 2, kind="Job", run_seconds=60), settle=False)
    world.app("web", 12, start_seconds=10)

    def scale_down(method, path):
        if "/web" in path:
            world.cluster.scale("web", 2)

    world.cluster.after_write = scale_down
    world.shift()
    assert world.ids("blue") == []


def test_a_replica_that_the_owner_adds_does_not_stand_in_for_an_evicted_one(world):
    world.pair(1).app("db", 2, kind="StatefulSet", start_seconds=12, stop_seconds=8)
    world.cluster.after_write = lambda method, path: "db-" in path and world.cluster.scale("db", 3)
    down = []
    world.sandbox.before("TerminateInstance*", lambda _: down.extend(world.record.displaced["db"]))
    world.shift()
    assert (down, world.ids("blue")) == ([], [])


@pytest.mark.parametrize("annotations", STAY)
def test_a_pod_that_asks_to_stay_is_named_and_waited_for_unless_overruled(world, annotations):
    pet = world.pair().app("pet", 1, annotations=annotations, surges=False)
    plan = preflight.make(world.aws, Request("blue", "green", ""))
    assert {each.summary for each in plan.warnings} == {
        "Pods ask to stay",
        "Single-replica workloads",
    }
    with pytest.raises(Paused, match=f"default/pet.*{next(iter(annotations))}"):
        world.shift(batch=Amount(1))
    assert (world.record.removed, world.in_service["blue"]) == ([], 1)
    world.shift(consent=Consent(force_after_seconds=30))
    assert is_whole(world, pet)


def test_status_names_the_pod_and_budget_and_not_our_own_marks(world):
    world.pair().app("web", 8, unavailable=2, surges=False)
    world.when(step("fence"), lambda: setattr(world.cluster.budgets["web"], "max_unavailable", 0))
    with pytest.raises(Paused):
        world.shift()
    (found,) = status.survey(world.aws, ["blue"], "").groups
    assert found.reasons
    assert all("default/web-" in each and "budget default/web" in each for each in found.reasons)
    assert (found.move.entry.step, found.move.nodes_left, found.move.pods_pending) == (
        "empty",
        4,
        0,
    )


def test_an_unreachable_cluster_pauses_it_and_nothing_is_terminated_meanwhile(world):
    web = world.pair().app("web", 8)
    world.when(change("terminated"), lambda: world.cluster.interrupt(1000))
    with pytest.raises(Paused, match="Cannot reach Kubernetes"):
        world.shift()
    assert world.in_service["blue"] == 2
    world.clock.sleep(1000)
    world.shift(rollback=True)
    assert is_whole(world, web)


@pytest.mark.slow
def test_killed_after_any_change_to_the_cluster_no_more_pods_are_down(new_world):
    for writes in count(1):
        world = new_world(boot=0)
        web, left = world.pair(2).app("web", 4, start_seconds=2000), iter(range(writes - 1))

        def die(*_, left=left):
            if next(left, None) is None:
                raise Killed

        world.cluster.after_write = die
        try:
            world.shift(patience_seconds=30)
        except Paused:
            break
        except Killed:
            world.cluster.after_write = lambda *_: None
        world.clock.sleep(leases.LONG_DEAD_SECONDS)
        with pytest.raises(Paused):
            world.shift(patience_seconds=30)
        assert (web.ready, world.in_service["blue"]) == (3, 2)
    assert writes > 6


def fail_on_new_nodes(world, workload, old, after_seconds=20):
    """As with a leak or a missing mount, which a readiness probe does not show at once."""
    ready_at = {}

    def fail():
        for pod in list(workload.pods.values()):
            if pod.serving and pod.node.instance_id not in old:
                since = ready_at.setdefault(pod.uid, world.clock.now())
                if world.clock.now() >= since + after_seconds:
                    world.cluster.fail_probe(pod)

    world.sandbox.every(5, fail)


def test_pods_that_fail_after_a_good_start_stop_a_roll_and_running_it_again_loses_little(new_world):
    world = new_world(boot=60).pair(12)
    web = world.app("web", 24, start_seconds=10)
    fail_on_new_nodes(world, web, set(world.ids("blue")))
    world.new_version()
    with pytest.raises(Paused, match="Pods fail on the new nodes"):
        world.roll(patience_seconds=300)
    assert web.ready >= 20
    for _ in range(4):
        with pytest.raises(Paused, match="default/web"):
            world.roll(patience_seconds=300)
    assert web.ready >= 16


def test_a_workload_that_has_moved_whole_and_then_fails_is_no_success(new_world):
    world = new_world(boot=60).pair(4)
    api, old = world.app("api", 1), set(world.ids("blue"))
    world.app("web", 12)
    fail_on_new_nodes(world, api, old, after_seconds=5)
    world.new_version()
    with pytest.raises(Paused, match="default/api"):
        world.roll(patience_seconds=200)


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_workloads_last_pod_is_not_taken_as_scaled_down(world, replicas):
    web = world.pair(4).app("web", replicas, surges=False)
    world.app("other", 8)
    reconcile = world.cluster.controllers.reconcile
    world.cluster.controllers.reconcile = lambda each: None if each is web else reconcile(each)
    with pytest.raises(Paused, match="has not created the missing"):
        world.shift(batch=Amount(1), patience_seconds=120)
    assert web.ready == replicas - 1


@pytest.mark.parametrize(("replicas", "batch"), [(8, 1), (12, 2), (24, 4)])
def test_pods_that_are_not_recreated_cost_no_more_in_each_run(world, replicas, batch):
    web = world.pair(4).app("web", replicas)
    world.app("other", 8)
    reconcile = world.cluster.controllers.reconcile
    world.cluster.controllers.reconcile = lambda each: None if each is web else reconcile(each)
    for _ in range(3):
        with pytest.raises(Paused, match="has not created the missing"):
            world.shift(batch=Amount(batch), patience_seconds=120)
        assert web.ready >= replicas - replicas // 4


def test_pods_that_were_pending_beforehand_do_not_grow_the_group(world):
    web = world.pair(4).app("web", 12, one_per_node=True)
    world.call("SuspendProcesses", "blue", ScalingProcesses=["AZRebalance"])
    world.new_version()
    world.roll()
    assert (len(world.ids("blue")), web.ready) == (4, 4)


def test_a_pod_that_is_slow_to_stop_elsewhere_does_not_hide_a_scale_down(world):
    web = world.pair(4).app("web", 12)
    world.add("other", 1)
    web.stop_seconds = 100_000
    world.cluster.scale("web", 16)
    world.clock.sleep(60)
    world.cluster.scale("web", 15)
    web.stop_seconds = 1
    world.clock.sleep(60)
    world.when(lambda _: len(world.record.removed) > 1, lambda: world.cluster.scale("web", 8))
    world.shift()
    assert web.ready == 8


def test_a_surge_does_not_grow_for_a_node_that_only_has_its_start_up_taint(world):
    web = world.pair(2).app("web", 16)
    starting = NodeSpec(taints=(Taint("csi/agent-not-ready", ""),))
    world.when(change("terminated"), lambda: world.cluster.specs.update(green=starting))
    with pytest.raises(Paused, match="still has the taint csi/agent-not-ready"):
        world.shift(surge=Amount(1))
    assert (world.in_service["green"], is_whole(world, web)) == (2, True)


def test_a_successors_start_up_taint_does_not_make_the_checks_refuse(world):
    web = world.pair(green=NodeSpec(taints=(Taint("csi/agent-not-ready", ""),))).app("web", 8)
    world.call("UpdateAutoScalingGroup", "green", DesiredCapacity=1)
    world.settle()
    preflight.make(world.aws, Request("blue", "green", ""))
    with pytest.raises(Paused, match="csi/agent-not-ready"):
        world.shift()
    assert (world.record.removed, is_whole(world, web)) == ([], True)


@pytest.mark.parametrize("rollback", [False, True])
def test_a_node_that_dies_in_its_drain_does_not_end_the_wait_for_its_pods(world, rollback):
    web = world.pair(1).app("web", 4, start_seconds=200)
    if rollback:
        world.shift()
    (node,) = world.ids("green" if rollback else "blue")
    moved = len(world.record.removed)

    def die_once_begun():
        if len(world.record.removed) > moved:
            world.sandbox.call(
                "TerminateInstanceInAutoScalingGroup",
                InstanceId=node,
                ShouldDecrementDesiredCapacity=False,
            )
            timer.cancel()

    timer = world.sandbox.every(1, die_once_begun)
    world.shift(rollback=rollback)
    assert web.ready == 4


def test_pods_that_turn_ready_between_two_batches_count_against_the_quarter(new_world):
    world = new_world(shutdown_seconds=0).pair(1)
    web, down = world.app("web", 8, cpu=0.1, start_seconds=3), []
    world.call("SetDesiredCapacity", "blue", DesiredCapacity=2)
    world.settle()
    world.cluster.observers.append(lambda _: down.append(len(world.record.displaced["web"])))
    world.when(step("empty"), lambda: [*map(world.cluster.delete_pod, [*web.pods.values()][:2])])
    world.sandbox.after("TerminateInstanceInAutoScalingGroup", lambda _: world.clock.sleep(3))
    world.shift(batch=Amount(1))
    assert max(down) == 2
