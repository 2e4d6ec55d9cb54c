"""What a plan says of a replacement or a removal, and that the drain then happens."""

import pytest

from devtools.modelled_cluster import ModelledCluster, Workload
from fleetkeel.core.clock import Interrupted
from fleetkeel.core.moves.options import Request, RollRequest
from fleetkeel.engine.moves.roll import roll
from fleetkeel.engine.moves.shift import shift
from fleetkeel.kube import cluster as kube
from fleetkeel.kube.client import Api
from tests.engine.world import Killed, kill
from tests.provider.fleet import LINEAGE, Fleet, replace, sizes

REAL_LOADER = Api.from_kubeconfig
DRAINED = {**LINEAGE, "drain": "prod"}
UNMOVABLE = "Pod cannot be moved"
NEIGHBOURS = "What the old nodes need may be destroyed first"


@pytest.fixture
def cluster(sandbox, monkeypatch):
    model = ModelledCluster(sandbox)
    monkeypatch.setattr(Api, "from_kubeconfig", lambda *_: model.api())
    monkeypatch.setattr(kube, "CONCURRENCY", 1)
    return model


@pytest.fixture
def nodes(fleet, cluster):
    fleet.apply(name=None, name_prefix="blue-", policy=DRAINED)
    return fleet


def plan_by(route, fleet):
    if route == "removal":
        return fleet.driver.plan(None)
    config = fleet.edit(name_prefix="green-") if route == "name" else fleet.config
    return fleet.driver.plan(config, force_replace=route == "-replace")


def test_the_plan_names_the_predecessor_the_size_what_is_inherited_and_the_drain(nodes, sandbox):
    target = sandbox.target_group()
    nodes.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[target])
    nodes.settle_at(7)
    sandbox.calls.clear()
    for plan in (plan_by("name", nodes), Fleet(sandbox).plan(name="green", policy=DRAINED)):
        assert f"starts at 7. It inherits {target}." in plan.text
        assert f"The nodes of {nodes.name} are drained before" in plan.text
    assert sandbox.writes() == []


@pytest.mark.parametrize("route", ["removal", "name", "-replace"])
def test_a_pod_that_nothing_would_recreate_is_a_plan_error(nodes, cluster, route):
    cluster.add(Workload("db", 1, kind="Pod"))
    plan = plan_by(route, nodes)
    assert (plan.failed, plan.summaries) == (True, [UNMOVABLE])
    assert ("/db" in plan.text, "TEARDOWN" in plan.text) == (True, False)
    assert not any(node.cordoned for node in cluster.nodes.values())


@pytest.mark.parametrize("route", ["removal", "name", "-replace"])
def test_a_blocker_in_aws_is_a_plan_error(blue, route):
    blue.by_hand("SuspendProcesses", ScalingProcesses=["Terminate"])
    assert plan_by(route, blue).summaries == ["The group cannot be destroyed"]


@pytest.mark.parametrize("policy", [DRAINED, {"drain": "prod", "drain_on": ["refresh"]}])
def test_an_unfinished_roll_is_a_plan_error_with_its_remedy(fleet, cluster, sandbox, policy):
    fleet.apply(name=None, name_prefix="blue-", policy=policy)
    sandbox.after("UpdateAutoScalingGroup", lambda _: kill())
    with pytest.raises(Killed):
        roll(fleet.driver.context.aws("us-east-1"), RollRequest([fleet.name], "prod", True))
    plans = [plan_by(route, fleet) for route in ("removal", "name")]
    assert [plan.failed for plan in plans] == [True, True]
    if "lineage" in policy:
        plans.append(Fleet(sandbox).plan(name="green", policy=policy))
        assert "starts at 3." in plans[-1].text
    assert all(f"fleetkeel roll {fleet.name} --abandon" in plan.text for plan in plans)


def test_a_managed_node_groups_own_group_does_not_hand_over(blue):
    blue.tag_by_hand("eks:cluster-name", "prod")
    blue.tag_by_hand("eks:nodegroup-name", "nodes")
    assert blue.driver.plan(None).summaries == ["Group belongs to a managed node group"]


def test_a_pod_that_came_after_the_plan_stops_the_apply_with_no_word_of_teardown(nodes, cluster):
    old, plan = nodes.name, plan_by("name", nodes)
    cluster.add(Workload("db", 1, kind="Pod"))
    outcome = nodes.driver.apply_plan(plan, create_before_destroy=True)
    assert outcome.summaries[-1] == UNMOVABLE
    assert ("TEARDOWN" in outcome.text, sizes(nodes.sandbox)[old]) == (False, 3)


@pytest.mark.parametrize("route", ["removal", "name"])
@pytest.mark.parametrize("fault", ["no kubeconfig", "unreachable", "no permission"])
def test_a_plan_with_no_access_to_the_cluster_says_so_and_goes_on(
    nodes, cluster, monkeypatch, route, fault
):
    {
        "no kubeconfig": lambda: monkeypatch.setattr(Api, "from_kubeconfig", REAL_LOADER),
        "unreachable": lambda: cluster.interrupt(3600),
        "no permission": lambda: setattr(cluster, "role", set()),
    }[fault]()
    plan = plan_by(route, nodes)
    assert (plan.failed, "The cluster was not checked" in plan.summaries) == (False, True)


def test_the_successor_to_come_is_not_taken_for_a_lack_of_room(nodes, cluster):
    cluster.add(Workload("web", 12))
    nodes.apply(outlived_by=[])
    assert plan_by("name", nodes).summaries == ["The group will be replaced"]


def test_a_teardown_is_planned_without_the_checks(nodes, cluster, monkeypatch):
    cluster.add(Workload("db", 2), min_available=2)
    monkeypatch.setenv("FLEETKEEL_TEARDOWN", "1")
    assert nodes.driver.destroy().problems == []


@pytest.mark.parametrize("lineage", [LINEAGE, {}])
@pytest.mark.parametrize("tainted", [False, True])
def test_a_drain_that_comes_with_the_replacement_is_honoured(fleet, cluster, lineage, tainted):
    fleet.apply(name=None, name_prefix="blue-", policy=lineage)
    cluster.add(Workload("web", 12), max_unavailable=2)
    fleet.driver.tainted = tainted
    outcome = replace(fleet, name_prefix="green-", policy={**lineage, "drain": "prod"})
    assert not outcome.failed, outcome.text
    assert (cluster.record.fewest_ready["web"], cluster.record.ended_with_node) == (10, [])
    assert cluster.hosts() == {fleet.name}


def test_a_drain_that_comes_with_a_new_key_is_honoured(fleet, cluster, sandbox):
    fleet.apply(policy=LINEAGE)
    cluster.add(Workload("web", 12), max_unavailable=2)
    Fleet(sandbox).apply(name="green", policy=DRAINED)
    assert "The nodes of workers are drained before" in fleet.driver.destroy().text
    assert (cluster.hosts(), cluster.record.ended_with_node) == ({"green"}, [])


def test_the_way_back_from_the_middle_of_a_drain(nodes, cluster, sandbox):
    def interrupt(_):
        raise Interrupted

    old = nodes.name
    cluster.add(Workload("web", 12), max_unavailable=2)
    sandbox.after("TerminateInstanceInAutoScalingGroup", interrupt)
    assert replace(nodes, name_prefix="green-").summaries[-1] == "Interrupted"
    shift(nodes.driver.context.aws("us-east-1"), Request(old, None, "prod", rollback=True))
    assert list(sizes(sandbox).values()) == [3, 3]
    outcome = replace(nodes, name_prefix="blue-")
    assert not outcome.failed, outcome.text
    assert (sizes(sandbox), cluster.hosts()) == ({nodes.name: 3}, {nodes.name})
    assert (cluster.record.fewest_ready["web"], cluster.record.ended_with_node) == (10, [])


def test_drain_on_can_leave_a_destroy_undrained(nodes, cluster):
    cluster.add(Workload("db", 2), min_available=2)
    nodes.apply(policy={**DRAINED, "drain_on": ["refresh"]})
    outcome = replace(nodes, name_prefix="green-")
    assert (outcome.failed, "end without a drain" in outcome.text) == (False, True)
    assert cluster.record.calls["list pods"] == 0


@pytest.mark.parametrize("route", ["removal", "name"])
def test_a_group_whose_neighbours_nobody_has_arranged_is_given_the_lines(blue, route):
    before = blue.config
    (advice,) = (each for each in plan_by(route, blue).problems if each.summary == NEIGHBOURS)
    assert "outlived_by = [" in advice.detail
    assert "lifecycle { create_before_destroy = true }" in advice.detail
    blue.config = before
    blue.apply(outlived_by=[])
    assert NEIGHBOURS not in plan_by(route, blue).summaries


def test_a_removal_warns_if_the_old_group_has_outgrown_its_successor(blue, sandbox):
    blue.by_hand("AttachLoadBalancerTargetGroups", TargetGroupARNs=[sandbox.target_group()])
    Fleet(sandbox).apply(name="green", policy=LINEAGE)
    blue.clock.advance(120)
    assert "The successor has fewer healthy targets" not in plan_by("removal", blue).summaries
    blue.settle_at(30)
    blue.clock.advance(120)
    assert "with a capacity of 30 and green with 20" in plan_by("removal", blue).text


@pytest.mark.parametrize("policy", [{}, DRAINED])
def test_a_forced_replacement_is_promised_no_refresh_or_roll(fleet, cluster, policy):
    fleet.apply(
        name=None, name_prefix="w-", policy=policy, instance_refresh=[{"strategy": "Rolling"}]
    )
    version = fleet.sandbox.launch_template_version(InstanceType="m5.xlarge")
    config = fleet.edit(
        launch_template=[{**fleet.config["launch_template"][0], "version": version}]
    )
    (problem,) = fleet.driver.plan(config, force_replace=True).problems
    assert problem.detail.endswith("updates the group in place, so not with -replace.")


@pytest.mark.parametrize(("route", "calls"), [("removal", 1), ("name", 3), ("-replace", 2)])
def test_a_plain_groups_plan_makes_no_more_calls_than_it_did(fleet, route, calls):
    fleet.apply(name=None, name_prefix="blue-")
    fleet.sandbox.calls.clear()
    assert not plan_by(route, fleet).failed
    assert len(fleet.sandbox.calls) == calls
