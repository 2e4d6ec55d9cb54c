"""Removes each rule of the gate in turn, and fails unless a table test notices.

A rule that is asked about several kinds of act is also removed for each kind alone. No file is
edited: the tests are run again in this process, with another table in the place of RULES.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from unittest import mock

import pytest
from _pytest.runner import runtestprotocol

from fleetkeel.core.moves.actions import Act
from fleetkeel.core.moves.acts import Objection
from fleetkeel.core.moves.gate import admission
from fleetkeel.core.moves.gate.admission import Rule
from fleetkeel.core.moves.gate.hearing import Hearing

TABLE_TESTS = Path(__file__).parents[1] / "tests" / "core" / "moves" / "gate"


@dataclass(frozen=True)
class Mutant:
    """The gate with one rule no longer asked about some kinds of act."""

    rule: Rule
    kinds: tuple[type[Act], ...]

    @property
    def rules(self) -> list[Rule]:
        left = tuple(kind for kind in self.rule.acts if kind not in self.kinds)
        weakened = replace(self.rule, acts=left)
        return [weakened if rule is self.rule else rule for rule in admission.RULES]

    def __str__(self) -> str:
        if self.kinds == self.rule.acts:
            return self.rule.name
        return f"{self.rule.name}, for {self.kinds[0].__name__}"


def mutants() -> Iterator[Mutant]:
    for rule in admission.RULES:
        yield Mutant(rule, rule.acts)
        if len(rule.acts) > 1:
            yield from (Mutant(rule, (kind,)) for kind in rule.acts)


class Trial:
    """A pytest plugin. Once the tests have passed as they are, it tries them on each mutant."""

    def __init__(self) -> None:
        self.survivors: list[Mutant] | None = None
        self._current_test: pytest.Item | None = None
        # Only a test in which a rule objected can miss that rule, so only those are run again.
        self._witnesses: dict[tuple[str, type[Act]], set[pytest.Item | None]] = defaultdict(set)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session):
        with mock.patch.object(admission, "RULES", list(map(self._watched, admission.RULES))):
            result = yield
        if session.items and not session.testsfailed:
            self.survivors = [each for each in mutants() if not self._is_noticed(each, session)]
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self._current_test = item

    def _watched(self, rule: Rule) -> Rule:
        @wraps(rule.check)
        def check(hearing: Hearing, act: Act) -> Iterator[Objection]:
            for objection in rule.check(hearing, act):
                self._witnesses[rule.name, type(act)].add(self._current_test)
                yield objection

        return replace(rule, check=check)

    def _is_noticed(self, mutant: Mutant, session: pytest.Session) -> bool:
        name = mutant.rule.name
        witnesses = {test for kind in mutant.kinds for test in self._witnesses[name, kind]}
        with mock.patch.object(admission, "RULES", mutant.rules):
            return any(_fails(test) for test in session.items if test in witnesses)


def _fails(test: pytest.Item) -> bool:
    """An error in setting a test up does not count."""
    reports = runtestprotocol(test, log=False)
    return any(report.when == "call" and report.failed for report in reports)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m devtools.mutants",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "tests", nargs="*", default=[str(TABLE_TESTS)], help="by default, tests/core/moves/gate"
    )
    tests, trial = parser.parse_args(arguments).tests, Trial()
    options = ["--quiet", "--tb=short", "-p", "no:cacheprovider", "-p", "no:xdist"]
    if pytest.main([*options, *tests], plugins=[trial]) or trial.survivors is None:
        print("The tests must pass with every rule in place, before any is removed.")
        return 2
    for mutant in trial.survivors:
        print(f"No test fails without {mutant}.")
    total = len(list(mutants()))
    print(f"Tests noticed {total - len(trial.survivors)} of {total} removals.")
    return 1 if trial.survivors else 0


if __name__ == "__main__":
    sys.exit(main())
