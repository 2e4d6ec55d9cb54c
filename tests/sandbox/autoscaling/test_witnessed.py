"""The rules under "Witnessed on AWS" in docs/contributing/sandbox.md that no other test has.

These are the issues that the page refers to:

- A maximum below the On-Demand base is refused:
  https://github.com/hashicorp/terraform-provider-aws/issues/7938
  https://github.com/hashicorp/terraform-provider-aws/issues/9841
- An empty list of overrides is ignored, and omitted fields are kept:
  https://github.com/hashicorp/terraform-provider-aws/issues/44732
- A group keeps listing a deleted target group:
  https://github.com/hashicorp/terraform-provider-aws/issues/39594
- An instance can be terminated by ID while Terminate is suspended:
  https://github.com/kubernetes/autoscaler/issues/2787
"""

import pytest

from fleetkeel.sandbox import Sandbox, SteppedClock
from tests.sandbox.fleet import BOOT, NAME, refused

NEEDS = {"InstanceRequirements": {"VCpuCount": {"Min": 2}, "MemoryMiB": {"Min": 1024}}}
LATTICE = "arn:aws:vpc-lattice:us-east-1:123456789012:targetgroup/tg-0123456789abcdef"


def mixed(fleet, *overrides, **distribution):
    template = {"LaunchTemplateSpecification": fleet.spec("1"), "Overrides": list(overrides)}
    policy = {"LaunchTemplate": template, "InstancesDistribution": distribution}
    return {"MixedInstancesPolicy": policy}


def test_some_refreshes_need_a_desired_configuration_and_some_take_none(fleet):
    fleet.create()
    with refused("DesiredConfiguration parameter must be specified"):
        fleet.api.start_instance_refresh(**NAME, Strategy="ReplaceRootVolume")
    with refused("instance requirements"):
        fleet.api.start_instance_refresh(**NAME, DesiredConfiguration=mixed(fleet, NEEDS))
    version = fleet.sandbox.launch_template_version(ImageId="resolve:ssm:/images/nodes")
    with refused("Systems Manager"):
        desired = {"LaunchTemplate": fleet.spec(version)}
        fleet.api.start_instance_refresh(**NAME, DesiredConfiguration=desired)


def test_a_maximum_below_the_on_demand_base_is_refused(fleet):
    fleet.create(1, MaxSize=1)
    with refused("OnDemandBaseCapacity"):
        fleet.update(**mixed(fleet, OnDemandBaseCapacity=2))


def test_a_lone_unit_and_an_empty_list_of_overrides_are_ignored(fleet):
    fleet.create(0)
    fleet.update(**mixed(fleet, NEEDS), DesiredCapacityType="vcpu")
    fleet.update(DesiredCapacityType="units")
    assert fleet.group()["DesiredCapacityType"] == "vcpu"
    fleet.update(**mixed(fleet), DesiredCapacityType="units")
    assert fleet.group()["DesiredCapacityType"] == "units"
    assert len(fleet.group()["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"]) == 1


def test_protection_starts_when_an_instance_enters_service(fleet):
    fleet.create(1, NewInstancesProtectedFromScaleIn=True)
    fleet.update(DesiredCapacity=2)
    fleet.update(DesiredCapacity=0)
    fleet.clock.advance(BOOT)
    assert fleet.states() == {"InService": 1}


def test_a_time_filter_needs_a_time_zone(fleet):
    fleet.create()
    since = {"Name": "StartTimeLowerBound", "Values": ["2026-01-01T00:00:00"]}
    with refused("time zone"):
        fleet.api.describe_scaling_activities(**NAME, Filters=[since])


def test_a_group_takes_five_lattice_target_groups(fleet):
    fleet.create()
    sources = [{"Identifier": f"{LATTICE}{n}", "Type": "vpc-lattice"} for n in range(6)]
    fleet.api.attach_traffic_sources(**NAME, TrafficSources=sources[:5])
    with refused("5"):
        fleet.api.attach_traffic_sources(**NAME, TrafficSources=sources[5:])


def test_an_unknown_switch_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="sizes-lag-tags"):
        Sandbox(SteppedClock(), switches=["sizes-lag"])
