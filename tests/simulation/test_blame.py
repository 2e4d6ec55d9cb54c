"""An instance that AWS chooses to end is held against whoever made it choose."""

import pytest

from devtools.modelled_cluster import Workload
from devtools.simulation.account import SLOW_REACTIONS
from devtools.simulation.checks.base import Run
from tests.simulation.scene import Scene


class Roll(Scene):
    """Every node of "a" runs pods, and is being rolled."""

    def __init__(self, **world):
        super().__init__(has_cluster=True, **world)
        self.cluster, self.clock = self.account.cluster, self.account.clock
        self.cluster.add(Workload("web", replicas=8))
        self.run = Run("roll", rolls="a")
        self.checker.begin(self.run)

    def empty(self, node):
        self.cluster.patch_node(node.instance_id, {"spec": {"unschedulable": True}})
        for pod in list(node.pods.values()):
            self.cluster.delete_pod(pod)
        self.clock.advance(10)

    def processes(self, action, name):
        self.call(f"{action}Processes", ScalingProcesses=[name])

    @property
    def is_blamed(self):
        return any(
            "was left for AWS to end with" in each.detail for each in self.checker.violations
        )


def test_a_decrement_for_an_instance_that_someone_has_just_ended_is_ours():
    roll = Roll(answers=["second-termination-decrements"])
    roll.call("UpdateAutoScalingGroup", TerminationPolicies=["OldestInstance"])
    node = next(iter(roll.cluster.nodes.values()))
    roll.empty(node)
    roll.end_instance(node.instance_id, "person")
    assert not roll.is_blamed
    roll.end_instance(node.instance_id, decrement=True)
    assert roll.is_blamed


@pytest.mark.parametrize(("caller", "is_blamed"), [("user", True), ("person", False)])
def test_a_cut_is_traced_though_aws_reacts_after_the_run_has_ended(caller, is_blamed):
    roll = Roll(answers=[SLOW_REACTIONS])
    roll.resize(3, caller)
    roll.end(roll.run)
    assert not roll.is_blamed
    roll.clock.advance(30)
    assert len(roll.cluster.nodes) == 3
    assert roll.is_blamed == is_blamed


@pytest.mark.parametrize(
    ("caller", "seconds", "is_blamed"),
    [("user", 0, True), ("person", 10, True), ("person", 0, False)],
)
def test_resuming_terminate_over_a_cut_that_could_be_seen_is_ours(caller, seconds, is_blamed):
    roll = Roll()
    roll.processes("Suspend", "Terminate")
    roll.resize(3, caller)
    roll.clock.advance(seconds)
    roll.processes("Resume", "Terminate")
    assert roll.account.group("a").ready == 3
    assert roll.is_blamed == is_blamed


@pytest.mark.parametrize(("caller", "is_blamed"), [("user", True), ("person", False)])
def test_rebalancing_is_traced_to_whoever_left_the_zones_uneven(caller, is_blamed):
    roll = Roll(zones=2)
    nodes = list(roll.cluster.nodes.values())
    for node in (each for each in nodes if each.zone == nodes[0].zone):
        roll.empty(node)
        roll.end_instance(node.instance_id, caller, decrement=True)
    roll.end(roll.run)
    assert not roll.is_blamed
    roll.clock.advance(300)
    assert roll.cluster.record.ended_with_node
    assert roll.is_blamed == is_blamed
