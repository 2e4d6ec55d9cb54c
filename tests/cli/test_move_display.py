"""What is shown of groups that move side by side."""

import json
import re

import pytest

from fleetkeel.cli import move_display
from fleetkeel.cli.move_display import Overview, Part
from fleetkeel.engine.moves.events import Changed, Progress, Started
from tests.kube.scene import eventually

EVENTS = [
    Started("canary", "Launch a canary", "east"),
    Started("canary", "Launch a canary", "west"),
    Started("empty", "Replace 4 instances", "east"),
    Progress("empty", 1, 4, ("Pod web-1 is starting.",), "east"),
    Progress("canary", 0, 1, ("i-2 is Pending.",), "west"),
    Changed("east", "terminated i-1"),
    Progress("empty", 1, 4, ("Pod web-2 is starting.",), "east"),
    Progress("canary", 0, 1, ("i-2 is not a node yet.",), "west"),
]


def show(groups, *, as_json=False):
    display = move_display.choose(as_json)
    display.plan(Overview([Part(name, f"Roll {name}", {}) for name in groups], (), {}))
    for event in EVENTS:
        if event.group in groups:
            display.event(event)
    return display


def log(capsys):
    return re.findall(r"^\[ *\w+\] (.*)", capsys.readouterr().out, re.MULTILINE)


def screen(capsys):
    text = re.sub(r"\x1b\[[?0-9;]*[a-zA-Z]|[━╸╺⠀-⣿]", "", capsys.readouterr().out)
    return [re.sub(r" (in )?\d+s\b.*", "", " ".join(line.split())) for line in text.splitlines()]


@pytest.fixture(autouse=True)
def _no_terminal(monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")


@pytest.fixture
def _terminal(_no_terminal, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "80"}.items():
        monkeypatch.setenv(name, value)


def test_a_log_names_each_group_and_repeats_no_count(capsys):
    show(["east", "west"])
    assert log(capsys) == [
        "east: Launch a canary",
        "west: Launch a canary",
        "east: Replace 4 instances",
        "  east: 1/4 Pod web-1 is starting.",
        "  west: 0/1 i-2 is Pending.",
        "  east: terminated i-1",
    ]


def test_a_log_of_one_group_does_not_repeat_its_name(capsys):
    show(["west"])
    assert log(capsys) == ["Launch a canary", "  0/1 i-2 is Pending."]


def test_json_events_keep_their_fields_and_name_their_group(capsys):
    show(["west"], as_json=True)
    _, step, progress, _ = map(json.loads, capsys.readouterr().out.splitlines())
    assert step.keys() == {"event", "time", "step", "description", "group"}
    assert progress.keys() == {"event", "time", "step", "done", "total", "waiting_for", "group"}
    assert (step["group"], progress["group"]) == ("west", "west")


@pytest.mark.usefixtures("_terminal")
def test_a_terminal_has_a_bar_for_each_group_and_ticks_off_only_finished_steps(capsys):
    display, lines = show(["east", "west"]), []

    def is_drawn():
        lines.extend(screen(capsys))
        return "i-2 is not a node yet." in lines

    eventually(is_drawn)
    display.stopped([], paused=True, remedy="")
    lines += screen(capsys)
    bars = [
        "east empty 1/4",
        "Pod web-2 is starting.",
        "west canary 0/1",
        "i-2 is not a node yet.",
    ]
    assert "\n".join(bars) in "\n".join(lines)
    assert [line for line in lines if line.startswith(("✓", "✗"))] == [
        "✓ east: Launch a canary",
        "✗ east: Replace 4 instances",
        "✗ west: Launch a canary",
    ]
