import subprocess
import sys

import pytest

from devtools.bench import __main__ as bench
from devtools.toolchain import ROOT


@pytest.fixture
def started(monkeypatch):
    """The modules that the command starts. It is told that `review` fails."""
    modules = []

    def call(command, **_):
        modules.append(command[-1].removeprefix("devtools.bench."))
        return 3 if modules[-1] == "review" else 0

    monkeypatch.setattr(subprocess, "call", call)
    return modules


def test_help_describes_every_part_and_runs_none():
    command = [sys.executable, "-m", "devtools.bench", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.startswith("usage:")) == (0, True)
    listed = [line.split(maxsplit=1) for line in done.stdout.split("parts:\n")[1].splitlines()]
    assert listed == [[part, bench.summary(part)] for part in bench.PARTS]


def test_only_the_named_parts_run(started):
    assert (bench.main(["roll", "sync"]), started) == (0, ["roll", "sync"])


def test_with_no_names_the_parts_run_until_one_fails(started):
    assert (bench.main([]), started) == (3, ["handshake", "cost", "sync", "review"])


def test_an_unknown_part_is_refused_before_any_runs(started, capsys):
    with pytest.raises(SystemExit) as caught:
        bench.main(["roll", "rolls"])
    assert (caught.value.code, started) == (2, [])
    assert "there is no part rolls. Choose from handshake," in capsys.readouterr().err
