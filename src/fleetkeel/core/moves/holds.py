"""Which nodes should wait because a pod there cannot leave yet, and what would let it go."""

from enum import IntEnum

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Node, Pod
from fleetkeel.core.model.group import Instance
from fleetkeel.core.moves import node_changes, overlap, topology
from fleetkeel.core.moves.actions import Actions
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import warning
from fleetkeel.core.wording import listed


class Turn(IntEnum):
    NOW = 0
    LATER = 1
    LAST = 2
    """It runs this very process."""


def turn(move: Move, instance: Instance) -> Turn:
    if instance.id not in move.turns:
        move.turns[instance.id] = _turn(move, instance)
    return Turn(move.turns[instance.id])


def _turn(move: Move, instance: Instance) -> Turn:
    pods = [pod for pod in move.pods_on([instance]) if not pod.is_stopping]
    if any(pod.name == move.snapshot.own_pod for pod in pods):
        return Turn.LAST
    return Turn.LATER if any(_must_wait(move, pod) for pod in pods) else Turn.NOW


def _must_wait(move: Move, pod: Pod) -> bool:
    snapshot = move.snapshot
    if snapshot.is_at_work(pod) or snapshot.asks_to_stay(pod) or is_guarded(move, pod):
        return True
    if pod.topology.spread and pod.workload in move.owed:
        return bool(move.owed[pod.workload].awaiting_nodes)
    return bool(pod.topology.anti_affinity) and not _has_a_place(move, pod)


def _has_a_place(move: Move, pod: Pod) -> bool:
    """For a pod that its anti-affinity ties to a zone, where a new node may yet launch."""
    going = {each.id for each in move.old if not move.intent.is_cut} | move.ledger.going_elsewhere
    nodes = (move.snapshot.nodes or {}).items()
    staying = [node for key, node in nodes if node.takes_pods and key not in going]
    keeps_running = overlap.goes_second(move, pod)
    return topology.fits_beside_siblings(move.snapshot, pod, staying, beside_itself=keeps_running)


def is_guarded(move: Move, pod: Pod) -> bool:
    """Only an operator can let it go, which may first need the other pods to be on open nodes."""
    if not (budgets := move.snapshot.budgets.of(pod)):
        return False
    is_spent = any(each.never_allows or each.failure for each in budgets)
    return is_spent and not (pod.pending or pod.disowned or overlap.goes_second(move, pod))


def reopen_for_operators(move: Move) -> Actions:
    """A move that has stopped may have left closed every node that an operator could fail over to.

    That move closes them again when it is resumed.
    """
    denied = (pod for pod in move.batch_pods if pod.uid in move.memory.denials)
    closed: dict[str, Node] = {}
    for pod in (each for each in denied if is_guarded(move, each)):
        hosts = {each.node for each in move.pods_of(pod.workload) if each.is_serving}
        nodes = [node for node in (move.snapshot.nodes or {}).values() if node.name in hosts]
        if all(node.cordoned for node in nodes):
            closed |= {node.name: node for node in nodes if _is_left_closed(move, node)}
    detail = (
        f"A move that is not running had cordoned {listed(closed)}, and an operator may need them "
        "to fail over."
    )
    patches = node_changes.patch(closed.values(), node_changes.reopen)
    return [*patches, *move.warn(warning("Nodes were reopened", detail))] if patches else []


def _is_left_closed(move: Move, node: Node) -> bool:
    is_in_a_move = node in move.own_nodes or node.instance_id in move.ledger.going_elsewhere
    return marks.CORDONED in node.annotations and not is_in_a_move
