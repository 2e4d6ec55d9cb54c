"""Replacing a group that is configured at 3 and runs at 200."""

import pytest

from devtools.demo.stage import fewest_in_service
from tests.stories.test_protocol import REQUIRED

pytestmark = pytest.mark.slow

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
    marks = sorted(each["Key"] for each in stage.group(name)["Tags"])
    assert marks == ["fleetkeel:lineage", "fleetkeel:member"]


def test_a_replacement_and_then_a_renamed_key_never_drop_below_200(stage, since):
    stage.set(groups={"blue": "second-"})
    stage.expect(stage.workspace.apply(), "must be replaced", "live capacity of 200")
    assert_only(stage, "second-", since)
    stage.set(groups={"green": "third-"})
    stage.expect(stage.workspace.apply(), "The new group succeeds second-", "starts at 200")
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


ADDRESS = 'aws_autoscaling_group.pool["blue"]'


def start(stage, policy, groups, size=None):
    """Returns the groups' names."""
    stage.copy("5-size-edits")
    stage.workspace.write(REQUIRED + GROUPS.replace('lineage = "pool"', f"\n{policy}\n"))
    stage.workspace.init()
    stage.set(groups=groups)
    stage.workspace.apply()
    for name in sizes(stage) if size else ():
        stage.autoscale(size, name)
        stage.sandbox.clock.sleep(60)
    return list(sizes(stage))


@pytest.fixture
def rolled_back(stage):
    """The good group is deposed: its destroy stopped part way, and was undone."""
    (old,) = start(stage, 'lineage = "pool"', {"blue": "blue-"}, size=8)
    stage.sandbox.faults.deny("ResumeProcesses")
    stage.set(groups={"blue": "second-"})
    stage.expect(stage.workspace.apply(check=False), f"fleetkeel shift {old} --rollback")
    stage.sandbox.faults.clear()
    stage.workspace.fleetkeel("shift", old, "--rollback", "--yes", "--no-kubernetes")
    assert list(sizes(stage).values()) == [8, 8]
    stage.set(groups={"blue": "blue-"})
    return old


def test_the_way_back_is_to_revert_the_configuration(stage, rolled_back):
    since = stage.sandbox.now()
    stage.expect(stage.workspace.apply(), "deposed")
    ((name, size),) = sizes(stage).items()
    assert (name.startswith("blue-"), size) == (True, 8)
    assert fewest_in_service(stage.sandbox, since) >= 8
    stage.expect_empty_plan()


def test_the_way_back_to_the_very_same_group_is_to_import_it(stage, rolled_back):
    workspace = stage.workspace
    (new,) = sizes(stage).keys() - {rolled_back}
    workspace.fleetkeel("shift", new, rolled_back, "--yes", "--no-kubernetes")
    workspace.run("state rm", ADDRESS)
    workspace.run("import", ADDRESS, rolled_back)
    workspace.apply()
    assert sizes(stage) == {rolled_back: 8, new: 0}
    stage.expect_empty_plan()


@pytest.mark.parametrize("route", ["saved plan", "-refresh=false"])
def test_the_limit_holds_for_a_plan_that_has_not_seen_the_live_size(stage, route):
    workspace = stage.workspace
    # Its size is enforced, so the new group does not take over the live one.
    (old,) = start(stage, "max_scale_in_percent = 25\nshared = []", {"blue": "blue-"})
    stage.set(groups={"blue": "second-"})
    if route == "saved plan":
        workspace.run("plan", "-out=saved")
    stage.autoscale(24, old)
    stage.sandbox.clock.sleep(60)
    for arguments in (["saved" if route == "saved plan" else route], []):
        stage.expect(workspace.apply(*arguments, check=False), "falls from 24 to 3")
    assert stage.in_service(old) == 24
    (new,) = sizes(stage).keys() - {old}
    main = workspace.path / "main.tf"
    workspace.write(main.read_text().replace("desired_capacity    = 3", "desired_capacity = 18"))
    workspace.apply()
    assert sizes(stage) == {new: 18}


def test_a_tainted_group_outlives_a_create_that_only_warns(stage):
    (old,) = start(stage, 'on_timeout = "warn"', {"blue": "blue-"}, size=12)
    text = (stage.workspace.path / "main.tf").read_text()
    patience = 'wait_for_capacity_timeout = "1s"\nignore_failed_scaling_activities = true\n'
    stage.workspace.write(text.replace("policy {", f"{patience}policy {{"))
    stage.sandbox.faults.fail_launches("No capacity.")
    stage.workspace.run("taint", ADDRESS)
    stage.expect(stage.workspace.apply(check=False), "No capacity.", "was left as it is")
    assert stage.in_service(old) == 12


def test_a_renamed_key_that_cannot_launch_ends_with_its_reason(stage):
    (old,) = start(stage, 'lineage = "pool"', {"blue": "blue-"})
    stage.sandbox.faults.fail_launches("No capacity.")
    stage.set(groups={"green": "green-"})
    stage.expect(
        stage.workspace.apply(check=False), "No ready successor", "failed: A launch failed"
    )
    assert stage.in_service(old) == 3


def test_keys_renamed_with_one_slot_finish_or_say_to_apply_again(stage):
    policy = 'lineage = substr(each.value, 0, 1)\ntimeout = "10s"'
    start(stage, policy, {"a1": "a1-", "b1": "b1-"})
    since = stage.sandbox.now()
    stage.set(groups={"a2": "a2-", "b2": "b2-"})
    if (first := stage.workspace.apply("-parallelism=1", check=False)).code:
        stage.expect(first, "If this apply creates its successor, apply again")
        stage.workspace.apply("-parallelism=1")
    assert sorted(name[:3] for name in sizes(stage)) == ["a2-", "b2-"]
    assert fewest_in_service(stage.sandbox, since) >= 6
