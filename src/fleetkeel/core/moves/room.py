"""Where evicted pods could go, and how the destination grows when there is too little room."""

from collections.abc import Collection, Iterable, Sequence

from fleetkeel.core.model.cluster import Pod
from fleetkeel.core.model.cluster_view import Pods
from fleetkeel.core.model.group import Instance, capacity
from fleetkeel.core.moves import growth, placeholders, topology
from fleetkeel.core.moves.actions import Actions, Wait
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import warning
from fleetkeel.core.rules import fit
from fleetkeel.core.rules.fit import Place
from fleetkeel.core.wording import counted, listed

# A new node loses its start-up taints within this time.
GRACE_SECONDS = 120


def moving(move: Move, instance_ids: Iterable[str]) -> list[Pod]:
    """The pods on those nodes that a controller will recreate, and has not yet."""
    nodes, pods = move.snapshot.nodes or {}, move.snapshot.pods
    found = (pod for each in instance_ids if each in nodes for pod in pods.movable_on(nodes[each]))
    replicas = (pod for pod in found if pod.is_replica and pod.workload.kind != "Pod")
    return [pod for pod in replicas if not move.snapshot.is_at_work(pod)]


def remaining(move: Move, going: Sequence[Instance]) -> list[Place]:
    """The open nodes that neither this move nor any other is taking away."""
    gone = {each.id for each in (*going, *move.source.group.leaving)} | move.ledger.going_elsewhere
    nodes, pods = (move.snapshot.nodes or {}).items(), move.snapshot.pods
    return [Place(node, pods) for key, node in nodes if node.takes_pods and key not in gone]


def launchable(move: Move) -> list[Place]:
    if (supply := move.supply) and supply.template:
        return [Place(supply.template, Pods({}, {}), "taints", may_meet=supply.may_meet)]
    if supply:
        return remaining(move, move.old)
    if not move.destination:
        return []
    group = move.destination.group
    samples = [Place(node, move.snapshot.pods) for node in move.nodes(move.new) if node.ready]
    is_mixed = bool(group.arguments.get("mixed_instances_policy"))
    return fit.prospects(samples, group.zones, may_differ=is_mixed)


def crowded_out(move: Move, going: Sequence[Instance], instance_ids: Collection[str]) -> list[Pod]:
    """Of the pods on those nodes, the ones for which the remaining nodes have no room."""
    pods = lacking_placeholders(move, instance_ids)
    return fit.overflow(pods, remaining(move, going)) if pods else []


def lacking_placeholders(move: Move, instance_ids: Iterable[str]) -> list[Pod]:
    """The pods to be moved from those nodes, but for those whose room is being held."""
    provided = placeholders.provided_for(move)
    return [pod for pod in moving(move, sorted(instance_ids)) if pod.uid not in provided]


def unprovided(move: Move, instances: Iterable[Instance]) -> list[Pod]:
    """The pods that a supply's own nodes are to take, and that have no room there yet."""
    if not (move.supply and move.supply.selector):
        return []
    return launchable_for(move, lacking_placeholders(move, (each.id for each in instances)))


def launchable_for(move: Move, pods: Sequence[Pod]) -> list[Pod]:
    places = launchable(move)
    return [pod for pod in pods if fit.accepts_any([pod], places)]


def can_grow_for(move: Move, pods: Sequence[Pod]) -> bool:
    if move.supply:
        return bool(launchable_for(move, pods))
    return fit.nodes_needed(pods, launchable(move)) > 0


def await_canary(move: Move) -> Actions:
    """One node of a supply's own, with its DaemonSets, before the source is fenced."""
    if not any(node.takes_pods for node in move.new_nodes):
        pods = unprovided(move, move.old)
        return placeholders.ask_for(move, [min(pods, key=lambda pod: pod.uid)]) if pods else []
    return [Wait("Canary is not ready", lacks)] if (lacks := move.readiness.daemons) else []


def can_spare(move: Move, going: Sequence[Instance]) -> bool:
    """Whether their pods have room on the other nodes, and a zone each if they keep apart."""
    ids = [each.id for each in going]
    places = remaining(move, going)
    lacks_places = any(topology.short_of_places(move.snapshot, moving(move, ids), places, []))
    return not (lacks_places or crowded_out(move, going, ids))


def grow_for(move: Move, pods: Sequence[Pod]) -> Actions:
    """Nothing, if the destination cannot help."""
    if move.supply:
        return placeholders.ask_for(move, launchable_for(move, pods))
    if not (side := move.destination) or not (nodes := fit.nodes_needed(pods, launchable(move))):
        return []
    # What is already on its way may be enough, and a surge frees itself as old instances go.
    arriving = side.group.desired - (capacity(move.old) if move.intent.is_roll else 0)
    if short := growth.shortfall(move, arriving):
        return [short]
    if growth.surge(move) and move.source.group.leaving:
        return [Wait(reasons=[f"Waiting for more nodes, to make room for {listed(pods)}."])]
    if starting := [node for node in move.nodes(move.new) if node.starting_taints]:
        reasons = [f"{n.name} still has the taint {n.starting_taints[0]}." for n in starting]
        summary = "New nodes take no pods"
        return [Wait(summary, reasons, progress=summary, patience_seconds=GRACE_SECONDS)]
    size = max(move.goal, arriving if growth.surge(move) is None else 0)
    reserved = (growth.surge(move) or 0) if move.intent.is_roll else 0
    wanted = nodes * min(each.weight for each in move.new)
    if (added := min(wanted, side.group.max_size - reserved - size)) <= 0:
        return []
    detail = f'"{side.name}" grows by {added} more, to make room for {counted(len(pods), "pod")}.'
    growing = "target" if move.journal.rolling_back else "extra"
    raised = {growing: getattr(move.journal, growing) + size + added - move.goal}
    return [*move.blue.record(**raised), warning("More nodes are needed", detail)]
