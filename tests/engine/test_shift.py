from collections import Counter

import pytest

from fleetkeel.core.model import marks
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.sandbox import Autoscaler, HookResponder
from tests.engine.world import DISCOVERY, World, change, pair, step, summaries

TERMINATE = "TerminateInstanceInAutoScalingGroup"
INHERITED = {key: (value, True) for key, value in DISCOVERY.items()}


def floors(world):
    updates = [call.params for call in world.writes("UpdateAutoScalingGroup")]
    return [each["MinSize"] for each in updates if each["AutoScalingGroupName"] == "green"]


def batches(world):
    return [len(call.params["InstanceIds"]) for call in world.writes(TERMINATE)]


def termination_hook(world, name="blue"):
    world.call(
        "PutLifecycleHook",
        name,
        LifecycleHookName="save-logs",
        LifecycleTransition="autoscaling:EC2_INSTANCE_TERMINATING",
    )


def test_green_takes_over_and_only_the_lasting_changes_remain():
    world = pair(8)
    outcome = world.shift()
    assert world.state("blue") == {
        "sizes": (0, 0, 0),
        "instances": {},
        "suspended": ["AZRebalance"],
        "attached": [world.web],
        "tags": {marks.RETIRED: ("green", False)},
    }
    assert world.state("green") == {
        "sizes": (0, 8, 60),
        "instances": {"InService": 8},
        "suspended": [],
        "attached": [world.web],
        "tags": INHERITED,
    }
    assert world.marks("green") == []
    assert world.lowest == 8
    advice = " ".join(outcome.advice)
    assert all(each in advice for each in ("Remove blue", world.web, *DISCOVERY))
    assert any("would grow it again" in e.detail for e in world.events if isinstance(e, Problem))


def test_green_grows_from_a_canary_in_steps_and_blue_goes_in_batches():
    world = pair(10)
    world.shift(step=Amount(4), batch=Amount(30, percent=True))
    assert floors(world) == [1, 5, 9, 10, 0]
    assert batches(world) == [3, 3, 3, 1]


def test_both_groups_are_marked_before_the_first_change_and_until_after_the_last():
    world = pair()
    unmarked = []

    def check(call):
        tags = call.params.get("Tags") or ()
        ours = tags and all(tag["Key"].startswith("fleetkeel:") for tag in tags)
        if call.is_write and not ours:
            unmarked.extend(
                each for each in ("blue", "green") if marks.SHIFT not in world.tags(each)
            )

    world.sandbox.before("*", check, times=None)
    world.shift()
    world.shift(rollback=True)
    assert unmarked == []


def test_a_finished_shift_run_again_writes_nothing():
    world = pair()
    world.shift()
    writes = len(world.sandbox.writes())
    assert "already" in world.shift().summary
    assert len(world.sandbox.writes()) == writes


def test_capacity_is_counted_in_weights_with_their_overshoot():
    world = World()
    world.add("blue", 10, weight=4)
    world.add("green", weight=3)
    world.watch_capacity()
    world.shift(batch=Amount(2))
    assert world.lowest == world.in_service["green"] == 12
    assert batches(world) == [1, 1, 1]


def test_a_green_that_is_already_larger_is_neither_grown_nor_shrunk():
    world = pair(4)
    world.call("SetDesiredCapacity", "green", DesiredCapacity=7)
    world.shift()
    assert world.state("green")["sizes"] == (0, 7, 60)


@pytest.mark.parametrize("moment", [step("grow"), step("fence"), change("suspended")])
def test_green_is_topped_up_if_blue_grows_before_it_is_pinned(moment):
    world = pair(4)
    world.when(moment, lambda: world.call("SetDesiredCapacity", "blue", DesiredCapacity=9))
    world.shift()
    assert world.state("green")["instances"] == {"InService": 9}
    assert world.ids("blue") == []


def test_blue_cannot_grow_while_it_is_emptied_and_the_autoscaler_turns_to_green():
    world = pair(6, shutdown_seconds=60)
    demand = {"nodes": 0}

    def pending():
        return demand["nodes"] - world.in_service["green"]

    def demand_rises_for_a_scan():
        demand["nodes"] = 9
        world.clock.sleep(10)

    Autoscaler(world.sandbox, "prod", pending, cache_seconds=100)
    world.clock.sleep(10)
    world.when(step("empty"), demand_rises_for_a_scan)
    old = set(world.ids("blue"))
    world.shift()
    tries = [call for call in world.sandbox.calls if call.action == "SetDesiredCapacity"]
    outcomes = {(call.params["AutoScalingGroupName"], call.error) for call in tries}
    assert outcomes == {("blue", "ValidationError"), ("green", None)}
    assert {e.instance_id for e in world.sandbox.instance_events if e.group == "blue"} == old
    assert world.in_service["green"] == 9


def test_the_autoscaler_cannot_take_away_greens_empty_instances():
    world = pair(8, boot=90)
    world.tag("green", DISCOVERY)
    autoscaler = Autoscaler(
        world.sandbox, "prod", removable=lambda each: each in world.ids("green"), unneeded_seconds=0
    )
    world.when(step("finish"), autoscaler.stop)
    world.shift(patience_seconds=300)
    tries = [call for call in world.sandbox.calls if call.caller == "autoscaler" and call.is_write]
    assert all(call.error for call in tries)
    assert world.lowest == 8


def test_termination_hooks_run_and_each_batch_waits_for_the_one_before():
    world = pair(6)
    termination_hook(world)
    responder = HookResponder(world.sandbox, delay=40)
    world.shift(batch=Amount(2))
    assert len(responder.answered) == 6
    first, second, third = (call.time for call in world.writes(TERMINATE))
    assert min(second - first, third - second) > 40


def test_a_hook_that_nobody_answers_pauses_the_shift_and_is_named():
    world = pair()
    termination_hook(world)
    with pytest.raises(Paused, match='held by lifecycle hook "save-logs"'):
        world.shift()
    assert world.state("blue")["instances"] == {"InService": 2, "Terminating:Wait": 2}


def test_if_green_loses_capacity_no_further_batch_goes_until_it_is_back():
    world = pair(6)

    def lose_one():
        world.sandbox.faults.fail_launches("No Spot capacity.", "green")
        lost = world.ids("green")[0]
        world.sandbox.call(TERMINATE, InstanceId=lost, ShouldDecrementDesiredCapacity=False)

    world.when(change("terminated"), lose_one)
    with pytest.raises(Paused, match=r"(?s)has 5 of 6 ready.*No Spot capacity"):
        world.shift(batch=Amount(2))
    assert world.state("blue")["instances"] == {"InService": 4}
    world.sandbox.faults.clear()
    world.shift(patience_seconds=900)
    assert world.in_service["green"] == 6


def test_a_minimum_that_the_owner_sets_during_the_shift_is_the_one_that_stays():
    world = pair(6)
    world.when(step("empty"), lambda: world.call("UpdateAutoScalingGroup", "green", MinSize=2))
    world.shift()
    assert world.state("green")["sizes"] == (2, 6, 60)


def test_a_running_shift_puts_back_a_journal_and_fence_that_another_tool_removed():
    unbroken, world = pair(), pair()
    unbroken.shift()

    def apply_by_another_tool():
        world.untag("blue", world.marks("blue"))
        world.untag("green", world.marks("green"))
        world.tag("blue", DISCOVERY)

    world.when(change("terminated"), apply_by_another_tool)
    world.shift()
    assert world.states() == unbroken.states()


def test_a_canary_that_cannot_launch_pauses_at_once_with_the_reason():
    world = pair()
    before, start = world.state("blue"), world.clock.now()
    world.sandbox.faults.fail_launches("The image does not exist.", "green")
    with pytest.raises(Paused, match=r"Canary failed to launch.*The image does not exist"):
        world.shift()
    assert world.clock.now() - start < 30
    assert world.state("blue") == {**before, "tags": world.state("blue")["tags"]}


def test_a_canary_that_fails_its_health_check_keeps_green_at_one():
    world = pair()
    world.sandbox.faults.unhealthy_targets(group="green")
    with pytest.raises(Paused, match=r"(?s)Canary is not ready.*1 unhealthy"):
        world.shift()
    assert (world.in_service["blue"], world.in_service["green"]) == (4, 1)


def test_blue_outgrowing_greens_maximum_pauses_until_it_is_raised():
    world = pair()
    world.call("UpdateAutoScalingGroup", "green", MaxSize=5)
    world.when(step("grow"), lambda: world.call("SetDesiredCapacity", "blue", DesiredCapacity=7))
    with pytest.raises(Paused, match="must take over 7, but its max_size is 5"):
        world.shift()
    world.call("UpdateAutoScalingGroup", "green", MaxSize=8)
    world.shift()
    assert world.state("green")["sizes"] == (0, 7, 8)


def test_a_green_that_is_made_again_under_the_same_name_is_not_trusted():
    world = pair(6)
    before = world.state("blue")

    def replace_green():
        world.call("DeleteAutoScalingGroup", "green", ForceDelete=True)
        world.clock.sleep(15)
        world.add("green", 6)

    world.when(change("suspended"), replace_green)
    with pytest.raises(Refusal, match="Group has gone"):
        world.shift()
    with pytest.raises(Refusal, match="--rollback"):
        world.shift()
    world.shift(rollback=True)
    assert world.state("blue") == before
    assert world.state("green")["sizes"] == (0, 6, 100)
    assert world.marks("green") == []


def test_access_denied_part_way_is_a_failure_that_can_be_resumed_at_once():
    world = pair()
    rule = world.sandbox.faults.deny(TERMINATE)
    with pytest.raises(Refusal) as caught:
        world.shift()
    assert not isinstance(caught.value, Paused)
    assert summaries(caught) == ["Access denied"]
    rule.cancel()
    start = world.clock.now()
    world.shift()
    assert world.clock.now() - start < 30


def test_calls_grow_with_batches_and_not_with_instances():
    def calls(size):
        world = World()
        world.add("blue", size, high=size)
        world.add("green", high=size)
        world.shift()
        return len(world.sandbox.reads() + world.sandbox.writes())

    assert calls(100) == calls(10)


def test_groups_shifted_in_turn_into_one_add_up_and_roll_back_one_by_one():
    world = pair(6)
    world.add("teal", 6)
    world.shift()
    world.shift("teal")
    assert world.state("green")["sizes"] == (0, 12, 60)
    world.shift("teal", rollback=True)
    assert (world.in_service["teal"], world.in_service["green"]) == (6, 6)


@pytest.mark.parametrize("reads_tags", [True, False])
def test_demand_during_the_growth_goes_to_green_so_that_it_ends(reads_tags):
    world = pair(8, boot=60)
    grown = Counter()

    def scale_up():
        is_known = {
            n: not reads_tags or DISCOVERY.keys() <= world.tags(n).keys() for n in ("blue", "green")
        }
        for name in filter(is_known.get, is_known):
            group = world.sandbox.group(name)
            if group["DesiredCapacity"] < group["MaxSize"]:
                world.call("SetDesiredCapacity", name, DesiredCapacity=group["DesiredCapacity"] + 1)
                grown[name] += 1
                return

    world.when(step("grow"), lambda: world.sandbox.every(20, scale_up))
    world.shift(patience_seconds=300)
    assert (grown["blue"], world.ids("blue")) == (0 if reads_tags else 1, [])
    assert grown["green"] > 1


def test_blue_can_grow_again_while_a_shift_is_paused_because_green_cannot():
    world = pair()
    world.when(step("grow"), lambda: world.sandbox.faults.fail_launches("No capacity.", "green"))
    with pytest.raises(Paused, match="No capacity"):
        world.shift()
    assert DISCOVERY.items() <= world.tags("blue").items()


def test_a_write_that_ends_a_long_wait_is_followed_up_at_once():
    world = pair(boot=90)
    world.shift()
    resized = [call.time for call in world.writes("UpdateAutoScalingGroup")]
    terminated = world.writes("TerminateInstanceInAutoScalingGroup")
    delays = [min(at for at in resized if at > call.time) - call.time for call in terminated]
    assert len(delays) == 2
    assert max(delays) < 1


def test_a_weight_that_overshoots_both_maxima_does_not_stop_it():
    world = World()
    world.add("blue", 2, high=2, weight=3)
    world.add("green", high=2, weight=3)
    world.shift()
    assert (world.ids("blue"), world.state("green")["sizes"]) == ([], (0, 2, 2))


def test_an_instance_that_blue_is_replacing_counts_against_the_surge():
    world, sizes = pair(5), []
    world.sandbox.faults.fail_launches("No room.", group="blue")
    lost = {"InstanceId": world.ids("blue")[0], "ShouldDecrementDesiredCapacity": False}
    world.sandbox.call("TerminateInstanceInAutoScalingGroup", **lost)
    world.settle()
    world.sandbox.before("SuspendProcesses", lambda _: sizes.append(world.state("green")["sizes"]))
    world.shift(surge=Amount(2))
    assert sizes == [(2, 2, 60)]
