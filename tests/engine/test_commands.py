"""`fleetkeel shift`, `roll` and `status` as programs."""

import fcntl
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import termios
from contextlib import suppress
from functools import partial

import pytest

from fleetkeel.engine.moves import leases
from fleetkeel.sandbox import FastClock
from tests.engine.world import pair
from tests.kube.scene import eventually

pytestmark = pytest.mark.slow

SHIFT = ("shift", "blue", "green", "--no-kubernetes", "--step=100%", "--batch=100%")


@pytest.fixture
def world():
    made = pair(boot=0, clock=FastClock(1))
    with made.sandbox:
        yield made


def start(world, *arguments, **streams):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(
        [sys.executable, "-m", "fleetkeel", *arguments],
        env={"TERM": "xterm", "LANG": "C.UTF-8", **world.sandbox.environment()},
        text=True,
        **{**pipes, **streams},
    )


def run(world, *arguments):
    program = start(world, *arguments)
    output, _ = program.communicate(timeout=120)
    return program.returncode, output


def events(output):
    return [json.loads(line) for line in output.splitlines()]


def test_nothing_changes_in_a_dry_run_or_without_consent(world):
    code, output = run(world, *SHIFT, "--dry-run")
    assert (code, "3. Grow green to 4, 4 at a time" in output) == (0, True)
    code, output = run(world, *SHIFT)
    assert (code, "Pass --yes" in output) == (1, True)
    assert world.sandbox.writes() == []


@pytest.mark.parametrize(
    "arguments",
    [
        ("shift", "blue"),
        ("roll",),
        ("roll", "blue", "--time-limit=0"),
        ("resume", "--time-limit=60"),
        ("resume", "--surge=1"),
        ("drain", "blue", "--rollback", "--batch=1"),
        ("review", "plan.json", "--no-live", "--cluster=prod"),
        ("roll", "blue", "--surge=0"),
        ("roll", "blue", "--until=done"),
        ("roll", "blue", "--parallel=0"),
        ("roll", "blue", "--parallel=50%"),
        (*SHIFT, "--batch=0"),
        (*SHIFT, "--pause-after=soon"),
        (*SHIFT, "--cluster=prod"),
    ],
)
def test_bad_arguments_exit_with_2(world, arguments):
    assert run(world, *arguments)[0] == 2
    assert world.sandbox.reads() == []


def test_events_and_exit_codes_tell_failed_paused_and_done_apart(world):
    code, output = run(world, "shift", "blue", "gren", "--no-kubernetes", "--json")
    (failed,) = events(output)
    assert (code, failed["event"]) == (1, "failed")
    assert '"green"' in failed["problems"][0]["detail"]

    world.sandbox.faults.unhealthy_targets(group="green")
    code, output = run(world, *SHIFT, "--yes", "--json", "--pause-after=1s")
    assert (code, events(output)[-1]["problems"][0]["summary"]) == (3, "Canary is not ready")
    assert 'at step "canary", target 4; paused' in run(world, "status", "blue")[1]

    world.sandbox.faults.clear()
    code, output = run(world, *SHIFT, "--yes", "--json")
    first, *_, last = events(output)
    assert (code, first["version"], first["resuming"], last["event"]) == (0, 1, True, "done")
    assert {"step", "change", "warning"} <= {each["event"] for each in events(output)}
    assert world.lowest == world.in_service["green"] == 4


def test_after_kill_9_the_same_command_finishes(world):
    runner = start(world, *SHIFT, "--yes")
    world.sandbox.after("SuspendProcesses", lambda _: runner.kill())
    runner.communicate(timeout=120)
    assert runner.returncode == -signal.SIGKILL
    for name in ("blue", "green"):
        (key,) = (each for each in world.marks(name) if each.startswith(leases.KEY))
        world.tag(name, {key: "9@0"})  # Long dead, to spare the test the wait.
    code, output = run(world, *SHIFT, "--yes")
    assert (code, "\x1b" in output) == (0, False)
    assert (world.ids("blue"), world.marks("green"), world.lowest) == ([], [], 4)


def test_a_terminal_is_asked_first_and_then_shown_bars(world):
    world.sandbox.faults.unhealthy_targets(group="green")
    ours, theirs = pty.openpty()
    runner = start(world, *SHIFT, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.write(ours, b"y\n")
    shown = b""
    with suppress(OSError):  # The terminal's end.
        while chunk := os.read(ours, 4096):
            shown += chunk
            if b"0/1 in" in shown:
                world.sandbox.faults.clear()
    os.close(ours)
    assert runner.wait(timeout=120) == 0
    assert all(each in shown.decode() for each in ("Go ahead?", "━", "✓", "Shifted: green is at 4"))


def test_status_says_why_a_group_is_not_ready(world):
    world.call(
        "PutLifecycleHook",
        "green",
        LifecycleHookName="warm-cache",
        LifecycleTransition="autoscaling:EC2_INSTANCE_LAUNCHING",
    )
    world.call("SetDesiredCapacity", "green", DesiredCapacity=2)
    world.sandbox.faults.fail_launches("No [red]Spot[/red] capacity.", "green")
    world.call("SetDesiredCapacity", "green", DesiredCapacity=3)
    code, output = run(world, "status")
    assert code == 0
    assert [line.split() for line in output.splitlines()[1:3]] == [
        ["blue", "ready", "4", "4", "2", "50", "0"],
        ["green", "not", "ready", "0", "3", "0", "60", "0"],
    ]
    assert '2 in Pending:Wait held by lifecycle hook "warm-cache"' in output
    assert "No [red]Spot[/red] capacity." in output
    code, output = run(world, "status", "gren")
    assert (code, '"green"' in output) == (1, True)
    assert world.sandbox.writes() == []


def test_node_groups_go_by_their_own_names(world):
    written, behind = "nodegroup:prod/green", world.sandbox.node_group("prod", "green", 0, 9, 0)
    code, output = run(world, "shift", "blue", written, *SHIFT[3:], "--yes")
    assert (code, f"Shift blue (4) -> {written} (0)" in output) == (0, True)
    assert [written, "ready", "4", "4", "0", "9", "0"] in map(
        str.split, run(world, "status")[1].splitlines()
    )
    assert f"{written} took over" in run(world, "status", "blue")[1]
    (report,) = events(run(world, "status", written, "--json")[1])
    assert [(each["name"], each["node_group"]) for each in report["groups"]] == [
        (behind, {"cluster": "prod", "name": "green"})
    ]
    code, output = run(world, "status", "nodegroup:prod/gren")
    assert (code, f'Did you mean "{written}"?' in output) == (1, True)


def test_status_counts_the_instances_that_latest_has_left_behind(world):
    def out_of_date():
        (report,) = events(run(world, "status", "blue", "--json")[1])
        return report["groups"][0]["out_of_date"]

    latest = {"LaunchTemplateId": world.sandbox.launch_template(), "Version": "$Latest"}
    world.call("UpdateAutoScalingGroup", "blue", LaunchTemplate=latest)
    assert out_of_date() == 0
    world.sandbox.launch_template_version()
    world.call("SetDesiredCapacity", "blue", DesiredCapacity=6)
    assert out_of_date() == 4


def test_status_shows_how_old_a_fleet_is_and_its_command_replaces_it(world):
    world.new_version()
    shown = run(world, "status", "--region=us-east-1")[1]
    assert re.search(r"blue +ready +4 +4 +2 +50 +4 +\d+s", shown)
    assert shown.splitlines()[-1].strip() == "fleetkeel roll blue --region us-east-1"
    (report,) = events(run(world, "status", "--json")[1])
    assert [each["command"] for each in report["groups"]] == ["fleetkeel roll blue", None]


def test_the_commands_that_status_prints_undo_and_finish_a_move(world):
    def printed(label):
        line = re.search(f"{label} +fleetkeel (.*)", run(world, "status", "green")[1])
        return (*shlex.split(line[1]), "--yes")

    assert run(world, *SHIFT, "--yes", "--until=canary")[0] == 3
    assert run(world, *printed("To undo"))[0] == 0
    assert (world.marks("blue"), len(world.ids("blue"))) == ([], 4)
    assert run(world, *SHIFT, "--yes", "--until=canary")[0] == 3
    code, output = run(world, *printed("To finish"))
    assert (code, "It runs with --step 100% --batch 100%." in output) == (0, True)
    assert (world.ids("blue"), world.lowest) == ([], 4)


def test_a_watch_prints_each_change_and_outlives_its_group(world):
    with start(world, "status", "green", "--watch", "--interval=1") as watcher:
        next(line for line in watcher.stdout if "0 of 0 ready" in line)
        world.call("DeleteAutoScalingGroup", "green")
        next(line for line in watcher.stdout if "No such groups" in line)
        watcher.send_signal(signal.SIGINT)
        assert watcher.wait(timeout=60) == 0


def test_status_counts_the_old_instances_during_an_instance_refresh(world):
    template = {"LaunchTemplateId": world.sandbox.launch_template(), "Version": "2"}
    world.sandbox.launch_template_version()
    preferences = {"CheckpointPercentages": [25, 100], "CheckpointDelay": 3600, "InstanceWarmup": 0}
    world.call("ResumeProcesses", "blue")
    desired = {"LaunchTemplate": template}
    world.call(
        "StartInstanceRefresh", "blue", DesiredConfiguration=desired, Preferences=preferences
    )
    eventually(lambda: world.versions() == {"1": 3, "2": 1})
    (report,) = events(run(world, "status", "blue", "--json")[1])
    assert report["groups"][0]["out_of_date"] == 3


def test_roll_has_the_events_and_exit_codes_of_shift(world):
    roll = ("roll", "--tag=k8s.io/cluster-autoscaler/prod", "--no-kubernetes", "--surge=100%")
    assert run(world, *roll) == (0, "Nothing is out of date in blue.\n")
    world.new_version()
    code, output = run(world, *roll, "--dry-run")
    assert (code, "Replace 4 old instances of blue" in output, world.sandbox.writes()) == (
        0,
        True,
        [],
    )
    code, output = run(world, *roll, "--yes", "--json", "--until=canary")
    assert (code, events(output)[-1]["problems"][0]["summary"]) == (3, "Canary is ready")
    assert "4 instances left to remove" in run(world, "status", "blue")[1]
    code, output = run(world, *roll, "--yes", "--json", "--batch=100%")
    first, *_, last = events(output)
    assert first["groups"] == [{"name": "blue", "out_of_date": 4, "resuming": True}]
    assert (code, last["event"], world.versions()) == (0, "done", {"2": 4})


ROLL = ("roll", "blue", "--no-kubernetes", "--surge=100%", "--step=100%", "--batch=100%")


@pytest.mark.parametrize("command", [ROLL, (*SHIFT, "--json", "--verbose")], ids=["roll", "shift"])
def test_a_move_goes_on_when_the_reader_of_both_streams_goes_away(world, command):
    world.new_version()
    runner = start(world, *command, "--yes")
    world.sandbox.before("UpdateAutoScalingGroup", lambda _: runner.stdout.close())
    old = set(world.ids("blue"))
    assert runner.wait(timeout=120) == 0
    assert (old & set(world.ids("blue")), world.lowest) == (set(), 4)
    assert "fleetkeel:shift" not in world.marks("blue")


def test_a_pause_is_still_told_when_only_standard_output_has_gone(world):
    world.new_version()
    runner = start(world, *ROLL, "--yes", "--until=canary", stderr=subprocess.PIPE)
    runner.stdout.close()
    assert runner.wait(timeout=120) == 3
    with runner.stderr:
        errors = runner.stderr.read()
    assert (errors.count("The move goes on"), "Paused: Canary is ready" in errors) == (1, True)


def held_leases(world, *names):
    return [key for name in names for key in world.marks(name) if key.startswith(leases.KEY)]


def take_the_terminal():
    os.setsid()
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


@pytest.mark.parametrize("command", [ROLL, SHIFT], ids=["roll", "shift"])
def test_a_move_pauses_when_its_terminal_hangs_up(world, command):
    world.new_version()
    world.sandbox.faults.unhealthy_targets(group="blue" if command is ROLL else "green")
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    runner = start(world, *command, "--yes", **streams, preexec_fn=take_the_terminal)
    os.close(theirs)
    shown = b""
    while b"0/1 in" not in shown:
        shown += os.read(ours, 4096)
    # The shell sends one too, which must not cut the tidying short.
    world.sandbox.before("DeleteTags", lambda _: runner.send_signal(signal.SIGHUP))
    os.close(ours)
    assert runner.wait(timeout=120) == 3
    assert (held_leases(world, "blue", "green"), world.lowest) == ([], 4)


def test_under_nohup_a_move_outlives_its_terminal(world):
    ignore = partial(signal.signal, signal.SIGHUP, signal.SIG_IGN)
    runner = start(world, *SHIFT, "--yes", "--until=canary", preexec_fn=ignore)
    world.sandbox.before("UpdateAutoScalingGroup", lambda _: runner.send_signal(signal.SIGHUP))
    assert "Paused: Canary is ready" in runner.communicate(timeout=120)[0]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("nodepool:old", "green"), "only be the destination"),
        (("blue", "nodepool:"), "nodepool:NAME"),
        (("blue", "nodepool:general", "--surge=1"), "--surge"),
        (("blue", "nodepool:general", "--no-kubernetes"), "--no-kubernetes"),
    ],
)
def test_what_cannot_apply_to_a_node_pool_is_refused(world, arguments, said):
    code, output = run(world, "shift", *arguments)
    assert (code, said in " ".join(output.replace("│", "").split())) == (2, True)
