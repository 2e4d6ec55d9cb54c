"""`fleetkeel resume`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fleetkeel.cli import move_options as shared
from fleetkeel.cli.connection import RegionName
from fleetkeel.core.moves.options import Options, ResumeRequest
from fleetkeel.core.rules.eviction import Consent

if TYPE_CHECKING:
    from fleetkeel.cli.move_run import Prepared
    from fleetkeel.cli.move_scope import Scope
    from fleetkeel.engine.moves.resumptions import Resumption


def resume(
    groups: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[GROUP]...",
            help="A name, or nodegroup:CLUSTER/NAME. By default, every move that has stopped.",
        ),
    ] = None,
    dry_run: shared.DryRun = False,
    yes: shared.Yes = False,
    as_json: shared.AsJson = False,
    region: RegionName = None,
    parallel: shared.Parallel = None,
    pause_after: shared.PauseAfter = None,
    time_limit: shared.TimeLimitSeconds = None,
    cluster: shared.ClusterName = None,
    evict_unmanaged: shared.EvictUnmanaged = False,
    delete_emptydir_data: shared.DeleteEmptyDirData = False,
    force_after: shared.ForceAfter = None,
) -> None:
    """Finish unfinished moves, whether a command or an apply began them.

    Each keeps the options that it had. Exits with 0 when done, 1 on failure and 3 when paused.
    """
    overrides = Options(
        patience_seconds=pause_after,
        consent=Consent(evict_unmanaged, delete_emptydir_data, force_after),
        time_limit=shared.time_limit_from_now(time_limit),
    )
    if pause_after is not None:
        shared.check(overrides)
    from fleetkeel.cli.move_run import conclude

    request = ResumeRequest(groups or (), cluster, overrides, parallel)
    invocation = shared.Invocation(groups or (), region, cluster, as_json, dry_run, yes)
    undo = "see `fleetkeel status` for how to undo it"
    raise typer.Exit(conclude(partial(_prepare, request), invocation, undo))


def _prepare(request: ResumeRequest, scope: Scope) -> Prepared:
    from fleetkeel.cli.move_display import Overview, Part, turns
    from fleetkeel.engine.moves import resume

    plan = resume.make(scope.aws, request)
    parts = [Part(each.job.group, _title(each), each.steps) for each in plan.resumptions]
    moves = [
        {"name": each.group.name, "kind": each.entry.kind, "peer": each.entry.peer}
        for each in (resumption.stopped for resumption in plan.resumptions)
    ]
    facts = {"moves": moves, "resuming": bool(moves)}
    overview = Overview(parts, plan.warnings, facts, turns(plan.parallel, len(parts)))
    return overview, partial(resume.perform, scope.aws, plan)


def _title(resumption: Resumption) -> str:
    from fleetkeel.core.moves import recorded_options, unfinished

    stopped, cluster = resumption.stopped, resumption.job.cluster
    group, entry = stopped.group, stopped.entry
    verb = "Finish abandoning" if entry.abandoning else "Resume"
    where = f" in {cluster.name}" if cluster else ""
    lines = [f"{verb} the {unfinished.name(entry)} of {group.label}{where}"]
    if entry.role == "blue":
        lines.append(f"  It was begun {unfinished.origin(entry, group.seen_at)}.")
    if flags := recorded_options.as_flags(stopped.options):
        lines.append(f"  It runs with {flags}.")
    return "\n".join(lines)
