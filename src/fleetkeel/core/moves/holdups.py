"""What holds up an unfinished move, as `status` reports it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Node
from fleetkeel.core.model.group import Instance, capacity
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves import asking, drain, growth, selection
from fleetkeel.core.moves.actions import Act, Paused
from fleetkeel.core.moves.acts import Finish, PassCanary, Reserve
from fleetkeel.core.moves.gate import admission
from fleetkeel.core.moves.move import Move
from fleetkeel.core.rules import readiness
from fleetkeel.core.rules.readiness import Readiness


def without_our_doing(
    state: Readiness, entry: JournalEntry | None, nodes: Mapping[str, Node]
) -> Readiness:
    """A move's own cordons and suspensions are not what holds it up."""
    ours = {node.name for node in nodes.values() if marks.CORDONED in node.annotations}
    state = readiness.without_our_suspensions(state, entry.suspended if entry else ())
    return replace(state, cordoned=[name for name in state.cordoned if name not in ours])


def left_to_remove(move: Move) -> list[Instance]:
    if move.journal.rolling_back:
        return selection.gained_instances(move) if move.green else []
    if move.intent.is_cut:
        return selection.emptiest_instances(move)
    return move.old


def waiting_for(move: Move) -> list[str]:
    """Why an unfinished move would not get further now."""
    with suppress(Paused):
        is_launching = move.destination and move.journal.step == "canary"
        if is_launching and (short := growth.shortfall(move, min(1, move.goal))):
            return list(short.reasons)
        objections = admission.admit(move, _next_acts(move)).objections
        if _has_only_to_launch_more(move):
            objections = [each for each in objections if each.summary != growth.NOT_READY]
        return list(asking.as_one(objections).reasons)
    return []


def _has_only_to_launch_more(move: Move) -> bool:
    """Every instance that was asked for is ready, so asking for more is simply the next step."""
    if not (side := move.destination):
        return False
    is_launched = capacity(side.group.staying) >= max(side.group.desired, side.entry.asked)
    return is_launched and len(move.readiness.serving) == len(move.new)


def _next_acts(move: Move) -> list[Act]:
    if not (going := left_to_remove(move)):
        return [Finish(move.goal if move.destination else 0)]
    if move.batch:
        return drain.batch_acts(move, going, move.batch)
    return [PassCanary(), Reserve(going, selection.next_batch(move, going))]
