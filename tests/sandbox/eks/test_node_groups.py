import pytest

from devtools.modelled_cluster import ModelledCluster, Workload
from tests.sandbox.fleet import refused


def test_a_node_group_update_is_checked_and_takes_time(fleet):
    fleet.sandbox.node_group("c", "n", 1, 10, 3)
    eks, which = fleet.sandbox.client("eks"), {"clusterName": "c", "nodegroupName": "n"}

    def seen():
        status = eks.describe_update(name="c", nodegroupName="n", updateId=update["id"])
        sizes = eks.describe_nodegroup(**which)["nodegroup"]["scalingConfig"]
        return status["update"]["status"], sizes["desiredSize"]

    with refused("InvalidParameterException.*greater than desired size 3"):
        eks.update_nodegroup_config(**which, scalingConfig={"minSize": 4})
    update = eks.update_nodegroup_config(**which, scalingConfig={"desiredSize": 5})["update"]
    with refused("ResourceInUseException"):
        eks.update_nodegroup_config(**which, scalingConfig={"desiredSize": 6})
    assert seen() == ("InProgress", 3)
    fleet.clock.advance(10)
    assert seen() == ("Successful", 5)


def test_a_node_group_has_a_tagged_group_whose_size_it_trails(fleet):
    eks, which = fleet.sandbox.client("eks"), {"clusterName": "c", "nodegroupName": "n"}
    fleet.sandbox.eks_cluster("c")
    made = eks.create_nodegroup(
        **which,
        subnets=fleet.sandbox.subnets(),
        nodeRole="arn:aws:iam::123456789012:role/nodes",
        scalingConfig={"minSize": 1, "maxSize": 9, "desiredSize": 2},
        updateConfig={"maxUnavailable": 2},
    )
    assert made["nodegroup"]["updateConfig"] == {"maxUnavailable": 2}
    assert "remoteAccess" not in made["nodegroup"]
    name = made["nodegroup"]["resources"]["autoScalingGroups"][0]["name"]
    group = fleet.sandbox.group(name)
    tags = {each["Key"]: each["Value"] for each in group["Tags"]}
    assert (tags["eks:cluster-name"], tags["eks:nodegroup-name"]) == ("c", "n")
    assert len(group["Instances"]) == 2

    fleet.api.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=7)
    assert eks.describe_nodegroup(**which)["nodegroup"]["scalingConfig"]["desiredSize"] == 2
    fleet.clock.advance(300)
    assert eks.describe_nodegroup(**which)["nodegroup"]["scalingConfig"]["desiredSize"] == 7

    eks.delete_nodegroup(**which)
    fleet.clock.advance(60)
    assert fleet.sandbox.group(name) is None


WHICH = {"clusterName": "c", "nodegroupName": "n"}


def status(fleet):
    eks = fleet.sandbox.client("eks")
    if not eks.list_nodegroups(clusterName="c")["nodegroups"]:
        return None
    return eks.describe_nodegroup(**WHICH)["nodegroup"]["status"]


def states(fleet, name):
    return sorted(each["LifecycleState"] for each in fleet.sandbox.group(name)["Instances"])


def with_a_pod_that_cannot_be_evicted(fleet):
    name = fleet.sandbox.node_group("c", "n", 0, 9, 1)
    cluster = ModelledCluster(fleet.sandbox)
    fleet.clock.advance(60)
    cluster.add(Workload("web", 1))
    cluster.add(Workload("guarded", 1), max_unavailable=0)
    return name, cluster


def test_a_node_group_is_creating_until_its_nodes_are_in_service(fleet):
    fleet.sandbox.eks_cluster("c")
    role = "arn:aws:iam::123456789012:role/nodes"
    fleet.sandbox.client("eks").create_nodegroup(
        **WHICH, subnets=fleet.sandbox.subnets(), nodeRole=role
    )
    fleet.clock.advance(20)
    assert status(fleet) == "CREATING"
    fleet.clock.advance(20)
    assert status(fleet) == "ACTIVE"


@pytest.mark.parametrize(("is_deleted", "seconds"), [(True, 300), (False, 900)])
def test_eks_drains_a_node_for_a_while_and_then_ends_it_whatever_the_budget(
    fleet, is_deleted, seconds
):
    name, cluster = with_a_pod_that_cannot_be_evicted(fleet)
    if is_deleted:
        fleet.sandbox.client("eks").delete_nodegroup(**WHICH)
    else:
        fleet.api.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=0)
    fleet.clock.advance(seconds - 10)
    assert states(fleet, name) == ["Terminating:Wait"]
    assert [pod.workload.name for pod in cluster.record.evicted_by_eks] == ["web"]
    assert status(fleet) == ("DELETING" if is_deleted else "ACTIVE")
    fleet.clock.advance(60)
    assert [pod.workload.name for pod in cluster.record.ended_with_node] == ["guarded"]
    assert status(fleet) == (None if is_deleted else "ACTIVE")


def test_a_delete_cannot_end_while_terminate_is_suspended(fleet):
    name = fleet.sandbox.node_group("c", "n", 1, 9, 2)
    fleet.clock.advance(60)
    fleet.api.suspend_processes(AutoScalingGroupName=name, ScalingProcesses=["Terminate"])
    fleet.sandbox.client("eks").delete_nodegroup(**WHICH)
    fleet.clock.advance(3600)
    assert (status(fleet), states(fleet, name)) == ("DELETING", ["InService"] * 2)
    with refused("ResourceInUseException"):
        fleet.sandbox.client("eks").update_nodegroup_config(**WHICH, scalingConfig={"maxSize": 5})
