"""Follows the guides to an AMI and an upgrade, with a module of our own and a real control plane.

It takes their `diff` and `console` blocks in order. tests/overrides/test_guides.py follows the
guide to adoption, which needs no cluster.
"""

import re

import pytest

from devtools import toolchain
from devtools.conformance import abridged
from devtools.demo.stage import fewest_in_service
from devtools.eks_cluster import eks_cluster
from devtools.workspace import Workspace
from fleetkeel.sandbox import FastClock, Sandbox
from tests.overrides.test_guides import configuration, shell

pytestmark = pytest.mark.cluster

GUIDES = toolchain.ROOT / "docs/guides"
PAGES = "".join((GUIDES / name).read_text() for name in ("roll-an-ami.md", "upgrade-a-cluster.md"))
STEPS = re.findall(r"^   ```(diff|console)\n(.*?)^   ```", PAGES, re.DOTALL | re.MULTILINE)
NODES = 2
"""In each zone's group."""
CLUSTER = """
variable "name" {}
variable "self_managed_node_groups" {}

module "self_managed_node_group" {
  source   = "./group"
  for_each = var.self_managed_node_groups
  cluster  = var.name
  name     = each.key
  group    = each.value
}
"""
GROUP = """
variable "cluster" {}
variable "name" {}
variable "group" {}

resource "aws_launch_template" "this" {
  name          = var.name
  image_id      = var.group.ami_id
  instance_type = "m5.large"
}
resource "aws_autoscaling_group" "this" {
  name               = var.name
  availability_zones = ["us-east-1a"]
  min_size           = var.group.min_size
  max_size           = var.group.max_size
  desired_capacity   = var.group.desired_size
  launch_template {
    id      = aws_launch_template.this.id
    version = aws_launch_template.this.latest_version
  }
  instance_refresh { strategy = "Rolling" }
  dynamic "tag" {
    for_each = merge(
      try(var.group.autoscaling_group_tags, {}),
      { "kubernetes.io/cluster/${var.cluster}" = "owned" },
    )
    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = true
    }
  }
  lifecycle { create_before_destroy = true }
}
"""


@pytest.fixture
def cluster(tmp_path):
    with (
        Sandbox(FastClock(100)) as sandbox,
        eks_cluster(sandbox, "demo", tmp_path / "kubernetes") as (client, _),
    ):
        yield sandbox, client


def edited(text, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(each[1:] for each in lines if each[0] != sign) for sign in "+-")
    assert old in text
    return text.replace(old, new)


def deploy(client):
    labels = {"app": "web"}
    containers = [{"name": "web", "image": "none"}]
    pod = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    spec = {"replicas": NODES, "selector": {"matchLabels": labels}, "template": pod}
    deployment = {"metadata": {"name": "web"}, "spec": spec}
    client.call("POST", "/apis/apps/v1/namespaces/default/deployments", deployment)


def evictions(client):
    metrics = client.call("GET", "/metrics").decode()
    accepted = r'^apiserver_request_total\{code="201".*dry_run="",.*"eviction".* (\d+)$'
    return sum(map(int, re.findall(accepted, metrics, re.MULTILINE)))


def fleet(sandbox):
    groups = sandbox.call("DescribeAutoScalingGroups")["AutoScalingGroups"]
    return sorted(
        (group["AutoScalingGroupName"], instance["LaunchTemplate"]["Version"])
        for group in groups
        for instance in group["Instances"]
    )


def in_each_zone(prefix, version):
    return [(f"{prefix}-{zone}", version) for zone in "abc" for _ in range(NODES)]


def test_a_new_ami_and_an_upgrade_are_both_drained(cluster, tmp_path):
    sandbox, client = cluster
    work = abridged.offer(Workspace(tmp_path, toolchain.program("tofu"), sandbox.environment()))
    work.write(CLUSTER, "eks/main.tf")
    work.write(GROUP, "eks/group/main.tf")
    work.write(configuration("./eks"))
    work.init()
    work.fleetkeel("adopt")
    work.apply()
    deploy(client)

    since, after_each_apply = sandbox.now(), []
    for language, indented in STEPS:
        text, evicted = re.sub("(?m)^   ", "", indented), evictions(client)
        if language == "diff":
            work.write(edited((work.path / "main.tf").read_text(), text))
            continue
        for line in text.splitlines():
            if line.startswith("$ "):
                output = shell(work, line[2:])
            else:
                assert line in output
        if "apply" in text:
            after_each_apply.append((fleet(sandbox), evictions(client) - evicted >= NODES))

    assert after_each_apply == [
        (in_each_zone("workers", "2"), True),
        (in_each_zone("workers", "2"), False),
        (in_each_zone("workers-1-34", "1"), True),
    ]
    assert fewest_in_service(sandbox, since) >= 3 * NODES
    assert "StartInstanceRefresh" not in {call.action for call in sandbox.writes()}
