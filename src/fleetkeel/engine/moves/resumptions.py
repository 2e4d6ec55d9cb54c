"""How each kind of move is checked and taken up again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal, marks
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.model.supply import NODE_POOL_PREFIX
from fleetkeel.core.moves import checks, openings, outline, phases, unfinished
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.options import (
    DrainRequest,
    Options,
    Request,
    RollRequest,
)
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.engine import clusters
from fleetkeel.engine.apply.draining import check_scale_in
from fleetkeel.engine.moves import drain, handover, preflight, roll, shift
from fleetkeel.engine.moves.events import Outcome
from fleetkeel.engine.moves.runner import Runner
from fleetkeel.engine.moves.side_by_side import Job


@dataclass(frozen=True)
class Stopped:
    """A move as its journal describes it."""

    group: Group
    entry: JournalEntry
    options: Options
    cluster: str | None


@dataclass(frozen=True)
class Resumption:
    stopped: Stopped
    job: Job
    steps: outline.Outline
    problems: Sequence[Problem] = ()


def of(aws: Region, stopped: Stopped) -> Resumption:
    """Writes nothing. Blockers are either raised, or among its problems."""
    return _planner(stopped.entry)(aws, stopped)


def _planner(entry: JournalEntry) -> Callable[[Region, Stopped], Resumption]:
    if entry.role == "green":
        return _stranded_green
    if entry.rolling_back or entry.kind == "shift":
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
    green = None if entry.rolling_back else entry.peer
    request = Request(
        stopped.group.name, green, stopped.cluster, entry.rolling_back, stopped.options
    )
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
        raise Refusal(changed_meanwhile(stopped.group))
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
                raise Refusal(changed_meanwhile(group))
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


def changed_meanwhile(group: Group) -> Problem:
    detail = f'Someone else has gone on with the move of "{group.label}". Run this again.'
    return Problem("Another runner took over", detail)
