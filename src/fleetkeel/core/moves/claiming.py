"""What a move writes in the cluster's Lease: its nodes, its evictions, and its end."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

from fleetkeel.core.model.claims import EVICTION_SECONDS, MOST_DEBTS, Claim, Claims, Debt
from fleetkeel.core.model.cluster import Pod, Workload
from fleetkeel.core.model.journal import digest
from fleetkeel.core.moves import journal_copies, traffic
from fleetkeel.core.moves.actions import Actions, Permit, WriteClaims
from fleetkeel.core.moves.acts import Disown, Displace, Reserve, Terminate
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.snapshot import STALE_SECONDS

RENEW_SECONDS = 15


def declare(move: Move) -> Actions:
    """Tells other moves, from the start, which nodes are no place for their pods.

    A cut, a destroy with no successor, and a rollback that keeps some of its source say so only
    when they reserve a batch. Until then others may count on those nodes.
    """
    if not move.snapshot.cluster:
        return []
    now, held = move.snapshot.cluster_time, move.ledger.claim
    local = {key: tuple(workloads) for key, workloads in move.journal.local.items()}
    claim = replace(held or Claim(now), local=local)
    if (move.destination or move.intent.is_drain) and not move.intent.source_keeps:
        claim = _going(move, claim, (each.id for each in move.old))
    # Nodes that have gone are not worth a write of their own.
    is_told = held is not None and claim.going <= held.going and claim.local == held.local
    if is_told and now < claim.renewed_at + RENEW_SECONDS:
        return []
    return [WriteClaims(_with(move, move.snapshot.claims, claim))]


def for_permit(move: Move, permit: Permit) -> Claims:
    """The claims that must be written before the permit is used."""
    claims = move.snapshot.claims
    match permit.acts[0]:
        case Reserve(going, batch):
            claim = replace(move.ledger.claim or Claim(0), batch=frozenset(e.id for e in batch))
            claim = _going(move, claim, (each.id for each in going))
            return _with(move, without_paid_debts(move), claim)
        case Displace():
            taken = [act for act in permit.acts if isinstance(act, Displace)]
            counted = {act.pod.uid for act in taken if is_ours_to_limit(move, act)}
            return _owing(move, with_room_for_debts(move), [act.pod for act in taken], counted)
        case Terminate(_, instance_ids):
            pods = ending_with(move, instance_ids)
            return _owing(move, claims, pods, {pod.uid for pod in pods})
    return claims


def ending_with(move: Move, instance_ids: Collection[str]) -> list[Pod]:
    names = {node.name for node in move.nodes(move.batch) if node.instance_id in instance_ids}
    return [pod for pod in move.returned_pods if pod.node in names]


def _going(move: Move, claim: Claim, instance_ids: Iterable[str]) -> Claim:
    going = frozenset(instance_ids)
    return replace(claim, going=going, is_replaced=move.brings_nodes, is_gradual=move.is_gradual)


def _with(move: Move, claims: Claims, claim: Claim) -> Claims:
    """Claims that have lapsed are dropped on the way."""
    renewed = replace(claim, renewed_at=move.snapshot.cluster_time)
    return replace(claims, moves={**move.ledger.others, move.blue.name: renewed})


def _owing(move: Move, claims: Claims, pods: Iterable[Pod], counted: Collection[str]) -> Claims:
    """`counted` are the UIDs of those that the API server does not count under some budget."""
    now, debts = move.snapshot.cluster_time, dict(claims.debts)
    for pod in pods:
        if not (state := move.owed.get(pod.workload)):
            continue
        debt = debts.get(pod.workload, Debt(state.baseline, ()))
        claimed = {pod.uid: now} if pod.ready and pod.uid in counted else {}
        targets = {
            # They are counted as of the baseline, which may be from before a scale-down.
            key: max(each.owed + state.scaled_away, debt.targets.get(key, 0))
            for each in state.targets
            for key in [digest(each.arn)]
        }
        debts[pod.workload] = Debt(
            state.baseline,
            (*debt.groups_besides(move.blue.name), move.blue.name),
            {**debt.pods, **claimed},
            {**debt.targets, **targets},
        )
    if debts == claims.debts:
        return claims
    return replace(claims, debts={w: _without_old_pods(debt, now) for w, debt in debts.items()})


def _without_old_pods(debt: Debt, now: float) -> Debt:
    recent = {uid: at for uid, at in debt.pods.items() if now < at + EVICTION_SECONDS}
    return replace(debt, pods=recent)


def unreplaced(move: Move, workload: Workload) -> int:
    """How many of its latest evictions must still lack a ready replacement.

    A pod that was created before an eviction cannot be its replacement, however late it is ready,
    unless pods are queuing for a place.
    """
    debt = move.snapshot.claims.debts.get(workload)
    if not debt or any(pod.unschedulable for pod in move.pods_of(workload)):
        return 0
    recent = _without_old_pods(debt, move.snapshot.cluster_time).pods
    evicted = [math.floor(at) for at in recent.values()]
    ready = (pod for pod in move.pods_of(workload) if pod.is_serving or pod.uid in recent)
    created = [pod.created_at for pod in ready]
    return max(
        (sum(at >= t for at in evicted) - sum(at >= t for at in created) for t in set(evicted)),
        default=0,
    )


def is_ours_to_limit(move: Move, act: Displace) -> bool:
    """A budget counts only evictions, and knows nothing of load balancers.

    One that is spent may have an operator behind it, which restarts the pods that it is asked for.
    """
    pod, budgets = act.pod, move.snapshot.budgets.of(act.pod)
    if not budgets or isinstance(act, Disown):
        return True
    is_target = move.snapshot.targets_of(pod.workload) or traffic.decides_health(move, pod.workload)
    return bool(is_target) or not (act.is_forced or all(each.allowed for each in budgets))


def with_room_for_debts(move: Move) -> Claims:
    """A batch's paid debts are kept if there is room, so that the move's end checks them again."""
    claims = move.snapshot.claims
    return claims if len(claims.debts) < MOST_DEBTS / 2 else without_paid_debts(move)


def without_paid_debts(move: Move) -> Claims:
    claims = move.snapshot.claims
    debts = {w: debt for w, debt in claims.debts.items() if not _is_long_paid(move, w)}
    return replace(claims, debts=debts)


def _is_long_paid(move: Move, workload: Workload) -> bool:
    """For so long that no runner can still be acting on a snapshot in which its pods are down."""
    long_ago = move.snapshot.cluster_time - STALE_SECONDS
    is_unread = move.snapshot.pod_targets is None and move.snapshot.claims.debts[workload].targets
    if is_unread or move.recovery(workload).down:
        return False
    return all(pod.ready_since < long_ago for pod in move.pods_of(workload) if pod.ready)


def settled(claims: Claims, name: str) -> Claims:
    """For a move that has paid all that it owed."""
    debts = {
        workload: replace(debt, groups=others)
        for workload, debt in claims.debts.items()
        if (others := debt.groups_besides(name))
    }
    return replace(journal_copies.dropped(withdrawn(claims, name), name), debts=debts)


def withdrawn(claims: Claims, name: str) -> Claims:
    """For a move that stops. Its debts stay."""
    return replace(claims, moves={key: each for key, each in claims.moves.items() if key != name})


def released(claims: Claims, uids: Collection[str]) -> Claims:
    """For pods that the API server would not evict after all, or that were readopted."""
    debts = {
        workload: replace(debt, pods={u: at for u, at in debt.pods.items() if u not in uids})
        for workload, debt in claims.debts.items()
    }
    return replace(claims, debts=debts)
