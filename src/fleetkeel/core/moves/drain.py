"""Takes chosen instances away: cordons them all, then drains and terminates a batch at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Node, NodePatch
from fleetkeel.core.model.group import Instance, capacity
from fleetkeel.core.moves import (
    evictions,
    group_changes,
    growth,
    node_changes,
    room,
    selection,
    traffic,
    workloads,
)
from fleetkeel.core.moves.actions import (
    Actions,
    Announce,
    ListAllPods,
    Paused,
    StartBatch,
    Terminate,
    Wait,
)
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules import blockers
from fleetkeel.core.wording import counted, listed, tallied

# How long AWS gets to show a termination that it may have accepted, before we ask again.
RESEND_SECONDS = 30
TERMINATIONS_PER_CALL = 100
SINGLE_TERMINATIONS_PER_LOOK = 10


@dataclass(frozen=True)
class Drain:
    choose: Callable[[Move], list[Instance]]
    decrement: bool = False
    """For a group that goes on launching. A fenced one is pinned to its instances afterwards."""

    def __call__(self, move: Move) -> Actions:
        if move.seen.nodes is not None and not move.seen.pods:
            return [ListAllPods()]
        if not (chosen := self.choose(move)):
            return []
        if reopened := _reopen_those_that_stay(move, chosen):
            return reopened
        if not move.batch or not set(move.batch) <= set(chosen):
            return _start_batch(move, chosen, selection.next_batch(move, chosen))
        return (
            _cordon(move, chosen)
            or traffic.await_new_targets(move, move.batch)
            or traffic.await_targets_that_stay(move, move.batch)
            or _empty(move)
            or node_changes.patch(move.nodes(move.batch), node_changes.exclude_from_load_balancers)
            or traffic.await_deregistration(move)
            or self._await_earlier_batch(move)
            or ([ListAllPods()] if move.seen.pods and not move.seen.pods.is_current else [])
            or self._terminate(move)
        )

    def _await_earlier_batch(self, move: Move) -> Actions:
        """A surge bounds what may be terminating by itself, since it counts those instances."""
        return [] if growth.surge(move) else _await_leaving(move, unless=move.memory.batch)

    def _terminate(self, move: Move) -> Actions:
        side, sent = move.source, move.memory.terminated_at
        long_ago = move.seen.now - RESEND_SECONDS
        due = [each for each in move.batch if sent.get(each.id, long_ago) <= long_ago]
        singly = move.memory.terminates_singly
        most = SINGLE_TERMINATIONS_PER_LOOK if singly else TERMINATIONS_PER_CALL
        if not (due := _within_our_budget(move, due[:most])):
            waiting = listed([each.id for each in move.batch])
            return [Wait(reasons=[f"AWS has yet to terminate {waiting}."])]
        # The minimum falls only as far as the size will, so AWS refuses a repeated decrement.
        low = max(0, side.group.desired - capacity(due))
        return [
            *(group_changes.resize(side, low=low) if self.decrement else ()),
            Terminate(side.name, [each.id for each in due], self.decrement),
            Announce(move.nodes(due), "Terminating", "Drained; Fleetkeel is terminating it."),
        ]


def _reopen_those_that_stay(move: Move, chosen: Sequence[Instance]) -> Actions:
    """An earlier run may have begun on a node that this cut keeps."""
    going = {each.id for each in chosen}
    kept = (each for each in move.old if move.is_cut and each.id not in going)
    return node_changes.patch(move.nodes(kept), node_changes.reopen)


def _start_batch(move: Move, chosen: Sequence[Instance], batch: Sequence[Instance]) -> Actions:
    pods = move.seen.pods
    return (
        growth.await_serving(move, growth.needed_without(move, batch))
        or traffic.await_new_targets(move, batch)
        or traffic.await_targets_that_stay(move, batch)
        or workloads.await_those_ended_with_nodes(move)
        or ([ListAllPods()] if pods and not pods.is_current else [])
        or workloads.await_relapsed(move)
        or room.check_fit(move, chosen)
        or room.make_room(move, chosen, batch)
        or [StartBatch(frozenset(each.id for each in batch), capacity(chosen))]
    )


def _cordon(move: Move, chosen: Sequence[Instance]) -> Actions:
    """All of them, so that no pod is moved twice."""
    cordons = node_changes.patch(move.nodes(chosen), node_changes.cordon)
    # A whole poll, so that the scheduler hears of the cordons before any eviction.
    wait = Wait(reasons=[f"Cordoning {counted(len(chosen), 'node')}."])
    return [*cordons, wait] if cordons else []


def _empty(move: Move, *, singly: bool = False) -> Actions:
    pods = move.seen.pods
    if pods and pods.is_current and pods.age and move.pods_on(move.batch):
        # Nothing has listed them on this look, and a pod that was starting may be serving by now.
        return [ListAllPods()]
    nodes, known = move.nodes(move.batch), workloads.baselines(move)

    def exclude(node: Node) -> NodePatch:
        """Deregistration takes minutes, so it begins with the drain wherever it may."""
        is_needed = singly or traffic.serves_local_traffic(move, node)
        return NodePatch(node) if is_needed else node_changes.exclude_from_load_balancers(node)

    marking = node_changes.patch(nodes, partial(workloads.note_baselines, move, known), exclude)
    fresh = [node for node in nodes if marks.DRAINING not in node.annotations]
    notice = [Announce(fresh, "Draining", "Fleetkeel is evicting its pods.")] if fresh else []
    return [*marking, *evictions.evict(move, known, singly=singly), *notice]


def _within_our_budget(move: Move, batch: Sequence[Instance]) -> list[Instance]:
    """Pods that came back end with their nodes, so no more may than their workload can spare."""
    returned, known = evictions.come_back(move), workloads.baselines(move)
    kept: list[Instance] = []
    for each in batch:
        names = {node.name for node in move.nodes([*kept, each])} if returned else ()
        lost = Counter(pod.workload for pod in returned if pod.node in names)
        if not kept or all(count <= known[w].may_be_down for w, count in lost.items()):
            kept.append(each)
    return kept


def stop_at_canary(move: Move) -> Actions:
    """Moves pods one at a time, terminating nothing, until a new node runs one."""
    if not move.options.until_canary or not move.old:
        return []
    outcome = "A new instance is ready."
    if move.seen.nodes is not None:
        if not room.recent_pods(move):
            return [ListAllPods()]
        if running := [pod for pod in move.pods_on(move.new) if pod.is_serving]:
            outcome = f"The new node {running[0].node} runs {running[0]}."
        elif move.pods_on(move.old) and not move.batch:
            busiest = max(move.old, key=lambda each: len(move.pods_on([each])))
            return [StartBatch(frozenset([busiest.id]))]
        elif move.batch and (work := _cordon(move, move.old) or _empty(move, singly=True)):
            return work
        else:
            outcome = "A new node is Ready, but no pod that could be moved has landed on it."
    detail = f"{outcome} No old instance has been ended. Run this again without --until to go on."
    raise Paused(Problem("Canary is ready", detail))


def await_terminations(move: Move) -> Actions:
    if waiting := _await_leaving(move) or workloads.await_those_ended_with_nodes(move):
        return waiting
    kept = move.source.group.retained
    detail = f"A hook gave up on {listed(kept)}, so AWS keeps them. Terminate them by hand."
    return move.warn(warning("Instances are retained", detail)) if kept else []


def await_called_off_batch(move: Move) -> Actions:
    """Its nodes stay after all, since others have gone. What was evicted must still come back."""
    known = workloads.baselines(move) if move.batch else {}
    reasons = tuple(traffic.lagging(move, known).values())
    return workloads.await_recovery(move, workloads.recoveries(move, known)) or (
        [Wait("New targets are not healthy", reasons, progress=reasons)] if reasons else []
    )


def await_standby(move: Move) -> Actions:
    return [Wait(each.summary, [each.detail]) for each in blockers.standby(move.source.group)]


def _await_leaving(move: Move, unless: frozenset[str] = frozenset()) -> Actions:
    group = move.source.group
    if not (states := Counter(each.state for each in group.leaving if each.id not in unless)):
        return []
    reasons = (f'Instances leaving "{group.name}": {tallied(states)}.',)
    return [Wait("Instances have not terminated", reasons, progress=reasons, suspect=group)]
