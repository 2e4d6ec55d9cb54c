"""`kill -9` of Terraform in the middle of a create, while another state applies the same code."""

import subprocess
import threading

import pytest

from devtools.workspace import COMMAND_TIMEOUT_SECONDS, Workspace
from tests.overrides.helpers import on_one_cli
from tests.provider.fleet import sizes
from tests.stories.test_protocol import REQUIRED

pytestmark = pytest.mark.slow

GROUPS = """
variable "names" {}
variable "wait" { default = "10m" }
resource "aws_autoscaling_group" "w" {
  provider                         = fleetkeel
  count                            = length(var.names)
  name                             = var.names[count.index]
  name_prefix                      = var.names[count.index] == null ? "w-" : null
  min_size                         = 3
  max_size                         = 3
  vpc_zone_identifier              = var.subnet_ids
  wait_for_capacity_timeout        = var.wait
  ignore_failed_scaling_activities = true
  launch_template { id = var.launch_template_id }
}
"""


def prepare(workspace, sandbox, **variables):
    workspace.write(REQUIRED + GROUPS)
    given = {"launch_template_id": sandbox.launch_template(), "subnet_ids": sandbox.subnets()}
    workspace.set_variables(**given, **variables)
    workspace.init()


def stored(workspace):
    return {each["attributes"]["id"] for each in workspace.resources()[0]["instances"]}


@on_one_cli
def test_a_create_keeps_its_groups_while_it_runs_and_the_next_takes_them_over(stage, tmp_path):
    sandbox, ours = stage.sandbox, stage.workspace
    theirs = Workspace(tmp_path / "theirs", ours.cli, sandbox.environment())
    prepare(ours, sandbox, names=[None, None, "fixed"])
    prepare(theirs, sandbox, names=[None], wait="0")
    sandbox.faults.fail_launches("No capacity.")
    sized = threading.Semaphore(0)
    sandbox.after("UpdateAutoScalingGroup", lambda _: sized.release(), times=3)
    command = [ours.cli, "apply", "-auto-approve"]
    with subprocess.Popen(
        command, cwd=ours.path, env=ours.environment, stdout=subprocess.DEVNULL
    ) as apply:
        try:
            assert all(sized.acquire(timeout=COMMAND_TIMEOUT_SECONDS) for _ in range(3))
            running = set(sizes(sandbox))
            theirs.apply()
        finally:
            apply.kill()  # Only Terraform, so that its provider sees it go.
    assert stored(theirs).isdisjoint(running)

    sandbox.faults.clear()
    stage.expect(ours.apply(), "fixed will be taken over")
    assert (stored(ours), set(sizes(sandbox))) == (running, running | stored(theirs))
    assert [stage.in_service(name) for name in running] == [3, 3, 3]
    stage.expect_empty_plan()
