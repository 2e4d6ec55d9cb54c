"""Moves under the answers that AWS might give, where the sandbox's default is another."""

from fleetkeel.core.moves.options import Amount
from fleetkeel.sandbox.protocol.calls import USER
from tests.engine.world import change, pair, step


def unnamed_departures(world, since):
    """Instances that left service although no request named them."""
    requests = [call.params for call in world.sandbox.calls if call.caller == USER]
    named = {each for r in requests for each in r.get("InstanceIds") or [r.get("InstanceId")]}
    events = world.sandbox.instance_events[since:]
    return {each.instance_id for each in events if each.old_state == "InService"} - named


def test_instances_go_one_by_one_if_aws_takes_no_list():
    world = pair(24, switches=["batch-termination-refused"])
    world.new_version()
    world.roll()
    calls = world.writes("TerminateInstanceInAutoScalingGroup")
    assert ["InstanceIds" in call.params for call in calls] == [True] + [False] * 24
    assert (world.versions(), world.lowest) == ({"2": 24}, 24)
    assert world.state("blue")["sizes"] == (2, 24, 50)


def test_a_launch_that_is_listed_late_does_not_make_aws_choose_an_instance():
    world = pair(boot=30, switches=["launches-listed-late"])
    since = len(world.sandbox.instance_events)
    world.call("UpdateAutoScalingGroup", "green", DesiredCapacity=8)
    world.settle()
    raise_blue = lambda _: world.call("SetDesiredCapacity", "blue", DesiredCapacity=5)  # noqa: E731
    world.sandbox.before("SuspendProcesses", raise_blue)
    world.shift()
    assert (world.ids("blue"), unnamed_departures(world, since)) == ([], set())


def test_capping_a_growing_blue_from_a_stale_size_ends_no_instance():
    world = pair(switches=["sizes-lag-tags"])
    since = len(world.sandbox.instance_events)

    def keep_growing():
        for seconds in range(1, 12):
            params = {"DesiredCapacity": 4 + seconds}
            world.sandbox.at(
                seconds, lambda p=params: world.call("SetDesiredCapacity", "blue", **p)
            )

    world.when(change("removed cluster-autoscaler"), keep_growing)
    world.shift()
    assert (world.ids("blue"), unnamed_departures(world, since)) == ([], set())
    assert world.in_service["green"] >= 15


def test_terminations_count_as_progress_when_every_other_wait_is_for_a_lagging_read():
    world = pair(12, boot=0, switches=["sizes-lag-tags"])
    world.shift(surge=Amount(1), patience_seconds=60)
    assert world.ids("blue") == []


def test_a_raise_that_no_read_shows_yet_is_not_undone_by_the_fence():
    world = pair(2, switches=["sizes-lag-tags"])
    world.call("SetDesiredCapacity", "green", DesiredCapacity=2)
    world.settle()
    since = len(world.sandbox.instance_events)
    world.when(step("fence"), lambda: world.call("SetDesiredCapacity", "blue", DesiredCapacity=6))
    world.shift()
    assert (unnamed_departures(world, since), world.state("green")["sizes"][1]) == (set(), 6)


def test_a_surge_holds_the_instances_that_aws_was_about_to_scale_in():
    world = pair(4, reaction_seconds=10, shutdown_seconds=60)
    world.call("SetDesiredCapacity", "green", DesiredCapacity=4)
    world.call("AttachLoadBalancerTargetGroups", "green", TargetGroupARNs=[world.web])
    world.clock.sleep(120)
    world.call("SetDesiredCapacity", "green", DesiredCapacity=1)
    world.shift(surge=Amount(1))
    assert world.lowest == 4


def test_green_is_not_given_a_target_group_that_blue_is_leaving():
    world = pair(switches=["removing-attachments-listed"])
    world.call("DetachLoadBalancerTargetGroups", "blue", TargetGroupARNs=[world.web])
    assert world.state("blue")["attached"] == [world.web]
    world.shift()
    assert world.state("green")["attached"] == []
