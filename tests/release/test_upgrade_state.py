"""State in which an earlier release copied sensitive values opens whole, and prints none."""

import os
import shutil

import pytest

from devtools.workspace import Workspace
from fleetkeel.sandbox import FastClock, Sandbox
from tests.release.installs import install_release, run
from tests.stories.test_protocol import REQUIRED

pytestmark = pytest.mark.release

SECRET = "hunter2"
GROUP = """
variable "secret" { sensitive = true }
provider "fleetkeel" {
  default_tags { tags = { default = var.secret } }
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
  policy { lineage = var.secret }
}
"""


@pytest.mark.parametrize(
    ("cli", "released"), [("tofu", "11cd343"), ("terraform", "c819341")], indirect=["cli"]
)
def test_the_plan_is_empty_and_prints_no_secret(tmp_path, cli, released):
    programs = install_release(tmp_path, released)
    with Sandbox(FastClock(100)) as sandbox:
        work = Workspace(tmp_path, cli, sandbox.environment())
        current = work.environment["PATH"]
        work.environment["PATH"] = os.pathsep.join([str(programs), os.defpath])
        shutil.rmtree(work.mirror)
        run("fleetkeel", "install", "--dir", work.mirror, cwd=work.path, env=work.environment)
        work.write(REQUIRED + GROUP)
        given = {"launch_template_id": sandbox.launch_template(), "subnet_ids": sandbox.subnets()}
        work.set_variables(**given, secret=SECRET)
        work.init()
        assert SECRET in work.apply().output

        work.environment["PATH"] = current
        work.run("show")
        plans = [work.plan(), work.plan("-refresh=false"), work.plan("-destroy", "-refresh=false")]
        assert [each.code for each in plans] == [0, 0, 2], [each.output for each in plans]
        sandbox.calls.clear()
        runs = [*plans, work.apply(), work.run("show")]
        assert [each.output for each in runs if SECRET in each.output] == []
        assert sandbox.writes() == []
