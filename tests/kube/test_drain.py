import re

import pytest

from fleetkeel.core.model import marks
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules.eviction import Consent
from fleetkeel.engine.moves import leases
from fleetkeel.kube.client import Api, Reply
from fleetkeel.kube.cluster import CLAIMS
from fleetkeel.sandbox import Autoscaler
from fleetkeel.sandbox.cluster.kubelets import SCALE_DOWN_DISABLED
from tests.engine.world import DISCOVERY, Killed, change, step, summaries
from tests.kube.scene import APPS, NODES, PODS, eventually, pod_template

pytestmark = pytest.mark.cluster

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
MEMBER = {marks.LINEAGE: "workers"}


@pytest.fixture
def small(scene):
    scene.blue(2)
    scene.add("green")
    scene.app("web", 6, unavailable=2)
    return scene


def warnings(scene):
    return [event.summary for event in scene.events if isinstance(event, Problem)]


def test_pods_that_cannot_move_stop_it_before_any_change(small):
    small.app("cache", 1, volumes=[{"name": "scratch", "emptyDir": {}}])
    bare = pod_template("bare")
    bare["metadata"]["name"] = "bare"
    small.client.call("POST", PODS, bare)
    eventually(lambda: small.observer.ready["bare"])
    with pytest.raises(Refusal) as caught:
        small.shift()
    assert summaries(caught) == ["Pod cannot be moved"] * 2
    assert all(f"default/{name}" in str(caught.value) for name in ("cache-", "bare"))
    assert small.sandbox.writes() == []
    assert small.node_marks() == {}

    small.shift(consent=Consent(unmanaged=True, local_data=True))
    assert "bare" in small.observer.evicted
    assert small.ids("blue") == []


def test_a_blocked_eviction_pauses_names_the_pod_and_budget_and_is_forced_only_if_asked(small):
    small.when(step("fence"), lambda: small.set_budget("web", 6))
    small.pause(r"Eviction is blocked.*default/web-\w+ .*budget default/web")
    assert small.observer.fewest_ready["web"] == 6
    assert small.in_service["blue"] == 2

    forcing = Consent(force_after_seconds=5)
    with pytest.raises(Refusal, match="you may not: delete pods"):
        small.shift(consent=forcing)
    with pytest.raises(Refusal, match="Drop --no-kubernetes"):
        small.shift(cluster=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(small.plane.kubeconfig("admin")))
        small.aws = small.connect()  # As another process, which reads the kubeconfig afresh.
        small.shift(consent=forcing)
    assert "Pod deleted by force" in warnings(small)
    assert small.ids("blue") == []


def test_a_spent_budget_still_lets_its_unready_pod_go(small):
    small.set_budget("web", 5)
    sick = max(pod["metadata"]["name"] for pod in small.pods())
    unready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    small.client.call("PATCH", f"{PODS}/{sick}/status", unready)
    small.await_budget("web", currentHealthy=5, disruptionsAllowed=0)
    small.shift(batch=Amount(2), patience_seconds=120)
    assert small.observer.evicted[0] == sick
    assert small.observer.fewest_ready["web"] == 5


@pytest.mark.parametrize("status", [403, 409, 429, 500])
def test_an_eviction_refused_by_something_else_than_a_budget_is_retried_and_never_forced(
    small, monkeypatch, status
):
    call, refusals = Api.call, iter(range(7))

    def refuse_at_first(api, method, path, *rest, **named):
        if path.endswith("/eviction") and next(refusals, None) is not None:
            return Reply(status, {"kind": "Status", "message": "Not now."})
        return call(api, method, path, *rest, **named)

    monkeypatch.setattr(Api, "call", refuse_at_first)
    monkeypatch.setenv("KUBECONFIG", str(small.plane.kubeconfig("admin")))
    small.set_budget("web", 0)
    small.shift(consent=Consent(force_after_seconds=1))
    assert len(small.observer.evicted) == 6
    assert "Pod deleted by force" not in warnings(small)


def test_nodes_that_never_join_pause_it_at_the_canary(small):
    before = small.states()
    small.kubelets.joins = lambda event: False
    with pytest.raises(Paused, match=r"(?s)Canary is not ready.*Not joined the cluster: i-"):
        small.shift(patience_seconds=30)
    assert small.node_marks() == {}
    small.shift(rollback=True)
    assert small.states() == before
    assert small.observer.evicted == []


def test_the_wrong_cluster_is_refused(scene):
    scene.kubelets.joins = lambda event: False
    scene.add("blue", 2)
    scene.add("green")
    with pytest.raises(Refusal, match=r"Wrong cluster.*--no-kubernetes"):
        scene.shift()
    assert scene.sandbox.writes() == []
    with pytest.raises(Refusal, match=r"(?s)Wrong cluster.*left as it is"):
        scene.retire("blue", lineage=None, drain="operator")
    assert scene.marks("blue") == []
    assert scene.in_service["blue"] == 2


def test_daemon_pods_stay_and_critical_pods_go_last(scene):
    scene.blue(1)
    scene.add("green")
    agents = {"selector": {"matchLabels": {"app": "agent"}}, "template": pod_template("agent")}
    scene.client.call("POST", f"{APPS}/daemonsets", {"metadata": {"name": "agent"}, "spec": agents})
    scene.app("dns", 1, priorityClassName="system-cluster-critical")
    scene.app("web", 2, unavailable=1)
    eventually(lambda: scene.observer.ready["agent"])
    scene.shift()
    assert [name.partition("-")[0] for name in scene.observer.evicted] == ["web", "web", "dns"]


def test_a_pod_that_ignores_the_cordon_does_not_hold_the_shift_for_ever(scene):
    scene.blue(1)
    scene.add("green")
    blue = {"matchExpressions": [{"key": "sandbox/group", "operator": "In", "values": ["blue"]}]}
    wish = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": blue}]}
    tolerant = {"tolerations": [{"operator": "Exists"}], "affinity": {"nodeAffinity": wish}}
    scene.kubelets.stop_seconds = 2
    scene.app("operator", 1, **tolerant)
    scene.shift()
    assert "Pod ignores the cordon" in warnings(scene)
    assert len(scene.observer.evicted) == 1
    assert (scene.ready(), scene.ids("blue")) == ({"operator": 1}, [])


@pytest.mark.parametrize("shielded", [True, False])
def test_the_autoscaler_removes_empty_green_nodes_only_if_they_are_not_shielded(small, shielded):
    """Green is larger than blue, so its minimum alone would not keep them."""
    small.tag("green", DISCOVERY)
    small.call("SetDesiredCapacity", "green", DesiredCapacity=4)
    eventually(lambda: len(small.observer.open_nodes) == 6)
    kubelets = small.kubelets

    def let_it_try():
        removable = kubelets.removable if shielded else small.ids("green").__contains__
        green = small.ids("green")
        autoscaler = Autoscaler(
            small.sandbox,
            "prod",
            removable=lambda each: each in green and removable(each),
            scan_seconds=2,
            unneeded_seconds=2,
        )
        small.clock.sleep(15)
        autoscaler.stop()

    small.when(step("fence"), let_it_try)
    small.shift()
    assert small.in_service["green"] == (4 if shielded else 2)


def test_a_node_is_terminated_only_once_a_controllers_target_group_has_let_it_go(small):
    balancers, arn = small.sandbox.client("elbv2"), small.sandbox.target_group("k8s-ingress")
    targets = [{"Id": each} for each in small.ids("blue")]
    balancers.add_tags(ResourceArns=[arn], Tags=[{"Key": "elbv2.k8s.aws/cluster", "Value": "prod"}])
    balancers.register_targets(TargetGroupArn=arn, Targets=targets)
    doomed = small.sandbox.target_group("deleted-meanwhile")
    small.sandbox.after(
        "DescribeTargetGroups", lambda _: balancers.delete_target_group(TargetGroupArn=doomed)
    )

    def register_green():
        if new := [{"Id": each} for each in small.ids("green") if small.kubelets.labels(each)]:
            small.sandbox.call("RegisterTargets", service="elbv2", TargetGroupArn=arn, Targets=new)

    small.sandbox.every(5, register_green)
    small.pause(f"Targets have not gone.*{arn}")
    assert small.in_service["blue"] == 2
    assert sum(EXCLUDED in each for each in small.node_marks().values()) == 1
    balancers.deregister_targets(TargetGroupArn=arn, Targets=targets)
    small.shift()
    assert small.ids("blue") == []


def test_a_rollback_undoes_our_marks_on_nodes_and_nobody_elses(scene):
    scene.blue(4)
    scene.app("web", 8, unavailable=2)
    scene.add("green", 2)
    eventually(lambda: len(scene.observer.open_nodes) == 6)
    theirs = {"metadata": {"labels": {EXCLUDED: "mine"}}, "spec": {"unschedulable": True}}
    scene.client.call("PATCH", f"{NODES}/{max(scene.ids('blue'))}", theirs)
    for node, value in zip(scene.ids("green"), ("true", "false"), strict=True):
        patch = {"metadata": {"annotations": {SCALE_DOWN_DISABLED: value}}}
        scene.client.call("PATCH", f"{NODES}/{node}", patch)
    before = scene.node_marks()
    scene.when(step("fence"), lambda: scene.set_budget("web", 8))
    with pytest.raises(Paused):
        scene.shift(patience_seconds=40, batch=Amount(4))
    scene.set_budget("web", 6)
    assert len(scene.node_marks()) == 8
    scene.shift(rollback=True, min_ready_percent=75)
    kept = {*scene.ids("blue"), *scene.ids("green")}
    assert scene.node_marks() == {node: each for node, each in before.items() if node in kept}
    assert (scene.in_service["blue"], scene.in_service["green"]) == (4, 2)


class Later:
    """A clock by which the last runner is long dead."""

    def __init__(self, clock):
        self._clock, self.sleep, self.skew = clock, clock.sleep, 0

    def now(self):
        return self._clock.now() + self.skew


def test_killed_after_every_change_in_turn_a_shift_and_its_rollback_still_come_out_right(
    small, monkeypatch
):
    before, clock, call, kills = small.states(), Later(small.clock), Api.call, []
    small.aws, claimed = small.connect(clock), set()

    def die_after_a_change(api, method, path, *rest, **named):
        reply = call(api, method, path, *rest, **named)
        if method == "GET" or reply.status >= 300 or "accessreviews" in path:
            return reply
        if "leases" in path:
            # Writing a claim again with a later time leaves nothing new behind.
            claims = re.sub(r"\d{10}\.\d+", "", reply.body["metadata"]["annotations"][CLAIMS])
            if claims in claimed:
                return reply
            claimed.add(claims)
        raise Killed

    def die():
        raise Killed

    monkeypatch.setattr(Api, "call", die_after_a_change)
    for rollback, host in ((False, "green"), (True, "blue")):
        while True:
            assert len(kills) < 150
            small.when(change(""), die)
            try:
                small.shift(rollback=rollback)
                break
            except Killed:
                kills.append(rollback)
                clock.skew += leases.LONG_DEAD_SECONDS
        eventually(lambda host=host: small.hosts() == {host})
        assert small.node_marks() == {}
        assert small.marks("green") == []
        assert rollback or small.observer.landed_on_blue == []
    assert small.states() == before
    assert small.marks("blue") == []
    assert min(kills.count(False), kills.count(True)) >= 20
    assert small.observer.fewest_ready["web"] in (4, 5)
    assert small.observer.fewest_nodes == small.lowest == 2


def test_a_destroy_drains_into_its_successor_and_resumes_after_a_blocked_eviction(scene):
    scene.blue(3, tags=MEMBER)
    scene.app("web", 9, unavailable=3, volumes=[{"name": "scratch", "emptyDir": {}}])
    scene.add("green", 1, tags=MEMBER)
    scene.sandbox.after("SuspendProcesses", lambda _: scene.set_budget("web", 9))
    with pytest.raises(Refusal, match=r"(?s)budget default/web.*partly drained"):
        scene.retire("blue", drain="operator", timeout=120)
    assert scene.marks("green") == [marks.LINEAGE]
    assert set(scene.node_marks()) <= set(scene.ids("blue"))

    scene.set_budget("web", 6)
    found = scene.retire("blue", drain="operator", timeout=1200)
    assert [each.summary for each in found] == ["Local data is lost"]
    eventually(lambda: scene.hosts() == {"green"})
    assert scene.state("blue")["sizes"] == (0, 0, 0)
    assert scene.state("green")["sizes"] == (0, 3, 100)
    assert scene.marks("green") == [marks.LINEAGE]
    assert scene.node_marks() == {}
    assert scene.observer.fewest_ready["web"] >= 6
    assert scene.observer.landed_on_blue == []


def test_a_group_with_no_lineage_is_drained_into_the_rest_of_the_cluster(small):
    small.call("SetDesiredCapacity", "green", DesiredCapacity=2)
    eventually(lambda: len(small.observer.open_nodes) == 4)
    assert small.retire("blue", lineage=None, drain="operator", timeout=1200) == []
    eventually(lambda: small.hosts() == {"green"})
    assert small.observer.fewest_ready["web"] >= 4


def test_a_member_whose_nodes_never_joined_can_be_destroyed_in_favour_of_the_old_one(scene):
    scene.blue(2, tags=MEMBER)
    scene.kubelets.joins = lambda event: False
    scene.add("green", 2, tags=MEMBER)
    with pytest.raises(Refusal, match="Not joined the cluster"):
        scene.retire("blue", drain="operator", timeout=100)
    assert [each.summary for each in scene.retire("green", drain="operator")] == [
        "Nothing to drain"
    ]
    assert scene.node_marks() == {}
    assert scene.in_service["blue"] == 2
