"""What must not be left as it is while a move stands still."""

from fleetkeel.core.model import marks
from fleetkeel.core.moves import node_changes
from fleetkeel.core.moves.actions import Actions, Wait
from fleetkeel.core.moves.acts import Recall
from fleetkeel.core.moves.move import Move


def reopen_old_nodes(move: Move) -> Actions:
    """On any stop: pods need somewhere to go if the destination is only a surge, or is no use."""
    begun = [node for node in move.nodes(move.batch) if marks.DRAINING in node.annotations]
    if any(state.pending for state in move.owed.values()):
        begun = []
    elif move.options.surge is None and not move.options.until_canary:
        return []
    idle = [node for node in move.nodes(move.old) if node not in begun]
    return node_changes.patch(idle, node_changes.reopen)


def rescue_replacements(move: Move) -> Actions:
    """After a stall: brings pods back from new nodes on which nothing at all has become ready.

    They may be another move's pods, since the scheduler puts them on any open node.
    """
    states = (move.recovery(each) for each in sorted({*move.owed, *move.ledger.baselines}))
    short = [state for state in states if state.down]
    pods, tried = move.snapshot.pods, move.memory.denials.keys() | move.memory.evicted
    barren = [n for n in move.nodes(move.new) if not any(p.ready for p in pods.movable_on(n))]
    names = {node.name for node in barren}
    stuck = [p for state in short for p in state.unready if p.node in names and p.uid not in tried]
    if not stuck and not any(state.down for state in move.owed.values()):
        return []
    if reopened := node_changes.patch(move.nodes(move.old), node_changes.reopen):
        return reopened
    if stuck and (cordons := node_changes.patch(barren, node_changes.cordon)):
        return [*cordons, Wait(reasons=["Cordoning the new nodes that run no pod."])]
    return [Recall(pod) for pod in stuck]
