"""Whatever is not a whole, successful plan is refused, and never found free of danger."""

import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devtools.plans import (
    CREATE,
    CREATE_FIRST,
    DELETE,
    NODE_TAGS,
    UPDATE,
    WEB,
    Draft,
    group,
    new_group,
)
from fleetkeel.core.problems import Refusal
from fleetkeel.core.review import document, reading
from fleetkeel.core.review.assessment import assess
from fleetkeel.core.review.live import Live
from fleetkeel.core.values import UNKNOWN
from tests.core.review.reviewing import DRAINED, GROUP, edited, review, verdict
from tests.core.review.test_node_groups import node_group
from tests.core.review.test_removals import swap

CUT = edited(group("w", 45), desired_capacity=3).shown()
EVENT = '{"@level":"info","@message":"Terraform 1.15.5","type":"version"}\n'


def reviewed(raw):
    return assess(reading.read(document.decode(raw)), Live())


def encoded(value):
    return json.dumps(value).encode()


def with_change(**members):
    plan = copy.deepcopy(CUT)
    plan["resource_changes"][0]["change"] |= members
    return encoded(plan)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_encodings_and_line_ends_make_no_difference(encoding):
    text = json.dumps(CUT, indent=1).replace("\n", "\r\n")
    assert verdict(reviewed(text.encode(encoding))) == (["scale-in"], [])


DEEP = json.loads("[" * 200 + "]" * 200)
REFUSED = {
    "empty": (b" \n", "It is empty"),
    "binary": (b"\xff\xfe\xfd", "neither a saved plan nor JSON"),
    "printed": (b"Terraform will perform the following actions:", "printed plan"),
    "array": (b"[]", "not an object"),
    "other JSON": (b'{"name": "x"}', "no format_version"),
    "validation": (b'{"format_version": "1.0", "valid": true}', "no planned_values"),
    "state file": (b'{"version": 4, "serial": 1, "resources": []}', "It is a state"),
    "shown state": (encoded(CUT["prior_state"]), "It is a state"),
    "empty state": (b'{"format_version": "1.0"}', "It is a state"),
    "events": (EVENT.encode() * 2, "stream of events"),
    "one event": (EVENT.encode(), "stream of events"),
    "truncated": (encoded(CUT)[:-50], "cut short"),
    "two plans": (encoded(CUT) * 2, "several plans"),
    "errored": (encoded(CUT | {"errored": True}), "Planning stopped with an error"),
    "newer": (encoded(CUT | {"format_version": "2.0"}), "Upgrade Fleetkeel"),
    "older": (encoded(CUT | {"format_version": "0.2"}), "Upgrade Terraform"),
    "no version": (encoded(CUT | {"format_version": 1}), "not a version"),
    "new action": (with_change(actions=["melt"]), "does not know"),
    "runaway": (b'{"a":' * 100_000, "nested more than"),
    "deep value": (with_change(after={"tag": DEEP}), "nested more than"),
    "wrong type": (with_change(after={"max_size": "many"}), "The max_size of"),
    "no values": (with_change(before=None), "The change to"),
    "wrong list": (encoded(CUT | {"resource_changes": {"a": 1}}), "resource_changes"),
}


@pytest.mark.parametrize(("raw", "reason"), REFUSED.values(), ids=REFUSED)
def test_what_is_refused(raw, reason):
    with pytest.raises(Refusal, match=reason):
        reviewed(raw)


@pytest.mark.parametrize(
    ("members", "gap"), [({"complete": False}, "targeted"), ({"format_version": "1.9"}, "1.9")]
)
def test_what_a_plan_leaves_out_is_said(members, gap):
    report = reviewed(encoded(CUT | members))
    assert (gap in report.not_checked[0], verdict(report)[0]) == (True, ["scale-in"])


def varied():
    draft, old = swap(DRAINED), group("w", 20, {}, tag=NODE_TAGS, target_group_arns=[WEB])
    refresh = [{"strategy": "Rolling", "triggers": ["tag"], "preferences": [{}]}]
    edits = {"tag": [], "max_size": 5, "instance_refresh": refresh, "target_group_arns": []}
    draft.add(GROUP, UPDATE, old, old | edits, sensitive={"tag": [{"value": True}]})
    draft.add(f"{GROUP}2", CREATE_FIRST, group("x", 9, tag=NODE_TAGS), new_group("x", 1))
    draft.add("aws_eks_node_group.a", UPDATE, node_group(9), node_group(3))
    draft.add("aws_eks_node_group.b", DELETE, node_group(9))
    return json.loads(json.dumps(draft.shown() | {"planned_values": {}}))


def places(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if inner:
            yield (*path, key)
        if inner and isinstance(inner, dict | list):
            yield from places(inner, (*path, key))


VARIED = varied()
STRANGE = [None, True, -1, 1.5, "", "x", [], [None], ["x"], [{}], [[]], {}, {"x": None}]


@settings(max_examples=100)
@given(st.sampled_from(list(places(VARIED))), st.sampled_from(STRANGE))
def test_no_damage_ends_in_a_traceback(path, value):
    holder = plan = json.loads(json.dumps(VARIED))
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    with suppress(Refusal):
        assert verdict(reviewed(encoded(plan)))[0]


def test_a_new_resource_with_every_value_unknown_is_reviewed():
    unknown = dict.fromkeys(("id", "role", "policy_arn"), UNKNOWN)
    draft = Draft().add("aws_iam_role_policy_attachment.new", CREATE, None, unknown)
    assert draft.changes[0]["change"]["after"] == {}
    assert review(draft).outcomes == ()


@pytest.mark.parametrize(
    ("actions", "before", "after"), [(DELETE, None, None), (UPDATE, None, 1), (UPDATE, 45, None)]
)
def test_a_null_size_is_not_checked(actions, before, after):
    sides = [group("w", 45) | {"desired_capacity": size} for size in (before, after)]
    draft = Draft().add(GROUP, actions, sides[0], sides[1] if actions == UPDATE else None)
    assert f"null for the size of `{GROUP}`" in " ".join(review(draft).not_checked)


def test_a_live_read_makes_up_for_a_null_size():
    draft = Draft().add(GROUP, DELETE, group("w", 45) | {"desired_capacity": None})
    report = review(draft, group("w", 45))
    assert (report.not_checked, report.outcomes[0].size.now) == ((), 45)
