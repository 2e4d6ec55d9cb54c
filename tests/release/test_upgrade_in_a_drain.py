"""Release 1.1.0 is killed in a shift, a roll and a handover, and today's code finishes all three.

Each is killed while a pod that it evicted has no ready replacement. They share one cluster and run
at once, so that the wait for the dead runners' leases is paid once.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from devtools import toolchain
from devtools.control_plane import OPERATOR, ControlPlane
from devtools.toolchain import ROOT
from devtools.workspace import Workspace
from fleetkeel.sandbox.cluster.kubelets import GROUP_LABEL
from tests.kube.observer import PODS, is_ready
from tests.kube.scene import SPEED, Scene, eventually
from tests.release.installs import file_at, install_release, run

pytestmark = pytest.mark.release

RELEASED = "c819341"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
NODES, REPLICAS, FOR_EVER = 2, 4, 1e6
# Each move has a workload of the same name, which runs only on these groups.
GROUPS = {"shift": ["blue", "green"], "roll": ["workers"], "handover": ["old", "new"]}
CONFIGURATION = """
terraform {
  required_providers {
    fleetkeel = { source = "localhost/fleetkeel/fleetkeel" }
  }
}
variable "template" {}
variable "subnets" {}
variable "names" {}
resource "aws_autoscaling_group" "members" {
  provider            = fleetkeel
  for_each            = toset(var.names)
  name                = each.key
  min_size            = 1
  max_size            = 9
  desired_capacity    = 2
  vpc_zone_identifier = var.subnets
  launch_template { id = var.template }
  policy {
    lineage = "members"
    drain   = "operator"
  }
}
"""


def bind_role(client, guide):
    """The one in that page of the manual, in place of any other."""
    role = yaml.safe_load(re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])
    binding = {
        "metadata": role["metadata"],
        "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]},
        "subjects": [{"kind": "User", "name": OPERATOR}],
    }
    for kind, body in (("clusterroles", role), ("clusterrolebindings", binding)):
        client.call("PUT", f"{RBAC}/{kind}/{role['metadata']['name']}", body)


def deploy(scene, name):
    on_its_groups = {"key": GROUP_LABEL, "operator": "In", "values": GROUPS[name]}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [on_its_groups]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    scene.app(name, REPLICAS, kind="Deployment", affinity=affinity)


def set_up(scene, work):
    given = {"template": scene.sandbox.launch_template(), "subnets": scene.sandbox.subnets()}
    scene.shapes()
    work.write(CONFIGURATION)
    work.set_variables(**given, names=["old"])
    work.init()
    work.apply()
    for name, size in (("blue", NODES), ("green", 0), ("workers", NODES)):
        scene.add(name, size)
    eventually(lambda: len(scene.observer.open_nodes) == 3 * NODES)
    for name in GROUPS:
        deploy(scene, name)
    work.set_variables(**given, names=["old", "new"])
    work.apply()
    work.set_variables(**given, names=["new"])
    scene.new_version("workers")


@contextmanager
def moving(work):
    """Yields the three programs. Whatever still runs at the end gets kill -9."""
    commands = {
        "shift": ("fleetkeel", "shift", "blue", "green", "--yes"),
        "roll": ("fleetkeel", "roll", "workers", "--yes"),
        "handover": (work.cli, "apply", "-auto-approve", "-no-color"),
    }
    inside = {"cwd": work.path, "env": work.environment, "start_new_session": True}
    programs = {}
    with ExitStack() as stack:
        for name, command in commands.items():
            log = stack.enter_context((work.home / f"{name}.log").open("a"))
            programs[name] = subprocess.Popen(command, stdout=log, stderr=log, **inside)
            stack.callback(kill, programs[name])
        yield programs


def kill(program):
    """With its children, such as the provider."""
    if program.poll() is None:
        os.killpg(program.pid, signal.SIGKILL)
        program.wait()


def await_while_running(programs, work, condition):
    def holds():
        ended = [name for name, program in programs.items() if program.poll() is not None]
        assert not ended, logs(work)
        return condition()

    eventually(holds, 300)


def logs(work):
    return "\n".join((work.home / f"{name}.log").read_text() for name in GROUPS)


def stuck_pods(scene):
    pods = (pod for pod in scene.pods() if "deletionTimestamp" not in pod["metadata"])
    return [pod["metadata"] for pod in pods if pod["spec"].get("nodeName") and not is_ready(pod)]


def renewals(scene):
    """The time in each lease on the three groups that give up nodes."""
    return {
        (name, key): int(value.partition("@")[2])
        for name, *_ in GROUPS.values()
        for key, value in scene.tags(name).items()
        if key.startswith("fleetkeel:runner-")
    }


def test_moves_that_were_killed_with_pods_down_are_finished_with_nothing_lost(tmp_path):
    released = install_release(tmp_path, RELEASED)
    with ControlPlane(tmp_path / "kubernetes") as plane, Scene(plane) as scene:
        kubeconfig = {"KUBECONFIG": str(plane.kubeconfig(OPERATOR))}
        terraform = toolchain.program("terraform")
        work = Workspace(tmp_path, terraform, scene.sandbox.environment() | kubeconfig)
        work.environment["PATH"] = os.pathsep.join([str(released), os.defpath])
        assert "--parallel" not in run("fleetkeel", "roll", "--help", env=work.environment)
        bind_role(plane.client, file_at(RELEASED, "docs/draining.md"))
        set_up(scene, work)

        scene.kubelets.start_seconds = FOR_EVER
        with moving(work) as programs:
            await_while_running(programs, work, lambda: len(stuck_pods(scene)) == len(GROUPS))
        assert scene.ready() == dict.fromkeys(GROUPS, REPLICAS - 1)
        dead = renewals(scene)
        assert len(dead) == len(GROUPS)

        bind_role(plane.client, (ROOT / "docs/reference/access.md").read_text())
        work.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        first_seen = {}

        def each_has_had_time_to_do_harm():
            ours = {key: time for key, time in renewals(scene).items() if key not in dead}
            ages = [time - first_seen.setdefault(key, time) for key, time in ours.items()]
            return len(ages) == len(GROUPS) and min(ages) >= 10 * SPEED

        with moving(work) as programs:
            await_while_running(programs, work, each_has_had_time_to_do_harm)
            assert len(scene.observer.evicted) == len(GROUPS)
            scene.kubelets.start_seconds = 0.1
            for pod in stuck_pods(scene):
                plane.client.call("DELETE", f"{PODS}/{pod['name']}")
            assert [each.wait(600) for each in programs.values()] == [0, 0, 0], logs(work)

        assert scene.ready() == dict.fromkeys(GROUPS, REPLICAS)
        assert scene.observer.fewest_ready == dict.fromkeys(GROUPS, REPLICAS - 1)
        assert (scene.observer.ended_with_node, scene.node_marks()) == ([], {})
        assert scene.hosts() == {"green", "workers", "new"}
        assert (scene.ids("blue"), scene.sandbox.group("old")) == ([], None)
        assert scene.versions("workers") == {"2": NODES}
        for name in ("green", "workers"):
            state = scene.state(name)
            assert (state["sizes"], state["suspended"], state["tags"]) == ((0, NODES, 100), [], {})
        assert work.plan().code == 0
