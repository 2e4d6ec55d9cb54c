"""Puts into words what was observed in each story. The same words serve both providers."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from devtools.conformance.stories import NO_CAPACITY, Telling


@dataclass(frozen=True)
class Row:
    story: int
    situation: str
    outcome: Callable[[Telling], str]


def _size(told: Telling, name: str) -> int:
    return told.sandbox.group(told.second.state[name]["name"])["DesiredCapacity"]


def _hooks(told: Telling, name: str) -> list[dict]:
    return told.sandbox.call("DescribeLifecycleHooks", AutoScalingGroupName=name)["LifecycleHooks"]


def _from_a_variable(told: Telling) -> str:
    if error := re.search(r"^Error: (.+)", told.from_a_variable.output, re.MULTILINE):
        return f'Error: "{error[1]}"'
    sizes = [told.sandbox.group(name)["MaxSize"] for name in ("web", "batch")]
    return "Each group follows its own" if sizes == [9, 5] else f"Not followed: maximums {sizes}"


def _attachment(told: Telling) -> str:
    if all(told.attached):
        return "Stays attached"
    return ", ".join("attached" if each else "detached" for each in told.attached).capitalize()


def _tag(told: Telling, key: str, present: str, absent: str) -> str:
    keys = [tag["Key"] for tag in told.sandbox.group("meddled")["Tags"]]
    return present if key in keys else absent


def _suspension(told: Telling) -> str:
    return "Kept" if told.sandbox.group("meddled")["SuspendedProcesses"] else "Resumed"


def _first_launches(told: Telling) -> str:
    events = told.sandbox.instance_events
    launches = [each for each in events if each.group == "hooked" and each.old_state is None]
    covered = sum(set(each.hooks) == {"one", "two"} for each in launches)
    return f"{covered} of {len(launches)} instances launch with both hooks"


def _hook_edit(told: Telling) -> str:
    if [each["HeartbeatTimeout"] for each in _hooks(told, "hook_edited")] != [90]:
        return "Not applied"
    arns = {report.state["hook_edited"]["arn"] for report in (told.first, told.second)}
    return "Updated in place" if len(arns) == 1 else "The whole group is replaced"


def _hook_repair(told: Telling) -> str:
    if _hooks(told, "hook_deleted"):
        return "Put back"
    return "Still missing" if told.plan.change("hook_deleted") else "Not noticed"


def _apply(told: Telling, name: str) -> str:
    error = told.second.errors(name)
    if not error:
        return f"Succeeds at {_size(told, name)}"
    if exact := re.search(r"(want exactly \d+) healthy .*?, (have \d+)", error):
        return f'Times out: "{exact[1]} ... {exact[2]}"'
    ending = "Times out" if re.search("timeout while|timed out", error, re.IGNORECASE) else "Fails"
    return f"{ending} {'with' if NO_CAPACITY in error else 'without'} AWS's reason"


def _clamp(told: Telling) -> str:
    shown = re.search(r"\b45 +-> 20\b", told.plan.change("clamped"))
    return f"{_apply(told, 'clamped')}; the plan {'shows 45 -> 20' if shown else 'hides the cut'}"


def _failed_create(told: Telling) -> str:
    hint = "ignore_failed_scaling_activities" in told.second.errors("one_failure")
    return _apply(told, "one_failure") + (
        ", and names `ignore_failed_scaling_activities`" if hint else ""
    )


def _resize(told: Telling, name: str) -> str:
    planned = "" if told.plan.change(name) else "; nothing is planned"
    size = _size(told, name)
    return f"{'Stays at' if size == 45 else 'Goes to'} {size}{planned}"


def _replacement(told: Telling) -> str:
    return told.second.errors("replaced") or f"The new group has {_size(told, 'replaced')}"


# fmt: off
ROWS = {
    "variable": Row(1, "`ignore_changes` from a variable, different for each group",
                    _from_a_variable),
    "attachment": Row(1, "An `aws_autoscaling_attachment` beside inline `target_group_arns`, over "
                         "three applies", _attachment),
    "foreign_tag": Row(1, "A tag added by another system",
                       partial(_tag, key="AmazonECSManaged", present="Kept", absent="Removed")),
    "suspension": Row(1, "A process suspended by someone else", _suspension),
    "default_tags": Row(1, "The provider's `default_tags`",
                        partial(_tag, key="team", present="Reach the group", absent="Not sent")),
    "first_launches": Row(2, "Creating with two hooks that have different targets",
                          _first_launches),
    "hook_edit": Row(3, "Editing a hook", _hook_edit),
    "hook_repair": Row(3, "A hook deleted by hand", _hook_repair),
    "race": Row(4, "Desired 40 -> 44 while the autoscaler sets 45", partial(_apply, name="race")),
    "patient_race": Row(4, "The same with `ignore_failed_scaling_activities`",
                        partial(_apply, name="patient_race")),
    "late_move": Row(4, "A `min_size` edit; the autoscaler goes 44 -> 45 between plan and apply *",
                     partial(_apply, name="late_move")),
    "clamp": Row(4, "Live 45; `min_size` 1 -> 2 and `max_size` 60 -> 20 *", _clamp),
    "one_failure": Row(4, "One failed launch during a create", _failed_create),
    "no_capacity": Row(4, "No launch succeeds, with `ignore_failed_scaling_activities`",
                       partial(_apply, name="no_capacity")),
    "untouched": Row(5, "Configured 3, live 45", partial(_resize, name="untouched")),
    "edited": Row(5, "Live 45; `desired_capacity` 3 -> 50 *", partial(_resize, name="edited")),
    "replaced": Row(5, "Configured 3, live 45, replaced with `create_before_destroy`",
                    _replacement),
}
# fmt: on

NOTES = "\\* hashicorp/aws has `ignore_changes = [desired_capacity]`; Fleetkeel needs no setting."


def table(theirs: Telling, ours: Telling) -> str:
    lines = [("Situation", "hashicorp/aws", "Fleetkeel"), ("---",) * 3]
    lines += [(row.situation, row.outcome(theirs), row.outcome(ours)) for row in ROWS.values()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines).replace(" * |", " \\* |")
