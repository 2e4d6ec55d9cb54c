"""Replacing a group that is configured at 3 and runs at 200."""

import pytest

from devtools.demo.stage import fewest_in_service
from tests.stories.test_protocol import REQUIRED

GROUPS = """
variable "groups" { type = map(string) }
resource "aws_autoscaling_group" "pool" {
  provider            = fleetkeel
  for_each            = var.groups
  name_prefix         = each.value
  min_size            = 1
  max_size            = 300
  desired_capacity    = 3
  vpc_zone_identifier = var.subnet_ids
  launch_template { id = var.launch_template_id }
  policy { lineage = "pool" }
  lifecycle { create_before_destroy = true }
}
"""


def sizes(stage):
    groups = stage.sandbox.call("DescribeAutoScalingGroups")["AutoScalingGroups"]
    return {each["AutoScalingGroupName"]: each["DesiredCapacity"] for each in groups}


@pytest.fixture
def since(stage):
    """When blue began to run at 200."""
    stage.copy("5-size-edits")
    stage.workspace.write(REQUIRED + GROUPS)
    stage.workspace.init()
    stage.set(groups={"blue": "blue-"})
    stage.workspace.apply()
    (name,) = sizes(stage)
    stage.autoscale(200, name)
    stage.sandbox.clock.sleep(60)
    assert stage.in_service(name) == 200
    return stage.sandbox.now()


def assert_only(stage, prefix, since):
    ((name, size),) = sizes(stage).items()
    assert (name.startswith(prefix), size) == (True, 200)
    assert fewest_in_service(stage.sandbox, since) >= 200
    assert [each["Key"] for each in stage.group(name)["Tags"]] == ["fleetkeel:lineage"]


def test_a_replacement_and_then_a_renamed_key_never_drop_below_200(stage, since):
    stage.set(groups={"blue": "second-"})
    stage.expect(stage.workspace.apply(), "must be replaced", "live capacity of 200")
    assert_only(stage, "second-", since)
    stage.set(groups={"green": "third-"})
    stage.workspace.apply()
    assert_only(stage, "third-", since)
    stage.expect_empty_plan()


def test_a_tainted_and_a_deposed_group_both_give_way_to_a_third(stage, since):
    stage.sandbox.faults.fail_launches("No capacity.")
    stage.set(groups={"blue": "second-"})
    stage.expect(stage.workspace.apply(check=False), "A launch failed")
    stage.sandbox.faults.clear()
    stage.expect(stage.workspace.apply(), "is tainted", "deposed")
    assert_only(stage, "second-", since)


def test_a_destroy_that_comes_before_its_create_keeps_its_policy(stage):
    """Terraform gives that destroy the create's private state, and a tainted group's has none."""
    workspace = stage.workspace
    stage.copy("5-size-edits")
    policy = 'policy {\n lineage = "pool"\n timeout = "1s"\n}'
    groups = GROUPS.replace('policy { lineage = "pool" }', policy)
    workspace.write(REQUIRED + groups.replace("lifecycle { create_before_destroy = true }", ""))
    workspace.init()
    stage.set(groups={"blue": "blue-"})
    workspace.apply()
    before = sizes(stage)
    stage.set(groups={"blue": "second-"})
    stage.expect(workspace.apply(check=False), "No ready successor", "create_before_destroy")
    workspace.run("taint", 'aws_autoscaling_group.pool["blue"]')
    for _ in range(2):
        stage.expect(workspace.apply(check=False), "No ready successor")
    assert sizes(stage) == before
