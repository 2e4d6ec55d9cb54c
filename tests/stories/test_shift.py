"""`fleetkeel shift` on groups that the provider manages."""

import signal
import subprocess
import sys

import pytest

from devtools.demo import shift
from devtools.demo.stage import fewest_in_service

pytestmark = pytest.mark.slow


def test_no_apply_during_or_after_a_shift_undoes_it(stage):
    workspace = stage.workspace
    shift.blue_and_green(stage)
    since = stage.sandbox.now()
    with subprocess.Popen(
        [sys.executable, "-m", "fleetkeel", *shift.SHIFT],
        env=workspace.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as runner:
        next(line for line in runner.stdout if "blue: terminated" in line)
        runner.send_signal(signal.SIGTERM)
        runner.communicate(timeout=60)
    assert runner.returncode == 3

    stage.sandbox.calls.clear()
    stage.expect(workspace.apply(), "A move is unfinished")
    assert stage.sandbox.writes() == []

    assert "Resume the shift" in workspace.fleetkeel(*shift.SHIFT).text
    stage.sandbox.calls.clear()
    stage.expect(workspace.apply(), "The group is retired")
    assert stage.sandbox.writes() == []

    stage.set(colours=["green"])
    workspace.apply()
    assert stage.sandbox.group("blue") is None
    assert len(stage.group("green")["TargetGroupARNs"]) == 1
    assert fewest_in_service(stage.sandbox, since) == 200
