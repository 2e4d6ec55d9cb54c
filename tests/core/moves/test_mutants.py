"""`make mutants`, given test files that notice some removals, or do not pass at all."""

import subprocess
import sys

import pytest

from devtools.toolchain import ROOT

HEADER = """
import pytest
from fleetkeel.core.moves.acts import Evict, Grow
from fleetkeel.core.moves.gate.admission import admit
from tests.core.moves.gate.scenes import shift

def permits_under_an_alarm(kind):
    scene = shift(kind).seeing(alarms=["errors"])
    return admit(scene.move, scene.acts).permits
"""
NOTICES_ONLY_EVICTIONS = """
def test_that_notices():
    assert not permits_under_an_alarm(Evict)

def test_that_cannot_fail():
    permits_under_an_alarm(Grow)

@pytest.fixture
def set_up():
    assert not permits_under_an_alarm(Grow)

def test_whose_set_up_breaks(set_up):
    permits_under_an_alarm(Grow)
"""


def mutants(*arguments):
    command = [sys.executable, "-m", "devtools.mutants", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


def mutants_with(tests, folder):
    path = folder / "test_table.py"
    path.write_text(HEADER + tests)
    return mutants(path)


def test_a_removal_that_fails_no_test_is_named(tmp_path):
    done = mutants_with(NOTICES_ONLY_EVICTIONS, tmp_path)
    lines = done.stdout.splitlines()
    assert done.returncode == 1
    assert "No test fails without within_allowance." in lines
    assert "No test fails without no_alarm_fires, for Grow." in lines
    assert "No test fails without no_alarm_fires, for Evict." not in lines
    assert "No test fails without no_alarm_fires." not in lines


@pytest.mark.parametrize(
    "tests", ["def test_it(): assert False", "import missing", ""], ids=["fails", "broken", "empty"]
)
def test_no_rule_is_removed_unless_the_tests_pass_as_they_are(tests, tmp_path):
    done = mutants_with(tests, tmp_path)
    assert done.returncode == 2
    assert done.stdout.endswith("must pass with every rule in place, before any is removed.\n")


def test_help_runs_nothing():
    done = mutants("--help")
    assert (done.returncode, done.stdout.startswith("usage:")) == (0, True)
    assert "Tests noticed" not in done.stdout
