"""Carries out a blue/green shift, or its rollback, for groups managed by any tool."""

from dataclasses import replace

from fleetkeel.aws import balancers
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal
from fleetkeel.core.moves import openings, outline, phases
from fleetkeel.core.moves.options import Request
from fleetkeel.core.problems import Refusal, has_errors, warning
from fleetkeel.core.rules import readiness
from fleetkeel.engine.moves import preflight, side_by_side
from fleetkeel.engine.moves.events import Outcome, Report
from fleetkeel.engine.moves.preflight import Plan
from fleetkeel.engine.moves.runner import Runner
from fleetkeel.engine.moves.side_by_side import Job


def shift(
    aws: Region, request: Request, report: Report = lambda event: None, name: str | None = None
) -> Outcome:
    """Checks, then moves. Raises Paused if it stops part way, and any other Refusal on failure."""
    with errors.explained():
        return perform(aws, preflight.make(aws, request), report, name)


def job(plan: Plan) -> Job:
    def perform_holding_leases(runner: Runner) -> Outcome:
        with runner.holding_leases():
            return _perform(runner, plan)

    return Job(plan.request.blue, plan.request.options, plan.cluster, perform_holding_leases)


def perform(aws: Region, plan: Plan, report: Report, name: str | None = None) -> Outcome:
    return Outcome.of_all(side_by_side.run(aws, [job(plan)], report, name))


def _perform(runner: Runner, plan: Plan) -> Outcome:
    request, custody = plan.request, runner.custody
    # A runner that died before its first change, or after its last, leaves only its leases.
    leased = any(group and custody.leases.others(group) for group in (plan.blue, plan.green))
    if plan.move or plan.stranded or leased:
        blue, green = (group and runner.take(group) for group in (plan.blue, plan.green))
        # Another runner may have come and gone since the plan was made.
        move, problems = preflight.opening(runner.aws, request, blue, green)
        if has_errors(problems):
            raise Refusal(*problems)
        plan = replace(plan, blue=blue, green=green, move=move)
    if (stranded := plan.stranded) and (entry := journal.read(stranded)):
        custody.enlist(stranded, entry)
        runner.complete(phases.FREE_BLUE)
        return Outcome(
            f"There is no record on {entry.peer} to roll back. {stranded.label} keeps its size of "
            f"{stranded.desired}, and is free of temporary changes."
        )
    if not plan.move or not plan.blue:
        old = plan.blue.label if plan.blue else request.blue
        if request.rollback or not plan.green:
            return Outcome(f"{old} has no shift to roll back.")
        return Outcome(f"{old} has already been shifted to {plan.green.label}.")
    entry = replace(plan.move, kubernetes=plan.cluster is not None)
    runner.enlist_blue(plan.blue, entry, request.cluster)
    if plan.green:
        custody.enlist(plan.green, openings.green_entry(plan.green, plan.blue, plan.move))
    if plan.move.rolling_back != request.rollback:
        runner.until("open", lambda: _turn_round(runner, plan))
    *work, closing = phases.ROLLBACK if request.rollback else phases.SHIFT
    runner.run(work, plan.steps)
    outcome = _outcome(runner)
    runner.run([closing], {})
    return outcome


def _turn_round(runner: Runner, plan: Plan) -> None:
    runner.custody.look()  # Only a look takes a lapsed lease up again.
    blue, cluster = runner.move.blue, runner.cluster
    health = balancers.target_health(runner.aws, blue.group.attachments)
    nodes = cluster.view().nodes if cluster else None
    serving = readiness.assess(blue.group, health, nodes).capacity
    turned = openings.turned_round(blue.entry, blue.group, plan.green, serving)
    runner.custody.record(blue.name, turned)


def _outcome(runner: Runner) -> Outcome:
    move = runner.move
    blue, green = move.blue.group, move.green and move.green.group
    if move.journal.rolling_back or not green:
        rest = f", and {green.label} at {green.desired}" if green else ""
        stay = "The pods that had moved stay where they are."
        advice = (stay,) if move.journal.kind == "drain" else ()
        return Outcome(f"Rolled back: {blue.label} is at {blue.desired}{rest}.", advice)
    detail = (
        f"Fleetkeel's provider leaves {blue.label} at zero. Any other tool that manages it, "
        "hashicorp/aws included, would grow it again, and so would a scheduled action."
    )
    runner.warn(warning("The old group could grow again", detail))
    summary = f"Shifted: {green.label} is at {green.desired}, and {blue.label} is retired."
    return Outcome(summary, tuple(outline.advice(move.journal, blue, green)))
