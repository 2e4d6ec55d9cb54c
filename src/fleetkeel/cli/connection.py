"""The options by which a command reaches AWS and Kubernetes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fleetkeel.aws.region import Region

RegionName = Annotated[
    str | None, typer.Option("--region", metavar="REGION", help="Instead of AWS_REGION.")
]


def connect(region: str | None) -> Region:
    from fleetkeel.aws.clock import SystemClock
    from fleetkeel.aws.session import Session
    from fleetkeel.aws.settings import Settings

    return Session(Settings(region), SystemClock()).region()
