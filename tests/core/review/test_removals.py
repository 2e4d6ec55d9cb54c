"""Groups that are destroyed or replaced."""

import pytest

from devtools.plans import (
    CREATE,
    CREATE_FIRST,
    DELETE,
    DELETE_FIRST,
    KEEP,
    NODE_TAGS,
    UPDATE,
    WEB,
    Draft,
    add_node_module,
    group,
    new_group,
    tag,
)
from fleetkeel.core.model.group import Group
from fleetkeel.core.values import UNKNOWN
from tests.core.review.reviewing import DRAINED, GROUP, TERMINATION_HOOK, blamed, review, verdict

NEIGHBOURS = [
    "aws_autoscaling_attachment",
    "aws_eks_access_entry",
    "aws_iam_role_policy",
    "aws_vpc_security_group_ingress_rule",
]
WEIGHTED = [{"launch_template": [{"override": [{"instance_type": "a", "weighted_capacity": "8"}]}]}]
LINEAGE = {"lineage": "workers"}
BLUE, GREEN = f'{GROUP}["blue"]', f'{GROUP}["green"]'


def blue(policy, **more):
    return group("blue", 20, policy, tag=NODE_TAGS, target_group_arns=[WEB], **more)


def swap(policy, *, is_arranged=False, old=None, **new):
    draft = add_node_module(Draft(), "blue", DELETE, old or blue(policy), is_arranged=is_arranged)
    return add_node_module(
        draft, "green", CREATE, new_group("green", 3, policy, **{"tag": NODE_TAGS, **new})
    )


@pytest.mark.parametrize("saved", [True, False])
def test_a_key_swapped_under_hashicorp(saved):
    report = review(swap(None), saved=saved)
    others = ["no-drain", "nothing-waits", "small-successor"]
    assert verdict(report) == (["destroyed-early"] * 4 + others, [])
    assert blamed(report) == NEIGHBOURS
    old, new = report.outcomes
    assert (old.size.now, old.size.after, old.successor) == (20, 3, new.resource.address)


def test_a_lineage_alone_does_not_keep_the_neighbours():
    report = review(swap(DRAINED))
    assert (verdict(report), blamed(report)) == ((["destroyed-early"] * 4, []), NEIGHBOURS)


def test_a_key_swapped_after_adoption():
    report = review(swap(DRAINED, is_arranged=True))
    old, new = report.outcomes
    assert (verdict(report), old.drain, old.size.after, new.size.after) == (
        ([], []),
        "eks:prod",
        20,
        20,
    )


@pytest.mark.parametrize(
    ("outlived_by", "expected"),
    [(None, (["order-unknown"], [])), (["set"], ([], ["order-unknown"]))],
)
def test_json_does_not_show_whether_an_attachment_waits(outlived_by, expected):
    draft = swap(DRAINED, is_arranged=True, old=blue(DRAINED, outlived_by=outlived_by))
    assert verdict(review(draft, saved=False)) == expected


@pytest.mark.parametrize(
    ("policy", "new", "dangers"),
    [
        (LINEAGE, {}, []),
        (LINEAGE | {"drain_on": []}, {}, ["no-drain"]),
        (DRAINED, {"max_size": 10}, ["small-successor"]),
        (DRAINED, {"max_size": UNKNOWN}, ["size-unknown"]),
        (DRAINED, {"desired_capacity_type": "vcpu"}, ["size-unknown"]),
        (DRAINED, {"mixed_instances_policy": WEIGHTED}, ["size-unknown"]),
        (DRAINED, {"wait_for_capacity_timeout": "0"}, ["destroyed-early"]),
        (DRAINED, {"tag": [tag("kubernetes.io/cluster/staging")]}, ["no-successor"]),
        (DRAINED, {"region": "eu-west-1"}, ["no-successor"]),
    ],
)
def test_what_spoils_an_adopted_swap(policy, new, dangers):
    assert verdict(review(swap(policy, is_arranged=True, **new)))[0] == dangers


def test_a_lineage_is_seen_although_another_setting_is_unknown():
    tags = [*NODE_TAGS, tag("fleetkeel:lineage", "workers"), tag("fleetkeel:timeout", UNKNOWN)]
    draft = swap(DRAINED, is_arranged=True, effective_policy=UNKNOWN, tag=tags)
    assert verdict(review(draft)) == ([], [])


@pytest.mark.parametrize(("size", "dangers"), [(20, []), (2, ["destroyed-early"])])
def test_the_second_of_two_applies(size, dangers):
    draft = add_node_module(Draft(), "blue", DELETE, blue(DRAINED), is_arranged=True)
    green = group("green", size, DRAINED, tag=NODE_TAGS, target_group_arns=[WEB])
    assert verdict(review(add_node_module(draft, "green", KEEP, green), saved=False)) == (
        dangers,
        [],
    )


def test_a_successor_that_grows_in_the_same_apply_is_not_waited_for():
    green = group("green", 1, target_group_arns=[WEB])
    draft = Draft().add(BLUE, DELETE, group("blue", 20, target_group_arns=[WEB]))
    draft.add(GREEN, UPDATE, green, green | {"desired_capacity": 20})
    assert verdict(review(draft))[0] == ["small-successor", "traffic-gap"]


def test_the_first_of_two_applies_inherits():
    draft = (
        Draft().add(BLUE, KEEP, blue(DRAINED)).add(GREEN, CREATE, None, new_group("g", 3, DRAINED))
    )
    (outcome,) = review(draft).outcomes
    assert (outcome.size.after, outcome.findings) == (20, ())


def test_another_pool_in_the_target_group_does_not_excuse_an_early_detach():
    draft = swap(DRAINED).add(f"{GROUP}2", KEEP, group("other", 50, target_group_arns=[WEB]))
    assert "aws_autoscaling_attachment" in blamed(review(draft))


@pytest.mark.parametrize("policy", [None, DRAINED])
def test_a_group_removed_with_no_successor(policy):
    draft = add_node_module(Draft(), "blue", DELETE, blue(policy), is_arranged=True)
    report = review(add_node_module(draft, "gpu", KEEP, group("gpu", 0, tag=NODE_TAGS)))
    assert "no-successor" in verdict(report)[0]
    assert (report.outcomes[0].size.after, report.outcomes[0].lost.attachments) == (0, (WEB,))


def test_an_empty_group_may_go_unless_it_has_grown_since():
    empty = group("blue", 0, tag=NODE_TAGS)
    draft = add_node_module(Draft(), "blue", DELETE, empty)
    assert verdict(review(draft)) == ([], [])
    grown = review(draft, empty | {"desired_capacity": 9})
    assert verdict(grown) == (["no-drain", "no-successor"], ["stale-plan"])


def test_a_forgotten_group_goes_on_running():
    (outcome,) = review(Draft().add(GROUP, ["forget"], blue(None))).outcomes
    assert (outcome.size.after, outcome.instances, outcome.findings) == (20, "kept", ())


def test_a_successor_in_another_configuration_is_found_in_aws():
    draft = Draft().add(GROUP, DELETE, group("blue", 20, LINEAGE))
    member = Group(group("far", 1, tag=[tag("fleetkeel:lineage", "workers")]))
    report = review(draft, members=[member])
    assert (report.outcomes[0].successor, verdict(report)) == ("far", ([], []))


SERVING = {"target_group_arns": [WEB], "wait_for_elb_capacity": 20}


@pytest.mark.parametrize(
    ("actions", "new", "dangers"),
    [
        (CREATE_FIRST, SERVING, []),
        (DELETE_FIRST, SERVING, ["nothing-waits"]),
        (CREATE_FIRST, SERVING | {"wait_for_capacity_timeout": "0s"}, ["nothing-waits"]),
        (CREATE_FIRST, SERVING | {"desired_capacity": 3}, ["small-successor"]),
        (CREATE_FIRST, SERVING | {"desired_capacity": UNKNOWN}, ["small-successor"]),
        (CREATE_FIRST, {"target_group_arns": [WEB]}, ["traffic-gap"]),
        (CREATE_FIRST, {}, ["attachment-lost"]),
    ],
)
def test_a_replacement_by_hashicorp(actions, new, dangers):
    before = group("w", 20, target_group_arns=[WEB])
    draft = Draft().add(GROUP, actions, before, new_group("w", 20, **new))
    assert verdict(review(draft, saved=False)) == (dangers, [])


@pytest.mark.parametrize(
    ("actions", "new", "dangers"),
    [
        (CREATE_FIRST, {}, []),
        (DELETE_FIRST, {}, ["apply-fails"]),
        (CREATE_FIRST, {"target_group_arns": ["another"]}, ["attachment-lost"]),
    ],
)
def test_a_replacement_within_a_lineage(actions, new, dangers):
    before = group("w", 20, LINEAGE, target_group_arns=[WEB])
    draft = Draft().add(GROUP, actions, before, new_group("w", 3, LINEAGE, **new))
    assert verdict(review(draft, saved=False)) == (dangers, [])


@pytest.mark.parametrize(
    ("first", "saved", "expected"),
    [
        (True, True, ([], [])),
        (False, True, (["apply-fails"], [])),
        (True, False, ([], ["order-unknown"])),
    ],
)
def test_an_edit_to_a_shared_template_can_hold_the_successor_up(first, saved, expected):
    draft = Draft().add(
        BLUE, DELETE, group("b", 20, LINEAGE), on=["aws_launch_template.t"], first=first
    )
    draft.add(GREEN, CREATE, None, new_group("g", 3, LINEAGE))
    draft.add("aws_launch_template.t", UPDATE, {"id": "lt-b"}, {"id": "lt-b"})
    assert verdict(review(draft, saved=saved)) == expected


def test_what_others_put_on_a_replaced_group_is_lost():
    before = group("w", 20)
    others = {"tag": [tag("backup"), tag("aws:own")], "load_balancers": ["classic"]}
    live = before | others | {"initial_lifecycle_hook": [TERMINATION_HOOK]}
    report = review(Draft().add(GROUP, CREATE_FIRST, before, new_group("w", 20)), live)
    lost = report.outcomes[0].lost
    assert (lost.attachments, lost.tags, lost.hooks) == (("classic",), ("backup",), ("drain",))
    assert verdict(report) == (["attachment-lost"], ["hooks-lost", "tags-lost"])


def test_a_tag_resource_that_follows_the_group_is_not_lost():
    draft = Draft().add(GROUP, CREATE_FIRST, group("w", 20, tag=[tag("a")]), new_group("w", 20))
    old = {"autoscaling_group_name": "w", "tag": [tag("a")]}
    draft.add(
        "aws_autoscaling_group_tag.t", DELETE_FIRST, old, old | {"autoscaling_group_name": UNKNOWN}
    )
    assert verdict(review(draft)) == ([], [])


def test_a_hook_resource_goes_before_its_group_and_so_drains_nothing():
    draft = Draft().add(
        GROUP, CREATE_FIRST, group("w", 20, tag=NODE_TAGS), new_group("w", 20, tag=NODE_TAGS)
    )
    hook = TERMINATION_HOOK | {"autoscaling_group_name": "w"}
    again = hook | {"autoscaling_group_name": UNKNOWN}
    draft.add("aws_autoscaling_lifecycle_hook.h", DELETE_FIRST, hook, again, on=[GROUP])
    assert verdict(review(draft)) == (["destroyed-early", "no-drain"], [])


def test_a_traffic_source_attachment_counts_like_any_other():
    draft = Draft().add(BLUE, DELETE, group("blue", 20, LINEAGE))
    draft.add(GREEN, CREATE, None, new_group("green", 3, LINEAGE))
    body = {
        "autoscaling_group_name": "blue",
        "traffic_source": [{"identifier": WEB, "type": "elbv2"}],
    }
    draft.add("aws_autoscaling_traffic_source_attachment.t", DELETE, body, on=[GROUP])
    assert blamed(review(draft)) == ["aws_autoscaling_traffic_source_attachment"]


def test_a_profile_or_template_that_the_group_does_not_depend_on():
    draft = Draft().add(GROUP, CREATE_FIRST, group("w", 20), new_group("w", 20))
    draft.add(
        "aws_launch_template.t", DELETE, {"id": "lt-w", "iam_instance_profile": [{"name": "p"}]}
    )
    draft.add("aws_iam_instance_profile.p", DELETE, {"name": "p", "role": "r"})
    assert blamed(review(draft)) == ["aws_iam_instance_profile", "aws_launch_template"]


def test_the_module_stands_in_for_a_template_that_is_not_in_the_plan():
    draft = Draft().add(f'module.n["a"].{GROUP}', DELETE, group("a", 20, DRAINED))
    draft.add(f'module.n["b"].{GROUP}', CREATE, None, new_group("b", 3, DRAINED))
    for key in "az":
        draft.add(f'module.n["{key}"].aws_eks_access_entry.e', DELETE, {"principal_arn": key})
    (finding,) = review(draft).outcomes[0].findings
    assert finding.resources == ('module.n["a"].aws_eks_access_entry.e',)


def test_a_deposed_group_and_a_tainted_one_give_way_to_a_third():
    draft = Draft().add(GROUP, CREATE_FIRST, group("b", 60, LINEAGE), new_group("c", 3, LINEAGE))
    report = review(draft.add(GROUP, DELETE, group("a", 60, LINEAGE), deposed="00000001"))
    assert (verdict(report), [each.size.after for each in report.outcomes]) == (([], []), [60, 60])


def test_two_groups_that_become_one_are_added_up():
    draft = Draft().add(GREEN, CREATE, None, new_group("g", 6))
    for key in "ab":
        draft.add(f'{GROUP}["{key}"]', DELETE, group(key, 6))
    assert verdict(review(draft))[0].count("small-successor") == 2


def test_each_of_several_swapped_keys_gets_a_successor_of_its_own():
    draft = Draft()
    for key in "ab":
        draft.add(f'{GROUP}["{key}1"]', DELETE, group(key, 6))
        draft.add(f'{GROUP}["{key}2"]', CREATE, None, new_group(key, 6))
    assert [each.successor for each in review(draft).outcomes[:2]] == [
        f'{GROUP}["a2"]',
        f'{GROUP}["b2"]',
    ]


def test_ending_ecs_hosts_is_a_danger_that_names_ecs():
    hosts = group("blue", 20, None, tag=[tag("AmazonECSManaged", "")])
    (outcome,) = review(Draft().add(GROUP, DELETE, hosts)).outcomes
    (finding,) = (each for each in outcome.findings if each.kind == "no-drain")
    assert (finding.severity, "ECS hosts" in finding.message) == ("danger", True)


def test_each_zones_group_is_succeeded_by_its_own():
    draft = Draft()
    for zone, size in {"a": 4, "b": 9}.items():
        subnets = {"vpc_zone_identifier": [f"subnet-{zone}"]}
        draft.add(f'{GROUP}["old-{zone}"]', DELETE, group(zone, size, LINEAGE, **subnets))
        draft.add(f'{GROUP}["new-{zone}"]', CREATE, None, new_group(zone, 1, LINEAGE, **subnets))
    old = [each for each in review(draft).outcomes if each.successor]
    assert {each.name: (each.successor, each.size.after) for each in old} == {
        "a": (f'{GROUP}["new-a"]', 4),
        "b": (f'{GROUP}["new-b"]', 9),
    }
