"""The rules about ending instances."""

import pytest

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Denial, Toleration, Topology
from fleetkeel.core.moves.acts import Reserve, Shrink, Terminate
from fleetkeel.core.moves.gate.terminations import CORDONED
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.rules.eviction import Consent
from tests.core.moves.gate.scenes import API, NOW, shift
from tests.core.moves.gate.verdicts import assert_admitted, assert_held, for_each_kind

BLOCKED = "Eviction is blocked"


def with_a_pod_left(kind=Terminate, **traits):
    return shift(kind).running(API, "old-0", **traits).with_controller(API, surges=False)


def test_a_node_does_not_end_while_it_runs_a_pod_that_must_move():
    assert_admitted(with_a_pod_left(is_node_bound=True))
    assert_held(with_a_pod_left(), by="nodes_are_empty")


def test_a_node_waits_for_a_stopping_pod_until_a_minute_past_its_grace_period():
    assert_admitted(with_a_pod_left(due_to_go_at=NOW - 60))
    assert_held(
        with_a_pod_left(due_to_go_at=NOW - 59),
        by="nodes_are_empty",
        titled="Pods have not stopped",
        saying="Pods stopping: shop/api-0.",
    )


def test_aws_may_choose_only_among_empty_nodes():
    assert_admitted(shift(Shrink).running(API, "new-0"))
    assert_held(
        shift(Shrink).running(API, "old-1"),
        by="nodes_are_empty",
        titled="Pods have not stopped",
        saying="AWS would end nodes that still run shop/api-0.",
    )


@pytest.mark.parametrize(
    ("scene", "reason"),
    [
        (
            with_a_pod_left().with_budget(API, allowed=0),
            "budget shop/budget allows no eviction, with 1 of its 1 pods healthy. Unless an "
            "operator moves the pod, relax the budget or add replicas",
        ),
        (
            with_a_pod_left().with_budget(API, 1, "one").with_budget(API, 1, "two"),
            "it has more than one budget (shop/one, shop/two)",
        ),
        (
            with_a_pod_left().remembering(denials={"api-0": Denial("a webhook refused", False)}),
            "a webhook refused",
        ),
    ],
)
def test_a_pod_that_the_api_server_will_not_evict_is_named_with_the_reason(scene, reason):
    saying = f"Pod shop/api-0 on old-0 is blocked: {reason}."
    assert_held(scene, by="nodes_are_empty", titled=BLOCKED, saying=saying)


def with_returned_pods(*nodes):
    """Both old nodes are the batch, and replacements that tolerate the cordon are back on them."""
    old = ["old-0", "old-1"]
    scene = shift(Terminate).with_claim("blue", going=old, batch=old)
    scene = scene.with_node("old-1", labels={marks.EXCLUDED: marks.OURS})
    scene = scene.running(API, *nodes, "new-0", tolerations=(Toleration("", None, ""),))
    return scene.remembering(batch=frozenset(old), first_pods={API: frozenset({"evicted"})})


@pytest.mark.parametrize("second", ["old-0", "old-1"])
def test_pods_that_came_back_end_with_their_nodes_only_within_the_allowance(second):
    reason = (
        "is blocked: it tolerates the cordon, and too many pods of Deployment shop/api would end "
        "with their nodes. Narrow its tolerations. --force-after, or the policy's force_after, "
        "lets them end."
    )
    assert_admitted(with_returned_pods("old-0"))
    assert_held(
        with_returned_pods("old-0", second),
        by="returned_pods_can_be_spared",
        titled="Eviction is blocked",
        saying=f"Pod shop/api-0 on old-0 {reason} Pod shop/api-1 on {second} {reason}",
    )


def test_more_of_them_end_only_if_the_user_forces_it():
    scene = with_returned_pods("old-0", "old-0").remembering(timers={"api-0": 0, "api-1": 0})
    assert_admitted(scene.with_options(consent=Consent(force_after_seconds=60)))


def test_a_batch_ends_only_once_the_one_before_has_left_unless_a_surge_bounds_that():
    scene = shift(Terminate).with_old_instance("old-1", state="Terminating:Wait")
    assert_admitted(scene.with_options(surge=Amount(1)))
    assert_held(
        scene,
        by="earlier_batch_has_left",
        titled="Instances have not terminated",
        saying='Instances leaving "blue": 1 Terminating:Wait.',
    )


def test_a_node_is_not_taken_for_empty_on_a_view_from_before_its_cordon():
    scene = shift(Terminate).remembering(timers={CORDONED: NOW - 2})
    assert_admitted(scene.but(cluster_age=2))
    assert_held(
        scene.but(cluster_age=3),
        by="snapshot_shows_the_cordon",
        saying="Waiting to hear of any pod that came just before the cordon.",
    )


@for_each_kind(Reserve, Terminate)
def test_a_pod_that_is_pinned_to_its_node_ends_with_it_unless_it_has_a_budget(kind):
    scene = with_a_pod_left(kind, is_node_bound=True, topology=Topology(is_pinned=True))
    assert_admitted(scene)
    assert_held(
        scene.with_budget(API, allowed=1),
        by="pinned_pods_have_no_budget",
        titled="Pod cannot be moved",
        saying="shop/api-0 are pinned to their nodes and have a PodDisruptionBudget, so they are "
        "not left to end with them. Move or remove each yourself.",
    )
