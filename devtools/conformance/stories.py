"""Runs one provider through the five stories, all in the same three applies."""

from dataclasses import dataclass
from pathlib import Path

from devtools.conformance.cases import TERMINATING, hook, notifying
from devtools.conformance.stack import AWS, FLEETKEEL, SAVED_PLAN, Report, Stack, furnish, group
from devtools.workspace import Run
from fleetkeel.sandbox import HookResponder, Sandbox
from fleetkeel.sandbox.protocol.calls import Call

NO_CAPACITY = "InsufficientInstanceCapacity"
ATTACHMENT = "aws_autoscaling_attachment"
_WAIT = {"wait_for_capacity_timeout": "15s"}
_PATIENT = {"ignore_failed_scaling_activities": True}
_RACING = ("race", "patient_race")
_AUTOSCALED = {"late_move": 44, "clamped": 45, "untouched": 45, "edited": 45, "blue-": 45}
_PER_GROUP = """
variable "ignored" { default = { web = ["max_size"], batch = [] } }
resource "aws_autoscaling_group" "this" {
  for_each            = var.ignored
  name                = each.key
  min_size            = 0
  max_size            = 5
  vpc_zone_identifier = [local.subnet_a]
  launch_template { id = local.nodes }
  %s
}
"""
_FROM_A_VARIABLE = {
    AWS: "lifecycle { ignore_changes = each.value }",
    FLEETKEEL: "provider = fleetkeel\n  policy { ignore_changes = each.value }",
}


@dataclass(frozen=True)
class Telling:
    """All that happened to one provider. The sandbox can still be read."""

    sandbox: Sandbox
    first: Report
    plan: Report
    second: Report
    attached: list[bool]
    """Whether the attachment resource's target group was attached after each apply."""
    from_a_variable: Run


def _groups(provider: str, edited: bool) -> dict[str, dict]:
    def edit(before: object, after: object) -> object:
        return after if edited else before

    # What each provider's users write to leave the size to an autoscaler.
    ceded = {"lifecycle": {"ignore_changes": ["desired_capacity"]}} if provider == AWS else {}
    fleet = {"max_size": 60, "desired_capacity": 3, **_WAIT}
    race = fleet | {"desired_capacity": edit(40, 44)}
    bodies = {
        "attached": {"target_group_arns": ["${local.web}"]},
        "meddled": {},
        "hooked": {
            "min_size": 3,
            "initial_lifecycle_hook": [hook(name, **notifying(name)) for name in ("one", "two")],
        },
        "hook_edited": {
            "initial_lifecycle_hook": [hook("drain", TERMINATING, heartbeat_timeout=edit(60, 90))]
        },
        "hook_deleted": {"initial_lifecycle_hook": [hook("drain", TERMINATING)]},
        "race": race,
        "patient_race": race | _PATIENT,
        "late_move": fleet | ceded | {"min_size": edit(1, 2)},
        "clamped": fleet | ceded | {"min_size": edit(1, 2), "max_size": edit(60, 20)},
        "untouched": fleet,
        "edited": fleet | ceded | {"desired_capacity": edit(3, 50)},
        "replaced": {
            **fleet,
            "name": None,
            "name_prefix": edit("blue-", "green-"),
            "lifecycle": {"create_before_destroy": True},
        },
    }
    if edited:
        bodies |= {"one_failure": _WAIT, "no_capacity": _WAIT | _PATIENT}
    return {name: group(name, body) for name, body in bodies.items()}


def _declare(stack: Stack, provider: str, edited: bool) -> None:
    attachment = {
        "autoscaling_group_name": "${aws_autoscaling_group.attached.name}",
        "lb_target_group_arn": "${local.api}",
    }
    stack.declare(
        provider,
        _groups(provider, edited),
        resource={ATTACHMENT: {"api": attachment}},
        provider={provider: {"default_tags": {"tags": {"team": "core"}}}},
    )


def _meddle(stack: Stack, first: Report) -> None:
    """What other people and systems do between the first apply and the second."""
    sandbox = stack.sandbox
    for name, size in _AUTOSCALED.items():
        stack.scale(first.state["replaced"]["name"] if name == "blue-" else name, size)
    stack.tag_by_hand("meddled", "AmazonECSManaged")
    sandbox.call(
        "SuspendProcesses", AutoScalingGroupName="meddled", ScalingProcesses=["AZRebalance"]
    )
    sandbox.call(
        "DeleteLifecycleHook", AutoScalingGroupName="hook_deleted", LifecycleHookName="drain"
    )
    sandbox.faults.fail_launches(NO_CAPACITY, group="one_failure", times=1)
    sandbox.faults.fail_launches(NO_CAPACITY, group="no_capacity")

    def outbid(call: Call) -> None:
        if call.params["AutoScalingGroupName"] in _RACING:
            stack.scale(call.params["AutoScalingGroupName"], 45)

    sandbox.after("UpdateAutoScalingGroup", outbid, times=None)


def _lifecycle_from_a_variable(stack: Stack, provider: str) -> Run:
    """Creates two groups, raises each one's maximum by hand, and applies again."""
    stack.declare(provider, {})
    stack.workspace.write(_PER_GROUP % _FROM_A_VARIABLE[provider])
    created = stack.workspace.apply(check=False)
    if created.code:
        return created
    for name in ("web", "batch"):
        stack.sandbox.call("UpdateAutoScalingGroup", AutoScalingGroupName=name, MaxSize=9)
    return stack.workspace.apply(check=False)


def tell(home: Path, cli: Path, provider: str) -> Telling:
    with Sandbox() as sandbox:
        names = furnish(sandbox)
        HookResponder(sandbox)
        stack = Stack(home / provider, cli, sandbox, names)
        attached = []

        def apply(*arguments: str, check: bool = True) -> Report:
            report = stack.apply(*arguments, check=check)
            attached.append(names["api"] in sandbox.group("attached")["TargetGroupARNs"])
            return report

        stack.require(AWS, provider)
        _declare(stack, provider, edited=False)
        first = apply()
        _meddle(stack, first)
        _declare(stack, provider, edited=True)
        plan = stack.plan()
        stack.scale("late_move", 45)
        second = apply(SAVED_PLAN, check=False)
        apply(f"-target={ATTACHMENT}.api")
        from_a_variable = _lifecycle_from_a_variable(stack.beside("variable"), provider)
        return Telling(sandbox, first, plan, second, attached, from_a_variable)
