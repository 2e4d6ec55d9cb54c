"""What the gate says of a move that is not running: beforehand, or for `status`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Node
from fleetkeel.core.model.group import Instance
from fleetkeel.core.model.journal import Entry
from fleetkeel.core.moves import asking, cautions, drain, growth, kinds, selection
from fleetkeel.core.moves.actions import Act, Paused
from fleetkeel.core.moves.acts import Finish, PassCanary, Reserve
from fleetkeel.core.moves.gate import admission, placement, terminations
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules import eviction, readiness
from fleetkeel.core.rules.readiness import Readiness


def before_draining(move: Move, going: Sequence[Instance]) -> Iterator[Problem]:
    move = _once_started(move)
    snapshot = move.snapshot
    evicted = [p for p in move.pods_on(going) if not (p.is_stopping or snapshot.is_at_work(p))]
    yield from eviction.obstacles(evicted, snapshot.budgets, move.options.consent)
    yield from kinds.of(move.source.group).against_draining(move, going)
    yield from cautions.beforehand(move, going)
    pinned = admission.foresee(
        move, Reserve(going, going), [terminations.pinned_pods_have_no_budget]
    )
    yield from (Problem(each.summary, "\n".join(each.reasons)) for each in pinned)
    # A destination will make room as it goes, so beforehand only the fit can be judged.
    rules = [placement.pods_fit_somewhere]
    if not move.brings_nodes:
        rules += [placement.pods_have_room, placement.room_is_not_promised_to_others]
    # A destroy's plan may also add nodes or remove the workloads, so its drain decides.
    is_certain = move.destination is not None or move.intent.is_cut or move.intent.is_drain
    for objection in admission.foresee(move, Reserve(going, going), rules):
        yield Problem(objection.summary, "\n".join(objection.reasons), warning=not is_certain)


def _once_started(move: Move) -> Move:
    """The move itself waits out start-up taints, and other moves that bring new nodes."""
    if not (cluster := move.snapshot.cluster):
        return move
    starting = {
        node.instance_id: replace(node, taints=tuple(t for t in node.taints if t not in taints))
        for node in move.nodes(move.new)
        if (taints := node.starting_taints)
    }
    others, nodes = move.ledger.others, cluster.nodes
    replaced = (each for claim in others.values() if claim.is_replaced for each in claim.going)
    reopened = {each: replace(nodes[each], cordoned=False) for each in replaced if each in nodes}
    reducing = {name: claim for name, claim in others.items() if not claim.is_replaced}
    snapshot = replace(
        move.snapshot,
        cluster=replace(cluster, nodes={**nodes, **starting, **reopened}),
        claims=replace(move.snapshot.claims, moves=reducing),
    )
    return replace(move, snapshot=snapshot)


def without_our_doing(
    state: Readiness, entry: Entry | None, nodes: Mapping[str, Node]
) -> Readiness:
    """A move's own cordons and suspensions are not what holds it up."""
    ours = {node.name for node in nodes.values() if marks.CORDONED in node.annotations}
    state = readiness.without_our_suspensions(state, entry.suspended if entry else ())
    return replace(state, cordoned=[name for name in state.cordoned if name not in ours])


def left_to_remove(move: Move) -> list[Instance]:
    if move.journal.back:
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
        return list(asking.as_one(admission.admit(move, _next_acts(move)).objections).reasons)
    return []


def _next_acts(move: Move) -> list[Act]:
    if not (going := left_to_remove(move)):
        return [Finish(move.goal if move.destination else 0)]
    if move.batch:
        return drain.batch_acts(move, going, move.batch)
    return [PassCanary(), Reserve(going, selection.next_batch(move, going))]
