"""Finishes any unfinished move, from what its journal says, whoever began it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal, marks
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import Entry
from fleetkeel.core.model.supply import NODE_POOL_PREFIX
from fleetkeel.core.moves import checks, openings, outline, phases, recorded_options, unfinished
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.options import (
    DrainRequest,
    Options,
    Request,
    ResumeRequest,
    RollRequest,
)
from fleetkeel.core.problems import Problem, Refusal, has_errors, warning
from fleetkeel.core.wording import listed
from fleetkeel.engine import cluster_choice, clusters, observe
from fleetkeel.engine.apply.draining import check_scale_in
from fleetkeel.engine.moves import drain, handover, leases, preflight, roll, shift, side_by_side
from fleetkeel.engine.moves.events import Outcome, Report
from fleetkeel.engine.moves.runner import Runner
from fleetkeel.engine.moves.side_by_side import Job


@dataclass(frozen=True)
class Stopped:
    """A move as its journal describes it."""

    group: Group
    entry: Entry
    options: Options
    cluster: str | None


@dataclass(frozen=True)
class Resumption:
    stopped: Stopped
    job: Job
    steps: outline.Outline
    warnings: Sequence[Problem] = ()


@dataclass(frozen=True)
class Plan:
    resumptions: Sequence[Resumption]
    idle: Sequence[Group]
    """The groups that were named, and are in no move."""
    warnings: Sequence[Problem]
    parallel: int | None


def resume(
    aws: Region,
    request: ResumeRequest,
    report: Report = lambda event: None,
    name: str | None = None,
) -> Outcome:
    """Checks every move, then runs them side by side. Raises Paused if one stops part way."""
    with errors.explained():
        return perform(aws, make(aws, request), report, name)


def make(aws: Region, request: ResumeRequest) -> Plan:
    """Writes nothing. Raises a Refusal with the blockers of all the moves."""
    groups, problems = _find(aws, request)
    moving = [group for group in groups if group.is_moving]
    peers = observe.existing(aws, sorted({_entry(group).peer for group in moving}))
    blues = {blue.name: blue for blue in (_blue_of(group, peers) for group in moving)}
    resumptions = []
    for blue in blues.values():
        try:
            stopped = _stopped(aws, request, blue, peers)
            resumptions.append(_planner(stopped.entry)(aws, stopped))
            problems += resumptions[-1].warnings
        except Refusal as refusal:
            problems += refusal.problems
    problems = sorted(dict.fromkeys(problems), key=lambda problem: not problem.warning)
    if has_errors(problems):
        raise Refusal(*problems)
    recorded = min(
        filter(None, (each.stopped.entry.parallel for each in resumptions)), default=None
    )
    idle = [group for group in groups if not group.is_moving]
    return Plan(resumptions, idle, problems, request.parallel or recorded)


def perform(aws: Region, plan: Plan, report: Report, name: str | None = None) -> Outcome:
    jobs = [each.job for each in plan.resumptions]
    outcomes = side_by_side.run(aws, jobs, report, name, plan.parallel)
    for group in plan.idle:
        Runner(aws, Options(), report, name).clear_dead_leases(group)
    if plan.idle:
        outcomes.append(
            Outcome(f"No move is unfinished in {listed([g.label for g in plan.idle])}.")
        )
    return Outcome.of_all(outcomes) if outcomes else Outcome(f"No move has stopped in {aws.name}.")


def _find(aws: Region, request: ResumeRequest) -> tuple[list[Group], list[Problem]]:
    if request.groups:
        return preflight.find_all(aws, request.groups), []
    moving = [group for group in aws.groups.all() if group.is_moving and not group.deleting]
    running = [group.label for group in moving if leases.is_held(group)]
    detail = (
        f"A runner has been at work on {listed(running)} in the last minute. If it has been "
        "killed since, name the groups to take them over."
    )
    stopped = sorted((g for g in moving if g.label not in running), key=lambda group: group.name)
    return stopped, [warning("Running moves are left alone", detail)] * bool(running)


def _entry(group: Group) -> Entry:
    entry = journal.read(group)
    assert entry
    return entry


def _blue_of(group: Group, peers: dict[str, Group]) -> Group:
    entry = _entry(group)
    return unfinished.blue_of(Side(group, entry), peers.get(entry.peer)).group


def _stopped(aws: Region, request: ResumeRequest, group: Group, peers: dict[str, Group]) -> Stopped:
    entry = _entry(group)
    options = recorded_options.overruled(recorded_options.decode(group, entry), request.overrides)
    if not entry.has_cluster and entry.role == "blue":
        return Stopped(group, entry, options, request.cluster)
    groups = [group, *filter(None, [peers.get(entry.peer)])]
    if not (entry.has_cluster or request.cluster or cluster_choice.named_by(groups)):
        return Stopped(group, entry, options, None)
    return Stopped(group, entry, options, request.cluster or cluster_choice.choose(aws, groups))


def _planner(entry: Entry) -> Callable[[Region, Stopped], Resumption]:
    if entry.role == "green":
        return _stranded_green
    if entry.back or entry.kind == "shift":
        return _shift
    if entry.abandoning or entry.kind == "roll":
        return _roll
    return {"drain": _drain, "scale_in": _scale_in, "destroy": _handover}[entry.kind]


def _roll(aws: Region, stopped: Stopped) -> Resumption:
    entry, name = stopped.entry, stopped.group.name
    request = RollRequest(
        [name], stopped.cluster, bool(entry.since), entry.abandoning, stopped.options
    )
    plan = roll.make(aws, replace(request, parallel=entry.parallel or None), [stopped.group])
    return Resumption(stopped, roll.jobs(plan)[0], plan.steps(plan.moves[0]), plan.warnings)


def _shift(aws: Region, stopped: Stopped) -> Resumption:
    entry = stopped.entry
    green = None if entry.back else entry.peer
    request = Request(stopped.group.name, green, stopped.cluster, entry.back, stopped.options)
    plan = preflight.make(aws, request)
    return Resumption(stopped, shift.job(plan), plan.steps, plan.warnings)


def _stranded_green(aws: Region, stopped: Stopped) -> Resumption:
    """Nothing says what the move was for, so all that is left is to free this group."""
    request = Request(stopped.entry.peer, stopped.group.name, stopped.cluster, rollback=True)
    plan = preflight.make(aws, replace(request, options=stopped.options))
    return Resumption(stopped, shift.job(plan), plan.steps, plan.warnings)


def _drain(aws: Region, stopped: Stopped) -> Resumption:
    pool = stopped.entry.peer.removeprefix(NODE_POOL_PREFIX) or None
    request = DrainRequest([stopped.group.name], pool, stopped.cluster or "", stopped.options)
    plan = drain.make(aws, request)
    if not plan.moves:
        raise Refusal(_finished_meanwhile(stopped.group))
    return Resumption(stopped, drain.jobs(plan)[0], drain.steps(plan.moves[0]), plan.warnings)


def _scale_in(aws: Region, stopped: Stopped) -> Resumption:
    group, sizes = stopped.group, openings.sizes_after_scale_in(stopped.group, stopped.entry)
    cluster = None if stopped.cluster is None else clusters.connect(aws, stopped.cluster)
    problems = check_scale_in(aws, cluster, group, sizes.desired, stopped.options, {})
    steps = outline.scale_in(group, sizes)

    def perform_cut(runner: Runner) -> Outcome:
        with runner.holding_leases():
            taken = runner.take(group)
            if (entry := journal.unfinished(taken)) != stopped.entry:
                raise Refusal(_finished_meanwhile(group))
            assert entry
            runner.enlist_blue(
                taken, replace(entry, step="open", kubernetes=cluster is not None), stopped.cluster
            )
            runner.run(phases.scale_in(taken, sizes), steps)
        advice = "Apply the Terraform configuration again, to record the new size in its state."
        return Outcome(f"Scaled {group.label} in to {sizes.desired}.", (advice,))

    job = Job(group.name, stopped.options, cluster, perform_cut)
    return Resumption(stopped, job, steps, problems)


def _handover(aws: Region, stopped: Stopped) -> Resumption:
    group, entry = stopped.group, stopped.entry
    lineage, replacement = group.tags.get(marks.LINEAGE), entry.replacement or entry.peer
    members = handover.candidates(aws, group, lineage, replacement, None)
    terms = handover.Terms(members, replacement, stopped.cluster, entry.adds_up)
    problems = list(_against_resuming_a_handover(aws, stopped))
    cluster = None if stopped.cluster is None else clusters.connect(aws, stopped.cluster)
    problems += clusters.missing_permissions(cluster, stopped.options.consent) if cluster else ()
    planned = replace(openings.handover(group), kubernetes=cluster is not None)
    steps = outline.remaining(outline.handover(Move(Side(group, planned))), planned)
    job = Job(group.name, stopped.options, cluster, partial(handover.resume, group, terms))
    return Resumption(stopped, job, steps, problems)


def _against_resuming_a_handover(aws: Region, stopped: Stopped) -> Iterator[Problem]:
    group, entry = stopped.group, stopped.entry
    yield from checks.against_moving(group, reads.active_refresh(aws, group.name))
    # Such a journal may be from before its successor was found, or its cluster reached.
    if not entry.began_at and not (entry.kubernetes or entry.has_reached("fence")):
        detail = (
            f'An earlier release began to destroy "{group.label}", and had not yet recorded where '
            f"its work goes. Apply again to go on, or undo it with "
            f"`{unfinished.undo_command(group, entry)}`."
        )
        yield Problem("Only an apply can finish it", detail)


def _finished_meanwhile(group: Group) -> Problem:
    detail = f'Someone else has gone on with the move of "{group.label}". Run this again.'
    return Problem("Another runner took over", detail)
