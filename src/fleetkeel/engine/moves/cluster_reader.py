"""The cluster's part of a snapshot: its watched view, the moves' claims, and what owners want."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from fleetkeel.core.model import claims
from fleetkeel.core.model.claims import Claims
from fleetkeel.core.model.cluster import Workload
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.rules.eviction import must_go
from fleetkeel.kube.cluster import Cluster

# A controller gets this long to recreate a pod before we spend a call on asking it.
ASK_OWNER_SECONDS = 3
# A Job has no scale to ask for. One that wants a pod back creates it within moments.
JOB_SECONDS = 20


def read_claims(cluster: Cluster) -> Claims:
    return claims.decode(*cluster.read_claims())


class ClusterReader:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._short_since: dict[Workload, float] = {}
        self._has_read = False

    def read(self, move: Move, now: Callable[[], float]) -> Snapshot:
        view = self.cluster.view()
        snapshot = replace(move.snapshot, cluster=view, now=now())
        move = replace(move, snapshot=replace(snapshot, claims=read_claims(self.cluster)))
        return replace(move.snapshot, replicas=self._replicas(move))

    def _replicas(self, move: Move) -> dict[Workload, int]:
        """Pods that stay away may have been scaled away, which only their owner can say."""
        now, known = move.snapshot.now, self._short_since
        self._short_since = {each: known.get(each, now) for each in _short_of_pods(move)}
        waited = {each: now - since for each, since in self._short_since.items()}
        jobs = {w: 0 for w, seconds in waited.items() if w.kind == "Job" and seconds >= JOB_SECONDS}
        # A move's first look may be its only one, as for `status`, so it cannot wait to ask.
        least = ASK_OWNER_SECONDS if self._has_read else 0
        self._has_read = True
        asked = sorted(w for w, seconds in waited.items() if w.kind != "Job" and seconds >= least)
        answers = zip(asked, self.cluster.each(self.cluster.replicas, asked), strict=True)
        return jobs | {workload: count for workload, count in answers if count is not None}


def _short_of_pods(move: Move) -> Iterable[Workload]:
    """Some controllers create a pod only once the one that a drain evicted has stopped."""
    cordoned: set[str] | None = None
    for workload, before in move.ledger.baselines.items():
        pods = move.pods_of(workload)
        if sum(not pod.is_stopping for pod in pods) >= before.replicas:
            continue
        if cordoned is None:
            cordoned = {node.name for node in (move.snapshot.nodes or {}).values() if node.cordoned}
        now = move.snapshot.cluster_time
        if not any(p.is_stopping and p.node in cordoned and must_go(p, now) for p in pods):
            yield workload
