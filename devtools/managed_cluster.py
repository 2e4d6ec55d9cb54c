"""A managed node group under the real hashicorp/aws, with a control plane and an autoscaler."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from devtools.conformance import abridged
from devtools.eks_cluster import eks_cluster
from devtools.mixed_workloads import MixedWorkloads
from devtools.pods import wait_until
from devtools.toolchain import ROOT
from devtools.workspace import Workspace
from fleetkeel.sandbox import Autoscaler, Sandbox

CLUSTER = "prod"
GROWN_TO = 20
_SETTINGS = {"instance_type": "m5.large", "min_size": 3, "max_size": 30, "desired_size": 3}


@dataclass
class ManagedCluster:
    sandbox: Sandbox
    workspace: Workspace
    workloads: MixedWorkloads

    def configure(self, key: str = "workers", **edit: object) -> None:
        self.workspace.set_variables(
            cluster_name=CLUSTER,
            node_role_arn="arn:aws:iam::123456789012:role/nodes",
            subnet_ids=self.sandbox.subnets(),
            node_groups={key: _SETTINGS | edit},
        )

    def instances(self) -> list[dict]:
        groups = self.sandbox.call("DescribeAutoScalingGroups")["AutoScalingGroups"]
        return [each for group in groups for each in group["Instances"]]

    def instance_types(self) -> list[str]:
        return [each["InstanceType"] for each in self.instances()]

    def node_groups(self) -> list[str]:
        return self.sandbox.client("eks").list_nodegroups(clusterName=CLUSTER)["nodegroups"]


@contextmanager
def grown(sandbox: Sandbox, workspace: Workspace, *, is_adopted: bool) -> Iterator[ManagedCluster]:
    """The node group is configured at 3, and the autoscaler has taken it to 20."""
    with eks_cluster(sandbox, CLUSTER, workspace.home / "kubernetes") as (client, kubelets):
        cluster = ManagedCluster(sandbox, workspace, MixedWorkloads(sandbox, client, kubelets))
        example = ROOT / "examples" / "12-managed-node-group"
        shutil.copytree(example, abridged.offer(workspace).path, dirs_exist_ok=True)
        cluster.configure()
        workspace.init()
        if is_adopted:
            workspace.fleetkeel("adopt", "--managed-node-groups")
        workspace.apply()

        def joined() -> int:
            return sum(bool(kubelets.labels(each["InstanceId"])) for each in cluster.instances())

        autoscaler = Autoscaler(sandbox, CLUSTER)
        autoscaler.pending = lambda: GROWN_TO - len(autoscaler.nodes())
        wait_until(lambda: joined() == GROWN_TO, "the nodes to join")
        autoscaler.pending = kubelets.pending
        yield cluster
