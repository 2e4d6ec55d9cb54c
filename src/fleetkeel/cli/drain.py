"""`fleetkeel drain`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fleetkeel.cli import move_options as shared
from fleetkeel.cli.connection import RegionName
from fleetkeel.core.moves.options import DrainRequest, Options, Request
from fleetkeel.core.rules.eviction import Consent

if TYPE_CHECKING:
    from fleetkeel.cli.move_run import Prepared
    from fleetkeel.cli.move_scope import Scope
    from fleetkeel.engine.moves.events import Report


def drain(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="Each a group, or nodegroup:CLUSTER/NAME."),
    ],
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Give the groups back their size, finished or not.")
    ] = False,
    dry_run: shared.DryRun = False,
    yes: shared.Yes = False,
    as_json: shared.AsJson = False,
    region: RegionName = None,
    batch: shared.Batch = shared.BATCH,
    pause_after: shared.PauseAfter = None,
    time_limit: shared.TimeLimitSeconds = None,
    alarms: shared.Alarms = None,
    cluster: shared.ClusterName = None,
    evict_unmanaged: shared.EvictUnmanaged = False,
    delete_emptydir_data: shared.DeleteEmptyDirData = False,
    force_after: shared.ForceAfter = None,
) -> None:
    """Empty groups into the rest of the cluster. An autoscaler adds the room that is lacking.

    Run it again to resume. Exits with 0 when done, 1 on failure and 3 when paused.
    """
    options = Options(
        batch=batch,
        patience_seconds=pause_after,
        consent=Consent(evict_unmanaged, delete_emptydir_data, force_after),
        alarms=tuple(alarms or ()),
        time_limit=shared.time_limit_from_now(time_limit),
    )
    shared.check(options)
    if rollback and batch != Options().batch:
        message = "The rollback of a drain removes no node, so it has no batches."
        raise typer.BadParameter(message, param_hint="--batch")
    from fleetkeel.cli.move_run import conclude

    request = DrainRequest(sources, options=options)
    preparing = partial(_prepare_rollback if rollback else prepare, request)
    invocation = shared.Invocation(sources, region, cluster, as_json, dry_run, yes)
    raise typer.Exit(conclude(preparing, invocation, "add --rollback to undo"))


def prepare(request: DrainRequest, scope: Scope) -> Prepared:
    from fleetkeel.cli.move_display import Overview, Part
    from fleetkeel.engine.moves import drain

    plan, parts = drain.make(scope.aws, replace(request, cluster=scope.cluster or "")), []
    for move in plan.moves:
        group, pool = move.blue.group, move.journal.peer
        verb = "Resume the drain of" if group.is_moving else "Drain"
        title = f"{verb} {group.label} ({group.desired})" + (f" -> {pool}" if pool else "")
        title += f" in {plan.cluster.name}" if plan.cluster else ""
        parts.append(Part(group.name, title, drain.steps(move)))
    facts = {
        "sources": [move.blue.name for move in plan.moves],
        "node_pool": request.node_pool,
        "rollback": False,
        "resuming": any(move.blue.group.is_moving for move in plan.moves),
    }
    order = "The groups go side by side."
    return Overview(parts, plan.warnings, facts, order), partial(drain.perform, scope.aws, plan)


def _prepare_rollback(request: DrainRequest, scope: Scope) -> Prepared:
    from fleetkeel.cli.move_display import Overview, Part
    from fleetkeel.engine.moves import preflight, shift
    from fleetkeel.engine.moves.events import Outcome

    plans = [
        preflight.make(scope.aws, Request(source, None, scope.cluster, True, request.options))
        for source in dict.fromkeys(request.sources)
    ]
    parts = [
        Part(plan.blue.name, f"Roll back {plan.blue.label} ({plan.blue.desired})", plan.steps)
        for plan in plans
        if plan.blue and plan.steps
    ]
    facts = {
        "sources": [plan.request.blue for plan in plans],
        "node_pool": None,
        "rollback": True,
        "resuming": any(plan.is_resuming for plan in plans),
    }

    def perform(report: Report) -> Outcome:
        return Outcome.of_all([shift.perform(scope.aws, plan, report) for plan in plans])

    warnings = [each for plan in plans for each in plan.warnings]
    return Overview(parts, warnings, facts, "The groups go one at a time."), perform
