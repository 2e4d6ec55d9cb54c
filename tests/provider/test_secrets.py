"""A provider is never told what is sensitive, so it repeats no text from the configuration."""

import pytest

from tests.provider.fleet import LINEAGE, Fleet, launch_hook, tag

SECRET = "hunter2"
COMPUTED = ("tags_all", "effective_policy", "drift", "foreign_entries")
ENTRIES = {
    "tag": [tag(f"{SECRET}-key", f"{SECRET}-value")],
    "initial_lifecycle_hook": [launch_hook(f"{SECRET}-hook", default_result="CONTINUE")],
}


def printed(plan):
    """All but the arguments, which Terraform hides by itself."""
    states = [each for each in (plan.prior, plan.planned) if each]
    return plan.text + repr([each[name] for each in states for name in COMPUTED])


def test_a_repair_names_no_declared_entry(fleet):
    fleet.configure(default_tags=[{"tags": {f"{SECRET}-default": SECRET}}])
    fleet.apply(**ENTRIES, desired_capacity=1, wait_for_capacity_timeout="0")
    fleet.by_hand("DeleteLifecycleHook", LifecycleHookName=f"{SECRET}-hook")
    fleet.untag_by_hand(f"{SECRET}-default")
    plan = fleet.plan()
    assert plan.prior["drift"] == [
        "a launch hook is missing",
        "a default tag is missing or differs",
    ]
    assert SECRET not in printed(plan)


def test_an_adoption_counts_the_declared_entries_that_differ(fleet, sandbox):
    Fleet(sandbox).apply()
    fleet.driver.import_("workers")
    plan = fleet.plan(**ENTRIES)
    assert "1 tag is not as declared" in plan.text
    assert SECRET not in printed(plan)


def test_an_invalid_policy_tag_is_not_quoted(fleet):
    plan = fleet.plan(tag=[tag("fleetkeel:prevent_destroy", SECRET)])
    assert (plan.summaries, SECRET in plan.text) == (["Invalid policy"], False)


@pytest.mark.parametrize("route", ["replacement", "new member", "destroy"])
def test_no_plan_quotes_the_policys_text(fleet, sandbox, route):
    policy = {"lineage": SECRET, "drain": f"eks:{SECRET}", "ignore_changes": [f"tag:{SECRET}"]}
    fleet.apply(name=None, name_prefix="blue-", policy=policy)
    plan = {
        "replacement": lambda: fleet.plan(name_prefix="green-"),
        "new member": lambda: Fleet(sandbox).plan(name="green", policy=policy),
        "destroy": lambda: fleet.driver.plan(None),
    }[route]()
    assert plan.problems
    assert SECRET not in printed(plan)


def test_an_edit_of_the_default_tags_is_announced_and_applied(fleet):
    fleet.configure(default_tags=[{"tags": {"a": "1", "b": "1"}}])
    fleet.apply()
    fleet.configure(default_tags=[{"tags": {"a": SECRET}}])
    plan = fleet.plan()
    assert "sets 1 and removes 1 of the provider's default_tags" in plan.text
    assert SECRET not in printed(plan)
    fleet.apply()
    assert (fleet.tags, fleet.is_settled()) == ({"a": SECRET}, True)


def test_a_default_tag_that_the_group_has_already_becomes_ours(fleet):
    fleet.apply()
    fleet.tag_by_hand("a", "1")
    fleet.configure(default_tags=[{"tags": {"a": "1"}}])
    fleet.apply()
    fleet.configure()
    fleet.apply()
    assert fleet.tags == {}


def test_an_edit_of_a_hidden_setting_in_the_providers_block_is_announced_and_applied(fleet):
    fleet.configure(policy=[{"drain": "eks:one"}])
    fleet.apply()
    fleet.configure(policy=[{"drain": "eks:two"}])
    plan = fleet.plan()
    assert (plan.action, plan.summaries) == ("update", ["The policy will change"])
    fleet.apply()
    assert fleet.is_settled()


@pytest.mark.parametrize("place", ["block", "tag", "provider"])
def test_a_state_that_has_lost_its_private_part_still_knows_its_lineage(fleet, sandbox, place):
    if place == "provider":
        fleet.configure(policy=[LINEAGE])
    edits = {"block": {"policy": LINEAGE}, "tag": {"tag": [tag("fleetkeel:lineage", "pool")]}}
    fleet.apply(**edits.get(place, {}))
    Fleet(sandbox).apply(name="green", policy=LINEAGE)
    fleet.settle_at(7)
    fleet.driver.private = b""
    assert not fleet.driver.destroy().failed
    assert sandbox.group("green")["DesiredCapacity"] == 7
