"""Rules about one pod, given the evictions that the gate has admitted before it."""

from collections.abc import Iterator

from fleetkeel.core.model.claims import MOST_DEBTS, MOST_PODS
from fleetkeel.core.model.cluster import Pod
from fleetkeel.core.moves import claiming
from fleetkeel.core.moves.actions import Act
from fleetkeel.core.moves.acts import Displace, Evict, Objection, Recall
from fleetkeel.core.moves.gate.hearing import Hearing
from fleetkeel.core.rules import eviction
from fleetkeel.core.rules.recovery import STARTING_SECONDS, Recovery, is_recreated
from fleetkeel.core.wording import listed


def blocked(pod: Pod, reason: str) -> Objection:
    """Its timer is the one that --force-after counts from."""
    sentence = f"Pod {pod} on {pod.node} is blocked: {reason}."
    return Objection("Eviction is blocked", [sentence], timer=pod.uid)


def user_has_consented(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """Work is waited for instead, so that is lost only if the user forces it."""
    assert isinstance(act, Displace)
    reason = eviction.objection(act.pod, hearing.move.options.consent)
    if reason and not hearing.move.snapshot.is_at_work(act.pod):
        yield blocked(act.pod, reason)


def critical_pods_go_last(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """The other pods of their node may need them in order to stop.

    One that tolerates the cordon does not wait, since an empty node would only attract it again.
    """
    assert isinstance(act, Evict)
    if act.pod.critical and act.pod.node in hearing.busy_nodes and not act.pod.tolerates_cordon:
        yield Objection()


def returned_pod_is_left_alone(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """Its replacement would come back as well, again and again."""
    assert isinstance(act, Displace)
    if hearing.move.has_returned(act.pod):
        reason = (
            "it tolerates the cordon, and came back to this node. Narrow its tolerations. "
            f"{eviction.FORCE} lets it end with the node"
        )
        yield blocked(act.pod, reason)


def no_ending_node_attracts_it(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """A node that is being terminated is empty and still Ready, so the scheduler prefers it."""
    assert isinstance(act, Displace)
    move = hearing.move
    ending = move.nodes(move.source.group.leaving) if act.pod.tolerates_cordon else ()
    if names := [node.name for node in ending if node.ready]:
        reason = f"Pod {act.pod} tolerates the cordon, so it waits for {listed(names)} to end."
        yield Objection(reasons=[reason])


def within_allowance(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """The pods that are down include those that other moves have taken or claimed."""
    assert isinstance(act, Displace)
    if state := _limited(hearing, act):
        down = max(state.down, hearing.unreplaced(act.pod.workload))
        budgets = () if act.is_forced else hearing.move.snapshot.budgets.of(act.pod)
        allowance = min([state.allowance, *(max(1, state.needed - b.desired) for b in budgets)])
        if down + _taken_with(hearing, act.pod) > allowance:
            yield Objection()


def not_the_last_ready_pod(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """While another is starting, or is about to be replaced by one that may well become ready."""
    assert isinstance(act, Evict)
    move, pod = hearing.move, act.pod
    if act.is_forced or not (state := _limited(hearing, act)):
        return
    long_ago = move.snapshot.cluster_time - STARTING_SECONDS
    is_last = state.ready - _taken_with(hearing, pod) <= 0
    if is_last and any(p.created_at > long_ago or p in move.batch_pods for p in state.unready):
        yield blocked(pod, f"it is the last ready pod of {pod.workload}, and another is starting")


def _limited(hearing: Hearing, act: Displace) -> Recovery | None:
    """Its workload, if evicting it takes a ready pod from one that no budget looks after."""
    move, pod = hearing.move, act.pod
    if not (pod.ready and is_recreated(pod) and claiming.is_ours_to_limit(move, act)):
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
    has_untried_nodes = bool(move.destination or move.new_nodes)
    is_trial = is_first and has_untried_nodes and not hearing.new_nodes_run_pods
    if not ((is_trial and isinstance(act, Evict)) or move.options.until_canary):
        return
    is_under_way = hearing.is_stopping_pods or hearing.is_recovering
    # What an earlier run or another move has left unready says nothing of a pod that we evict now.
    is_ours = evicted > 0 or bool(move.memory.disowned) or bool(hearing.namespaces_missing_pods)
    if hearing.evictions or (is_under_way and (is_ours or move.options.until_canary)):
        yield Objection()


def new_pods_are_admitted(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """A quota or a webhook may refuse them, so one pod goes ahead, then one of each namespace."""
    assert isinstance(act, Evict)
    pod, admitting = act.pod, hearing.namespaces_admitting_pods
    if not pod.ready or pod.namespace in admitting or pod.uid in hearing.move.ledger.claimed_pods:
        return
    on_trial = hearing.namespaces | hearing.namespaces_missing_pods
    if pod.namespace in on_trial or (on_trial and not admitting):
        yield Objection()


def lease_has_room(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """An eviction that cannot be written down would be one that other moves do not count."""
    assert isinstance(act, Displace)
    workload, debts = act.pod.workload, hearing.claims.debts
    is_new = workload not in debts and workload not in hearing.new_debts
    has_most_debts = is_new and len(debts) + len(hearing.new_debts) >= MOST_DEBTS
    if has_most_debts or hearing.claimed_pods + hearing.evictions >= MOST_PODS:
        yield Objection(reasons=["The Lease is full until the pods evicted so far are back."])


def recalled_pod_is_not_ready(hearing: Hearing, act: Act) -> Iterator[Objection]:
    assert isinstance(act, Recall)
    if act.pod.ready:
        yield Objection(reasons=[f"Pod {act.pod} is ready after all."])
