import pytest

from fleetkeel.core.values import UNKNOWN
from tests.provider.fleet import Fleet, tag


@pytest.fixture
def adopter(fleet, sandbox):
    fleet.apply(tag=[tag("Name")], instance_refresh=[{"strategy": "Rolling"}])
    other = Fleet(sandbox)
    other.config = fleet.config
    other.driver.import_("workers")
    return other


def listed(plan):
    return [line.partition(" ")[0] for line in plan.text.split("\n- ")[1:]]


def test_a_new_template_is_listed_without_the_other_ways_to_launch(adopter, sandbox):
    template = {"id": sandbox.launch_template(), "version": sandbox.launch_template_version()}
    plan = adopter.plan(launch_template=[template])
    assert listed(plan) == ["launch_template"]
    assert "the next plan proposes it" in plan.text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("name", UNKNOWN),
        ("desired_capacity", UNKNOWN),
        ("tag", UNKNOWN),
        ("tag", [tag("Name", UNKNOWN)]),
        ("vpc_zone_identifier", UNKNOWN),
    ],
)
def test_a_value_that_is_not_known_yet_is_listed_as_that(adopter, name, value):
    plan = adopter.plan(**{name: value})
    assert listed(plan) == [name]
    assert f"{name} is not known until apply" in plan.text
