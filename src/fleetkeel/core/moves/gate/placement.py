"""Rules that give evicted pods somewhere to go, from which no move will evict them again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fleetkeel.core.model.cluster import Pod
from fleetkeel.core.model.group import Instance
from fleetkeel.core.moves import placeholders, room, topology
from fleetkeel.core.moves.actions import Act
from fleetkeel.core.moves.acts import Objection, Opening, Terminate
from fleetkeel.core.moves.gate.hearing import Hearing
from fleetkeel.core.moves.move import Move
from fleetkeel.core.rules import fit
from fleetkeel.core.wording import listed

NO_FIT = "Pods fit on no node"
NO_ROOM = placeholders.NO_ROOM
ABOUT_ROOM = (NO_FIT, NO_ROOM)
# Moving a pod twice is better than standing still behind a move that is slow to begin its drain.
OTHERS_CORDON_SECONDS = 600
_OTHERS_CORDON = "others cordon"
_TAKE_FEWER = "Add nodes that can run them elsewhere in the cluster, or take fewer away."


def pods_fit_somewhere(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """On a node that remains, or one that the destination could launch, were it empty."""
    move = hearing.move
    going = act.going if isinstance(act, Opening) else move.old
    if pods := room.moving(move, (each.id for each in going)):
        places = room.remaining(move, going), room.launchable(move)
        reasons = fit.misfits(pods, [*places[0], *places[1]])
        reasons = reasons or list(topology.short_of_places(move.snapshot, pods, *places))
        if reasons:
            yield _shortage(move, NO_FIT, reasons)


def pods_have_room(hearing: Hearing, act: Act) -> Iterator[Objection]:
    move = hearing.move
    if isinstance(act, Opening):
        going, leaving = act.going, _needing_room(move, act)
    elif move.ledger.others:
        # Since the batch was reserved, another move may have begun on nodes that it counted on.
        going, leaving = [], move.batch
    else:
        return
    left = room.unprovided(move, leaving) if isinstance(act, Opening) else []
    if not (left := left or room.crowded_out(move, going, [each.id for each in leaving])):
        return
    can_launch = room.can_grow_for(move, left)
    if not can_launch and (reasons := fit.misfits(left, room.remaining(move, going))):
        yield _shortage(move, NO_FIT, reasons)
        return
    remedy = _TAKE_FEWER
    if can_launch and (side := move.destination):
        remedy = f'"{side.name}" cannot grow to fit them: its max_size is {side.group.max_size}.'
    elif can_launch and move.supply:
        remedy = f"The move asks {move.supply.name} for more."
    yield replace(_shortage(move, NO_ROOM, [_no_room_for(left), remedy]), crowded_out=left)


def room_is_not_promised_to_others(hearing: Hearing, act: Act) -> Iterator[Objection]:
    assert isinstance(act, Opening)
    move = hearing.move
    theirs = {each for claim in move.ledger.others.values() for each in claim.reserved}
    ours = {each.id for each in _needing_room(move, act)}
    if move.supply and not room.lacking_placeholders(move, ours):
        return
    if theirs and (left := room.crowded_out(move, act.going, ours | theirs)):
        objection = _shortage(move, NO_ROOM, [_no_room_for(left), _TAKE_FEWER])
        if move.supply:
            objection = replace(objection, crowded_out=room.lacking_placeholders(move, ours))
        elif move.destination:
            # It can grow once the others' pods have found their places, so it need only wait.
            reasons = [_no_room_for(left), *_also_going(move)]
            objection = Objection(NO_ROOM, reasons, progress=objection.progress)
        yield objection


def _needing_room(move: Move, act: Opening) -> Sequence[Instance]:
    """A surge makes room batch by batch. Otherwise all of it must be there before the first."""
    if move.journal.step == "canary":
        return ()  # Only one pod is to try it, and that it fits there is another rule's concern.
    return act.batch if move.is_gradual else act.going


def _no_room_for(pods: Sequence[Pod]) -> str:
    return f"The nodes that remain have no room for {listed(pods)}."


def _also_going(move: Move) -> list[str]:
    names = [name for name, claim in move.ledger.others.items() if claim.going]
    return [f"Nodes of {listed(names)} are being taken away too."] if names else []


def _shortage(move: Move, summary: str, reasons: Sequence[str]) -> Objection:
    """Only new nodes losing their start-up taints, or other moves getting on, can end it."""
    others = tuple((claim.going, claim.batch) for claim in move.ledger.others.values())
    is_in_flux = any(claim.is_replaced and claim.going for claim in move.ledger.others.values())
    objection = Objection(summary, [*reasons, *_also_going(move)], progress=(summary, others))
    return objection if is_in_flux else replace(objection, patience_seconds=room.GRACE_SECONDS)


def batch_is_reserved(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """A claim lapses when its runner stalls, and others may have taken its room since."""
    move = hearing.move
    named = act.instance_ids if isinstance(act, Terminate) else ()
    if not (move.has_reserved_batch and move.memory.batch.issuperset(named)):
        yield Objection()


def batch_is_cordoned(hearing: Hearing, act: Act) -> Iterator[Objection]:
    if not all(node.cordoned for node in hearing.move.nodes(hearing.move.batch)):
        yield Objection()


def others_have_cordoned(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """So that no pod lands on a node that another move is about to drain."""
    move, snapshot = hearing.move, hearing.move.snapshot
    since = move.memory.timers.get(_OTHERS_CORDON, snapshot.now)
    if not move.ledger.others or snapshot.now >= since + OTHERS_CORDON_SECONDS:
        return
    nodes, pods = snapshot.nodes or {}, room.moving(move, move.memory.batch)
    for name, claim in sorted(move.ledger.others.items()):
        going = (nodes[each] for each in claim.going if each in nodes)
        places = [fit.Place(node, snapshot.pods) for node in going if node.takes_pods]
        if fit.accepts_any(pods, places):
            reason = f'Waiting for the move of "{name}" to cordon, so that no pod is moved twice.'
            yield Objection(reasons=[reason], progress=snapshot.now, timer=_OTHERS_CORDON)
