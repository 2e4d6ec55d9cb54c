"""State as release 0.1.0 wrote it. The samples never change: add new ones beside them."""

import json
from pathlib import Path

import pytest

from devtools.driver import Driver
from fleetkeel.provider.protocol import codec
from fleetkeel.provider.resources.catalogue import RESOURCE_TYPES

SAMPLES = Path(__file__).parent / "samples"


def load(fleet, type_name, format_number=1):
    sample = json.loads((SAMPLES / f"{type_name}.1.json").read_text())
    driver = Driver(fleet.driver.context, type_name)
    driver.state = codec.conform(RESOURCE_TYPES[type_name].fields, sample["attributes"])
    text = json.dumps(sample["private"]).replace('"format": 1', f'"format": {format_number}')
    driver.private = text.encode()
    return driver, sample["config"]


def test_a_groups_state_still_knows_what_was_declared_and_owned(fleet):
    driver, config = load(fleet, "aws_autoscaling_group")
    assert driver.plan(config, refresh=False).action == "none"
    plan = driver.plan({**config, "desired_capacity": 20, "tag": []}, refresh=False)
    assert (plan.capacity, plan.planned["tag"]) == ((45, 20), [])
    assert driver.plan(None, refresh=False).summaries == ["The group is protected"]


def test_the_text_that_old_state_copied_is_gone_before_a_plan_can_print_it(fleet):
    driver, config = load(fleet, "aws_autoscaling_group")
    assert driver.state["tags_all"]["fleetkeel:lineage"] == "pool"
    prior = driver.plan(config, refresh=False).prior
    assert (prior["tags_all"], prior["effective_policy"]["lineage"]) == (None, "(hidden)")


def test_a_node_group_sizes_state_still_opens(fleet):
    driver, config = load(fleet, "fleetkeel_eks_node_group_size")
    assert driver.plan(config, refresh=False).action == "none"
    assert driver.plan({**config, "desired_size": 2}, refresh=False).capacity == (45, 2)


@pytest.mark.parametrize("type_name", RESOURCE_TYPES)
def test_state_from_a_newer_release_is_refused(fleet, type_name):
    driver, config = load(fleet, type_name, format_number=2)
    assert driver.plan(config).summaries == ["State from another release"]
