"""Empties groups into a Karpenter NodePool, or into the rest of their cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fleetkeel.aws import balancers
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.supply import NODE_POOL_PREFIX
from fleetkeel.core.moves import checks, kinds, openings, outline, phases, placeholders, room
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.kinds import node_pool, rest_of_cluster
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.options import DrainRequest, Request
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.plan.reductions import Reduction
from fleetkeel.core.problems import Problem, Refusal, has_errors, warning
from fleetkeel.core.wording import listed
from fleetkeel.engine import clusters
from fleetkeel.engine.moves import preflight, side_by_side
from fleetkeel.engine.moves.events import Outcome, Report
from fleetkeel.engine.moves.runner import Runner
from fleetkeel.engine.moves.side_by_side import Job
from fleetkeel.kube.cluster import Cluster


@dataclass(frozen=True)
class Plan:
    request: DrainRequest
    moves: Sequence[Move]
    retired: Sequence[Group]
    """The sources that have nothing left to do."""
    cluster: Cluster | None = None
    warnings: Sequence[Problem] = ()


def steps(move: Move) -> outline.Outline:
    """Those still to take."""
    return outline.remaining(outline.drain(move), move.journal)


def drain(
    aws: Region, request: DrainRequest, report: Report = lambda event: None, name: str | None = None
) -> Outcome:
    """Checks every group, then drains them side by side. Raises Paused if one stops part way."""
    with errors.explained():
        return perform(aws, make(aws, request), report, name)


def make(aws: Region, request: DrainRequest) -> Plan:
    """Writes nothing. Raises a Refusal with the blockers of all the groups."""
    groups, moves, retired = preflight.find_all(aws, request.sources), [], []
    problems: list[Problem] = []
    for group in groups:
        if entry := _opening(request, group):
            moves.append(Move(Side(group, entry), options=request.options))
            as_a_shift = Request(group.name, None, request.cluster, options=request.options)
            problems += preflight.group_problems(aws, as_a_shift, entry, group, None)
            problems += _attachment_problems(aws, group, groups)
        else:
            retired.append(group)
    if not moves:
        return Plan(request, moves, retired)
    try:
        cluster = clusters.connect(aws, request.cluster)
        if denied := clusters.missing_permissions(cluster, request.options.consent):
            raise Refusal(*denied)
        moves = _with_their_supply(aws, cluster, request, moves)
        problems += (each for move in moves for each in _cluster_problems(cluster, move))
    except Refusal as refusal:
        raise Refusal(*problems, *refusal.problems) from None
    problems = list(dict.fromkeys(problems))
    if has_errors(problems):
        raise Refusal(*sorted(problems, key=lambda problem: not problem.warning))
    return Plan(request, moves, retired, cluster, problems)


def _opening(request: DrainRequest, group: Group) -> journal.JournalEntry | None:
    peer = NODE_POOL_PREFIX + request.node_pool if request.node_pool else ""
    if (found := journal.unfinished(group)) and (found.kind, found.peer) != ("drain", peer):
        raise Refusal(checks.in_another_move(group))
    return openings.drain(group, peer)


def _attachment_problems(aws: Region, group: Group, sources: Sequence[Group]) -> Iterator[Problem]:
    """Auto Scaling registers only the instances of the groups that are attached."""
    going = {each.id for source in sources for each in source.instances}
    for name, states in balancers.target_health(aws, group.attachments).items():
        if "healthy" in states.values() and states.keys() <= going:
            detail = (
                f"{name} has no target but the instances that would be drained. Register the "
                "nodes that take over, as a TargetGroupBinding does, or detach it if it is unused."
            )
            yield Problem("A target group would be emptied", detail)


def _with_their_supply(
    aws: Region, cluster: Cluster, request: DrainRequest, moves: Sequence[Move]
) -> list[Move]:
    """Each sees the cluster as if the others had begun."""
    planned = {m.blue.name: Reduction(frozenset(e.id for e in m.old), is_cut=False) for m in moves}
    snapshot = clusters.with_planned(clusters.survey(aws, cluster), planned)
    if request.node_pool:
        snapshot = replace(snapshot, supply=node_pool.supply(cluster.node_pool(request.node_pool)))
    elif moves[0].journal.autoscaled or _lacks_room(replace(moves[0], snapshot=snapshot)):
        others = (group for group in aws.groups.all() if group.name not in planned)
        if rest_of_cluster.can_grow(snapshot, others):
            snapshot = replace(snapshot, supply=rest_of_cluster.SUPPLY)
    return [_seeing(move, snapshot) for move in moves]


def _lacks_room(move: Move) -> bool:
    going = {each.id for each in move.old} | move.ledger.going_elsewhere
    return bool(room.crowded_out(move, move.old, going))


def _seeing(move: Move, snapshot: Snapshot) -> Move:
    entry = replace(move.journal, autoscaled=snapshot.supply is rest_of_cluster.SUPPLY)
    return replace(move, blue=Side(move.blue.group, entry), snapshot=snapshot)


def _cluster_problems(cluster: Cluster, move: Move) -> Iterator[Problem]:
    group = move.blue.group
    if group.ready_capacity and not group.has_any_of(move.snapshot.nodes or ()):
        yield checks.wrong_cluster(cluster.name, group)
        return
    yield from node_pool.against_stranding_karpenter(move)
    if name := move.journal.peer.removeprefix(NODE_POOL_PREFIX):
        yield from node_pool.against_supplying(move, cluster.node_pool(name))
    elif move.supply:
        detail = (
            "The rest of the cluster has too little room for the pods. The drain asks an "
            "autoscaler for more before each batch, and pauses if none comes."
        )
        yield warning("More nodes are needed", detail)
    yield from clusters.check(cluster, move, move.snapshot)
    if move.supply and (pods := room.moving(move, (each.id for each in move.old))):
        cluster.add_placeholder(pods[0], placeholders.owner(move), dry_run=True)


def jobs(plan: Plan) -> list[Job]:
    return [
        Job(move.blue.name, plan.request.options, plan.cluster, partial(_perform_one, plan, move))
        for move in plan.moves
    ]


def perform(aws: Region, plan: Plan, report: Report, name: str | None = None) -> Outcome:
    outcomes = side_by_side.run(aws, jobs(plan), report, name)
    for group in plan.retired:
        Runner(aws, plan.request.options, report, name).clear_dead_leases(group)
    if plan.retired:
        retired = listed([group.label for group in plan.retired])
        outcomes.append(Outcome(f"Already empty and retired: {retired}."))
    return Outcome.of_all(outcomes)


def _perform_one(plan: Plan, move: Move, runner: Runner) -> Outcome:
    with runner.holding_leases():
        group = runner.take(move.blue.group)
        # Another runner may have come and gone since the plan was made.
        if entry := _opening(plan.request, group):
            entry = replace(entry, kubernetes=True, autoscaled=move.journal.autoscaled)
            runner.enlist_blue(group, entry, plan.request.cluster)
            runner.run(phases.DRAIN, steps(move))
    to = f" into {move.journal.peer}" if move.journal.peer else ""
    advice = kinds.of(group).advice(move.blue.group, move.journal)
    return Outcome(f"Drained {group.label}{to}. It is retired.", tuple(advice))
