"""A move pauses within its time limit, with every pod running."""

import pytest

from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.moves.time_limit import TIMED_OUT, TITLE
from tests.engine.world import summaries


def in_several_runs(world, seconds, first):
    """Returns how many it took."""
    for runs in range(1, 40):
        limit, move = world.time_limit(seconds), first if runs == 1 else world.resume
        try:
            move(time_limit=limit)
        except Paused as pause:
            problem = pause.problems[-1]
        else:
            return runs
        assert (problem.summary, world.clock.now() <= limit.ends_at) == (TITLE, True), problem
        short = {w.name: w.ready for w in world.cluster.workloads.values() if w.ready < w.replicas}
        assert (short, [pod for pod in world.cluster.pods() if not pod.has_owner]) == ({}, [])
        assert not any("runner" in key for key in world.marks("blue"))
    pytest.fail("It never finished.")


@pytest.mark.parametrize("kind", ["roll", "shift"])
def test_each_run_ends_in_time_with_every_pod_ready(world, kind):
    world.pair(4)
    world.app("web", 8, start_seconds=20)
    world.app("db", 3, unavailable=1, kind="StatefulSet", start_seconds=15)
    world.app("login", 1, start_seconds=25)
    world.new_version()
    assert in_several_runs(world, 120, getattr(world, kind)) > 1
    assert world.record.fewest_ready == {"web": 6, "db": 2, "login": 1}
    assert (world.record.ended_with_node, world.node_marks()) == ([], set())
    assert max(world.record.moves.values()) == 1


def test_a_pod_that_is_slow_to_start_is_left_for_the_next_run(world):
    world.pair(3).app("search", 3, start_seconds=200)
    world.new_version()
    assert in_several_runs(world, 600, world.roll) > 1


def test_a_pod_that_must_wait_for_its_zone_gets_its_old_node_back(world):
    world.pair(3)
    world.app("quorum", 3, one_per_zone=True, start_seconds=10)
    world.new_version()
    in_several_runs(world, 90, world.roll)
    assert (world.versions(), world.record.fewest_ready["quorum"]) == ({"2": 3}, 2)


def test_a_move_that_is_stuck_names_the_cause_and_not_only_the_limit(world):
    world.pair(2).app("db", 2, unavailable=0, kind="StatefulSet")
    with pytest.raises(Paused, match=f"(?s){TIMED_OUT}.*budget default/db") as caught:
        world.shift(time_limit=world.time_limit(300))
    assert summaries(caught) != [TITLE]


def test_a_pod_that_is_not_back_at_the_limit_is_named(world):
    web = world.pair(2).app("web", 4)
    web.failure, limit = "ImagePullBackOff", world.time_limit(200)
    with pytest.raises(Paused, match=r"(?s)default/web.*ImagePullBackOff"):
        world.shift(time_limit=limit)
    assert world.clock.now() <= limit.ends_at


def test_groups_whose_turn_never_came_are_finished_by_resume_in_the_same_way(world):
    for name in ("blue", "east", "west"):
        world.add(name, 2)
    world.app("web", 6, start_seconds=20)
    old = {each for name in ("blue", "east", "west") for each in world.ids(name)}

    def roll(**limit):
        world.roll("blue", "east", "west", everything=True, parallel=1, surge=Amount(1), **limit)

    in_several_runs(world, 100, roll)
    assert old.isdisjoint(world.cluster.nodes)
    assert len(world.writes("TerminateInstanceInAutoScalingGroup")) == 6
