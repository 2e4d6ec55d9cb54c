"""Gets room from an autoscaler before a pod is evicted, by a Pending pod that stands in for it.

A placeholder has the pod's requests and constraints, and none of its labels. Once the scheduler has
given it a node, that room is known to be there. It is removed just before its pod is evicted.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import PLACEHOLDERS, Node, NodePatch, Pod, Requirement
from fleetkeel.core.model.journal import digest
from fleetkeel.core.moves import node_changes, topology
from fleetkeel.core.moves.actions import Actions, AddPlaceholders, RemovePlaceholders, Wait
from fleetkeel.core.moves.move import Move
from fleetkeel.core.rules import fit
from fleetkeel.core.wording import listed

NO_ROOM = "No room for the pods"


def owner(move: Move) -> str:
    return digest(move.blue.name)


def _all(move: Move) -> list[Pod]:
    """Of every move in the cluster."""
    removed = move.memory.removed_placeholders
    return [p for p in move.pods_of(PLACEHOLDERS) if not (p.is_stopping or p.uid in removed)]


def _ours(move: Move) -> list[Pod]:
    return [each for each in _all(move) if each.labels[marks.PLACEHOLDER] == owner(move)]


def _stands_for(placeholder: Pod) -> str:
    return placeholder.labels.get(marks.STANDS_FOR, "")


def provided_for(move: Move) -> set[str]:
    """The UIDs of the pods whose placeholders have a node."""
    return {_stands_for(each) for each in _on_open_nodes(move, _all(move))}


def _on_open_nodes(move: Move, placeholders: Sequence[Pod]) -> list[Pod]:
    if not placeholders:
        return []
    going = {each.id for each in move.old} | move.ledger.going_elsewhere
    nodes = (move.snapshot.nodes or {}).items()
    staying = {node.name: node for key, node in nodes if node.takes_pods and key not in going}
    return [
        each
        for each in placeholders
        if each.node in staying and fit.admits(staying[each.node], each.tolerations, ())
    ]


def ask_for(move: Move, pods: Sequence[Pod]) -> Actions:
    """For pods that have yet to be evicted. One that is Pending asks for its own room."""
    assert move.supply
    if not (running := [pod for pod in pods if pod.node]):
        return []
    ours = {_stands_for(each): each for each in _ours(move)}
    zones = {node.name: node.labels.get(fit.ZONE_LABELS[0]) for node in move.nodes(move.old)}
    wanted = [_like(move, pod, zones.get(pod.node)) for pod in running if pod.uid not in ours]
    troubles = sorted({each.trouble for each in ours.values() if each.unschedulable})
    reasons = [
        f"Waiting for {move.supply.name} to make room for {listed(running)}.",
        *(f"The scheduler says: {each}" for each in troubles[:1]),
        "If that lasts, check the autoscaler's limits and its log.",
    ]
    wait = Wait(NO_ROOM, reasons, progress=len(provided_for(move)))
    adding: Actions = [*move.blue.record(placeholders=True), AddPlaceholders(owner(move), wanted)]
    return [*adding, wait] if wanted else [wait]


def _like(move: Move, pod: Pod, zone: str | None) -> Pod:
    assert move.supply
    needs = list(move.supply.selector or [Requirement(marks.GOING, "DoesNotExist")])
    if zone and topology.is_tied_to_its_zone(pod):
        needs.append(Requirement(fit.ZONE_LABELS[0], "In", (zone,)))
    return replace(pod, affinities=(*pod.affinities, (tuple(needs),)))


def make_way(move: Move, uids: Collection[str]) -> Actions:
    """For the replacements of those pods. One whose eviction was refused may well be again."""
    due = set(uids) - move.memory.denials.keys()
    return _remove(each for each in _ours(move) if _stands_for(each) in due)


def _remove(placeholders: Iterable[Pod]) -> Actions:
    pods = list(placeholders)
    return [RemovePlaceholders(pods)] if pods else []


def tend(move: Move) -> Actions:
    """Keeps the new nodes from being removed as empty, and placeholders off the old ones."""
    if not (supply := move.supply):
        return []
    ours = _ours(move)
    awaited = {pod.uid for pod in move.pods_on(move.old if ours else ()) if pod.is_replica}
    useful = {each.uid for each in _on_open_nodes(move, ours)}
    spent = (p for p in ours if _stands_for(p) not in awaited or (p.node and p.uid not in useful))
    hosts = {each.node for each in ours if each.uid in useful}
    nodes = (move.snapshot.nodes or {}).values()
    new = [node for node in nodes if supply.owns(node) or node.name in hosts]
    return (
        _remove(spent)
        or node_changes.patch(new, lambda node: _hold(move, node))
        or _reopen(move)
        or node_changes.patch([] if supply.selector else move.nodes(move.old), node_changes.shun)
    )


def _hold(move: Move, node: Node) -> NodePatch:
    """One that another move holds is taken over when that lets it go."""
    shield = node_changes.shield(node)
    return shield + NodePatch(node, {marks.HELD_FOR: owner(move)}) if shield else shield


def _held(move: Move) -> list[Node]:
    nodes, ours = (move.snapshot.nodes or {}).values(), owner(move)
    return [node for node in nodes if node.annotations.get(marks.HELD_FOR) == ours]


def _reopen(move: Move) -> Actions:
    """A stop closes the new nodes that run no pod. Another move may have begun on one since."""
    going = move.ledger.going_elsewhere
    staying = (node for node in _held(move) if node.instance_id not in going)
    return node_changes.patch(staying, node_changes.reopen)


def clear(move: Move) -> Actions:
    """By a list of its own, since a watch may have yet to show the newest."""
    if not (move.journal.placeholders and move.snapshot.cluster):
        return []
    return [RemovePlaceholders(every_one_of=owner(move)), *move.blue.record(placeholders=False)]


def release_nodes(move: Move) -> Actions:
    def let_go(node: Node) -> NodePatch:
        return NodePatch(node, {marks.HELD_FOR: None})

    return _reopen(move) or node_changes.patch(_held(move), node_changes.unshield, let_go)
