import pytest

from devtools.plans import (
    CREATE,
    CREATE_FIRST,
    DELETE,
    DELETE_FIRST,
    NODE_TAGS,
    UPDATE,
    WEB,
    Draft,
    group,
    new_group,
)
from fleetkeel.core.rules.sizing import Sizes
from fleetkeel.core.values import UNKNOWN
from tests.core.review.reviewing import GROUP, review, verdict

ADDRESS = 'aws_eks_node_group.n["blue"]'
NAMED = {"arn": "arn", "cluster_name": "prod", "node_group_name": "blue"}


def node_group(size, most=50, **more):
    scaling = {"min_size": 0, "max_size": most, "desired_size": size}
    return {**NAMED, "version": "1.34", "scaling_config": [scaling], **more}


@pytest.mark.parametrize(
    ("actions", "after", "size", "expected"),
    [
        (UPDATE, node_group(30), 30, ([], [])),
        (UPDATE, node_group(19), 19, ([], ["scale-in"])),
        (UPDATE, node_group(3), 3, (["scale-in"], [])),
        (UPDATE, node_group(UNKNOWN), None, (["size-unknown"], [])),
        (UPDATE, node_group(20, version="1.35"), 20, ([], [])),
        (UPDATE, node_group(20, version="1.35", force_update_version=True), 20, ([], ["no-drain"])),
        (DELETE, None, 0, (["no-successor"], [])),
        (CREATE_FIRST, node_group(20), 20, ([], ["no-drain"])),
        (CREATE_FIRST, node_group(3), 3, (["small-successor"], ["no-drain"])),
        (DELETE_FIRST, node_group(20), 20, (["nothing-waits"], ["no-drain"])),
    ],
)
def test_a_node_group_of_twenty(actions, after, size, expected):
    report = review(Draft().add(ADDRESS, actions, node_group(20), after))
    assert (report.outcomes[0].size.after, verdict(report)) == (size, expected)


def test_a_swapped_key():
    draft = Draft().add(ADDRESS, DELETE, node_group(20))
    draft.add('aws_eks_node_group.n["green"]', CREATE, None, node_group(3))
    assert verdict(review(draft))[0] == ["nothing-waits", "small-successor"]


def test_raising_the_maximum_also_sends_a_stale_size():
    draft = Draft().add(ADDRESS, UPDATE, node_group(20), node_group(20, most=60))
    assert verdict(review(draft, node_groups={"arn": Sizes(0, 50, 45)})) == (["scale-in"], [])


def test_fleetkeels_size_resource():
    before = {**NAMED, "min_size": 1, "max_size": 50, "desired_size": 3, "live_capacity": 45}
    address = "fleetkeel_eks_node_group_size.n"
    cut = Draft().add(address, UPDATE, before, before | {"max_size": 9, "live_capacity": 9})
    assert verdict(review(cut)) == (["scale-in"], [])
    (released,) = review(Draft().add(address, DELETE, before)).outcomes
    assert (released.size.after, released.findings) == (45, ())


@pytest.mark.parametrize(
    ("old", "new", "successor", "dangers"),
    [
        ({}, node_group(3), ADDRESS, ["no-drain", "nothing-waits", "small-successor"]),
        ({"policy": {}}, node_group(20), ADDRESS, ["nothing-waits"]),
        (
            {"policy": {}, "target_group_arns": [WEB]},
            node_group(20),
            ADDRESS,
            ["attachment-lost", "nothing-waits"],
        ),
        (
            {"policy": {}, "desired_capacity_type": "vcpu"},
            node_group(20),
            ADDRESS,
            ["nothing-waits", "size-unknown"],
        ),
        ({"policy": {}}, node_group(20, cluster_name="staging"), None, ["no-successor"]),
        ({"policy": {}}, node_group(20, region="eu-west-1"), None, ["no-successor"]),
        ({"policy": {"lineage": "workers"}}, node_group(20), None, ["no-successor"]),
    ],
)
def test_a_group_of_twenty_is_swapped_for_a_node_group(old, new, successor, dangers):
    draft = Draft().add(GROUP, DELETE, group("w", 20, tag=NODE_TAGS, **old))
    report = review(draft.add(ADDRESS, CREATE, None, new | {"arn": UNKNOWN}))
    assert (report.outcomes[0].successor, verdict(report)[0]) == (successor, dangers)


@pytest.mark.parametrize(
    ("tags", "successor", "dangers"),
    [(NODE_TAGS, GROUP, ["nothing-waits", "small-successor"]), ([], None, ["no-successor"])],
)
def test_a_node_group_is_swapped_for_a_group(tags, successor, dangers):
    draft = Draft().add(ADDRESS, DELETE, node_group(20))
    report = review(draft.add(GROUP, CREATE, None, new_group("w", 3, tag=tags)))
    assert (report.outcomes[0].successor, verdict(report)[0]) == (successor, dangers)


SIZE = "fleetkeel_eks_node_group_size.n"
FOLLOWING = {
    **NAMED,
    "min_size": 1,
    "max_size": 50,
    "desired_size": 3,
    "live_capacity": 20,
    "node_group_arn": "arn",
    "node_group_creates_first": True,
    "effective_policy": {"drain": "eks:prod"},
}
UNDRAINED = {"effective_policy": {"drain": "eks:prod", "drain_on": ""}}


@pytest.mark.parametrize(
    ("edit", "size", "drain", "expected"),
    [
        ({}, 20, "eks:prod", ([], [])),
        (UNDRAINED, 20, None, ([], ["no-drain"])),
        ({"node_group_arn": None}, 3, None, (["small-successor"], ["no-drain"])),
    ],
)
def test_a_replacement_that_the_size_resource_hands_over(edit, size, drain, expected):
    unknown = dict.fromkeys(("arn", "node_group_name", "node_group_arn", "live_capacity"), UNKNOWN)
    draft = Draft().add(ADDRESS, CREATE_FIRST, node_group(20), node_group(3))
    report = review(draft.add(SIZE, UPDATE, FOLLOWING, FOLLOWING | unknown | edit))
    (old,) = (each for each in report.outcomes if each.resource.address == ADDRESS)
    assert (old.size.after, old.drain, verdict(report)) == (size, drain, expected)


@pytest.mark.parametrize(
    ("edit", "expected"), [({}, ([], ["scale-in"])), (UNDRAINED, (["scale-in"], []))]
)
def test_a_cut_is_no_danger_if_it_is_drained(edit, expected):
    after = FOLLOWING | {"max_size": 9, "live_capacity": 9} | edit
    assert verdict(review(Draft().add(SIZE, UPDATE, FOLLOWING, after))) == expected
