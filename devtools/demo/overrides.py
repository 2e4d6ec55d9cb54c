"""The story of module overrides. It needs no hashicorp/aws, so it stops short of `release`."""

from devtools.demo.stage import Stage


def run(stage: Stage) -> None:
    workspace = stage.workspace
    stage.copy("6-module-overrides")
    workspace.run("get")
    stage.say("Two node groups, two modules down, with a hard-coded ignore_changes on their size.")
    stage.expect(stage.show(workspace.fleetkeel("adopt", "--dry-run")), "heed_changes")
    workspace.fleetkeel("adopt")
    stage.say("After `fleetkeel adopt`, `fleetkeel sync` lists what each resource ends up with.")
    stage.expect(stage.show(workspace.fleetkeel("sync")), "no longer desired_capacity")
    workspace.apply()

    stage.say("The autoscaler takes both to 45, and someone attaches a target group to web.")
    for name in ("web", "batch"):
        stage.autoscale(45, name)
    target_group = stage.sandbox.target_group("theirs")
    stage.aws.attach_load_balancer_target_groups(
        AutoScalingGroupName="web", TargetGroupARNs=[target_group]
    )
    stage.expect_empty_plan()

    stage.say("Edit desired_size from 3 to 50. A tag tells batch to go on ignoring its size.")
    stage.set(desired_size=50)
    stage.expect(stage.show(workspace.apply()), "live_capacity = 45 -> 50")
    stage.observe("web: desired", stage.group("web")["DesiredCapacity"], 50)
    stage.observe("batch: desired", stage.group("batch")["DesiredCapacity"], 45)
    stage.observe("web: target groups", len(stage.group("web")["TargetGroupARNs"]), 1)

    stage.say("fleetkeel.hcl also puts prevent_destroy on a resource that is not a group.")
    refused = workspace.plan("-destroy")
    stage.expect(refused, "encryption_key", "prevent_destroy")
    stage.observe("the exit code of a plan to destroy", refused.code, 1)

    stage.say("An override goes missing. A plain apply stops, and says what to run.")
    (workspace.path / "cluster" / "zz_fleetkeel_override.tf").unlink()
    stopped = workspace.apply(check=False)
    stage.expect(stage.show(stopped), "missing or out of date")
    stage.observe("the apply's exit code", stopped.code, 1)
    workspace.fleetkeel("sync")
    stage.expect_empty_plan()


STORIES = {"Lifecycle settings for modules you don't own": run}
