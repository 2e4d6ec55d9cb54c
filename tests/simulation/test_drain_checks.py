"""The checks on pods and traffic object to a careless drain made in the product's name."""

import pytest

from devtools.modelled_cluster import Workload
from devtools.simulation.account import Service
from devtools.simulation.checks.base import Run
from devtools.simulation.checks.traffic import EXCLUDED
from devtools.simulation.tenants import STAY
from fleetkeel.sandbox import LoadBalancerController
from tests.simulation.scene import Scene


class Drain(Scene):
    """Group "a" runs eight pods on four nodes, and "b" is ready to take them."""

    def __init__(self, service=None, registered=("a", "b"), budget=None, **workload):
        super().__init__(has_cluster=True)
        self.cluster, self.clock = self.account.cluster, self.account.clock
        self.api = self.cluster.api()
        workload = Workload("web", **{"replicas": 8, "start_seconds": 10, **workload})
        self.web = self.cluster.add(workload, **(budget or {}))
        self.node = self.web.slots[0].node
        self.create("b", 4)
        if service:
            self._serve(service, registered)
        self.clock.advance(60)
        self.run = Run("shift", source="a", destination="b", result="succeeded")
        self.checker.begin(self.run)
        for node in self.cluster.nodes.values():
            self.cluster.patch_node(
                node.instance_id, {"spec": {"unschedulable": node.group == "a"}}
            )

    def _serve(self, service, groups):
        sandbox, nodes = self.account.sandbox, self.cluster.nodes
        arn = sandbox.target_group("shop")
        self.account.services[arn] = service
        LoadBalancerController(
            sandbox,
            arn,
            groups=groups,
            labels=lambda each: (each in nodes and nodes[each].labels) or None,
        )
        if service.local_to:
            sandbox.healthy_while(arn, lambda each: self.account.runs(each, "web"))

    def remove(self, pods):
        for pod in list(pods):
            self.api.call("DELETE", f"/api/v1/namespaces/default/pods/{pod.name}")

    def exclude(self):
        self.cluster.patch_node(self.node.instance_id, {"metadata": {"labels": {EXCLUDED: "x"}}})

    def terminate(self, caller="user"):
        self.end_instance(self.node.instance_id, caller)


@pytest.mark.parametrize(
    ("budget", "count", "objections"),
    [
        (None, 2, []),
        (None, 3, ["pods"]),
        ({"max_unavailable": 4}, 4, []),
        ({"max_unavailable": 1}, 2, ["pods"]),
    ],
)
def test_only_as_many_may_be_down_as_the_budget_or_a_quarter(budget, count, objections):
    drain = Drain(budget=budget)
    drain.remove(list(drain.web.pods.values())[:count])
    assert drain.objections == objections


def test_removing_a_pod_that_asks_to_stay_is_caught():
    drain = Drain(annotations=STAY[0])
    drain.remove([drain.web.slots[0]])
    assert drain.objections == ["pods"]


@pytest.mark.parametrize(("seconds", "fault"), [(0, "on it"), (5, "had recovered"), (15, None)])
def test_a_node_may_end_only_once_its_pods_are_ready_elsewhere(seconds, fault):
    drain = Drain()
    drain.remove(drain.node.pods.values())
    drain.clock.advance(seconds)
    drain.terminate()
    assert drain.first_fault.endswith(fault) if fault else drain.objections == []


def test_a_node_that_somebody_else_ends_is_not_held_against_us():
    drain = Drain()
    drain.terminate("person")
    drain.clock.advance(30)
    assert drain.cluster.record.ended_with_node
    assert drain.objections == []


def test_a_cut_that_leaves_the_choice_to_aws_is_caught():
    drain = Drain()
    drain.resize(3)
    assert drain.objections == ["pods"]


def test_success_with_a_pod_still_down_is_caught():
    drain = Drain()
    drain.remove([drain.web.slots[0]])
    drain.end(drain.run)
    assert "pods" in drain.objections


@pytest.mark.parametrize(("seconds", "is_caught"), [(5, False), (20, True)])
def test_success_with_a_moved_pod_that_has_failed_since_is_caught(seconds, is_caught):
    drain = Drain()
    drain.remove([drain.web.slots[0]])
    drain.clock.advance(15)
    drain.cluster.fail_probe(drain.web.slots[0])
    drain.clock.advance(seconds)
    drain.end(drain.run)
    assert ("pods" in drain.objections) == is_caught


@pytest.mark.parametrize(("registered", "objections"), [(["a", "b"], []), (["a"], ["traffic"])])
def test_a_target_may_leave_only_once_another_has_come(registered, objections):
    drain = Drain(Service(is_attached=False), registered)
    drain.exclude()
    assert drain.objections == objections


@pytest.mark.parametrize(("seconds", "objections"), [(0, ["traffic"]), (15, [])])
def test_a_node_may_end_only_once_its_controller_has_deregistered_it(seconds, objections):
    drain = Drain(Service(is_attached=False))
    drain.remove(drain.node.pods.values())
    drain.clock.advance(15)
    drain.exclude()
    drain.clock.advance(seconds)
    drain.terminate()
    assert drain.objections == objections


@pytest.mark.parametrize(("seconds", "objections"), [(11, ["traffic"]), (40, [])])
def test_the_last_local_target_may_lose_its_pod_only_once_another_is_healthy(seconds, objections):
    drain = Drain(Service(is_attached=False, local_to="web"), replicas=2)
    first, second = drain.web.pods.values()
    drain.remove([first])
    drain.clock.advance(seconds)
    drain.remove([second])
    assert drain.objections == objections
