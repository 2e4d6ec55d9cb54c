import itertools
from functools import partial

import pytest
from botocore.exceptions import ClientError

from fleetkeel.aws import balancers
from fleetkeel.core.clock import Interrupted
from tests.aws.regions import busiest_ten_seconds, elb_calls, target_groups_elsewhere
from tests.engine.world import World


@pytest.fixture
def world():
    world = World()
    world.add("blue", 2)
    world.blue = world.aws.groups.read("blue")
    world.arns = [world.sandbox.target_group(f"t{n:02}", listener=False) for n in range(100)]
    return world


def search(world, beat=lambda: None, max_age=60):
    return balancers.external_target_groups(world.aws, world.blue, beat, max_age=max_age)


def register(world, arn):
    targets = [{"Id": each} for each in world.ids("blue")]
    world.sandbox.client("elbv2").register_targets(TargetGroupArn=arn, Targets=targets)


def searches(world):
    return sum(call.action == "DescribeTargetGroups" for call in elb_calls(world.sandbox))


def test_readers_side_by_side_share_half_the_quota(world):
    read = partial(balancers.target_health, world.aws, dict.fromkeys(world.arns, "elbv2"))
    world.clock.together([read] * 3)
    calls = elb_calls(world.sandbox)
    assert [call.error for call in calls] == [None] * 300
    assert 60 < busiest_ten_seconds(calls) <= 70


def test_an_idle_spell_earns_no_more_than_the_burst(world):
    world.clock.advance(3600)
    start = world.clock.now()
    balancers.target_health(world.aws, dict.fromkeys(world.arns, "elbv2"))
    assert sum(call.time == start for call in elb_calls(world.sandbox)) == 20


def test_only_instance_target_groups_of_the_groups_vpc_are_searched(world):
    target_groups_elsewhere(world.sandbox, 3)
    elbv2 = world.sandbox.client("elbv2")
    vpc = elbv2.describe_target_groups(Names=["t00"])["TargetGroups"][0]["VpcId"]
    elbv2.create_target_group(Name="pods", Protocol="HTTP", Port=80, VpcId=vpc, TargetType="ip")
    register(world, world.arns[7])
    assert search(world) == {
        **dict.fromkeys(world.arns, frozenset()),
        world.arns[7]: frozenset(world.ids("blue")),
    }
    assert len(elb_calls(world.sandbox)) == 101


def test_moves_that_ask_during_a_search_share_it_and_keep_their_leases(world):
    found, beats = [], [[], [], []]

    def move(number):
        world.clock.sleep(number)
        found.append(search(world, lambda: beats[number].append(world.clock.now())))

    world.clock.together([partial(move, number) for number in range(3)])
    assert ([list(each) for each in found], searches(world)) == ([world.arns] * 3, 1)
    for times in beats:
        gaps = [b - a for a, b in itertools.pairwise([*times, world.clock.now()])]
        assert max(gaps) < 1
        assert sum(gaps) > 10


def test_a_search_is_as_old_as_its_first_call(world):
    start = world.clock.now()
    search(world)
    register(world, world.arns[0])
    age = world.clock.now() - start
    assert not search(world, max_age=age + 1)[world.arns[0]]
    assert search(world, max_age=age - 1)[world.arns[0]]


def test_a_search_that_is_too_old_for_those_who_wait_is_repeated_once(world):
    def latecomer():
        world.clock.sleep(5)
        search(world, max_age=1)

    world.clock.together([partial(search, world), latecomer, latecomer])
    assert searches(world) == 2


def test_a_move_that_waits_for_a_search_that_fails_makes_its_own(world):
    found = []

    def latecomer():
        world.clock.sleep(5)
        world.sandbox.faults.throttle("DescribeTargetHealth")
        found.extend(search(world))

    with pytest.raises(ClientError):
        world.clock.together([partial(search, world), latecomer])
    assert found == world.arns


def test_a_move_that_was_stopped_can_still_look_in_order_to_tidy_up(world):
    class Stopped:
        now = world.clock.now

        def sleep(self, seconds):
            raise Interrupted

    attachments = dict.fromkeys(world.arns[:30], "elbv2")
    assert len(balancers.target_health(world.connect(Stopped()), attachments)) == 30
