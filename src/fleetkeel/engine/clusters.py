"""Connects to the cluster that a user has named, and checks it before a drain."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from fleetkeel.aws.client.region import Region
from fleetkeel.aws.eks import clusters
from fleetkeel.core.model.claims import Claim
from fleetkeel.core.model.group import Instance
from fleetkeel.core.moves import checks, preflight
from fleetkeel.core.moves.ledger import running
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.plan.reductions import Planned
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules.eviction import Consent
from fleetkeel.engine.moves import own_pod
from fleetkeel.engine.moves.cluster_reader import ClusterReader, read_claims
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


def check(
    cluster: Cluster, move: Move, snapshot: Snapshot, going: Sequence[Instance] | None = None
) -> list[Problem]:
    """What the cluster has against draining those instances, or else all the old ones."""
    move = replace(move, snapshot=replace(snapshot, outdated=move.snapshot.outdated))
    going = move.old if going is None else going
    controllers = ClusterReader(cluster).controllers(move, going)
    move = replace(move, snapshot=replace(move.snapshot, controllers=controllers))
    return list(preflight.before_draining(move, going))


def check_in_place(
    cluster: Cluster, move: Move, snapshot: Snapshot, going: Sequence[Instance] | None = None
) -> list[Problem]:
    """For a roll or a scale-in, from one snapshot of the cluster that several groups may share."""
    group = move.blue.group
    if group.ready_capacity and not group.has_any_of(snapshot.nodes or ()):
        remedy = "If its nodes never joined, use --no-kubernetes, or narrow the policy's drain_on."
        return [checks.wrong_cluster(cluster.name, group, remedy)]
    return check(cluster, move, snapshot, going)


def survey(aws: Region, cluster: Cluster, *, with_claims: bool = True) -> Snapshot:
    view = cluster.view()
    snapshot = Snapshot(aws.clock.now(), cluster=view, own_pod=own_pod.name())
    return replace(snapshot, claims=read_claims(cluster)) if with_claims else snapshot


def with_planned(snapshot: Snapshot, planned: Planned) -> Snapshot:
    """As if those changes had begun. One that has begun speaks for itself."""
    foreseen = {
        name: Claim(snapshot.cluster_time, going=each.instance_ids, batch=each.instance_ids)
        for name, each in dict(planned).items()
    }
    begun = {name: claim for name, claim in running(snapshot).items() if claim.going}
    return replace(snapshot, claims=replace(snapshot.claims, moves={**foreseen, **begun}))
