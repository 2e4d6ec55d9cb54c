"""The story of three groups in one apply. It has a real Kubernetes control plane."""

from devtools.control_plane import ControlPlane
from devtools.demo.stage import Stage
from devtools.pods import Application, PodWatch, run_pods, wait_until
from fleetkeel.sandbox import Kubelets

GROUPS = ("zone-a", "zone-b", "zone-c")
SERVICE = Application("web", replicas=3)
POD_START_SECONDS = 3


def instances(stage: Stage) -> list[dict]:
    return [each for name in GROUPS for each in stage.group(name)["Instances"]]


def run(stage: Stage) -> None:
    workspace = stage.workspace
    with (
        ControlPlane(workspace.home / "kubernetes") as plane,
        Kubelets(stage.sandbox, plane.client) as kubelets,
    ):
        workspace.environment["KUBECONFIG"] = str(plane.kubeconfig("admin"))
        stage.open("10-a-group-for-each-zone")
        stage.set(cluster="admin")
        workspace.apply()
        nodes = [each["InstanceId"] for each in instances(stage)]
        wait_until(lambda: all(map(kubelets.labels, nodes)), "the nodes to join")
        run_pods(plane.client, [SERVICE])
        kubelets.start_seconds = POD_START_SECONDS

        stage.say(
            "Three groups of one node, on a real Kubernetes control plane. A service has three pods"
            "\nand no budget, so it may lose one at a time. One apply gives all three a new AMI."
        )
        version = stage.sandbox.launch_template_version(ImageId="ami-patched")
        stage.set(launch_template_version=version)
        pods = PodWatch(plane.client)
        try:
            stage.show(workspace.apply())
            pods.await_all_ready()
        finally:
            pods.stop()
        versions = [each["LaunchTemplate"]["Version"] for each in instances(stage)]
        stage.observe("the template version of each node", versions, [version] * len(GROUPS))
        stage.observe("the fewest ready pods at any moment, of 3", pods.fewest_ready, 2)
        stage.expect_empty_plan()


STORIES = {"Three zones in one apply": run}
