"""The rules that leave a pod alone until its work is done."""

from fleetkeel.core.moves.acts import Evict
from fleetkeel.core.moves.options import TimeLimit
from tests.core.moves.gate.scenes import DISPLACING, NOW, shift
from tests.core.moves.gate.verdicts import assert_admitted, assert_held, for_each_kind

FORCE = "--force-after, or the policy's force_after,"
UNFINISHED = "Work has not finished"


@for_each_kind(*DISPLACING)
def test_a_pod_that_finishes_by_itself_is_waited_for_until_it_is_forced(kind):
    scene = shift(kind).with_pod("web-0", finishes=True)
    assert_admitted(scene.but(is_forced=True))
    assert_held(
        scene,
        by="work_has_finished",
        titled=UNFINISHED,
        saying="Pod shop/web-0 on old-0, of Deployment shop/web, has yet to finish. "
        f"{FORCE} limits the wait.",
    )


@for_each_kind(*DISPLACING)
def test_a_pod_that_asks_to_stay_stays_until_it_is_forced(kind):
    scene = shift(kind).with_pod("web-0", asks_to_stay="karpenter.sh/do-not-disrupt")
    assert_admitted(scene.but(is_forced=True))
    assert_held(
        scene,
        by="pod_does_not_ask_to_stay",
        titled="Eviction is blocked",
        saying="Pod shop/web-0 on old-0 is blocked: it asks to stay, with the annotation "
        f"karpenter.sh/do-not-disrupt. Remove that, or move the pod. {FORCE} overrules it.",
    )


@for_each_kind(*DISPLACING)
def test_a_pod_that_asks_for_some_time_gets_it(kind):
    scene = shift(kind).with_pod("web-0", asks_to_stay="karpenter.sh/do-not-disrupt=1h")
    assert_admitted(scene.with_pod("web-0", stays_until=NOW))
    assert_held(
        scene.with_pod("web-0", stays_until=NOW + 600),
        by="pod_does_not_ask_to_stay",
        titled=UNFINISHED,
        saying="Pod shop/web-0 on old-0 asks to stay, with the annotation "
        f"karpenter.sh/do-not-disrupt=1h, for 10m more. {FORCE} limits the wait.",
    )


@for_each_kind(*DISPLACING)
def test_a_move_never_displaces_the_pod_that_it_runs_in(kind):
    scene = shift(kind).but(is_forced=True)
    assert_admitted(scene.seeing(own_pod="web-1"))
    assert_held(scene.seeing(own_pod="web-0"), by="runner_keeps_its_own_pod")


@for_each_kind(*DISPLACING)
def test_no_pod_is_displaced_in_the_last_quarter_of_a_time_limit(kind):
    assert_admitted(shift(kind).with_options(time_limit=TimeLimit(NOW - 299, 400)))
    late = shift(kind).with_options(time_limit=TimeLimit(NOW - 300, 400))
    assert_held(late, by="pod_can_be_back_in_time")


def test_a_pod_that_is_slow_to_start_is_evicted_only_early_in_a_run():
    scene = shift(Evict)
    for pod in scene.move.pods_of(scene.move.batch_pods[0].workload):
        scene = scene.with_pod(pod.name, created_at=NOW - 9000, ready_since=NOW - 8000)
    assert_admitted(scene.with_options(time_limit=TimeLimit(NOW - 400, 1000)))
    late = scene.with_options(time_limit=TimeLimit(NOW - 500, 1000))
    assert_held(late, by="pod_can_be_back_in_time")
