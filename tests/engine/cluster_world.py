"""The in-process sandbox with a modelled cluster, so that drains run on a stepped clock."""

from devtools.modelled_cluster import ModelledCluster, NodeSpec, Workload
from fleetkeel.core.moves.options import Request
from fleetkeel.engine.moves import preflight
from fleetkeel.sandbox import LoadBalancerController
from tests.engine.world import DISCOVERY, World


class ClusterWorld(World):
    def __init__(self, **timing):
        super().__init__(**timing)
        self.cluster = ModelledCluster(self.sandbox)
        self.record = self.cluster.record

    def pair(self, size=4, green=None, high=60, **more):
        self.cluster.specs["green"] = green or NodeSpec()
        self.add("blue", size, low=1, high=50, tags=DISCOVERY, **more)
        self.add("green", high=high)
        return self

    def app(self, name, replicas, unavailable=None, **spec):
        budget = {} if unavailable is None else {"max_unavailable": unavailable}
        workload = self.cluster.add(Workload(name, replicas, **spec), **budget)
        self.cluster.restart_record()
        self.record = self.cluster.record
        self.watch_capacity()
        return workload

    def by_version(self, specs):
        self.cluster.node_spec = lambda event: specs.get(event.version, NodeSpec())

    def labels(self, instance_id):
        node = self.cluster.nodes.get(instance_id)
        return node.labels if node and node.ready else None

    def controller(self, **arguments):
        arn = self.sandbox.target_group("ingress")
        self.balancer = LoadBalancerController(self.sandbox, arn, labels=self.labels, **arguments)
        self.clock.sleep(60)
        return arn

    def runs(self, instance_id, workload):
        node = self.cluster.nodes.get(instance_id)
        return any(pod.node is node and pod.serving for pod in workload.pods.values())

    def node_marks(self):
        nodes = self.cluster.nodes.values()
        return {key for node in nodes for key in (*node.annotations, *["cordon"] * node.cordoned)}

    def cautions(self):
        """What the checks say before a shift, by summary."""
        plan = preflight.make(self.aws, Request("blue", "green", ""))
        return {each.summary: each.detail for each in plan.warnings}

    def shift(self, *names, cluster="", **options):
        return super().shift(*names, cluster=cluster, **{"patience_seconds": 600, **options})

    def roll(self, *names, cluster="", **options):
        return super().roll(*names, cluster=cluster, **{"patience_seconds": 600, **options})
