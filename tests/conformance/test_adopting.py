"""Groups with a history, taken to Fleetkeel, back, and to Fleetkeel again."""

from dataclasses import dataclass

import pytest

from devtools.conformance import journey
from devtools.conformance.cases import TERMINATING, hook, tag
from devtools.conformance.stack import AWS, FLEETKEEL, Report, group

pytestmark = pytest.mark.conformance

STEPS = {
    "create": AWS,
    "adopt": FLEETKEEL,
    "repair": FLEETKEEL,
    "edit": FLEETKEEL,
    "leave": AWS,
    "return": FLEETKEEL,
    "rest": FLEETKEEL,
}
AUTOSCALED = ("autoscaled", "ignored", "ignored_and_stale", "resized_on_adoption")
FLEET = {"max_size": 60, "desired_capacity": 3, "wait_for_capacity_timeout": "1m"}
IGNORING = {"lifecycle": {"ignore_changes": ["desired_capacity"]}}
ATTACHMENT = {
    "autoscaling_group_name": "${aws_autoscaling_group.attached.name}",
    "lb_target_group_arn": "${local.api}",
}


def groups(step):
    def since(first, before, after):
        return after if list(STEPS).index(step) >= list(STEPS).index(first) else before

    def draining(seconds):
        return {"initial_lifecycle_hook": [hook("drain", TERMINATING, heartbeat_timeout=seconds)]}

    bodies = {
        "autoscaled": FLEET,
        "ignored": FLEET | since("edit", IGNORING, {}),
        # The configured number is not the one that the group was created with.
        "ignored_and_stale": FLEET
        | since("edit", IGNORING, {})
        | {"desired_capacity": since("adopt", 3, 2)},
        "resized_on_adoption": FLEET | {"desired_capacity": since("adopt", 3, 50)},
        "edited_on_adoption": {"max_size": since("adopt", 6, 9)},
        "hook_edited_on_adoption": draining(since("adopt", 60, 90)),
        "hook_edited": draining(since("edit", 60, 90)),
        "refreshing": {
            "launch_template": {"id": "${local.nodes}", "version": "$Latest"},
            "instance_refresh": {"strategy": "Rolling"},
        },
        "new_template_on_adoption": {
            "launch_template": {
                "id": "${aws_launch_template.own.id}",
                "version": "${aws_launch_template.own.latest_version}",
            },
            "instance_refresh": {"strategy": "Rolling"},
        },
        "tagged_by_hand": {"tag": [tag("team", "core")]},
        "attached": {"target_group_arns": since("edit", ["${local.web}"], ["${local.admin}"])},
        "returning": FLEET
        | {"desired_capacity": since("leave", 3, 5), "tag": [tag(since("leave", "old", "new"))]},
    }
    return {name: group(name, body) for name, body in bodies.items()}


def other_resources(step):
    instance_type = "m5.large" if step == "create" else "c5.large"
    template = {"name": "own", "image_id": "ami-12c6146b", "instance_type": instance_type}
    return {
        "aws_autoscaling_attachment": {"api": ATTACHMENT},
        "aws_launch_template": {"own": template},
    }


@dataclass(frozen=True)
class Step:
    apply: Report
    live: dict

    def size(self, name):
        return self.live[name]["DesiredCapacity"]

    def tags(self, name):
        return {each["Key"] for each in self.live[name]["Tags"]}

    def target_groups(self, name):
        return {arn.split("/")[1] for arn in self.live[name]["TargetGroupARNs"]}

    def writes_to(self, name):
        return [call for call in self.apply.writes if name in map(str, call.params.values())]


@pytest.fixture(scope="session")
def history(cli, tmp_path_factory):
    steps = {}
    with journey.still_stack(tmp_path_factory.mktemp("history"), cli) as stack:
        for step, provider in STEPS.items():
            stack.declare(provider, groups(step), resource=other_resources(step))
            apply = stack.apply()
            stack.sandbox.clock.advance(journey.SETTLE_SECONDS)
            steps[step] = Step(apply, {name: stack.sandbox.group(name) for name in apply.state})
            if step == "create":
                for name in AUTOSCALED:
                    stack.scale(name, 45)
                stack.tag_by_hand("tagged_by_hand", "AmazonECSManaged")
                stack.sandbox.launch_template_version("nodes", InstanceType="m5.2xlarge")
            if step == "leave":
                stack.scale("returning", 30)
                stack.tag_by_hand("returning", "old")
    return steps


def test_adoption_writes_nothing_whatever_differs(history):
    # The one write is hashicorp/aws's, for its own resource.
    assert [call.action for call in history["adopt"].apply.writes] == [
        "CreateLaunchTemplateVersion"
    ]


@pytest.mark.parametrize("name", AUTOSCALED)
def test_adopting_a_scaled_out_group_cannot_be_mistaken_for_a_scale_in(history, name):
    adoption = history["adopt"].apply
    assert adoption.changes()[name] == {"effective_policy"}
    assert adoption.state[name]["live_capacity"] == history["adopt"].size(name) == 45


def test_the_next_plan_proposes_the_edits_and_nothing_else(history):
    assert history["repair"].apply.changes() == {
        "edited_on_adoption": {"max_size"},
        "hook_edited_on_adoption": {"drift"},
        "new_template_on_adoption": {"launch_template"},
    }
    assert history["repair"].writes_to("refreshing") == []


def test_an_edit_in_the_adopting_commit_is_warned_of_and_then_made(history):
    warning = history["adopt"].apply.warnings("edited_on_adoption")
    assert "max_size is 9 here and 6 in AWS: the next plan proposes it" in warning
    assert history["repair"].live["edited_on_adoption"]["MaxSize"] == 9


def test_a_hook_edited_in_the_adopting_commit_is_warned_of_and_then_put(history):
    name = "hook_edited_on_adoption"
    assert "1 lifecycle hook is not as declared" in history["adopt"].apply.warnings(name)
    assert [call.params["HeartbeatTimeout"] for call in history["repair"].writes_to(name)] == [90]


def test_a_template_made_in_the_adopting_apply_reaches_the_group_but_replaces_nothing(history):
    name = "new_template_on_adoption"
    assert "launch_template" in history["adopt"].apply.warnings(name)
    repaired = history["repair"]
    assert repaired.live[name]["LaunchTemplate"]["Version"] == "2"
    assert repaired.live[name]["Instances"] == history["create"].live[name]["Instances"]
    assert "Running instances will be out of date" in repaired.apply.warnings(name)


def test_a_shared_size_edited_in_the_adopting_commit_is_warned_of_and_stays(history):
    warning = history["adopt"].apply.warnings("resized_on_adoption")
    assert "desired_capacity is 50 here and 45 in AWS: shared, so it stays" in warning
    assert history["edit"].size("resized_on_adoption") == 45


def test_an_undeclared_tag_is_warned_of_and_stays(history):
    warning = history["adopt"].apply.warnings("tagged_by_hand")
    assert 'tag "AmazonECSManaged" is not declared: it stays' in warning
    assert history["edit"].tags("tagged_by_hand") == {"team", "AmazonECSManaged"}


@pytest.mark.parametrize("name", ["ignored", "ignored_and_stale"])
def test_lifting_ignore_changes_after_adoption_scales_nothing(history, name):
    assert history["edit"].size(name) == 45
    assert history["edit"].writes_to(name) == []
    assert history["edit"].apply.changes().get(name, set()) == set()


def test_a_real_attachment_survives_beside_an_inline_list(history):
    attached = [history[step].target_groups("attached") for step in ("adopt", "repair", "edit")]
    assert attached == [{"web", "api"}, {"web", "api"}, {"admin", "api"}]
    assert history["edit"].apply.change("api", "aws_autoscaling_attachment") == ""


def test_giving_back_after_a_hook_was_edited_in_place_replaces_nothing(history):
    assert [call.action for call in history["edit"].writes_to("hook_edited")] == [
        "PutLifecycleHook"
    ]
    assert not {"hook_edited", "hook_edited_on_adoption"} & history["leave"].apply.changes().keys()
    for name, made in history["create"].live.items():
        assert history["rest"].live[name]["AutoScalingGroupARN"] == made["AutoScalingGroupARN"]


def test_hashicorp_applies_its_own_rules_once_it_has_the_groups_back(history):
    left = history["leave"]
    assert left.size("autoscaled") == 3
    assert left.tags("tagged_by_hand") == {"team"}
    assert left.target_groups("attached") == {"admin"}


def test_adopting_again_forgets_what_was_declared_the_first_time(history):
    assert history["return"].apply.changes()["returning"] == {"effective_policy"}
    assert history["rest"].apply.changes() == {}
    assert history["rest"].size("returning") == 30
    assert history["rest"].tags("returning") == {"old", "new"}
    # The attachment resource repairs what hashicorp/aws's group detached.
    assert [call.action for call in history["return"].apply.writes] == [
        "AttachLoadBalancerTargetGroups"
    ]
