"""Groups that stay."""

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
    tag,
)
from fleetkeel.core.values import UNKNOWN
from tests.core.review.reviewing import (
    DRAINED,
    GROUP,
    TERMINATION_HOOK,
    blamed,
    edited,
    review,
    verdict,
)

REFRESH = [{"strategy": "Rolling", "preferences": [], "triggers": []}]
NEW_VERSION = [{"id": "lt-w", "version": UNKNOWN}]
ATTACHMENT = {"autoscaling_group_name": "w", "lb_target_group_arn": WEB}
ON_GROUP = {"on": [GROUP]}


def sizes(report):
    (outcome,) = report.outcomes
    return outcome.size.now, outcome.size.after


@pytest.mark.parametrize(
    "changes",
    [
        {"desired_capacity": 60},
        {"max_size": 45},
        {"min_size": UNKNOWN},
        {"health_check_grace_period": 60},
        {"launch_template": NEW_VERSION},
        {"tag": [*NODE_TAGS, tag("team")]},
        {"instance_refresh": REFRESH},
        {"target_group_arns": [WEB, "another"]},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_everyday_edits_raise_no_finding(changes):
    before = group("w", 45, tag=NODE_TAGS, target_group_arns=[WEB])
    assert verdict(review(edited(before, **changes))) == ([], [])


def test_a_plan_that_leaves_groups_alone_lists_none():
    draft = add_node_module(Draft(), "blue", KEEP, group("blue", 20, tag=NODE_TAGS))
    report = review(draft.add("aws_s3_bucket.logs", DELETE, {"id": "logs"}))
    assert (report.outcomes, report.untouched, report.not_checked) == ((), 1, ())


@pytest.mark.parametrize(
    ("changes", "after", "expected"),
    [
        ({"desired_capacity": 3}, 3, (["scale-in"], [])),
        ({"max_size": 10}, 10, (["scale-in"], [])),
        ({"desired_capacity": 44}, 44, (["scale-in"], [])),
        ({"desired_capacity": 45}, 45, ([], ["scale-in"])),
        ({"desired_capacity": UNKNOWN}, None, (["size-unknown"], [])),
        ({"max_size": UNKNOWN}, None, (["size-unknown"], [])),
        ({"desired_capacity": 200}, 50, ([], ["apply-fails"])),
        ({"desired_capacity_type": "vcpu"}, 50, (["size-unknown"], [])),
    ],
)
def test_cuts_by_hashicorp(changes, after, expected):
    report = review(edited(group("w", 50), **changes))
    assert (sizes(report), verdict(report)) == ((50, after), expected)


@pytest.mark.parametrize(
    ("policy", "hooks", "after", "expected"),
    [
        ({}, [], 49, ([], ["scale-in"])),
        ({"drain_on": []}, [], 49, (["no-drain"], ["scale-in"])),
        ({"drain_on": []}, [TERMINATION_HOOK], 49, ([], ["no-drain", "scale-in"])),
        (DRAINED, [], 20, ([], ["scale-in"])),
        (DRAINED, [], 0, (["scale-in"], [])),
        (DRAINED | {"drain_on": ["destroy"]}, [], 20, (["no-drain", "scale-in"], [])),
    ],
)
def test_cuts_of_nodes_by_fleetkeel(policy, hooks, after, expected):
    before = group("w", 3, policy, live_capacity=50, tag=NODE_TAGS, initial_lifecycle_hook=hooks)
    report = review(edited(before, max_size=after, live_capacity=after))
    assert (sizes(report), verdict(report)) == ((50, after), expected)


def test_a_cut_within_the_policys_limit_is_meant():
    before = group("w", 50, {"max_scale_in_percent": 50})
    assert verdict(review(edited(before, desired_capacity=30, live_capacity=30))) == (
        [],
        ["scale-in"],
    )


def test_a_raise_in_a_stale_plan_is_a_cut_of_the_live_fleet():
    before = group("w", 3)
    report = review(edited(before, desired_capacity=5), before | {"desired_capacity": 45})
    assert (sizes(report), verdict(report)) == ((45, 5), (["scale-in"], ["stale-plan"]))


def test_fleetkeel_keeps_a_fleet_that_has_grown_since_the_plan():
    before = group("w", 3, {})
    live = before | {"desired_capacity": 45}
    raised = review(edited(before, desired_capacity=5, live_capacity=5), live)
    assert (sizes(raised), verdict(raised)) == ((45, 45), ([], ["stale-plan"]))
    lowered = review(edited(before, desired_capacity=2, live_capacity=2), live)
    assert (sizes(lowered), verdict(lowered)) == ((45, 45), ([], ["apply-fails", "stale-plan"]))


def test_adoption_changes_nothing():
    before = group("w", 45, {}, tag=NODE_TAGS) | {"effective_policy": None}
    after = {"effective_policy": {"drain": "eks:prod"}, "live_capacity": UNKNOWN}
    report = review(edited(before, **after))
    assert (sizes(report), verdict(report)) == ((45, 45), ([], []))


@pytest.mark.parametrize(
    ("policy", "tags", "instances", "expected"),
    [
        (None, [], "refreshed", ([], ["refresh"])),
        (None, [*NODE_TAGS, tag("fleetkeel:drain")], "refreshed", (["no-drain"], ["refresh"])),
        (DRAINED, NODE_TAGS, "rolled", ([], [])),
        (DRAINED | {"drain_on": ["destroy"]}, [], "refreshed", (["no-drain"], ["refresh"])),
    ],
)
def test_a_new_template_version(policy, tags, instances, expected):
    before = group("w", 20, policy, tag=tags, instance_refresh=REFRESH)
    report = review(edited(before, launch_template=NEW_VERSION))
    assert (report.outcomes[0].instances, verdict(report)) == (instances, expected)


def test_a_trigger_starts_a_refresh_and_a_steep_one_is_a_danger():
    steep = [REFRESH[0] | {"triggers": ["tag"], "preferences": [{"min_healthy_percentage": 0}]}]
    report = review(edited(group("w", 20, instance_refresh=steep), tag=[tag("team")]))
    assert verdict(report) == (["refresh"], [])


def test_a_moved_alias_starts_a_refresh_that_no_argument_shows():
    drift = ["launch template lt-w $Latest moved from version 1 to 2"]
    before = group("w", 20, {}, instance_refresh=REFRESH, drift=drift)
    assert review(edited(before, drift=[])).outcomes[0].instances == "refreshed"


def test_other_peoples_tags_and_attachments_are_named():
    before = group("w", 20, tag=[tag("AmazonECSManaged"), tag("ours")], target_group_arns=[WEB])
    report = review(edited(before, tag=[tag("ours", UNKNOWN)], target_group_arns=[]))
    lost = report.outcomes[0].lost
    assert (lost.tags, lost.attachments) == (("AmazonECSManaged",), (WEB,))
    assert verdict(report) == (["attachment-lost"], ["tags-lost"])


def test_leaving_a_target_group_that_goes_or_that_another_group_serves_is_no_danger():
    def detaching():
        return edited(group("w", 20, target_group_arns=[WEB]), target_group_arns=[])

    for draft, is_danger in (
        (detaching().add("aws_lb_target_group.web", DELETE, {"arn": WEB}), False),
        (detaching().add(f"{GROUP}2", KEEP, group("b", 20, target_group_arns=[WEB])), False),
        (detaching().add(f"{GROUP}2", KEEP, group("b", 2, target_group_arns=[WEB])), True),
    ):
        assert verdict(review(draft))[not is_danger] == ["attachment-lost"]


def test_a_tag_resource_that_is_removed_is_named():
    draft = Draft().add(GROUP, KEEP, group("w", 20))
    draft.add(
        "aws_autoscaling_group_tag.t", DELETE, {"autoscaling_group_name": "w", "tag": [tag("a")]}
    )
    assert review(draft).outcomes[0].lost.tags == ("a",)


@pytest.mark.parametrize(("subnets", "warnings"), [("abc", []), ("a", ["zones-lost"])])
def test_subnets(subnets, warnings):
    before = group("w", 20, vpc_zone_identifier=["a", "b"])
    assert verdict(review(edited(before, vpc_zone_identifier=list(subnets)))) == ([], warnings)


def test_hashicorp_would_erase_the_journal_of_a_move():
    before = group("w", 20, tag=[tag("fleetkeel:shift")])
    assert verdict(review(edited(before, tag=[])))[0] == ["move-under-way"]


@pytest.mark.parametrize(
    ("actions", "kind"),
    [(DELETE, "attachment-lost"), (DELETE_FIRST, "create-undone"), (CREATE_FIRST, "create-undone")],
)
def test_an_attachment_of_an_untouched_group(actions, kind):
    draft = Draft().add(GROUP, KEEP, group("w", 20))
    after = None if actions == DELETE else ATTACHMENT
    draft.add("aws_autoscaling_attachment.web", actions, ATTACHMENT, after, **ON_GROUP)
    assert verdict(review(draft)) == ([kind], [])


def test_a_hook_resource_that_is_removed_is_named():
    draft = Draft().add(GROUP, KEEP, group("w", 20))
    hook = TERMINATION_HOOK | {"autoscaling_group_name": "w"}
    report = review(draft.add("aws_autoscaling_lifecycle_hook.h", DELETE, hook, **ON_GROUP))
    assert (report.outcomes[0].lost.hooks, verdict(report)) == (("drain",), ([], ["hooks-lost"]))


@pytest.mark.parametrize(
    ("policy", "actions", "dangers"),
    [
        (None, CREATE_FIRST, []),
        (None, DELETE_FIRST, ["aws_launch_template"]),
        ({}, CREATE_FIRST, ["aws_launch_template"]),
        ({"wait_for_refresh": True}, CREATE_FIRST, []),
        (DRAINED, CREATE_FIRST, []),
    ],
)
def test_a_replaced_template_must_last_until_the_group_has_the_new_one(policy, actions, dangers):
    before = group("w", 20, policy, instance_refresh=REFRESH)
    after = before | {"launch_template": [{"id": UNKNOWN, "version": UNKNOWN}]}
    draft = Draft().add(GROUP, UPDATE, before, after, on=["aws_launch_template.w"])
    draft.add("aws_launch_template.w", actions, {"id": "lt-w"}, {"id": UNKNOWN, "name": "new"})
    assert blamed(review(draft, saved=False)) == dangers


def untouched_nodes():
    return add_node_module(Draft(), "blue", KEEP, group("blue", 20, tag=NODE_TAGS))


POLICY = {"role": "role-blue", "policy_arn": "arn:aws:iam::aws:policy/Nodes"}
ENTRY = {"principal_arn": "arn:aws:iam::1:role/role-blue", "type": "EC2_LINUX"}
POLICY_ATTACHMENT = "aws_iam_role_policy_attachment.p"
INLINE_POLICY, INLINE = "aws_iam_role_policy.p", {"role": "role-blue", "name": "fixed"}


@pytest.mark.parametrize(
    ("address", "actions", "before", "after", "expected"),
    [
        ("aws_eks_access_entry.e", DELETE, ENTRY, None, (["destroyed-early"], [])),
        ("aws_eks_access_entry.e", DELETE_FIRST, ENTRY, ENTRY, (["destroyed-early"], [])),
        ("aws_eks_access_entry.e", DELETE, {"principal_arn": "role/admin"}, None, ([], [])),
        (
            "aws_security_group_rule.r",
            DELETE,
            {"security_group_id": "sg-blue"},
            None,
            ([], ["destroyed-early"]),
        ),
        ("aws_security_group_rule.r", DELETE, {"security_group_id": "sg-db"}, None, ([], [])),
        (POLICY_ATTACHMENT, DELETE, POLICY, None, ([], ["destroyed-early"])),
        (POLICY_ATTACHMENT, CREATE_FIRST, POLICY, POLICY | {"policy_arn": "new"}, ([], [])),
        (POLICY_ATTACHMENT, CREATE_FIRST, POLICY, POLICY, (["create-undone"], [])),
        (
            POLICY_ATTACHMENT,
            CREATE_FIRST,
            POLICY,
            POLICY | {"policy_arn": UNKNOWN},
            (["create-undone"], []),
        ),
        (INLINE_POLICY, CREATE_FIRST, INLINE, INLINE, (["create-undone"], [])),
        (INLINE_POLICY, CREATE_FIRST, INLINE, INLINE | {"role": UNKNOWN}, (["create-undone"], [])),
        (INLINE_POLICY, CREATE_FIRST, INLINE, INLINE | {"name": UNKNOWN}, ([], [])),
    ],
)
def test_the_neighbours_of_untouched_nodes(address, actions, before, after, expected):
    assert verdict(review(untouched_nodes().add(address, actions, before, after))) == expected


def test_an_unknown_policy_that_the_plan_creates_is_only_a_warning():
    draft = untouched_nodes().add("aws_iam_policy.p", CREATE_FIRST, {"name": "a"}, {"name": "b"})
    after = POLICY | {"policy_arn": UNKNOWN}
    draft.add(POLICY_ATTACHMENT, CREATE_FIRST, POLICY, after, on=["aws_iam_policy.p"])
    assert verdict(review(draft)) == ([], ["create-undone"])


def test_an_attachment_whose_target_is_unknown_may_be_undone():
    before = {"autoscaling_group_name": "w", "lb_target_group_arn": "arn:web"}
    draft = Draft().add(GROUP, KEEP, group("w", 20))
    after = before | {"lb_target_group_arn": UNKNOWN}
    draft.add("aws_autoscaling_attachment.a", CREATE_FIRST, before, after)
    assert verdict(review(draft)) == (["create-undone"], [])


def test_a_role_policy_under_a_renamed_key_may_be_lost():
    draft = untouched_nodes().add(f'{POLICY_ATTACHMENT}["old"]', DELETE, POLICY)
    draft.add(f'{POLICY_ATTACHMENT}["new"]', CREATE, None, POLICY)
    assert verdict(review(draft))[0] == ["create-undone"]


def test_a_group_outside_a_targeted_plan_is_still_seen():
    draft = untouched_nodes()
    draft.changes.clear()
    assert blamed(review(draft.add("aws_eks_access_entry.e", DELETE, ENTRY))) == [
        "aws_eks_access_entry"
    ]


def test_an_undrained_refresh_is_offered_a_roll():
    before = group("a&b", 4, tag=NODE_TAGS, instance_refresh=[{"strategy": "Rolling"}])
    report = review(edited(before, launch_template=[{"id": "lt-w", "name": "", "version": "2"}]))
    (finding,) = (each for each in report.outcomes[0].findings if each.kind == "no-drain")
    assert "Adopt the group" in finding.remedy
    assert "`fleetkeel roll 'a&b'`" in finding.remedy
