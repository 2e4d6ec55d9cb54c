"""The rules that see every evicted pod ready again."""

from fleetkeel.core.model.baseline import Baseline
from fleetkeel.core.moves.acts import Evict, Finish, Terminate
from fleetkeel.core.moves.gate import admission
from fleetkeel.core.moves.move import Moved
from tests.core.moves.gate.scenes import API, DISPLACING, DRAIN_BEGAN, OPENING, WEB, shift
from tests.core.moves.gate.verdicts import assert_admitted, assert_held, for_each_kind

PENDING = {"node": "", "ready": False, "pending": True}
TURNED_DOWN = {**PENDING, "unschedulable": True, "trouble": "Insufficient cpu."}


@for_each_kind(*DISPLACING)
def test_no_more_pods_go_while_the_scheduler_turns_down_a_replacement(kind):
    scene = shift(kind).running(WEB, "old-0", *["new-0"] * 7).owing(WEB, 8)
    assert_admitted(scene.with_replacement("web-7", **PENDING))
    assert_held(
        scene.with_replacement("web-7", **TURNED_DOWN),
        by="no_replacement_is_pending",
        titled="Pods cannot be scheduled",
        saying="Deployment shop/web has 7 of 8 pods ready. shop/web-7 is Pending: "
        "Insufficient cpu.",
    )


@for_each_kind(Terminate, Finish)
def test_at_the_end_a_replacement_that_was_turned_down_is_named_as_wanting_more_nodes(kind):
    """Such a pod has not come back either, so the rule adds only the cause and the remedy."""
    scene = shift(kind).with_replacement("web-0", **TURNED_DOWN)
    assert_held(
        scene,
        by=["no_replacement_is_pending", "workloads_have_recovered"],
        titled="Pods cannot be scheduled",
        saying="Deployment shop/web has 3 of 4 pods ready. shop/web-0 is Pending: "
        "Insufficient cpu.",
    )
    first, *_ = admission.admit(scene.move, scene.acts).objections
    assert [pod.name for pod in first.crowded_out] == ["web-0"]


@for_each_kind(Terminate, Finish)
def test_an_evicted_pod_must_be_ready_again(kind):
    assert_admitted(shift(kind))
    assert_held(
        shift(kind).with_pod("web-0", ready=False, trouble="CrashLoopBackOff"),
        by="workloads_have_recovered",
        titled="Pods have not come back",
        saying="Deployment shop/web has 3 of 4 pods ready. shop/web-0 on new-0 is not ready: "
        "CrashLoopBackOff.",
    )


@for_each_kind(Terminate, Finish)
def test_a_missing_pod_is_owed_unless_its_owner_has_scaled_down(kind):
    scene = shift(kind).running(WEB, "new-0", "new-0", "new-1")
    assert_admitted(scene.seeing(replicas={WEB: 3}))
    assert_held(
        scene.seeing(replicas={WEB: 4}),
        by="workloads_have_recovered",
        titled="Pods have not come back",
        saying="Deployment shop/web has 3 of 4 pods ready, and its controller has not created the "
        "missing ones.",
    )


def test_a_move_is_no_success_until_its_own_debts_are_paid():
    scene = shift(Finish).running(API, "new-0", "new-1").with_replacement("api-1", ready=False)
    assert_admitted(scene.owing(API, 2, by="red"))
    assert_held(
        scene.owing(API, 2, by="blue"),
        by="workloads_have_recovered",
        titled="Pods have not come back",
        saying="Deployment shop/api has 1 of 2 pods ready. shop/api-1 on new-1 is not ready.",
    )


@for_each_kind(*OPENING, Finish)
def test_a_pod_that_an_earlier_batch_moved_must_stay_ready(kind):
    moved = Moved(Baseline(2, 2, DRAIN_BEGAN), serving=frozenset({"api-0", "api-1"}))
    scene = shift(kind).running(API, "new-0", "new-1").remembering(moved={API: moved})
    assert_admitted(scene.with_replacement("api-1"))
    assert_held(
        scene.with_replacement("api-1", ready=False),
        by="moved_pods_still_serve",
        titled="Pods fail on the new nodes",
        saying="Deployment shop/api has 1 of 2 pods ready. shop/api-1 on new-1 is not ready.",
    )


@for_each_kind(*OPENING)
def test_pods_that_fail_only_on_the_new_nodes_stop_a_run_that_did_not_move_them(kind):
    failing = shift(kind).running(API, "new-0", "new-0", "old-1", ready=False)
    assert_admitted(failing)
    assert_held(
        failing.with_pod("api-2", ready=True),
        by="moved_pods_still_serve",
        titled="Pods fail on the new nodes",
        saying="Deployment shop/api has 1 of 3 pods ready. shop/api-0 on new-0 is not ready.",
    )


def test_no_more_pods_go_while_a_controller_may_not_create_a_replacement():
    scene = shift(Evict).running(API, "new-0", "new-1").owing(API, 3)
    assert_admitted(scene)
    assert_held(
        scene.seeing(refusals={API: "exceeded quota"}),
        by="no_replacement_is_refused",
        titled="Pods cannot be created",
        saying="Deployment shop/api has 2 of 3 pods ready, and its controller cannot create the "
        "missing ones: exceeded quota.",
    )
