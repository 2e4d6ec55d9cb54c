import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from devtools.driver import connect
from fleetkeel.sandbox import Sandbox, SteppedClock

NAMES = [f"g{number:03}" for number in range(120)]


@pytest.fixture
def sandbox():
    sandbox = Sandbox(SteppedClock())
    template = {"LaunchTemplateId": sandbox.launch_template()}
    for name in NAMES:
        sandbox.call(
            "CreateAutoScalingGroup",
            AutoScalingGroupName=name,
            MinSize=0,
            MaxSize=9,
            LaunchTemplate=template,
            AvailabilityZones=["us-east-1a"],
        )
    return sandbox


@pytest.fixture
def groups(sandbox):
    return connect(sandbox).aws("us-east-1").groups


def test_a_plan_of_many_groups_lists_the_region_once(sandbox, groups):
    assert [groups.recent(name).name for name in NAMES] == NAMES
    assert len(sandbox.reads()) == 6


def test_a_plan_of_one_group_reads_only_that_one_without_instances(sandbox, groups):
    groups.recent("g007")
    (call,) = sandbox.reads()
    assert (call.params["AutoScalingGroupNames"], call.params["IncludeInstances"]) == (
        ["g007"],
        False,
    )


def test_a_read_for_a_write_is_never_cached(sandbox, groups):
    for name in NAMES[:10]:
        groups.recent(name)
    sandbox.call("SetDesiredCapacity", AutoScalingGroupName="g050", DesiredCapacity=5)
    assert (groups.read("g050").desired, groups.recent("g050").desired) == (5, 0)
    sandbox.call("SetDesiredCapacity", AutoScalingGroupName="g051", DesiredCapacity=5)
    sandbox.clock.advance(61)
    assert groups.recent("g051").desired == 5


def test_no_names_means_no_groups_rather_than_all(sandbox, groups):
    assert (groups.named([]), sandbox.reads()) == ({}, [])


def test_short_pages_are_followed(sandbox, groups):
    sandbox.faults.short_pages(40)
    assert sorted(groups.named(NAMES)) == NAMES


def test_watchers_share_one_call_a_tick(sandbox, groups):
    watchers = [groups.watch(name, 60) for name in NAMES[:10]]
    for watcher in watchers:
        next(watcher)
    sandbox.calls.clear()
    groups.read(NAMES[0])
    (call,) = sandbox.reads()
    assert call.params["AutoScalingGroupNames"] == NAMES[:10]


def test_a_call_already_under_way_does_not_answer_a_later_reader(sandbox, groups):
    answered, may_return = threading.Event(), threading.Event()
    sandbox.after("DescribeAutoScalingGroups", lambda _: (answered.set(), may_return.wait(10)))
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(groups.read, "g001")
        answered.wait(10)
        second = pool.submit(groups.read, "g001")
        may_return.set()
    assert (first.result().name, second.result().name) == ("g001", "g001")
    assert len(sandbox.reads()) == 2
