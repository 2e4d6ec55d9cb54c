"""Connects to the cluster that a user has named, and checks it before a drain."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from fleetkeel.aws.client.region import Region
from fleetkeel.aws.eks import clusters
from fleetkeel.core.model.claims import Claim
from fleetkeel.core.moves import diagnosis
from fleetkeel.core.moves.ledger import running
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.plan.reductions import Planned
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules.eviction import Consent
from fleetkeel.engine.moves.cluster_reader import read_claims
from fleetkeel.kube import role
from fleetkeel.kube.cluster import Cluster

EKS_PREFIX = "eks:"

# The moves of one process share one set of watches.
_connected: WeakKeyDictionary[Region, dict[str, Cluster]] = WeakKeyDictionary()


def connect(aws: Region, where: str) -> Cluster:
    """`where` is eks:CLUSTER, a kubeconfig context, or empty for the current context."""
    known = _connected.setdefault(aws, {})
    return known.get(where) or known.setdefault(where, _connect(aws, where))


def _connect(aws: Region, where: str) -> Cluster:
    # Not at the top: most runs of the provider drain nothing.
    from fleetkeel.kube.client import Api

    if not where.startswith(EKS_PREFIX):
        return Cluster(Api.from_kubeconfig(where or None))
    name = where.removeprefix(EKS_PREFIX)
    url, authority = clusters.locate(aws, name)
    return Cluster(Api.from_token(where, url, authority, lambda: clusters.token(aws, name)))


def missing_permissions(cluster: Cluster, consent: Consent) -> list[Problem]:
    deleting = consent.force_after_seconds is not None
    if not (missing := cluster.missing_permissions(deleting=deleting)):
        return []
    detail = (
        f"In {cluster.name} you may not: {', '.join(missing)}. Apply the role below with kubectl. "
        "If it is not bound yet, bind it to your Kubernetes user or group, which `kubectl auth "
        f"whoami` shows.\n\n{role.manifest(deleting=deleting)}"
    )
    return [Problem("Kubernetes access denied", detail)]


def check(move: Move, snapshot: Snapshot) -> list[Problem]:
    """What the cluster has against draining all of the source."""
    move = replace(move, snapshot=snapshot)
    return list(diagnosis.before_draining(move, move.old))


def survey(aws: Region, cluster: Cluster, *, with_claims: bool = True) -> Snapshot:
    view = cluster.view()
    snapshot = Snapshot(aws.clock.now(), cluster=view)
    return replace(snapshot, claims=read_claims(cluster)) if with_claims else snapshot


def with_planned(snapshot: Snapshot, planned: Planned) -> Snapshot:
    """As if those changes had begun. One that has begun speaks for itself."""
    foreseen = {
        name: Claim(snapshot.cluster_time, going=each.instance_ids, batch=each.instance_ids)
        for name, each in dict(planned).items()
    }
    begun = {name: claim for name, claim in running(snapshot).items() if claim.going}
    return replace(snapshot, claims=replace(snapshot.claims, moves={**foreseen, **begun}))
