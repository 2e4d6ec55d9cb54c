"""What the gate has against a drain that has yet to begin: for a plan, a review or a dry run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fleetkeel.core.model.group import Instance
from fleetkeel.core.moves import cautions, kinds
from fleetkeel.core.moves.acts import Reserve
from fleetkeel.core.moves.gate import admission, placement, terminations
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules import eviction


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
