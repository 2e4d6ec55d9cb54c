import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from fleetkeel.core.clock import Interrupted
from fleetkeel.core.model import creates, marks
from fleetkeel.core.problems import Refusal
from fleetkeel.core.rules.placement import Placement
from fleetkeel.engine.lineages import Lineage
from tests.engine.world import DISCOVERY, Killed, World, kill, step, summaries

MEMBER = {marks.LINEAGE: "workers"}
STARTING = {**MEMBER, marks.STARTING: "create-1"}


def lineage(**sizes):
    world = World()
    for name, size in sizes.items():
        world.add(name, size, low=min(size, 1), tags={**MEMBER, **DISCOVERY})
    world.watch_capacity()
    return world


def is_emptied(world, name):
    world.settle()
    return world.state(name)["sizes"] == (0, 0, 0) and not world.ids(name)


def predecessor(aws, name):
    return Lineage(aws, name, Placement()).predecessor()


def name_of_predecessor(world):
    found = predecessor(world.aws, "workers")
    return found and found.name


def test_the_predecessor_is_the_established_member_that_has_capacity():
    world = lineage(old=5, idle=0)
    world.add("tainted", 9, tags=STARTING)
    world.add("retired", 8, tags={**MEMBER, marks.RETIRED: "old"})
    world.add("stranger", 7, tags={marks.LINEAGE: "other"})
    assert name_of_predecessor(world) == "old"


def test_without_an_established_member_the_predecessor_is_the_largest_or_none():
    world = World()
    assert name_of_predecessor(world) is None
    world.add("idle", 0, tags=MEMBER)
    world.add("tainted", 3, tags=STARTING)
    assert name_of_predecessor(world) == "tainted"


def test_two_running_members_make_the_lineage_ambiguous():
    with pytest.raises(Refusal, match=r'Ambiguous lineage.*"a" at 2, "b" at 3'):
        name_of_predecessor(lineage(a=2, b=3))


@pytest.mark.parametrize(("going", "heir"), [("old", "new"), ("new", "old")])
def test_either_member_can_take_over_and_is_left_unmarked(going, heir):
    world = lineage(old=5, new=5)
    before = world.state(heir)
    assert world.retire(going) == []
    assert is_emptied(world, going)
    assert world.tags(going)[marks.RETIRED] == heir
    assert world.state(heir) == before
    assert world.marks(heir) == [marks.LINEAGE]


def test_a_successor_that_the_autoscaler_has_shrunk_is_topped_up_first():
    world = lineage(old=8, new=3)
    world.retire("old")
    assert world.state("new")["sizes"] == (1, 8, 100)
    assert is_emptied(world, "old")
    assert world.lowest == 8


def test_a_renamed_key_waits_for_the_new_member_to_appear_and_finish_its_create():
    world = lineage(old=6)
    start = world.clock.now()

    def create():
        size = predecessor(world.connect(), "workers").desired
        world.add("new", size, tags=STARTING, settle=False)

    world.sandbox.at(100, create)
    world.sandbox.at(400, lambda: world.untag("new", [marks.STARTING]))
    world.retire("old")
    assert world.clock.now() - start >= 400
    assert is_emptied(world, "old")
    assert world.lowest == 6


@pytest.mark.parametrize(("timeout", "waited"), [(3600, 180), (30, 28)])
def test_with_no_other_member_it_refuses_in_bounded_time_and_leaves_no_trace(timeout, waited):
    world = lineage(old=3)
    before, start = world.state("old"), world.clock.now()
    with pytest.raises(
        Refusal, match=r"(?s)No ready.*apply again.*create_before_destroy.*FLEETKEEL_TEARDOWN=1"
    ):
        world.retire("old", timeout=timeout)
    assert waited <= world.clock.now() - start <= min(timeout, waited + 11)
    assert world.state("old") == before
    assert world.marks("old") == [marks.LINEAGE]
    assert {call.action for call in world.sandbox.writes()} == {"CreateOrUpdateTags", "DeleteTags"}


def test_a_tainted_member_is_never_counted_on():
    world = lineage(old=3)
    world.add("tainted", 3, tags=STARTING)
    with pytest.raises(Refusal, match='create of "tainted" is unfinished'):
        world.retire("old")
    assert len(world.ids("old")) == 3


def test_the_wait_ends_as_soon_as_the_successors_create_fails():
    world = lineage(old=3)
    world.add("new", 3, tags=STARTING)
    failure = {marks.STARTING: creates.failed("A launch failed")}
    world.sandbox.at(20, lambda: world.tag("new", failure))
    start = world.clock.now()
    with pytest.raises(Refusal, match='create of "new" failed: A launch failed'):
        world.retire("old", timeout=6 * 3600, applied={"new"})
    assert world.clock.now() - start < 30


def test_a_killed_create_is_waited_for_only_as_long_as_it_could_have_run():
    world = lineage(old=3)
    start = world.clock.now()
    world.add("new", 3, tags={**MEMBER, marks.STARTING: creates.token("abc", 900)})
    with pytest.raises(Refusal, match="may be an orphan"):
        world.retire("old", timeout=6 * 3600)
    assert 900 <= world.clock.now() - start < 920


def test_a_successor_that_never_gets_ready_is_explained_and_both_are_freed():
    world = lineage(old=4, new=1)
    before = world.state("old")
    world.sandbox.faults.fail_launches("No capacity.", "new")
    with pytest.raises(Refusal, match=r"(?s)has 1 of 4 ready.*No capacity.*apply again") as caught:
        world.retire("old")
    assert "TEARDOWN" not in str(caught.value)
    assert world.state("old") == before
    assert world.marks("new") == world.marks("old") == [marks.LINEAGE]
    assert world.state("new")["sizes"][0] == 1


def test_min_ready_percent_lets_a_nearly_ready_successor_take_over():
    world = lineage(old=10)
    world.add("new", 10, tags=MEMBER, TargetGroupARNs=[world.sandbox.target_group()])
    world.sandbox.faults.unhealthy_targets(instances=world.ids("new")[:1])
    with pytest.raises(Refusal, match="has 9 of 10 ready"):
        world.retire("old", timeout=60)
    world.retire("old", min_ready_percent=90)
    assert is_emptied(world, "old")


def test_a_successor_whose_maximum_is_too_small_is_refused_at_once():
    world = lineage(old=9)
    world.add("new", 4, high=4, tags=MEMBER)
    start = world.clock.now()
    with pytest.raises(Refusal) as caught:
        world.retire("old")
    assert summaries(caught) == ["Maximum is too small"]
    assert world.clock.now() - start < 5


def test_an_empty_member_needs_no_successor_and_nobody_counts_on_it_afterwards():
    world = lineage(old=3, empty=0)
    assert world.retire("empty") == []
    with pytest.raises(Refusal, match="No ready successor"):
        world.retire("old")


def test_a_group_in_an_unfinished_shift_is_refused_and_a_shifted_one_goes_without_a_write():
    world = lineage(blue=4, green=0)
    world.when(step("fence"), kill)
    with pytest.raises(Killed):
        world.shift()
    for name in ("blue", "green"):
        with pytest.raises(Refusal, match="fleetkeel shift blue --rollback"):
            world.retire(name)
    world.shift()
    writes = len(world.sandbox.writes())
    assert world.retire("blue") == []
    assert len(world.sandbox.writes()) == writes


@pytest.mark.slow
def test_killed_after_any_write_the_next_destroy_ends_as_an_unbroken_one():
    unbroken = lineage(blue=4, green=2)
    unbroken.retire("blue")
    unbroken.settle()
    for writes in count(1):
        world = lineage(blue=4, green=2)
        world.kill_after(writes)
        try:
            world.retire("blue")
            break
        except Killed:
            world.clock.sleep(1000)
        world.retire("blue")
        world.settle()
        assert world.states() == unbroken.states(), writes
        assert world.marks("green") == [marks.LINEAGE]
        assert world.lowest == 4
    assert writes > 15


def test_an_interrupt_frees_both_groups_and_the_next_destroy_finishes():
    world = lineage(old=6, new=1)

    class Impatient:
        now = world.clock.now

        def sleep(self, seconds):
            raise Interrupted

    with pytest.raises(Interrupted):
        world.retire("old", aws=world.connect(Impatient()))
    assert len(world.ids("old")) == 6
    assert world.marks("old") == world.marks("new") == [marks.LINEAGE]
    assert world.state("new")["sizes"][0] == 1
    world.retire("old")
    assert is_emptied(world, "old")
    assert world.state("new")["sizes"] == (1, 6, 100)
    assert world.marks("new") == [marks.LINEAGE]


class Turns:
    """Runs threads one at a time, changing at every call and sleep, as `pattern` orders."""

    def __init__(self, world, pattern):
        self._world, self._pattern, self._turn = world, pattern, count()
        self._changed = threading.Condition()
        self._waking, self._running = {}, None

    def now(self):
        return self._world.clock.now()

    def sleep(self, seconds):
        name = self._running
        with self._changed:
            self._waking[name] = self.now() + seconds
            self._hand_on()
            assert self._changed.wait_for(lambda: self._running == name, 60)

    def _hand_on(self):
        if self._waking:
            self._world.clock.sleep(min(self._waking.values()) - self.now())
            soonest = min(self._waking.values())
            due = sorted(
                name for name, at in self._waking.items() if at <= max(soonest, self.now())
            )
            self._running = due[(self._pattern >> next(self._turn) % 16) % len(due)]
            del self._waking[self._running]
            self._changed.notify_all()

    def destroy(self, *names):
        def one(name, aws):
            with self._changed:
                assert self._changed.wait_for(lambda: self._running == name, 60)
            try:
                return self._world.retire(name, aws=aws, runner=name)
            except Refusal as refusal:
                return refusal
            finally:
                with self._changed:
                    self._hand_on()

        regions = []
        for name in names:
            regions.append(self._world.connect(self))
            self._world.hooks.register("before-call", lambda **_: self.sleep(0))
            self._waking[name] = self.now()
        with self._changed:
            self._hand_on()
        with ThreadPoolExecutor(len(names)) as pool:
            return list(pool.map(one, names, regions))


PATTERNS = [0, 0xFFFF, 0xAAAA, 0xCCCC, 0xF0F0, 0x9D2C]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_two_members_destroyed_at_once_never_count_on_each_other(pattern):
    world = lineage(a=4, b=4)
    outcomes = Turns(world, pattern).destroy("a", "b")
    world.settle()
    assert any(isinstance(each, Refusal) for each in outcomes)
    assert world.lowest >= 4


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_deposed_and_a_tainted_member_go_at_once_into_a_third_without_doubling_it(pattern):
    world = lineage(deposed=6, third=4)
    world.add("tainted", 6, tags=STARTING)
    assert Turns(world, pattern).destroy("deposed", "tainted") == [[], []]
    assert is_emptied(world, "deposed")
    assert is_emptied(world, "tainted")
    assert world.state("third")["sizes"] == (1, 6, 100)
    assert world.marks("third") == [marks.LINEAGE]
    assert world.lowest >= 6


@pytest.mark.parametrize(("pattern", "third"), [(None, 0), (None, 6), (0xFFFF, 0), (0xAAAA, 6)])
def test_two_established_members_add_up_in_a_third(pattern, third):
    """With no pattern they go in turn."""
    world = lineage(a=6, b=6, c=third)
    outcomes = (
        [*map(world.retire, "ab")] if pattern is None else Turns(world, pattern).destroy("a", "b")
    )
    assert outcomes == [[], []]
    world.settle()
    assert (len(world.ids("c")), world.marks("c")) == (12, [marks.LINEAGE])
    assert world.lowest >= 12


@pytest.mark.parametrize("action", ["CreateOrUpdateTags", "DeleteTags"])
def test_two_members_still_add_up_if_a_destroy_is_killed_as_it_passes_the_word_on(action):
    def kill_once(call):
        if not kills and any(tag["Key"] == marks.CARRIES for tag in call.params["Tags"]):
            kills.append(call)
            kill()

    world, kills = lineage(a=2, b=2, c=0), []
    world.sandbox.after(action, kill_once, times=None)
    with pytest.raises(Killed):
        list(map(world.retire, "ab"))
    world.clock.sleep(1000)
    list(map(world.retire, "ab"))
    assert (world.state("c")["sizes"], world.marks("c")) == ((0, 4, 100), [marks.LINEAGE])


def test_one_swap_after_another_never_doubles():
    world = lineage(a=6, b=6)
    world.retire("a")
    world.add("c", 6, tags=MEMBER)
    world.retire("b")
    assert world.state("c")["sizes"][1] == 6


def test_the_kubernetes_client_is_not_imported_until_a_drain_needs_it():
    code = "import sys, fleetkeel.engine.moves.handover\n"
    code += "sys.exit('fleetkeel.kube.client' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_successor_that_loses_an_instance_just_before_the_last_look_is_waited_for():
    world = lineage(old=3, new=3)
    lost = {"InstanceId": world.ids("new")[0], "ShouldDecrementDesiredCapacity": False}
    serving = []

    def lose_one(_):
        is_fenced = world.sandbox.group("old")["MaxSize"] == 3
        if is_fenced and world.in_service["new"] == 3 and lost["InstanceId"] in world.ids("new"):
            world.sandbox.call("TerminateInstanceInAutoScalingGroup", **lost)

    def note(call):
        serving.extend([world.in_service["new"]] * (call.params.get("MaxSize") == 0))

    world.sandbox.before("DescribeAutoScalingGroups", lose_one, times=None)
    world.sandbox.before("UpdateAutoScalingGroup", note, times=None)
    world.retire("old")
    assert (lost["InstanceId"] in world.ids("new"), serving) == (False, [3])
