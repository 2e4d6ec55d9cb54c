"""A shift to a Karpenter NodePool."""

import itertools

import pytest

from devtools.modelled_cluster import NodeSpec
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Refusal
from fleetkeel.engine.status import groups as status
from fleetkeel.sandbox.cluster.karpenter import node_pool
from tests.engine.world import DISCOVERY, Killed, change, kill

KARPENTERS = ""
"""The group of its nodes."""
ZONE = "topology.kubernetes.io/zone"
GPU = {"key": "gpu", "value": "true", "effect": "NoSchedule"}


def with_karpenter(world, size=4, cpu=10, **pool):
    world.add("blue", size, low=1, high=50, tags=DISCOVERY)
    return world.cluster.install_karpenter(node_pool("general", **pool), cpu=cpu)


def shift(world, **options):
    return world.drain(node_pool="general", **options)


def placeholders(world):
    return [name for name, each in world.cluster.workloads.items() if each.manifest]


def assert_nothing_is_left(world):
    labels = {key for node in world.cluster.nodes.values() for key in node.labels}
    assert (placeholders(world), world.node_marks()) == ([], set())
    assert not any(key.startswith("fleetkeel") for key in labels)


def watch_for_pending_pods(world):
    pending = set()

    def look():
        pods = (pod for pod in world.cluster.pods() if not pod.workload.manifest)
        pending.update(pod for pod in pods if pod.unschedulable)

    world.sandbox.every(0.2, look)
    return pending


@pytest.mark.parametrize("cpu", [4, 10, 32])
def test_no_pod_waits_for_a_node_and_none_is_consolidated_meanwhile(world, cpu):
    karpenter = with_karpenter(world, cpu=cpu)
    web, login = world.app("web", 24, start_seconds=30), world.app("login", 1)
    world.app("agent", 0, kind="DaemonSet", cpu=0)
    pending = watch_for_pending_pods(world)

    outcome = shift(world)

    assert outcome.summary == "Drained blue into nodepool:general. It is retired."
    assert (world.cluster.hosts(), web.ready, login.ready) == ({KARPENTERS}, 24, 1)
    assert (world.record.fewest_ready["web"], world.record.fewest_ready["login"]) == (18, 1)
    assert (pending, karpenter.consolidated, max(world.record.moves.values())) == (set(), [], 1)
    assert (world.state("blue")["sizes"], world.marks("blue")[-1]) == (
        (0, 0, 0),
        "fleetkeel:retired",
    )
    assert_nothing_is_left(world)


def test_its_nodes_are_karpenters_own_again_afterwards(world):
    karpenter = with_karpenter(world, 2)
    world.app("web", 15)
    shift(world)
    world.cluster.scale("web", 2)
    world.clock.sleep(120)
    assert (len(karpenter.consolidated), len(world.cluster.nodes)) == (1, 1)


def test_pods_that_keep_apart_or_to_a_zone_have_their_nodes_first(world):
    with_karpenter(world, 3)
    world.app("apart", 3, one_per_node=True)
    world.app("db", 3, kind="StatefulSet", zonal_volumes=True)
    pending = watch_for_pending_pods(world)
    shift(world, batch=Amount(3))
    assert (world.cluster.hosts(), len(world.cluster.nodes), pending) == ({KARPENTERS}, 3, set())


def test_a_job_finishes_while_karpenter_takes_the_other_nodes_pods(world):
    with_karpenter(world, 3)
    job, web = world.app("job", 1, kind="Job", run_seconds=400), world.app("web", 12)
    left = []
    world.sandbox.at(300, lambda: left.append(world.in_service["blue"]))
    shift(world, batch=Amount(1))
    assert (left, job.has_failed, web.ready) == ([1], False, 12)


def test_it_is_finished_after_a_kill_at_any_write_to_the_cluster(new_world):
    for writes in itertools.count(1):
        world = new_world()
        with_karpenter(world, 1)
        web, left = world.app("web", 2, cpu=4), iter(range(writes - 1, -99, -1))
        world.cluster.after_write = lambda *_, left=left: next(left) or kill()
        try:
            shift(world)
        except Killed:
            world.aws = world.connect()
        else:
            break
        shift(world)
        assert (world.cluster.hosts(), web.ready) == ({KARPENTERS}, 2)
        assert (world.record.fewest_ready["web"], world.ids("blue")) == (1, [])
        assert_nothing_is_left(world)
    assert writes > 10


def test_a_rollback_removes_the_placeholders_of_a_killed_shift(world):
    with_karpenter(world)
    web, before = world.app("web", 24), world.state("blue")
    world.cluster.after_write = lambda *_: len(placeholders(world)) > 5 and kill()
    with pytest.raises(Killed):
        shift(world)
    world.cluster.after_write, world.aws = lambda *_: None, world.connect()

    world.shift("blue", "nodepool:general", rollback=True)

    assert (world.state("blue"), web.ready, world.record.removed) == (before, 24, [])
    assert_nothing_is_left(world)


def test_a_finished_shift_is_rolled_back_to_blues_old_size(world):
    with_karpenter(world)
    world.app("web", 8)
    before = world.state("blue")
    shift(world)
    world.cluster.node_pools = {}
    world.shift("blue", None, rollback=True)
    assert world.state("blue") == before


def test_a_karpenter_that_launches_nothing_costs_no_pod_and_leaves_blue_free(world):
    with_karpenter(world).stop()
    world.app("web", 8)
    sizes = world.state("blue")["sizes"]
    with pytest.raises(Paused, match=r"(?s)No room.*nodepool:general.*The scheduler says"):
        shift(world)
    assert (world.record.removed, world.state("blue")["sizes"]) == ([], sizes)
    assert_nothing_is_left(world)


def test_limits_that_are_reached_part_way_pause_it_with_every_pod_running(world):
    with_karpenter(world)
    web = world.app("web", 36)

    def lower_the_limit():
        world.cluster.node_pools["general"]["spec"]["limits"] = {"cpu": 20}

    world.when(change("erminat"), lower_the_limit)
    with pytest.raises(Paused, match="limits"):
        shift(world, batch=Amount(1))
    (found,) = status.survey(world.aws, ["blue"], "").groups
    assert (web.ready, world.in_service["blue"], placeholders(world)) == (36, 2, [])
    assert (found.move.entry.peer, "no room" in " ".join(found.reasons)) == (
        "nodepool:general",
        True,
    )


def test_a_daemon_set_that_fails_on_its_nodes_stops_it_at_the_canary(world):
    world.cluster.specs[KARPENTERS] = NodeSpec(failures={"cni": "CrashLoopBackOff"})
    with_karpenter(world)
    world.app("web", 8)
    world.app("cni", 0, kind="DaemonSet", cpu=0.1)
    with pytest.raises(Paused, match="DaemonSet default/cni"):
        shift(world)
    assert world.record.removed == []


def test_nodes_that_run_no_pod_cost_one_and_that_comes_back(world):
    world.cluster.specs[KARPENTERS] = NodeSpec(runs_pods=False)
    with_karpenter(world, 2)
    web = world.app("web", 16)
    with pytest.raises(Paused, match="ContainerCreating"):
        shift(world, batch=Amount(2))
    world.clock.sleep(30)
    assert (world.record.fewest_ready["web"], web.ready) == (15, 16)


def test_it_can_stop_once_one_of_its_nodes_runs_a_pod(world):
    with_karpenter(world)
    world.app("web", 8)
    with pytest.raises(Paused, match="Canary is ready"):
        shift(world, until_canary=True)
    assert (len(world.record.removed), world.in_service["blue"]) == (1, 4)


def test_a_target_group_takes_its_nodes_before_the_old_ones_go(world):
    with_karpenter(world)
    world.app("web", 24)
    arn, start = world.controller(delay=40), world.clock.now()
    shift(world)
    assert world.fewest_healthy(arn, start) >= 3


def test_a_target_group_that_does_not_take_its_nodes_loses_none(world):
    with_karpenter(world)
    world.app("web", 24)
    arn, start = world.controller(groups=["blue"]), world.clock.now()
    with pytest.raises(Paused, match="no healthy target but the nodes that are going"):
        shift(world)
    assert world.fewest_healthy(arn, start) == 4


def not_ready(world):
    ready = {"type": "Ready", "status": "False", "message": "NodeClassReady=False"}
    world.cluster.node_pools["general"]["status"]["conditions"] = [ready]


def runs_karpenter(world):
    for pod in world.app("karpenter", 2).pods.values():
        world.cluster.relabel(pod, {"app.kubernetes.io/name": "karpenter"})


@pytest.mark.parametrize(
    ("pool", "mistake", "said"),
    [
        ({}, lambda w: setattr(w.cluster, "node_pools", None), "has no Karpenter"),
        (
            {},
            lambda w: setattr(w.cluster, "node_pools", {"generic": node_pool("generic")}),
            r"has no nodepool:general.*generic",
        ),
        ({}, not_ready, "NodeClassReady=False"),
        ({"nodes": 0}, id, "at least 1 more nodes"),
        ({"taints": [GPU]}, id, "does not tolerate the taint gpu=true:NoSchedule"),
        ({}, lambda w: w.app("db", 1, node_selector={"sandbox/group": "blue"}), "sandbox/group"),
        (
            {"requirements": [{"key": ZONE, "operator": "In", "values": ["us-east-1a"]}]},
            lambda w: w.app("db", 3, kind="StatefulSet", zonal_volumes=True),
            "its volume needs a node with the label topology.kubernetes.io/zone",
        ),
        ({}, runs_karpenter, "must not run on nodes that it manages"),
        ({}, lambda w: w.cluster.role.remove("list nodepools"), "kind: PriorityClass"),
        ({}, lambda w: w.cluster.role.remove("create pods"), "kind: PriorityClass"),
        ({}, lambda w: w.cluster.namespaces.remove("fleetkeel"), "not found.*kind: Namespace"),
    ],
)
def test_a_mistake_is_named_before_any_change(world, pool, mistake, said):
    with_karpenter(world, **pool).stop()
    world.app("web", 8)
    mistake(world)
    with pytest.raises(Refusal, match=f"(?s){said}"):
        shift(world)
    assert (world.sandbox.writes(), placeholders(world), world.node_marks()) == ([], [], set())


def test_limits_count_what_the_pool_runs_already(world):
    with_karpenter(world, 2)
    world.cluster.node_pools["general"]["spec"]["limits"] = {"cpu": 20}
    world.app("web", 20)
    world.app("late", 5)
    world.clock.sleep(60)
    with pytest.raises(Refusal, match=r"at least 15 more cpu.*leave 10"):
        shift(world)
