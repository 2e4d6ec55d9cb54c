"""The modelled cluster answers as the real API server does, so tests against it mean something."""

import re

import pytest

from devtools.modelled_cluster import Budget, ModelledCluster, Workload
from fleetkeel.kube.client import Api
from tests.engine.world import World
from tests.kube.scene import BUDGETS, NODES, PODS, eventually

pytestmark = pytest.mark.cluster

ANY_FAILURE = (400, 403, 404, 409, 429, 500)
BUDGET_STATUS = ("disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods")


class Real:
    def __init__(self, scene):
        self.scene, self.api = scene, Api.from_kubeconfig(None)
        scene.kubelets.stop_seconds = 60
        scene.blue(1)
        scene.app("web", 3, unavailable=1)

    def until(self, condition):
        eventually(condition)

    def add_second_budget(self):
        spec = {"selector": {"matchLabels": {"app": "web"}}, "minAvailable": 0}
        self.scene.client.call("POST", BUDGETS, {"metadata": {"name": "again"}, "spec": spec})


class Modelled:
    def __init__(self):
        world = World()
        self.cluster = ModelledCluster(world.sandbox)
        self.cluster.role.remove("delete pods")
        self.api = self.cluster.api()
        world.add("blue", 1)
        self.web = self.cluster.add(Workload("web", 3, stop_seconds=60), min_available=2)

    def until(self, condition):
        self.cluster.clock.sleep(1)
        assert condition()

    def add_second_budget(self):
        self.cluster.budgets["again"] = Budget("again", self.web, min_available=0)


def answers(cluster):
    """What one cluster says while a node is drained with nowhere for its pods to go."""
    api, said = cluster.api, {}

    def ask(what, method, path, body=None):
        reply = api.call(method, path, body, ANY_FAILURE)
        causes = reply.body.get("details", {}).get("causes")
        message = re.sub(r"(web-|i-|ip-|uid-)[\w.-]+|[\da-f-]{36}|\(\d+\)", "X", reply.message)
        said[what] = (reply.status, reply.body["kind"], reply.body.get("reason"), message, causes)

    def evict(what, name, uid, **more):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        eviction["deleteOptions"] = {"preconditions": {"uid": uid, **more}}
        ask(what, "POST", f"{PODS}/{name}/eviction", eviction)

    def pods(**query):
        return list(api.items(PODS, **query))

    def identity(pod):
        return pod["metadata"]["name"], pod["metadata"]["uid"]

    def budget():
        status = next(api.items(BUDGETS))["status"]
        return [status[key] for key in BUDGET_STATUS]

    (node,) = api.items(NODES)
    path = f"{NODES}/{node['metadata']['name']}"
    first, second, _ = map(identity, pods())
    said["budget"] = budget()
    ask("cordon", "PATCH", path, {"spec": {"unschedulable": True}})
    ask("stale", "PATCH", path, {"metadata": node["metadata"], "spec": {"unschedulable": None}})
    ask("no node", "PATCH", f"{NODES}/none", {})
    cluster.until(lambda: "taints" in next(api.items(NODES))["spec"])
    said["taints"] = [(t["key"], t["effect"]) for t in next(api.items(NODES))["spec"]["taints"]]
    evict("within the budget", *first)
    cluster.until(lambda: "Unschedulable" in str(pods()) and budget() == [0, 2, 2, 4])
    evict("beyond the budget", *second)
    evict("stopping", *first)
    evict("replaced", first[0], "another")
    evict("no pod", "none", "none")
    ask("forbidden", "DELETE", f"{PODS}/{second[0]}")
    ask("bad selector", "GET", f"{PODS}?fieldSelector=spec.priority%3D1")
    (stopping,) = pods(fieldSelector=f"metadata.name={first[0]}")
    conditions = {each["type"]: each["status"] for each in stopping["status"]["conditions"]}
    said["stopping pod"] = [conditions[each] for each in ("Ready", "DisruptionTarget")]
    (pending,) = pods(fieldSelector="spec.nodeName=", labelSelector="app in (web,db)")
    (why,) = pending["status"]["conditions"]
    said["pending pod"] = (why["type"], why["status"], why["reason"], why["message"].split(".")[0])
    cluster.add_second_budget()
    evict("two budgets", *second)
    evict("changed", *identity(pending), resourceVersion="1")
    evict("pending", *identity(pending), resourceVersion=pending["metadata"]["resourceVersion"])
    return said


def test_the_model_answers_as_the_api_server_does(scene):
    assert answers(Modelled()) == answers(Real(scene))
