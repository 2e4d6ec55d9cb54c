"""Moves in a region that has many target groups."""

import itertools

import pytest

from fleetkeel.engine.moves import leases
from tests.aws.regions import busiest_ten_seconds, elb_calls, target_groups_elsewhere

GROUPS = ("east", "north", "west")


def longest_without_renewal(world, group):
    times = [
        call.time
        for call in world.sandbox.writes()
        for tag in call.params.get("Tags", ())
        if tag["ResourceId"] == group and tag["Key"].startswith(leases.KEY)
    ]
    return max(later - earlier for earlier, later in itertools.pairwise(times))


# A search of 200 takes longer than a lease lasts.
@pytest.mark.parametrize("count", [40, pytest.param(200, marks=pytest.mark.slow)])
def test_three_rolls_keep_to_half_the_quota_and_keep_their_leases(world, count):
    for name in GROUPS:
        world.add(name, 2)
    world.app("web", 12)
    ingress, start = world.controller(), world.clock.now()
    elsewhere = target_groups_elsewhere(world.sandbox, 10)
    for number in range(count - 11):
        world.sandbox.target_group(f"idle{number}", listener=False)
    world.new_version(*GROUPS)

    world.roll(*GROUPS)

    assert [world.versions(name) for name in GROUPS] == [{"2": 2}] * 3
    assert world.fewest_healthy(ingress, start) == 6
    calls = elb_calls(world.sandbox)
    assert {call.error for call in calls} == {None}
    assert busiest_ten_seconds(calls) <= (40 + 10 * 10) / 2
    searched = {call.params.get("TargetGroupArn") for call in calls} - {None}
    assert (len(searched), searched & set(elsewhere)) == (count - 10, set())
    assert max(longest_without_renewal(world, name) for name in GROUPS) < 2 * leases.RENEW_SECONDS
