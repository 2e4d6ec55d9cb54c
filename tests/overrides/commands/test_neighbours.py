"""After `adopt`, an old group's attachments and permissions outlive its nodes."""

import json
import re

import pytest

from devtools.conformance import abridged
from fleetkeel.sandbox import Sandbox
from tests.conformance.test_guide import FILES, VARIABLES
from tests.overrides.helpers import on_one_cli, publish, workspace

pytestmark = pytest.mark.conformance

MODULE = """
variable "name" {}
variable "api" {}
variable "entry_type" {}
variable "policy_name" {}

resource "aws_iam_role" "this" {
  name               = var.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{
      Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy" "this" {
  name   = var.policy_name
  role   = aws_iam_role.this.id
  policy = sensitive(jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "ecr:BatchGetImage", Resource = "*" }]
  }))
}

resource "aws_eks_access_entry" "this" {
  count         = 1
  cluster_name  = "prod"
  principal_arn = aws_iam_role.this.arn
  type          = var.entry_type
}

resource "aws_security_group" "this" { name = var.name }

resource "aws_vpc_security_group_ingress_rule" "this" {
  for_each          = toset(["10.0.0.0/8"])
  security_group_id = aws_security_group.this.id
  cidr_ipv4         = each.key
  ip_protocol       = "-1"
}

resource "aws_autoscaling_group" "this" {
  name_prefix        = "${var.name}-"
  availability_zones = ["us-east-1a"]
  min_size           = 1
  max_size           = 60
  desired_capacity   = 2

  launch_template {
    name    = "nodes"
    version = "1"
  }

  tag {
    key                 = "fleetkeel:lineage"
    value               = "workers"
    propagate_at_launch = false
  }

  lifecycle {
    create_before_destroy = true
    ignore_changes        = [desired_capacity]
  }
}

resource "aws_autoscaling_traffic_source_attachment" "api" {
  autoscaling_group_name = aws_autoscaling_group.this.name

  traffic_source {
    identifier = var.api
    type       = "elbv2"
  }
}

output "group" { value = aws_autoscaling_group.this.name }
"""
ROOT = """
variable "keys" { type = set(string) }
variable "web" {}
variable "api" {}
variable "entry_type" { default = "EC2_LINUX" }
variable "policy_name" { default = "pull" }

module "nodes" {
  source      = "SOURCE"
  for_each    = var.keys
  name        = each.key
  api         = var.api
  entry_type  = var.entry_type
  policy_name = var.policy_name
}

resource "aws_autoscaling_attachment" "web" {
  for_each               = module.nodes
  autoscaling_group_name = each.value.group
  lb_target_group_arn    = var.web
}
"""
EARLIER_SPEC = """\
# From `fleetkeel adopt` (format 1). `fleetkeel release` removes what is marked "adopted".

module "nodes" {
  resource "aws_autoscaling_group" "this" {
    provider = fleetkeel # adopted

    lifecycle {
      heed_changes = [desired_capacity] # adopted
    }
  }
}
"""
SIZE = 6
LAST = ("DeleteAccessEntry", "DeleteRolePolicy", "RevokeSecurityGroupIngress")


class Cluster:
    def __init__(self, sandbox, home, cli):
        self.sandbox = sandbox
        self.work = abridged.offer(workspace(home, cli, sandbox.environment()))
        self.balancers = {name: sandbox.target_group(name) for name in ("web", "api")}
        sandbox.launch_template()
        sandbox.eks_cluster("prod")
        self.work.write(ROOT.replace("SOURCE", publish(home / "module", {"main.tf": MODULE})))

    def apply(self, keys, *arguments, check=True, **variables):
        self.work.set_variables(keys=keys, **self.balancers, **variables)
        return self.work.apply(*arguments, check=check)

    def start(self, key):
        """Creates the group, and grows it as an autoscaler would."""
        self.apply([key])
        (group,) = self.sandbox.call("DescribeAutoScalingGroups")["AutoScalingGroups"]
        name = group["AutoScalingGroupName"]
        self.sandbox.call("SetDesiredCapacity", AutoScalingGroupName=name, DesiredCapacity=SIZE)
        self.sandbox.clock.sleep(3)  # To boot, and pass the health check.

    def apply_without_writing(self, keys):
        writes = self.sandbox.writes()
        run = self.apply(keys)
        assert self.sandbox.writes() == writes
        return run

    def swap(self, old, *steps, balancers=("web", "api")):
        """Applies each list of keys in turn, and judges what became of the old key's nodes."""
        sandbox, start = self.sandbox, self.sandbox.now()
        healthy = {arn: sandbox.healthy_targets(arn) for arn in map(self.balancers.get, balancers)}
        assert {len(each) for each in healthy.values()} == {SIZE}
        for keys in steps:
            self.apply(keys)
        changes = [each for each in sandbox.target_events if each.time > start]
        assert min(each.healthy for each in changes) == SIZE
        assert not any(sandbox.healthy_targets(arn) & old for arn, old in healthy.items())
        ends = [
            each.time
            for each in sandbox.instance_events
            if each.group.startswith(old) and each.new_state == "Terminated"
        ]
        deleted = {c.action: c.time for c in sandbox.writes() if c.time > start}
        assert len(ends) == SIZE
        assert [action for action in LAST if deleted[action] < max(ends)] == []


@pytest.fixture
def cluster(tmp_path, cli):
    with Sandbox(boot_seconds=2, shutdown_seconds=1.5, health_check_seconds=0.5) as sandbox:
        yield Cluster(sandbox, tmp_path, cli)


def test_swapping_a_key_keeps_the_targets_and_deletes_what_the_nodes_need_last(cluster, cli):
    work = cluster.work
    if cli.name == "tofu":  # One program upgrades an earlier adoption; the other adopts afresh.
        work.write(EARLIER_SPEC, "fleetkeel.hcl")
    work.fleetkeel("init")
    cluster.start("blue")

    work.fleetkeel("adopt")
    cluster.apply_without_writing(["blue"])
    cluster.swap("blue", ["green"])
    cluster.swap("green", ["green", "red"], ["red"])
    assert work.plan().code == 0

    work.fleetkeel("release")
    assert not list(work.path.glob("*fleetkeel*"))
    # All that goes is the terraform_data in fleetkeel_order.tf, and the lineage's own tag.
    earlier = len(cluster.sandbox.writes())
    assert "0 added, 1 changed, 1 destroyed" in cluster.apply(["red"]).text
    writes = cluster.sandbox.writes()[earlier:]
    assert [tag["Key"] for each in writes for tag in each.params.get("Tags", ())] == [
        "fleetkeel:member"
    ]
    assert {each.action for each in writes} <= {"DeleteTags", "UpdateAutoScalingGroup"}


@pytest.mark.parametrize("cli", ["tofu"], indirect=True)
def test_an_attachment_inside_the_module_waits_for_the_new_key_even_if_that_fails(cluster):
    work, sandbox = cluster.work, cluster.sandbox
    # The root's attachment would hold the module's back, and so hide the fault.
    root = (work.path / "main.tf").read_text().partition('resource "aws_autoscaling_att')[0]
    work.write(root)
    work.fleetkeel("adopt")
    cluster.start("blue")
    serving = sandbox.healthy_targets(cluster.balancers["api"])

    sandbox.faults.fail_launches("We currently do not have sufficient capacity.")
    assert "A launch failed" in cluster.apply(["green"], check=False).text
    assert sandbox.healthy_targets(cluster.balancers["api"]) == serving
    assert not {*LAST} & {call.action for call in sandbox.writes()}

    sandbox.faults.clear()
    cluster.swap("blue", ["green"], balancers=["api"])


GUIDES_NEIGHBOURS = """
resource "aws_lb_target_group" "web" {
  port     = 80
  protocol = "HTTP"
  vpc_id   = data.aws_vpc.default.id
}

data "aws_vpc" "default" { default = true }
"""


@on_one_cli
def test_the_guides_example_is_destroyed_in_order(cluster):
    work, sandbox = cluster.work, cluster.sandbox
    own = MODULE[: MODULE.index('resource "aws_security_group"')]
    own = re.sub(r'(entry|policy)" "this" {(\s+count += 1)?', r'\1" "nodes" {', own)
    work.write(FILES["providers.tf"] + VARIABLES + own + GUIDES_NEIGHBOURS, "rest.tf")
    work.write(FILES["main.tf, with neighbours"])
    work.set_variables(name="workers", api="", entry_type="EC2_LINUX", policy_name="pull")
    placing = {"launch_template_id": sandbox.launch_template(), "subnet_ids": sandbox.subnets()}
    work.write(json.dumps(placing), "placing.auto.tfvars.json")
    work.init()
    work.apply()
    work.destroy()
    actions = [call.action for call in sandbox.writes()]
    assert {*LAST[:2]} <= {*actions[actions.index("DeleteAutoScalingGroup") :]}


@on_one_cli
def test_replacing_a_neighbour_goes_as_the_guide_says(cluster):
    work, sandbox = cluster.work, cluster.sandbox

    def policies():
        return sandbox.client("iam").list_role_policies(RoleName="blue")["PolicyNames"]

    def entry_type():
        arn = sandbox.client("iam").get_role(RoleName="blue")["Role"]["Arn"]
        found = sandbox.client("eks").describe_access_entry(clusterName="prod", principalArn=arn)
        return found["accessEntry"]["type"]

    assert "module.nodes.aws_eks_access_entry.this" in work.fleetkeel("adopt").text
    cluster.apply(["blue"])

    # Under another name it works, and the group is not updated.
    renamed = {"policy_name": "renamed"}
    assert "1 added, 0 changed, 1 destroyed" in cluster.apply(["blue"], **renamed).text
    assert policies() == ["renamed"]

    # With the same identity it is refused, and the old one stays.
    edits = renamed | {"entry_type": "EC2_WINDOWS"}
    assert "ResourceInUse" in cluster.apply(["blue"], check=False, **edits).text
    assert entry_type() == "EC2_LINUX"

    # An inline policy is overwritten and then deleted.
    replace = '-replace=module.nodes["blue"].aws_iam_role_policy.this'
    cluster.apply(["blue"], replace, **renamed)
    assert policies() == []
    cluster.apply(["blue"], **renamed)
    assert policies() == ["renamed"]

    # With the order turned off, each is destroyed first, as it was before adoption.
    spec = (work.path / "fleetkeel.hcl").read_text().replace("destroy = true", "destroy = false")
    for name in ("aws_eks_access_entry", "aws_iam_role_policy"):
        spec = spec.replace(f"{name}.this[*].id,", "")
    work.write(spec, "fleetkeel.hcl")
    work.fleetkeel("sync")
    cluster.apply(["blue"], replace, **edits)
    assert (entry_type(), policies()) == ("EC2_WINDOWS", ["renamed"])
