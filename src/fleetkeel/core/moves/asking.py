"""Puts a move's acts to the gate, and turns its answer into what the move does next."""

from collections.abc import Sequence
from dataclasses import replace

from fleetkeel.core.moves import room
from fleetkeel.core.moves.actions import Act, Actions, StartTimer, Wait
from fleetkeel.core.moves.acts import Finish, Grow, Objection, PassCanary
from fleetkeel.core.moves.gate.admission import admit
from fleetkeel.core.moves.move import Move

# These only ask. Once the gate agrees there is nothing to perform.
_QUESTIONS = (Grow, PassCanary, Finish)


def through_gate(move: Move, wanted: Actions) -> Actions:
    """What a task wants, all or nothing: the other actions lead up to its acts, or follow them."""
    if not (acts := [each for each in wanted if isinstance(each, Act)]):
        return wanted
    verdict = admit(move, acts)
    if not verdict.permits:
        return heeding(move, verdict.objections)
    permits = {type(permit.acts[0]): permit for permit in verdict.permits}
    decided: Actions = []
    for action in wanted:
        if not isinstance(action, Act):
            decided.append(action)
        elif not isinstance(action, _QUESTIONS) and type(action) in permits:
            decided.append(permits.pop(type(action)))
    return decided


def heeding(move: Move, objections: Sequence[Objection]) -> Actions:
    """More nodes, if that is what the first objection calls for. Otherwise a wait."""
    spoken = [each for each in objections if each.reasons]
    if spoken and spoken[0].crowded_out and (more := room.grow_for(move, spoken[0].crowded_out)):
        return more
    timers = {each.timer for each in objections if each.timer} - move.memory.timers.keys()
    return [*map(StartTimer, sorted(timers)), as_one(objections)]


def as_one(objections: Sequence[Objection]) -> Wait:
    first = next((each for each in objections if each.reasons), Objection())
    return replace(
        first,
        reasons=list(dict.fromkeys(reason for each in objections for reason in each.reasons)),
        progress=tuple(each.progress for each in objections if each.progress is not None) or None,
        patience_seconds=min(each.patience_seconds for each in (first, *objections)),
        may_take_seconds=min((e.may_take_seconds for e in objections if e.reasons), default=0),
    )
