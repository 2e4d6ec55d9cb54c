"""Journals as releases wrote them. The samples never change: add new ones beside them."""

import json
from pathlib import Path

import pytest

from fleetkeel.core.model import journal
from fleetkeel.core.problems import Refusal
from fleetkeel.engine.moves import leases
from tests.engine.world import DISCOVERY, pair

SAMPLES = Path(__file__).parent / "samples"
SAMPLE = (SAMPLES / "journal.1.json").read_text()


def killed_while_emptying(sample=SAMPLE):
    """The groups as they were when the sample was taken, changed by hand."""
    world = pair()
    world.untag("blue", DISCOVERY)
    world.call("UpdateAutoScalingGroup", "blue", MinSize=4, MaxSize=4)
    fenced = ["AlarmNotification", "Launch", "ScheduledActions"]
    world.call("SuspendProcesses", "blue", ScalingProcesses=fenced)
    world.tag("green", DISCOVERY)
    world.call("AttachLoadBalancerTargetGroups", "green", TargetGroupARNs=[world.web])
    world.call("UpdateAutoScalingGroup", "green", MinSize=4)
    for name, tags in json.loads(sample).items():
        world.tag(name, tags)
    world.clock.sleep(2 * leases.LONG_DEAD_SECONDS)
    return world


@pytest.mark.parametrize("command", ["shift", "resume"])
def test_a_stored_journal_is_resumed(command):
    world = killed_while_emptying()
    getattr(world, command)()
    assert [world.state(name)["sizes"] for name in ("blue", "green")] == [(0, 0, 0), (0, 4, 60)]
    assert world.state("blue")["suspended"] == ["AZRebalance"]


def test_a_stored_journal_is_rolled_back():
    world = killed_while_emptying()
    world.shift(rollback=True)
    assert world.states() == pair().states()


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        (r"\"v\":1", rf"\"v\":{journal.VERSION + 1}", "Journal is from a newer release"),
        ("journal-2", "journal-3", "Journal is damaged"),
        (r"\"empty\"", r"\"drain\"", "Journal is damaged"),
    ],
)
def test_a_newer_or_damaged_journal_is_refused(old, new, summary):
    world = killed_while_emptying(SAMPLE.replace(old, new))
    with pytest.raises(Refusal, match=summary):
        world.shift()
    assert world.sandbox.writes() == []


def test_a_stored_roll_is_resumed_with_its_baselines(world):
    sample = json.loads((SAMPLES / "journal.2.json").read_text())
    world.add("blue", 2, low=1)
    web = world.app("web", 3)
    node = world.ids("blue")[0]
    world.new_version()
    world.call("UpdateAutoScalingGroup", "blue", MinSize=3)
    world.call("SuspendProcesses", "blue", ScalingProcesses=["AZRebalance"])
    world.tag("blue", sample["blue"])
    world.cluster.patch_node(node, {"metadata": sample["node"], "spec": {"unschedulable": True}})
    sick = next(pod for pod in web.pods.values() if pod.node is not world.cluster.nodes[node])
    world.cluster.fail_probe(sick)
    web.failure = "CrashLoopBackOff"
    world.clock.sleep(2 * leases.LONG_DEAD_SECONDS)
    with pytest.raises(Refusal, match="default/web has 2 of 3 pods ready"):
        world.roll()
    assert web.ready == 2
    web.failure = None
    for pod in [each for each in web.pods.values() if not each.ready]:
        world.cluster.delete_pod(pod)
    world.roll()
    assert (world.versions(), world.state("blue")["sizes"]) == ({"2": 2}, (1, 2, 100))
    assert (world.state("blue")["suspended"], world.node_marks()) == ([], set())


@pytest.mark.parametrize(
    ("kind", "size", "left"), [("roll in an apply", 5, {"2": 5}), ("cut", 12, {"1": 4})]
)
def test_what_an_earlier_releases_apply_began_is_finished_by_resume(world, kind, size, left):
    world.add("blue", size, low=1, high=300)
    world.app("cache", 6, extra_spec={"volumes": [{"name": "scratch", "emptyDir": {}}]})
    world.new_version()
    world.tag("blue", json.loads((SAMPLES / "journal.2.kinds.json").read_text())[kind])
    world.resume()
    world.settle()
    assert (world.versions(), world.marks("blue"), world.record.ended_with_node) == (left, [], [])


def test_a_journal_is_written_in_a_format_that_earlier_releases_refuse():
    """They would resume the move without the Lease, and spend what other moves have claimed."""
    world = pair()
    world.shift()
    assert world.tags("blue")["fleetkeel:journal-1"].startswith('{"v":3,')
