"""An apply with a new AMI and no Fleetkeel setting, on a cluster that runs a bit of everything."""

import shutil

import pytest

from devtools.eks_cluster import eks_cluster
from devtools.mixed_workloads import FEWEST_READY, REPLICAS, MixedWorkloads
from devtools.toolchain import ROOT
from devtools.workspace import Workspace
from fleetkeel.sandbox import FastClock, Sandbox
from tests.kube.scene import SPEED, eventually

pytestmark = pytest.mark.cluster

JOB_SECONDS = 60


def instances(sandbox):
    groups = sandbox.call("DescribeAutoScalingGroups")["AutoScalingGroups"]
    return [each for group in groups for each in group["Instances"]]


@pytest.mark.parametrize(
    ("cli", "is_killed"), [("tofu", False), ("terraform", True)], indirect=["cli"]
)
def test_nothing_is_lost_even_if_the_apply_is_killed_part_way(cli, is_killed, tmp_path):
    with (
        Sandbox(FastClock(SPEED), boot_seconds=10) as sandbox,
        eks_cluster(sandbox, "prod", tmp_path / "kubernetes") as (client, kubelets),
    ):
        workspace = Workspace(tmp_path, cli, sandbox.environment())
        shutil.copy(ROOT / "examples/11-no-settings/main.tf", workspace.path)
        workspace.init()
        variables = {
            "launch_template_id": sandbox.launch_template(),
            "subnet_ids": sandbox.subnets(),
            "cluster_name": "prod",
        }
        workspace.set_variables(**variables)
        workspace.apply()
        eventually(lambda: all(kubelets.labels(e["InstanceId"]) for e in instances(sandbox)))
        version = sandbox.launch_template_version(ImageId="ami-patched")
        workspace.set_variables(**variables, launch_template_version=version)

        workloads = MixedWorkloads(sandbox, client, kubelets)
        with workloads.running(JOB_SECONDS, SPEED):
            if is_killed:
                with workspace.apply_until_killed():
                    assert workloads.has_disowned_a_pod.wait(300)
                assert "1" in {each["LaunchTemplate"]["Version"] for each in instances(sandbox)}
            workspace.apply()
            eventually(lambda: workloads.ready() == REPLICAS, seconds=5)

        assert [each["LaunchTemplate"]["Version"] for each in instances(sandbox)] == [version] * 3
        assert (workloads.fewest_ready, workloads.fewest_healthy_targets()) == (FEWEST_READY, 2)
        assert (workloads.job_outcome(), workloads.stopped_primaries) == ("succeeded", set())
        assert (workloads.pods_without_an_owner(), workspace.plan().code) == ([], 0)
