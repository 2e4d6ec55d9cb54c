"""`fleetkeel install`."""

from pathlib import Path
from typing import Annotated

import typer

from fleetkeel.cli.display import say
from fleetkeel.provider import launcher


def install(
    mirror: Annotated[
        Path | None,
        typer.Option("--dir", metavar="MIRROR", help="A filesystem_mirror to install into."),
    ] = None,
) -> None:
    """Make the provider available to Terraform and OpenTofu."""
    path = launcher.install(mirror)
    say(f"Installed {path}")
    say(f'Require it with: fleetkeel = {{ source = "{launcher.SOURCE}" }}')
