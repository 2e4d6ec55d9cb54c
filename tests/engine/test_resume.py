"""`resume` finishes a move from its journal alone."""

import pytest

from fleetkeel.cli.move_options import Invocation
from fleetkeel.cli.move_scope import Scope
from fleetkeel.core.model import journal, marks
from fleetkeel.core.moves import recorded_options
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount, Options, ResumeRequest
from fleetkeel.core.problems import Refusal
from fleetkeel.core.rules.eviction import Consent
from fleetkeel.engine import clusters
from fleetkeel.engine.moves import leases, wiped_journals
from fleetkeel.engine.moves import resume as resuming
from fleetkeel.engine.moves.cluster_reader import read_claims
from fleetkeel.engine.status.groups import WIPED, survey
from fleetkeel.sandbox.cluster.karpenter import node_pool
from tests.engine.world import Killed, World, change, kill, pair, step, summaries

SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}


def killed(world, move, at="TerminateInstanceInAutoScalingGroup", silence=leases.LONG_DEAD_SECONDS):
    """After a call to AWS, or at an event."""
    if isinstance(at, str):
        world.sandbox.after(at, lambda _: kill())
    else:
        world.when(at, kill)
    with pytest.raises(Killed):
        move()
    world.clock.sleep(silence)


def assert_nothing_was_lost(world):
    assert (world.record.fewest_ready["web"] >= 9, world.record.ended_with_node) == (True, [])
    assert (world.node_marks(), world.cluster.workloads["web"].ready) == (set(), 12)
    assert not any(group.is_moving for group in world.aws.groups.all())
    assert read_claims(clusters.connect(world.aws, "")).journals == {}


def roll(world):
    world.new_version()
    return world.roll


def to_karpenter(world):
    world.cluster.install_karpenter(node_pool("general"), cpu=10)
    return lambda: world.drain(node_pool="general")


def drain(world):
    world.call("SetDesiredCapacity", "green", DesiredCapacity=3)
    world.settle()
    return world.drain


def rollback(world):
    world.shift()
    return lambda: world.shift(rollback=True)


def handover(world):
    return lambda: world.retire("blue", None, "prod", replacement="green", is_replaced=True)


@pytest.mark.parametrize(
    ("begin", "said", "sizes"),
    [
        (roll, "Rolled", (4, 0)),
        (lambda world: world.shift, "Shifted", (0, 4)),
        (rollback, "Rolled back", (4, 0)),
        (drain, "Drained blue.", (0, 3)),
        (to_karpenter, "Drained blue into nodepool:general", (0, 0)),
        (handover, "blue has handed over to green", (0, 4)),
    ],
)
def test_every_kind_of_move_is_finished_with_no_argument(world, begin, said, sizes):
    world.pair().app("web", 12)
    killed(world, begin(world))
    assert world.resume().summary.startswith(said)
    world.settle()
    assert tuple(world.state(name)["sizes"][1] for name in ("blue", "green")) == sizes
    assert_nothing_was_lost(world)
    assert world.resume().summary == "No move has stopped in us-east-1."


def test_a_shift_is_found_from_green_and_keeps_its_options(world):
    world.pair(6).app("web", 12, extra_spec=SCRATCH)
    options = {"surge": Amount(1), "consent": Consent(local_data=True)}
    killed(world, lambda: world.shift(**options))
    world.resume("green")
    assert world.highest == 7
    assert_nothing_was_lost(world)


def test_every_option_survives_the_journal_but_those_of_one_run():
    consent = Consent(True, True, 30.0)
    options = Options(Amount(2), Amount(5, True), 90.0, 80, consent, Amount(3), alarms=("a b",))
    options = Options(**{**vars(options), "checkpoints": (50,), "checkpoint_seconds": 9})
    entry = journal.JournalEntry("blue", options=recorded_options.encode(options))
    assert recorded_options.decode(None, journal.from_text(journal.as_text(entry), None)) == options
    assert recorded_options.encode(Options(until_canary=True)) == {}


def test_more_consent_can_be_given_to_a_move_that_lacked_it(world):
    world.pair().app("web", 12)
    world.new_version()
    with pytest.raises(Paused):
        world.roll(until_canary=True)
    world.app("cache", 8, extra_spec=SCRATCH, tolerations=({"operator": "Exists"},))
    with pytest.raises(Refusal, match="--delete-emptydir-data"):
        world.resume("blue")
    world.resume("blue", consent=Consent(local_data=True))
    assert world.versions() == {"2": 4}


def test_an_abandon_that_was_killed_is_finished_and_not_turned_into_a_roll(world):
    world.pair().app("web", 12)
    world.new_version()
    killed(world, world.roll, step("empty"))
    killed(world, lambda: world.roll(abandon=True), step("finish"))
    assert world.resume("blue").summary.startswith("Abandoned")
    assert world.versions()["1"] == 4
    assert_nothing_was_lost(world)


def test_a_roll_of_every_instance_does_not_replace_its_own_again():
    world = pair()
    old = set(world.ids("blue"))
    killed(world, lambda: world.roll(everything=True))
    launched = set(world.ids("blue")) - old
    world.resume("blue")
    assert (old & set(world.ids("blue")), launched - set(world.ids("blue"))) == (set(), set())


@pytest.mark.parametrize(("silence", "most"), [(leases.LONG_DEAD_SECONDS, 1), (60, 32), (0, 50)])
def test_a_lease_is_watched_only_for_as_long_as_it_could_be_alive(silence, most):
    world = pair()
    killed(world, world.shift, silence=silence)
    start, written = world.clock.now(), len(world.sandbox.writes())
    world.resume("blue")
    assert most - 8 <= world.sandbox.writes()[written].time - start <= most


class SlowClock:
    def __init__(self, clock):
        self._clock, self.sleep = clock, clock.sleep

    def now(self):
        return self._clock.now() - 240


def test_a_living_runner_whose_clock_is_slow_is_not_taken_for_dead():
    world = pair()
    world.aws, seen = world.connect(SlowClock(world.clock)), []
    world.when(step("empty"), lambda: seen.extend(survey(world.connect(), ["blue"]).groups))
    world.shift()
    assert [each.move.is_running for each in seen] == [True]


def test_with_no_argument_a_runner_that_was_just_killed_is_waited_out():
    world = pair()
    killed(world, world.shift, silence=1)
    assert world.resume().summary.startswith("Shifted")


def test_with_no_argument_a_living_runners_move_is_left_alone_and_is_no_success():
    world = pair()
    killed(world, world.shift, silence=1)
    written = len(world.sandbox.writes())

    def renew():
        for name in ("blue", "green"):
            world.tag(name, {f"{marks.LEASE}runner0": f"99@{world.clock.now():.0f}"})

    world.sandbox.every(leases.RENEW_SECONDS, renew)
    with pytest.raises(Paused, match="blue, green are left to their runners"):
        world.resume()
    assert world.sandbox.writes()[written:] == []


def test_a_handover_that_is_undone_while_the_user_is_being_asked_does_not_restart(world):
    world.pair().app("web", 12)
    killed(world, handover(world), "SuspendProcesses")
    plan = resuming.make(world.aws, ResumeRequest(["blue"]))
    world.shift(rollback=True)
    with pytest.raises(Refusal, match="Someone else has gone on"):
        resuming.perform(world.aws, plan, lambda event: None)
    assert len(world.ids("blue")) == 4


def test_status_does_not_call_the_next_launch_of_a_paused_roll_a_holdup(world):
    world.pair().app("web", 12)
    world.new_version()
    killed(world, world.roll)
    (found,) = survey(world.aws, ["blue"], "").groups
    assert (found.move.nodes_left, found.cordoned, found.reasons) == (3, 3, ())


def test_a_name_that_is_in_no_move_or_is_misspelt_changes_nothing():
    world = pair()
    assert world.resume("blue").summary == "No move is unfinished in blue."
    with pytest.raises(Refusal, match='Did you mean "blue"'):
        world.resume("bleu")
    assert world.sandbox.writes() == []


def test_options_that_were_edited_in_the_tags_are_refused():
    world = pair()
    killed(world, world.shift)
    entry = journal.read(world.aws.groups.read("blue"))
    world.tag(
        "blue", journal.encode(journal.JournalEntry(**{**vars(entry), "options": {"batch": 0}}))
    )
    with pytest.raises(Refusal) as caught:
        world.resume("blue")
    assert summaries(caught) == ["Journal is damaged"]


def test_a_roll_counts_the_spare_instance_that_it_ended():
    world = World()
    world.add("blue", 3)
    world.new_version()
    old = set(world.ids("blue"))

    def lose_an_old_one():
        """AWS replaces it, on top of the surge that was launched for it."""
        lost = next(each.id for each in world.aws.groups.read("blue").staying if each.id in old)
        replaced = {"InstanceId": lost, "ShouldDecrementDesiredCapacity": False}
        world.sandbox.call("TerminateInstanceInAutoScalingGroup", **replaced)

    world.when(change("terminat"), lose_an_old_one)
    said = world.roll(surge=Amount(3), step=Amount(3), batch=Amount(1)).summary
    ended = {e.instance_id for e in world.sandbox.instance_events if e.new_state == "Terminating"}
    assert said == "Rolled 3 instances of blue, which is at 3. It also ended 1 spare instance."
    assert len(ended) == 4


def wipe(world, *names):
    """As hashicorp/aws does to a group whose sizes and processes are under ignore_changes."""
    for name in names:
        world.untag(name, world.marks(name))


def put_back(world, name):
    claims = read_claims(clusters.connect(world.aws, ""))
    wiped = wiped_journals.find(world.aws, [world.aws.groups.read(name)], claims)
    wiped_journals.restore(world.aws, wiped, lambda event: None)
    return sorted(each.group.name for each in wiped)


@pytest.mark.parametrize("write", ["SuspendProcesses", "TerminateInstanceInAutoScalingGroup"])
def test_a_wiped_journal_is_put_back_and_its_roll_leaves_nothing_behind(world, write):
    world.pair().app("web", 12)
    before = world.state("blue")
    world.new_version()
    killed(world, world.roll, write)
    wipe(world, "blue")
    (found,) = survey(world.aws, ["blue"], "").groups
    assert (found.state, WIPED in found.reasons) == ("moving", True)
    assert put_back(world, "blue") == ["blue"]
    world.resume("blue")
    world.settle()
    assert (world.state("blue"), world.versions()) == (before, {"2": 4})
    assert_nothing_was_lost(world)
    assert put_back(world, "blue") == []


@pytest.mark.parametrize("wiped", [["blue"], ["green"], ["blue", "green"]])
def test_a_shift_can_be_rolled_back_whichever_journal_was_wiped(world, wiped):
    world.pair().app("web", 12)
    before = world.states()
    killed(world, world.shift)
    wipe(world, *wiped)
    assert put_back(world, "blue") == wiped
    world.shift(rollback=True)
    world.settle()
    assert world.states() == before
    assert_nothing_was_lost(world)


def test_resume_with_no_argument_finds_a_wiped_journal(world):
    world.pair().app("web", 12)
    killed(world, world.shift)
    wipe(world, "blue", "green")
    wiped, unread = Scope(
        world.aws, Invocation((), None, None, False, False, True)
    ).wiped_journals()
    assert ([each.group.name for each in wiped], unread) == (["blue", "green"], [])


def test_a_journal_that_lost_only_some_of_its_tags_is_put_back_too(world):
    world.pair().app("web", 12)
    killed(world, world.shift)
    world.untag("blue", [f"{marks.JOURNAL}1"])
    with pytest.raises(Refusal, match="`fleetkeel resume blue` puts them back"):
        world.shift()
    assert put_back(world, "green") == ["blue"]
    world.resume("blue")
    assert_nothing_was_lost(world)
