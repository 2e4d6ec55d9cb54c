"""Rows of docs/reference/differences.md that need another writer, or a faulty configuration."""

from dataclasses import dataclass

import pytest

from devtools.conformance import journey
from devtools.conformance.cases import TERMINATING, hook, tag
from devtools.conformance.stack import AWS, FLEETKEEL, OTHER_REGION, Report, group
from fleetkeel.sandbox import Sandbox

pytestmark = pytest.mark.conformance

ROLLING = {"strategy": "Rolling"}
FAULTY = {
    "twice": {"tag": [tag("team", "one"), tag("team", "two")]},
    "reserved": {"tag": [tag("aws:team")]},
    "irreversible": {
        "launch_template": {"id": "${local.nodes}", "version": "$Latest"},
        "instance_refresh": ROLLING | {"preferences": {"auto_rollback": True}},
    },
}


def groups(edited):
    metadata = {} if edited else {"notification_metadata": "hello"}
    bodies = {
        "raised": {"max_size": 60, "desired_capacity": 10 if edited else 3},
        "swapped": {"target_group_arns": ["${local.api}" if edited else "${local.web}"]},
        "silenced": {
            "min_size": 0,
            "initial_lifecycle_hook": [hook("drain", TERMINATING, **metadata)],
        },
        "drifted": {"instance_refresh": ROLLING},
        "busy": {
            "launch_template": {"id": "${local.nodes}", "version": "2" if edited else "1"},
            "instance_refresh": ROLLING,
        },
    }
    bodies |= {} if edited else {"protected": {}}
    return {name: group(name, body) for name, body in bodies.items()}


@dataclass(frozen=True)
class Outcome:
    sandbox: Sandbox
    apply: Report
    faulty: Report
    elsewhere: Report

    def actions(self, name):
        calls = self.apply.writes
        return [call.action for call in calls if call.params.get("AutoScalingGroupName") == name]


def meddle(stack):
    def call(action, name, **params):
        stack.sandbox.call(action, AutoScalingGroupName=name, **params)

    stack.scale("raised", 45)
    template = {"LaunchTemplateId": stack.names["other"], "Version": "1"}
    call("UpdateAutoScalingGroup", "drifted", LaunchTemplate=template)
    call("StartInstanceRefresh", "busy", Preferences={"InstanceWarmup": 10**5})
    ids = [each["InstanceId"] for each in stack.sandbox.group("protected")["Instances"]]
    call("SetInstanceProtection", "protected", InstanceIds=ids, ProtectedFromScaleIn=True)
    # A cancellation needs time to pass.
    stack.sandbox.before(
        "DescribeInstanceRefreshes", lambda _: stack.sandbox.clock.advance(1), None
    )


def run(stack, provider):
    stack.declare(provider, groups(edited=False))
    stack.apply()
    moving = stack.copy("elsewhere")
    moving.workspace.environment["AWS_REGION"] = OTHER_REGION
    elsewhere = moving.plan()
    mistaken = stack.beside("faulty")
    mistaken.declare(provider, {name: group(name, body) for name, body in FAULTY.items()})
    meddle(stack)
    stack.declare(provider, groups(edited=True))
    return Outcome(stack.sandbox, stack.apply(check=False), mistaken.plan(), elsewhere)


def outcome(cli, home, provider):
    with journey.still_stack(home, cli) as stack:
        return run(stack, provider)


@pytest.fixture(scope="session")
def there(cli, tmp_path_factory):
    return outcome(cli, tmp_path_factory.mktemp("there"), AWS)


@pytest.fixture(scope="session")
def here(cli, tmp_path_factory):
    return outcome(cli, tmp_path_factory.mktemp("here"), FLEETKEEL)


def test_raising_the_number_shrinks_only_their_fleet(there, here):
    sizes = [each.sandbox.group("raised")["DesiredCapacity"] for each in (there, here)]
    assert sizes == [10, 45]


def test_they_detach_first_and_we_attach_first(there, here):
    attach, detach = "AttachLoadBalancerTargetGroups", "DetachLoadBalancerTargetGroups"
    assert there.actions("swapped") == [detach, attach]
    assert here.actions("swapped") == [attach, "DetachTrafficSources"]


def test_we_blank_a_hooks_metadata_where_they_replace_the_group(there, here):
    assert there.apply.changes()["silenced"] == {"(the whole group)"}
    hooks = here.sandbox.call("DescribeLifecycleHooks", AutoScalingGroupName="silenced")
    assert [each["NotificationMetadata"] for each in hooks["LifecycleHooks"]] == [" "]


def test_only_their_repair_of_drift_starts_a_refresh(there, here):
    assert there.actions("drifted") == ["UpdateAutoScalingGroup", "StartInstanceRefresh"]
    assert here.actions("drifted") == ["UpdateAutoScalingGroup"]


def test_only_they_cancel_someone_elses_refresh(there, here):
    assert "CancelInstanceRefresh" in there.actions("busy")
    assert "CancelInstanceRefresh" not in here.actions("busy")
    assert "refresh" in here.apply.errors("busy")


def test_only_they_destroy_instances_that_were_protected_by_hand(there, here):
    assert there.sandbox.group("protected") is None
    assert here.actions("protected") == []
    assert here.sandbox.group("protected")["Instances"][0]["InstanceId"] in here.apply.run.text


def test_another_provider_region_passes_their_plan_and_stops_ours(there, here):
    assert there.elsewhere.changes() == {}
    assert OTHER_REGION in here.elsewhere.errors("raised")


@pytest.mark.parametrize("name", FAULTY)
def test_only_our_plan_refuses_what_aws_could_not_honour(there, here, name):
    assert name in there.faulty.changes()
    assert here.faulty.errors(name)
