"""The cluster's part of a snapshot: its watched view, the moves' claims, and what owners want."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from fleetkeel.core.model import claims
from fleetkeel.core.model.claims import Claims
from fleetkeel.core.model.cluster import Controller, Workload
from fleetkeel.core.model.group import Instance
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.model.supply import NODE_POOL_PREFIX, Supply
from fleetkeel.core.moves import overlap
from fleetkeel.core.moves.kinds import node_pool, rest_of_cluster
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.snapshot import STALE_SECONDS
from fleetkeel.core.rules.eviction import must_go
from fleetkeel.engine.moves import own_pod
from fleetkeel.kube.cluster import Cluster

# A controller gets this long to recreate a pod before we spend a call on asking it.
ASK_OWNER_SECONDS = 3


def read_claims(cluster: Cluster) -> Claims:
    return claims.decode(*cluster.read_claims())


class ClusterReader:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._short_since: dict[Workload, float] = {}
        self._controllers: dict[Workload, tuple[Controller, float]] = {}
        self._has_read = False
        self._node_pool: Supply | None = None

    def read(self, move: Move, now: Callable[[], float]) -> Move:
        view = self.cluster.view()
        snapshot = replace(move.snapshot, cluster=view, now=now(), own_pod=own_pod.name())
        snapshot = replace(snapshot, supply=self._supply(move.journal))
        move = replace(move, snapshot=replace(snapshot, claims=read_claims(self.cluster)))
        short = self._long_short_of_pods(move)
        answers = zip(short, self.cluster.each(self.cluster.replicas, short), strict=True)
        replicas = {workload: count for workload, count in answers if count is not None}
        return move.told(
            replicas=replicas,
            refusals=self._refusals(move, short, replicas),
            controllers=self.controllers(move, move.batch),
        )

    def _supply(self, entry: JournalEntry) -> Supply | None:
        # What is left to undo must not depend on a NodePool that may have been deleted.
        if entry.kind != "drain" or entry.rolling_back or entry.has_reached("finish"):
            return None
        if not entry.peer:
            return rest_of_cluster.SUPPLY if entry.autoscaled else None
        if not self._node_pool:
            pool = self.cluster.node_pool(entry.peer.removeprefix(NODE_POOL_PREFIX))
            self._node_pool = node_pool.supply(pool)
        return self._node_pool

    def controllers(self, move: Move, going: Sequence[Instance]) -> dict[Workload, Controller]:
        """Each costs a call, so only those are read that decide how a pod is to be moved."""
        move, now = move.told(controllers={}), move.snapshot.now
        wanted = {
            *(
                p.workload
                for p in move.pods_on(going)
                if p.finishes or overlap.goes_second(move, p)
            ),
            *(pod.workload for pod in overlap.disowned_here(move)),
            *(lack.daemon_set for lack in move.lacking_daemons),
        }
        known = self._controllers = {
            workload: (controller, read_at)
            for workload, (controller, read_at) in self._controllers.items()
            if now < read_at + STALE_SECONDS
        }
        due = sorted(wanted - known.keys())
        for workload, each in zip(
            due, self.cluster.each(self.cluster.controller, due), strict=True
        ):
            known[workload] = each, now
        return {workload: controller for workload, (controller, _) in known.items()}

    def _long_short_of_pods(self, move: Move) -> list[Workload]:
        """Pods that stay away may have been scaled away, which only their owner can say."""
        now, known = move.snapshot.now, self._short_since
        self._short_since = {each: known.get(each, now) for each in _short_of_pods(move)}
        # A move's first look may be its only one, as for `status`, so it cannot wait to ask.
        least = ASK_OWNER_SECONDS if self._has_read else 0
        self._has_read = True
        return sorted(each for each, since in self._short_since.items() if now - since >= least)

    def _refusals(
        self, move: Move, short: Sequence[Workload], replicas: Mapping[Workload, int]
    ) -> dict[Workload, str]:
        def refusal(workload: Workload) -> str:
            return self.cluster.refusal(workload, since=move.ledger.baselines[workload].at)

        unmet = [each for each in short if _replicas(move, each) < replicas.get(each, math.inf)]
        return dict(zip(unmet, self.cluster.each(refusal, unmet), strict=True))


def _replicas(move: Move, workload: Workload) -> int:
    return len(move.snapshot.pods.of(workload).replicas)


def _short_of_pods(move: Move) -> Iterable[Workload]:
    """Some controllers create a pod only once the one that a drain evicted has stopped."""
    cordoned: set[str] | None = None
    for workload, before in move.ledger.baselines.items():
        if _replicas(move, workload) >= before.replicas:
            continue
        if cordoned is None:
            cordoned = {node.name for node in (move.snapshot.nodes or {}).values() if node.cordoned}
        pods, now = move.pods_of(workload), move.snapshot.cluster_time
        if not any(p.is_stopping and p.node in cordoned and must_go(p, now) for p in pods):
            yield workload
