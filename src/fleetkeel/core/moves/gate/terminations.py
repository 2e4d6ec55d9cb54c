"""Rules about ending instances."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from fleetkeel.core.model.cluster import Pod
from fleetkeel.core.moves import claiming, growth, holds, overlap
from fleetkeel.core.moves.actions import Act
from fleetkeel.core.moves.acts import Objection, Terminate
from fleetkeel.core.moves.gate import debts
from fleetkeel.core.moves.gate.evictions import blocked
from fleetkeel.core.moves.gate.hearing import Hearing
from fleetkeel.core.moves.move import Move
from fleetkeel.core.rules import eviction
from fleetkeel.core.wording import listed

OTHERS_SECONDS = 3600
"""How long another move gets to reach a pod that this one waits for."""
CORDONED = "cordoned"
"""The timer that starts once a move's cordons are written."""


def nodes_are_empty(hearing: Hearing, act: Act) -> Iterator[Objection]:
    move = hearing.move
    pods = move.batch_pods if isinstance(act, Terminate) else move.pods_on(hearing.leaving(act))
    for pod in pods:
        if not pod.is_stopping and (reason := _refusal(move, pod)):
            seconds = OTHERS_SECONDS if _awaits_another_move(move, pod) else 0
            yield replace(blocked(pod, reason), may_take_seconds=seconds)
    if pods:
        stopping = [pod for pod in pods if pod.is_stopping]
        reasons = [f"Pods stopping: {listed(stopping)}."] if stopping else []
        if not isinstance(act, Terminate):
            reasons = [f"AWS would end nodes that still run {listed(pods)}."]
        # Evictions do not count: a pod that keeps coming back would be progress for ever.
        progress = (len(pods), len(stopping), debts.moved_by_others(move))
        yield Objection("Pods have not stopped", reasons, progress=progress)


def _awaits_another_move(move: Move, pod: Pod) -> bool:
    """An operator may have no pod to fail over to until that move has moved one."""
    if not (move.ledger.others and holds.is_guarded(move, pod)):
        return False
    nodes = move.snapshot.nodes or {}
    going = {nodes[each].name for each in move.ledger.going_elsewhere if each in nodes}
    return any(each.node in going for each in move.pods_of(pod.workload))


def _refusal(move: Move, pod: Pod) -> str:
    """Why the API server will not evict the pod."""
    denial, budgets = move.memory.denials.get(pod.uid), move.snapshot.budgets.of(pod)
    if denial and not denial.by_budget:
        return denial.reason
    if move.snapshot.is_at_work(pod) or overlap.goes_second(move, pod):
        return ""
    if len(budgets) > 1:
        return f"it has more than one budget ({listed(budgets)})"
    is_asked = denial or not (pod.pending or pod.disowned)
    if budgets and not (budget := budgets[0]).allowed and is_asked:
        remedy = ". Unless an operator moves the pod, relax the budget or add replicas"
        return f"budget {budget} {eviction.why_spent(budget)}{remedy * budget.never_allows}"
    return ""


def pinned_pods_have_no_budget(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """Such a pod could run nowhere else, and its budget says that it would be missed."""
    move = hearing.move
    if pods := [
        pod for pod in move.pinned_on(hearing.leaving(act)) if move.snapshot.budgets.of(pod)
    ]:
        reason = (
            f"{listed(pods)} are pinned to their nodes and have a PodDisruptionBudget, so they are "
            "not left to end with them. Move or remove each yourself."
        )
        yield Objection("Pod cannot be moved", [reason])


def snapshot_shows_the_cordon(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """An older one may lack a pod that was scheduled just before it."""
    move = hearing.move
    cordoned_at = move.memory.timers.get(CORDONED)
    if cordoned_at is not None and move.snapshot.cluster_read_at < cordoned_at:
        yield Objection(reasons=["Waiting to hear of any pod that came just before the cordon."])


def returned_pods_can_be_spared(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """They end with their node, so they count against the allowance like evictions."""
    assert isinstance(act, Terminate)
    move = hearing.move
    pods = [p for p in claiming.ending_with(move, act.instance_ids) if not move.is_overdue(p)]
    lost = Counter(pod.workload for pod in pods)
    for pod in pods:
        if pod.workload in move.owed and lost[pod.workload] > move.owed[pod.workload].allowance:
            reason = (
                f"it tolerates the cordon, and too many pods of {pod.workload} would end with "
                f"their nodes. Narrow its tolerations. {eviction.FORCE} lets them end"
            )
            yield blocked(pod, reason)


def earlier_batch_has_left(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """A surge bounds what may be terminating by itself, since it counts those instances."""
    move = hearing.move
    if not growth.surge(move) and (leaving := growth.still_leaving(move, move.memory.batch)):
        yield leaving
