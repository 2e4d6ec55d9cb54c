"""Adoption changes nothing else: groups and managed node groups, with both real providers."""

import re

import pytest

from devtools.conformance import abridged
from fleetkeel.core.model import marks
from fleetkeel.sandbox import FastClock, Sandbox
from tests.overrides.helpers import assert_guard_stops, on_one_cli, publish, workspace

pytestmark = pytest.mark.conformance

GROUPS = """
variable "name" {}
variable "size" {}
variable "template" {}
resource "aws_autoscaling_group" "this" {
  name               = var.name
  availability_zones = ["us-east-1a"]
  min_size           = 0
  max_size           = 60
  desired_capacity   = var.size
  launch_template { id = var.template }
  lifecycle { ignore_changes = [desired_capacity] }
}
"""
WAITING = """
variable "size" { default = 0 }
variable "edit" { default = 1 }
module "first" {
  source   = "./group"
  for_each = toset(["a"])
  name     = each.key
  size     = var.size
  template = "TEMPLATE"
}
data "aws_partition" "p" { depends_on = [module.first] }
resource "terraform_data" "fed" { triggers_replace = [data.aws_partition.p.partition, var.edit] }
module "second" {
  source     = "./group"
  name       = "b"
  size       = 0
  template   = "TEMPLATE"
  depends_on = [terraform_data.fed]
}
"""
# Shaped like terraform-aws-eks's.
NODE_GROUP = """
variable "name" {}
variable "sizes" {}
variable "subnet_ids" {}
resource "aws_eks_node_group" "this" {
  count           = 1
  cluster_name    = "prod"
  node_group_name = var.name
  node_role_arn   = "arn:aws:iam::123456789012:role/nodes"
  subnet_ids      = var.subnet_ids

  scaling_config {
    min_size     = var.sizes[0]
    max_size     = var.sizes[1]
    desired_size = var.sizes[2]
  }

  lifecycle {
    create_before_destroy = true
    ignore_changes        = [scaling_config[0].desired_size]
  }
}
"""
CLUSTER = """
variable "sizes" {}
variable "subnet_ids" {}
provider "aws" { alias = "east" }
module "nodes" {
  source     = "SOURCE"
  providers  = { aws = aws.east }
  for_each   = toset(["blue"])
  name       = each.key
  sizes      = var.sizes
  subnet_ids = var.subnet_ids
}
"""


@pytest.fixture
def sandbox():
    with Sandbox(FastClock(100)) as running:
        yield running


@pytest.fixture
def work(tmp_path, cli, sandbox):
    return abridged.offer(workspace(tmp_path, cli, sandbox.environment()))


@on_one_cli
def test_what_a_waiting_data_source_feeds_is_not_touched(work, sandbox):
    def fed():
        return next(each["instances"] for each in work.resources() if each["name"] == "fed")

    work.write(GROUPS, "group/main.tf")
    work.write(WAITING.replace("TEMPLATE", sandbox.launch_template()))
    work.init()
    work.apply()
    sandbox.call("SetDesiredCapacity", AutoScalingGroupName="a", DesiredCapacity=2)
    before, writes = fed()[0]["attributes"], sandbox.writes()

    assert "data.aws_partition.p These may wait" in work.fleetkeel("adopt").text
    assert "`fleetkeel adopt --apply`" in work.apply(check=False).text
    refused = work.fleetkeel("adopt", "--apply", "-var=edit=2", check=False)
    assert "would also change these: terraform_data.fed" in refused.text
    work.fleetkeel("adopt", "--apply")
    assert work.plan().code == 0
    assert (fed()[0]["attributes"], sandbox.writes()) == (before, writes)
    assert re.search("live_capacity += 2 -> 5", work.plan("-var=size=5").text)


@pytest.mark.parametrize(
    ("cli", "apply"), [("terraform", []), ("tofu", ["--apply"])], indirect=["cli"]
)
def test_a_managed_node_groups_sizes_become_editable_and_are_given_back(work, sandbox, apply):
    def sizes():
        eks = sandbox.client("eks")
        found = eks.describe_nodegroup(clusterName="prod", nodegroupName="blue")["nodegroup"]
        return [found["scalingConfig"][name] for name in ("minSize", "maxSize", "desiredSize")]

    sandbox.eks_cluster("prod")
    work.write(CLUSTER.replace("SOURCE", publish(work.home / "nodes", {"main.tf": NODE_GROUP})))
    work.set_variables(sizes=[1, 20, 2], subnet_ids=sandbox.subnets())
    work.init()
    work.apply()
    sandbox.node_group("prod", "blue", 1, 20, 5)
    writes = sandbox.writes()
    assert "add --managed-node-groups" in work.fleetkeel("adopt", check=False).text
    adopted = work.fleetkeel("adopt", "--managed-node-groups", *apply)
    assert ("Recorded module.nodes" in adopted.text) == bool(apply)
    assert f"{0 if apply else 1} added, 0 changed, 0 destroyed" in work.apply().text
    assert (sandbox.writes(), sizes()) == (writes, [1, 20, 5])

    work.set_variables(sizes=[7, 20, 8], subnet_ids=sandbox.subnets())
    work.apply()
    assert sizes() == [7, 20, 8]
    module = work.path / ".terraform/modules/nodes/main.tf"
    module.write_text(NODE_GROUP.replace("var.sizes[2]", "9"))
    assert_guard_stops(work.plan())
    module.write_text(NODE_GROUP)

    writes = sandbox.writes()
    assert "Some files stay fleetkeel_providers.tf" in work.fleetkeel("release").text
    assert work.fleetkeel("release", check=False).code == 1
    work.apply()
    work.fleetkeel("release")
    assert (sandbox.writes(), sizes()) == (writes, [7, 20, 8])
    assert list(work.path.rglob("*fleetkeel*.tf")) == []


@on_one_cli
def test_root_modules_that_share_a_module_are_released_in_turn(work, sandbox):
    work.write(GROUPS, "shared/main.tf")
    call = f'source = "../shared"\nname = "a"\nsize = 0\ntemplate = "{sandbox.launch_template()}"'
    for name in ("staging", "production"):
        work.write(f'provider "aws" {{}}\nmodule "m" {{\n{call}\n}}', f"{name}/main.tf")
        work.fleetkeel("adopt", "-chdir", name)
    assert "with this one: production" in work.fleetkeel("release", "-chdir=staging").text
    top, work.path = work.path, work.path / "production"
    assert_guard_stops(work.plan())
    work.fleetkeel("release")
    assert list(top.rglob("*fleetkeel*.*")) == []


@on_one_cli
def test_release_says_which_files_a_size_of_the_users_keeps(work, sandbox):
    sandbox.node_group("prod", "blue")
    size = 'cluster_name = "prod"\nnode_group_name = "blue"\nmin_size = 1\nmax_size = 10'
    work.write(
        f'{GROUPS}provider "aws" {{}}\nresource "fleetkeel_eks_node_group_size" "s" {{\n{size}\n}}'
    )
    work.set_variables(name="a", size=0, template=sandbox.launch_template())
    work.fleetkeel("adopt")
    assert (
        "Some files stay fleetkeel_providers.tf zz_fleetkeel_override.tf"
        " Fleetkeel is still used by fleetkeel_eks_node_group_size.s."
    ) in work.fleetkeel("release").text


TRIGGERED = """
resource "terraform_data" "whole" {
  lifecycle { replace_triggered_by = [aws_autoscaling_group.this] }
}
resource "terraform_data" "by_id" {
  lifecycle { replace_triggered_by = [aws_autoscaling_group.this.id] }
}
"""


@on_one_cli
def test_what_a_group_triggers_is_replaced_by_neither_adopt_nor_release(work, sandbox):
    def triggered():
        found = (each for each in work.resources() if each["type"] == "terraform_data")
        return [each["instances"][0]["attributes"]["id"] for each in found]

    work.write(GROUPS + TRIGGERED)
    work.set_variables(name="a&b", size=0, template=sandbox.launch_template())
    work.init()
    work.apply()
    before = triggered()
    assert "replacements terraform_data.whole These name" in work.fleetkeel("adopt").text
    assert "`fleetkeel adopt --apply`" in work.apply(check=False).text
    work.fleetkeel("adopt", "--apply")
    assert (work.plan().code, triggered()) == (0, before)

    mark = {"ResourceId": "a&b", "ResourceType": "auto-scaling-group", "Value": ""}
    moving = [{**mark, "Key": marks.SHIFT, "PropagateAtLaunch": False}]
    sandbox.call("CreateOrUpdateTags", Tags=moving)
    refused = work.fleetkeel("release", check=False)
    assert (refused.code, "live values" in refused.text) == (1, False)
    assert "`fleetkeel resume 'a&b'`" in refused.text
    assert "`fleetkeel status 'a&b'`" in refused.text
    sandbox.call("DeleteTags", Tags=moving)

    # hashicorp/aws removes this mark, which is no loss, but is an update.
    sandbox.call("CreateOrUpdateTags", Tags=[{**moving[0], "Key": marks.MEMBER}])
    refused = work.fleetkeel("release", check=False)
    assert (refused.code, "terraform_data.whole" in refused.text) == (1, True)
    assert "-target=aws_autoscaling_group.this" in work.fleetkeel("release", "--force").text
    work.apply("-target=aws_autoscaling_group.this")
    assert (work.plan().code, triggered()) == (0, before)


EPHEMERAL = """
ephemeral "aws_eks_cluster_auth" "token" { name = "prod" }
resource "terraform_data" "user" { depends_on = [ephemeral.aws_eks_cluster_auth.token] }
"""


@pytest.mark.parametrize("cli", ["tofu"], indirect=True)
def test_an_ephemeral_resource_stops_neither_review_nor_adoption(work, sandbox):
    waiting = GROUPS.replace("lifecycle {", "depends_on = [terraform_data.user]\nlifecycle {")
    work.write(waiting + EPHEMERAL)
    work.set_variables(name="a", size=0, template=sandbox.launch_template())
    work.init()
    work.run("plan", "-out=saved")
    assert '"mode":"ephemeral"' in work.run("show", "-json", "saved").stdout
    report = work.fleetkeel("review", "saved").text
    assert ("No danger" in report, "is targeted" in report) == (True, False)
    work.apply("saved")
    assert "Recorded aws_autoscaling_group.this" in work.fleetkeel("adopt", "--apply").text
