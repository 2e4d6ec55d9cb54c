"""`review --cluster`: what a plan as a whole does to the pods."""

import json

import pytest

from devtools.plans import CREATE_FIRST, DELETE, UPDATE, Draft, group, new_group
from fleetkeel.cli import review_display
from fleetkeel.core.review import reading
from fleetkeel.core.review.assessment import assess
from fleetkeel.engine.review import read_live
from fleetkeel.engine.review_cluster import with_cluster

DRAINED = {"drain": "prod"}
REFRESH = {"instance_refresh": [{"strategy": "Rolling", "preferences": [], "triggers": []}]}


def running(world, name, size, policy=None, **more):
    world.add(name, size)
    return group(name, size, policy, arn=world.sandbox.group(name)["AutoScalingGroupARN"], **more)


def review(world, draft):
    plan, calls = reading.read(json.loads(json.dumps(draft.shown()))), world.record.calls
    report = assess(plan, read_live(plan, lambda region: world.aws))
    report = with_cluster(report, plan, lambda region: world.aws, "prod")
    assert world.sandbox.writes() == []
    assert {call.split()[0] for call in calls} <= {"get", "list", "watch"}
    return report


def found(report):
    return [(each.severity.value, each.kind.value) for each in report.cluster.findings]


def with_sizes(groups, sizes):
    draft = Draft()
    for before, size in zip(groups, sizes, strict=True):
        after = before | {
            name: size for name in ("desired_capacity", "live_capacity") if name in before
        }
        draft.add(f"aws_autoscaling_group.{before['name']}", UPDATE, before, after)
    return draft


def with_new_image(before):
    after = before | {"launch_template": [before["launch_template"][0] | {"version": "2"}]}
    return Draft().add("aws_autoscaling_group.w", UPDATE, before, after)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ((1, 2), []),
        ((1, 1), [("danger", "no-room")]),
        ((0, 3), []),
        ((0, 2), [("danger", "no-room")]),
    ],
)
def test_cuts_that_fit_one_at_a_time_are_judged_together(world, sizes, expected):
    groups = [running(world, name, 2, DRAINED) for name in ("a", "b")]
    world.app("web", 28)
    assert found(review(world, with_sizes(groups, sizes))) == expected


def test_a_drained_roll_names_its_blockers_and_who_will_be_down(world, capsys):
    before = running(world, "w", 3, DRAINED, **REFRESH)
    world.app("web", 6)
    world.app("login", 1)
    assert found(review(world, with_new_image(before))) == []

    world.app("by-hand", 1, kind="Pod")
    world.app("db", 1, kind="StatefulSet")
    world.aws = world.connect()
    world.record.calls.clear()
    report = review(world, with_new_image(before))
    assert found(report) == [("danger", "drain-blocked"), ("warning", "workload-down")]
    review_display.show_markdown(report)
    shown = capsys.readouterr().out
    assert all(each in shown for each in ("ends 3 nodes", "default/by-hand", "default/db"))
    assert "1 danger" in shown


def test_with_no_drain_it_names_the_workloads_that_can_lose_every_pod(world):
    before = running(world, "w", 3, **REFRESH)
    world.app("web", 6, unavailable=1, spread_over_nodes=True)
    world.app("login", 1)
    world.app("backup", 1, kind="Job")
    down, broken, cut_short = review(world, with_new_image(before)).cluster.findings
    assert ("login" in down.message, "web" in down.message) == (True, False)
    assert ("default/web" in broken.message, "default/backup" in cut_short.message) == (True, True)

    gone = review(world, Draft().add("aws_autoscaling_group.w", DELETE, before, None))
    assert any("every ready pod" in e.message and "web" in e.message for e in gone.cluster.findings)


def test_a_successor_that_starts_too_small_leaves_pods_with_no_room(world):
    before = running(world, "w", 4)
    world.app("web", 35)
    draft = Draft().add("aws_autoscaling_group.w", CREATE_FIRST, before, new_group("w2", 2))
    assert ("danger", "no-room") in found(review(world, draft))


def test_a_group_of_another_cluster_is_said_to_be_unchecked(world):
    world.cluster.node_spec = lambda event: None
    report = review(world, with_sizes([running(world, "a", 2)], [1]))
    assert (report.cluster.nodes_ended, found(report)) == (0, [])
    assert any("have no node in `prod`" in each for each in report.not_checked)
