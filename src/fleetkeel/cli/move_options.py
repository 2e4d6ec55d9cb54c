"""The options that `shift`, `roll`, `drain` and `resume` share."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer

from fleetkeel.core import durations
from fleetkeel.core.moves.options import Amount, Options, TimeLimit
from fleetkeel.core.rules.eviction import Consent

_PACE, _PODS = "Pace", "Kubernetes"


class Stop(StrEnum):
    CANARY = "canary"


def _parsed(parse: Any, metavar: str, text: str, panel: str) -> Any:
    def parser(given: str) -> Any:
        try:
            return parse(given)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(parser=parser, metavar=metavar, help=text, rich_help_panel=panel)


def _amount(text: str) -> Any:
    return _parsed(Amount.parse, "N[%]", text, _PACE)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel=_PODS)


# Typer parses a default as it does what is typed, so each is text.
STEP: Any = "25%"
BATCH: Any = "10%"
SURGE: Any = "10%"

DryRun = Annotated[bool, typer.Option("--dry-run", help="Check, and print the steps.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before starting.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON event a line.")]
Step = Annotated[Amount, _amount("Capacity to add at a time.")]
Batch = Annotated[Amount, _amount("Capacity to remove at a time.")]
Surge = Annotated[
    Amount | None,
    _amount(
        "The most extra capacity at any moment. Without it, a shift first brings GREEN to size."
    ),
]
PauseAfter = Annotated[
    float | None,
    _parsed(
        durations.seconds,
        "DURATION",
        "Pause after so long without progress. By default 15m, or 6h while a Job is waited for.",
        _PACE,
    ),
]
TimeLimitSeconds = Annotated[
    float | None,
    _parsed(
        durations.seconds,
        "DURATION",
        "Pause within this time, with every evicted pod running again.",
        _PACE,
    ),
]
MinReadyPercent = Annotated[
    int,
    typer.Option(
        min=1, max=100, help="Share of the new capacity that must be ready.", rich_help_panel=_PACE
    ),
]
Parallel = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="The most groups that move at once. By default, all. 1 takes them in order.",
        rich_help_panel=_PACE,
    ),
]
Until = Annotated[
    Stop | None,
    typer.Option(
        help="Pause once one new node runs a pod, before any old instance is terminated.",
        rich_help_panel=_PACE,
    ),
]
Alarms = Annotated[
    list[str] | None,
    typer.Option(
        "--alarm",
        metavar="NAME",
        help="Stand still while this CloudWatch alarm fires. May be repeated.",
        rich_help_panel=_PACE,
    ),
]
ClusterName = Annotated[
    str | None,
    typer.Option(
        metavar="WHERE",
        help="eks:CLUSTER or a kubeconfig context. By default, the cluster that the groups' tags "
        "name, or else the current context.",
        rich_help_panel=_PODS,
    ),
]
NoKubernetes = Annotated[bool, _flag("--no-kubernetes", "A plain fleet: drain nothing.")]
EvictUnmanaged = Annotated[
    bool, _flag("--evict-unmanaged", "Evict pods that nothing would recreate.")
]
DeleteEmptyDirData = Annotated[
    bool, _flag("--delete-emptydir-data", "Evict pods that have emptyDir volumes.")
]
ForceAfter = Annotated[
    float | None,
    _parsed(
        durations.seconds,
        "DURATION",
        "Overrule a budget, a Job or a request to stay that has blocked a pod for so long.",
        _PODS,
    ),
]


def time_limit_from_now(seconds: float | None) -> TimeLimit:
    if seconds is None:
        return TimeLimit()
    if seconds <= 0:
        raise typer.BadParameter("It must be above zero.", param_hint="--time-limit")
    return TimeLimit(time.time(), seconds)


def check(options: Options, cluster: str | None = None, no_kubernetes: bool = False) -> None:
    """That the options agree with one another."""
    if no_kubernetes and (cluster is not None or options.consent != Consent()):
        message = "It rules out the other Kubernetes options."
        raise typer.BadParameter(message, param_hint="--no-kubernetes")
    if options.patience <= (options.consent.force_after_seconds or 0):
        message = "It must be above zero and above --force-after."
        raise typer.BadParameter(message, param_hint="--pause-after")
    if not all(0 < len(name) <= 255 for name in options.alarms):
        raise typer.BadParameter("An alarm's name has 1 to 255 characters.", param_hint="--alarm")


@dataclass(frozen=True)
class Invocation:
    """What every command that moves nodes is told, whatever the move."""

    names: Sequence[str]
    region: str | None
    cluster: str | None
    as_json: bool
    dry_run: bool
    yes: bool
    no_kubernetes: bool = False
    tags: Sequence[str] = ()
