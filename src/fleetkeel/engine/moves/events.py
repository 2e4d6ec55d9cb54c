"""What a move tells whoever is watching."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fleetkeel.core.problems import Problem


@dataclass(frozen=True)
class Started:
    step: str
    description: str
    group: str = ""
    """The group that gives up instances, which tells moves that run side by side apart."""


@dataclass(frozen=True)
class Changed:
    group: str
    description: str


@dataclass(frozen=True)
class Progress:
    step: str
    done: int
    total: int
    """In the group's capacity units; zero for a step that has nothing to count."""
    waiting_for: tuple[str, ...] = ()
    group: str = ""


Event = Started | Changed | Progress | Problem
"""A Problem is a warning."""

Report = Callable[[Event], None]


@dataclass(frozen=True)
class Outcome:
    summary: str
    advice: tuple[str, ...] = ()

    @classmethod
    def of_all(cls, outcomes: Sequence["Outcome"]) -> "Outcome":
        advice = dict.fromkeys(line for each in outcomes for line in each.advice)
        return cls(" ".join(each.summary for each in outcomes), tuple(advice))
