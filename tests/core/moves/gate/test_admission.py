"""The gate as a whole: its rules in any order, and two moves that ask it in one cluster."""

import pytest

from fleetkeel.core.model import claims
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves import claiming
from fleetkeel.core.moves.acts import Evict, Exclude, Reserve, Shrink, Terminate
from fleetkeel.core.moves.gate import admission
from tests.core.moves.gate.scenes import API, NOW, WEB, group, shift
from tests.core.moves.gate.verdicts import assert_admitted, assert_held, permitted, shuffled_rules


@pytest.mark.parametrize("seed", range(20))
def test_the_permits_are_the_same_in_any_order_of_the_rules(seed):
    """A pod that one rule holds back must not use up the allowance that another rule counts."""
    scene = shift(Evict).running(WEB, *["old-0"] * 5, *["new-0"] * 3)
    scene = scene.with_pod("web-0", asks_to_stay="do-not-disrupt").with_pod("web-1", critical=True)
    scene = scene.running(API, *["old-0"] * 3).with_budget(API, allowed=1)
    scene = scene.with_pod("api-0", has_local_data=True)
    [exclusion], [termination] = scene.but(kind=Exclude).acts, scene.but(kind=Terminate).acts
    evictions = {act.pod.name: act for act in scene.acts}
    acts = [exclusion, *evictions.values(), termination]
    assert permitted(scene.move, acts, shuffled_rules(seed)) == [
        exclusion,
        evictions["web-2"],
        evictions["web-3"],
        evictions["api-1"],
    ]


def blue_and_red(replicas):
    """Two moves that are each about to evict a pod of web."""
    blue = shift(Evict).running(WEB, "old-0", "red-0", *["new-0"] * (replicas - 2))
    blue = blue.with_node("red-0", cordoned=True).with_claim("red", ["red-0"], batch=["red-0"])
    journal = JournalEntry("blue", kind="destroy", step="empty")
    red = blue.but(source=group("red", "red-0"), destination=None, journal=journal)
    return blue, red.remembering(batch=frozenset({"red-0"}))


def lease_after(scene):
    """As another runner reads it, once this one has written down what it was permitted."""
    [permit] = admission.admit(scene.move, scene.acts).permits
    return claims.decode(claims.encode(claiming.for_permit(scene.move, permit)), version="2")


def test_whichever_move_claims_the_allowance_first_has_it():
    blue, red = blue_and_red(replicas=4)
    assert_admitted(blue)
    assert_admitted(red)
    assert_held(red.seeing(claims=lease_after(blue)), by="within_allowance")
    assert_held(blue.seeing(claims=lease_after(red)), by="within_allowance")


def test_two_moves_go_side_by_side_as_far_as_the_allowance_reaches():
    blue, red = blue_and_red(replicas=8)
    red = red.seeing(claims=lease_after(blue))
    assert_admitted(red)
    assert_held(red.with_pod("web-2", node="red-0"), by="within_allowance")


def test_moves_that_share_no_workload_do_not_slow_each_other():
    blue, red = blue_and_red(replicas=4)
    red = red.with_pod("web-1", node="new-0").running(API, "red-0", "new-0")
    assert_admitted(red.seeing(claims=lease_after(blue)))


def test_the_allowance_returns_once_the_other_moves_pod_is_ready_again():
    blue, red = blue_and_red(replicas=4)
    red = red.seeing(claims=lease_after(blue))
    red = red.with_pod("web-0", uid="replacement", node="new-0", created_at=NOW)
    assert_admitted(red)
    assert_held(red.with_pod("web-0", ready=False), by="within_allowance")


def test_a_pod_that_was_claimed_but_never_evicted_frees_the_allowance_in_time():
    _, red = blue_and_red(replicas=4)
    assert_admitted(red.owing(WEB, 4, claimed={"web-0": NOW - 45}))
    assert_held(red.owing(WEB, 4, claimed={"web-0": NOW - 44}), by="within_allowance")


def test_a_move_is_not_held_up_by_its_own_claim_of_the_pod():
    blue, _ = blue_and_red(replicas=4)
    assert_admitted(blue.seeing(claims=lease_after(blue)))


def test_the_debt_of_a_lapsed_claim_stays():
    scene = shift(Evict).with_claim("red", going=["red-0"], batch=["red-0"], age=3600)
    scene = scene.with_replacement("web-3", ready=False)
    assert_admitted(scene.with_replacement("web-3", ready=True).owing(WEB, 4, by="red"))
    assert_held(scene.owing(WEB, 4, by="red"), by="within_allowance")


def test_a_write_drops_a_lapsed_claim_and_keeps_its_debt():
    scene = shift(Reserve).with_claim("red", going=["red-0"], batch=["red-0"], age=3600)
    lease = lease_after(scene.owing(API, 2, by="red"))
    assert lease.moves.keys() == {"blue"}
    assert lease.debts[API].groups == ("red",)


def test_a_move_that_waits_for_a_shared_workload_names_the_other_move():
    scene = shift(Terminate).with_claim("red", going=["red-0"]).owing(WEB, 4, by="red")
    assert_held(
        scene.with_pod("web-0", ready=False),
        by="workloads_have_recovered",
        titled="Pods have not come back",
        saying="Deployment shop/web has 3 of 4 pods ready. shop/web-0 on new-0 is not ready. "
        "Also being drained of its pods: red.",
    )


@pytest.mark.parametrize(
    "act",
    [
        Terminate("blue", ["old-1"]),
        Terminate("blue", ["old-0", "old-1"]),
        Terminate("green", ["new-0"]),
    ],
)
def test_a_drained_batch_earns_no_permit_to_end_another_instance(act):
    scene = shift(Terminate).running(API, "old-1")
    assert_admitted(scene)
    assert admission.admit(scene.move, [act]).permits == []


def test_an_empty_source_earns_no_permit_to_shrink_the_destination():
    scene = shift(Shrink)
    assert_admitted(scene)
    assert admission.admit(scene.move, [Shrink("green", 0, 0, 0)]).permits == []


def test_the_allowance_holds_for_a_workload_that_the_batch_does_not_run():
    scene = shift(Evict).running(API, "old-1", "old-1", "old-1")
    acts = [Evict(pod) for pod in scene.pods if pod.workload == API]
    [permit] = admission.admit(scene.move, acts).permits
    assert permit.acts == acts[:1]
