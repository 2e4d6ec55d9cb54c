"""The script that a careful operator would write for a shift, with the same steps and batches."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from devtools import toolchain
from devtools.bench import fleet
from devtools.bench.trial import Trial
from devtools.pods import wait_until
from fleetkeel.core.moves.options import Options
from fleetkeel.sandbox.cluster.kubelets import GROUP_LABEL

# One kubectl makes a burst of ten requests before it throttles itself.
NODES_PER_CORDON = 10
TERMINATIONS_PER_CALL = 100


class Script:
    def __init__(self, trial: Trial) -> None:
        self._trial, self._aws = trial, fleet.connect(trial.sandbox)
        self._program = toolchain.program("kubectl")

    def run(self) -> None:
        """A node is named after its instance."""
        scaling, size = self._aws.autoscaling, self._trial.size
        for step in fleet.growth(size):
            self._grow(step)
        scaling.suspend_processes(AutoScalingGroupName="blue", ScalingProcesses=["AZRebalance"])
        scaling.update_auto_scaling_group(AutoScalingGroupName="blue", MinSize=0)
        nodes = sorted(self._instances("blue"))
        self._side_by_side([["cordon", *some] for some in _split(nodes, NODES_PER_CORDON)])
        for batch in _split(nodes, Options().batch.of(size)):
            self._side_by_side([["drain", e, "--ignore-daemonsets", "--timeout=5m"] for e in batch])
            for some in _split(batch, TERMINATIONS_PER_CALL):
                scaling.terminate_instance_in_auto_scaling_group(
                    AutoScalingGroupName="blue",
                    InstanceIds=some,
                    ShouldDecrementDesiredCapacity=True,
                )
        wait_until(lambda: not self._instances("blue"), "blue to terminate")

    def _grow(self, size: int) -> None:
        self._aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName="green", MinSize=size)
        # Blue shares the target group.
        wait_until(lambda: self._healthy_targets() >= self._trial.size + size, "healthy targets")
        wait_until(lambda: self._ready_nodes("green") >= size, "ready nodes")

    def _healthy_targets(self) -> int:
        arn = self._trial.sandbox.target_group()
        targets = self._aws.elbv2.describe_target_health(TargetGroupArn=arn)
        return sum(
            e["TargetHealth"]["State"] == "healthy" for e in targets["TargetHealthDescriptions"]
        )

    def _ready_nodes(self, group: str) -> int:
        listed = json.loads(self._kubectl(["get", "nodes", f"-l{GROUP_LABEL}={group}", "-ojson"]))
        conditions = (each for node in listed["items"] for each in node["status"]["conditions"])
        return sum((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    def _instances(self, group: str) -> list[str]:
        reply = self._aws.autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[group])
        return [each["InstanceId"] for each in reply["AutoScalingGroups"][0]["Instances"]]

    def _side_by_side(self, commands: list[list[str]]) -> None:
        with ThreadPoolExecutor(len(commands)) as pool:
            list(pool.map(self._kubectl, commands))

    def _kubectl(self, arguments: list[str]) -> str:
        """At -v=6 it logs each request, which is how they are counted."""
        kubeconfig = self._trial.kubeconfig
        done = subprocess.run(
            [self._program, "-v=6", *arguments],
            env={"KUBECONFIG": str(kubeconfig), "HOME": str(kubeconfig.parent)},
            capture_output=True,
            text=True,
            timeout=600,
        )
        methods = re.findall(r'"Response" verb="(\w+)"', done.stderr)
        assert done.returncode == 0, done.stderr[-2000:]
        assert methods, "kubectl's log has changed, so its requests cannot be counted."
        self._trial.methods.extend(methods)
        return done.stdout


def _split(items: list[str], size: int) -> list[list[str]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
