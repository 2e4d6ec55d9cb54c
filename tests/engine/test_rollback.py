import pytest

from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Refusal
from fleetkeel.engine.moves import leases
from tests.engine.world import Killed, change, kill, pair, step


def killed_at(world, moment, **arguments):
    world.when(moment, kill)
    with pytest.raises(Killed):
        world.shift(**arguments)


def test_a_finished_shift_is_rolled_back_to_exactly_what_was_there():
    world = pair(6)
    before = world.states()
    world.shift()
    world.shift(green=None, rollback=True)
    assert world.states() == before
    assert world.marks("blue") == world.marks("green") == []
    assert world.lowest == 6


@pytest.mark.parametrize("size", [3, 11])
def test_blue_comes_back_at_the_size_that_green_has_reached_since(size):
    world = pair(6)
    world.shift()
    world.call("SetDesiredCapacity", "green", DesiredCapacity=size)
    world.settle()
    world.watch_capacity()
    world.shift(rollback=True)
    assert world.state("blue")["sizes"] == (2, size, 50)
    assert world.lowest == size


def test_green_keeps_what_it_had_of_its_own_spread_over_its_zones():
    world = pair(9)
    world.call("UpdateAutoScalingGroup", "green", MinSize=1, DesiredCapacity=3)
    world.call("AttachLoadBalancerTargetGroups", "green", TargetGroupARNs=[world.web])
    world.tag("green", {"k8s.io/cluster-autoscaler/enabled": "mine"})
    world.settle()
    before = world.states()
    world.shift()
    world.shift(rollback=True)
    assert world.states() == before
    assert (
        len({each["AvailabilityZone"] for each in world.sandbox.group("green")["Instances"]}) == 3
    )


def test_a_failed_canary_is_rolled_back_even_though_one_of_blues_targets_was_always_down():
    world = pair()
    before = world.states()
    world.sandbox.faults.unhealthy_targets(instances=world.ids("blue")[:1])
    world.sandbox.faults.fail_launches("The image does not exist.", "green")
    with pytest.raises(Paused):
        world.shift()
    world.shift(rollback=True)
    assert world.states() == before


def test_green_is_not_emptied_while_blue_cannot_come_back_and_the_shift_can_go_forward_again():
    unbroken, world = pair(6), pair(6)
    unbroken.shift()
    killed_at(world, change("terminated"))
    world.sandbox.faults.fail_launches("The image is gone.", "blue")
    with pytest.raises(Paused, match="The image is gone"):
        world.shift(rollback=True)
    assert world.in_service["green"] == 6
    world.shift()
    assert world.states() == unbroken.states()


def test_changing_direction_again_and_again_never_loses_capacity():
    world = pair(8)
    before = world.states()
    for rollback in (False, True, False):
        killed_at(world, change("terminated"), rollback=rollback, batch=Amount(3))
    killed_at(world, step("canary"), rollback=True)
    killed_at(world, step("canary"))
    world.shift(rollback=True)
    assert world.states() == before
    assert world.lowest == 8


def test_once_blue_is_deleted_a_rollback_only_frees_green():
    world = pair(6)
    killed_at(world, step("empty"))
    world.call("DeleteAutoScalingGroup", "blue", ForceDelete=True)
    world.settle()
    with pytest.raises(Refusal, match="--rollback frees the other group"):
        world.shift()
    assert "keeps its size of 6" in world.shift(rollback=True).summary
    assert world.state("green")["sizes"] == (0, 6, 60)
    assert world.marks("green") == []


def test_a_rollback_names_the_right_groups_or_does_nothing():
    world = pair()
    world.add("third")
    assert "no shift to roll back" in world.shift(rollback=True).summary
    assert world.sandbox.writes() == []
    world.shift()
    with pytest.raises(Refusal, match='shifted to "green", not to "third"'):
        world.shift(green="third", rollback=True)
    world.shift("green", "third")
    with pytest.raises(Refusal, match="fleetkeel shift green --rollback"):
        world.shift(rollback=True)


def test_a_killed_destroy_can_be_rolled_back_and_its_successor_keeps_its_size():
    world = pair(6)
    for name in ("blue", "green"):
        world.tag(name, {"fleetkeel:lineage": "workers"})
    before = world.state("blue")

    def die(model, **_):
        if model.name == "SuspendProcesses":
            raise Killed

    world.aws.autoscaling.meta.events.register("after-call", die)
    with pytest.raises(Killed):
        world.retire("blue")
    world.aws = world.connect()
    world.shift(green=None, rollback=True)
    assert world.state("blue") == before
    assert world.state("green")["sizes"] == (0, 6, 60)
    assert world.marks("green") == ["fleetkeel:lineage"]


def test_protected_instances_that_outlasted_a_cut_of_green_are_made_up_for():
    world = pair()
    world.call("UpdateAutoScalingGroup", "green", NewInstancesProtectedFromScaleIn=True)
    world.shift()
    world.call("SetDesiredCapacity", "green", DesiredCapacity=0)
    world.shift(rollback=True)
    assert (world.lowest, len(world.ids("blue")), world.ids("green")) == (4, 4, [])


def test_aws_does_not_rebalance_blue_before_it_has_grown_again():
    world, suspended = pair(6), []
    world.call("ResumeProcesses", "blue", ScalingProcesses=["AZRebalance"])
    world.when(change("terminated"), kill)
    with pytest.raises(Killed):
        world.shift()
    world.when(step("grow"), lambda: suspended.extend(world.state("blue")["suspended"]))
    world.shift(rollback=True)
    assert (suspended, world.state("blue")["suspended"]) == (["AZRebalance"], [])


def test_a_dead_runners_lease_on_green_alone_neither_costs_blues_nor_stalls_it(world):
    web = world.pair().app("web", 8)
    with pytest.raises(Paused, match="Canary is ready"):
        world.shift(until_canary=True)
    world.tag("green", {f"{leases.KEY}dead": f"1@{world.clock.now():.0f}"})
    ages = []

    def note_age():
        held = (value for key, value in world.tags("blue").items() if key.startswith(leases.KEY))
        ages.extend(world.clock.now() - leases.last_renewal(each) for each in held)

    world.sandbox.every(1, note_age)
    world.shift(rollback=True)
    assert (world.ids("green"), web.ready, max(ages) < leases.LAPSE_SECONDS) == ([], 8, True)


def test_it_does_not_succeed_while_blue_is_short_of_what_it_lost_as_green_left():
    world = pair(2, boot=60, shutdown_seconds=2, drain_seconds=1)
    world.shift()

    def lose_blue(_):
        for each in world.ids("blue"):
            ending = {"InstanceId": each, "ShouldDecrementDesiredCapacity": False}
            world.sandbox.call("TerminateInstanceInAutoScalingGroup", **ending)

    world.sandbox.after("TerminateInstanceInAutoScalingGroup", lose_blue)
    world.shift(rollback=True, batch=Amount(2))
    assert (world.in_service["blue"], world.ids("green")) == (2, [])
