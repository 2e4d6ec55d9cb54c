"""Takes a move from its checks to its exit code."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fleetkeel.aws.client import errors
from fleetkeel.cli import move_display, unattended
from fleetkeel.cli.connection import connect
from fleetkeel.cli.display import confirm, show_problem
from fleetkeel.cli.move_display import Display, Overview
from fleetkeel.cli.move_options import Invocation
from fleetkeel.cli.move_scope import Scope
from fleetkeel.core.clock import Interrupted
from fleetkeel.core.moves import unfinished
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.drain import AtCanary
from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.engine.moves import wiped_journals
from fleetkeel.engine.moves.events import Event, Outcome, Report
from fleetkeel.engine.moves.wiped_journals import Wiped

FAILED, PAUSED = 1, 3

Prepared = tuple[Overview, Callable[[Report], Outcome]]

_OUTPUT_LOST = warning(
    "Standard output was closed",
    "The move goes on. Follow it with `fleetkeel status --watch`, or pause it with Ctrl-C.",
)


def conclude(prepare: Callable[[Scope], Prepared], invocation: Invocation, undo: str) -> int:
    """`undo` says how to give up a move that has stopped."""
    remedy = f"Run the same command to resume, or {undo}."
    with unattended.dispensable_output() as output:
        display, begun = move_display.choose(invocation.as_json), False
        try:
            with unattended.interrupted_by_signals(), errors.explained():
                scope = Scope(connect(invocation.region), invocation)
                if not _restore_wiped_journals(scope, invocation, display):
                    display.done("Dry run: nothing was changed, or checked.", ())
                    return 0
                overview, perform = prepare(scope)
                display.plan(overview)
                if invocation.dry_run:
                    display.done("Dry run: nothing was changed.", ())
                    return 0
                if overview.parts and not invocation.yes:
                    confirm()
                begun = True
                with _reporting(display, output) as report:
                    outcome = perform(report)
        except (KeyboardInterrupt, Interrupted) as stop:
            problem = Problem("Interrupted", str(stop) or "Stopped at your request.")
            display.stopped([problem], paused=begun, remedy=remedy if begun else "")
            return PAUSED if begun else FAILED
        except Refusal as refusal:
            paused = isinstance(refusal, Paused)
            is_planned = isinstance(refusal, AtCanary)
            has_begun = (paused or display.has_started) and not is_planned
            display.stopped(refusal.problems, paused=paused, remedy=remedy if has_begun else "")
            return PAUSED if paused else FAILED
        display.done(outcome.summary, outcome.advice)
        return 0


def _restore_wiped_journals(scope: Scope, invocation: Invocation, display: Display) -> bool:
    """False in a dry run that finds one, since the move cannot be checked without it."""
    wiped, unread = scope.wiped_journals()
    for problem in (*unread, *map(_wiped_warning, wiped)):
        display.event(problem)
    if not wiped:
        return True
    if invocation.dry_run:
        return False
    if not invocation.yes:
        confirm()
    wiped_journals.restore(scope.aws, wiped, display.event)
    return True


def _wiped_warning(wiped: Wiped) -> Problem:
    detail = (
        f"Something has removed the tags that record the {unfinished.name(wiped.entry)} of "
        f'"{wiped.group.label}", as an apply of hashicorp/aws does. They are put back first, from '
        "a copy in the cluster."
    )
    return warning("Journal was removed", detail)


@contextmanager
def _reporting(display: Display, output: unattended.Output) -> Iterator[Report]:
    """Groups report from a thread each. The display gets one event at a time, and none late."""
    lock, is_over = threading.Lock(), False
    warned: list[Problem] = []

    def report(event: Event) -> None:
        with lock:
            if is_over or event in warned:
                return
            if isinstance(event, Problem):
                warned.append(event)
            display.event(event)
            if output.is_lost and _OUTPUT_LOST not in warned:
                warned.append(_OUTPUT_LOST)
                show_problem(_OUTPUT_LOST)

    try:
        yield report
    finally:
        with lock:
            is_over = True
