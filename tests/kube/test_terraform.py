"""The policy's `drain`, through the real terraform and tofu."""

import re

import pytest

from devtools.workspace import Workspace
from fleetkeel.sandbox import NodeShape
from tests.kube.scene import eventually

pytestmark = pytest.mark.cluster

CONFIGURATION = """
terraform {
  required_providers {
    fleetkeel = { source = "localhost/fleetkeel/fleetkeel" }
  }
}

variable "template" {}
variable "subnets" {}
variable "size" {}
variable "name" { default = "blue" }
variable "template_version" { default = "1" }
variable "timeout" { default = "9m" }

resource "aws_autoscaling_group" "workers" {
  provider            = fleetkeel
  name                = var.name
  min_size            = 1
  max_size            = 60
  desired_capacity    = var.size
  vpc_zone_identifier = var.subnets
  launch_template {
    id      = var.template
    version = var.template_version
  }
  instance_refresh { strategy = "Rolling" }
  policy {
    lineage = "workers"
    drain   = "operator"
    surge   = "50%"
    timeout = var.timeout
  }
  lifecycle { create_before_destroy = true }
}
"""


@pytest.fixture
def workspace(scene, cli, tmp_path):
    kubeconfig = {"KUBECONFIG": str(scene.plane.kubeconfig("operator"))}
    made = Workspace(tmp_path, cli, scene.sandbox.environment() | kubeconfig)
    made.write(CONFIGURATION)
    made.init()
    variables = {"template": scene.sandbox.launch_template(), "subnets": scene.sandbox.subnets()}

    def edit(**values):
        variables.update(values)
        made.set_variables(**variables)
        return made

    made.edit = edit
    return made


def create(scene, workspace, size, **shapes):
    scene.shapes(**shapes)
    workspace.edit(size=size).apply()
    eventually(lambda: len(scene.observer.open_nodes) == size)


def test_a_size_cut_and_a_new_image_keep_both_budgets(scene, workspace):
    create(scene, workspace, 12)
    scene.app("web", 60, unavailable=3, kind="Deployment")
    scene.app("db", 3, unavailable=1, kind="StatefulSet")
    observer = scene.observer

    assert "emptiest nodes are drained" in workspace.edit(size=7).apply().text
    assert (scene.state("blue")["sizes"], scene.in_service["blue"]) == ((1, 7, 60), 7)
    assert scene.ready() == {"web": 60, "db": 3}

    version = scene.sandbox.client("ec2").create_launch_template_version(
        LaunchTemplateId=scene.sandbox.launch_template(),
        SourceVersion="1",
        LaunchTemplateData={"ImageId": "ami-0abcdef1234567890"},
    )["LaunchTemplateVersion"]["VersionNumber"]
    applied = workspace.edit(template_version=str(version)).apply()
    assert "7 nodes of blue will be drained" in applied.text
    assert (scene.versions(), scene.ready()) == ({str(version): 7}, {"web": 60, "db": 3})
    assert 57 <= observer.fewest_ready["web"] < 60
    assert (observer.fewest_ready["db"], observer.ended_with_node, scene.lowest) == (2, [], 7)
    assert (scene.writes("StartInstanceRefresh"), scene.node_marks()) == ([], {})
    assert workspace.plan().code == 0


@pytest.mark.parametrize("cli", ["terraform"], indirect=True)
def test_a_successor_grows_until_its_smaller_nodes_run_every_pod(scene, workspace):
    create(scene, workspace, 4, green=NodeShape(cpu=3))
    scene.app("web", 24, kind="Deployment")
    workspace.edit(name="green").apply()
    assert (scene.ready(), scene.hosts()) == ({"web": 24}, {"green"})
    assert (scene.sandbox.group("blue"), scene.in_service["green"]) == (None, 8)
    assert scene.observer.fewest_ready["web"] >= 18
    assert (scene.observer.ended_with_node, scene.node_marks()) == ([], {})
    assert workspace.plan().code == 0


@pytest.mark.parametrize("cli", ["tofu"], indirect=True)
def test_a_budget_that_blocks_a_drain_is_named_in_the_error_and_by_status(scene, workspace):
    # A destroy goes by the timeout that was stored with the old group.
    create(scene, workspace.edit(timeout="20s"), 2)
    scene.app("web", 4, unavailable=2)
    scene.sandbox.after("SuspendProcesses", lambda _: scene.set_budget("web", 4))
    cause = r"Pod default/web-\S+ on i-\w+ is blocked: budget default/web allows no eviction"

    failed = workspace.edit(name="green").apply(check=False)
    status = " ".join(scene.fleetkeel("status", "blue", "--cluster", "operator").split())
    assert failed.code == 1
    for text in (failed.text, status):
        assert re.search(cause, text), text
        assert not re.search("is suspended|are suspended|cordoned", text, re.IGNORECASE), text
    assert (scene.observer.fewest_ready["web"], scene.in_service["blue"]) == (4, 2)

    scene.set_budget("web", 2)
    eventually(lambda: workspace.apply(check=False).code == 0)
    assert (scene.ready(), scene.hosts(), scene.node_marks()) == ({"web": 4}, {"green"}, {})
    assert (scene.sandbox.group("blue"), scene.observer.ended_with_node) == (None, [])
