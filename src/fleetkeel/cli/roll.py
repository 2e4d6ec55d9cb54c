"""`fleetkeel roll`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fleetkeel.cli import move_options as shared
from fleetkeel.cli.connection import RegionName
from fleetkeel.core.moves.options import Options, RollRequest
from fleetkeel.core.rules.eviction import Consent

if TYPE_CHECKING:
    from fleetkeel.cli.move_run import Prepared
    from fleetkeel.cli.move_scope import Scope


def roll(
    groups: Annotated[
        list[str] | None, typer.Argument(metavar="[GROUP]...", help="The groups to roll.")
    ] = None,
    tags: Annotated[
        list[str] | None,
        typer.Option(
            "--tag",
            metavar="KEY[=VALUE]",
            help="Roll the groups that have this tag. If repeated, a group must have them all.",
        ),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Replace every instance, up to date or not.")
    ] = False,
    abandon: Annotated[
        bool,
        typer.Option(
            "--abandon", "--rollback", help="Give up an unfinished roll, and undo its marks."
        ),
    ] = False,
    dry_run: shared.DryRun = False,
    yes: shared.Yes = False,
    as_json: shared.AsJson = False,
    region: RegionName = None,
    parallel: shared.Parallel = None,
    surge: shared.Surge = shared.SURGE,
    step: shared.Step = shared.STEP,
    batch: shared.Batch = shared.BATCH,
    pause_after: shared.PauseAfter = None,
    time_limit: shared.TimeLimitSeconds = None,
    min_ready_percent: shared.MinReadyPercent = 100,
    until: shared.Until = None,
    alarms: shared.Alarms = None,
    cluster: shared.ClusterName = None,
    no_kubernetes: shared.NoKubernetes = False,
    evict_unmanaged: shared.EvictUnmanaged = False,
    delete_emptydir_data: shared.DeleteEmptyDirData = False,
    force_after: shared.ForceAfter = None,
) -> None:
    """Replace a group's out-of-date instances, draining each node, with the autoscaler running.

    Run it again to resume. Exits with 0 when done, 1 on failure and 3 when paused.
    """
    if not groups and not tags:
        raise typer.BadParameter("Name a group, or pick some with --tag.", param_hint="GROUP")
    if any(not tag.partition("=")[0] for tag in tags or ()):
        raise typer.BadParameter("Write KEY or KEY=VALUE.", param_hint="--tag")
    if abandon and (until or alarms):
        raise typer.BadParameter("It rules out --until and --alarm.", param_hint="--abandon")
    consent = Consent(evict_unmanaged, delete_emptydir_data, force_after)
    pace = (step, batch, pause_after, min_ready_percent)
    limit = shared.time_limit_from_now(time_limit)
    options = Options(*pace, consent, surge, until is not None, tuple(alarms or ()), limit)
    shared.check(options, cluster, no_kubernetes)
    from fleetkeel.cli.move_run import conclude

    names, tags = groups or [], tags or []
    request = RollRequest(names, None, everything, abandon, options, tags, parallel)
    invocation = shared.Invocation(
        names, region, cluster, as_json, dry_run, yes, no_kubernetes, tags
    )
    undo = "add --abandon to give the roll up"
    raise typer.Exit(conclude(partial(_prepare, request), invocation, undo))


def _prepare(request: RollRequest, scope: Scope) -> Prepared:
    from fleetkeel.cli.move_display import Overview, Part, turns
    from fleetkeel.engine.moves import roll

    plan, parts, groups = roll.make(scope.aws, replace(request, cluster=scope.cluster)), [], []
    for move in plan.moves:
        group = move.blue.group
        verb = "Resume the roll of" if group.is_moving else "Roll"
        title = f"{'Abandon the roll of' if request.abandon else verb} {group.name} ({move.goal})"
        title += f" in {plan.cluster.name}" if plan.cluster else ""
        parts.append(Part(group.name, title, plan.steps(move)))
        groups.append(
            {"name": group.name, "out_of_date": len(move.old), "resuming": group.is_moving}
        )
    groups += [{"name": each.name, "out_of_date": 0, "resuming": False} for each in plan.idle]
    resuming = any(each["resuming"] for each in groups)
    facts = {"groups": groups, "abandon": request.abandon, "resuming": resuming}
    overview = Overview(parts, plan.warnings, facts, turns(request.parallel, len(parts)))
    return overview, partial(roll.perform, scope.aws, plan)
