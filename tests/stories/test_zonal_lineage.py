"""One lineage on a group for each zone, under the real CLIs: its sizes and its warnings."""

import json

import pytest

from tests.overrides.helpers import on_one_cli
from tests.provider.fleet import sizes
from tests.stories.test_protocol import REQUIRED

pytestmark = pytest.mark.slow

GROUPS = """
variable "key" { default = "blue" }
variable "prefix" { default = "first" }
resource "aws_autoscaling_group" "pool" {
  provider            = fleetkeel
  for_each            = { for n in range(3) : "${var.key}-${n}" => n }
  name_prefix         = "${each.value}-${var.prefix}-"
  min_size            = 1
  max_size            = 20
  desired_capacity    = [4, 9, 6][each.value]
  vpc_zone_identifier = [var.subnet_ids[each.value]]
  launch_template { id = var.launch_template_id }
  policy { lineage = "pool" }
  lifecycle { create_before_destroy = true }
}
"""
NEIGHBOURS = "What the old nodes need may be destroyed first"


def warnings(workspace, *arguments):
    """Their titles, without the names of groups."""
    lines = workspace.run("plan", "-json", *arguments).stdout.splitlines()
    found = (each["diagnostic"] for each in map(json.loads, lines) if "diagnostic" in each)
    return sorted(each["summary"].partition(" (")[0].partition("-")[0] for each in found)


def zone_sizes(stage):
    return {name.rpartition("-")[0]: size for name, size in sizes(stage.sandbox).items()}


@on_one_cli
def test_a_renamed_key_and_a_replacement_keep_each_zones_size(stage):
    workspace = stage.workspace
    stage.copy("5-size-edits")
    workspace.write(REQUIRED + GROUPS)
    workspace.init()
    workspace.apply("-parallelism=1")
    assert zone_sizes(stage) == {"0-first": 4, "1-first": 9, "2-first": 6}
    stage.autoscale(12, min(sizes(stage.sandbox)))

    stage.set(prefix="second")
    assert warnings(workspace) == ["The group will be replaced"] * 3 + [NEIGHBOURS]
    stage.set(key="green")
    successions = [f"The new group succeeds {zone}" for zone in range(3)]
    assert warnings(workspace) == [*successions, NEIGHBOURS]
    assert warnings(workspace, "-destroy") == ["The destroy needs a successor"] * 3 + [NEIGHBOURS]
    workspace.apply()
    assert zone_sizes(stage) == {"0-second": 12, "1-second": 9, "2-second": 6}
