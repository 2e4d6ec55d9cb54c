"""The `fleetkeel` program."""

import sys


def main() -> None:
    # Terraform starts the provider several times a run, so it must not pay for importing Typer.
    if sys.argv[1:] == ["provider"]:
        from fleetkeel.provider.server import serve

        serve()
    else:
        from fleetkeel.cli.app import run

        run()
