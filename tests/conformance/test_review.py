"""A key swap in a module like terraform-aws-eks's, reviewed before and after `fleetkeel adopt`."""

import json

import pytest

from devtools.conformance import abridged
from devtools.workspace import Workspace
from fleetkeel.sandbox import FastClock, Sandbox

pytestmark = pytest.mark.conformance

NODES = """
variable "name" {}
variable "subnet_ids" {}
variable "tags" {}

resource "aws_iam_role" "this" {
  name = var.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{
      Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" }
    }]
  })
}
resource "aws_iam_role_policy" "this" {
  name = "nodes"
  role = aws_iam_role.this.id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "ec2:DescribeTags", Resource = "*" }]
  })
}
resource "aws_iam_instance_profile" "this" {
  name = var.name
  role = aws_iam_role.this.name
}
resource "aws_eks_access_entry" "this" {
  cluster_name  = "prod"
  principal_arn = aws_iam_role.this.arn
  type          = "EC2_LINUX"
}
resource "aws_security_group" "this" { name = var.name }
resource "aws_vpc_security_group_egress_rule" "this" {
  security_group_id = aws_security_group.this.id
  cidr_ipv4         = "10.0.0.0/8"
  ip_protocol       = "-1"
}
resource "aws_launch_template" "this" {
  name                   = var.name
  image_id               = "ami-12c6146b"
  instance_type          = "m5.large"
  vpc_security_group_ids = [aws_security_group.this.id]
  iam_instance_profile { arn = aws_iam_instance_profile.this.arn }
}
resource "aws_autoscaling_group" "this" {
  name_prefix         = "${var.name}-"
  min_size            = 1
  max_size            = 60
  desired_capacity    = 3
  vpc_zone_identifier = var.subnet_ids
  launch_template {
    id      = aws_launch_template.this.id
    version = aws_launch_template.this.latest_version
  }
  dynamic "tag" {
    for_each = merge(var.tags, { "kubernetes.io/cluster/prod" = "owned" })
    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = true
    }
  }
  lifecycle {
    create_before_destroy = true
    ignore_changes        = [desired_capacity]
  }
}
output "name" { value = aws_autoscaling_group.this.name }
"""
ROOT = """
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}
variable "key" { default = "blue" }
variable "subnet_ids" {}
variable "target_group_arn" {}

module "nodes" {
  source     = "./nodes"
  for_each   = toset([var.key])
  name       = each.key
  subnet_ids = var.subnet_ids
  tags       = { "fleetkeel:lineage" = "workers", "fleetkeel:drain" = "eks:prod" }
}
resource "aws_autoscaling_attachment" "web" {
  for_each               = toset([var.key])
  autoscaling_group_name = module.nodes[each.key].name
  lb_target_group_arn    = var.target_group_arn
}
"""


def review_swap(workspace, sandbox):
    """The exit code and the old group's part of the review: of the saved plan, then of its JSON."""
    workspace.run("plan", "-var=key=green", "-out=swap")
    workspace.write(workspace.run("show", "-json", "swap").stdout, "swap.json")
    (name,) = (each["AutoScalingGroupName"] for each in groups(sandbox))
    size = sandbox.group(name)["DesiredCapacity"] + 20
    sandbox.call("SetDesiredCapacity", AutoScalingGroupName=name, DesiredCapacity=size)
    writes, reviews = len(sandbox.writes()), []
    for arguments in (("swap", "--live"), ("swap.json", "--no-live")):
        run = workspace.fleetkeel("review", "--json", *arguments, check=False)
        assert run.stdout, run.output
        reviews.append((run.code, json.loads(run.stdout)["groups"][0]))
    assert sandbox.writes()[writes:] == []
    return reviews


def groups(sandbox):
    return sandbox.call("DescribeAutoScalingGroups")["AutoScalingGroups"]


def found(group, severity):
    findings = [each for each in group["findings"] if each["severity"] == severity]
    named = [each["resources"] or [each["kind"]] for each in findings]
    return sorted(name.removeprefix('module.nodes["blue"].') for names in named for name in names)


def test_a_swap_is_flagged_under_hashicorp_and_passes_after_adoption(cli, tmp_path):
    with Sandbox(FastClock(100)) as sandbox:
        sandbox.eks_cluster("prod")
        workspace = abridged.offer(Workspace(tmp_path, cli, sandbox.environment()))
        workspace.write(NODES, "nodes/main.tf")
        workspace.write(ROOT)
        workspace.set_variables(
            subnet_ids=sandbox.subnets(), target_group_arn=sandbox.target_group()
        )
        workspace.init()
        workspace.apply()

        for (code, blue), size in zip(review_swap(workspace, sandbox), (23, 3), strict=True):
            assert (code, blue["size"]["now"], blue["size"]["after"]) == (4, size, 3)
            assert found(blue, "danger") == [
                'aws_autoscaling_attachment.web["blue"]',
                "aws_eks_access_entry.this",
                "aws_iam_role_policy.this",
                "aws_vpc_security_group_egress_rule.this",
                "no-drain",
                "nothing-waits",
                *["small-successor"] * (size > 3),
            ]

        workspace.fleetkeel("adopt")
        workspace.apply()
        (code, blue), (json_code, json_blue) = review_swap(workspace, sandbox)
        assert (code, blue["size"]["after"], blue["drain"]) == (0, 43, "eks:prod")
        assert found(blue, "warning") == ["stale-plan"]
        assert (json_code, [each["kind"] for each in json_blue["findings"]]) == (
            0,
            ["order-unknown"],
        )

        # Adoption has spread create_before_destroy to these, so each create would be undone.
        kept = ['aws_autoscaling_attachment.web["blue"]', "aws_iam_role_policy.this"]
        replace = (f"-replace={kept[0]}", f'-replace=module.nodes["blue"].{kept[1]}')
        assert workspace.plan(*replace, "-out=again").text.count("+/- resource") == 2
        run = workspace.fleetkeel("review", "--json", "again", check=False)
        (blue,) = json.loads(run.stdout)["groups"]
        assert (run.code, found(blue, "danger")) == (4, kept)
        assert {each["kind"] for each in blue["findings"]} == {"create-undone"}
