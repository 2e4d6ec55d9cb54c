"""The rules that keep every target group supplied with healthy targets."""

import pytest

from fleetkeel.core.moves.acts import (
    Cordon,
    Detach,
    Dismiss,
    Evict,
    Exclude,
    Finish,
    Reserve,
    Shrink,
    Terminate,
)
from fleetkeel.core.moves.snapshot import STALE_SECONDS
from tests.core.moves.gate.scenes import (
    API,
    DISPLACING,
    DRAIN,
    NOW,
    OPENING,
    TAKING,
    TARGET_GROUP,
    WEB,
    cut,
    shift,
    to_a_node_pool,
)
from tests.core.moves.gate.verdicts import assert_admitted, assert_held, for_each_kind

NOT_HEALTHY = "New targets are not healthy"
MUST_REGISTER = (
    "It is not attached to the group, so its controller, or you, must register the new instances "
    "there."
)


def states(healthy=(), unhealthy=()):
    return dict.fromkeys(healthy, "healthy") | dict.fromkeys(unhealthy, "unhealthy")


@pytest.mark.parametrize(
    ("kind", "left"), [(Reserve, 1), (Cordon, 1), (Evict, 1), (Exclude, 1), (Shrink, 0)]
)
def test_an_external_target_group_keeps_as_many_healthy_targets_as_it_had(kind, left):
    scene, old, new = shift(kind), ["old-0", "old-1"], ["new-0", "new-1"]
    assert_admitted(scene.with_targets(states(old + new), external=True, had=2))
    assert_held(
        scene.with_targets(states(old, unhealthy=new), external=True, had=2),
        by="external_targets_hold",
        titled=NOT_HEALTHY,
        saying=f"arn:web would be left with {left} of 2 healthy targets. {MUST_REGISTER}",
    )


def test_without_a_cluster_an_instance_ends_only_once_another_is_a_target_in_its_place():
    scene, old = shift(Terminate).but(nodes=None), ["old-0", "old-1"]
    assert_admitted(scene.with_targets(states([*old, "new-0"]), external=True, had=2))
    assert_held(
        scene.with_targets(states(old), external=True, had=2),
        by="external_targets_hold",
        titled=NOT_HEALTHY,
        saying=f"arn:web would be left with 1 of 2 healthy targets. {MUST_REGISTER}",
    )


def test_a_move_is_no_success_while_an_external_target_group_is_short():
    scene = shift(Finish)
    assert_admitted(scene.with_targets(states(["new-0", "new-1"]), external=True, had=2))
    assert_held(
        scene.with_targets(states(["new-0"], unhealthy=["new-1"]), external=True, had=2),
        by="external_targets_hold",
        titled=NOT_HEALTHY,
        saying=f"arn:web would be left with 1 of 2 healthy targets. {MUST_REGISTER}",
    )


def test_a_cut_does_not_count_on_a_target_that_another_move_is_draining():
    scene = cut(Reserve).with_node("red-0", cordoned=True)
    scene = scene.with_targets(states(["old-0", "red-0"]), external=True, had=1)
    assert_admitted(scene)
    assert_held(
        scene.with_claim("red", going=["red-0"], batch=["red-0"]),
        by="external_targets_hold",
        titled=NOT_HEALTHY,
        saying=f"arn:web would be left with 0 of 1 healthy targets. {MUST_REGISTER}",
    )


@for_each_kind(*TAKING, Finish)
def test_with_local_health_new_nodes_need_only_be_registered(kind):
    def registering(*new):
        return shift(kind).with_targets(states(["old-1"], new), external=True, decided_by=API)

    assert_admitted(registering("new-0", "new-1"))
    assert_held(
        registering("new-0"),
        by="external_targets_hold",
        titled=NOT_HEALTHY,
        saying="Not registered in arn:web: new-1.",
    )


@for_each_kind(*OPENING, *DRAIN, Finish)
def test_a_cut_does_not_leave_only_an_unhealthy_target(kind):
    assert_admitted(cut(kind).with_targets(states(["old-0", "old-1"]), had=1))
    assert_held(
        cut(kind).with_targets(states(["old-0"], unhealthy=["old-1"]), had=1),
        by="remaining_targets_are_healthy",
        titled="Remaining targets are not healthy",
        saying="arn:web would be left with 0 of 1 healthy, because these are to stay and are not "
        "healthy there: old-1.",
    )


def test_a_rollback_does_not_detach_green_while_its_nodes_are_the_healthy_ones():
    def healthy_on(*nodes):
        health = states(unhealthy=["new-0", "new-1"]) | states(nodes)
        return shift(Detach).with_targets(health, had=2, decided_by=API)

    assert_admitted(healthy_on("old-1", "new-0", "new-1"))
    assert_held(
        healthy_on("old-1", "new-0"),
        by="detaching_costs_no_target",
        titled="Blue has too few healthy targets",
        saying="arn:web would be left with 1 of 2 healthy targets, because the rollback detaches "
        "the group of old-1. Cordon their nodes and restart the pods that serve it, so that they "
        'move to "blue".',
    )


def test_a_rollback_does_not_detach_a_pod_that_serves_however_many_targets_blue_has():
    scene = shift(Detach).with_targets(states(["old-1", "new-0", "new-1"]), had=2, decided_by=API)
    assert_admitted(scene.running(API, "new-0", "new-1"))
    assert_held(
        scene.running(API, "old-1", "new-0", "new-1"),
        by="detaching_costs_no_target",
        titled="Blue has too few healthy targets",
        saying="arn:web would be left with 2 of 3 healthy targets, because the rollback detaches "
        "the group of old-1. Cordon their nodes and restart the pods that serve it, so that they "
        'move to "blue".',
    )


@for_each_kind(Terminate, Detach, Finish)
def test_a_moved_pod_is_not_back_until_its_node_gets_traffic(kind):
    assert_admitted(shift(kind).with_targets(states(["new-0", "new-1"]), decided_by=WEB))
    assert_held(
        shift(kind).with_targets(states(["new-1"], unhealthy=["new-0"]), decided_by=WEB),
        by="moved_pods_get_traffic",
        titled=NOT_HEALTHY,
        saying="Deployment shop/web runs on new-0, not yet healthy in arn:web.",
    )


def test_no_more_pods_go_until_the_one_before_gets_traffic():
    scene = shift(Evict).owing(WEB, 4).with_replacement("web-3")
    serving = ["old-0", "new-0"]
    assert_admitted(scene.with_targets(states([*serving, "new-1"]), decided_by=WEB))
    assert_held(
        scene.with_targets(states(serving, unhealthy=["new-1"]), decided_by=WEB),
        by="earlier_pods_get_traffic",
    )


def test_a_node_that_passes_a_local_health_check_stays_a_target_until_its_pods_have_moved():
    health = states(["old-0", "new-0", "new-1"])
    scene = shift(Exclude).with_targets(health, decided_by=WEB).owing(WEB, 4)
    assert_admitted(scene.with_replacement("web-0", node="new-0"))
    assert_held(scene, by="local_node_is_not_needed")
    starting = scene.with_replacement("web-0", node="new-0", ready=False)
    assert_held(starting, by="local_node_is_not_needed")


def test_a_node_stays_a_target_if_its_pod_runs_on_every_healthy_node():
    scene = shift(Exclude).with_targets(states(["old-0", "new-0", "new-1"]), external=True, had=2)
    assert_admitted(scene.with_pod("web-3", node="new-0"))
    assert_held(scene, by="local_node_is_not_needed")


def test_a_node_that_turned_healthy_after_the_cluster_was_read_rules_no_workload_out():
    scene = shift(Exclude).with_targets(states(["old-0", "new-0", "new-1"]), external=True, had=2)
    scene = scene.with_pod("web-3", node="new-0")
    scene = scene.seeing(healthy_since={(TARGET_GROUP, "new-1"): NOW - 2})
    assert_admitted(scene.but(cluster_age=1))
    assert_held(scene.but(cluster_age=3), by="local_node_is_not_needed")


def test_a_pod_that_runs_on_every_healthy_node_waits_for_its_new_node_to_be_a_target():
    scene = shift(Evict).running(WEB, "old-0", "old-1", "new-0", "new-1").owing(WEB, 4)
    scene = scene.with_targets(states(["old-0", "old-1", "new-0"]), external=True, had=2)
    assert_admitted(scene.with_replacement("web-3", ready_since=NOW - 200))
    assert_held(scene.with_replacement("web-3", ready_since=NOW), by="earlier_pods_get_traffic")


def test_a_node_that_is_about_to_pass_a_local_health_check_stays_a_target():
    health = states(["new-0", "new-1"], unhealthy=["old-0"])
    assert_admitted(shift(Exclude).with_targets(health, decided_by=API))
    assert_held(shift(Exclude).with_targets(health, decided_by=WEB), by="local_node_is_not_needed")


def test_a_node_is_labelled_for_its_load_balancers_before_it_ends():
    assert_admitted(shift(Terminate))
    assert_held(shift(Terminate).with_node("old-0", labels={}), by="nodes_are_deregistered")


def test_a_node_does_not_end_while_its_connections_drain():
    scene = shift(Terminate)
    assert_admitted(scene.with_targets({"old-0": "unused"}, external=True))
    assert_held(
        scene.with_targets({"old-0": "unhealthy"}, external=True),
        by="nodes_are_deregistered",
        titled="Targets have not gone",
        saying="Still targets of arn:web: old-0. Its controller should deregister them now that "
        "they are labelled; if it has none, deregister them yourself.",
    )
    assert_held(
        scene.with_targets({"old-0": "draining"}, external=True),
        by="nodes_are_deregistered",
        titled="Targets have not gone",
        saying="Draining in arn:web, for up to its deregistration delay: old-0.",
    )


@for_each_kind(*DISPLACING, Dismiss, Terminate, Finish)
def test_no_pod_or_node_goes_before_target_groups_have_been_searched_for_pods(kind):
    scene = shift(kind).owing(WEB, 4, targets=4)
    assert_admitted(scene.with_pod_targets(WEB))
    assert_held(scene.seeing(pod_targets=None), by="pod_targets_have_been_searched")


@for_each_kind(*DISPLACING, Dismiss)
def test_a_pod_that_is_a_target_goes_only_on_a_fresh_read_of_its_target_group(kind):
    assert_admitted(shift(kind).with_pod_targets(WEB, age=STALE_SECONDS - 1))
    assert_held(shift(kind).with_pod_targets(WEB, age=STALE_SECONDS), by="pod_targets_are_fresh")


def test_a_budget_holds_in_healthy_targets_and_not_only_in_ready_pods():
    scene = shift(Evict).with_budget(WEB, allowed=1).owing(WEB, 4, targets=4)
    assert_admitted(scene.with_pod_targets(WEB))
    assert_held(scene.with_pod_targets(WEB, web_3="initial"), by="within_allowance")


@for_each_kind(*TAKING)
def test_a_drain_takes_no_target_until_a_node_that_stays_is_one(kind):
    scene = to_a_node_pool(kind)
    assert_admitted(scene.with_targets(states(["old-0", "old-1", "new-0"])))
    assert_held(
        scene.with_targets(states(["old-0", "old-1"], unhealthy=["new-0"])),
        by="others_are_targets_too",
        titled="New targets are not healthy",
        saying="arn:web has no healthy target but the nodes that are going. Its controller, or "
        "you, must register the nodes that take over.",
    )
