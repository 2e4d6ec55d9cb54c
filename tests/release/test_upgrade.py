"""A user of the first release upgrades at the worst moment: after a shift has been killed.

Only the programs and the sandbox's documented interface are used, so that no rewrite can bend it.
"""

import os
import shutil
import signal
import subprocess

import pytest

from devtools import toolchain
from devtools.toolchain import ROOT
from devtools.workspace import Workspace
from fleetkeel.sandbox import FastClock, Sandbox
from tests.release.installs import install, install_release, run

pytestmark = pytest.mark.release

RELEASED = "11cd343"
NODES = 8
SHIFT = ("fleetkeel", "shift", "blue", "green", "--no-kubernetes", "--batch=50%", "--yes")
ROOT_MODULE = """
variable "launch_template_id" {}
variable "subnet_ids" {}
variable "colours" { default = ["blue", "green"] }
module "nodes" {
  source             = "git::SOURCE"
  for_each           = toset(var.colours)
  name               = each.key
  launch_template_id = var.launch_template_id
  subnet_ids         = var.subnet_ids
}
"""
MODULE = """
variable "name" {}
variable "launch_template_id" {}
variable "subnet_ids" {}
resource "aws_autoscaling_group" "this" {
  name                = var.name
  min_size            = 1
  max_size            = 20
  desired_capacity    = 2
  vpc_zone_identifier = var.subnet_ids
  launch_template { id = var.launch_template_id }
  lifecycle { ignore_changes = [desired_capacity] }
}
"""


def publish_module(folder):
    """In git, so that Terraform copies it into .terraform as it does a registry's."""
    folder.mkdir()
    (folder / "main.tf").write_text(MODULE)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (("init",), ("add", "."), ("commit", "-m", "Add a group")):
        run(*git, *command, env={"PATH": os.environ["PATH"]})
    return folder.as_uri()


def kill_a_shift(sandbox, inside):
    """At its first termination, which takes effect but of which it never hears."""
    with subprocess.Popen(SHIFT, stdout=subprocess.DEVNULL, **inside) as shift:
        sandbox.after("TerminateInstanceInAutoScalingGroup", lambda _: shift.kill())
        try:
            assert shift.wait(300) == -signal.SIGKILL
        finally:
            shift.kill()


def in_service(sandbox, name):
    return sum(each["LifecycleState"] == "InService" for each in sandbox.group(name)["Instances"])


def fewest_in_service(events, start):
    serving, counts = set(), []
    for event in events:
        (serving.add if event.new_state == "InService" else serving.discard)(event.instance_id)
        counts.append(len(serving))
    return min(counts[start:])


def providers(work):
    return {resource["provider"].split('"')[1] for resource in work.resources()}


def assert_empty_plan(work):
    plan = work.plan()
    assert plan.code == 0, plan.output


def test_what_the_release_adopted_and_left_half_shifted_is_finished_and_released(tmp_path):
    programs = install_release(tmp_path, RELEASED)
    with Sandbox(FastClock(100), boot_seconds=30) as sandbox:
        mirrors = [toolchain.provider_mirror()]
        work = Workspace(tmp_path, toolchain.program("terraform"), sandbox.environment(), mirrors)
        work.environment["PATH"] = os.pathsep.join([str(programs), os.defpath])
        inside = {"cwd": work.path, "env": work.environment}
        shutil.rmtree(work.mirror)
        run("fleetkeel", "install", "--dir", work.mirror, **inside)
        work.write(ROOT_MODULE.replace("SOURCE", publish_module(tmp_path / "module")))
        given = {"launch_template_id": sandbox.launch_template(), "subnet_ids": sandbox.subnets()}
        work.set_variables(**given)
        work.init()
        work.apply()
        target, blue = sandbox.target_group(), {"AutoScalingGroupName": "blue"}
        sandbox.call("AttachLoadBalancerTargetGroups", **blue, TargetGroupARNs=[target])
        sandbox.call("SetDesiredCapacity", **blue, DesiredCapacity=NODES)
        run("fleetkeel", "adopt", **inside)
        work.apply()
        assert providers(work) == {"localhost/fleetkeel/fleetkeel"}
        start = len(sandbox.instance_events)
        kill_a_shift(sandbox, inside)
        assert 0 < in_service(sandbox, "blue") < NODES

        install(tmp_path / "venv", "--exact", "--reinstall-package=fleetkeel", ROOT)
        sandbox.calls.clear()
        assert_empty_plan(work)
        assert sandbox.writes() == []

        run(*SHIFT, "--verbose", **inside)  # Only the new code knows this flag.
        assert (sandbox.group("blue")["Instances"], in_service(sandbox, "green")) == ([], NODES)
        assert sandbox.group("green")["TargetGroupARNs"] == [target]

        work.set_variables(**given, colours=["green"])
        work.apply()
        assert sandbox.group("blue") is None
        sandbox.calls.clear()
        run("fleetkeel", "release", **inside)
        work.apply()
        assert providers(work) == {"registry.terraform.io/hashicorp/aws"}
        assert sandbox.writes() == []
        assert list(work.path.rglob("*fleetkeel*.tf")) == []
        assert fewest_in_service(sandbox.instance_events, start) >= NODES
