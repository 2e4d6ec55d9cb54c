"""`fleetkeel status`."""

import time
from contextlib import suppress
from typing import Annotated

import typer

from fleetkeel.cli.connection import RegionName, connect
from fleetkeel.core.problems import Refusal


def status(
    groups: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[GROUP]...",
            help="A name, or nodegroup:CLUSTER/NAME. By default, every group in the region.",
        ),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date.")] = False,
    interval: Annotated[int, typer.Option(min=1, max=3600, help="Seconds between updates.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="WHERE",
            help="eks:CLUSTER or a kubeconfig context. With no GROUP, it shows only that "
            "cluster's groups. By default, each group's tags name its cluster.",
        ),
    ] = None,
    region: RegionName = None,
) -> None:
    """Show capacity, out-of-date nodes and unfinished moves, and what to run next."""
    from fleetkeel.aws.client import errors
    from fleetkeel.cli.status_commands import Commands
    from fleetkeel.cli.status_display import Screen
    from fleetkeel.engine.status.groups import survey

    names = groups or []
    with errors.explained():
        aws = connect(region)
        first = survey(aws, names, cluster)
    commands = Commands(aws.name, region is not None, cluster)
    with Screen(commands, named=bool(names), as_json=as_json, watching=watch) as screen:
        screen.show(first)
        with suppress(KeyboardInterrupt):
            while watch:
                time.sleep(interval)
                # An apply deletes groups and gets throttled, and that is when people watch.
                try:
                    with errors.explained():
                        screen.show(survey(aws, names, cluster, allow_missing=True))
                except Refusal as refusal:
                    screen.show_failure(refusal.problems[0])
