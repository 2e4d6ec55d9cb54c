"""Small moves for the gate to judge. Each starts as one to which no rule objects.

The source has the instances old-0, which is the batch, and old-1. The destination has new-0 and
new-1. A node has its instance's name, and room for ten pods. The workload web has four replicas.
An earlier batch has shown that its namespace admits new pods.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from fleetkeel.core.model import baseline, marks
from fleetkeel.core.model.baseline import Baseline
from fleetkeel.core.model.claims import Claim, Debt
from fleetkeel.core.model.cluster import (
    PLACEHOLDERS,
    Budget,
    Controller,
    Disowned,
    Node,
    NodePatch,
    Pod,
    Requirement,
    Workload,
)
from fleetkeel.core.model.cluster_view import Budgets, ClusterView, Pods
from fleetkeel.core.model.group import Group, Instance
from fleetkeel.core.model.journal import JournalEntry, digest
from fleetkeel.core.model.supply import NodePool
from fleetkeel.core.moves.acts import (
    Cordon,
    Detach,
    Dismiss,
    Disown,
    Evict,
    Exclude,
    Finish,
    Grow,
    PassCanary,
    Recall,
    Reserve,
    ResumeScaleIn,
    Shrink,
    Terminate,
)
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.kinds import node_pool
from fleetkeel.core.moves.move import Memory, Move, Moved
from fleetkeel.core.moves.options import Options
from fleetkeel.core.moves.snapshot import PodTargets, Snapshot

NOW = 10_000.0
DRAIN_BEGAN = NOW - 100
TARGET_GROUP = "arn:web"
WEB = Workload("shop", "Deployment", "web")
API = Workload("shop", "Deployment", "api")

_MOVED = {Workload("shop", "Deployment", "earlier"): Moved(Baseline(1, 1, 0))}

OPENING = (Reserve, Cordon)
DISPLACING = (Evict, Disown)
DRAIN = (*DISPLACING, Exclude, Terminate)
TAKING = (*OPENING, *DRAIN, Shrink)
_AFTER_THE_DRAIN = (Terminate, Shrink, ResumeScaleIn, Detach, Finish)


def cpus(number):
    return (("cpu", number * 1000),)


def group(name, *instance_ids):
    sizes = {"min_size": 0, "desired_capacity": len(instance_ids), "max_size": 4}
    arguments = {"name": name, "availability_zones": ["zone-a"], **sizes}
    return Group(arguments, tuple(Instance(each, "InService") for each in instance_ids))


@dataclass(frozen=True)
class Scene:
    """A move that is about to ask for acts of one kind. Each method returns a changed copy."""

    kind: type
    source: Group
    destination: Group | None
    journal: JournalEntry
    nodes: dict[str, Node] | None = field(default_factory=dict)
    pods: tuple[Pod, ...] = ()
    budgets: tuple[Budget, ...] = ()
    cluster_age: float = 0
    snapshot: Snapshot = field(default_factory=lambda: Snapshot(NOW, groups_read_at=NOW))
    options: Options = field(default_factory=Options)
    memory: Memory = field(default_factory=lambda: Memory(frozenset({"old-0"}), moved=dict(_MOVED)))
    is_forced: bool = False

    def but(self, **changes):
        return replace(self, **changes)

    def seeing(self, **changes):
        return self.but(snapshot=replace(self.snapshot, **changes))

    def remembering(self, **changes):
        return self.but(memory=replace(self.memory, **changes))

    def with_journal(self, **changes):
        return self.but(journal=replace(self.journal, **changes))

    def with_options(self, **changes):
        return self.but(options=replace(self.options, **changes))

    def with_source(self, **arguments):
        arguments = {**self.source.arguments, **arguments}
        return self.but(source=replace(self.source, arguments=arguments))

    def with_old_instance(self, instance_id, **changes):
        instances = tuple(
            replace(each, **changes) if each.id == instance_id else each
            for each in self.source.instances
        )
        return self.but(source=replace(self.source, instances=instances))

    def with_node(self, name, **changes):
        node = self.nodes.get(name, Node(name, name, allocatable=dict(cpus(10))))
        return self.but(nodes={**self.nodes, name: replace(node, **changes)})

    def running(self, workload, *nodes, **traits):
        """One pod on each of the nodes, numbered from 0, in place of those that it had."""
        names = [f"{workload.name}-{number}" for number in range(len(nodes))]
        traits = {"labels": {"app": workload.name}, "requests": cpus(1), **traits}
        pods = [
            Pod(name, name, node, workload, **traits)
            for name, node in zip(names, nodes, strict=True)
        ]
        others = [pod for pod in self.pods if pod.workload != workload]
        return self.but(pods=(*others, *pods))

    def with_pod(self, name, **changes):
        assert name in {pod.name for pod in self.pods}
        pods = (replace(pod, **changes) if pod.name == name else pod for pod in self.pods)
        return self.but(pods=tuple(pods))

    def with_replacement(self, name, **changes):
        """The pod was made after the drain began."""
        return self.with_pod(name, created_at=DRAIN_BEGAN + 1, **changes)

    def with_budget(self, workload, allowed, name="budget"):
        selector = (Requirement("app", "In", (workload.name,)),)
        replicas = sum(pod.workload == workload for pod in self.pods)
        budget = Budget(workload.namespace, name, selector, allowed, replicas, replicas)
        return self.but(budgets=(*self.budgets, budget))

    def with_targets(self, states, *, external=False, had=None, decided_by=None):
        """`decided_by` is the workload whose nodes alone pass the health check."""
        key = digest(TARGET_GROUP)
        scene = self.with_journal(
            targets={} if had is None else {key: had},
            local={key: [digest(str(decided_by))]} if decided_by else {},
        )
        health = {TARGET_GROUP: states}
        return scene.seeing(external_health=health) if external else scene.seeing(health=health)

    def with_controller(self, workload, **settings):
        return self.seeing(
            controllers={**self.snapshot.controllers, workload: Controller(**settings)}
        )

    def with_pod_targets(self, workload, age=0, **states):
        """Each of its pods is a healthy target, but for those given, as in `web_0="initial"`."""
        pods = (pod for pod in self.pods if pod.workload == workload)
        by_uid = {pod.uid: states.get(pod.name.replace("-", "_"), "healthy") for pod in pods}
        return self.seeing(pod_targets={workload: [PodTargets(TARGET_GROUP, by_uid, NOW - age)]})

    def with_claim(self, name, going, batch=(), age=0):
        claims = self.snapshot.claims
        claim = Claim(NOW - age, frozenset(going), frozenset(batch))
        return self.seeing(claims=replace(claims, moves={**claims.moves, name: claim}))

    def with_debts(self, debts):
        claims = self.snapshot.claims
        return self.seeing(claims=replace(claims, debts={**claims.debts, **debts}))

    def owing(self, workload, replicas, by="blue", claimed=None, targets=0):
        """All of its replicas were ready when the drain began."""
        before = Baseline(replicas, replicas, DRAIN_BEGAN)
        had = {digest(TARGET_GROUP): targets} if targets else {}
        return self.with_debts({workload: Debt(before, (by,), claimed or {}, had)})

    @property
    def move(self):
        blue, green = self.source, self.destination
        if self.journal.rolling_back:
            blue, green = green, blue
        return Move(
            Side(blue, self.journal),
            Side(green, JournalEntry("green")) if green else None,
            replace(self.snapshot, cluster=self._cluster()),
            self.options,
            self.memory,
        )

    def _cluster(self):
        if self.nodes is None:
            return None
        by_node, by_workload = defaultdict(list), defaultdict(list)
        for pod in self.pods:
            by_node[pod.node].append(pod)
            by_workload[pod.workload].append(pod)
        unready = {pod.workload for pod in self.pods if not pod.ready and not pod.is_stopping}
        pods = Pods(
            dict(by_node), dict(by_workload), unready, [pod for pod in self.pods if pod.disowned]
        )
        return ClusterView(self.nodes, pods, Budgets(self.budgets), NOW, self.cluster_age)

    @property
    def acts(self):
        """As a move would ask for them. Pods come in the order in which they were added."""
        name, going = self.source.name, self.source.staying
        batch = [each for each in going if each.id in self.memory.batch]
        nodes = [node for key, node in (self.nodes or {}).items() if key in self.memory.batch]
        pods = [p for p in self.pods if p.node in self.memory.batch and not p.is_stopping]
        return {
            Grow: [Grow()],
            PassCanary: [PassCanary()],
            Reserve: [Reserve(going, batch)],
            Cordon: [Cordon(going, batch)],
            Evict: [Evict(pod, self.is_forced) for pod in pods if not pod.is_node_bound],
            Disown: [Disown(pod, self.is_forced) for pod in pods if not pod.is_node_bound],
            Dismiss: [Dismiss(pod) for pod in pods if pod.disowned],
            Recall: [Recall(pod) for pod in self.pods if pod.node == "new-1"],
            Exclude: [Exclude(node, NodePatch(node)) for node in nodes],
            Terminate: [Terminate(name, [each.id for each in batch])],
            Shrink: [Shrink(name, 0, 0, 0)],
            ResumeScaleIn: [ResumeScaleIn(name, ["Terminate"])],
            Detach: [Detach(name, [TARGET_GROUP])],
            Finish: [Finish(self.journal.target if self.destination else 0)],
        }[self.kind]


def shift(kind):
    """From blue to green, at the moment for that kind of act. Only a rollback detaches."""
    is_back = kind is Detach
    source, destination = ("green", "blue") if is_back else ("blue", "green")
    scene = Scene(
        kind,
        group(source, "old-0", "old-1"),
        group(destination, "new-0", "new-1"),
        JournalEntry("blue", step="empty", target=2, rolling_back=is_back),
    )
    return _at_the_moment_for(kind, scene)


def cut(kind):
    """Blue goes from two instances to one. The new nodes are just the rest of the cluster."""
    journal = JournalEntry("blue", kind="scale_in", step="trim", target=1)
    scene = _at_the_moment_for(kind, Scene(kind, group("blue", "old-0", "old-1"), None, journal))
    return scene.with_node("old-1", cordoned=False)


def to_a_node_pool(kind):
    """Blue is emptied. The new nodes are the NodePool's, and web-0 has a placeholder on one."""
    journal = JournalEntry("blue", kind="drain", peer="nodepool:general", step="empty", target=2)
    scene = _at_the_moment_for(kind, Scene(kind, group("blue", "old-0", "old-1"), None, journal))
    labels = {marks.NODE_POOL: "general"}
    scene = scene.with_node("new-0", labels=labels).with_node("new-1", labels=labels)
    supply = node_pool.supply(NodePool("general", Node("", "", labels=labels)))
    marked = {marks.PLACEHOLDER: digest("blue"), marks.STANDS_FOR: "web-0"}
    return scene.running(PLACEHOLDERS, "new-1", labels=marked, is_node_bound=True).seeing(
        supply=supply
    )


def _at_the_moment_for(kind, scene):
    for name in ("old-0", "old-1", "new-0", "new-1"):
        scene = scene.with_node(name)
    scene = scene.running(WEB, "old-0", "new-0", "new-0", "new-1")
    if kind in (Grow, PassCanary, *OPENING):
        return scene
    scene = scene.with_claim("blue", going=["old-0", "old-1"], batch=["old-0"])
    scene = scene.with_node("old-0", cordoned=True).with_node("old-1", cordoned=True)
    if kind is Disown:
        return scene.with_controller(WEB, surges=True).with_controller(API, surges=True)
    if kind is Dismiss:
        return _overlapping(scene)
    if kind is Recall:
        return scene.owing(WEB, 4).with_replacement("web-3", ready=False)
    return _drained(kind, scene) if kind in _AFTER_THE_DRAIN else scene


def _overlapping(scene):
    """Web-0 has been disowned, and web-4 is ready in its place."""
    scene = scene.running(WEB, "old-0", "new-0", "new-0", "new-1", "new-1").owing(WEB, 4)
    scene = scene.with_pod("web-0", disowned=Disowned("web", "abc", ready=4))
    return scene.with_replacement("web-4").with_controller(WEB, replicas=4)


def _drained(kind, scene):
    """Web-0 is ready again on new-0."""
    scene = scene.owing(WEB, 4).with_replacement("web-0", node="new-0")
    if kind is Finish:
        left = () if scene.destination else ("old-1",)
        return scene.but(source=group(scene.source.name, *left))
    note = {marks.DRAINING: baseline.encode({WEB: Baseline(4, 4, DRAIN_BEGAN)})}
    return scene.with_node("old-0", labels={marks.EXCLUDED: marks.OURS}, annotations=note)
