"""Replaces the out-of-date instances of groups managed by any tool, side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal, marks
from fleetkeel.core.model.group import Group, capacity
from fleetkeel.core.moves import checks, openings, outline, phases
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.kinds import against_rolling
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.options import DEFAULT_SURGE, RollRequest
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.plan import resumed_rolls
from fleetkeel.core.problems import Problem, Refusal, has_errors, warning
from fleetkeel.core.rules import staleness
from fleetkeel.core.wording import counted, listed
from fleetkeel.engine import clusters, observe
from fleetkeel.engine.moves import preflight, side_by_side
from fleetkeel.engine.moves.events import Outcome, Report
from fleetkeel.engine.moves.observer import Observer
from fleetkeel.engine.moves.runner import Runner
from fleetkeel.engine.moves.side_by_side import Job
from fleetkeel.engine.observe import Identity
from fleetkeel.kube.cluster import Cluster


@dataclass(frozen=True)
class Plan:
    request: RollRequest
    moves: Sequence[Move]
    """Of the groups that have something to do."""
    idle: Sequence[Group]
    cluster: Cluster | None = None
    warnings: Sequence[Problem] = ()

    def steps(self, move: Move) -> outline.Outline:
        words = outline.abandon if self.request.abandon else outline.roll
        return words(move, drains=self.cluster is not None)


def roll(
    aws: Region, request: RollRequest, report: Report = lambda event: None, name: str | None = None
) -> Outcome:
    """Checks every group, then rolls each. Raises Paused if one stops part way."""
    with errors.explained():
        return perform(aws, make(aws, request), report, name)


def make(aws: Region, request: RollRequest, groups: Sequence[Group] | None = None) -> Plan:
    """Writes nothing. Raises a Refusal with the blockers of all the groups."""
    surge = request.options.surge or DEFAULT_SURGE
    request = replace(request, options=replace(request.options, surge=surge))
    groups, problems = (groups, []) if groups else _find(aws, request)
    if request.everything:
        groups = [each if each.is_moving else with_late_launches(aws, each) for each in groups]
    # A resumed --all must not count as old what it has launched, in this group or an earlier one.
    begun = [entry.since for entry in map(journal.unfinished, groups) if entry and entry.since]
    since = min(begun, default=int(max((g.seen_at for g in groups), default=0)) + 1)
    moves, idle = [], []
    for group in groups:
        if (entry := journal.unfinished(group)) and not entry.is_in_place:
            problems.append(checks.in_another_move(group))
            continue
        move = opening(aws, request, group, since if request.everything else 0)
        if group.is_moving or (move.old and not request.abandon):
            moves.append(move)
            problems += _group_problems(aws, request, move)
        else:
            idle.append(group)
    cluster = None
    try:
        problems += preflight.unknown_alarms(aws, request.options.alarms if moves else ())
        if moves and request.cluster is not None:
            cluster = clusters.connect(aws, request.cluster)
            problems += _cluster_problems(aws, cluster, request, moves)
    except Refusal as refusal:
        problems += refusal.problems
    if has_errors(problems):
        raise Refusal(*sorted(problems, key=lambda problem: not problem.warning))
    return Plan(request, moves, idle, cluster, problems)


def with_late_launches(aws: Region, group: Group) -> Group:
    """What was launched just before the roll is old too, but may not be listed yet."""
    if group.desired <= capacity(group.staying):
        return group
    aws.clock.sleep(staleness.LAUNCH_SECONDS)
    return observe.require(aws, Identity(group.name, group.arn), instances=True)


def with_tags(aws: Region, tags: Sequence[str]) -> list[Group]:
    """Each is KEY or KEY=VALUE, and a group must have them all."""
    wanted = [tag.partition("=") for tag in tags]
    return [
        group
        for group in sorted(aws.groups.all(), key=lambda group: group.name)
        if not group.deleting
        and all(key in group.tags and (not eq or group.tags[key] == v) for key, eq, v in wanted)
    ]


def _find(aws: Region, request: RollRequest) -> tuple[list[Group], list[Problem]]:
    groups, problems = {each.name: each for each in preflight.find_all(aws, request.groups)}, []
    if not request.tags:
        return list(groups.values()), []
    tagged = with_tags(aws, request.tags)
    if not tagged:
        detail = (
            f"No group in {aws.name} is tagged {' and '.join(request.tags)}. Check the spelling."
        )
        raise Refusal(Problem("No group has the tag", detail))
    if managed := [group.label for group in tagged if group.node_group]:
        detail = (
            f"EKS updates its own managed node groups, so these are not rolled: {listed(managed)}."
        )
        problems.append(warning("Managed node groups are left out", detail))
    groups |= {group.name: group for group in tagged if not group.node_group}
    return list(groups.values()), problems


def opening(aws: Region, request: RollRequest, group: Group, since: int) -> Move:
    entry = openings.in_place(group, "roll")
    move = Move(Side(group, replace(entry, since=entry.since or since)), options=request.options)
    return replace(move, snapshot=Snapshot(outdated=Observer(aws).outdated(move)))


def _group_problems(aws: Region, request: RollRequest, move: Move) -> Iterator[Problem]:
    group = move.blue.group
    yield from checks.needs_its_cluster(move.journal, request.cluster)
    yield from preflight.room_for_journal(aws, group, None, request.options)
    if not request.abandon:
        yield from checks.against_moving(group, reads.active_refresh(aws, group.name))
        yield from against_rolling(move)


def _cluster_problems(
    aws: Region, cluster: Cluster, request: RollRequest, moves: Sequence[Move]
) -> list[Problem]:
    if (
        denied := clusters.missing_permissions(cluster, request.options.consent)
    ) or request.abandon:
        return denied
    snapshot = clusters.survey(aws, cluster)
    return [each for move in moves for each in clusters.check_in_place(cluster, move, snapshot)]


def jobs(plan: Plan) -> list[Job]:
    return [
        Job(move.blue.name, plan.request.options, plan.cluster, partial(perform_one, plan, move))
        for move in plan.moves
    ]


def perform(aws: Region, plan: Plan, report: Report, name: str | None = None) -> Outcome:
    outcomes = side_by_side.run(aws, jobs(plan), report, name, plan.request.parallel)
    for group in plan.idle:
        Runner(aws, plan.request.options, report, name).clear_dead_leases(group)
    nothing = "No roll to abandon" if plan.request.abandon else "Nothing is out of date"
    if plan.idle:
        outcomes.append(Outcome(f"{nothing} in {listed([group.name for group in plan.idle])}."))
    return Outcome.of_all(outcomes) if outcomes else Outcome(f"{nothing}.")


def perform_one(plan: Plan, move: Move, runner: Runner, *, by_apply: bool = False) -> Outcome:
    request = plan.request
    with runner.holding_leases():
        group = runner.take(move.blue.group)
        # Another runner may have come and gone since the plan was made.
        if (found := journal.unfinished(group)) and not found.is_in_place:
            raise Refusal(checks.in_another_move(group))
        entry = openings.in_place(group, "roll")
        entry = replace(
            entry,
            since=move.journal.since,
            kubernetes=plan.cluster is not None,
            by_apply=entry.by_apply or by_apply,
            settles=request.settles or entry.settles,
            parallel=request.parallel or 0,
            abandoning=request.abandon,
        )
        runner.enlist_blue(group, entry, request.cluster)
        *work, closing = phases.ABANDON if request.abandon else phases.ROLL
        runner.run(work, plan.steps(move))
        group = runner.move.blue.group
        if entry.settles and not (by_apply or request.abandon):
            runner.with_journal_saved(partial(_tell_the_next_plan, runner))
        runner.run([closing], {})
    if request.abandon:
        return Outcome(f"Abandoned the roll of {group.name}, which is at {group.desired}.")
    old = {each.id for each in move.old}
    spare = len(runner.memory.terminated_at.keys() - old)
    also = f" It also ended {counted(spare, 'spare instance')}." * bool(spare)
    rolled = counted(len(old), "instance")
    return Outcome(f"Rolled {rolled} of {group.name}, which is at {group.desired}.{also}")


def _tell_the_next_plan(runner: Runner) -> None:
    """The apply that began the roll never recorded its edits, so the state still owes them."""
    blue = runner.move.blue
    versions = observe.moving_versions(runner.aws, blue.group)
    mark = resumed_rolls.mark(blue.entry.settles, versions)
    runner.custody.leases.before_write(blue.name)
    runner.custody.leases.write(blue.name, {marks.ROLLED: mark})
