"""The story of a cluster that runs a bit of everything, and has no Fleetkeel setting."""

from devtools.demo.stage import CLOCK_SPEED, Stage
from devtools.demo.zones import GROUPS, instances
from devtools.eks_cluster import eks_cluster
from devtools.mixed_workloads import FEWEST_READY, MixedWorkloads
from devtools.pods import wait_until

JOB_SECONDS = 30


def run(stage: Stage) -> None:
    workspace = stage.workspace
    with eks_cluster(stage.sandbox, "prod", workspace.home / "kubernetes") as (client, kubelets):
        stage.open("11-no-settings")
        stage.set(cluster_name="prod")
        workspace.apply()
        nodes = [each["InstanceId"] for each in instances(stage)]
        wait_until(lambda: all(map(kubelets.labels, nodes)), "the nodes to join")
        stage.say(
            "Three groups run two single replicas, a database with an operator, zonal volumes, a"
            "\nJob and a service whose pods are targets. One apply gives them a new AMI."
        )
        version = stage.sandbox.launch_template_version(ImageId="ami-patched")
        stage.set(launch_template_version=version)
        workloads = MixedWorkloads(stage.sandbox, client, kubelets)
        with workloads.running(JOB_SECONDS, CLOCK_SPEED):
            stage.show(workspace.apply())
        versions = [each["LaunchTemplate"]["Version"] for each in instances(stage)]
        stage.observe("the template version of each node", versions, [version] * len(GROUPS))
        stage.observe("the fewest ready pods of each", workloads.fewest_ready, FEWEST_READY)
        stage.observe("the fewest healthy targets, of 3", workloads.fewest_healthy_targets(), 2)
        stage.observe("the Job", workloads.job_outcome(), "succeeded")
        stage.expect_empty_plan()


STORIES = {"An ordinary cluster, with no setting": run}
