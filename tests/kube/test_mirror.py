"""The mirror, the claims and the scale of owners, against the modelled cluster."""

import pytest

from devtools.modelled_cluster import FULL_ROLE, Budget, Workload
from fleetkeel.core.model import cluster as model
from fleetkeel.core.model.cluster import NodePatch, Unreachable
from fleetkeel.core.problems import Refusal
from fleetkeel.kube import role
from fleetkeel.kube.cluster import Cluster
from fleetkeel.kube.pump import IDLE_SECONDS
from tests.modelled_cluster.conftest import Scene


@pytest.fixture
def scene():
    scene = Scene()
    scene.nodes = scene.group("blue", 3)
    scene.web = scene.cluster.add(Workload("web", 3), max_unavailable=1)
    return scene


@pytest.fixture
def cluster(scene):
    return Cluster(scene.api)


def pods(view, name="web"):
    found = [pods for owner, pods in view.pods.by_workload.items() if owner.name == name]
    return found[0] if found else ()


def serving(view):
    return sum(pod.is_serving for pod in pods(view))


def contents(view):
    def by_uid(index):
        return {key: {pod.uid: pod for pod in pods} for key, pods in index.items()}

    budgets = {pod.uid: view.budgets.of(pod) for pod in pods(view)}
    indexes = by_uid(view.pods.by_node), by_uid(view.pods.by_workload)
    return view.nodes, indexes, view.pods.with_unready_pods, budgets


def lists(scene):
    return scene.cluster.record.calls["list pods"]


def test_watches_bring_what_a_new_list_would_show_and_leave_earlier_views_alone(scene, cluster):
    stored = scene.cluster
    changes = [
        lambda: scene.evict(scene.web.slots[0]),
        lambda: stored.add(Workload("db", 2, "StatefulSet", zonal_volumes=True), settle=False),
        lambda: stored.add(Workload("job", kind="Job", run_seconds=1), settle=False),
        lambda: stored.add(Workload("huge", cpu=99), settle=False),
        lambda: stored.budgets.update(again=Budget("again", scene.web, min_available=1)),
        lambda: stored.fail_probe(scene.web.slots[1]),
        lambda: scene.terminate(scene.nodes[0]),
        lambda: stored.set_ready(scene.nodes[1].instance_id, False),
        lambda: stored.delete("web"),
    ]
    seen = []
    for change in changes:
        change()
        for _ in range(20):
            view = cluster.view()
            seen.append((view, contents(Cluster(stored.api()).view())))
            assert (view.age, view.time) == (0, scene.clock.now())
            scene.clock.sleep(0.5)
    assert lists(scene) == 1 + len(seen)
    for view, listed in seen:
        assert contents(view) == listed
    assert len(view.nodes) == 2
    assert {owner.name for owner in view.pods.by_workload} == {"db", "huge"}
    assert {owner.name for owner in view.pods.with_unready_pods} >= {"huge"}
    assert pods(view, "huge")[0] in view.pods.by_node[""]


def test_what_has_not_changed_is_the_same_object_even_after_a_new_list(scene, cluster):
    scene.cluster.add(Workload("other", 1))
    first = cluster.view()
    scene.cluster.watches.expire()
    for _ in range(3):
        scene.clock.sleep(1)
        again = cluster.view()
    assert lists(scene) == 2
    assert again.nodes is first.nodes
    assert again.pods is first.pods
    assert again.budgets is first.budgets
    hit, spared, _ = (pod.node for pod in scene.web.slots.values())
    scene.cluster.fail_probe(scene.web.slots[0])
    scene.cluster.set_ready(hit.instance_id, False)
    after = cluster.view()
    assert serving(after) == 2
    assert pods(after, "other") is pods(first, "other")
    assert after.pods.by_node[spared.name] is first.pods.by_node[spared.name]
    assert after.nodes[spared.instance_id] is first.nodes[spared.instance_id]


def test_a_pod_is_bound_by_a_volume_that_appears_later_until_it_goes(scene, cluster):
    cluster.view()
    scene.cluster.watches.lag(10, "persistentvolumes")
    db = scene.cluster.add(Workload("db", kind="StatefulSet", zonal_volumes=True))
    assert pods(cluster.view(), "db")[0].affinities == ()
    scene.clock.sleep(10)
    (((zone,),),) = pods(cluster.view(), "db")[0].affinities
    assert zone.values == (db.slots[0].node.zone,)
    scene.cluster.watches.lag(0)
    db.zones.clear()
    assert pods(cluster.view(), "db")[0].affinities == ()


def test_only_pods_that_run_to_completion_finish(scene, cluster):
    scene.cluster.add(Workload("job", kind="Job"))
    assert [pods(cluster.view(), name)[0].finishes for name in ("job", "web")] == [True, False]


@pytest.mark.parametrize("disturbance", ["lag", "hang"])
def test_age_covers_what_a_slow_watch_has_not_brought(scene, cluster, disturbance):
    cluster.view()
    getattr(scene.cluster.watches, disturbance)(20, "pods")
    scene.cluster.fail_probe(scene.web.slots[0])
    scene.clock.sleep(18)
    view = cluster.view()
    assert (serving(view), view.age) == (3, pytest.approx(18))
    scene.clock.sleep(3)
    assert serving(cluster.view()) == 2
    assert lists(scene) == 1


@pytest.mark.parametrize(
    "lose",
    [
        lambda cluster: cluster.watches.drop(),
        lambda cluster: cluster.watches.expire(),
        lambda cluster: cluster.watches.expire(as_status=True),
        lambda cluster: cluster.interrupt(1.5),
    ],
)
def test_a_lost_watch_is_followed_by_a_new_list(scene, cluster, lose):
    cluster.view()
    scene.cluster.delete_pod(scene.web.slots[0])
    lose(scene.cluster)
    scene.clock.sleep(1)
    view = cluster.view()
    assert (serving(view), view.age) == (3, 1)
    scene.clock.sleep(1)
    view = cluster.view()
    assert (serving(view), view.age, lists(scene)) == (2, 0, 2)
    assert contents(view) == contents(Cluster(scene.cluster.api()).view())


def test_lists_back_off_while_the_server_is_down(scene, cluster):
    cluster.view()
    scene.cluster.interrupt(100)
    for second in range(1, 61):
        scene.clock.sleep(1)
        assert cluster.view().age == second
    assert 5 < lists(scene) < 15


def test_a_first_view_that_fails_is_tried_again(scene, cluster):
    scene.cluster.interrupt(1)
    with pytest.raises(Unreachable):
        cluster.view()
    scene.clock.sleep(1)
    assert serving(cluster.view()) == 3


def test_a_role_that_may_not_watch_gets_one_view_and_then_the_reason(scene, cluster):
    scene.cluster.role.remove("watch pods")
    assert serving(cluster.view()) == 3
    with pytest.raises(Refusal, match='cannot watch resource "pods"'):
        cluster.view()
    scene.cluster.role.add("watch pods")
    scene.clock.sleep(1)
    assert (cluster.view().age, lists(scene)) == (0, 1)


def test_our_own_patch_shows_at_once_and_no_older_event_undoes_it(scene, cluster):
    key = scene.nodes[0].instance_id
    node = cluster.view().nodes[key]
    scene.cluster.watches.lag(5)
    for mark in "123":
        assert cluster.patch(NodePatch(node, {"mark": mark}))
        node = cluster.view().nodes[key]
        assert node.annotations == {"mark": mark}
        scene.clock.sleep(1)
    scene.cluster.patch_node(key, {"metadata": {"annotations": {"mark": "4"}}})
    marks = []
    for _ in range(6):
        marks.append(cluster.view().nodes[key].annotations["mark"])
        scene.clock.sleep(1)
    assert "".join(marks) == "333334"


def test_a_mirror_that_was_closed_or_left_alone_lists_again(scene, cluster):
    for seconds, expected in [(0, 1), (IDLE_SECONDS - 1, 1), (IDLE_SECONDS + 1, 2)]:
        scene.clock.sleep(seconds)
        assert (cluster.view().age, lists(scene)) == (0, expected)
    cluster.with_heartbeat(lambda: None).close()
    assert (cluster.view().age, lists(scene)) == (0, 3)


def test_a_handle_beats_before_its_own_requests_and_pages_only(scene, cluster):
    scene.cluster.add(Workload("many", 600))
    beats = []
    handle = cluster.with_heartbeat(lambda: beats.append(scene.cluster.record.calls.total()))
    handle.view()
    handle.read_claims()
    assert beats == [0, 1, 2, 3, 4, 5]
    assert handle.view().pods is cluster.view().pods
    cluster.read_claims()
    assert len(beats) == 6


def test_a_move_that_waits_for_the_first_list_of_another_goes_on_beating(scene, cluster):
    beats, views = [], []
    slow = cluster.with_heartbeat(lambda: scene.clock.sleep(1))
    waiting = cluster.with_heartbeat(lambda: beats.append(scene.clock.now()))
    scene.clock.together([lambda: views.append(slow.view()), lambda: views.append(waiting.view())])
    assert beats[-1] - beats[0] > 3
    assert (views[0].pods is views[1].pods, lists(scene)) == (True, 1)


def test_of_two_writers_of_the_same_version_of_the_claims_one_wins(scene, cluster):
    other = Cluster(scene.cluster.api())
    assert cluster.read_claims() == ("", "")
    for text in ("first", "second"):
        _, version = cluster.read_claims()
        assert cluster.write_claims(text, version)
        assert not other.write_claims("late", version)
        assert other.read_claims()[0] == text


def test_claims_that_are_too_long_are_not_taken_for_a_conflict(cluster):
    with pytest.raises(Refusal, match="Too long"):
        cluster.write_claims("x" * 300_000, "")


@pytest.mark.parametrize("has_seen_its_pods", [True, False])
@pytest.mark.parametrize(
    ("kind", "answers"),
    [
        ("ReplicaSet", [2, 0, 0]),
        ("StatefulSet", [2, 0, 0]),
        ("CloneSet", [2, 0, 0]),
        ("PodSet", [None] * 3),
        ("Job", [2, 0, 0]),
        ("Pod", [None] * 3),
    ],
)
def test_replicas_come_from_the_owners_scale(scene, cluster, kind, answers, has_seen_its_pods):
    scene.cluster.add(Workload("app", 2, kind))
    viewer = cluster if has_seen_its_pods else Cluster(scene.cluster.api())
    workload = next(each for each in viewer.view().pods.by_workload if each.name != "web")
    got = [cluster.replicas(workload)]
    scene.cluster.scale("app", 0)
    got.append(cluster.replicas(workload))
    scene.cluster.scale("app", 2)
    scene.cluster.workloads["app"].is_deleted = True
    assert [*got, cluster.replicas(workload)] == answers


def test_an_owner_whose_whole_kind_has_been_removed_wants_nothing(cluster):
    assert cluster.replicas(model.Workload("default", "Widget", "app")) == 0


def test_each_permission_is_reported_when_it_is_missing(scene, cluster):
    assert cluster.missing_permissions(deleting=True) == []
    for permission in role.permissions(deleting=True):
        scene.cluster.role = FULL_ROLE - {f"{permission.verb} {permission.resource}"}
        assert cluster.missing_permissions(deleting=True) == [str(permission)]
    assert (str(permission), cluster.missing_permissions(deleting=False)) == ("delete pods", [])
