"""The five stories of the provider. They are also its end-to-end tests."""

from devtools.demo.stage import Stage

SPOT_SHORTAGE = "There is no Spot capacity available that matches your request."


def _tags(stage: Stage, name: str) -> list[str]:
    return sorted(tag["Key"] for tag in stage.group(name)["Tags"])


def _heartbeats(stage: Stage, name: str = "workers") -> dict[str, int]:
    hooks = stage.aws.describe_lifecycle_hooks(AutoScalingGroupName=name)["LifecycleHooks"]
    return dict(sorted((hook["LifecycleHookName"], hook["HeartbeatTimeout"]) for hook in hooks))


def _meddle(stage: Stage, name: str, target_group: str) -> None:
    group = {"AutoScalingGroupName": name}
    stage.aws.update_auto_scaling_group(**group, MinSize=4, MaxSize=30, DesiredCapacity=6)
    stage.aws.attach_load_balancer_target_groups(**group, TargetGroupARNs=[target_group])
    stage.aws.suspend_processes(**group, ScalingProcesses=["AZRebalance"])
    stage.aws.put_lifecycle_hook(
        **group,
        LifecycleHookName="theirs",
        LifecycleTransition="autoscaling:EC2_INSTANCE_LAUNCHING",
    )
    tag = {"Key": "AmazonECSManaged", "Value": "", "PropagateAtLaunch": True}
    stage.aws.create_or_update_tags(
        Tags=[{"ResourceId": name, "ResourceType": "auto-scaling-group", **tag}]
    )


def lifecycle_as_input(stage: Stage) -> None:
    ours, theirs = stage.sandbox.target_group("ours"), stage.sandbox.target_group("theirs")
    stage.open("1-lifecycle-as-input")
    stage.set(target_group_arns=[ours])
    stage.workspace.apply()
    stage.say(
        "Two groups from one module. On both, others move the sizes and add a target group, a tag,"
        "\na hook and a suspension. Then we drop our own tag `stage`."
    )
    for name in ("ingress", "batch"):
        _meddle(stage, name, theirs)
    stage.set(tags={"team": "platform"})
    stage.show(stage.workspace.apply())
    for name, sizes, tags in (
        ("ingress", [4, 30, 6], ["AmazonECSManaged", "team"]),
        ("batch", [1, 10, 2], ["team"]),
    ):
        group = stage.group(name)
        live = [group[size] for size in ("MinSize", "MaxSize", "DesiredCapacity")]
        attached = sorted(arn.split("/")[1] for arn in group["TargetGroupARNs"])
        suspended = [each["ProcessName"] for each in group["SuspendedProcesses"]]
        stage.observe(f"{name}: min, max, desired", live, sizes)
        stage.observe(f"{name}: tags", _tags(stage, name), tags)
        stage.observe(f"{name}: target groups", attached, ["ours", "theirs"])
        stage.observe(f"{name}: suspended", suspended, ["AZRebalance"])
        stage.observe(f"{name}: hooks", list(_heartbeats(stage, name)), ["theirs"])
    stage.expect_empty_plan()
    stage.say("With the module deleted from the configuration, ingress is still protected.")
    (stage.workspace.path / "values.auto.tfvars.json").unlink()
    stage.workspace.write("")
    refused = stage.workspace.apply(check=False)
    stage.expect(refused, "The policy of ingress has prevent_destroy")
    stage.observe("the apply's exit code", refused.code, 1)
    stage.observe("ingress: desired", stage.group("ingress")["DesiredCapacity"], 6)


def hooks_first(stage: Stage) -> None:
    stage.open("2-hooks-first")
    stage.say("A new group of five, with two hooks that have different targets and roles.")
    stage.workspace.apply()
    launches = [event for event in stage.sandbox.instance_events if event.new_state == "Pending"]
    hooks_at_launch = {tuple(sorted(event.hooks)) for event in launches}
    held = {e.instance_id for e in stage.sandbox.instance_events if e.new_state == "Pending:Wait"}
    stage.observe("instances launched", len(launches), 5)
    stage.observe("hooks that existed at each launch", hooks_at_launch, {("drain", "register")})
    stage.observe("instances that the launch hook held", len(held), 5)
    stage.observe("in service", stage.in_service(), 5)


def hook_changes(stage: Stage) -> None:
    stage.open("3-hook-changes")
    stage.workspace.apply()
    arn = stage.group()["AutoScalingGroupARN"]
    stage.say("Edit the hook `drain`, remove `audit` and add `flush`.")
    stage.set(heartbeats={"drain": 900, "flush": 120})
    stage.show(stage.workspace.apply())
    stage.observe("heartbeats", _heartbeats(stage), {"drain": 900, "flush": 120})

    stage.say("Someone deletes one hook and edits the other. That never replaces the group.")
    group = {"AutoScalingGroupName": "workers"}
    stage.aws.delete_lifecycle_hook(**group, LifecycleHookName="drain")
    stage.aws.put_lifecycle_hook(**group, LifecycleHookName="flush", HeartbeatTimeout=30)
    stage.set(on_hook_change="replace")
    stage.expect(stage.show(stage.workspace.apply()), "is missing", "differs")
    stage.observe("heartbeats", _heartbeats(stage), {"drain": 900, "flush": 120})
    stage.observe("still the same group", stage.group()["AutoScalingGroupARN"] == arn, True)

    stage.say('With on_hook_change = "replace", an edit recreates it.')
    stage.set(heartbeats={"drain": 600})
    stage.expect(stage.workspace.apply(), "must be replaced", "has a live capacity of 3")
    stage.observe("still the same group", stage.group()["AutoScalingGroupARN"] == arn, False)
    stage.observe("heartbeats", _heartbeats(stage), {"drain": 600})


def autoscaler(stage: Stage) -> None:
    stage.open("4-autoscaler")
    stage.workspace.apply()
    stage.say("200 nodes. We plan 204, and the autoscaler goes to 205 before we apply.")
    stage.set(desired_capacity=204)
    stage.show(stage.workspace.plan("-out=saved"))
    stage.autoscale(205)
    stage.workspace.apply("saved")
    stage.observe("desired", stage.group()["DesiredCapacity"], 205)

    stage.say("We ask for 220, and during the wait the autoscaler goes to 221.")
    stage.set(desired_capacity=220)
    stage.sandbox.after("UpdateAutoScalingGroup", lambda _: stage.autoscale(221))
    stage.workspace.apply()
    stage.observe("desired", stage.group()["DesiredCapacity"], 221)
    stage.observe("at least 220 in service", stage.in_service() >= 220, True)

    stage.say("Launches fail. The error gives AWS's reason.")
    stage.sandbox.faults.fail_launches(SPOT_SHORTAGE)
    stage.set(desired_capacity=230)
    stage.expect(stage.show(stage.workspace.apply(check=False)), "A launch failed", SPOT_SHORTAGE)

    stage.say("With ignore_failed_scaling_activities it waits, and the timeout still says why.")
    stage.set(desired_capacity=235, ignore_failed_scaling_activities=True)
    stage.set(wait_for_capacity_timeout="1s")
    stage.expect(stage.show(stage.workspace.apply(check=False)), "Timed out", SPOT_SHORTAGE)

    stage.say("And when the shortage ends during the wait, the apply succeeds.")
    stage.set(desired_capacity=240, wait_for_capacity_timeout="2m")
    stage.sandbox.after(
        "UpdateAutoScalingGroup", lambda _: stage.sandbox.at(20, stage.sandbox.faults.clear)
    )
    stage.workspace.apply()
    stage.observe("in service", stage.in_service(), 240)


def size_edits(stage: Stage) -> None:
    def edit(story: str, expected: int, *phrases: str, **variables: int) -> None:
        stage.say(story)
        stage.set(**variables)
        stage.expect(stage.show(stage.workspace.apply()), *phrases)
        stage.observe("desired", stage.group()["DesiredCapacity"], expected)

    stage.open("5-size-edits")
    stage.workspace.apply()
    edit("Configured 3, live 3. Raise min_size to 10.", 10, "live_capacity = 3 -> 10", min_size=10)
    stage.say("The autoscaler goes to 45.")
    stage.autoscale(45)
    stage.expect_empty_plan()
    edit("Edit 3 to 50.", 50, "live_capacity = 45 -> 50", desired_capacity=50)
    stage.autoscale(45)
    edit(
        "The autoscaler goes back to 45. Edit 50 to 20.",
        20,
        "live_capacity = 45 -> 20",
        "The fleet will shrink",
        desired_capacity=20,
    )
    stage.autoscale(200)
    edit(
        "The autoscaler goes to 200. Edit 20 to 30.",
        200,
        "raising the number never shrinks the fleet",
        desired_capacity=30,
    )
    stage.expect_empty_plan()


STORIES = {
    "Lifecycle as input": lifecycle_as_input,
    "Hooks from the first instance": hooks_first,
    "Hook changes take effect": hook_changes,
    "Applies survive the autoscaler": autoscaler,
    "Size edits work": size_edits,
}
