"""`decide` from a table: a journal and what was seen, and the actions that follow."""

from dataclasses import replace

import pytest

from fleetkeel.core.model import marks
from fleetkeel.core.model.baseline import Baseline
from fleetkeel.core.model.claims import Claim, Claims
from fleetkeel.core.model.cluster import Node, Pod, Workload
from fleetkeel.core.model.cluster_view import ClusterView, Pods
from fleetkeel.core.model.group import Group, Instance
from fleetkeel.core.model.journal import BoundChange, JournalEntry
from fleetkeel.core.moves import phases
from fleetkeel.core.moves.actions import (
    PatchNodes,
    Permit,
    Record,
    Resume,
    SetSizes,
    StartTimer,
    Suspend,
    Wait,
)
from fleetkeel.core.moves.acts import Evict, Reserve, Terminate
from fleetkeel.core.moves.drain import Drain
from fleetkeel.core.moves.group_changes import FENCED_PROCESSES
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Memory, Move, Moved
from fleetkeel.core.moves.options import Amount, Options
from fleetkeel.core.moves.snapshot import Snapshot

FENCED = list(FENCED_PROCESSES)


def side(name, sizes, instances, suspended=(), **entry):
    low, desired, high = sizes
    arguments = {"name": name, "arn": name, "suspended_processes": suspended}
    arguments |= {"min_size": low, "desired_capacity": desired, "max_size": high}
    members = tuple(Instance(f"{name}{number}", "InService") for number in range(instances))
    return Side(Group(arguments, members), JournalEntry(name, **entry))


def decide(kind, step, move):
    phase = next(each for each in kind if each.step == step)
    return [each for each in phases.decide(phase, move) if not isinstance(each, Record)]


def permit(*acts):
    return Permit(list(acts), Snapshot().expires_at)


def shift(step, blue, green, batch=()):
    blue = replace(blue, entry=replace(blue.entry, step=step, target=4, fenced=True))
    options = Options(step=Amount(2), batch=Amount(2))
    move = Move(blue, green, Snapshot(), options, Memory(frozenset(batch)))
    return decide(phases.SHIFT, step, move)


OPEN, PINNED = side("blue", (1, 4, 9), 4), side("blue", (4, 4, 4), 4, FENCED)
FULL = side("green", (4, 4, 9), 4)
OLD = PINNED.group.staying


@pytest.mark.parametrize(
    ("step", "blue", "green", "batch", "first"),
    [
        ("canary", OPEN, side("green", (0, 0, 9), 0), (), SetSizes("green", 1)),
        ("canary", OPEN, side("green", (1, 1, 9), 1), (), None),
        ("grow", OPEN, side("green", (1, 1, 9), 1), (), SetSizes("green", 3)),
        ("grow", OPEN, side("green", (3, 3, 9), 2), (), Wait),
        ("fence", OPEN, FULL, (), Suspend("blue", FENCED)),
        ("fence", side("blue", (1, 4, 9), 4, FENCED), FULL, (), SetSizes("blue", 4)),
        ("fence", side("blue", (4, 4, 9), 3, FENCED), FULL, (), StartTimer("launches stopped")),
        ("fence", side("blue", (4, 4, 9), 4, FENCED), FULL, (), SetSizes("blue", 4, 4, 4)),
        ("empty", PINNED, FULL, (), permit(Reserve(OLD, OLD[:2]))),
        ("empty", PINNED, FULL, ["blue0"], permit(Terminate("blue", ["blue0"]))),
        ("empty", PINNED, side("green", (4, 4, 9), 3), ["blue0"], Wait),
        ("empty", side("blue", (4, 4, 4), 0, FENCED), FULL, (), SetSizes("blue", 0, 0, 0)),
    ],
)
def test_a_shift(step, blue, green, batch, first):
    action = next(iter(shift(step, blue, green, batch)), None)
    assert isinstance(action, Wait) if first is Wait else action == first


def test_only_our_own_changes_are_undone():
    blue = side("blue", (0, 0, 0), 0, FENCED)
    blue = replace(blue, entry=replace(blue.entry, suspended=["Launch"]))
    assert shift("finish", blue, FULL) == [Resume("blue", ["Launch"])]
    held = {"min": BoundChange(owner=0, previous=3, written=4)}
    retired = side("blue", (0, 0, 0), 0)
    assert shift("finish", retired, side("green", (4, 4, 9), 4, bounds=held)) == [
        SetSizes("green", 0)
    ]
    assert shift("finish", retired, side("green", (2, 4, 9), 4, bounds=held)) == []


def test_a_roll_lowers_its_minimum_only_as_far_as_the_decrement():
    held = {"min": BoundChange(1, 5, 5)}
    suspended = ["AZRebalance", "Terminate"]
    group = side("blue", (5, 5, 9), 5, suspended, kind="roll", step="empty", target=4, bounds=held)
    seen = Snapshot(outdated={f"blue{number}" for number in range(4)})
    move = Move(group, None, seen, Options(surge=Amount(1)), Memory(frozenset({"blue0"})))
    assert decide(phases.ROLL, "empty", move)[:2] == [
        SetSizes("blue", 4),
        permit(Terminate("blue", ["blue0"], decrement=True)),
    ]


def patch_in(action):
    """The baselines go with the label for load balancers, unless the node has that already."""
    return action.patches[0] if isinstance(action, PatchNodes) else action.acts[0].also


@pytest.mark.parametrize("labels", [{}, {marks.EXCLUDED: marks.OURS}])
def test_baselines_reach_the_node_before_any_pod_is_evicted(labels):
    web = Workload("default", "Deployment", "web")
    old = [Pod(f"web{number}", f"uid{number}", "blue0", web) for number in range(8)]
    proof = Pod("other", "uid", "green0", Workload("default", "Deployment", "other"))
    nodes = {
        e.id: Node(e.id, e.id, cordoned=e in PINNED.group.instances)
        for e in PINNED.group.instances + FULL.group.instances
    }
    nodes["blue0"] = replace(nodes["blue0"], labels=labels)
    cluster = ClusterView(nodes, Pods({"blue0": old, "green0": [proof]}, {web: old}))
    claim = Claim(0, going=frozenset(each.id for each in OLD), batch=frozenset({"blue0"}))
    seen = Snapshot(cluster=cluster, claims=Claims({"blue": claim}))
    blue = replace(PINNED, entry=JournalEntry("blue", step="empty", target=4, fenced=True))
    phase = next(each for each in phases.SHIFT if each.step == "empty")
    drain = next(task for task in phase.tasks if isinstance(task, Drain))
    memory = Memory(frozenset({"blue0"}), moved={proof.workload: Moved(Baseline(1, 1, 0))})
    marking, evicting, *_ = drain(Move(blue, FULL, seen, memory=memory))
    assert patch_in(marking).annotations == {
        "fleetkeel/draining": '[["default","Deployment","web","",8,8,0]]'
    }
    assert evicting == permit(Evict(old[0]), Evict(old[1]))
