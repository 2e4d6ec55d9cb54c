"""Jobs, operators, DaemonSets, placement rules and pod targets, with no setting."""

import pytest

from devtools.modelled_cluster import NodeSpec
from devtools.modelled_cluster.formats import Failure
from devtools.modelled_cluster.nodes import HOSTNAME_LABEL
from devtools.modelled_cluster.operators import Failover, RestartOnEviction
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Refusal
from fleetkeel.core.rules.eviction import Consent
from fleetkeel.engine.status import groups as status
from fleetkeel.sandbox import PodTargetController

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
ENABLED = "k8s.io/cluster-autoscaler/enabled"


def reasons_in_status(world):
    (found,) = status.survey(world.aws, ["blue"], "").groups
    return " ".join(found.reasons)


def test_a_job_finishes_while_the_other_nodes_go(world):
    job, old_nodes = world.pair().app("job", 1, kind="Job", run_seconds=3000), []
    world.app("web", 8)
    assert "default/job" in world.cautions()["Work will be waited for"]
    world.sandbox.at(2500, lambda: old_nodes.append(world.in_service["blue"]))
    world.shift(patience_seconds=None)
    assert (job.has_failed, old_nodes, world.ids("blue")) == (False, [1], [])


def test_a_job_that_never_ends_is_named_until_it_is_forced(world):
    job = world.pair().app("job", 1, kind="Job")
    with pytest.raises(Paused, match=r"(?s)Work has not finished.*default/job.*--force-after"):
        world.shift()
    assert (job.has_failed, "has yet to finish" in reasons_in_status(world)) == (False, True)
    world.shift(consent=Consent(force_after_seconds=60))
    assert world.ids("blue") == []


def test_a_job_that_ignores_disruptions_is_moved(world):
    job = world.pair().app("job", 1, kind="Job", ignores_disruptions=True)
    world.shift()
    assert (job.has_failed, world.cluster.hosts()) == (False, {"green"})


def test_a_pod_that_asks_for_an_hour_gets_it(world):
    world.pair().app("pet", 2, annotations={"karpenter.sh/do-not-disrupt": "1h"})
    world.shift(patience_seconds=None)
    assert [3600 <= pod.deleted_at - pod.created < 3900 for pod in world.record.removed] == [
        True
    ] * 2


def test_a_pod_that_may_go_on_completion_is_not_evicted(world):
    world.pair().app("pet", 2, annotations={SAFE_TO_EVICT: "on-completion"})
    with pytest.raises(Paused, match=r"(?s)Work has not finished.*default/pet"):
        world.shift()
    assert world.record.removed == []


@pytest.mark.parametrize(("named", "is_refused"), [("cache,logs", False), ("cache", True)])
def test_only_the_local_volumes_that_a_pod_names_may_be_lost(world, named, is_refused):
    volumes = [{"name": name, "emptyDir": {}} for name in ("cache", "logs")]
    annotations = {f"{SAFE_TO_EVICT}-local-volumes": named}
    world.pair().app("web", 2, annotations=annotations, extra_spec={"volumes": volumes})
    if is_refused:
        with pytest.raises(Refusal, match="emptyDir"):
            world.shift()
    else:
        world.shift()
    assert world.cluster.hosts() == {"blue" if is_refused else "green"}


def test_the_autoscalers_own_pod_is_moved(world):
    world.pair().app("cluster-autoscaler", 1, annotations={SAFE_TO_EVICT: "false"})
    assert "Pods ask to stay" not in world.cautions()
    world.shift()
    assert world.cluster.hosts() == {"green"}


@pytest.mark.parametrize("move", ["shift", "roll"])
def test_a_guarded_primary_follows_a_replica_once_its_operator_has_failed_over(world, move):
    db = world.pair(3).app("db", 3, kind="StatefulSet", one_per_node=True)
    first = Failover(world.cluster, db).primary
    world.new_version()
    getattr(world, move)(batch=Amount(1))
    assert (first in world.record.removed[1:], world.record.fewest_ready["db"]) == (True, 2)
    assert not any("role" in pod.labels for pod in world.record.removed)


def test_an_operator_may_restart_the_pods_that_it_will_not_have_evicted(world):
    kafka = world.pair().app("kafka", 3, kind="StatefulSet", start_seconds=20)
    RestartOnEviction(world.cluster, kafka)
    world.shift(batch=Amount(4))
    assert (world.cluster.hosts(), world.record.fewest_ready["kafka"]) == ({"green"}, 2)


def test_a_budget_that_no_operator_tends_is_named_with_its_remedy(world):
    db = world.pair().app("db", 1, unavailable=0, kind="StatefulSet")
    with pytest.raises(Paused, match=r"budget default/db allows no eviction.*relax the budget"):
        world.shift()
    assert (db.ready, world.record.removed, world.in_service["blue"]) == (1, [], 1)


def test_a_critical_daemon_set_that_fails_on_green_stops_it_at_the_canary(world):
    world.pair(green=NodeSpec(failures={"cni": "CrashLoopBackOff"})).app("web", 8)
    critical = {"priorityClassName": "system-node-critical"}
    world.app("cni", 0, kind="DaemonSet", cpu=0.1, extra_spec=critical)
    with pytest.raises(Paused, match="DaemonSet default/cni"):
        world.shift()
    assert (world.record.removed, world.in_service["green"]) == ([], 1)


def test_pods_that_are_pinned_to_their_nodes_end_with_them(world):
    world.pair(2).app("web", 4)
    for number, node in enumerate(list(world.cluster.nodes.values())):
        world.app(f"agent-{number}", 1, node_selector={HOSTNAME_LABEL: node.name})
    assert "default/agent-0" in world.cautions()["Pods end with their nodes"]
    world.shift()
    assert {pod.workload.name for pod in world.record.removed} == {"web"}
    assert world.ids("blue") == []


@pytest.mark.parametrize("rule", ["one_per_zone", "one_per_node", "spread_over_nodes"])
def test_placement_rules_neither_stall_a_roll_nor_grow_the_group(world, rule):
    web = world.pair(3).app("web", 3, **{rule: True})
    world.new_version()
    world.roll()
    assert (world.versions(), web.ready, world.record.fewest_ready["web"]) == ({"2": 3}, 3, 2)


@pytest.mark.parametrize(("size", "suspended"), [(3, ["AZRebalance"]), (6, []), (7, [])])
def test_a_pod_that_is_kept_to_its_zone_gets_a_new_node_there(world, size, suspended):
    web = world.pair(size).app("web", 3, one_per_zone=True)
    for process in suspended:
        world.call("SuspendProcesses", "blue", ScalingProcesses=[process])
    world.new_version()
    world.roll()
    assert (world.versions(), web.ready, world.record.fewest_ready["web"]) == ({"2": size}, 3, 2)


def test_a_shift_with_a_surge_takes_first_the_zones_in_which_green_has_nodes(world):
    web = world.pair(3).app("web", 3, one_per_zone=True)
    world.shift(surge=Amount(1))
    assert (world.in_service["green"], web.ready, world.record.fewest_ready["web"]) == (3, 3, 2)


def test_a_pod_that_tolerates_the_cordon_and_has_a_budget_is_restarted_once_at_most(world):
    world.pair(2).app("csi", 2, unavailable=1, tolerations=({"operator": "Exists"},))
    world.app("web", 6)
    world.shift()
    assert max(count for (name, _), count in world.record.moves.items() if name == "csi") == 1
    assert world.record.ended_with_node == []


@pytest.mark.parametrize(
    ("replicas", "unavailable", "fewest"), [(1, None, 1), (4, 1, 3), (8, None, 6)]
)
def test_the_allowance_holds_in_healthy_pod_targets(world, replicas, unavailable, fewest):
    world.pair().app("web", replicas, unavailable)
    arn = world.sandbox.target_group("pods", target_type="ip")
    PodTargetController(world.sandbox, arn, lambda: world.cluster.endpoints("web"), delay=20)
    world.clock.sleep(120)
    start = world.clock.now()
    world.shift(batch=Amount(4))
    assert (world.fewest_healthy(arn, start), world.cluster.hosts()) == (fewest, {"green"})
    assert len(world.sandbox.healthy_targets(arn)) == replicas


def test_a_pod_that_was_about_to_be_registered_does_not_pass_for_a_replacement(world):
    world.pair().app("web", 5)
    arn = world.sandbox.target_group("pods", target_type="ip")
    PodTargetController(world.sandbox, arn, lambda: world.cluster.endpoints("web"), delay=90)
    world.clock.sleep(200)
    world.cluster.scale("web", 8)
    start = world.clock.now()
    world.shift(batch=Amount(4))
    assert (world.fewest_healthy(arn, start), len(world.sandbox.healthy_targets(arn))) == (5, 8)


def test_an_eviction_that_a_policy_refuses_is_named_and_tried_again(world):
    def refuse(_):
        raise Failure(422, "ValidatingAdmissionPolicy 'freeze' denied request")

    world.pair().app("web", 4)
    world.cluster.on_eviction = refuse
    with pytest.raises(Paused, match=r"(?s)Eviction is blocked.*'freeze' denied"):
        world.shift()
    world.sandbox.at(100, lambda: setattr(world.cluster, "on_eviction", id))
    world.shift()
    assert world.cluster.hosts() == {"green"}


def test_a_quota_that_refuses_new_pods_costs_one_and_is_named(world):
    world.pair()
    workloads = [world.app(name, 4) for name in ("web", "api", "cart")]
    world.cluster.admission = lambda _: "exceeded quota: pods"
    with pytest.raises(Paused, match="exceeded quota: pods"):
        world.shift(batch=Amount(4))
    assert sum(each.ready for each in workloads) == 11


def test_a_move_that_runs_on_its_own_nodes_is_finished_by_its_jobs_next_pod(world, monkeypatch):
    job = world.pair().app("mover", 1, kind="Job", ignores_disruptions=True)
    world.app("web", 8)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("POD_NAME", next(iter(job.pods)))
    with pytest.raises(Paused, match="its own node"):
        world.shift()
    assert world.in_service["blue"] == 1
    world.settle()
    monkeypatch.setenv("POD_NAME", next(iter(job.pods)))
    world.shift()
    assert (world.ids("blue"), world.cluster.hosts()) == ([], {"green"})


def test_a_green_that_is_hidden_from_the_autoscaler_is_refused(world):
    world.pair().tag("green", {ENABLED: "false"})
    with pytest.raises(Refusal, match=f"(?s)hidden from the autoscaler.*{ENABLED}"):
        world.shift()
    assert world.sandbox.writes() == []


@pytest.mark.parametrize("move", ["shift", "roll"])
def test_ecs_hosts_are_refused(world, move):
    world.pair().tag("blue", {"AmazonECSManaged": ""})
    world.new_version()
    with pytest.raises(Refusal, match="belongs to ECS"):
        getattr(world, move)(cluster=None)
    assert world.sandbox.writes() == []


@pytest.mark.parametrize("replicas", [2, 4])
def test_a_daemon_set_is_not_taken_for_the_target_whose_address_it_shares(world, replicas):
    world.pair().app("kube-proxy", 0, kind="DaemonSet", cpu=0.1, host_network=True)
    world.app("ingress", replicas, one_per_node=True, host_network=True)
    arn = world.sandbox.target_group("pods", target_type="ip")
    PodTargetController(world.sandbox, arn, lambda: world.cluster.endpoints("ingress"), delay=5)
    world.clock.sleep(120)
    start = world.clock.now()
    world.shift()
    assert (world.fewest_healthy(arn, start), world.ids("blue")) == (replicas - 1, [])


@pytest.mark.parametrize("move", ["shift", "roll"])
@pytest.mark.parametrize(("replicas", "unavailable"), [(12, 1), (9, 0), (31, 1), (7, None)])
def test_a_node_with_many_spread_pods_is_emptied_without_growth(world, move, replicas, unavailable):
    web = world.pair(3).app("web", replicas, unavailable, spread_over_nodes=True, cpu=0.1)
    world.new_version()
    getattr(world, move)()
    assert (web.ready, world.record.fewest_ready["web"]) == (replicas, replicas)
    assert (sum(world.in_service.values()), len(web.pods)) == (3, replicas)


@pytest.mark.parametrize("move", ["shift", "roll"])
def test_a_spread_that_can_neither_overlap_nor_be_spared_gets_more_nodes(world, move):
    web = world.pair(3).app("web", 12, 1, kind="StatefulSet", spread_over_nodes=True, cpu=0.1)
    world.new_version()
    getattr(world, move)()
    assert (web.ready, world.record.fewest_ready["web"]) == (12, 11)


def test_a_spread_pod_is_not_lost_to_a_new_node_that_runs_nothing(world):
    world.pair(1, green=NodeSpec(failures={"web": "ContainerCreating"}))
    web = world.app("web", 3, spread_over_nodes=True)
    with pytest.raises(Paused, match="ContainerCreating"):
        world.shift()
    assert (web.ready, world.record.fewest_ready["web"]) == (3, 3)


def test_a_critical_pod_does_not_wait_for_the_pod_that_runs_the_move(world, monkeypatch):
    job = world.pair(2).app("mover", 1, kind="Job", ignores_disruptions=True)
    critical = {"priorityClassName": "system-cluster-critical"}
    world.app("coredns", 2, unavailable=1, one_per_node=True, extra_spec=critical)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("POD_NAME", next(iter(job.pods)))
    with pytest.raises(Paused, match="its own node"):
        world.shift()


def test_a_job_that_cannot_start_is_named_with_the_cause_and_not_waited_for(world):
    world.pair().app("job", 1, kind="Job", failure="ImagePullBackOff")
    start = world.clock.now()
    with pytest.raises(Paused, match="has not started: ImagePullBackOff"):
        world.shift(patience_seconds=None)
    assert world.clock.now() - start < 3600
