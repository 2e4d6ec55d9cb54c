"""`fleetkeel review`."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetkeel.cli.overrides import Cli, Root
from fleetkeel.core.problems import Problem, Refusal

if TYPE_CHECKING:
    from fleetkeel.aws.client.region import Region
    from fleetkeel.core.review.live import Live
    from fleetkeel.core.review.plan import Plan

DANGER = 4
# A review can go on without AWS, so unless --live is given it does not keep people waiting.
_IMPATIENT = {"max_attempts": 3}


def review(
    source: Annotated[
        str,
        typer.Argument(metavar="PLAN", help="A saved plan, its JSON, or - for JSON on the input."),
    ],
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    live: Annotated[
        bool | None,
        typer.Option(
            "--live/--no-live",
            help="Fail unless AWS can be read, or never call it. By default, read it if possible.",
        ),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="WHERE",
            help="Also say what the plan does to the pods of this cluster: eks:CLUSTER or a "
            "kubeconfig context. It implies --live.",
        ),
    ] = None,
    cli: Cli = None,
    root: Root = Path(),
) -> None:
    """Say what a plan does to the live fleet. It only reads, and exits with 4 on a danger."""
    from fleetkeel.cli import review_display, review_json
    from fleetkeel.cli.review_source import load
    from fleetkeel.core.review.assessment import assess
    from fleetkeel.core.review.report import Severity

    if markdown and as_json:
        raise typer.BadParameter("Give either --markdown or --json, not both.")
    if cluster is not None and live is False:
        raise typer.BadParameter("It rules out --cluster.", param_hint="--no-live")
    gc.set_threshold(100_000)  # A large plan is millions of objects, and none of them garbage.
    plan = load(source, cli, root, os.environ)
    report = assess(plan, _read_live(plan, live if cluster is None else True))
    if cluster is not None:
        from fleetkeel.engine.review_cluster import with_cluster

        report = with_cluster(report, plan, _connector({}), cluster)
    if as_json:
        review_json.show(report)
    elif markdown:
        review_display.show_markdown(report)
    else:
        review_display.show(report)
    if report.count(Severity.DANGER):
        raise typer.Exit(DANGER)


def _read_live(plan: Plan, wanted: bool | None) -> Live:
    from fleetkeel.core.review.live import Live

    if wanted is False or not plan.changes_anything:
        return Live(obstacles=[Problem("`--no-live` was given", "")] if wanted is False else [])

    from fleetkeel.engine.review import read_live

    found = read_live(plan, _connector({} if wanted else _IMPATIENT))
    if wanted and found.obstacles:
        hide = plan.secrets.hide
        raise Refusal(*(Problem(each.summary, hide(each.detail)) for each in found.obstacles))
    return found


def _connector(variables: dict[str, int]) -> Callable[[str], Region]:
    from fleetkeel.aws.client.connection import Settings
    from fleetkeel.aws.client.session import Session
    from fleetkeel.engine.clock import SystemClock

    session = Session(Settings(variables=variables), SystemClock())

    def connect(region: str) -> Region:
        # Away from EC2 a search that finds nothing takes seconds, and each client would repeat it.
        if session.botocore.get_credentials() is None:
            detail = "None were found. Set AWS_PROFILE or the AWS_ACCESS_KEY_ID variables."
            raise Refusal(Problem("No usable AWS credentials", detail))
        return session.region(region)

    return connect
