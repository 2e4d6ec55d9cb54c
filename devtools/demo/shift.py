"""The story of a shift. There is no Kubernetes, so no pods move."""

from devtools.demo.stage import BOOT_SECONDS, Stage, fewest_in_service
from fleetkeel.sandbox import Autoscaler

NODES = 200
SHIFT = ("shift", "blue", "green", "--no-kubernetes", "--step", "50%", "--batch", "25%", "--yes")


def blue_and_green(stage: Stage) -> None:
    """Leaves blue at 200 behind a target group, with an autoscaler that keeps the total there."""
    stage.open("7-blue-green")
    stage.workspace.apply()
    stage.aws.attach_load_balancer_target_groups(
        AutoScalingGroupName="blue", TargetGroupARNs=[stage.sandbox.target_group()]
    )
    stage.autoscale(NODES, "blue")
    stage.sandbox.clock.sleep(2 * BOOT_SECONDS)
    autoscaler = Autoscaler(stage.sandbox, "demo")
    autoscaler.pending = lambda: NODES - len(autoscaler.nodes())


def run(stage: Stage) -> None:
    workspace = stage.workspace
    blue_and_green(stage)
    stage.say("Both groups are configured at 3. Blue runs at 200 and has the traffic.")
    stage.show(workspace.fleetkeel("status"))

    stage.say("Shift, with the autoscaler running.")
    since = stage.sandbox.now()
    stage.show(workspace.fleetkeel(*SHIFT))
    stage.observe("green: in service", stage.in_service("green"), NODES)
    stage.observe("green: target groups", len(stage.group("green")["TargetGroupARNs"]), 1)
    stage.observe("blue: instances", len(stage.group("blue")["Instances"]), 0)
    fewest = fewest_in_service(stage.sandbox, since)
    stage.observe("the fewest in service at any moment", fewest, NODES)

    stage.say("Blue's configuration still has min_size = 1. An apply leaves it retired.")
    stage.expect(stage.show(workspace.apply()), "The group is retired")
    stage.observe("blue: desired", stage.group("blue")["DesiredCapacity"], 0)
    stage.observe("green: desired", stage.group("green")["DesiredCapacity"], NODES)


STORIES = {"Blue/green at 200 nodes": run}
