"""What the real CLIs print of sensitive values."""

from tests.stories.test_protocol import REQUIRED

SECRET = "hunter2"
GROUPS = """
variable "secret" { sensitive = true }
provider "fleetkeel" {
  default_tags { tags = { default = var.secret } }
  policy { ignore_changes = ["tag:${var.secret}"] }
}
resource "aws_autoscaling_group" "w" {
  provider            = fleetkeel
  name                = "workers"
  min_size            = 0
  max_size            = 1
  vpc_zone_identifier = var.subnet_ids
  launch_template { id = var.launch_template_id }
  tag {
    key                 = "token"
    value               = var.secret
    propagate_at_launch = false
  }
  initial_lifecycle_hook {
    name                 = var.secret
    lifecycle_transition = "autoscaling:EC2_INSTANCE_LAUNCHING"
  }
  policy {
    lineage = var.secret
    drain   = "eks:${var.secret}"
  }
}
resource "aws_autoscaling_group" "plain" {
  provider            = fleetkeel
  count               = 1
  min_size            = 0
  max_size            = 1
  vpc_zone_identifier = var.subnet_ids
  launch_template { id = var.launch_template_id }
}
# Both CLIs would refuse this output if the schema marked any attribute as sensitive.
output "name" { value = one(aws_autoscaling_group.plain).name }
"""


def test_a_secret_is_printed_by_no_create_repair_edit_or_destroy(stage):
    workspace = stage.workspace
    stage.copy("5-size-edits")
    workspace.write(REQUIRED + GROUPS)
    stage.set(secret=SECRET)
    workspace.init()
    runs = [workspace.apply()]
    assert SECRET in {each["Value"] for each in stage.group()["Tags"]}
    stage.aws.delete_lifecycle_hook(AutoScalingGroupName="workers", LifecycleHookName=SECRET)
    runs.append(workspace.plan())
    stage.expect(runs[-1], "a launch hook is missing")
    stage.set(secret=f"{SECRET}-rotated")
    runs += [workspace.apply(), workspace.plan("-destroy"), workspace.run("show")]
    stage.expect(runs[-2], "2 to destroy")
    assert [line for run in runs for line in run.output.splitlines() if SECRET in line] == []
    stage.expect_empty_plan()
