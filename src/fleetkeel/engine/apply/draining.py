"""Runs the steps of an apply that are moves: a roll, and a drained scale-in."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client.region import Region
from fleetkeel.core.clock import Interrupted
from fleetkeel.core.model import journal
from fleetkeel.core.model.group import Group
from fleetkeel.core.moves import checks, openings, phases, selection
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.options import Options, TimeLimit, in_an_apply
from fleetkeel.core.plan import steps
from fleetkeel.core.plan.reductions import Planned, Reduction
from fleetkeel.core.plan.updating import sizes_of
from fleetkeel.core.problems import Problem, Refusal, has_errors
from fleetkeel.core.rules import blockers
from fleetkeel.core.rules.sizing import Sizes
from fleetkeel.core.wording import command
from fleetkeel.engine import clusters, observe
from fleetkeel.engine.moves import roll as rolling
from fleetkeel.engine.moves.custody import Overtaken
from fleetkeel.engine.moves.runner import Runner
from fleetkeel.engine.observe import Identity
from fleetkeel.kube.cluster import Cluster

log = logging.getLogger(__name__)

Warn = Callable[[Problem], None]

_NOT_BEGUN = "No node has been replaced. Correct this, and apply again."


def roll(aws: Region, group: Group, step: steps.Roll, warn: Warn) -> None:
    remedy = (
        "Apply again to go on from here, or revert the edit and apply to roll back. From anywhere, "
        f"{command('resume', group.name)} finishes the roll, and "
        f"{command('roll', group.name, flags='--abandon')} undoes its temporary changes."
    )
    runner = _runner(aws, step.request.options, step.timeout_seconds, warn)
    with _advising(remedy if group.is_moving else _NOT_BEGUN):
        plan = rolling.make(aws, step.request, [rolling.with_late_launches(aws, group)])
    for problem in plan.warnings:
        runner.warn(problem)
    with _advising(remedy):
        runner.use(plan.cluster)
        for move in plan.moves:
            rolling.perform_one(plan, move, runner, by_apply=True)


def scale_in(aws: Region, identity: Identity, step: steps.ScaleIn, warn: Warn) -> None:
    remedy = "The nodes that remain are open, and the new sizes were not set. Apply again to go on."
    options, where = in_an_apply(step.policy), step.policy.drain or ""
    runner = _runner(aws, options, step.policy.timeout_seconds, warn)
    with _advising(remedy):
        group = observe.require(aws, identity, instances=True)
        # A group that has no instance has no need of its cluster, which may be gone.
        is_marked = (found := journal.unfinished(group)) is not None and found.kubernetes
        cluster = clusters.connect(aws, where) if group.staying or is_marked else None
        problems = check_scale_in(aws, cluster, group, _goal(step, group).desired, options, {})
        if has_errors(problems):
            raise Refusal(*(each for each in problems if not each.warning))
        for problem in problems:
            runner.warn(problem)
        runner.use(cluster)
        with runner.holding_leases():
            group = runner.take(group)
            sizes = _goal(step, group)
            entry = replace(openings.scale_in(group, sizes), kubernetes=cluster is not None)
            runner.enlist_blue(group, entry, where)
            try:
                runner.run(phases.scale_in(group, sizes), {})
            except Overtaken:
                raise
            except (Refusal, Interrupted):
                runner.tidy(phases.STOP_SCALE_IN)
                raise


def _goal(step: steps.ScaleIn, group: Group) -> Sizes:
    if (found := journal.unfinished(group)) and not found.by_apply:
        raise Refusal(checks.in_another_move(group))
    live = sizes_of(journal.undone(group))
    after = step.resize.applied_to(live)
    step.allowance.enforce(live.desired, after.desired)
    return after


def check_scale_in(
    aws: Region,
    cluster: Cluster | None,
    group: Group,
    size: int,
    options: Options,
    planned: Planned,
) -> list[Problem]:
    """What stands against cutting the group to that size, along with what else is `planned`.

    It writes nothing, but adds this cut to `planned`.
    """
    problems = [
        *checks.room_for_journal(group, None, "blue"),
        *checks.against_moving(group, reads.active_refresh(aws, group.name)),
        *blockers.suspended(journal.undone(group), {"Terminate"}),
    ]
    if not cluster:
        return problems
    if denied := clusters.missing_permissions(cluster, options.consent):
        return problems + denied
    entry = replace(openings.scale_in(group, Sizes(size, size, size)), step="trim")
    move = Move(Side(group, entry), options=options)
    snapshot = clusters.survey(aws, cluster)
    going = selection.emptiest_instances(replace(move, snapshot=snapshot))
    # Terraform plans groups side by side. Of two, the one that says so later sees both.
    planned[group.name] = Reduction(frozenset(each.id for each in going), is_cut=True)
    snapshot = clusters.with_planned(snapshot, planned)
    return problems + clusters.check_in_place(cluster, move, snapshot, going)


def _runner(aws: Region, options: Options, timeout_seconds: float, warn: Warn) -> Runner:
    def report(event: object) -> None:
        warn(event) if isinstance(event, Problem) else log.info("%s", event)

    limit = TimeLimit(aws.clock.now(), timeout_seconds)
    return Runner(aws, replace(options, time_limit=limit), report, None)


@contextmanager
def _advising(remedy: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise refusal.adding(remedy) from refusal
