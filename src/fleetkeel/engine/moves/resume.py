"""Finishes any unfinished move, from what its journal says, whoever began it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves import recorded_options, unfinished
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.options import (
    Options,
    ResumeRequest,
)
from fleetkeel.core.problems import Problem, Refusal, has_errors
from fleetkeel.core.wording import listed
from fleetkeel.engine import cluster_choice, observe
from fleetkeel.engine.moves import (
    leases,
    preflight,
    resumptions,
    side_by_side,
)
from fleetkeel.engine.moves.events import Outcome, Report
from fleetkeel.engine.moves.resumptions import Resumption, Stopped
from fleetkeel.engine.moves.runner import Runner
from fleetkeel.engine.observe import Identity


@dataclass(frozen=True)
class Plan:
    resumptions: Sequence[Resumption]
    idle: Sequence[Group]
    """The groups that were named, and are in no move."""
    running: Sequence[Group]
    """Those that a living runner is moving, if no group was named."""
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
    groups, running = _find(aws, request)
    problems = [replace(_left_alone(running), warning=True)] if running else []
    moving = [group for group in groups if group.is_moving]
    peers = observe.existing(aws, sorted({_entry(group).peer for group in moving}))
    blues = {blue.name: blue for blue in (_blue_of(group, peers) for group in moving)}
    found = []
    for blue in blues.values():
        try:
            stopped = _stopped(aws, request, blue, peers)
            found.append(resumptions.of(aws, stopped))
            problems += found[-1].problems
        except Refusal as refusal:
            problems += refusal.problems
    problems = sorted(dict.fromkeys(problems), key=lambda problem: not problem.warning)
    if has_errors(problems):
        raise Refusal(*problems)
    recorded = min(filter(None, (each.stopped.entry.parallel for each in found)), default=None)
    idle = [group for group in groups if not group.is_moving]
    return Plan(found, idle, running, problems, request.parallel or recorded)


def perform(aws: Region, plan: Plan, report: Report, name: str | None = None) -> Outcome:
    jobs = [replace(each.job, perform=partial(_if_unchanged, each)) for each in plan.resumptions]
    outcomes = side_by_side.run(aws, jobs, report, name, plan.parallel)
    for group in plan.idle:
        Runner(aws, Options(), report, name).clear_dead_leases(group)
    if plan.running:
        raise Paused(_left_alone(plan.running)).adding(*(each.summary for each in outcomes))
    if plan.idle:
        outcomes.append(
            Outcome(f"No move is unfinished in {listed([g.label for g in plan.idle])}.")
        )
    return Outcome.of_all(outcomes) if outcomes else Outcome(f"No move has stopped in {aws.name}.")


def _if_unchanged(resumption: Resumption, runner: Runner) -> Outcome:
    """Someone may have undone the move while the user was being asked, and it must not restart."""
    stopped = resumption.stopped
    group = observe.require(runner.aws, Identity(stopped.group.name, stopped.group.arn))
    found = journal.unfinished(group)
    if not found or _purpose(found) != _purpose(stopped.entry):
        raise Refusal(resumptions.changed_meanwhile(group))
    return resumption.job.perform(runner)


def _purpose(entry: JournalEntry) -> tuple[object, ...]:
    return entry.kind, entry.role, entry.peer, entry.rolling_back, entry.abandoning


def _find(aws: Region, request: ResumeRequest) -> tuple[list[Group], list[Group]]:
    """The groups to take up, and those to leave to their runners."""
    if request.groups:
        return preflight.find_all(aws, request.groups), []
    moving = _moving(aws.groups.all())
    if not any(map(leases.is_held, moving)):
        return moving, []
    alive = leases.being_renewed(aws, moving)
    moving = _moving(aws.groups.named([group.name for group in moving]).values())
    return [g for g in moving if g.name not in alive], [g for g in moving if g.name in alive]


def _moving(groups: Iterable[Group]) -> list[Group]:
    found = (group for group in groups if group.is_moving and not group.deleting)
    return sorted(found, key=lambda group: group.name)


def _left_alone(running: Sequence[Group]) -> Problem:
    detail = f"The moves of {listed([group.label for group in running])} are left to their runners."
    return Problem("Another runner is active", detail)


def _entry(group: Group) -> JournalEntry:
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
