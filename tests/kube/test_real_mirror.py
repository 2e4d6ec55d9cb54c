"""Watches, claims, scale and the role, against the real API server."""

import base64
import itertools
import subprocess
import threading
from collections import Counter
from contextlib import closing
from urllib.parse import urlsplit

import pytest
import yaml

from devtools.control_plane import OPERATOR, ControlPlane
from fleetkeel.core.model.cluster import NodePatch, Workload
from fleetkeel.core.problems import Refusal
from fleetkeel.kube import role
from fleetkeel.kube.client import WATCH_SECONDS, Api
from fleetkeel.kube.cluster import Cluster
from tests.kube.scene import BUDGETS, NODES, PODS, eventually, pod_template
from tests.kube.servers import Relay

pytestmark = pytest.mark.cluster

RBAC = "/apis/rbac.authorization.k8s.io/v1"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/fleetkeel"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def connect(plane, user=OPERATOR, url=None):
    authority = base64.b64encode(plane.authority.read_bytes()).decode()
    api = Api.from_token("real", url or plane.url, authority, lambda: plane.tokens[user])
    return closing(Cluster(api))


@pytest.fixture
def relay(plane):
    with Relay(urlsplit(plane.url).port) as running:
        yield running


@pytest.fixture
def cluster(plane, relay):
    with connect(plane, url=relay.url) as connected:
        yield connected


@pytest.fixture
def lists(cluster, monkeypatch):
    """How often each path has been listed."""
    counts, call = Counter(), cluster.api.call

    def counted(method, path, *rest):
        reply = call(method, path, *rest)
        counts[path.partition("?")[0]] += "limit=" in path
        return reply

    monkeypatch.setattr(cluster.api, "call", counted)
    return counts


@pytest.fixture
def set_rules(plane):
    """Gives the user "tried" those rules and no others."""
    named, account = {"name": "tried"}, {"name": "tried", "namespace": "default"}
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    subjects = [{"kind": "ServiceAccount", **account}]
    binding = {"metadata": named, "roleRef": {"kind": "ClusterRole", **named}, "subjects": subjects}
    plane.client.call("POST", accounts, {"metadata": account}, ignore=(409,))
    plane.client.call("POST", f"{RBAC}/clusterrolebindings", binding, ignore=(409,))
    issued = plane.client.call("POST", f"{accounts}/tried/token", {"spec": {}})
    plane.tokens["tried"] = issued["status"]["token"]
    return lambda rules: plane.client.call(
        "PUT", f"{RBAC}/clusterroles/tried", {"metadata": named, "rules": rules}
    )


def serving(cluster):
    return sum(pod.is_serving for pods in cluster.view().pods.by_node.values() for pod in pods)


def test_watches_follow_the_cluster_and_outlast_dropped_and_hung_connections(
    scene, cluster, relay, lists
):
    first = cluster.view()
    scene.blue(1)
    scene.app("web", 2, unavailable=1, kind="Deployment")
    eventually(lambda: serving(cluster) == 2)
    ((workload, (pod, _)),) = cluster.view().pods.by_workload.items()
    eventually(lambda: [each.allowed for each in cluster.view().budgets.of(pod)] == [1])
    assert (cluster.replicas(workload), first.pods.by_node) == (2, {})
    assert 0 <= cluster.view().time - pod.created_at < 600

    (key,) = scene.ids("blue")
    eventually(lambda: cluster.patch(NodePatch(cluster.view().nodes[key], {"mark": "1"})))
    assert cluster.view().nodes[key].annotations["mark"] == "1"

    # Quiet resources too are vouched for, watch after watch.
    since = cluster.view().time
    eventually(lambda: (view := cluster.view()).time - view.age > since)
    assert lists["/api/v1/pods"] == 1

    relay.drop()
    eventually(lambda: lists["/api/v1/pods"] == 2)
    scene.scale("web", 3, "Deployment")
    eventually(lambda: serving(cluster) == 3)

    relay.hang()
    hung_at = cluster.view().time
    scene.scale("web", 1, "Deployment")
    eventually(lambda: cluster.view().age > 3 * WATCH_SECONDS)
    view = cluster.view()
    assert serving(cluster) == 3
    assert view.time - view.age < hung_at + 1
    relay.hangs_new_connections = False
    eventually(lambda: (view := cluster.view()).time - view.age > hung_at + 1)
    eventually(lambda: serving(cluster) == 1)


class Restartable(ControlPlane):
    def restart_api_server(self):
        old = self._processes[1]
        old.kill()
        old.wait()
        self._processes[1] = subprocess.Popen(old.args, env={}, stderr=subprocess.DEVNULL)
        self._await_ready()


def test_a_watch_from_before_the_servers_history_is_followed_by_a_new_list(tmp_path, monkeypatch):
    with Restartable(tmp_path) as plane, connect(plane, "admin") as cluster:
        watch, restarted, codes = cluster.api.watch, threading.Event(), []

        def held_back(path, version):
            restarted.wait()
            for event in watch(path, version):
                if isinstance(event, dict) and event["type"] == "ERROR":
                    codes.append((path, event["object"]["code"]))
                yield event

        monkeypatch.setattr(cluster.api, "watch", held_back)
        plane.client.call("POST", NODES, {"metadata": {"name": "old"}})
        assert list(cluster.view().nodes) == ["old"]
        plane.client.call("DELETE", f"{NODES}/old")
        plane.client.call("POST", NODES, {"metadata": {"name": "new"}})
        plane.restart_api_server()
        restarted.set()
        eventually(lambda: list(cluster.view().nodes) == ["new"])
        assert (NODES, 410) in codes


def test_short_watches_of_a_busy_resource_bring_bookmarks(scene, cluster):
    """Without them, a large cluster would never count as current."""
    changes, path = itertools.count(), "/apis/policy/v1/poddisruptionbudgets"
    scene.client.call("POST", BUDGETS, {"metadata": {"name": "busy"}, "spec": {}})

    def change():
        patch = {"metadata": {"annotations": {"change": str(next(changes))}}}
        scene.client.call("PATCH", f"{BUDGETS}/busy", patch)

    def has_bookmark():
        version = scene.client.call("GET", path)["metadata"]["resourceVersion"]
        change()
        for event in cluster.api.watch(path, version):
            if isinstance(event, dict) and event["type"] == "BOOKMARK":
                return True
            change()
        return False

    eventually(has_bookmark)


def test_the_printed_role_creates_the_lease_and_one_writer_of_each_version_wins(plane, cluster):
    plane.client.call("DELETE", LEASE, ignore=(404,))
    assert cluster.read_claims() == ("", "")
    for turn in range(2):
        _, version = cluster.read_claims()
        texts = [f"{turn}-{writer}" for writer in range(8)]
        won = cluster.each(lambda text, v=version: cluster.write_claims(text, v), texts)
        assert won.count(True) == 1
        assert not cluster.write_claims("late", version)
        assert cluster.read_claims()[0] == texts[won.index(True)]
    text, version = cluster.read_claims()
    assert cluster.write_claims(text, version)
    assert cluster.read_claims() == (text, version)
    with pytest.raises(Refusal, match="Too long"):
        cluster.write_claims("x" * 300_000, version)
    plane.client.call("DELETE", LEASE)
    assert cluster.write_claims("anew", version)
    plane.client.call("DELETE", LEASE)
    with pytest.raises(Refusal, match="access denied"):
        cluster.api.call("GET", f"{LEASE}-of-another")


def define(client, kind, plural, subresources):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1beta1", "served": True, "storage": True, "schema": schema}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{**version, "subresources": subresources}],
    }
    client.call("POST", DEFINITIONS, {"metadata": {"name": f"{plural}.example.com"}, "spec": spec})
    eventually(lambda: plural in str(client.call("GET", "/apis/example.com/v1beta1", None, (404,))))


def test_replicas_of_custom_resources_come_from_their_scale(scene, cluster):
    client, owners = scene.client, "/apis/example.com/v1beta1/namespaces/default"
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    define(client, "StatefulSet", "geese", {"scale": scale})
    define(client, "Herd", "herds", {})
    made = {
        "scaled": ("StatefulSet", "geese", {"size": 5}),
        "silent": ("StatefulSet", "geese", {}),
        "plain": ("Herd", "herds", {"size": 5}),
    }
    for name, (kind, plural, spec) in made.items():
        head = {"apiVersion": "example.com/v1beta1", "kind": kind}
        body = {**head, "metadata": {"name": name}, "spec": spec}
        uid = client.call("POST", f"{owners}/{plural}", body)["metadata"]["uid"]
        owner = {**head, "name": name, "uid": uid, "controller": True}
        metadata = {"name": name, "labels": {"app": name}, "ownerReferences": [owner]}
        client.call("POST", PODS, {**pod_template(name), "metadata": metadata})
    # A built-in controller of the same kind and name is another workload's.
    scene.app("scaled", 0, kind="StatefulSet")
    workloads = {each.name: each for each in cluster.view().pods.by_workload}
    replicas = {name: cluster.replicas(each) for name, each in workloads.items()}
    assert replicas == {"scaled": 5, "silent": None, "plain": None}
    assert cluster.replicas(Workload("default", "Job", "deleted")) == 0
    assert cluster.replicas(Workload("default", "Deployment", "gone")) == 0
    client.call("DELETE", "/apis/apps/v1/namespaces/default/statefulsets/scaled")
    with connect(scene.plane) as never_saw_its_pods:
        assert never_saw_its_pods.replicas(workloads["scaled"]) == 5
    client.call("DELETE", f"{owners}/geese/scaled")
    assert cluster.replicas(workloads["scaled"]) == 0


def test_the_printed_role_and_an_administrator_lack_nothing(plane, cluster):
    assert cluster.missing_permissions(deleting=False) == []
    assert cluster.missing_permissions(deleting=True) == ["delete pods"]
    with connect(plane, "admin") as administrator:
        assert administrator.missing_permissions(deleting=True) == []


def test_each_permission_of_the_printed_role_is_reported_when_it_is_missing(plane, set_rules):
    single = [
        {**rule, "resources": [resource], "verbs": [verb]}
        for rule in yaml.safe_load(role.manifest(deleting=True))["rules"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    ]
    with connect(plane, "tried") as cluster:
        for lacking in single:
            set_rules([each for each in single if each != lacking])
            wanted = [lacking["verbs"] + lacking["resources"]]
            eventually(
                lambda wanted=wanted: (
                    wanted
                    == [each.split()[:2] for each in cluster.missing_permissions(deleting=True)]
                )
            )


def test_a_role_that_may_only_list_is_told_that_it_cannot_watch(plane, set_rules):
    set_rules([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}])
    with connect(plane, "tried") as cluster:

        def is_refused():
            try:
                cluster.view()
            except Refusal as refusal:
                return "cannot watch" in str(refusal)

        def may_only_list():
            missing = cluster.missing_permissions(deleting=False)
            return "watch pods" in missing and "list pods" not in missing

        eventually(may_only_list)
        eventually(is_refused)
