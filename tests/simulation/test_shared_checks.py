"""Pods and targets are judged over the whole cluster, whichever move takes them."""

import pytest

from devtools.modelled_cluster import Workload
from devtools.simulation.account import Service
from devtools.simulation.checks.base import Run
from tests.simulation.scene import Scene


class Crowd(Scene):
    """Groups "a" and "b" share seven replicas and a target group."""

    def __init__(self, fleet_of_b="other", local_to=None):
        super().__init__(has_cluster=True)
        self.cluster, self.clock = self.account.cluster, self.account.clock
        self.create("b", 4, fleet=fleet_of_b)
        sandbox = self.account.sandbox
        self.arn = sandbox.target_group("shop")
        self.account.services[self.arn] = Service(is_attached=True, local_to=local_to)
        if local_to:
            sandbox.healthy_while(self.arn, lambda each: self.account.runs(each, local_to))
        for name in "ab":
            self.call("AttachLoadBalancerTargetGroups", name, "person", TargetGroupARNs=[self.arn])
        self.clock.advance(60)
        self.web = self.cluster.add(Workload("web", replicas=7, start_seconds=10))
        self.clock.advance(60)

    def roll(self, name, **traits):
        run = Run("roll", rolls=name, fleet=self.checker.runs.fleet_of(name), **traits)
        self.checker.begin(run)
        return run

    def evict(self, pod):
        self.cluster.api().call("DELETE", f"/api/v1/namespaces/default/pods/{pod.name}")

    def pod_in(self, group):
        return next(
            pod for pod in self.web.pods.values() if pod.serving and pod.node.group == group
        )


@pytest.mark.parametrize(("seconds", "objections"), [(1, ["pods"]), (15, [])])
def test_two_moves_share_one_allowance(seconds, objections):
    crowd = Crowd()
    crowd.roll("a")
    crowd.evict(crowd.pod_in("a"))
    crowd.clock.advance(seconds)
    crowd.roll("b")
    crowd.evict(crowd.pod_in("b"))
    assert crowd.objections == objections


def test_a_move_may_not_evict_from_another_fleets_node():
    crowd = Crowd()
    crowd.roll("a")
    crowd.evict(crowd.pod_in("b"))
    assert crowd.objections == ["pods"]


@pytest.mark.parametrize(("once", "objections"), [(True, ["pods"]), (False, [])])
def test_an_undisturbed_roll_may_not_move_a_pod_twice(once, objections):
    crowd = Crowd()
    template = {"LaunchTemplateId": crowd.account.template, "Version": "2"}
    for name in "ab":
        crowd.call("UpdateAutoScalingGroup", name, "person", LaunchTemplate=template)
    crowd.checker.give_turn([crowd.roll(name, moves_pods_once=once) for name in "ab"])
    slot = crowd.pod_in("a").slot
    for _ in range(2):
        assert crowd.objections == []
        crowd.evict(crowd.web.slots[slot])
        crowd.clock.advance(15)
    assert crowd.objections == objections


@pytest.mark.parametrize(("size", "is_caught"), [(4, True), (5, False)])
def test_another_groups_targets_cover_for_ours_only_if_they_are_new(size, is_caught):
    crowd = Crowd()
    crowd.roll("a")
    crowd.call("UpdateAutoScalingGroup", "b", "person", DesiredCapacity=size)
    crowd.clock.advance(60)
    crowd.end_instance(next(iter(crowd.account.instances("a"))))
    assert ("traffic" in crowd.objections) == is_caught


@pytest.mark.parametrize(("caller", "is_caught"), [("user", True), ("person", False)])
def test_a_rollback_may_not_detach_the_nodes_that_serve_a_local_service(caller, is_caught):
    crowd = Crowd(fleet_of_b="", local_to="web")
    crowd.checker.begin(Run("rollback", source="b", destination="a"))
    crowd.call("DetachLoadBalancerTargetGroups", "b", caller, TargetGroupARNs=[crowd.arn])
    crowd.clock.advance(30)
    assert crowd.account.sandbox.healthy_targets(crowd.arn)
    assert ("traffic" in crowd.objections) == is_caught


@pytest.mark.parametrize(("seconds", "is_caught"), [(11, True), (60, False)])
def test_success_needs_a_moved_local_pod_behind_a_healthy_target(seconds, is_caught):
    crowd = Crowd(local_to="web")
    run, pod = crowd.roll("a", result="succeeded"), crowd.pod_in("a")
    crowd.cluster.patch_node(pod.node.instance_id, {"spec": {"unschedulable": True}})
    crowd.evict(pod)
    crowd.clock.advance(seconds)
    crowd.end(run)
    assert crowd.web.ready == 7
    assert ("traffic" in crowd.objections) == is_caught
