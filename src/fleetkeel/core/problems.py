"""What we tell users when something is wrong: where, what, and the remedy."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Self

Path = tuple[str | int, ...]

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Problem:
    summary: str
    """A short fixed phrase, under which docs/reference/messages.md lists it."""
    detail: str
    """The fault, the reason and the remedy."""
    path: Path = ()
    """The argument at fault, if one is."""
    warning: bool = False

    def __str__(self) -> str:
        return f"{self.summary}: {self.detail}"


class Refusal(Exception):
    """We stopped on purpose. Fronts show the problems, never a traceback."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems

    def adding(self, *lines: str) -> Self:
        """The same refusal, with more said at its end."""
        *others, last = self.problems
        longer = type(self)(*others, replace(last, detail="\n".join([last.detail, *lines])))
        vars(longer).update(vars(self), problems=longer.problems)
        return longer


def warning(summary: str, detail: str, path: Path = ()) -> Problem:
    return Problem(summary, detail, path, warning=True)


def has_errors(problems: Iterable[Problem]) -> bool:
    return any(not problem.warning for problem in problems)


def printable(text: str) -> str:
    """Names, tags and AWS's messages come from outside, and must not steer a terminal."""
    return _CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], text)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest valid choice, or nothing if there is no choice."""
    ordered = sorted(choices)
    # A name_prefix is what people remember of a generated name.
    extended = [each for each in ordered if word and each.startswith(word)]
    nearest = get_close_matches(word, extended or ordered, n=1, cutoff=0)
    return f'Did you mean "{nearest[0]}"?' if nearest else ""
