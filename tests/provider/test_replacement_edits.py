"""An edit in a replacing change holds as it would in place, or the plan is refused."""

import json

import pytest

from fleetkeel.core.model import marks
from fleetkeel.core.model.group import Group
from fleetkeel.core.rules import membership
from fleetkeel.core.values import UNKNOWN
from tests.provider.fleet import LINEAGE, Fleet, replace, sizes, weighted

LOST = "An edit would be lost in the replacement"


def replace_by(route, fleet, **edits):
    fleet.driver.tainted = route == "taint"
    config = fleet.edit(**edits, **({"name_prefix": "green-"} if route == "name" else {}))
    options = {"force_replace": route == "-replace", "create_before_destroy": True}
    return fleet.driver.apply(config, **options)


@pytest.mark.parametrize("route", ["name", "-replace", "taint"])
@pytest.mark.parametrize(
    ("live", "desired", "size"), [(4, 9, 9), (20, 9, 20), (2, 4, 2), (2, 3, 3)]
)
def test_the_size_is_what_an_update_would_give(blue, route, live, desired, size):
    blue.apply(desired_capacity=4)
    blue.settle_at(live)
    outcome = replace_by(route, blue, desired_capacity=desired)
    assert not outcome.failed, outcome.text
    assert (sizes(blue.sandbox), blue.is_settled()) == ({blue.name: size}, True)


@pytest.mark.parametrize("route", ["name", "-replace"])
@pytest.mark.parametrize(
    ("edit", "error"),
    [({"desired_capacity": 2}, LOST), ({"max_size": 10}, "Maximum is too small")],
)
def test_a_cut_is_refused_in_the_plan(blue, route, edit, error):
    before = sizes(blue.sandbox)
    assert replace_by(route, blue, **edit).summaries[-1] == error
    assert sizes(blue.sandbox) == before


def test_a_cut_under_a_taint_is_announced_as_not_made(blue):
    outcome = replace_by("taint", blue, desired_capacity=2)
    assert ("The fleet stays larger than configured" in outcome.summaries, blue.desired) == (
        True,
        20,
    )


def test_a_number_that_terraform_ignores_is_no_cut(blue):
    options = {"ignore_changes": ["desired_capacity"], "create_before_destroy": True}
    outcome = blue.driver.apply(blue.edit(desired_capacity=2), force_replace=True, **options)
    assert (outcome.failed, blue.desired) == (False, 20)


def test_the_plan_sees_the_live_size_even_without_a_refresh(blue):
    blue.apply()
    blue.settle_at(40)
    plan = blue.driver.plan(blue.edit(name_prefix="green-", max_size=30), refresh=False)
    assert plan.summaries == ["Maximum is too small"]


@pytest.mark.parametrize("route", ["name", "-replace", "taint"])
def test_a_removed_attachment_is_not_inherited_and_other_peoples_are(blue, sandbox, route):
    a, b, theirs = map(sandbox.target_group, ("a", "b", "theirs"))
    blue.apply(target_group_arns=[a])
    blue.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[theirs])
    old = blue.name
    outcome = replace_by(route, blue, target_group_arns=[b])
    if route == "-replace":
        # Terraform shows only the warnings of the update that it plans first, and that has none.
        assert outcome.problems == []
    else:
        assert f"It inherits {theirs}. It does not inherit {a}." in outcome.text
    assert list(sizes(sandbox)) == [blue.name] != [old]
    assert sorted(blue.group["TargetGroupARNs"]) == [b, theirs]


def test_a_new_key_that_lists_no_attachment_keeps_the_traffic(blue, sandbox):
    target, green = sandbox.target_group(), Fleet(sandbox)
    blue.apply(target_group_arns=[target])
    green.apply(name="green", policy=LINEAGE)
    assert green.group["TargetGroupARNs"] == [target]
    assert blue.plan(name_prefix="green-", target_group_arns=None).summaries == [LOST]


def test_a_member_from_the_first_release_loses_no_edit_and_gets_its_mark(blue, sandbox):
    a, b = map(sandbox.target_group, "ab")
    blue.apply(target_group_arns=[a])
    blue.untag_by_hand(marks.MEMBER)
    assert blue.is_settled()
    before = blue.config
    assert blue.plan(name_prefix="green-", target_group_arns=[b]).summaries == [LOST]
    blue.config = before
    blue.apply(default_cooldown=9)
    assert not replace(blue, name_prefix="green-", target_group_arns=[b]).failed
    assert blue.group["TargetGroupARNs"] == [b]


def test_the_mark_goes_with_the_lineage(blue):
    blue.apply(policy={})
    assert blue.tags == {}


@pytest.mark.parametrize("route", ["name", "-replace", "taint"])
@pytest.mark.parametrize(("before", "after"), [(None, 16), (16, None)])
def test_weights_on_one_side_only_are_refused_in_the_plan(fleet, route, before, after):
    fleet.edit(LINEAGE, name=None, name_prefix="blue-", desired_capacity=32)
    fleet.apply(**weighted(fleet, before))
    fleet.sandbox.calls.clear()
    assert (
        "Different capacity units" in replace_by(route, fleet, **weighted(fleet, after)).summaries
    )
    assert fleet.sandbox.writes() == []


def test_a_drain_that_is_not_known_yet_is_refused(blue):
    plan = blue.plan(name_prefix="green-", policy={**LINEAGE, "drain": UNKNOWN})
    assert plan.summaries == ["Policy not known yet"]


def test_a_drain_that_the_mark_cannot_hold_is_refused(blue):
    assert blue.plan(name_prefix="b-", policy={**LINEAGE, "drain": "x" * 250}).summaries == [LOST]


def marked(value):
    return Group({"arn": "arn", "tag": [{"key": marks.MEMBER, "value": value}]})


def test_the_stored_mark_still_opens():
    sample = '{"v":1,"size":4,"attached":"ca97811","drain":"eks:p","drains_destroy":true}'
    member = membership.read(marked(sample))
    assert (member.size, member.declares("a"), member.declares("b")) == (4, True, False)
    assert membership.drain_for_predecessors(marked(sample)) == "eks:p"


@pytest.mark.parametrize(
    "value", ["", "[]", "7", '{"v":2,"size":4}', '{"v":1,"size":"4"}', json.dumps({"v": 1, "x": 1})]
)
def test_a_mark_that_is_damaged_or_newer_counts_as_none(value):
    assert membership.read(marked(value)) is None
