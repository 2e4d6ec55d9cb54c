"""Rules about one pod, given the evictions that the gate has admitted before it."""

from collections.abc import Iterator

from fleetkeel.core.model.claims import MOST_DEBTS, MOST_PODS
from fleetkeel.core.model.cluster import Pod
from fleetkeel.core.moves import claiming
from fleetkeel.core.moves.actions import Act
from fleetkeel.core.moves.acts import Evict, Objection, Recall
from fleetkeel.core.moves.gate.hearing import Hearing
from fleetkeel.core.rules import eviction
from fleetkeel.core.rules.recovery import STARTING_SECONDS, Recovery, is_recreated


def blocked(pod: Pod, reason: str) -> Objection:
    """Its timer is the one that --force-after counts from."""
    sentence = f"Pod {pod} on {pod.node} is blocked: {reason}."
    return Objection("Eviction is blocked", [sentence], timer=pod.uid)


def user_has_consented(hearing: Hearing, act: Act) -> Iterator[Objection]:
    assert isinstance(act, Evict)
    if reason := eviction.objection(act.pod, hearing.move.options.consent):
        yield blocked(act.pod, reason)


def pod_does_not_ask_to_stay(hearing: Hearing, act: Act) -> Iterator[Objection]:
    assert isinstance(act, Evict)
    if act.pod.asks_to_stay and not act.is_forced:
        yield blocked(act.pod, f"it asks to stay, with the annotation {act.pod.asks_to_stay}")


def critical_pods_go_last(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """The other pods of their node may need them in order to stop."""
    assert isinstance(act, Evict)
    if act.pod.critical and act.pod.node in hearing.busy_nodes:
        yield Objection()


def within_allowance(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """The pods that are down include those that other moves have taken or claimed."""
    assert isinstance(act, Evict)
    if state := _limited(hearing, act.pod):
        down = max(state.down, hearing.unreplaced(act.pod.workload))
        if down + _taken_with(hearing, act.pod) > state.allowance:
            yield Objection()


def not_the_last_ready_pod(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """While another is starting, or is about to be replaced by one that may well become ready."""
    assert isinstance(act, Evict)
    move, pod = hearing.move, act.pod
    if act.is_forced or not (state := _limited(hearing, pod)):
        return
    long_ago = move.snapshot.cluster_time - STARTING_SECONDS
    is_last = state.ready - _taken_with(hearing, pod) <= 0
    if is_last and any(p.created_at > long_ago or p in move.batch_pods for p in state.unready):
        yield blocked(pod, f"it is the last ready pod of {pod.workload}, and another is starting")


def _limited(hearing: Hearing, pod: Pod) -> Recovery | None:
    """Its workload, if evicting it takes a ready pod from one that no budget looks after."""
    move = hearing.move
    if not (pod.ready and is_recreated(pod) and claiming.is_ours_to_limit(move, pod)):
        return None
    return move.owed.get(pod.workload) or move.recovery(pod.workload)


def _taken_with(hearing: Hearing, pod: Pod) -> int:
    """How many more of its workload's pods would be down. One that is claimed counts already."""
    return hearing.ready_pods[pod.workload] + (pod.uid not in hearing.move.ledger.claimed_pods)


def earlier_pods_get_traffic(hearing: Hearing, act: Act) -> Iterator[Objection]:
    assert isinstance(act, Evict)
    if act.pod.ready and act.pod.workload in hearing.lagging:
        yield Objection()


def budget_has_room(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """The API server enforces a budget, but its status lags, so one pod may ask in any case."""
    assert isinstance(act, Evict)
    budgets = hearing.move.snapshot.budgets.of(act.pod) if act.pod.ready else ()
    if not act.is_forced and any(hearing.ready_pods[b] >= max(1, b.allowed) for b in budgets):
        yield Objection()


def one_pod_goes_ahead(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """In case none can run on the new nodes. With --until canary, every pod goes alone."""
    move = hearing.move
    evicted = len(move.memory.evicted)
    is_first = evicted == 0 or (evicted == 1 and hearing.is_recovering)
    is_trial = is_first and move.destination is not None and not hearing.new_nodes_run_pods
    if not (is_trial or move.options.until_canary):
        return
    is_under_way = hearing.is_stopping_pods or hearing.is_recovering
    # What an earlier run or another move has left unready says nothing of a pod that we evict now.
    has_begun = move.options.until_canary or evicted > 0 or hearing.is_missing_pods
    if hearing.evictions or (is_under_way and has_begun):
        yield Objection()


def lease_has_room(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """An eviction that cannot be written down would be one that other moves do not count."""
    assert isinstance(act, Evict)
    workload, debts = act.pod.workload, hearing.claims.debts
    is_new = workload not in debts and workload not in hearing.new_debts
    has_most_debts = is_new and len(debts) + len(hearing.new_debts) >= MOST_DEBTS
    if has_most_debts or hearing.claimed_pods + hearing.evictions >= MOST_PODS:
        yield Objection(reasons=["The Lease is full until the pods evicted so far are back."])


def recalled_pod_is_not_ready(hearing: Hearing, act: Act) -> Iterator[Objection]:
    assert isinstance(act, Recall)
    if act.pod.ready:
        yield Objection(reasons=[f"Pod {act.pod} is ready after all."])
