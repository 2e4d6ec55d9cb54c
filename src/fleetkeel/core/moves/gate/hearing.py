"""What a rule is asked about."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from fleetkeel.core.model.claims import Claims
from fleetkeel.core.model.cluster import Budget, Workload
from fleetkeel.core.model.group import Instance
from fleetkeel.core.moves import claiming, ledger, local_health
from fleetkeel.core.moves.actions import Act
from fleetkeel.core.moves.acts import Displace, Exclude, Opening, Shrink, Terminate
from fleetkeel.core.moves.move import Move


@dataclass
class Hearing:
    """One call of the gate: the move, and the evictions that it has admitted so far."""

    move: Move
    evictions: int = 0
    ready_pods: Counter[Workload | Budget] = field(default_factory=Counter)
    """How many of the evicted pods were ready, for each workload and each budget."""
    new_debts: set[Workload] = field(default_factory=set)
    namespaces: set[str] = field(default_factory=set)

    def admit(self, act: Act) -> None:
        if not isinstance(act, Displace):
            return
        self.evictions += 1
        self.namespaces.add(act.pod.namespace)
        if act.pod.workload not in self.claims.debts:
            self.new_debts.add(act.pod.workload)
        if act.pod.ready:
            is_counted = act.pod.uid in self.move.ledger.claimed_pods
            self.ready_pods.update(self.move.snapshot.budgets.of(act.pod))
            self.ready_pods[act.pod.workload] += not is_counted

    def leaving(self, act: Act) -> Sequence[Instance]:
        """The instances whose work the act begins or goes on to take away."""
        if isinstance(act, Opening):
            return act.batch
        if isinstance(act, Shrink):
            return next(side.group.staying for side in self.move.sides if side.name == act.group)
        return self.move.batch if isinstance(act, Displace | Exclude | Terminate) else ()

    # What many pods' rules share is worked out once.

    @cached_property
    def claims(self) -> Claims:
        return claiming.with_room_for_debts(self.move)

    @cached_property
    def claimed_pods(self) -> int:
        return len(ledger.claimed_pods(self.move.snapshot))

    @cached_property
    def unreplaced(self) -> Callable[[Workload], int]:
        return cache(partial(claiming.unreplaced, self.move))

    @cached_property
    def lagging(self) -> dict[Workload, str]:
        return local_health.lagging(self.move)

    @cached_property
    def may_decide_health(self) -> Callable[[Workload], list[str]]:
        """The target groups in which a workload may be what makes a node healthy."""
        return cache(partial(local_health.may_decide, self.move, local_health.passing(self.move)))

    @cached_property
    def busy_nodes(self) -> set[str]:
        pods, own = self.move.batch_pods, self.move.snapshot.own_pod
        return {pod.node for pod in pods if not pod.critical and pod.name != own}

    @cached_property
    def is_recovering(self) -> bool:
        return any(state.down for state in self.move.owed.values())

    @cached_property
    def namespaces_missing_pods(self) -> set[str]:
        return {each.namespace for each, state in self.move.owed.items() if state.is_missing_pods}

    @cached_property
    def namespaces_admitting_pods(self) -> set[str]:
        """Those in which a pod has been created since the drain began."""
        move = self.move
        return {workload.namespace for workload in move.memory.moved} | {
            workload.namespace
            for workload, before in move.ledger.baselines.items()
            if move.snapshot.pods.of(workload).last_created_at >= before.at
        }

    @cached_property
    def is_stopping_pods(self) -> bool:
        return any(pod.is_stopping for pod in self.move.batch_pods)

    @cached_property
    def new_nodes_run_pods(self) -> bool:
        pods = self.move.snapshot.pods
        return any(pod.ready for node in self.move.new_nodes for pod in pods.movable_on(node))
