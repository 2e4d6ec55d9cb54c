"""The five stories. That hashicorp/aws fails them here as its users report also checks the
sandbox, with a client that we did not write."""

import pytest

from devtools.conformance import outcomes, stories
from devtools.conformance.stack import AWS, FLEETKEEL

pytestmark = pytest.mark.conformance

_RACE = ('Times out: "want exactly 44 ... have 45"', "Succeeds at 45")
EXPECTED = {
    "variable": ('Error: "Invalid expression"', "Each group follows its own"),
    "attachment": ("Attached, detached, attached", "Stays attached"),
    "foreign_tag": ("Removed", "Kept"),
    "suspension": ("Resumed", "Kept"),
    "default_tags": ("Not sent", "Reach the group"),
    "first_launches": ("3 of 3 instances launch with both hooks",) * 2,
    "hook_edit": ("The whole group is replaced", "Updated in place"),
    "hook_repair": ("Not noticed", "Put back"),
    "race": _RACE,
    "patient_race": _RACE,
    "late_move": _RACE,
    "clamp": (
        'Times out: "want exactly 45 ... have 20"; the plan hides the cut',
        "Succeeds at 20; the plan shows 45 -> 20",
    ),
    "one_failure": (
        "Fails with AWS's reason",
        "Fails with AWS's reason, and names `ignore_failed_scaling_activities`",
    ),
    "no_capacity": ("Times out without AWS's reason", "Times out with AWS's reason"),
    "untouched": ("Goes to 3", "Stays at 45; nothing is planned"),
    "edited": ("Stays at 45; nothing is planned", "Goes to 50"),
    "replaced": ("The new group has 3", "The new group has 45"),
}


@pytest.fixture(scope="session")
def told(cli, tmp_path_factory):
    home = tmp_path_factory.mktemp("stories")
    return [stories.tell(home, cli, provider) for provider in (AWS, FLEETKEEL)]


@pytest.mark.parametrize("row", outcomes.ROWS)
def test_each_provider_does_what_the_comparison_says(told, row):
    assert tuple(map(outcomes.ROWS[row].outcome, told)) == EXPECTED[row]


def test_both_create_a_hooked_group_empty_and_size_it_once_the_hooks_exist(told):
    for each in told:
        calls = [c for c in each.first.writes if c.params.get("AutoScalingGroupName") == "hooked"]
        assert [(call.action, call.params.get("MinSize")) for call in calls] == [
            ("CreateAutoScalingGroup", 0),
            ("PutLifecycleHook", None),
            ("PutLifecycleHook", None),
            ("UpdateAutoScalingGroup", 3),
        ]


def test_the_table_has_a_line_of_three_cells_for_each_row(told):
    lines = outcomes.table(*told).splitlines()
    assert [line.count("|") for line in lines] == [4] * (len(EXPECTED) + 2)
    assert "| Editing a hook | The whole group is replaced | Updated in place |" in lines
