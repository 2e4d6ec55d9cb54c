"""Moves that share a cluster share its allowance of pods, and its room."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from devtools.control_plane import OPERATOR
from devtools.toolchain import ROOT
from devtools.workspace import Workspace
from tests.kube.scene import eventually

pytestmark = pytest.mark.cluster

# Long enough for moves that knew nothing of each other to have their pods down together.
POD_START_SECONDS = 2


@pytest.fixture
def workspace(scene, cli, tmp_path):
    kubeconfig = {"KUBECONFIG": str(scene.plane.kubeconfig(OPERATOR))}
    made = Workspace(tmp_path, cli, scene.sandbox.environment() | kubeconfig)
    shutil.copy(ROOT / "examples/10-a-group-for-each-zone/main.tf", made.path)
    made.init()
    return made


def configure(scene, workspace, sizes, version="1"):
    workspace.set_variables(
        launch_template_id=scene.sandbox.launch_template(),
        launch_template_version=version,
        subnet_ids=scene.sandbox.subnets(),
        cluster=OPERATOR,
        sizes=sizes,
    )


def create_by_apply(scene, workspace, sizes):
    """Each node has room for ten pods."""
    scene.shapes()
    configure(scene, workspace, sizes)
    workspace.apply()
    eventually(lambda: len(scene.observer.open_nodes) == sum(sizes.values()))


def add_in_its_zone(scene, name, size):
    """The group "a" is in the first zone, and so on."""
    subnet = dict(zip("abc", scene.sandbox.subnets(), strict=True))[name]
    nodes = len(scene.observer.open_nodes) + size
    scene.add(name)
    scene.call("UpdateAutoScalingGroup", name, VPCZoneIdentifier=subnet, DesiredCapacity=size)
    eventually(lambda: len(scene.observer.open_nodes) == nodes)


def assert_rolled(scene, names, size):
    assert [scene.versions(name) for name in names] == [{"2": size}] * len(names)
    assert (scene.observer.ended_with_node, scene.node_marks()) == ([], {})


@pytest.mark.parametrize("cli", ["terraform"], indirect=True)
def test_three_groups_in_one_apply_share_each_workloads_allowance(scene, workspace):
    sizes, replicas = {"a": 1, "b": 1, "c": 1}, {"three": 3, "four": 4, "twelve": 12}
    create_by_apply(scene, workspace, sizes)
    for name, count in replicas.items():
        scene.app(name, count, kind="Deployment")
    assert scene.hosts() == set(sizes)
    scene.kubelets.start_seconds = POD_START_SECONDS

    configure(scene, workspace, sizes, scene.sandbox.launch_template_version())
    workspace.apply()

    assert scene.ready() == replicas
    fewest = scene.observer.fewest_ready
    assert (fewest["three"], fewest["four"]) == (2, 3)
    assert 9 <= fewest["twelve"] < 12
    assert_rolled(scene, sizes, 1)


@pytest.mark.parametrize(
    ("cli", "sizes", "one_change", "every_change"),
    [
        ("tofu", {"a": 2, "b": 2}, {"a": 2, "b": 1}, {"a": 1, "b": 1}),
        ("terraform", {"a": 3, "b": 1}, {"a": 3}, {"a": 2}),
    ],
    ids=["two groups cut", "one cut and one removed"],
    indirect=["cli"],
)
def test_changes_that_fit_only_one_at_a_time_are_refused_in_the_plan(
    scene, workspace, sizes, one_change, every_change
):
    create_by_apply(scene, workspace, sizes)
    scene.app("web", 28, kind="Deployment")
    writes = scene.sandbox.writes()

    configure(scene, workspace, one_change)
    alone = workspace.plan()
    assert (alone.code, "No room" in alone.text) == (2, False), alone.output

    configure(scene, workspace, every_change)
    for refused in (workspace.plan, lambda: workspace.apply(check=False)):
        run = refused()
        assert (run.code, "Error: No room for the pods" in run.text) == (1, True), run.output
    assert (scene.sandbox.writes(), scene.node_marks()) == (writes, {})
    assert (scene.observer.fewest_ready["web"], scene.ready()) == (28, {"web": 28})


@pytest.mark.parametrize("cli", ["terraform"], indirect=True)
def test_a_plan_that_removes_too_many_groups_warns_since_it_may_add_other_nodes(scene, workspace):
    create_by_apply(scene, workspace, dict.fromkeys("abcd", 1))
    scene.app("web", 28, kind="Deployment")

    configure(scene, workspace, {"a": 1})
    run = workspace.plan()

    assert (run.code, "Warning: No room for the pods" in run.text) == (2, True), run.output


def test_a_roll_of_several_groups_moves_each_pod_once(scene):
    names = ("a", "b", "c")
    add_in_its_zone(scene, "a", 2)
    add_in_its_zone(scene, "b", 2)
    scene.app("web", 12, kind="Deployment")
    # Its old nodes are empty, so the scheduler likes them as much as any new one.
    add_in_its_zone(scene, "c", 2)
    scene.new_version(*names)

    scene.fleetkeel("roll", *names, "--yes")

    assert scene.ready() == {"web": 12}
    assert (len(scene.observer.evicted), scene.observer.moved_twice) == (12, 0)
    assert scene.observer.fewest_ready["web"] >= 9
    assert_rolled(scene, names, 2)


def test_two_processes_that_roll_different_groups_share_one_allowance(scene):
    names = ("a", "b")
    for name in names:
        add_in_its_zone(scene, name, 1)
    scene.app("web", 4, kind="Deployment")
    assert scene.hosts() == set(names)
    scene.kubelets.start_seconds = POD_START_SECONDS
    scene.new_version(*names)
    # Neither launches its canary until the other does, so both come to evict at the same time.
    both = threading.Barrier(len(names), timeout=120)
    scene.sandbox.before("UpdateAutoScalingGroup", lambda _: both.wait(), times=len(names))

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: scene.fleetkeel("roll", name, "--yes"), names))

    assert (scene.ready(), scene.observer.fewest_ready["web"]) == ({"web": 4}, 3)
    assert_rolled(scene, names, 1)
