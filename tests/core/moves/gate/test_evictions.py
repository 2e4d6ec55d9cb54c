"""The rules about one pod, given the evictions that were admitted before it."""

import pytest

from fleetkeel.core.model.baseline import Baseline
from fleetkeel.core.model.claims import MOST_DEBTS, MOST_PODS, Debt
from fleetkeel.core.model.cluster import Toleration, Workload
from fleetkeel.core.moves.acts import Disown, Evict, Recall
from fleetkeel.core.rules.eviction import Consent
from tests.core.moves.gate.scenes import API, DISPLACING, DRAIN_BEGAN, NOW, WEB, shift
from tests.core.moves.gate.verdicts import assert_admitted, assert_held, for_each_kind

BLOCKED = "Eviction is blocked"
SPENT_BUDGET = ["budget_has_room", "within_allowance"]
LEASE_IS_FULL = "The Lease is full until the pods evicted so far are back."


def web(on_the_batch, replicas, kind=Evict):
    elsewhere = ["new-0"] * (replicas - on_the_batch)
    scene = shift(kind).with_controller(WEB, surges=kind is Disown)
    return scene.running(WEB, *["old-0"] * on_the_batch, *elsewhere)


def test_a_pod_that_no_controller_would_recreate_needs_consent():
    scene = shift(Evict).running(Workload("shop", "Pod", "debug"), "old-0")
    assert_admitted(scene.with_options(consent=Consent(unmanaged=True)))
    assert_held(
        scene,
        by="user_has_consented",
        titled=BLOCKED,
        saying="Pod shop/debug-0 on old-0 is blocked: no controller would recreate it (a command "
        "accepts that with --evict-unmanaged).",
    )


@for_each_kind(*DISPLACING)
def test_a_pod_with_local_data_needs_consent_even_when_it_is_forced(kind):
    scene = shift(kind).with_pod("web-0", has_local_data=True).but(is_forced=True)
    assert_admitted(scene.with_options(consent=Consent(local_data=True)))
    assert_admitted(scene.with_pod("web-0", safe_to_evict=True))
    assert_held(
        scene,
        by="user_has_consented",
        titled=BLOCKED,
        saying="Pod shop/web-0 on old-0 is blocked: its emptyDir data would be lost (a command "
        "accepts that with --delete-emptydir-data).",
    )


def test_a_critical_pod_stays_until_the_others_on_its_node_have_stopped():
    scene = shift(Evict).running(API, "old-0", "new-0", critical=True)
    assert_admitted(scene.with_pod("web-0", node="new-0"))
    assert_held(scene.with_pod("web-0", due_to_go_at=NOW + 30), by="critical_pods_go_last")


@pytest.mark.parametrize(("replicas", "allowance"), [(3, 1), (7, 1), (8, 2), (12, 3)])
def test_a_workload_with_no_budget_loses_a_quarter_of_its_pods_or_one(replicas, allowance):
    assert_admitted(web(allowance, replicas))
    assert_held(web(allowance + 1, replicas), by="within_allowance")


@for_each_kind(*DISPLACING)
def test_force_does_not_widen_the_allowance(kind):
    assert_held(web(2, replicas=4, kind=kind).but(is_forced=True), by="within_allowance")


def test_a_pod_that_is_not_back_yet_uses_up_the_allowance():
    scene = shift(Evict).owing(WEB, 4)
    assert_admitted(scene.with_replacement("web-3"))
    assert_held(scene.with_replacement("web-3", ready=False), by="within_allowance")


def test_an_evicted_pod_uses_up_the_allowance_before_the_snapshot_shows_it_stopping():
    scene = shift(Evict).with_pod("web-1", node="old-1")
    assert_admitted(scene)
    assert_held(scene.remembering(evicted={"web-1"}), by="within_allowance")


def test_a_pod_that_healed_late_is_no_replacement_for_one_that_was_evicted_after_it_was_made():
    claimed = Debt(Baseline(5, 4, DRAIN_BEGAN), ("blue",), {"gone": NOW - 5})
    scene = shift(Evict).with_debts({WEB: claimed})
    assert_admitted(scene.with_pod("web-3", created_at=NOW - 5))
    assert_held(scene.with_pod("web-3", created_at=NOW - 6), by="within_allowance")


def test_a_pod_that_is_not_ready_costs_no_allowance():
    assert_admitted(web(2, replicas=4).with_pod("web-1", ready=False))


def test_the_last_ready_pod_waits_for_one_that_is_starting():
    scene = web(1, replicas=2).with_pod("web-1", ready=False, created_at=NOW - 299)
    assert_admitted(scene.with_pod("web-1", created_at=NOW - 300))
    assert_admitted(scene.but(is_forced=True))
    assert_held(
        scene,
        by="not_the_last_ready_pod",
        titled=BLOCKED,
        saying="Pod shop/web-0 on old-0 is blocked: it is the last ready pod of Deployment "
        "shop/web, and another is starting.",
    )


def test_the_last_ready_pod_waits_for_the_replacement_of_an_unready_one_in_its_batch():
    assert_held(
        web(2, replicas=2).running(API, "new-0").with_pod("web-0", ready=False),
        by="not_the_last_ready_pod",
        titled=BLOCKED,
        saying="Pod shop/web-1 on old-0 is blocked: it is the last ready pod of Deployment "
        "shop/web, and another is starting.",
    )


def test_a_budget_takes_the_place_of_the_allowance():
    scene = web(3, replicas=4)
    assert_admitted(scene.with_budget(WEB, allowed=3))
    assert_held(scene.with_budget(WEB, allowed=2), by="budget_has_room")


def test_one_pod_may_ask_a_budget_that_seems_spent():
    assert_admitted(web(1, replicas=4).with_budget(WEB, allowed=0))
    assert_held(web(2, replicas=4).with_budget(WEB, allowed=0), by=SPENT_BUDGET)


def test_forced_pods_do_not_wait_for_their_budget():
    assert_admitted(web(2, replicas=4).with_budget(WEB, allowed=0).but(is_forced=True))


def test_one_pod_goes_alone_while_no_new_node_runs_any():
    scene = shift(Evict).running(WEB, "old-0", "old-1").running(API, "old-0", "old-1")
    assert_admitted(scene.with_pod("web-1", node="new-0"))
    assert_held(scene, by="one_pod_goes_ahead")


def test_the_second_pod_waits_until_the_first_is_ready_on_a_new_node():
    scene = shift(Evict).running(WEB, "new-0", "old-1").running(API, "old-0", "old-1")
    scene = scene.owing(WEB, 2).remembering(evicted={"the pod before web-0"})
    assert_admitted(scene.with_replacement("web-0"))
    assert_held(scene.with_replacement("web-0", ready=False), by="one_pod_goes_ahead")


@for_each_kind(*DISPLACING)
def test_every_pod_goes_alone_until_the_canary(kind):
    scene = shift(kind).running(API, "old-0", "new-0")
    assert_admitted(scene)
    assert_held(scene.with_options(until_canary=True), by="one_pod_goes_ahead")


@for_each_kind(*DISPLACING)
def test_a_workload_waits_while_the_lease_has_no_room_for_its_debt(kind):
    def with_unpaid_debts(count):
        debt = Debt(Baseline(1, 1, DRAIN_BEGAN), ("red",))
        workloads = (Workload("batch", "Deployment", str(number)) for number in range(count))
        scene = shift(kind).running(API, "old-0", "new-0")
        return scene.with_debts(dict.fromkeys(workloads, debt))

    assert_admitted(with_unpaid_debts(MOST_DEBTS - 2))
    assert_held(with_unpaid_debts(MOST_DEBTS - 1), by="lease_has_room", saying=LEASE_IS_FULL)


def with_claimed_pods(count, by):
    claimed = {f"api-{number}": NOW for number in range(count)}
    return web(2, replicas=8).owing(API, 4 * count, by=by, claimed=claimed)


def test_a_pod_waits_while_the_lease_has_no_room_for_its_claim():
    assert_admitted(with_claimed_pods(MOST_PODS - 2, by="red"))
    full = with_claimed_pods(MOST_PODS - 1, by="red")
    assert_held(full, by="lease_has_room", saying=LEASE_IS_FULL)


def test_the_pods_that_this_run_has_just_evicted_take_room_in_the_lease_too():
    scene = with_claimed_pods(MOST_PODS - 1, by="blue")
    scene = scene.remembering(evicted=set(scene.snapshot.claims.debts[API].pods))
    assert_held(scene, by="lease_has_room", saying=LEASE_IS_FULL)


def test_a_replacement_is_recalled_only_while_it_is_not_ready():
    assert_admitted(shift(Recall))
    assert_held(
        shift(Recall).with_pod("web-3", ready=True),
        by="recalled_pod_is_not_ready",
        saying="Pod shop/web-3 is ready after all.",
    )


@for_each_kind(*DISPLACING)
def test_a_pod_that_came_back_to_the_cordoned_node_is_not_displaced_again(kind):
    scene = shift(kind).remembering(first_pods={WEB: {"the pod before web-0"}})
    scene = scene.with_budget(WEB, allowed=1)
    assert_admitted(scene)
    assert_held(
        scene.with_pod("web-0", tolerations=(Toleration("", None, ""),)),
        by="returned_pod_is_left_alone",
        titled=BLOCKED,
        saying="Pod shop/web-0 on old-0 is blocked: it tolerates the cordon, and came back to this "
        "node. Narrow its tolerations. --force-after, or the policy's force_after, lets it end "
        "with the node.",
    )


@for_each_kind(*DISPLACING)
def test_a_pod_that_tolerates_the_cordon_waits_until_an_ending_node_cannot_take_it(kind):
    scene = shift(kind).with_pod("web-0", tolerations=(Toleration("", None, ""),))
    ending = scene.with_old_instance("old-1", state="Terminating")
    assert_admitted(ending.with_node("old-1", ready=False))
    assert_held(
        ending,
        by="no_ending_node_attracts_it",
        saying="Pod shop/web-0 tolerates the cordon, so it waits for old-1 to end.",
    )


def test_one_pod_goes_alone_until_its_namespace_has_been_seen_to_admit_another():
    scene = shift(Evict).running(API, "old-0", "new-0")
    assert_admitted(scene)
    assert_held(scene.remembering(moved={}), by="new_pods_are_admitted")
