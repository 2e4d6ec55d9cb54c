import pytest

from fleetkeel.core.model.baseline import Baseline
from fleetkeel.core.model.cluster import Pod, Workload
from fleetkeel.core.rules import recovery

BEFORE = Baseline(replicas=3, ready=2, at=100)


def pod(created_at, ready_since=None):
    workload, name = Workload("default", "ReplicaSet", "web"), f"web-{created_at}"
    timing = {"created_at": created_at, "ready_since": ready_since or 0}
    return Pod(name, name, "node", workload, ready=ready_since is not None, **timing)


@pytest.mark.parametrize("third", [pod(90), pod(90, ready_since=101), pod(102)])
def test_an_evicted_pod_stays_down_whatever_becomes_of_the_one_that_was_unready(third):
    assert recovery.assess(BEFORE, [pod(1, ready_since=5), pod(101), third], None).down == 1


def test_a_pod_that_was_unready_holds_nothing_up():
    pods = [pod(1, ready_since=5), pod(101, ready_since=110), pod(90)]
    assert recovery.assess(BEFORE, pods, None).down == 0


def test_our_budget_shrinks_with_a_workload_that_is_scaled_down():
    before, pods = Baseline(12, 12, 100), [pod(n, ready_since=9) for n in range(4)]
    assert [recovery.assess(before, pods, wanted).allowance for wanted in (None, 4)] == [3, 1]
