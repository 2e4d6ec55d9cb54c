"""`fleetkeel roll` of several groups as a program, when it is stopped or loses its reader."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.kube.observer import NODES, PODS, is_ready
from tests.kube.scene import eventually

pytestmark = pytest.mark.cluster

GROUPS = ("east", "north", "west")
FOR_EVER = 1e6


@contextmanager
def rolling(scene):
    command = [sys.executable, "-m", "fleetkeel", "roll", *GROUPS, "--yes", "--json"]
    environment = {**os.environ, **scene.sandbox.environment()}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as program:
        try:
            yield program
        finally:
            program.kill()


def cordoned(scene):
    nodes = scene.client.call("GET", NODES)["items"]
    return [node["metadata"] for node in nodes if node["spec"].get("unschedulable")]


def test_each_signal_pauses_every_group_tidily_and_a_closed_pipe_stops_none(scene):
    scene.shapes()
    for name in GROUPS:
        scene.add(name, 2)
    eventually(lambda: len(scene.observer.open_nodes) == 6)
    scene.app("web", 6, kind="Deployment")
    scene.new_version(*GROUPS)

    scene.kubelets.start_seconds = FOR_EVER
    for number in (signal.SIGINT, signal.SIGTERM):
        with rolling(scene) as program:
            draining = set()
            while draining != set(GROUPS):
                event = json.loads(program.stdout.readline())
                if event["event"] == "progress" and event["step"] == "empty":
                    draining.add(event["group"])
            eventually(lambda: len(cordoned(scene)) == 6 and scene.ready()["web"] == 5)
            program.send_signal(number)
            *_, last = map(json.loads, program.stdout)
            assert (program.wait(120), last["event"]) == (3, "paused")
        assert [key for name in GROUPS for key in scene.marks(name) if "runner" in key] == []
        left = cordoned(scene)
        assert len(left) <= len(GROUPS)
        assert all("fleetkeel/draining" in node["annotations"] for node in left)

    scene.kubelets.start_seconds = 0.1
    (stuck,) = (pod["metadata"]["name"] for pod in scene.pods() if not is_ready(pod))
    scene.client.call("DELETE", f"{PODS}/{stuck}")
    with rolling(scene) as program:
        program.stdout.close()
        assert program.wait(600) == 0
    assert [scene.versions(name) for name in GROUPS] == [{"2": 2}] * 3
    assert (scene.ready(), scene.observer.fewest_ready) == ({"web": 6}, {"web": 5})
    assert (scene.observer.ended_with_node, scene.node_marks()) == ([], {})
