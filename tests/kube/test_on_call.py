"""One roll of a group in each of three zones, finished in each way that outlasts a pipeline."""

import base64
import json
import re
import shlex
import subprocess

import pytest

from devtools import toolchain
from devtools.job_runner import JobRunner
from devtools.workspace import Workspace
from fleetkeel.kube.role import manifest
from tests.kube.scene import eventually

pytestmark = pytest.mark.cluster

GROUPS = ("zone-0", "zone-1", "zone-2")
JOB = toolchain.ROOT / "examples/13-job/job.yaml"
CONFIGURATION = """
terraform {
  required_providers {
    fleetkeel = { source = "localhost/fleetkeel/fleetkeel" }
  }
}

variable "template" {}
variable "subnets" {}
variable "template_version" {}

resource "aws_autoscaling_group" "workers" {
  provider            = fleetkeel
  count               = 3
  name                = "zone-${count.index}"
  min_size            = 1
  max_size            = 9
  desired_capacity    = 2
  vpc_zone_identifier = [var.subnets[count.index]]
  launch_template {
    id      = var.template
    version = var.template_version
  }
  instance_refresh { strategy = "Rolling" }
  tag {
    key                 = "kubernetes.io/cluster/prod"
    value               = "owned"
    propagate_at_launch = true
  }
}
"""


class OnCall:
    """The pipeline has the configuration. The colleague has an empty folder and AWS credentials."""

    def __init__(self, scene, home):
        self.scene, self.home = scene, home
        cli, environment = toolchain.program("terraform"), scene.sandbox.environment()
        self.pipeline = Workspace(home / "pipeline", cli, environment)
        self.colleague = Workspace(home / "colleague", cli, environment)

    def use_version(self, version):
        sandbox = self.scene.sandbox
        self.pipeline.set_variables(
            template=sandbox.launch_template(), subnets=sandbox.subnets(), template_version=version
        )

    def kill_a_roll(self):
        """Once it has terminated its first node. Returns the new version."""
        scene = self.scene
        ended = len(scene.writes("TerminateInstanceInAutoScalingGroup"))
        self.use_version(version := str(scene.sandbox.launch_template_version()))
        with self.pipeline.apply_until_killed():
            eventually(
                lambda: len(scene.writes("TerminateInstanceInAutoScalingGroup")) > ended, 300
            )
        eventually(lambda: not any(each["move"]["running"] for each in self.moving()))
        return version

    def moving(self):
        groups = json.loads(self.colleague.fleetkeel("status", "--json").stdout)["groups"]
        return [each for each in groups if each["move"]]

    def assert_rolled_to(self, version):
        scene = self.scene
        eventually(lambda: [scene.versions(name) for name in GROUPS] == [{version: 2}] * 3)
        assert (scene.ready(), scene.observer.fewest_ready) == (
            {"web": 8, "login": 1},
            {"web": 6, "login": 1},
        )
        assert (scene.observer.ended_with_node, scene.node_marks(), self.moving()) == ([], {}, [])
        plan = self.pipeline.plan()
        assert (plan.code, "Warning" in plan.output) == (0, False), plan.output


@pytest.fixture
def on_call(scene, tmp_path):
    authority = base64.b64encode(scene.plane.authority.read_bytes()).decode()
    scene.sandbox.eks_cluster("prod", scene.plane.url, authority)
    scene.shapes()
    made = OnCall(scene, tmp_path)
    made.pipeline.write(CONFIGURATION)
    made.pipeline.init()
    made.use_version("1")
    made.pipeline.apply()
    eventually(lambda: len(scene.observer.open_nodes) == 6)
    scene.app("web", 8, kind="Deployment")
    scene.app("login", 1, kind="Deployment")
    return made


def test_a_killed_apply_is_finished_with_only_what_status_prints(on_call):
    version = on_call.kill_a_roll()
    shown = on_call.colleague.fleetkeel("status").stdout
    assert re.search(r"Begun +on .* UTC .*, by user/sandbox on .*, in a Terraform apply", shown)
    assert "fleetkeel roll zone-0 --abandon" in shown
    command = shown.partition("To finish all the moves that have stopped:")[2].splitlines()[1]
    program, *arguments = shlex.split(command)
    assert (program, "eks:prod" in on_call.colleague.fleetkeel(*arguments, "--yes").stdout) == (
        "fleetkeel",
        True,
    )
    on_call.assert_rolled_to(version)


def test_it_is_finished_in_several_runs_under_a_time_limit_though_a_journal_is_wiped(on_call):
    scene, version, pauses = on_call.scene, on_call.kill_a_roll(), 0
    scene.kubelets.start_seconds = 3
    resume = ("resume", *GROUPS, "--yes", "--time-limit")
    # The limit grows, so that a busy machine gets there too.
    while (run := on_call.colleague.fleetkeel(*resume, f"{8 + 8 * pauses}s", check=False)).code:
        assert (run.code, "nearly up" in run.text, pauses < 12) == (3, True, True), run.output
        is_named = "default/web" in run.text.partition("Paused")[2]
        assert scene.ready()["web"] == 8 or is_named, run.output
        pauses += 1
        if pauses == 1:  # As an apply of hashicorp/aws would.
            scene.untag(GROUPS[0], scene.marks(GROUPS[0]))
    assert pauses > 0
    on_call.assert_rolled_to(version)


def test_it_is_finished_by_the_documented_job_on_the_nodes_that_it_replaces(on_call):
    scene, home = on_call.scene, on_call.home
    on_call.use_version(version := str(scene.sandbox.launch_template_version()))
    old = set(scene.observer.open_nodes)
    # New nodes launch only once the Job is running, so that it starts on an old one.
    scene.sandbox.faults.fail_launches("No capacity.")
    with on_call.pipeline.apply_until_killed():
        eventually(lambda: all("fleetkeel:shift" in scene.marks(name) for name in GROUPS))
    kubectl = [toolchain.program("kubectl"), "--kubeconfig", scene.plane.kubeconfig("admin")]
    kubectl += ["--cache-dir", home / "cache"]
    documents = f"{manifest()}---\n{JOB.read_text()}"
    subprocess.run([*kubectl, "apply", "-f", "-"], input=documents, text=True, check=True)
    try:
        pods = "/api/v1/namespaces/kube-system/pods"
        eventually(
            lambda: any("nodeName" in p["spec"] for p in scene.client.call("GET", pods)["items"])
        )
        scene.sandbox.faults.clear()
        runner = JobRunner(scene.plane, "kube-system", home, scene.sandbox.environment())
        ending, runs = runner.until_done("fleetkeel", 600)
    finally:
        subprocess.run([*kubectl, "delete", "--wait=false", "-f", JOB], check=True)
    assert (ending, [each.code for each in runs]) == ("Complete", [3, 0]), runs
    assert ([each.node in old for each in runs], runs[0].outlived_its_node) == (
        [True, False],
        False,
    )
    assert f"in {scene.plane.url}" in runs[0].output
    on_call.assert_rolled_to(version)
