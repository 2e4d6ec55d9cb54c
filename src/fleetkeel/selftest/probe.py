"""What a probe is, and how its outcome is judged."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from fleetkeel.aws.client import errors
from fleetkeel.core.problems import Problem, Refusal

if TYPE_CHECKING:
    from fleetkeel.selftest.lab import Lab

# Errors that keep a probe from getting an answer: AWS's words for each, and its remedy.
_OBSTACLES = {
    "not eligible for free tier": "Give --instance-type t3.micro, which a free account may run.",
    "LimitExceeded|TooMany|vcpu capacity|(vcpu|instance) limit|quota": (
        "Raise that quota, or run fewer probes at once with --only."
    ),
    "InsufficientInstanceCapacity|not have sufficient|free addresses": (
        "Give another --subnet or --instance-type."
    ),
    "assume role": "The account's service-linked role is new. Run again in a minute.",
    "pending ?verification|being validated": "Run again when AWS has verified the account.",
    "not authorized|access ?denied": "Allow that; docs/reference/selftest.md has the whole policy.",
    "launch failed|failed launches": "Try another --subnet, --instance-type or --image.",
}
_NO_ANSWERS = ("Cannot reach AWS", "AWS is throttling or failing")
_FORBIDDEN = ("Access denied", "No usable AWS credentials")


@dataclass(frozen=True)
class Answer:
    yes: bool
    evidence: str


class Unanswered(Exception):
    """The question could not be put. The message says why, and gives the remedy."""


@dataclass(frozen=True)
class Probe:
    name: str
    """A guess has the same name as the sandbox's switch that gives the other answer."""
    question: str
    expected: bool
    ask: Callable[[Lab], Answer]
    instances: int = 0
    """The most that it can run at once, apart from those that --launch counts."""
    launches: bool = False
    needs_eks: bool = False


Asker = Callable[["Lab"], Answer]


class Probes(list[Probe]):
    def add(
        self,
        name: str,
        question: str,
        *,
        expected: bool = True,
        instances: int = 0,
        launches: bool = False,
        needs_eks: bool = False,
    ) -> Callable[[Asker], Asker]:
        def register(ask: Asker) -> Asker:
            costs = launches or instances > 0
            self.append(Probe(name, question, expected, ask, instances, costs, needs_eks))
            return ask

        return register


class Verdict(StrEnum):
    PASSED = "passed"
    MISMATCH = "mismatch"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Result:
    probe: Probe
    observed: bool | None
    detail: str
    """The evidence, or why it was not run and the remedy."""
    was_asked_for: bool = True

    @property
    def verdict(self) -> Verdict:
        if self.observed is None:
            return Verdict.NOT_RUN
        return Verdict.PASSED if self.observed == self.probe.expected else Verdict.MISMATCH


def remedy(reason: str) -> str | None:
    """The remedy, if AWS's message is about an obstacle such as a quota."""
    return next((v for pattern, v in _OBSTACLES.items() if re.search(pattern, reason, re.I)), None)


def problem(error: Exception) -> Problem:
    if isinstance(error, Refusal):
        return next((each for each in error.problems if not each.warning), error.problems[-1])
    assert isinstance(error, errors.AWS_ERRORS)
    return errors.explain(error)


def is_forbidden(error: Exception) -> bool:
    return problem(error).summary in _FORBIDDEN


def is_obstacle(error: Exception) -> bool:
    found = problem(error)
    return found.summary in (*_FORBIDDEN, *_NO_ANSWERS) or remedy(str(found)) is not None


def explain(error: Exception) -> str:
    """The product's own words, with the remedy that fits a self-test."""
    found = problem(error)
    if found.summary in (*_FORBIDDEN, *_NO_ANSWERS):
        # The product names the page with its own IAM policy, and a self-test needs another.
        return re.sub(r"docs/\S+\.md", "docs/reference/selftest.md", str(found))
    if cure := remedy(str(found)):
        # The product's remedies all begin so, and are for a configuration.
        return f"{found.detail.partition('Correct ')[0].strip()} {cure}"
    return str(found)


def said(error: Exception) -> str:
    return f"{errors.code(error)}: {errors.message(error)}"


def refusal(call: Callable[[], object]) -> Exception | None:
    """How AWS refused the request itself, if it did. An obstacle is raised."""
    try:
        call()
    except errors.AWS_ERRORS as error:
        if not errors.code(error) or is_obstacle(error):
            raise
        return error
    return None


def acceptance(call: Callable[[], object]) -> Answer:
    error = refusal(call)
    return Answer(False, said(error)) if error else Answer(True, "AWS accepted it.")
