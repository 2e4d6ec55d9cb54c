"""The warnings of a plan with several groups: each once, and true."""

import pytest

from fleetkeel.provider.run import Run
from tests.provider.fleet import LINEAGE, Fleet

NEIGHBOURS = "What the old nodes need may be destroyed first"
UNCHECKED = "The cluster was not checked"


@pytest.fixture
def one_plan(monkeypatch):
    """From the call on, every driver's plan is part of one plan."""
    run = Run()
    return lambda: monkeypatch.setattr("devtools.driver.Run", lambda: run)


@pytest.mark.parametrize("first", ["create", "destroy"])
def test_a_renamed_key_needs_no_other_successor(blue, sandbox, one_plan, first):
    green = Fleet(sandbox)
    green.edit(LINEAGE, name="green")
    one_plan()
    if first == "create":
        green.plan()
    else:
        sandbox.at(1, green.plan)
    assert blue.driver.plan(None).summaries == [NEIGHBOURS]


def test_a_member_that_is_destroyed_too_is_no_successor(blue, sandbox, one_plan):
    green = Fleet(sandbox)
    green.apply(name="green", policy=LINEAGE)
    one_plan()
    green.driver.plan(None)
    assert blue.driver.plan(None).summaries == ["The destroy needs a successor"]


@pytest.mark.parametrize(
    "edit", [{"name_prefix": "new-"}, {"desired_capacity": 1}, None], ids=["replace", "cut", "end"]
)
def test_what_is_said_of_a_shared_cluster_is_said_once(sandbox, one_plan, edit):
    fleets = [Fleet(sandbox) for _ in range(3)]
    for fleet in fleets:
        fleet.apply(name=None, name_prefix="old-", policy={"drain": "eks:absent"})
    one_plan()
    plans = [fleet.driver.plan(edit and fleet.edit(**edit)) for fleet in fleets]
    assert [plan.summaries.count(UNCHECKED) for plan in plans] == [1, 0, 0]
    # Each is still told what happens to it, though three equal cuts read the same.
    assert all(set(plan.summaries) - {UNCHECKED, NEIGHBOURS} for plan in plans)
