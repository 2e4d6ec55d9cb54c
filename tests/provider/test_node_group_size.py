import pytest

from devtools.driver import Driver, connect
from fleetkeel.core.values import UNKNOWN

CONFIG = {
    "cluster_name": "prod",
    "node_group_name": "nodes",
    "min_size": 1,
    "max_size": 100,
    "desired_size": 3,
}


def sizes(sandbox):
    found = sandbox.client("eks").describe_nodegroup(clusterName="prod", nodegroupName="nodes")
    return tuple(
        found["nodegroup"]["scalingConfig"][n] for n in ("minSize", "maxSize", "desiredSize")
    )


@pytest.fixture
def driver(sandbox):
    sandbox.node_group("prod", "nodes", 1, 100, 45)
    undrained = connect(sandbox, policy=[{"drain_on": []}])
    return Driver(undrained, "fleetkeel_eks_node_group_size")


def test_taking_over_and_letting_go_write_nothing(driver, sandbox):
    assert not driver.apply(CONFIG).failed
    assert driver.state["live_capacity"] == 45
    sandbox.node_group("prod", "nodes", 1, 100, 60)
    assert driver.plan(CONFIG).action == "none"
    assert not driver.destroy().failed
    assert sandbox.writes() == []


def test_taking_over_never_shrinks(driver, sandbox):
    outcome = driver.apply({**CONFIG, "max_size": 10})
    assert (outcome.summaries, sandbox.writes()) == (
        ["Taking over would shrink the node group"],
        [],
    )


@pytest.mark.parametrize(
    ("edit", "after"),
    [
        ({"desired_size": 50}, (1, 100, 50)),
        ({"desired_size": 2}, (1, 100, 2)),
        ({"desired_size": 10, "max_size": 90}, (1, 90, 45)),
        ({"min_size": 60}, (60, 100, 60)),
        ({"max_size": 20}, (1, 20, 20)),
    ],
)
def test_edits_follow_the_groups_rules_in_one_call(driver, sandbox, edit, after):
    driver.apply(CONFIG)
    plan = driver.plan({**CONFIG, **edit})
    assert plan.capacity == (45, after[2])
    assert not driver.apply_plan(plan).failed
    assert (sizes(sandbox), len(sandbox.writes())) == (after, 1)
    assert driver.plan({**CONFIG, **edit}).action == "none"


def test_bounds_are_enforced_unless_shared(driver, sandbox):
    shared = {**CONFIG, "policy": [{"shared": ["min_size", "desired_size"]}]}
    driver.apply(shared)
    sandbox.node_group("prod", "nodes", 5, 80, 45)
    driver.apply(shared)
    assert sizes(sandbox) == (5, 100, 45)
    driver.apply(CONFIG)
    assert sizes(sandbox) == (1, 100, 45)


def test_an_unshared_size_is_enforced(driver, sandbox):
    driver.apply(CONFIG)
    assert not driver.apply({**CONFIG, "policy": [{"shared": []}]}).failed
    assert sizes(sandbox) == (1, 100, 3)


def test_a_saved_cut_that_has_deepened_is_refused(driver, sandbox):
    driver.apply(CONFIG)
    plan = driver.plan({**CONFIG, "max_size": 40})
    sandbox.node_group("prod", "nodes", 1, 100, 90)
    assert driver.apply_plan(plan).summaries == ["The fleet has grown since the plan"]


def test_a_failed_update_gives_its_reason_and_is_tried_again(driver, sandbox):
    driver.apply(CONFIG)
    sandbox.faults.fail_node_group_update("No capacity.")
    assert "No capacity." in driver.apply({**CONFIG, "desired_size": 50}).text
    driver.apply({**CONFIG, "desired_size": 50})
    assert sizes(sandbox)[2] == 50


def test_a_missing_node_group_is_named(driver):
    assert driver.apply({**CONFIG, "node_group_name": "typo"}).summaries == ["No such node group"]


def test_an_import_keeps_the_live_size(driver, sandbox):
    driver.import_("prod:nodes")
    assert not driver.apply(CONFIG).failed
    assert (sandbox.writes(), driver.plan(CONFIG).action) == ([], "none")


def test_an_edit_counts_in_the_apply_that_shares_its_size(driver, sandbox):
    driver.apply({**CONFIG, "desired_size": 45, "policy": [{"shared": []}]})
    shared = [{"shared": ["min_size", "desired_size"]}]
    driver.apply({**CONFIG, "min_size": 10, "desired_size": 50, "policy": shared})
    assert sizes(sandbox) == (10, 100, 50)


def test_bounds_cannot_move_past_an_enforced_size(driver):
    enforced = {**CONFIG, "desired_size": 45, "policy": [{"shared": []}]}
    driver.apply(enforced)
    assert driver.plan({**enforced, "max_size": 5}).summaries == ["Size outside its bounds"]


def test_the_live_size_is_the_groups_and_not_the_copy_that_trails_it(driver, sandbox):
    group = sandbox.node_group("prod", "nodes", 1, 100, 45)
    driver.apply(CONFIG)
    sandbox.call("SetDesiredCapacity", AutoScalingGroupName=group, DesiredCapacity=70)
    assert sizes(sandbox) == (1, 100, 45)
    plan = driver.plan({**CONFIG, "max_size": 90})
    assert plan.capacity == (70, 70)
    assert not driver.apply_plan(plan).failed
    assert (sandbox.group(group)["DesiredCapacity"], sandbox.group(group)["MaxSize"]) == (70, 90)


@pytest.mark.parametrize("name", ["cluster_name", "node_group_name", "region"])
def test_an_edit_holds_when_a_name_is_not_known_until_apply(driver, sandbox, name):
    config = {**CONFIG, "region": "us-east-1", "desired_size": 10}
    driver.apply(config)
    plan = driver.plan({**config, "desired_size": 8, name: UNKNOWN})
    assert plan.summaries == ["The size is not known yet"]
    assert not driver.apply_plan(plan, {**config, "desired_size": 8}).failed
    assert sizes(sandbox) == (1, 100, 8)


def test_another_node_group_is_taken_over_at_its_live_size(driver, sandbox):
    other = sandbox.node_group("prod", "other", 1, 100, 30)
    driver.apply(CONFIG)
    assert not driver.apply({**CONFIG, "node_group_name": "other", "desired_size": 2}).failed
    assert (driver.state["id"], sandbox.group(other)["DesiredCapacity"]) == ("prod:other", 30)
    assert sandbox.writes() == []


def test_a_cut_is_not_lost_to_a_forced_replacement(driver):
    driver.apply(CONFIG)
    plan = driver.plan({**CONFIG, "desired_size": 2}, force_replace=True)
    assert plan.summaries[-1] == "An edit would be lost in the replacement"
