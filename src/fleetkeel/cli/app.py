"""The commands of `fleetkeel`."""

from typing import Annotated

import typer

from fleetkeel import __version__
from fleetkeel.cli import install, overrides, sandbox, shift, status
from fleetkeel.cli.display import say, show_problem
from fleetkeel.core.problems import Refusal

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

app.command()(install.install)
app.command()(status.status)
app.command()(shift.shift)
app.command()(sandbox.sandbox)
overrides.register(app)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"fleetkeel {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Auto Scaling groups in Terraform and OpenTofu that get along with autoscalers."""


def run() -> None:
    try:
        app(prog_name="fleetkeel")
    except Refusal as refusal:
        for problem in refusal.problems:
            show_problem(problem)
        raise SystemExit(1) from None
