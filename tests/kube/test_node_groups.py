"""A managed node group's replacement under both real providers, on a real control plane."""

import pytest

from devtools import managed_cluster
from devtools.managed_cluster import GROWN_TO
from devtools.mixed_workloads import FEWEST_READY, REPLICAS
from devtools.workspace import Workspace
from fleetkeel.sandbox import FastClock, Sandbox
from tests.kube.scene import SPEED, eventually

pytestmark = pytest.mark.cluster

JOB_SECONDS = 60
NEW_TYPE = "m6i.large"


@pytest.mark.parametrize("cli", ["terraform"], indirect=True)
def test_the_old_node_group_outlasts_a_failure_and_a_kill_and_nothing_is_lost(cli, tmp_path):
    """`make demo` has the replacement that nothing disturbs."""
    with Sandbox(FastClock(SPEED), boot_seconds=10) as sandbox:
        workspace = Workspace(tmp_path, cli, sandbox.environment())
        with managed_cluster.grown(sandbox, workspace, is_adopted=True) as cluster:
            (old,), workloads = cluster.node_groups(), cluster.workloads
            cluster.configure("renamed")
            assert "The node group cannot hand over" in workspace.plan().text

            cluster.configure(instance_type=NEW_TYPE)
            with workloads.running(JOB_SECONDS, SPEED):
                assert workspace.plan("-out=plan").code == 2
                assert "No danger" in workspace.fleetkeel("review", "plan").text
                sandbox.faults.fail_node_group_update("No capacity.")
                assert "No capacity." in workspace.apply("plan", check=False).text
                assert old in cluster.node_groups()

                with workspace.apply_until_killed():
                    assert workloads.has_disowned_a_pod.wait(300)
                assert "DeleteNodegroup" not in {call.action for call in sandbox.writes()}
                workspace.apply()
                eventually(lambda: workloads.ready() == REPLICAS, seconds=5)

            (new,), types = cluster.node_groups(), cluster.instance_types()
            assert (new != old, set(types), len(types) >= GROWN_TO) == (True, {NEW_TYPE}, True)
            assert (workloads.fewest_ready, workloads.fewest_healthy_targets()) == (FEWEST_READY, 2)
            assert (workloads.job_outcome(), workloads.stopped_primaries) == ("succeeded", set())
            assert (workloads.pods_without_an_owner(), workspace.plan().code) == ([], 0)
