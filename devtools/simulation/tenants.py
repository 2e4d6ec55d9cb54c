"""What a seed puts in its cluster: nodes, workloads, and the target groups in front of them."""

from dataclasses import replace
from functools import partial
from random import Random

from devtools.modelled_cluster import NodeSpec, Taint, Workload
from devtools.modelled_cluster.nodes import HOSTNAME_LABEL
from devtools.modelled_cluster.operators import Failover
from devtools.simulation.account import Account, Service
from devtools.simulation.configs import CLUSTER
from devtools.simulation.history import History
from fleetkeel.sandbox import LoadBalancerController, PodTargetController

# Together they fill five of the smallest nodes, so any group's maximum leaves room.
MOST_REPLICAS = {"web": 12, "api": 5, "db": 3}
STAY = (
    {"karpenter.sh/do-not-disrupt": "true"},
    {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
)
POOL = {"pool": "general"}
TOLERATED = Taint("team", "shop")
_FIRST_CPU = 8
_DAEMON_CPU = 0.1
_SMALL_CPU = 0.05
_SERVICES = {
    "attached Local target group": Service(is_attached=True, local_to="ingress"),
    "controller's target group": Service(is_attached=False),
    "controller's Local target group": Service(is_attached=False, local_to="ingress"),
}
KINDS = (
    *_SERVICES,
    *(f"workload {name}" for name in (*MOST_REPLICAS, "agent", "report", "ingress")),
    *(f"workload {name}" for name in ("login", "postgres", "spread", "apart", "pinned")),
    "pods as targets",
    "job that asks to stay",
    "zonal volumes",
    "smaller nodes",
    "tolerated taint",
)


class Tenants:
    """The first `old_groups` groups to launch begin with *old* instances. Any other is *new*."""

    def __init__(self, random: Random, account: Account, history: History, old_groups: int) -> None:
        self._random, self._account, self._history = random, account, history
        self.cluster = account.cluster
        self.cluster.node_spec = self._node_spec
        timing = {"join_seconds": random.choice((0, 1, 4)), "ready_seconds": random.choice((0, 2))}
        self._old_node = NodeSpec(_FIRST_CPU, labels=POOL, **timing)
        self.new_node: NodeSpec | None = replace(self._old_node, cpu=random.choice((4, 8, 8, 16)))
        if self._has("tolerated taint", 0.15):
            self.new_node = replace(self.new_node, taints=(TOLERATED,))
        history.counts["smaller nodes"] += self.new_node.cpu < _FIRST_CPU
        history.note(f"New nodes have {self.new_node.cpu} CPUs, and old ones {_FIRST_CPU}.")
        self._old_groups = old_groups
        self._old_versions: dict[str, str] = {}
        self.controllers: list[LoadBalancerController] = []

    def is_new(self, event) -> bool:
        if len(self._old_versions) < self._old_groups:
            self._old_versions.setdefault(event.group, event.version)
        return self._old_versions.get(event.group) != event.version

    def add_service(self, kind: str | None = None) -> str | None:
        """Returns its ARN if the groups have to attach it."""
        random, sandbox = self._random, self._account.sandbox
        if not (kind := kind or random.choice([*_SERVICES, "controller's target group", None])):
            return None
        self._history.event(kind)
        arn = sandbox.target_group("shop")
        service = self._account.services[arn] = _SERVICES[kind]
        if service.local_to:
            runs = partial(self._account.runs, workload=service.local_to)
            sandbox.healthy_while(arn, runs, interval=3)
        if service.is_attached:
            return arn
        controller = LoadBalancerController(
            sandbox,
            arn,
            labels=self._labels,
            delay=random.choice((1, 8, 25)),
            deregister_delay=random.choice((1, 8)),
            cluster=random.choice((CLUSTER, None)),
            scan_seconds=3,
        )
        self.controllers.append(controller)
        return None

    def deploy(self) -> None:
        random = self._random
        # Several moves meet only in a workload that has a pod for each.
        sizes = (3, 4, 7, 8, 9) if self._old_groups > 1 else (1, 2, 3, 4, 8, 9)
        self._add("web", random.choice(sizes), cpu=0.5, node_selector=POOL)
        if random.random() < 0.6:
            self._add("api", random.randint(3, 5), budget=random.choice((1, "50%")))
        if random.random() < 0.4:
            volumes = self._has("zonal volumes", 0.25)
            options = {"kind": "StatefulSet", "zonal_volumes": volumes, "stop_seconds": 6}
            self._add("db", random.randint(1, 3), budget=random.choice((1, None)), **options)
        if random.random() < 0.4:
            self._add("agent", 0, kind="DaemonSet", cpu=_DAEMON_CPU)
        if random.random() < 0.3:
            stay = random.choice(STAY) if self._has("job that asks to stay", 0.6) else {}
            seconds = random.choice((10, 70, 120))
            self._add("report", 1, kind="Job", run_seconds=seconds, annotations=stay)
        if any(each.local_to for each in self._account.services.values()):
            self._add("ingress", random.choice((2, 3, 3, 6, 8)), cpu=0.2)
        self._add_special_kinds()
        if self._has("pods as targets", 0.25):
            self._register_pods("web")
        self._account.clock.advance(35)

    def _add_special_kinds(self) -> None:
        random = self._random
        if random.random() < 0.35:
            self._add("login", 1, cpu=_SMALL_CPU, surges=random.random() < 0.8)
        if random.random() < 0.15:
            self._add("postgres", 2, cpu=_SMALL_CPU, kind="StatefulSet")
            Failover(self.cluster, self.cluster.workloads["postgres"])
        if random.random() < 0.15:
            self._add("spread", 3, cpu=_SMALL_CPU, spread_over_nodes=True)
        if random.random() < 0.1:
            self._add("apart", 2, cpu=_SMALL_CPU, one_per_zone=True)
        if random.random() < 0.1 and (nodes := list(self.cluster.nodes.values())):
            self._add("pinned", 1, cpu=0, node_selector={HOSTNAME_LABEL: nodes[0].name})

    def _register_pods(self, name: str) -> None:
        sandbox, delay = self._account.sandbox, self._random.choice((1, 8, 20))
        arn = sandbox.target_group(f"{name}-pods", target_type="ip")
        self._account.pod_target_groups[arn] = name
        endpoints = partial(self.cluster.endpoints, name)
        PodTargetController(sandbox, arn, endpoints, delay=delay, scan_seconds=3)
        self._account.clock.advance(delay)

    def calm_down(self) -> None:
        """Owners put right what would rightly stop any drain, unless a drain brought it about."""
        cluster = self.cluster
        for name, workload in cluster.workloads.items():
            workload.zonal_volumes, workload.zones = False, {}
            for pod in list(workload.pods.values()):
                if pod.phase == "Running" and not pod.ready:
                    cluster.delete_pod(pod)
            if workload.kind == "Job":
                cluster.annotate(name, {})
        self._account.clock.advance(30)
        for name, workload in cluster.workloads.items():
            homeless = sum(not pod.node for pod in workload.pods.values())
            if (surplus := homeless - len(cluster.record.displaced[name])) > 0:
                self._history.note(f"    owner: takes {surplus} replicas from {name}")
                cluster.scale(name, workload.replicas - surplus)

    def allow_a_single_zone(self) -> None:
        """A cut is rightly refused while two pods need a zone each."""
        if "apart" in self.cluster.workloads:
            self.cluster.scale("apart", min(1, self.cluster.workloads["apart"].replicas))
            self._account.clock.advance(10)

    def _add(self, name: str, replicas: int, budget=None, **options) -> None:
        toleration = {"key": TOLERATED.key, "operator": "Exists"}
        start = self._random.choice((1, 4, 12))
        workload = Workload(
            name, replicas, start_seconds=start, tolerations=(toleration,), **options
        )
        self._history.event(
            f"workload {name}", f"x{replicas}, starts in {start} s, budget {budget}"
        )
        self.cluster.add(workload, settle=False, **({"max_unavailable": budget} if budget else {}))

    def _has(self, kind: str, chance: float) -> bool:
        if happens := self._random.random() < chance:
            self._history.event(kind)
        return happens

    def _node_spec(self, event) -> NodeSpec | None:
        spec = self.new_node if self.is_new(event) else self._old_node
        return spec and replace(spec, cpu=spec.cpu * event.weight + _DAEMON_CPU)

    def _labels(self, instance_id: str) -> dict | None:
        node = self.cluster.nodes.get(instance_id)
        return node.labels if node and node.ready else None
