"""The rules that give evicted pods somewhere to go."""

from fleetkeel.core.model.cluster import Requirement, Taint, Topology
from fleetkeel.core.moves.acts import Evict, Exclude, PassCanary, Reserve
from fleetkeel.core.moves.gate import admission
from fleetkeel.core.moves.gate.placement import OTHERS_CORDON_SECONDS
from fleetkeel.core.moves.options import Amount
from tests.core.moves.gate.scenes import (
    API,
    DISPLACING,
    DRAIN,
    NOW,
    OPENING,
    cpus,
    cut,
    shift,
    to_a_node_pool,
)
from tests.core.moves.gate.verdicts import assert_admitted, assert_held, for_each_kind


def with_room_for(scene, pods):
    """Green's nodes run three pods of web."""
    scene = scene.with_node("new-0", allocatable=dict(cpus(2 + pods)))
    return scene.with_node("new-1", allocatable=dict(cpus(1)))


def beside_red(scene, **claim):
    """Another move is taking the node red-0 away."""
    return scene.with_node("red-0", cordoned=True).with_claim("red", going=["red-0"], **claim)


@for_each_kind(*OPENING, PassCanary)
def test_a_pod_of_a_later_batch_that_fits_on_no_node_stops_the_first(kind):
    scene = shift(kind).with_options(surge=Amount(1))
    assert_admitted(scene.running(API, "old-1", requests=cpus(10)))
    assert_held(
        scene.running(API, "old-1", requests=cpus(11)),
        by="pods_fit_somewhere",
        titled="Pods fit on no node",
        saying="shop/api-0 could run on none of the nodes that remain: it requests more cpu than "
        "a node has.",
    )


@for_each_kind(*OPENING)
def test_a_cut_leaves_a_zone_for_each_pod_that_needs_its_own(kind):
    zone, selector = "topology.kubernetes.io/zone", (Requirement("app", "In", ("api",)),)
    scene = cut(kind).running(API, "old-0", "new-0", topology=Topology(((zone, selector),)))
    for name in scene.nodes:
        scene = scene.with_node(name, labels={zone: "a" if name == "old-0" else "b"})
    assert_admitted(scene.with_node("new-1", labels={zone: "c"}))
    assert_held(
        scene,
        by="pods_fit_somewhere",
        titled="Pods fit on no node",
        saying="Deployment shop/api needs a zone for each of its 2 pods, and would have 1 zone.",
    )


@for_each_kind(*OPENING)
def test_there_must_be_room_for_the_pods_of_every_node_that_is_going(kind):
    scene = shift(kind).running(API, "old-1")
    assert_admitted(with_room_for(scene, pods=2))
    assert_held(
        with_room_for(scene, pods=1),
        by="pods_have_room",
        titled="No room for the pods",
        saying='The nodes that remain have no room for shop/api-0. "green" cannot grow to fit '
        "them: its max_size is 4.",
    )


@for_each_kind(*OPENING)
def test_with_a_surge_there_need_only_be_room_for_the_batch(kind):
    scene = shift(kind).running(API, "old-1").with_options(surge=Amount(1))
    assert_admitted(with_room_for(scene, pods=1))


@for_each_kind(*DISPLACING)
def test_room_is_counted_again_before_each_eviction_while_another_move_runs(kind):
    scene = with_room_for(shift(kind), pods=0)
    assert_admitted(beside_red(scene).with_node("spare-0"))
    assert_held(
        beside_red(scene),
        by="pods_have_room",
        titled="No room for the pods",
        saying='The nodes that remain have no room for shop/web-0. "green" cannot grow to fit '
        "them: its max_size is 4. Nodes of red are being taken away too.",
    )


@for_each_kind(*OPENING)
def test_room_on_an_open_node_that_another_move_is_taking_does_not_count(kind):
    scene = with_room_for(shift(kind), pods=0).with_node("red-0")
    assert_admitted(scene)
    assert_held(
        scene.with_claim("red", going=["red-0"]),
        by="pods_have_room",
        titled="No room for the pods",
        saying='The nodes that remain have no room for shop/web-0. "green" cannot grow to fit '
        "them: its max_size is 4. Nodes of red are being taken away too.",
    )


def test_room_that_another_move_has_reserved_is_not_reserved_again():
    scene = beside_red(shift(Reserve), batch=["red-0"]).running(API, "red-0")
    assert_admitted(with_room_for(scene, pods=2))
    assert_held(
        with_room_for(scene, pods=1),
        by="room_is_not_promised_to_others",
        titled="No room for the pods",
        saying="The nodes that remain have no room for shop/api-0. Nodes of red are being taken "
        "away too.",
    )


def test_a_lapsed_claim_frees_its_room():
    scene = with_room_for(shift(Reserve), pods=1).running(API, "red-0")
    assert_admitted(beside_red(scene, batch=["red-0"], age=60))
    assert_held(
        beside_red(scene, batch=["red-0"], age=59),
        by="room_is_not_promised_to_others",
        titled="No room for the pods",
        saying="The nodes that remain have no room for shop/api-0. Nodes of red are being taken "
        "away too.",
    )


@for_each_kind(*DRAIN)
def test_a_batch_is_drained_only_under_a_live_claim_of_its_own(kind):
    scene, going = shift(kind), ["old-0", "old-1"]
    assert_admitted(scene.with_claim("blue", going, batch=["old-0"], age=59))
    assert_held(scene.with_claim("blue", going, batch=["old-0"], age=60), by="batch_is_reserved")
    assert_held(scene.with_claim("blue", going, batch=["old-1"]), by="batch_is_reserved")


@for_each_kind(*DRAIN)
def test_a_batch_is_drained_only_while_it_is_cordoned(kind):
    assert_admitted(shift(kind))
    assert_held(shift(kind).with_node("old-0", cordoned=False), by="batch_is_cordoned")


@for_each_kind(*DISPLACING, Exclude)
def test_a_drain_waits_until_another_move_has_cordoned_the_nodes_that_it_is_taking(kind):
    assert_admitted(beside_red(shift(kind)))
    assert_held(
        beside_red(shift(kind)).with_node("red-0", cordoned=False),
        by="others_have_cordoned",
        saying='Waiting for the move of "red" to cordon, so that no pod is moved twice.',
    )


def test_a_drain_does_not_wait_for_the_cordon_of_a_node_that_its_pods_cannot_land_on():
    taints = (Taint("gpu", "", "NoSchedule"),)
    assert_admitted(beside_red(shift(Evict)).with_node("red-0", cordoned=False, taints=taints))


def test_a_drain_does_not_wait_for_ever_for_another_move_to_cordon():
    scene = beside_red(shift(Evict)).with_node("red-0", cordoned=False)
    [objection] = admission.admit(scene.move, scene.acts).objections
    assert_admitted(scene.remembering(timers={objection.timer: NOW - OTHERS_CORDON_SECONDS}))


@for_each_kind(*OPENING)
def test_a_pod_goes_to_a_node_pool_only_once_its_placeholder_has_an_open_node(kind):
    scene = to_a_node_pool(kind)
    assert_admitted(scene)
    for unprovided in (
        scene.with_pod("placeholders-0", node=""),
        scene.with_node("new-1", cordoned=True),
    ):
        assert_held(
            unprovided,
            by="pods_have_room",
            titled="No room for the pods",
            saying="The nodes that remain have no room for shop/web-0. The move asks "
            "nodepool:general for more.",
        )
