"""All that a decision is made from: the intent, the snapshot, the ledger and the user's options."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from fleetkeel.core.model import baseline
from fleetkeel.core.model.baseline import Baseline
from fleetkeel.core.model.cluster import Denial, Node, Pod, Workload
from fleetkeel.core.model.group import Instance, capacity
from fleetkeel.core.model.journal import JournalEntry, digest
from fleetkeel.core.model.supply import Supply
from fleetkeel.core.moves import daemons, intent, ledger, topology
from fleetkeel.core.moves.actions import Actions
from fleetkeel.core.moves.intent import Intent, Side
from fleetkeel.core.moves.ledger import Ledger
from fleetkeel.core.moves.options import Options
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules import readiness, recovery
from fleetkeel.core.rules.eviction import must_go
from fleetkeel.core.rules.readiness import Readiness
from fleetkeel.core.rules.recovery import HEALTH_SECONDS, Recovery, Targets


@dataclass(frozen=True)
class Moved:
    """A workload that an earlier batch has moved pods of."""

    baseline: Baseline
    """From before the first of those batches."""
    serving: frozenset[str] = frozenset()
    """The UIDs of the pods that were ready at the end of the last."""


@dataclass
class Memory:
    """What this run has done and been told. What must outlive a crash is in the ledger."""

    batch: frozenset[str] = frozenset()
    terminated_at: dict[str, float] = field(default_factory=dict)
    terminates_singly: bool = False
    """AWS has refused a list of instances, which older endpoints may not know."""
    also_replace: frozenset[str] | None = None
    timers: dict[str, float] = field(default_factory=dict)
    evicted: set[str] = field(default_factory=set)
    disowned: dict[str, tuple[Pod, float]] = field(default_factory=dict)
    """By UID, each pod as it was before, and when we asked."""
    settled: set[str] = field(default_factory=set)
    """The UIDs of the disowned pods that we have dismissed or readopted."""
    removed_placeholders: set[str] = field(default_factory=set)
    down_since: dict[Workload, float] = field(default_factory=dict)
    """When we evicted a workload's only ready pod, by the API server's clock."""
    denials: dict[str, Denial] = field(default_factory=dict)
    """The last answer to each pod's eviction, by UID."""
    first_pods: dict[Workload, frozenset[str]] = field(default_factory=dict)
    """The pods that each workload had when we first evicted one from this batch."""
    moved: dict[Workload, Moved] = field(default_factory=dict)
    most_left: int = 0
    """The most capacity that this phase has had left to remove."""
    warnings: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class Move:
    blue: Side
    green: Side | None = None
    snapshot: Snapshot = field(default_factory=Snapshot)
    options: Options = field(default_factory=Options)
    memory: Memory = field(default_factory=Memory)

    def told(self, **answers: Any) -> "Move":
        """With what controllers have said of their workloads, which leaves the ledger as it is."""
        told = replace(self, snapshot=replace(self.snapshot, **answers))
        if "ledger" in vars(self):
            vars(told)["ledger"] = self.ledger
        return told

    @property
    def journal(self) -> JournalEntry:
        """Blue's entry also describes the move as a whole."""
        return self.blue.entry

    @property
    def sides(self) -> list[Side]:
        return [self.blue, self.green] if self.green else [self.blue]

    @cached_property
    def intent(self) -> Intent:
        return intent.of(self.blue, self.green)

    @cached_property
    def ledger(self) -> Ledger:
        return ledger.read(self.snapshot, self.blue.name, self.own_nodes, self.memory.evicted)

    @property
    def source(self) -> Side:
        return self.intent.source

    @property
    def destination(self) -> Side | None:
        return self.intent.destination

    @property
    def supply(self) -> Supply | None:
        return self.snapshot.supply

    @property
    def brings_nodes(self) -> bool:
        return bool(self.destination or self.supply)

    @property
    def is_gradual(self) -> bool:
        """Whether it makes room batch by batch, rather than all at once."""
        return bool(self.supply or (self.destination and self.options.surge))

    @property
    def goal(self) -> int:
        return self.intent.goal

    @cached_property
    def old(self) -> list[Instance]:
        """The source's instances, or in a roll those that are out of date."""
        staying, outdated = self.source.group.staying, self.snapshot.outdated
        return [each for each in staying if not self.intent.is_roll or each.id in outdated]

    @cached_property
    def new(self) -> list[Instance]:
        staying = self.destination.group.staying if self.destination else ()
        return [each for each in staying if each.id not in self.snapshot.outdated]

    @cached_property
    def new_nodes(self) -> list[Node]:
        if not self.supply:
            return self.nodes(self.new)
        return list(filter(self.supply.owns, (self.snapshot.nodes or {}).values()))

    @cached_property
    def batch(self) -> list[Instance]:
        return [each for each in self.old if each.id in self.memory.batch]

    @property
    def has_reserved_batch(self) -> bool:
        claim = self.ledger.claim
        return not self.snapshot.cluster or (claim is not None and self.memory.batch <= claim.batch)

    @cached_property
    def readiness(self) -> Readiness:
        """Of the new instances, or of all that a cut group has."""
        seen, group = self.snapshot, (self.destination or self.source).group
        instances = self.old if self.intent.is_cut else self.new
        warm = tuple(each for each in instances if each.id not in seen.warming)
        local = list(filter(self.has_local_health, seen.health))
        state = readiness.assess(
            replace(group, instances=warm), seen.health, seen.nodes, local=local
        )
        unready = {each.node.instance_id for each in self.lacking_daemons}
        serving = [each for each in state.serving if each.id not in unready]
        return replace(state, serving=serving, daemons=daemons.explain(self.lacking_daemons))

    @cached_property
    def lacking_daemons(self) -> list[daemons.Lack]:
        return list(daemons.lacking(self.snapshot, self.nodes(self.old), self.new_nodes))

    def has_local_health(self, target_group: str) -> bool:
        return digest(target_group) in self.journal.local

    def nodes(self, instances: Iterable[Instance]) -> list[Node]:
        """The nodes of those that have joined the cluster."""
        nodes = self.snapshot.nodes or {}
        return [nodes[each.id] for each in instances if each.id in nodes]

    @cached_property
    def own_nodes(self) -> list[Node]:
        return self.nodes(each for side in self.sides for each in side.group.staying)

    def pods_on(self, instances: Iterable[Instance]) -> list[Pod]:
        """Those that their nodes must wait for."""
        pods, now = self.snapshot.pods, self.snapshot.cluster_time
        found = (pod for node in self.nodes(instances) for pod in pods.movable_on(node))
        return [pod for pod in found if must_go(pod, now)]

    def pinned_on(self, instances: Iterable[Instance]) -> list[Pod]:
        """Those that end with their node because they name it, though they are no DaemonSet's."""
        by_node = self.snapshot.pods.by_node
        found = (pod for node in self.nodes(instances) for pod in by_node.get(node.name, ()))
        return [
            pod
            for pod in found
            if pod.is_node_bound and pod.topology.is_pinned and not pod.is_daemon
        ]

    def pods_of(self, workload: Workload) -> Sequence[Pod]:
        return self.snapshot.pods.by_workload.get(workload, ())

    def has_returned(self, pod: Pod) -> bool:
        """Whether it tolerates the cordon, and replaced a pod that we took from the batch."""
        is_new = pod.uid not in self.memory.first_pods.get(pod.workload, (pod.uid,))
        return is_new and pod.tolerates_cordon and not pod.is_stopping

    def is_overdue(self, pod: Pod) -> bool:
        """Whether it has been blocked for as long as the user allows."""
        limit, since = self.options.consent.force_after_seconds, self.memory.timers.get(pod.uid)
        return limit is not None and since is not None and self.snapshot.now - since >= limit

    @cached_property
    def returned_pods(self) -> list[Pod]:
        """Those that end with their node. One that must not be lost does so only if forced."""
        disowned = {pod.workload for pod, _ in self.memory.disowned.values()}
        return [
            pod
            for pod in filter(self.has_returned, self.pods_on(self.batch))
            if self.is_overdue(pod)
            or not (self.snapshot.budgets.of(pod) or pod.workload in disowned)
        ]

    @cached_property
    def batch_pods(self) -> list[Pod]:
        """Those that must leave the batch before it is terminated."""
        returned = {pod.uid for pod in self.returned_pods}
        return [pod for pod in self.pods_on(self.batch) if pod.uid not in returned]

    @cached_property
    def batch_workloads(self) -> set[Workload]:
        """Those that the batch runs, or ran when its drain began."""
        pods = filter(recovery.is_recreated, self.pods_on(self.batch))
        running = {pod.workload for pod in pods if not self.snapshot.is_at_work(pod)}
        return {*running, *baseline.recorded_on(self.nodes(self.batch))}

    @cached_property
    def owed(self) -> Mapping[Workload, Recovery]:
        """How each workload stands that this move takes pods from, whoever else does too."""
        return {each: self.recovery(each) for each in self.batch_workloads | self.ledger.ours}

    def recovery(self, workload: Workload) -> Recovery:
        if workload not in self._recoveries:
            self._recoveries[workload] = self._assess(workload)
        return self._recoveries[workload]

    @cached_property
    def _recoveries(self) -> dict[Workload, Recovery]:
        return {}

    @cached_property
    def going_second(self) -> dict[str, bool]:
        """What `overlap.goes_second` has answered, by UID. Several rules ask it of every pod."""
        return {}

    @cached_property
    def turns(self) -> dict[str, int]:
        """What `holds.turn` has answered, by instance ID."""
        return {}

    def _assess(self, workload: Workload) -> Recovery:
        snapshot, claimed, ending = self.snapshot, self.ledger.claimed_pods, self._ending
        census, before = snapshot.pods.of(workload), self.ledger.baselines.get(workload)
        pods = census.pods
        before = before or recovery.baseline(pods, snapshot.cluster_time)
        is_untouched = claimed.isdisjoint(census.uids) and ending.isdisjoint(census.hosts)
        is_whole = census.ready_replicas == len(pods) >= before.replicas
        if is_untouched and is_whole and not snapshot.targets_of(workload):
            return recovery.at_rest(before, census)
        live = [p for p in census.replicas if p.uid not in claimed and p.node not in ending]
        state = recovery.assess(before, live, snapshot.replicas.get(workload))
        refused = [pod for pod in state.unready if pod.unschedulable]
        return replace(
            state,
            targets=self._targets(workload, state, live),
            awaiting_pods=[pod for pod in refused if topology.awaits_a_pod(pod, pods)],
            awaiting_nodes=[pod for pod in refused if self._awaits_a_termination(pod, state)],
            disowned=[pod for pod in pods if pod.disowned and pod.is_serving],
            refusal=snapshot.refusals.get(workload, ""),
        )

    def _awaits_a_termination(self, pod: Pod, state: Recovery) -> bool:
        group, budgets = self.source.group, self.snapshot.budgets.of(pod)
        spare = min((each.allowed for each in budgets), default=state.allowance - state.down)
        going = {each.id for each in group.instances} | self.ledger.going_elsewhere
        if topology.awaits_a_node(self.snapshot, pod, going, max(0, spare)):
            return True
        has_more_to_launch = self.options.surge is not None and capacity(self.new) < self.goal
        if not (self.destination and (self.intent.is_roll or has_more_to_launch)):
            return False
        vacated = topology.vacated(self.destination.group, self.batch)
        return topology.awaits_its_zone(self.snapshot, pod, self.nodes(vacated))

    def _targets(self, workload: Workload, state: Recovery, live: Sequence[Pod]) -> list[Targets]:
        """Each target group is owed what it had, less the pods that have been scaled away."""
        debt, found = self.snapshot.claims.debts.get(workload), []
        long_ago = self.snapshot.cluster_time - HEALTH_SECONDS
        for targets in self.snapshot.targets_of(workload):
            ready = [(pod, targets.states.get(pod.uid, "unused")) for pod in live if pod.ready]
            states = Counter(each for _, each in ready)
            had = debt.targets.get(digest(targets.arn), 0) if debt else 0
            registered = states["healthy"] + states["initial"]
            owed = min(max(had - state.scaled_away, registered), state.needed)
            # Or else a pod that was about to be registered anyway would pass for a replacement.
            due = sum(each == "unused" and pod.ready_since > long_ago for pod, each in ready)
            needed = min(max(owed, registered + due), state.needed)
            found.append(Targets(targets.arn, states["healthy"], needed, owed))
        return found

    @cached_property
    def _ending(self) -> set[str]:
        """Pods go on looking ready for a while on a node that is being terminated."""
        return {node.name for node in self.nodes(self.source.group.leaving)}

    def warn(self, *problems: Problem) -> Actions:
        return [each for each in problems if each not in self.memory.warnings]
