"""The rules about what we know, and about the capacity that must serve."""

import pytest

from fleetkeel.core.model.cluster import Workload
from fleetkeel.core.moves.acts import (
    Detach,
    Dismiss,
    Evict,
    Exclude,
    Finish,
    Grow,
    PassCanary,
    Recall,
    ResumeScaleIn,
    Terminate,
)
from fleetkeel.core.moves.gate import admission
from fleetkeel.core.moves.options import Amount
from tests.core.moves.gate.scenes import DRAIN, NOW, OPENING, TAKING, cut, shift, to_a_node_pool
from tests.core.moves.gate.verdicts import assert_admitted, assert_held, for_each_kind

DISRUPTIONS = (*TAKING, Detach, Recall, ResumeScaleIn)


@for_each_kind(*DISRUPTIONS, Dismiss, PassCanary, Finish)
def test_a_stale_view_of_the_cluster_permits_nothing(kind):
    assert_admitted(shift(kind).but(cluster_age=14))
    assert_held(
        shift(kind).but(cluster_age=15),
        by="snapshot_is_fresh",
        titled="Cannot reach Kubernetes",
        saying="The watches on the cluster have brought no word for 15s.",
    )


@for_each_kind(*DISRUPTIONS, Dismiss, PassCanary, Finish)
def test_a_stale_read_of_the_groups_permits_nothing(kind):
    assert_admitted(shift(kind).seeing(groups_read_at=NOW - 14))
    assert_held(
        shift(kind).seeing(groups_read_at=NOW - 15),
        by="snapshot_is_fresh",
        titled="Reads are too slow",
        saying="What AWS said was out of date before it was used.",
    )


@pytest.mark.parametrize(("cluster_age", "groups_age"), [(10, 2), (2, 10)])
def test_a_permit_expires_with_the_older_read(cluster_age, groups_age):
    scene = shift(Evict).but(cluster_age=cluster_age).seeing(groups_read_at=NOW - groups_age)
    [permit] = admission.admit(scene.move, scene.acts).permits
    assert permit.expires_at == NOW + 5


@for_each_kind(*TAKING, Grow)
def test_a_move_stands_still_while_an_alarm_fires(kind):
    assert_admitted(shift(kind))
    assert_held(
        shift(kind).seeing(alarms=["errors"]),
        by="no_alarm_fires",
        titled="Alarm is firing",
        saying='The CloudWatch alarm "errors" is firing.',
    )


def test_an_alarm_does_not_stop_the_rescue_of_a_stuck_pod():
    assert_admitted(shift(Recall).seeing(alarms=["errors"]))


@for_each_kind(*TAKING, Detach, Finish)
def test_the_destination_must_serve_the_whole_goal(kind):
    scene = shift(kind).with_node("new-1", ready=False)
    assert_admitted(scene.with_options(min_ready_percent=50))
    assert_held(
        scene,
        by="destination_serves",
        titled="Group is not ready",
        saying=f'"{scene.destination.name}" has 1 of 2 ready. Nodes not Ready: new-1.',
    )


@for_each_kind(*OPENING, *DRAIN)
def test_with_a_surge_the_destination_need_only_cover_the_batch(kind):
    scene = shift(kind).with_options(surge=Amount(1)).with_node("new-1", ready=False)
    assert_admitted(scene)
    assert_held(
        scene.with_journal(target=3),
        by="destination_serves",
        titled="Group is not ready",
        saying='"green" has 1 of 2 ready. Nodes not Ready: new-1.',
    )


@for_each_kind(*OPENING, Evict)
def test_pods_may_try_a_canary_that_is_the_only_new_node(kind):
    assert_admitted(shift(kind).with_journal(step="canary").with_node("new-1", ready=False))


@for_each_kind(Exclude, Terminate)
def test_no_old_node_stops_serving_for_a_canary(kind):
    assert_held(
        shift(kind).with_journal(step="canary").with_node("new-1", ready=False),
        by="destination_serves",
        titled="Group is not ready",
        saying='"green" has 1 of 2 ready. Nodes not Ready: new-1.',
    )


def test_scale_in_is_not_resumed_while_aws_would_pick_an_instance_to_end():
    scene = cut(ResumeScaleIn).with_journal(suspended=["Terminate"])
    scene = scene.with_source(suspended_processes=["Terminate"])
    assert_admitted(scene)
    assert_held(
        scene.with_source(desired_capacity=1),
        by="aws_has_nothing_to_choose",
        titled="Group runs more than its size",
        saying='"blue" runs more than its size of 1, so AWS would end instances such as old-0.',
    )


@for_each_kind(*OPENING, *DRAIN)
def test_nothing_goes_to_a_node_pool_whose_node_lacks_a_daemon(kind):
    cni = Workload("kube-system", "DaemonSet", "cni")
    scene = to_a_node_pool(kind).running(cni, "old-1", "new-0", "new-1", is_node_bound=True)
    assert_admitted(scene)
    assert_held(
        scene.with_pod("cni-2", ready=False),
        by="supplied_nodes_run_their_daemons",
        titled="New nodes are not ready",
        saying="DaemonSet kube-system/cni runs on the old nodes, but not yet on new-1: its pod is "
        "not ready. If that lasts, mend it or the new nodes, or go back.",
    )
