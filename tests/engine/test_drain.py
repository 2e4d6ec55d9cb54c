"""`drain` empties groups into the rest of their cluster."""

import pytest

from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Refusal
from fleetkeel.sandbox import Autoscaler
from fleetkeel.sandbox.cluster.karpenter import node_pool
from tests.engine.test_node_pools import assert_nothing_is_left, watch_for_pending_pods
from tests.engine.world import DISCOVERY, Killed, change, kill, summaries


def groups(world, *, tags=None, **sizes):
    for name, size in sizes.items():
        world.add(name, size, high=20, tags=tags)


def test_several_groups_go_side_by_side_and_each_pod_moves_once(world):
    groups(world, a=2, b=2)
    web = world.app("web", 16, start_seconds=12)
    groups(world, rest=2)
    world.cluster.role -= {"create pods", "delete pods", "list nodepools"}

    outcome = world.drain("a", "b")

    assert outcome.summary == "Drained a. It is retired. Drained b. It is retired."
    assert (world.cluster.hosts(), web.ready, world.record.fewest_ready["web"]) == (
        {"rest"},
        16,
        12,
    )
    assert (len(world.record.removed), world.ids("a") + world.ids("b")) == (16, [])
    assert_nothing_is_left(world)
    assert world.drain("a", "b").summary == "Already empty and retired: a, b."


@pytest.mark.parametrize(
    ("replicas", "spec", "summary"),
    [(16, {}, "No room for the pods"), (3, {"one_per_node": True}, "Pods fit on no node")],
)
def test_groups_whose_pods_fit_only_one_at_a_time_are_refused(world, replicas, spec, summary):
    groups(world, a=1, b=1, rest=1)
    world.app("web", replicas, **spec)
    with pytest.raises(Refusal) as caught:
        world.drain("a", "b")
    assert (set(summaries(caught)), world.sandbox.writes()) == ({summary}, [])


@pytest.mark.parametrize("sources", [("a",), ("a", "b")])
def test_the_autoscaler_adds_the_room_before_a_pod_needs_it(world, sources):
    groups(world, a=2, b=2, rest=1, tags=DISCOVERY)
    web, cluster = world.app("web", 45), world.cluster
    Autoscaler(world.sandbox, "prod", cluster.pending, cluster.removable, unneeded_seconds=20)
    pending = watch_for_pending_pods(world)

    world.drain(*sources, batch=Amount(1))

    assert (web.ready, pending, cluster.hosts() & set(sources)) == (45, set(), set())
    assert max(world.record.moves.values()) == 1
    assert_nothing_is_left(world)


def test_karpenter_adds_the_room_too(world):
    groups(world, blue=2)
    world.cluster.install_karpenter(node_pool("general"))
    web = world.app("web", 25)
    world.clock.sleep(60)
    pending = watch_for_pending_pods(world)
    world.drain()
    assert (web.ready, world.cluster.hosts(), pending) == (25, {""}, set())


def test_an_autoscaler_that_adds_nothing_costs_no_pod_and_the_drain_can_be_undone(world):
    groups(world, blue=2, rest=1, tags=DISCOVERY)
    world.app("web", 28)
    before = world.state("blue")
    with pytest.raises(Paused, match="Waiting for an autoscaler"):
        world.drain()
    assert world.record.removed == []
    assert not any(node.cordoned for node in world.cluster.nodes.values())

    world.shift("blue", None, rollback=True)

    assert world.state("blue") == before
    assert_nothing_is_left(world)


def test_a_killed_drain_is_named_by_other_moves_and_finished_by_its_own_command(world):
    groups(world, blue=2, green=2)
    web = world.app("web", 12)
    world.when(change("erminat"), kill)
    with pytest.raises(Killed):
        world.drain()
    world.aws = world.connect()
    with pytest.raises(
        Refusal, match=r"`fleetkeel resume blue`.*`fleetkeel drain blue --rollback`"
    ):
        world.shift()
    world.drain()
    assert (world.cluster.hosts(), web.ready, world.ids("blue")) == ({"green"}, 12, [])


def test_a_target_group_that_only_the_source_is_attached_to_is_not_emptied(world):
    arn = world.sandbox.target_group()
    world.add("blue", 2, TargetGroupARNs=[arn])
    groups(world, rest=2)
    with pytest.raises(Refusal, match="A target group would be emptied"):
        world.drain()
    world.call("AttachLoadBalancerTargetGroups", "rest", TargetGroupARNs=[arn])
    start = world.clock.now()
    world.drain()
    assert (world.fewest_healthy(arn, start), world.ids("blue")) == (2, [])


def test_a_destroy_whose_pods_have_no_room_elsewhere_names_the_cause(world):
    groups(world, blue=2, rest=1)
    web = world.app("web", 25)
    with pytest.raises(Refusal, match=r"(?s)No room for the pods.*default/web"):
        world.retire("blue", lineage=None, drain="modelled")
    assert (web.ready, world.record.removed, world.in_service["blue"]) == (25, [], 2)
