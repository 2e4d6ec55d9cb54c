"""All that a decision is made from: the journal, what was seen, and the user's options."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from fleetkeel.core.model.cluster import Budgets, Denial, Node, Pod, Pods, Workload
from fleetkeel.core.model.group import FailedLaunch, Group, Instance
from fleetkeel.core.model.journal import Entry, digest
from fleetkeel.core.moves.actions import Actions, Record
from fleetkeel.core.moves.options import Options
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules import readiness
from fleetkeel.core.rules.eviction import must_go
from fleetkeel.core.rules.readiness import Readiness, TargetHealth
from fleetkeel.core.rules.recovery import Baseline


@dataclass(frozen=True)
class Side:
    """A group as last read, and its journal entry."""

    group: Group
    entry: Entry

    @property
    def name(self) -> str:
        return self.group.name

    def record(self, **changes: Any) -> Actions:
        if changes.items() <= vars(self.entry).items():
            return []
        return [Record(self.name, replace(self.entry, **changes))]


@dataclass(frozen=True)
class Seen:
    """What one look showed, besides the groups."""

    now: float = 0.0
    health: TargetHealth = field(default_factory=dict)
    """Of the attachments of the destination, or of the source if there is none."""
    external_health: TargetHealth = field(default_factory=dict)
    """Of target groups that have the source's instances without being attached to it."""
    former_attachments: Collection[str] = ()
    """Those that blue lists though they have been deleted or detached."""
    failures: Sequence[FailedLaunch] = ()
    """The destination's, read only while it has no new instance."""
    alarms: Sequence[str] = ()
    """Those of the user's that are firing."""
    outdated: Collection[str] = frozenset()
    """In a roll, the instances to replace."""
    warming: Collection[str] = frozenset()

    nodes: Mapping[str, Node] | None = None
    """By instance ID. None if the move has no cluster."""
    cluster_time: float = 0.0
    pods: Pods | None = None
    """None until a phase has asked for them."""
    budgets: Budgets = field(default_factory=Budgets)
    replicas: Mapping[Workload, int] = field(default_factory=dict)
    """What their owners want, for the batch's workloads that have lost pods, where it is known."""


@dataclass(frozen=True)
class Moved:
    """A workload that an earlier batch has moved pods of."""

    baseline: Baseline
    """From before the first of those batches."""
    serving: frozenset[str] = frozenset()
    """The UIDs of the pods that were ready at the end of the last."""


@dataclass
class Memory:
    """What the engine remembers within one run. What must outlive a crash is in the marks."""

    batch: frozenset[str] = frozenset()
    terminated_at: dict[str, float] = field(default_factory=dict)
    terminates_singly: bool = False
    """AWS has refused a list of instances, which older endpoints may not know."""
    also_replace: frozenset[str] | None = None
    timers: dict[str, float] = field(default_factory=dict)
    denials: dict[str, Denial] = field(default_factory=dict)
    """The last answer to each pod's eviction, by UID."""
    evictions: int = 0
    first_pods: dict[Workload, frozenset[str]] = field(default_factory=dict)
    """The pods that each workload had when we first evicted one from this batch."""
    unreplaced: dict[Workload, tuple[frozenset[str], int]] = field(default_factory=dict)
    """The pods that a workload had, and how many we have evicted since it last made a new one."""
    busy_at: dict[Workload, float] = field(default_factory=dict)
    """When each of the batch's workloads was last seen with a pod on its way out."""
    ended_with_node: dict[Workload, Baseline] = field(default_factory=dict)
    """Workloads that can recover only once a node is gone: it died, or a pod came back to it."""
    evicted: dict[Workload, Baseline] = field(default_factory=dict)
    """The batch's baselines at its last eviction, in case the nodes that record them die."""
    moved: dict[Workload, Moved] = field(default_factory=dict)
    most_left: int = 0
    """The most capacity that this phase has had left to remove."""
    warnings: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class Move:
    blue: Side
    green: Side | None = None
    seen: Seen = field(default_factory=Seen)
    options: Options = field(default_factory=Options)
    memory: Memory = field(default_factory=Memory)

    @property
    def journal(self) -> Entry:
        """Blue's entry also describes the move as a whole."""
        return self.blue.entry

    @property
    def source(self) -> Side:
        """Gives up instances. A rollback whose green is gone takes no phase that needs it."""
        return self.green if self.journal.back and self.green else self.blue

    @property
    def destination(self) -> Side | None:
        """Receives the pods. In a roll it is the source's own up-to-date part."""
        if self.journal.is_in_place:
            return self.blue if self.journal.step in ("open", "canary", "empty") else None
        return self.blue if self.journal.back else self.green

    @property
    def is_cut(self) -> bool:
        """Whether a group gives up instances to its others: in a scale-in, or of a roll's surge."""
        return self.journal.is_in_place and not self.destination

    @property
    def goal(self) -> int:
        """The capacity that the destination must have in the end."""
        return self.journal.target + (0 if self.journal.back else self.journal.base)

    @cached_property
    def old(self) -> list[Instance]:
        """The source's instances, or in a roll those that are out of date."""
        staying, is_roll = self.source.group.staying, self.destination is self.source
        return [each for each in staying if not is_roll or each.id in self.seen.outdated]

    @cached_property
    def new(self) -> list[Instance]:
        staying = self.destination.group.staying if self.destination else ()
        return [each for each in staying if each.id not in self.seen.outdated]

    @cached_property
    def batch(self) -> list[Instance]:
        return [each for each in self.old if each.id in self.memory.batch]

    @cached_property
    def readiness(self) -> Readiness:
        """Of the new instances."""
        group = (self.destination or self.source).group
        warm = tuple(each for each in self.new if each.id not in self.seen.warming)
        seen, local = self.seen, list(filter(self.has_local_health, self.seen.health))
        return readiness.assess(
            replace(group, instances=warm), seen.health, seen.nodes, local=local
        )

    def has_local_health(self, target_group: str) -> bool:
        return digest(target_group) in self.journal.local

    def nodes(self, instances: Iterable[Instance]) -> list[Node]:
        """The nodes of those that have joined the cluster."""
        nodes = self.seen.nodes or {}
        return [nodes[each.id] for each in instances if each.id in nodes]

    def pods_on(self, instances: Iterable[Instance]) -> list[Pod]:
        """Those that their nodes must wait for."""
        pods, now = self.seen.pods, self.seen.cluster_time
        found = (pod for node in self.nodes(instances) if pods for pod in pods.movable_on(node))
        return [pod for pod in found if must_go(pod, now)]

    def pods_of(self, workload: Workload) -> Sequence[Pod]:
        return self.seen.pods.by_workload.get(workload, ()) if self.seen.pods else ()

    def warn(self, *problems: Problem) -> Actions:
        return [each for each in problems if each not in self.memory.warnings]
