"""A self-managed group moves to a managed node group and on to a NodePool, and each is killed."""

import threading

import pytest

from devtools import karpenter
from devtools.eks_cluster import eks_cluster
from devtools.mixed_workloads import FEWEST_READY, REPLICAS, MixedWorkloads
from fleetkeel.core.moves.options import Amount, DrainRequest, Options
from fleetkeel.core.problems import Refusal
from fleetkeel.engine import clusters
from fleetkeel.engine.moves.drain import drain
from fleetkeel.kube.cluster import Cluster
from fleetkeel.sandbox import FastClock
from fleetkeel.sandbox.cluster.karpenter import POOL_LABEL, node_pool
from tests.engine.world import DISCOVERY, Killed, World, kill
from tests.kube.scene import SPEED, eventually

pytestmark = pytest.mark.cluster

JOB_SECONDS = 20
CLUSTER, NODE_GROUP = "eks:prod", "nodegroup:prod/managed"
PLACEHOLDERS = "/api/v1/namespaces/fleetkeel/pods"


def killed(world, monkeypatch, move, after):
    """Runs a move until it has made one call of that method, as a process of its own would."""
    method, has_died = getattr(Cluster, after), threading.Event()

    def last_call(cluster, *arguments, **options):
        if not has_died.is_set():
            method(cluster, *arguments, **options)
        if not options.get("dry_run"):
            has_died.set()
            kill()

    with monkeypatch.context() as patch:
        patch.setattr(Cluster, after, last_call)
        with pytest.raises(Killed):
            move()
    clusters.connect(world.aws, CLUSTER).close()
    world.aws = world.connect()


def test_nothing_is_lost_on_the_way_from_a_group_to_a_node_group_to_karpenter(
    tmp_path, monkeypatch
):
    world = World(boot=10, clock=FastClock(SPEED))
    sandbox = world.sandbox

    def to_the_node_group():
        world.shift("workers", NODE_GROUP, cluster=CLUSTER, patience_seconds=900)

    def to_karpenter():
        request = DrainRequest([NODE_GROUP], "general", CLUSTER, Options(batch=Amount(1)))
        drain(world.aws, request)

    with sandbox, eks_cluster(sandbox, "prod", tmp_path) as (client, kubelets):
        world.add("workers", 3, tags=DISCOVERY)
        managed = sandbox.node_group("prod", "managed", 0, 10, 0)
        eventually(lambda: all(map(kubelets.labels, world.ids("workers"))))
        workloads = MixedWorkloads(sandbox, client, kubelets)
        with workloads.running(JOB_SECONDS, SPEED):
            killed(world, monkeypatch, to_the_node_group, after="disown")
            to_the_node_group()
            assert (world.ids("workers"), len(world.ids(managed))) == ([], 3)

            with karpenter.installed(sandbox, client, kubelets, node_pool("general")) as stand_in:
                with pytest.raises(Refusal, match="Placeholders are not set up"):
                    to_karpenter()
                karpenter.allow_placeholders(client)
                eventually(lambda: is_allowed(world))
                killed(world, monkeypatch, to_karpenter, after="add_placeholder")
                assert client.call("GET", PLACEHOLDERS)["items"]
                killed(world, monkeypatch, to_karpenter, after="evict")
                to_karpenter()
                assert stand_in.consolidated == []
            eventually(lambda: workloads.ready() == REPLICAS, seconds=5)

        nodes = [each["metadata"] for each in client.call("GET", "/api/v1/nodes")["items"]]
        assert {each["labels"].get(POOL_LABEL) for each in nodes} == {"general"}
        assert [each for each in nodes if each.get("annotations")] == []
        assert (client.call("GET", PLACEHOLDERS)["items"], world.ids(managed)) == ([], [])
        assert (workloads.fewest_ready, workloads.fewest_healthy_targets()) == (FEWEST_READY, 2)
        assert (workloads.job_outcome(), workloads.stopped_primaries) == ("succeeded", set())
        assert workloads.pods_without_an_owner() == []
        clusters.connect(world.aws, CLUSTER).close()


def is_allowed(world):
    """The API server takes a moment to learn of a new binding."""
    try:
        return clusters.connect(world.aws, CLUSTER).node_pool("general")
    except Refusal:
        return None
