"""The rules that keep a pod which cannot be spared serving until its replacement does."""

import pytest

from fleetkeel.core.model.cluster import Disowned
from fleetkeel.core.moves.acts import Dismiss, Disown, Evict, Finish
from tests.core.moves.gate.scenes import API, WEB, cut, shift
from tests.core.moves.gate.verdicts import assert_admitted, assert_held


def alone(kind):
    return shift(kind).running(WEB, "old-0").running(API, "new-0")


def test_a_deployments_only_pod_is_evicted_only_if_it_cannot_run_twice():
    assert_admitted(alone(Evict).with_controller(WEB, surges=False))
    assert_admitted(alone(Evict).with_pod("web-0", has_exclusive_volume=True))
    assert_held(alone(Evict).with_controller(WEB, surges=True), by="new_pod_goes_first")


def test_its_only_pod_is_not_evicted_before_the_deployment_has_been_read():
    assert_held(alone(Evict), by="new_pod_goes_first")


def test_a_pod_whose_budget_allows_nothing_is_replaced_first_too():
    scene = shift(Evict).with_budget(WEB, allowed=0).with_controller(WEB, surges=True)
    assert_admitted(scene.but(is_forced=True))
    assert_held(scene, by="new_pod_goes_first")


@pytest.mark.parametrize(
    "scene",
    [
        alone(Disown).with_controller(WEB, surges=False),
        alone(Disown).with_pod("web-0", has_exclusive_volume=True),
        alone(Disown).seeing(controllers={}),
    ],
)
def test_a_pod_is_disowned_only_if_a_second_can_run_beside_it(scene):
    assert_admitted(alone(Disown))
    assert_held(scene, by="pod_can_run_twice")


def test_a_disowned_pod_stays_until_its_replacement_is_ready():
    assert_admitted(shift(Dismiss))
    assert_held(shift(Dismiss).with_pod("web-4", ready=False), by="replacement_serves")


def test_a_disowned_pod_stays_until_its_replacement_is_a_healthy_target():
    scene = shift(Dismiss).owing(WEB, 4, targets=4)
    assert_admitted(scene.with_pod_targets(WEB))
    assert_held(scene.with_pod_targets(WEB, web_4="initial"), by="replacement_serves")


def test_a_disowned_pod_goes_at_once_if_its_deployment_has_been_scaled_down():
    scene = shift(Dismiss).with_pod("web-4", ready=False)
    assert_admitted(scene.with_controller(WEB, replicas=3))


def test_a_move_does_not_end_while_a_pod_is_without_its_replica_set():
    scene = cut(Finish).running(API, "old-1", "new-0")
    assert_admitted(scene)
    assert_held(
        scene.with_pod("api-0", disowned=Disowned("api", "abc", ready=1)),
        by="no_pod_is_left_disowned",
        titled="Pods are left over",
        saying="shop/api-0 must be evicted, or given back to their ReplicaSets.",
    )
