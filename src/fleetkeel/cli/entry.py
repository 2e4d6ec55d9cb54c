"""The `fleetkeel` program."""

import gc
import sys

from fleetkeel import bundle


def main() -> None:
    if program := bundle.program():
        bundle.restore_environment()
    is_package = program and program.name.startswith("terraform-provider-")
    # Terraform starts the provider several times a run, so it must not pay for importing Typer.
    if is_package or sys.argv[1:] == ["provider"]:
        gc.set_threshold(50_000)  # At the default, collections add a fifth to the imports.
        from fleetkeel.provider.protocol.server import serve

        serve()
    else:
        from fleetkeel.cli.app import run
        from fleetkeel.cli.display import accept_any_text

        accept_any_text()
        run()
