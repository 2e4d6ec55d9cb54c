"""What the cluster is owed by all moves together, and what the running ones have claimed."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

from fleetkeel.core.model import baseline
from fleetkeel.core.model.baseline import Baseline
from fleetkeel.core.model.claims import EVICTION_SECONDS, LAPSE_SECONDS, Claim
from fleetkeel.core.model.cluster import Node, Workload
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.rules import recovery


@dataclass(frozen=True)
class Ledger:
    baselines: Mapping[Workload, Baseline]
    """Of every workload that any move is taking pods from, whether its runner lives or not."""
    ours: frozenset[Workload]
    """Those that this move must see recover."""
    shared_with: Mapping[Workload, frozenset[str]]
    """The other running moves that take pods from a workload."""
    claimed_pods: frozenset[str]
    """The UIDs of pods that count as down, though the snapshot may not show them stopping yet."""
    claim: Claim | None
    others: Mapping[str, Claim]

    @property
    def going_elsewhere(self) -> set[str]:
        """The instances that other moves are taking away."""
        return {each for claim in self.others.values() for each in claim.going}

    @property
    def draining_elsewhere(self) -> set[str]:
        return {each for claim in self.others.values() for each in claim.batch}


def running(snapshot: Snapshot) -> dict[str, Claim]:
    """The claims that have not lapsed."""
    long_ago = snapshot.cluster_time - LAPSE_SECONDS
    return {
        name: each for name, each in snapshot.claims.moves.items() if each.renewed_at > long_ago
    }


def claimed_pods(snapshot: Snapshot) -> set[str]:
    """The UIDs of the pods whose evictions the Lease still holds."""
    return {
        uid
        for debt in snapshot.claims.debts.values()
        for uid, claimed_at in debt.pods.items()
        if snapshot.cluster_time < claimed_at + EVICTION_SECONDS
    }


def read(
    snapshot: Snapshot, name: str, own_nodes: Iterable[Node], evicted: Collection[str]
) -> Ledger:
    """`name` is this move's blue group, and `evicted` are the UIDs that this run has evicted."""
    debts, live = snapshot.claims.debts, running(snapshot)
    others = {group: claim for group, claim in live.items() if group != name}
    shared_with = {
        workload: frozenset(others.keys() & debt.groups) for workload, debt in debts.items()
    }
    own_notes = baseline.recorded_on(own_nodes)
    ours = {workload for workload, debt in debts.items() if name in debt.groups}
    active = {w: debt.baseline for w, debt in debts.items() if w in ours or shared_with[w]}
    # A move that stopped long ago is not to blame for a pod that has failed since.
    in_lease = ((workload, debt.baseline) for workload, debt in debts.items())
    noted = baseline.recorded_on((snapshot.nodes or {}).values())
    pods, now = snapshot.pods.by_workload, snapshot.cluster_time
    recent = (
        (workload, before)
        for workload, before in chain(noted.items(), in_lease)
        if not recovery.is_outlived(before, pods.get(workload, ()), now)
    )
    return Ledger(
        baselines=baseline.earliest(chain(recent, own_notes.items(), active.items())),
        ours=frozenset({*ours, *own_notes}),
        shared_with=shared_with,
        claimed_pods=frozenset({*claimed_pods(snapshot), *evicted}),
        claim=live.get(name),
        others=others,
    )
