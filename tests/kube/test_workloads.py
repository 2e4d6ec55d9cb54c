"""What the real controllers make of a new pod that goes first, and of a budget that is broken."""

import pytest

from fleetkeel.core.model import marks
from fleetkeel.kube.client import Api
from tests.engine.world import Killed
from tests.kube.scene import APPS, BUDGETS, eventually

pytestmark = pytest.mark.cluster

ROLLOUT = {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}}
SCALE_UP = {"spec": {"replicas": 3}}


@pytest.fixture
def solo(scene):
    scene.pair(1).app("solo", 1, kind="Deployment")
    scene.kubelets.start_seconds = 2
    return scene


def once_disowned(monkeypatch, action):
    real, waiting = Api.call, [action]

    def call(self, method, path, *arguments, **named):
        reply = real(self, method, path, *arguments, **named)
        if method == "PATCH" and "/pods/" in path and waiting:
            waiting.pop()()
        return reply

    monkeypatch.setattr(Api, "call", call)
    return waiting


def assert_never_down_and_nothing_left_over(scene, replicas):
    eventually(lambda: len(scene.pods()) == scene.ready()["solo"] == replicas, seconds=30)
    for metadata in (pod["metadata"] for pod in scene.pods()):
        assert metadata["ownerReferences"]
        assert marks.DISOWNED not in metadata.get("annotations", {})
    assert (scene.observer.fewest_ready["solo"], scene.observer.ended_with_node) == (1, [])


@pytest.mark.parametrize(("patch", "replicas"), [(ROLLOUT, 1), (SCALE_UP, 3)])
def test_its_owner_may_edit_the_deployment_meanwhile(solo, monkeypatch, patch, replicas):
    path = f"{APPS}/deployments/solo"
    waiting = once_disowned(monkeypatch, lambda: solo.client.call("PATCH", path, patch))
    solo.shift()
    assert (waiting, solo.ids("blue")) == ([], [])
    assert_never_down_and_nothing_left_over(solo, replicas)


def test_a_rollout_between_a_kill_and_the_rollback_leaves_no_orphan(solo, monkeypatch):
    def die():
        raise Killed

    once_disowned(monkeypatch, die)
    with pytest.raises(Killed):
        solo.shift()
    solo.client.call("PATCH", f"{APPS}/deployments/solo", ROLLOUT)
    solo.shift(rollback=True)
    assert solo.hosts() == {"blue"}
    assert_never_down_and_nothing_left_over(solo, 1)


def test_a_budget_that_kubernetes_cannot_work_out_is_named_with_the_reason(scene):
    scene.pair(1).app("web", 2)
    agent = {"metadata": {"labels": {"app": "agent"}}}
    agent["spec"] = {"containers": [{"name": "main", "image": "none"}]}
    spec = {"selector": {"matchLabels": {"app": "agent"}}, "template": agent}
    scene.client.call("POST", f"{APPS}/daemonsets", {"metadata": {"name": "agent"}, "spec": spec})
    every_pod = {"selector": {}, "maxUnavailable": 1}
    scene.client.call("POST", BUDGETS, {"metadata": {"name": "all"}, "spec": every_pod})
    eventually(lambda: "SyncFailed" in str(scene.client.call("GET", f"{BUDGETS}/all")))
    scene.pause("budget default/all allows no eviction, because.*scale subresource")
    assert scene.observer.fewest_ready["web"] == 2
