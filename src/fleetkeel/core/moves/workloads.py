"""How the workloads of the batch stand, against how they stood before it was drained."""

import math
from dataclasses import replace

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import REPLICATED_KINDS, Node, NodePatch, Pod, Workload
from fleetkeel.core.moves import node_changes, room
from fleetkeel.core.moves.actions import (
    UNREADY_SECONDS,
    Actions,
    Evict,
    ListAllPods,
    StartTimer,
    Wait,
)
from fleetkeel.core.moves.move import Move, Moved
from fleetkeel.core.rules import recovery
from fleetkeel.core.rules.recovery import Baseline, Recovery

# The scheduler tries a pod again within this time of a node joining or a pod stopping.
RETRY_SECONDS = 10
# Long enough for an autoscaler to add a node to some other group.
PENDING_SECONDS = 300
# A pod that is still unready at this age is failing rather than starting.
STARTING_SECONDS = 300
_EARLIER_DRAIN = "earlier drain"


def baselines(move: Move) -> dict[Workload, Baseline]:
    """Those on the batch's nodes, and new ones for the workloads that have none yet."""
    found = {**move.memory.ended_with_node, **recovery.recorded_on(move.nodes(move.batch))}
    for workload in {pod.workload for pod in move.pods_on(move.batch)} - found.keys():
        found[workload] = recovery.baseline(move.pods_of(workload), move.seen.cluster_time)
    return {
        w: recovery.raised(each, move.pods_of(w)) for w, each in found.items() if w.kind != "Pod"
    }


def note_baselines(move: Move, known: dict[Workload, Baseline], node: Node) -> NodePatch:
    """On the node, so that a run which resumes after a crash still knows what to wait for."""
    noted, pods = recovery.recorded_on([node]), move.seen.pods
    here = {pod.workload for pod in (pods.movable_on(node) if pods else ())} & known.keys()
    wanted = {w: known.get(w) or noted[w] for w in here | noted.keys()}
    if marks.DRAINING in node.annotations and wanted == noted:
        return NodePatch(node)
    return NodePatch(node, {marks.DRAINING: recovery.encode(wanted)})


def recoveries(move: Move, known: dict[Workload, Baseline]) -> dict[Workload, Recovery]:
    ending = {node.name for node in move.nodes(move.source.group.leaving)}
    return {
        workload: recovery.assess(
            before, move.pods_of(workload), _wanted(move, workload, before), ending
        )
        for workload, before in known.items()
    }


def _wanted(move: Move, workload: Workload, before: Baseline) -> int | None:
    """Where the owner cannot be read, pods that stay away are taken as scaled down, once."""
    if workload in move.seen.replicas:
        return move.seen.replicas[workload]
    pods, memory = move.pods_of(workload), move.memory
    if move.seen.now < memory.busy_at.get(workload, move.seen.now) + recovery.SETTLE_SECONDS:
        return None
    # Its last pod is never staked on that guess.
    is_at_stake = workload.kind in REPLICATED_KINDS and sum(not p.is_stopping for p in pods) <= 1
    # An earlier batch or run may have spent that guess already, and the next must not wear it down.
    is_spent = len(memory.first_pods.get(workload, pods)) < _first_replicas(move, workload, before)
    may_miss = 0 if is_at_stake or is_spent else before.may_be_down
    return None if _unreplaced(move, workload) > may_miss else 0


def _first_replicas(move: Move, workload: Workload, before: Baseline) -> int:
    moved = move.memory.moved.get(workload)
    return max(before.replicas, moved.baseline.replicas if moved else 0)


def _unreplaced(move: Move, workload: Workload) -> int:
    """How many of its pods we have evicted since it last made a new one."""
    had, evicted = move.memory.unreplaced.get(workload, (frozenset(), 0))
    is_barren = workload.kind != "Job" and all(pod.uid in had for pod in move.pods_of(workload))
    return evicted if is_barren else 0


def may_be_down(move: Move, workload: Workload, state: Recovery) -> int:
    """Only one, while pods are missing and nothing shows that the workload can replace any."""
    live = sum(not pod.is_stopping for pod in move.pods_of(workload))
    is_short = live < _first_replicas(move, workload, state.baseline)
    is_unexplained = is_short and workload not in move.seen.replicas
    is_untried = workload not in move.memory.unreplaced
    is_in_doubt = _unreplaced(move, workload) or (is_untried and is_unexplained)
    return 1 if is_in_doubt else state.may_be_down


def pending(move: Move, states: dict[Workload, Recovery]) -> list[Pod]:
    """The replacements that the scheduler has turned down."""
    found: list[Pod] = []
    for state in states.values():
        refused = [pod for pod in state.unready if pod.unschedulable]
        # As many as were unready beforehand are not ours to find room for.
        ours = min(state.down, max(0, len(refused) - state.baseline.unready))
        found += sorted(refused, key=lambda pod: -pod.created_at)[:ours]
    return found


def await_recovery(move: Move, states: dict[Workload, Recovery]) -> Actions:
    if not (short := {workload: state for workload, state in states.items() if state.down}):
        return []
    turned_down = pending(move, short)
    settled = [p for p in turned_down if p.created_at + RETRY_SECONDS <= move.seen.cluster_time]
    if settled and (growing := room.make_room_for_pending(move, settled)):
        return growing
    is_unbounded = move.options.patience_seconds == math.inf
    patience = PENDING_SECONDS if turned_down else UNREADY_SECONDS if is_unbounded else math.inf
    summary = "Pods cannot be scheduled" if turned_down else "Pods have not come back"
    reasons = [recovery.explain(workload, state) for workload, state in sorted(short.items())]
    down = sum(state.down for state in short.values())
    return [Wait(summary, reasons, progress=down, patience_seconds=patience)]


def on_dead_nodes(move: Move) -> dict[Workload, Baseline]:
    """A node that dies while it is drained must not end the wait for what was taken from it."""
    accounted = {each.id for each in move.source.group.staying} | move.memory.terminated_at.keys()
    return move.memory.evicted if move.memory.batch - accounted else {}


def await_those_ended_with_nodes(move: Move) -> Actions:
    return await_recovery(move, recoveries(move, move.memory.ended_with_node))


def await_those_from_nodes_that_stay(move: Move) -> Actions:
    """An earlier run began on a node that now stays, after a revert or in an abandon.

    Only pods that may be starting are waited for: one stuck on a bad node needs this roll to go on.
    """
    staying = move.nodes(move.new if move.destination else move.old)
    if not (nodes := [each for each in staying if marks.DRAINING in each.annotations]):
        return []
    if not (move.seen.pods and move.seen.pods.is_current):
        return [ListAllPods()]
    if (since := move.memory.timers.get(_EARLIER_DRAIN)) is None:
        return [StartTimer(_EARLIER_DRAIN)]
    long_ago = move.seen.cluster_time - STARTING_SECONDS
    reasons = [
        recovery.explain(workload, state)
        for workload, state in sorted(recoveries(move, recovery.recorded_on(nodes)).items())
        if state.down and any(p.node and p.created_at > long_ago for p in state.unready)
    ]
    if reasons and move.seen.now < since + STARTING_SECONDS:
        return [Wait("Pods have not come back", reasons, progress=move.seen.now)]
    return node_changes.patch(nodes, node_changes.forget_baselines)


def recovered(move: Move) -> dict[Workload, Moved]:
    """What to remember of the batch's workloads once their nodes are gone."""
    found = {}
    for workload, before in baselines(move).items():
        first = move.memory.moved.get(workload, Moved(before)).baseline
        serving = frozenset(pod.uid for pod in move.pods_of(workload) if pod.is_serving)
        found[workload] = Moved(first, serving)
    return found


def await_relapsed(move: Move) -> Actions:
    """Pods that fail on the new nodes after a good start must not pass for unready beforehand."""
    if not (pods := move.seen.pods):
        return []
    if not pods.is_current:
        return [ListAllPods()]
    new, states = {node.name for node in move.nodes(move.new)}, {}
    long_ago = move.seen.cluster_time - STARTING_SECONDS
    for workload in move.memory.moved.keys() | {pod.workload for pod in move.pods_on(move.old)}:
        live = [pod for pod in move.pods_of(workload) if not pod.is_stopping]
        if not (failing := [pod for pod in live if not pod.ready and pod.node in new]):
            continue
        ready = sum(pod.ready for pod in live)
        if moved := move.memory.moved.get(workload):
            before = moved.baseline
            failing = [p for p in failing if p.uid in moved.serving or p.created_at < long_ago]
            down = min(len(failing) - before.unready, before.ready - ready)
        else:
            # An earlier run may have moved them. It counts if they fail only on the new nodes.
            before = recovery.baseline(live, move.seen.cluster_time)
            failing = [pod for pod in failing if pod.created_at < long_ago]
            is_well_on_old = all(pod.ready for pod in live if pod.node not in new)
            down = len(failing) if is_well_on_old and len(failing) > before.may_be_down else 0
        if down > 0:
            states[workload] = Recovery(before, ready, ready + down, failing)
    waits = await_recovery(move, states)
    return [replace(w, summary="Pods fail on the new nodes") for w in waits if isinstance(w, Wait)]


def reopen_old_nodes(move: Move) -> Actions:
    """On any stop: pods need somewhere to go if the destination is only a surge, or is no use."""
    in_batch = move.memory.batch
    if pending(move, recoveries(move, baselines(move))):
        in_batch = frozenset()
    elif move.options.surge is None and not move.options.until_canary:
        return []
    idle = [each for each in move.old if each.id not in in_batch]
    return node_changes.patch(move.nodes(idle), node_changes.reopen)


def rescue_replacements(move: Move) -> Actions:
    """After a stall: brings pods back from new nodes on which nothing at all has become ready."""
    short = [state for state in recoveries(move, baselines(move)).values() if state.down]
    if not short:
        return []
    if reopened := node_changes.patch(move.nodes(move.old), node_changes.reopen):
        return reopened
    if not (pods := room.recent_pods(move)):
        return [ListAllPods()]
    barren = [n for n in move.nodes(move.new) if not any(p.ready for p in pods.movable_on(n))]
    names, tried = {node.name for node in barren}, move.memory.denials
    stuck = [p for state in short for p in state.unready if p.node in names and p.uid not in tried]
    if not stuck:
        return []
    if cordons := node_changes.patch(barren, node_changes.cordon):
        return [*cordons, Wait(reasons=["Cordoning the new nodes that run no pod."])]
    return [Evict([[pod] for pod in stuck])]
