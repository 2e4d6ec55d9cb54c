"""Writes to the terminal. Names, tags and error texts come from outside, so they stay text."""

import codecs
import io
import sys

from rich.console import Console
from rich.text import Text

from fleetkeel.core.problems import Problem, Refusal, printable


def accept_any_text() -> None:
    """No name may end a command because the locale cannot spell it."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # ASCII means that no locale is set, as in most containers, whose logs take UTF-8.
            is_unset = codecs.lookup(stream.encoding).name == "ascii"
            encoding = "utf-8" if is_unset else stream.encoding
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def say(text: str, style: str = "") -> None:
    console().print(plain(text, style))


def show_problem(problem: Problem) -> None:
    label, style = ("Warning", "bold yellow") if problem.warning else ("Error", "bold red")
    errors = console(stderr=True)
    errors.print(plain(f"{label}: {problem.summary}", style))
    errors.print(plain(problem.detail))


def confirm() -> None:
    if not sys.stdin.isatty():
        raise Refusal(Problem("Not confirmed", "There is no terminal to ask on. Pass --yes."))
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Refusal(Problem("Not confirmed", "Nothing was changed."))
