"""What an apply does for a cluster's nodes when the configuration has no Fleetkeel setting."""

import pytest

from devtools.modelled_cluster import ModelledCluster, Workload
from fleetkeel.kube import cluster as kube
from fleetkeel.kube.client import Api
from tests.provider.fleet import LINEAGE, Fleet, replace, sizes, tag, termination_hook

NODES = {"tag": [tag("kubernetes.io/cluster/prod", "owned")]}
UNDRAINABLE = "The nodes cannot be drained"


@pytest.fixture
def cluster(fleet, monkeypatch):
    """It is reached only as eks:prod."""
    made = ModelledCluster(fleet.sandbox)
    monkeypatch.setattr(kube, "CONCURRENCY", 1)
    fleet.sandbox.eks_cluster("prod")
    monkeypatch.setattr(Api, "from_token", lambda *_: made.api())
    fleet.apply(**NODES, name=None, name_prefix="blue-", desired_capacity=4)
    made.add(Workload("web", 8))
    return made


def assert_drained(cluster):
    record = cluster.record
    assert (bool(record.removed), record.ended_with_node) == (True, [])
    assert record.fewest_ready["web"] >= 6


def test_a_cut_is_drained(fleet, cluster):
    assert "are drained" in fleet.plan(desired_capacity=2).text
    fleet.apply()
    assert (fleet.in_service, fleet.is_settled()) == (2, True)
    assert_drained(cluster)


def test_a_replacement_is_drained_and_keeps_the_live_size(fleet, cluster):
    fleet.settle_at(9)
    assert not replace(fleet, name_prefix="green-").failed
    assert (sizes(fleet.sandbox), fleet.is_settled()) == ({fleet.name: 9}, True)
    assert_drained(cluster)


def test_force_after_overrules_a_pod_that_asks_to_stay(fleet, cluster):
    cluster.annotate("web", {"karpenter.sh/do-not-disrupt": "true"})
    assert "Pods ask to stay" in fleet.plan(desired_capacity=2).summaries
    outcome = fleet.try_apply(policy={"timeout": "30m"})
    assert (outcome.failed, "force_after" in outcome.problems[-1].detail) == (True, True)
    fleet.apply(policy={"timeout": "30m", "force_after": "1m"})
    assert fleet.in_service == 2
    assert_drained(cluster)


def test_a_cut_is_refused_in_the_plan_if_the_cluster_is_out_of_reach(fleet):
    fleet.apply(**NODES, desired_capacity=4)
    plan = fleet.plan(desired_capacity=2)
    assert (plan.failed, plan.summaries[-1]) == (True, UNDRAINABLE)
    assert "drain_on = []" in plan.text


@pytest.mark.parametrize(
    "edit", [{"policy": {"drain_on": []}}, {"initial_lifecycle_hook": [termination_hook()]}]
)
def test_a_group_may_opt_out_or_leave_the_drain_to_its_hook(fleet, edit):
    fleet.apply(**NODES, **edit, desired_capacity=4)
    fleet.apply(desired_capacity=2)
    assert fleet.desired == 2


def test_adoption_writes_nothing_and_needs_no_cluster(fleet, sandbox):
    fleet.apply(**NODES)
    adopter = Fleet(sandbox)
    adopter.driver.import_("workers")
    assert adopter.writes_during(lambda: adopter.apply(**NODES)) == []


@pytest.mark.parametrize("creates_first", [True, False])
def test_a_replaced_group_keeps_its_live_size_with_no_lineage(fleet, creates_first):
    fleet.apply(name=None, name_prefix="blue-")
    fleet.settle_at(45)
    config = fleet.edit(name_prefix="green-")
    assert not fleet.driver.apply(config, create_before_destroy=creates_first).failed
    assert (sizes(fleet.sandbox), fleet.in_service) == ({fleet.name: 45}, 45)
    assert fleet.is_settled()


def test_a_replacement_that_others_attach_needs_a_lineage_to_start_at_the_live_size(fleet):
    fleet.apply(name=None, name_prefix="blue-")
    fleet.settle_at(45)
    fleet.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[fleet.sandbox.target_group()])
    plan = fleet.plan(name_prefix="green-")
    assert (plan.failed, plan.summaries) == (True, ["The new group would take traffic too soon"])


@pytest.mark.parametrize("is_tagged_by_hand", [False, True])
def test_a_new_image_behind_a_parameter_rolls_the_nodes(fleet, cluster, sandbox, is_tagged_by_hand):
    if is_tagged_by_hand:
        fleet.apply(tag=[])
        fleet.tag_by_hand("kubernetes.io/cluster/prod", "owned")
    ssm, ec2 = sandbox.client("ssm"), sandbox.client("ec2")
    first, second = (each["ImageId"] for each in ec2.describe_images()["Images"][:2])
    ssm.put_parameter(Name="/nodes/ami", Value=first, Type="String")
    data = {"ImageId": "resolve:ssm:/nodes/ami", "InstanceType": "m5.large"}
    made = ec2.create_launch_template(LaunchTemplateName="latest", LaunchTemplateData=data)
    template = {"id": made["LaunchTemplate"]["LaunchTemplateId"], "version": "1"}
    fleet.apply(launch_template=[template], instance_refresh=[{"strategy": "Rolling"}])
    before = {each["InstanceId"] for each in fleet.group["Instances"]}
    assert fleet.is_settled()
    ssm.put_parameter(Name="/nodes/ami", Value=second, Type="String", Overwrite=True)
    assert "4 nodes" in fleet.plan().text
    fleet.apply()
    assert before.isdisjoint(each["InstanceId"] for each in fleet.group["Instances"])
    assert fleet.is_settled()
    assert_drained(cluster)


def test_a_zone_is_added_only_if_aws_will_not_rebalance(fleet, sandbox):
    fleet.apply(**NODES, vpc_zone_identifier=sandbox.subnets()[:1])
    plan = fleet.plan(vpc_zone_identifier=sandbox.subnets())
    assert (plan.failed, plan.summaries) == (True, ["AWS would end nodes without a drain"])
    before = fleet.group["Instances"]
    fleet.apply(suspended_processes=["AZRebalance"])
    fleet.clock.advance(1800)
    assert fleet.group["Instances"] == before


def test_a_refresh_may_not_overrule_the_protection_of_ecs(fleet):
    preferences = [{"scale_in_protected_instances": "Refresh"}]
    refresh = {"strategy": "Rolling", "triggers": ["tag"], "preferences": preferences}
    fleet.apply(tag=[tag("AmazonECSManaged")], instance_refresh=[refresh])
    plan = fleet.plan(tag=[tag("AmazonECSManaged"), tag("team")])
    assert (plan.failed, plan.summaries) == (True, ["Group belongs to ECS"])


@pytest.mark.parametrize("is_busy", [True, False])
def test_ecs_hosts_hand_over_unless_ecs_protects_them(fleet, is_busy):
    hosts = {"tag": [tag("AmazonECSManaged")], "protect_from_scale_in": is_busy}
    fleet.apply(**hosts, name=None, name_prefix="blue-", policy=LINEAGE)
    outcome = replace(fleet, name_prefix="green-")
    assert (outcome.failed, "ECS" in outcome.text) == (is_busy, is_busy)
