"""A Deployment that can spare no pod gets its new pod first."""

from itertools import count

import pytest

from devtools.modelled_cluster import Budget, NodeSpec, Workload
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.engine.moves import leases
from tests.engine.world import Killed


def assert_nothing_is_left_over(world, *workloads):
    world.settle()
    for workload in workloads:
        pods = workload.pods.values()
        assert (len(pods), workload.ready) == (workload.replicas, workload.replicas)
        assert all(pod.has_owner and not pod.own_annotations for pod in pods)
    assert world.record.ended_with_node == []


@pytest.mark.parametrize("move", ["shift", "roll"])
def test_seven_single_replicas_are_never_down(world, move):
    world.pair()
    singles = [world.app(f"single-{number}", 1, start_seconds=6) for number in range(7)]
    world.new_version()
    getattr(world, move)()
    assert set(world.record.fewest_ready.values()) == {1}
    assert {pod.workload for pod in world.record.removed} == set(singles)
    assert not any("was down" in summary for summary in world.warnings)
    assert_nothing_is_left_over(world, *singles)


def test_a_deployment_whose_budget_allows_nothing_never_loses_a_pod(world):
    web = world.pair().app("web", 3, unavailable=0, start_seconds=6)
    world.shift()
    assert (world.record.fewest_ready["web"], world.cluster.hosts()) == (3, {"green"})
    assert_nothing_is_left_over(world, web)


def test_a_finished_pod_does_not_hide_that_a_budget_needs_every_other(world, monkeypatch):
    status = Budget.status
    monkeypatch.setattr(Budget, "status", lambda budget: status(budget)._replace(expected=3))
    web = world.pair(2).cluster.add(Workload("web", 2), min_available=2)
    world.shift()
    assert world.record.fewest_ready["web"] == 2
    assert_nothing_is_left_over(world, web)


@pytest.mark.parametrize("spec", [{"surges": False}, {"kind": "StatefulSet"}])
def test_what_cannot_run_twice_is_named_beforehand_and_its_time_down_is_reported(world, spec):
    solo = world.pair().app("solo", 1, start_seconds=30, **spec)
    running = []
    world.cluster.observers.append(lambda _: running.append(solo.ready))
    assert "default/solo" in world.cautions()["Single-replica workloads"]
    world.shift()
    (report,) = [detail for summary, detail in world.warnings.items() if "was down" in summary]
    assert ("no ready pod for 3" in report, max(running)) == (True, 1)


def test_a_new_pod_that_never_starts_costs_nothing(world):
    solo = world.pair(green=NodeSpec(runs_pods=False)).app("solo", 1)
    with pytest.raises(Paused, match=r"(?s)default/solo.*ContainerCreating"):
        world.shift(batch=Amount(4))
    assert (world.record.fewest_ready["solo"], world.in_service["blue"]) == (1, 4)
    assert_nothing_is_left_over(world, solo)


@pytest.mark.parametrize("replicas", [0, 3])
def test_an_autoscaler_may_change_the_replicas_meanwhile(world, replicas):
    solo = world.pair().app("solo", 1, start_seconds=20)
    world.cluster.after_write = lambda _, path: (
        "/pods/solo" in path and world.cluster.scale("solo", replicas)
    )
    world.shift()
    assert (solo.replicas, world.record.fewest_ready["solo"]) == (replicas, min(replicas, 1))
    assert_nothing_is_left_over(world, solo)


@pytest.mark.slow
@pytest.mark.parametrize("rollback", [False, True])
def test_killed_after_any_change_to_the_cluster_it_is_never_down(new_world, rollback):
    for writes in count(1):
        world = new_world(boot=0)
        solo, left = world.pair(1).app("solo", 1, start_seconds=20), iter(range(writes - 1))

        def die(*_, left=left):
            if next(left, None) is None:
                raise Killed

        world.cluster.after_write = die
        try:
            world.shift()
            break
        except Killed:
            world.cluster.after_write = lambda *_: None
        world.clock.sleep(leases.LONG_DEAD_SECONDS)
        world.shift(rollback=rollback)
        assert world.record.fewest_ready["solo"] == 1
        assert_nothing_is_left_over(world, solo)
    assert writes > 6
