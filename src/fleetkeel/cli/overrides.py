"""`fleetkeel init`, `sync`, `adopt` and `release`."""

import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetkeel.cli.display import console, say, show_problem
from fleetkeel.core.problems import Problem, Refusal, warning

if TYPE_CHECKING:
    from fleetkeel.overrides.discover.terraform import Terraform

Cli = Annotated[
    str | None,
    typer.Option(
        "--cli",
        envvar="FLEETKEEL_CLI",
        metavar="PROGRAM",
        help="Terraform or OpenTofu. By default, the one on PATH.",
    ),
]
Root = Annotated[
    Path, typer.Option("-chdir", "--chdir", metavar="DIR", help="The root module's folder.")
]
InitArguments = Annotated[
    list[str] | None, typer.Argument(metavar="[ARGS]...", help="Passed to `terraform init`.")
]
_OWN_OPTIONS = {"dry": "--dry-run", "h": "--help", "ap": "--apply", "man": "--managed-node-groups"}


def register(app: typer.Typer) -> None:
    passing_on = {"ignore_unknown_options": True}
    app.command(context_settings=passing_on)(init)
    app.command()(sync)
    app.command(context_settings=passing_on)(adopt)
    app.command(context_settings=passing_on)(release)


def init(arguments: InitArguments = None, cli: Cli = None, root: Root = Path()) -> None:
    """Use in place of `terraform init`. Also writes the overrides in fleetkeel.hcl."""
    from fleetkeel.cli.overrides_report import report
    from fleetkeel.overrides.commands.init import Initialiser
    from fleetkeel.overrides.discover.cli_options import is_on

    arguments = arguments or []
    terraform = _terraform(cli, root)
    if is_on(arguments, "help") or is_on(arguments, "h"):
        terraform.run("init", "-help")
        return
    stderr = is_on(arguments, "json")  # Standard output is then for a program to read.
    announce = console(stderr=stderr).print
    plan, transaction = Initialiser(terraform, arguments, _install_provider, announce).run()
    if plan is not None:
        report(plan, transaction.changed(), stderr=stderr)


def sync(
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; fail if anything is out of date.")
    ] = False,
    cli: Cli = None,
    root: Root = Path(),
) -> None:
    """Rewrite the module overrides from fleetkeel.hcl."""
    from fleetkeel.cli.overrides_report import report
    from fleetkeel.overrides.commands import sync as syncing
    from fleetkeel.overrides.files import shown

    terraform = _terraform(cli, root)
    plan = syncing.plan(terraform) if check else syncing.sync(terraform)
    if check and plan.changes:
        listing = "".join(f"  {shown(path)}\n" for path in plan.changes)
        raise Refusal(Problem("Overrides are out of date", f"{listing}Run `fleetkeel sync`."))
    report(plan, list(plan.changes))


def adopt(
    arguments: InitArguments = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be written, and write nothing.")
    ] = False,
    node_groups: Annotated[
        bool,
        typer.Option(
            "--managed-node-groups",
            help="Also drain EKS managed node groups when they are replaced or cut, and make "
            "their sizes editable.",
        ),
    ] = False,
    apply: Annotated[
        bool,
        typer.Option("--apply", help="Then record the adoption in the state, and nothing else."),
    ] = False,
    cli: Cli = None,
    root: Root = Path(),
) -> None:
    """Move every Auto Scaling group of a configuration to Fleetkeel. Writes nothing to AWS."""
    from fleetkeel.cli.overrides_report import preview, report, report_next, report_recorded
    from fleetkeel.overrides.commands.adopt import survey
    from fleetkeel.overrides.commands.adopt_apply import record
    from fleetkeel.overrides.commands.init import Initialiser
    from fleetkeel.provider import launcher

    arguments = ["-input=false", *(arguments or [])]
    _refuse_misspelt(arguments)
    terraform = _terraform(cli, root)
    initialiser = Initialiser(terraform, arguments, _install_provider, say)
    if not dry_run:
        initialiser.get_modules()
    with initialiser.with_modules() as installed:
        adoption = survey(installed, launcher.install, arguments, node_groups=node_groups)
    preview(adoption, dry_run=dry_run)
    if dry_run:
        return
    try:
        plan, transaction = adoption.carry_out(initialiser)
    except Refusal as refusal:
        undone = "Every file was put back as it was. Correct this, and run `fleetkeel adopt` again."
        raise refusal.adding(undone) from refusal
    report(plan, transaction.changed())
    if apply:
        say("\nRecording the adoption in the state...")
        report_recorded(record(terraform, arguments))
    else:
        report_next(adoption)


def release(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ARGS]...", help="-var and -var-file options that a plan needs."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Release even if a group would shrink or lose tags.")
    ] = False,
    cli: Cli = None,
    root: Root = Path(),
) -> None:
    """Undo `adopt`, unless hashicorp/aws would then shrink or strip a group. Applies nothing."""
    from fleetkeel.cli.overrides_report import report_release
    from fleetkeel.overrides.commands import release as releasing
    from fleetkeel.overrides.commands.init import Initialiser

    initialiser = Initialiser(_terraform(cli, root), [], _install_provider, say)
    say("Planning without Fleetkeel, to see what hashicorp/aws would do...")
    report_release(releasing.release(initialiser, arguments or [], force=force))


def _terraform(cli: str | None, root: Path) -> "Terraform":
    from fleetkeel.overrides.discover.terraform import Terraform

    # A cancelled job or a closed terminal must put files back, as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: _exit(128 + received))
    return Terraform.find(cli, root, os.environ)


def _exit(code: int) -> None:
    raise SystemExit(code)


def _refuse_misspelt(arguments: list[str]) -> None:
    """Unknown options go to `init`, but only after we have written files."""
    for argument in arguments:
        for start, option in _OWN_OPTIONS.items():
            if argument.startswith((f"-{start}", f"--{start}")):
                raise Refusal(Problem("Invalid option", f'{argument}: did you mean "{option}"?'))


def _install_provider() -> None:
    from fleetkeel.provider import mirrors

    try:
        mirrors.make_available()
    except Refusal as refusal:  # It may be in a mirror already; if not, `init` will say so.
        show_problem(warning(refusal.problems[0].summary, refusal.problems[0].detail))
