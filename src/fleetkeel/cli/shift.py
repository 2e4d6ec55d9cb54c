"""`fleetkeel shift`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fleetkeel.cli import drain
from fleetkeel.cli import move_options as shared
from fleetkeel.cli.connection import RegionName
from fleetkeel.core.model.supply import NODE_POOL_PREFIX
from fleetkeel.core.moves.options import DrainRequest, Options, Request
from fleetkeel.core.rules.eviction import Consent

if TYPE_CHECKING:
    from fleetkeel.cli.move_run import Prepared
    from fleetkeel.cli.move_scope import Scope


def shift(
    blue: Annotated[
        str, typer.Argument(metavar="BLUE", help="The group to empty, or nodegroup:CLUSTER/NAME.")
    ],
    green: Annotated[
        str | None,
        typer.Argument(
            metavar="GREEN",
            help="The group to take over, or nodepool:NAME. Optional in a rollback.",
        ),
    ] = None,
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Undo a shift, finished or not.")
    ] = False,
    dry_run: shared.DryRun = False,
    yes: shared.Yes = False,
    as_json: shared.AsJson = False,
    region: RegionName = None,
    surge: shared.Surge = None,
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
    """Move capacity and pods from one group to another, with the autoscaler running.

    Run it again to resume. Exits with 0 when done, 1 on failure and 3 when paused.
    """
    if green is None and not rollback:
        raise typer.BadParameter("Name the group to take over.", param_hint="GREEN")
    if blue.startswith(NODE_POOL_PREFIX):
        message = "Karpenter removes its own nodes, so a NodePool can only be the destination."
        raise typer.BadParameter(message, param_hint="BLUE")
    consent = Consent(evict_unmanaged, delete_emptydir_data, force_after)
    pace = (step, batch, pause_after, min_ready_percent)
    limit = shared.time_limit_from_now(time_limit)
    options = Options(*pace, consent, surge, until is not None, tuple(alarms or ()), limit)
    shared.check(options, cluster, no_kubernetes)
    from fleetkeel.cli.move_run import conclude

    request = Request(blue, green, None if no_kubernetes else "", rollback, options)
    prepare = partial(_prepare, request)
    if (green or "").startswith(NODE_POOL_PREFIX) and not rollback:
        prepare = partial(drain.prepare, _to_a_node_pool(request))
    names = [blue, green] if green else [blue]
    invocation = shared.Invocation(names, region, cluster, as_json, dry_run, yes, no_kubernetes)
    raise typer.Exit(conclude(prepare, invocation, "add --rollback to undo"))


def _to_a_node_pool(request: Request) -> DrainRequest:
    options, usual = request.options, Options()
    if not (name := (request.green or "").removeprefix(NODE_POOL_PREFIX)):
        raise typer.BadParameter("Write nodepool:NAME.", param_hint="GREEN")
    ruled_out = {
        "--no-kubernetes": request.cluster is None,
        "--surge": options.surge != usual.surge,
        "--step": options.step != usual.step,
        "--min-ready-percent": options.min_ready_percent != usual.min_ready_percent,
    }
    if flag := next((flag for flag, is_given in ruled_out.items() if is_given), None):
        message = "Karpenter sizes a NodePool by its pods. Set the pace with --batch."
        raise typer.BadParameter(message, param_hint=flag)
    return DrainRequest([request.blue], name, options=options)


def _prepare(request: Request, scope: Scope) -> Prepared:
    from fleetkeel.cli.move_display import Overview, Part
    from fleetkeel.engine.moves import preflight
    from fleetkeel.engine.moves.shift import perform

    plan = preflight.make(scope.aws, replace(request, cluster=scope.cluster))
    verb = "Roll back" if request.rollback else "Shift"
    if plan.is_resuming:
        verb = "Resume the rollback of" if request.rollback else "Resume the shift of"
    sizes = " -> ".join(
        f"{each.label} ({each.desired})" for each in (plan.blue, plan.green) if each
    )
    title = f"{verb} {sizes}" + (f" in {plan.cluster.name}" if plan.cluster else "")
    facts = {
        "blue": plan.request.blue,
        "green": plan.green.name if plan.green else plan.request.green,
        "rollback": request.rollback,
        "resuming": plan.is_resuming,
    }
    parts = [Part(plan.request.blue, title, plan.steps)] if plan.steps else []
    return Overview(parts, plan.warnings, facts), partial(perform, scope.aws, plan)
