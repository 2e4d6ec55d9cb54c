"""The same configurations, applied by each provider to a sandbox of its own."""

import pytest

from devtools import toolchain
from devtools.conformance import facts
from devtools.conformance.cases import CASES, STAGES
from tests.conformance import deliberate
from tests.conformance.deliberate import AT_FIRST, LATER

pytestmark = pytest.mark.conformance
each_stage = pytest.mark.parametrize("stage", STAGES)


def outputs(report, case):
    ours_alone = (*deliberate.ADDED_ATTRIBUTES, *deliberate.ADDED_ARGUMENTS, "policy")
    return facts.steady({k: v for k, v in report.state[case].items() if k not in ours_alone})


def differences(their_stage, our_stage, case):
    first = facts.differences(their_stage.applied[case], our_stage.applied[case])
    later = facts.differences(their_stage.settled[case], our_stage.settled[case])
    lasting = {path: pair for path, pair in first.items() if later.get(path) == pair}
    return {
        **lasting,
        **{path + AT_FIRST: pair for path, pair in first.items() if path not in lasting},
        **{path + LATER: pair for path, pair in later.items() if path not in lasting},
        **facts.differences(outputs(their_stage.plan, case), outputs(our_stage.plan, case)),
    }


@each_stage
@pytest.mark.parametrize("case", CASES)
def test_groups_and_outputs_differ_exactly_where_they_are_meant_to(theirs, ours, case, stage):
    found = differences(theirs.stages[stage], ours.stages[stage], case)
    assert found == deliberate.allowed(case, stage)


@each_stage
def test_fleetkeel_applies_everything_and_then_plans_nothing(ours, stage):
    done = ours.stages[stage]
    assert done.apply.run.code == 0, done.apply.run.output
    assert done.plan.changes() == {}
    assert done.plan.run.code == 0


@each_stage
def test_hashicorp_applies_everything_but_what_it_is_known_to_miss(theirs, stage):
    done = theirs.stages[stage]
    failed = [case for case in CASES if done.apply.errors(case)]
    assert failed == (["capacity_type"] if stage == "unset" else []), done.apply.run.output
    assert done.plan.changes() == deliberate.THEIR_UNFINISHED[stage]


@each_stage
def test_our_outputs_are_final_as_soon_as_the_apply_ends(ours, stage):
    done = ours.stages[stage]
    moved = {
        case: facts.differences(outputs(done.apply, case), outputs(done.plan, case))
        for case in CASES
    }
    assert {case: paths for case, paths in moved.items() if paths} == {}


def test_their_outputs_are_final_only_after_the_next_refresh(theirs):
    create, update = theirs.stages["create"], theirs.stages["update"]
    assert create.apply.state["minimal"]["enabled_metrics"] is None
    assert create.plan.state["minimal"]["enabled_metrics"] == []
    assert "us-east-1c" not in update.apply.state["subnets"]["availability_zones"]
    assert "us-east-1c" in update.plan.state["subnets"]["availability_zones"]


def test_every_allowed_difference_is_about_a_case_and_is_documented():
    page = (toolchain.ROOT / "docs/reference/differences.md").read_text()
    reasons = {each.reason for each in deliberate.DIFFERENCES}
    rows = reasons | {deliberate.FRESH_OUTPUTS, deliberate.DEFAULT_TAGS}
    rows |= {f"`{name}`" for name in deliberate.ADDED_ATTRIBUTES}
    assert [row for row in rows if f"\n| {row} |" not in page] == []
    assert all(each.case in CASES and each.stage in STAGES for each in deliberate.DIFFERENCES)
