"""From hashicorp/aws to Fleetkeel and back, with both real providers against the sandbox."""

import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

from devtools import toolchain
from devtools.conformance import abridged
from fleetkeel.sandbox import Sandbox
from tests.overrides import fleet
from tests.overrides.helpers import assert_guard_stops, publish, rule, snapshot, workspace

pytestmark = pytest.mark.conformance

ROOT = """
variable "node_groups" {{ type = any }}
variable "region" {{ default = "us-east-1" }}

provider "aws" {{
  region            = var.region
  s3_use_path_style = true
}}

provider "aws" {{
  alias  = "west"
  region = "us-west-2"
}}

module "cluster" {{
  source          = "{source}"
  name            = "east"
  launch_template = "{template}"

  self_managed_node_groups = var.node_groups
}}

resource "aws_launch_template" "west" {{
  provider      = aws.west
  image_id      = "ami-12c6146b"
  instance_type = "t3.micro"
}}

resource "aws_autoscaling_group" "in_root" {{
  provider           = aws.west
  name               = "in-root"
  availability_zones = ["us-west-2a"]
  min_size           = 0
  max_size           = 5

  launch_template {{
    id      = aws_launch_template.west.id
    version = "1"
  }}
}}
"""
OWN_SPEC = "# Ours.\n" + rule("cluster", "terraform_data.key", "prevent_destroy = true")


@pytest.fixture
def sandbox():
    with Sandbox() as running:
        yield running


def users_files(work):
    files = snapshot(work.path)
    return {name: text for name, text in files.items() if not name.startswith(".terraform/")}


def providers(work):
    groups = [each for each in work.resources() if each["type"] == "aws_autoscaling_group"]
    return {each["provider"].rpartition("/")[2] for each in groups}


def test_a_whole_configuration_is_adopted_edited_and_released(tmp_path, cli, sandbox):
    work = abridged.offer(workspace(tmp_path, cli, sandbox.environment()))
    autoscaling = sandbox.client("autoscaling")

    def live(name):
        found = autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])
        return found["AutoScalingGroups"][0]

    source = publish(tmp_path / "cluster", fleet.FILES)
    work.write(ROOT.format(source=source, template=sandbox.launch_template()))
    work.set_variables(node_groups={"blue": {"desired_size": 3}, "green": {"desired_size": 3}})
    work.write(OWN_SPEC, "fleetkeel.hcl")
    work.fleetkeel("init")
    work.apply()
    for name in ("east-blue", "east-green"):
        autoscaling.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=45)
    arn = live("east-blue")["AutoScalingGroupARN"]

    # Adopting writes nothing to AWS.
    writes = sandbox.writes()
    assert writes
    assert "no use for them: s3_use_path_style" in work.fleetkeel("adopt").text
    work.apply()
    assert sandbox.writes() == writes
    assert providers(work) == {'fleetkeel"]', 'fleetkeel"].west'}

    # An edit takes effect, others' entries stay, and a tag sets one group's policy.
    target_group = sandbox.target_group("web")
    autoscaling.attach_load_balancer_target_groups(
        AutoScalingGroupName="east-blue", TargetGroupARNs=[target_group]
    )
    tag = {"ResourceType": "auto-scaling-group", "Key": "theirs", "PropagateAtLaunch": False}
    autoscaling.create_or_update_tags(Tags=[{**tag, "ResourceId": "east-blue", "Value": "1"}])
    policy = {"fleetkeel:ignore_changes": "desired_capacity"}
    frozen = {"desired_size": 50, "autoscaling_group_tags": policy}
    work.set_variables(node_groups={"blue": {"desired_size": 50}, "green": frozen})
    work.apply()
    assert [live(f"east-{each}")["DesiredCapacity"] for each in ("blue", "green")] == [50, 45]
    assert live("east-blue")["TargetGroupARNs"] == [target_group]

    # Release refuses to lose the tag, and leaves everything as it was.
    before = users_files(work)
    refused = work.fleetkeel("release", check=False)
    assert refused.code == 1
    assert 'node_group["blue"].aws_autoscaling_group.this: - remove the tag theirs' in refused.text
    assert users_files(work) == before
    work.fleetkeel("sync", "--check")

    autoscaling.delete_tags(Tags=[{**tag, "ResourceId": "east-blue"}])
    work.fleetkeel("release")
    assert (work.path / "fleetkeel.hcl").read_text() == OWN_SPEC
    assert not (work.path / "fleetkeel_providers.tf").exists()
    writes = sandbox.writes()
    work.apply()
    assert sandbox.writes() == writes
    assert providers(work) == {'aws"]', 'aws"].west'}
    blue = live("east-blue")
    assert (blue["AutoScalingGroupARN"], blue["DesiredCapacity"]) == (arn, 50)
    assert blue["TargetGroupARNs"] == [target_group]


def test_release_protects_a_fleet_until_forced_even_if_it_is_interrupted(tmp_path, sandbox):
    cli = toolchain.program("tofu")
    work = abridged.offer(workspace(tmp_path, cli, sandbox.environment()))
    unfrozen = fleet.NODE_GROUP.replace("[desired_capacity]", "[]")
    source = publish(tmp_path / "cluster", fleet.FILES | {"modules/node-group/main.tf": unfrozen})
    work.write(f"""
variable "size" {{ type = number }}
provider "aws" {{ alias = "east" }}
module "cluster" {{
  source          = "{source}"
  providers       = {{ aws = aws.east }}
  name            = "east"
  launch_template = "{sandbox.launch_template()}"

  self_managed_node_groups = {{ blue = {{ desired_size = var.size }} }}
}}
""")
    work.fleetkeel("adopt")
    work.apply("-var=size=3")
    assert providers(work) == {'fleetkeel"].east'}
    sandbox.client("autoscaling").set_desired_capacity(
        AutoScalingGroupName="east-blue", DesiredCapacity=45
    )
    before = users_files(work)

    command = [sys.executable, "-m", "fleetkeel", "release", "-var=size=3"]
    with subprocess.Popen(command, cwd=work.path, env=work.environment) as process:
        deadline = time.monotonic() + 60
        while (work.path / "fleetkeel_guard.tf").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert (work.path / "fleetkeel_release.tf").exists()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM
    assert users_files(work) == before

    assert "No value for required variable" in work.fleetkeel("release", check=False).text
    refused = work.fleetkeel("release", "-var", "size=3", check=False)
    assert "lower desired_capacity from 45 to 3" in refused.text
    assert (refused.code, users_files(work)) == (1, before)

    shutil.rmtree(work.path / ".terraform")
    work.run("get")
    work.fleetkeel("init")
    (override,) = work.path.glob(".terraform/modules/cluster/modules/*/zz_*_override.tf")
    override.write_text(re.sub("provider += fleetkeel", "", override.read_text()))
    assert_guard_stops(work.apply("-var=size=3", check=False))

    assert "from 45 to 3" in work.fleetkeel("release", "--force", "-var=size=3").text
    assert not [
        name
        for name in snapshot(work.path)
        if name.endswith((".tf", ".hcl")) and "fleetkeel" in name
    ]
