"""What workloads see of a shift, with the real scheduler and controllers."""

import json

import pytest

from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Refusal
from fleetkeel.core.rules.eviction import Consent
from fleetkeel.sandbox import Autoscaler, NodeShape
from tests.engine.world import change, step
from tests.kube.scene import APPS, CORE, SPEED, eventually

pytestmark = pytest.mark.cluster

ALL_AT_ONCE = Amount(100, percent=True)


def assert_whole(scene, group, **replicas):
    assert (scene.ready(), scene.hosts()) == (replicas, {group})
    assert (scene.observer.ended_with_node, scene.node_marks()) == ([], {})


def node_events(scene, node):
    """Selected as `kubectl describe node` does."""
    about = f"involvedObject.kind=Node,involvedObject.name={node},involvedObject.uid={node}"
    found = scene.client.call("GET", f"{CORE}/events?fieldSelector={about},source=fleetkeel")
    return {each["reason"] for each in found["items"]}


@pytest.mark.parametrize(
    ("green", "spec", "reason"),
    [
        (NodeShape(taints=["gpu=yes:NoSchedule"]), {}, "taint gpu=yes:NoSchedule"),
        (None, {"nodeSelector": {"sandbox/group": "blue"}}, "label sandbox/group=blue"),
    ],
    ids=["taint", "selector"],
)
def test_pods_that_green_could_never_run_stop_it_at_the_canary(scene, green, spec, reason):
    scene.pair(green=green).app("web", 12, kind="Deployment", **spec)
    before = scene.states()
    scene.pause(f"Pods fit on no node.*default/web.*{reason}")
    scene.shift(rollback=True)
    assert (scene.observer.fewest_ready["web"], scene.states()) == (12, before)
    assert_whole(scene, "blue", web=12)


def test_green_grows_until_its_smaller_nodes_run_every_pod(scene):
    scene.pair(green=NodeShape(cpu=3)).app("web", 24, kind="Deployment")
    blue = scene.ids("blue")
    scene.shift()
    assert_whole(scene, "green", web=24)
    assert (scene.in_service["green"], scene.ids("blue")) == (8, [])
    assert scene.observer.fewest_ready["web"] >= 18
    assert [node_events(scene, each) for each in blue] == [{"Draining", "Terminating"}] * 4


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_three_slow_replicas_with_no_budget_never_fall_under_two(scene, kind):
    scene.pair().app("web", 3, kind=kind)
    scene.kubelets.start_seconds = 12 / SPEED
    scene.shift(batch=ALL_AT_ONCE)
    assert_whole(scene, "green", web=3)
    assert scene.observer.fewest_ready["web"] == 2


def test_a_pod_that_asks_to_stay_is_named_and_waited_for_unless_overruled(scene, monkeypatch):
    scene.pair(2).app("pet", 1, annotations={"karpenter.sh/do-not-disrupt": "true"})
    scene.pause(r"default/pet-\w+ .*karpenter.sh/do-not-disrupt")
    assert (scene.observer.fewest_ready["pet"], scene.observer.evicted) == (1, [])
    monkeypatch.setenv("KUBECONFIG", str(scene.plane.kubeconfig("admin")))
    scene.aws = scene.connect()  # As another process, which reads the kubeconfig afresh.
    scene.shift(consent=Consent(force_after_seconds=5))
    assert_whole(scene, "green", pet=1)


def test_new_nodes_that_run_nothing_cost_one_pod_and_can_be_rolled_back(scene):
    scene.pair().app("web", 12, kind="Deployment")
    before = scene.states()
    scene.kubelets.starts = lambda pod, event: "ContainerCreating" if event.group == "green" else 0
    scene.pause("Pods have not come back.*ContainerCreating", batch=ALL_AT_ONCE)
    eventually(lambda: scene.ready()["web"] == 12)
    scene.shift(rollback=True)
    assert (scene.observer.fewest_ready["web"], scene.states()) == (11, before)
    assert_whole(scene, "blue", web=12)


def test_an_image_that_breaks_part_way_is_not_worn_down_by_resuming(scene):
    scene.pair().app("web", 12, kind="Deployment")
    kubelets, working = scene.kubelets, scene.kubelets.starts
    scene.when(
        change("terminated"), lambda: setattr(kubelets, "starts", lambda *_: "ImagePullBackOff")
    )
    for _ in range(2):
        scene.pause("default/web has.*ImagePullBackOff")
    assert scene.in_service["blue"] == 2
    assert scene.observer.fewest_ready["web"] >= 9
    kubelets.starts = working
    scene.shift(rollback=True)
    eventually(lambda: scene.hosts() == {"blue"})
    assert_whole(scene, "blue", web=12)


def test_a_quota_that_refuses_the_replacements_pauses_it(scene):
    scene.pair().app("web", 12, kind="Deployment")
    quotas, none = f"{CORE}/resourcequotas", {"hard": {"pods": "0"}}
    scene.client.call("POST", quotas, {"metadata": {"name": "pods"}, "spec": none})
    # Admission goes by the status, and the controller that would write it does not run here.
    scene.client.call(
        "PATCH", f"{quotas}/pods/status", {"status": {**none, "used": {"pods": "12"}}}
    )
    for _ in range(2):
        scene.pause("default/web has.*cannot create the missing ones.*exceeded quota")
    assert scene.observer.fewest_ready["web"] >= 11
    assert scene.in_service["blue"] == 4
    scene.client.call("DELETE", quotas)
    # The controller has backed off for minutes by now, unless its ReplicaSet changes.
    for each in scene.client.call("GET", f"{APPS}/replicasets")["items"]:
        path = f"{APPS}/replicasets/{each['metadata']['name']}"
        scene.client.call("PATCH", path, {"metadata": {"annotations": {"retry": "now"}}})
    scene.shift(rollback=True)
    eventually(lambda: scene.ready()["web"] == 12)
    assert_whole(scene, "blue", web=12)


def test_a_volume_in_a_zone_that_green_lacks_is_found_before_any_change(scene):
    scene.pair(3).call(
        "UpdateAutoScalingGroup", "green", VPCZoneIdentifier=scene.sandbox.subnets()[0]
    )
    (zone,) = scene.sandbox.group("green")["AvailabilityZones"]
    other = min(set(scene.sandbox.group("blue")["AvailabilityZones"]) - {zone})
    term = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": [other]}
    access, size = {"accessModes": ["ReadWriteOnce"]}, {"storage": "1Gi"}
    volume = {
        "capacity": size,
        "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": "vol-1"},
        "claimRef": {"namespace": "default", "name": "data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [term]}]}},
    }
    claim = {"resources": {"requests": size}, "volumeName": "data"}
    bound = {"name": "data", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    for path, spec in (
        ("/api/v1/persistentvolumes", volume),
        (f"{CORE}/persistentvolumeclaims", claim),
    ):
        scene.client.call("POST", path, {"metadata": bound, "spec": access | spec})
    mounted = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    scene.app("db", 1, kind="StatefulSet", volumes=[mounted])
    with pytest.raises(Refusal, match=f"(?s)default/db-0.*volume needs a node .*zone={other}"):
        scene.shift()
    assert scene.sandbox.writes() == []


def test_demand_that_keeps_rising_goes_to_green_and_the_shift_ends(scene):
    scene.blue(24)
    scene.add("green", high=300)
    scene.app("web", 120, unavailable=30)
    scene.app("burst", 0)
    autoscaler = Autoscaler(scene.sandbox, "prod", scene.kubelets.pending, cache_seconds=10)
    demand, timers = [0], []

    def add_demand():
        """Whatever green grows to, there are pods for two more nodes."""
        demand.append(5 * (scene.in_service.total() - 24 + 2))
        scene.scale("burst", min(demand[-1], 150))

    def stay_ahead():
        if scene.in_service["blue"] >= 24 and len(demand) <= 12:
            add_demand()

    def grown():
        return {
            call.params["AutoScalingGroupName"]
            for call in scene.sandbox.calls
            if call.caller == "autoscaler" and call.action == "SetDesiredCapacity"
            if not call.error
        }

    def await_autoscaler():
        """Later the shift makes room itself, and might always get there first."""
        add_demand()
        eventually(grown)

    def begin_demand():
        timers.append(scene.sandbox.every(10, stay_ahead))
        scene.when(step("fence"), await_autoscaler)

    scene.when(step("grow"), begin_demand)
    scene.shift()
    timers[0].cancel()
    eventually(lambda: scene.ready() == {"web": 120, "burst": min(demand[-1], 150)})
    autoscaler.stop()
    launched = {each.instance_id for each in scene.sandbox.instance_events if each.group == "blue"}
    assert grown() == {"green"}
    assert demand[-1] > 120
    assert (len(launched), scene.ids("blue"), scene.hosts()) == (24, [], {"green"})
    assert scene.observer.fewest_ready["web"] >= 90
    assert scene.observer.ended_with_node == []


def test_the_released_command_lines_still_work(scene):
    scene.pair(2).app("web", 4, unavailable=2, kind="Deployment")
    before = scene.states()
    flags = (
        "--cluster operator --step 100% --batch 2 --pause-after 10m --min-ready-percent 100 "
        "--evict-unmanaged --delete-emptydir-data --region us-east-1 --yes --json"
    )
    for line, host in (("shift blue green", "green"), ("shift blue --rollback", "blue")):
        events = list(map(json.loads, scene.fleetkeel(*f"{line} {flags}".split()).splitlines()))
        assert (events[0]["event"], events[0]["version"], events[-1]["event"]) == (
            "plan",
            1,
            "done",
        )
        assert_whole(scene, host, web=4)
    assert scene.observer.fewest_ready["web"] >= 2
    assert scene.states() == before
