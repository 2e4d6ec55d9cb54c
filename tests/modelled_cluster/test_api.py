import pytest

from devtools.modelled_cluster import Budget, Workload
from fleetkeel.core.model.cluster import Unreachable
from fleetkeel.core.problems import Refusal

CORDON = {"spec": {"unschedulable": True}}


@pytest.mark.parametrize(
    ("budget", "allowed"),
    [
        ({"min_available": 5}, 0),
        ({"min_available": 3}, 2),
        ({"min_available": "50%"}, 2),
        ({"max_unavailable": 1}, 1),
        ({"max_unavailable": "25%"}, 2),
    ],
)
def test_a_budget_lets_go_as_many_pods_as_its_status_says(scene, budget, allowed):
    scene.group("blue", 2)
    web = scene.cluster.add(Workload("web", 5), **budget)
    (listed,) = scene.api.items("/apis/policy/v1/poddisruptionbudgets")
    assert listed["status"]["disruptionsAllowed"] == allowed
    replies = [scene.evict(pod) for pod in list(web.pods.values())]
    assert [each.status for each in replies] == [201] * allowed + [429] * (5 - allowed)
    assert replies[-1].body["details"]["causes"][0]["reason"] == "DisruptionBudget"
    assert scene.cluster.record.fewest_ready["web"] == 5 - allowed


def test_an_unready_pod_may_go_only_while_its_budget_is_met(scene):
    scene.group("blue", 1)
    first, second, _ = scene.cluster.add(Workload("web", 3), min_available=2).pods.values()
    scene.cluster.fail_probe(first)
    assert scene.evict(first).status == 201
    scene.cluster.fail_probe(second)
    assert scene.evict(second).status == 429


def test_pending_pods_ignore_budgets_and_running_pods_with_two_cannot_go(scene):
    scene.group("blue", 1)
    web = scene.cluster.add(Workload("web", 2, cpu=6), min_available=0)
    scene.cluster.budgets["again"] = Budget("again", web, min_available=0)
    running, pending = web.pods.values()
    assert "more than one PodDisruptionBudget" in scene.evict(running).message
    assert scene.evict(pending).status == 201
    assert scene.evict(pending).status == 404


def test_an_eviction_does_not_hit_a_later_pod_of_the_same_name(scene):
    scene.group("blue", 1)
    db = scene.cluster.add(Workload("db", kind="StatefulSet"))
    old = db.pods["db-0"]
    scene.evict(old)
    scene.clock.sleep(10)
    assert scene.evict(old).status == 409
    assert db.ready == 1


def test_pods_are_selected_by_namespace_field_and_label(scene):
    node, _ = scene.group("blue", 2)
    scene.cluster.add(Workload("web", 4))
    scene.cluster.add(Workload("dns", 2, namespace="kube-system"))
    scene.cluster.add(Workload("huge", cpu=99))
    counts = {
        ("fieldSelector", f"spec.nodeName={node.name}"): 3,
        ("fieldSelector", "spec.nodeName=gone"): 0,
        ("fieldSelector", "spec.nodeName="): 1,
        ("fieldSelector", "spec.nodeName!=,status.phase!=Succeeded"): 6,
        ("fieldSelector", "status.phase=Pending"): 1,
        ("labelSelector", "app=web"): 4,
        ("labelSelector", "app in (dns, huge),pod-template-hash"): 3,
        ("labelSelector", "app notin (web),!tier"): 3,
    }
    assert {query: len(scene.pods(**dict([query]))) for query in counts} == counts
    assert len(scene.pods("/api/v1/namespaces/kube-system/pods")) == 2
    with pytest.raises(Refusal, match="not supported"):
        scene.pods(fieldSelector="spec.priority=1")


def test_owners_and_volumes_can_be_read(scene):
    scene.group("blue", 2)
    web = scene.cluster.add(Workload("web", 3))
    db = scene.cluster.add(Workload("db", kind="StatefulSet", zonal_volumes=True))

    def get(owner):
        return scene.api.call(
            "GET", f"/apis/apps/v1/namespaces/default/{owner}/scale", accept=(404,)
        )

    owners = ("deployments/web", f"replicasets/{web.owner}", "statefulsets/db")
    assert [get(each).body["spec"]["replicas"] for each in owners] == [3, 3, 1]
    scene.cluster.delete("web")
    assert [get(each).status for each in owners] == [404, 404, 200]
    (volume,) = scene.api.items("/api/v1/persistentvolumes")
    (mounted,) = db.slots[0].json["spec"]["volumes"]
    assert volume["spec"]["claimRef"]["name"] == mounted["persistentVolumeClaim"]["claimName"]
    assert db.slots[0].node.zone in str(volume["spec"]["nodeAffinity"])


def test_a_long_list_comes_in_pages(scene):
    scene.cluster.add(Workload("web", 1001))
    assert len({each["metadata"]["name"] for each in scene.pods()}) == 1001
    assert scene.cluster.record.calls == {"list pods": 3}


def test_a_patch_with_an_old_version_conflicts(scene):
    (node,) = scene.group("blue", 1)
    version = scene.patch(node, CORDON).body["metadata"]["resourceVersion"]
    scene.clock.sleep(1)
    assert node.json["spec"]["taints"][0]["key"] == "node.kubernetes.io/unschedulable"
    reopen = {"spec": {"unschedulable": None}}
    assert scene.patch(node, {"metadata": {"resourceVersion": version}, **reopen}).status == 409
    assert scene.patch(node, reopen).status == 200
    scene.clock.sleep(1)
    assert list(node.json["spec"]) == ["providerID"]


def test_the_role_is_reported_and_enforced(scene):
    scene.cluster.role.remove("create events")
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"

    def may(**asked):
        review = scene.api.call("POST", path, {"spec": {"resourceAttributes": asked}})
        return review.body["status"]["allowed"]

    assert may(verb="create", resource="pods", subresource="eviction")
    assert not may(verb="create", resource="events")
    with pytest.raises(Refusal, match='cannot create resource "events"'):
        scene.api.call("POST", "/api/v1/namespaces/default/events", {})


def test_a_lost_reply_takes_effect_and_an_unreachable_server_does_nothing(scene):
    first, second = scene.group("blue", 2)
    writes = []
    scene.cluster.after_write = lambda method, path: writes.append(path)
    scene.cluster.replies_to_lose = 1
    with pytest.raises(Unreachable):
        scene.patch(first, CORDON)
    scene.cluster.interrupt(5)
    with pytest.raises(Unreachable):
        scene.patch(second, CORDON)
    assert (first.cordoned, second.cordoned, len(writes)) == (True, False, 1)
    scene.clock.sleep(5)
    assert scene.patch(second, CORDON).status == 200
