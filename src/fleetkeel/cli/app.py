"""The commands of `fleetkeel`."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from fleetkeel import __version__, logs
from fleetkeel.cli import (
    drain,
    install,
    overrides,
    resume,
    review,
    roll,
    sandbox,
    selftest,
    shift,
    status,
)
from fleetkeel.cli.display import say, show_problem
from fleetkeel.core.problems import Refusal


class _Commands(TyperGroup):
    """Gives every command the program's --verbose, so that it may come before or after the name."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        verbose = next(option for option in self.params if "--verbose" in option.opts)
        for command in self.commands.values():
            command.params.append(verbose)


app = typer.Typer(cls=_Commands, no_args_is_help=True, pretty_exceptions_enable=False)

app.command()(install.install)
app.command()(selftest.selftest)
app.command()(review.review)
app.command()(status.status)
app.command()(roll.roll)
app.command()(shift.shift)
app.command()(drain.drain)
app.command()(resume.resume)
app.command()(sandbox.sandbox)
overrides.register(app)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"fleetkeel {__version__}")
        raise typer.Exit


def _start_log(asked: bool) -> None:
    if asked:
        logs.send_to_stderr(verbose=True)


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
    _verbose: Annotated[
        bool,
        typer.Option(
            "--verbose",
            callback=_start_log,
            expose_value=False,
            help="Log each call to AWS and Kubernetes, and each decision, on standard error.",
        ),
    ] = False,
) -> None:
    """Auto Scaling groups in Terraform and OpenTofu that get along with autoscalers."""


def run() -> None:
    logs.send_to_stderr(verbose=False)
    try:
        app(prog_name="fleetkeel")
    except Refusal as refusal:
        for problem in refusal.problems:
            show_problem(problem)
        raise SystemExit(1) from None
