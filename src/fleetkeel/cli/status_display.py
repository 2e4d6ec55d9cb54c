"""Shows the status of groups on a screen."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.segment import Segment, Segments
from rich.table import Table

from fleetkeel.cli import status_json
from fleetkeel.cli.display import console, plain, show_problem
from fleetkeel.cli.status_commands import Commands
from fleetkeel.core import durations
from fleetkeel.core.moves import unfinished
from fleetkeel.core.problems import Problem, printable
from fleetkeel.core.wording import counted
from fleetkeel.engine.status.groups import Status, Survey
from fleetkeel.engine.status.moves import MoveStatus

_COLOURS = {"ready": "green", "not ready": "red", "retired": "dim", "deleting": "dim"}
_STEPS = {
    "open": "starting",
    "trim": "removing spare nodes",
    "canary": "trying the first new node",
    "grow": "launching new nodes",
    "fence": "stopping the old group from growing",
    "empty": "removing the old nodes",
    "finish": "undoing temporary changes",
    "done": "checking that the pods are back",
}


class Screen:
    def __init__(self, commands: Commands, *, named: bool, as_json: bool, watching: bool) -> None:
        self._commands, self._named, self._as_json = commands, named, as_json
        self._console = console()
        self._console.soft_wrap = False
        if not self._console.is_terminal:
            # A log is searched, so names and reasons must not be folded.
            self._console.width = 2000
        redraws = watching and self._console.is_terminal and not as_json
        self._live = Live(console=self._console, auto_refresh=False) if redraws else None
        self._shown: RenderableType = ""
        self._last_text = ""

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def show(self, survey: Survey) -> None:
        if self._as_json:
            print(status_json.line(survey, self._commands), flush=True)
            return
        notes = (plain(f"\n{problem}", "yellow") for problem in survey.warnings)
        self._shown = Group(*self._parts(survey.groups), *notes)
        if self._live:
            self._live.update(self._shown, refresh=True)
            return
        with self._console.capture() as captured:
            self._console.print(self._shown, crop=False)
        text = "\n".join(line.rstrip() for line in captured.get().splitlines())
        if text != self._last_text:
            print(f"\n{text}" if self._last_text else text, flush=True)
            self._last_text = text

    def show_failure(self, problem: Problem) -> None:
        if self._live:
            notice = plain(f"\nOut of date. {problem}", "yellow")
            self._live.update(Group(self._shown, notice), refresh=True)
        else:
            show_problem(problem)

    def _parts(self, statuses: Sequence[Status]) -> Iterator[RenderableType]:
        if not statuses:
            place = self._commands.cluster or self._commands.region
            yield plain(f"No {'such ' * self._named}groups in {place}.")
        elif not self._named:
            yield _table(statuses)
        detailed = [e for e in statuses if self._named or e.state not in ("ready", "retired")]
        for number, each in enumerate(detailed):
            if number or not self._named:
                yield ""
            yield from _details(each, self._commands, bars=self._console.is_terminal)
        yield from self._what_to_run(statuses)

    def _what_to_run(self, statuses: Sequence[Status]) -> Iterator[RenderableType]:
        stopped = [each.move for each in statuses if each.move and not each.move.is_running]
        if len({move.blue.name for move in stopped}) > 1:
            yield plain("\nTo finish all the moves that have stopped:", "bold")
            yield _command(f"  {self._commands.finish_all(stopped)}")
        if replacing := self._commands.replacing(statuses):
            yield plain("\nTo replace the out-of-date instances:", "bold")
            yield from (_command(f"  {each}") for each in replacing)


def _command(line: str) -> RenderableType:
    """A line break would spoil it for pasting, so only the terminal may wrap it."""
    return Segments([Segment(printable(line)), Segment.line()])


def _style(status: Status) -> str:
    return _COLOURS.get(status.state, "yellow")


def _table(statuses: Sequence[Status]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("GROUP", overflow="fold")
    table.add_column("STATE")
    for heading in ("READY", "DESIRED", "MIN", "MAX", "OUT OF DATE", "OLDEST"):
        table.add_column(heading, justify="right")
    for each in statuses:
        group = each.group
        sizes = (each.serving, group.desired, group.min_size, group.max_size)
        old = each.out_of_date
        age = "" if not old or old.oldest_seconds is None else durations.roughly(old.oldest_seconds)
        cells = (*map(str, sizes), str(old.count) if old else "?", age)
        table.add_row(plain(group.label), plain(each.state, _style(each)), *cells)
    return table


def _details(status: Status, commands: Commands, *, bars: bool) -> Iterator[RenderableType]:
    group = status.group
    yield plain(f"{group.label}  ", "bold") + plain(status.state, _style(status))
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True, min_width=13)
    grid.add_column(overflow="fold")
    unit = "" if group.capacity_type == "units" else f" {group.capacity_type}"
    sizes = f"{status.serving} of {group.desired}{unit} ready"
    sizes += f", and {status.cordoned} to be drained" * bool(status.cordoned)
    grid.add_row("  Capacity", plain(f"{sizes} (min {group.min_size}, max {group.max_size})"))
    if bars and status.serving < group.desired:
        grid.add_row("", ProgressBar(group.desired, status.serving, width=36))
    for label, text in _facts(status):
        grid.add_row(f"  {label}", plain(text))
    yield grid
    if move := status.move:
        finishing = "If it stops" if move.is_running else "To finish"
        yield _command(f"  {finishing:13}{commands.finish(move)}")
        if undo := commands.undo(move):
            yield _command(f"  {'To give up' if move.entry.is_in_place else 'To undo':13}{undo}")


def _facts(status: Status) -> Iterator[tuple[str, str]]:
    group = status.group
    if group.node_group:
        yield "Group", group.name
    states = ", ".join(f"{count} {state}" for state, count in group.states.most_common())
    yield "Instances", states or "none"
    for number, reason in enumerate(status.reasons):
        yield "" if number else "Held up by", reason
    if status.failures:
        last = status.failures[0]
        when = datetime.fromtimestamp(last.time, UTC).strftime("%H:%M:%S UTC")
        count = len(status.failures)
        yield "Launches", f"{count} failed in the last hour. At {when}: {last.reason}"
    if (old := status.out_of_date) and old.count:
        seconds = old.oldest_seconds
        age = "" if seconds is None else f", up to {durations.roughly(seconds)} ago"
        yield "Out of date", f"{old.count} launched from another template, version or image{age}"
    if refresh := status.refresh:
        yield "Refresh", f"{refresh.status}, {refresh.percent}% done. {refresh.reason}".strip()
    if status.move:
        yield from _move_facts(status, status.move)
    elif group.is_retired:
        why = f"{status.peer_label} took over" if status.successor else "by a drain or a destroy"
        yield "Retired", why


def _move_facts(status: Status, move: MoveStatus) -> Iterator[tuple[str, str]]:
    whole = move.blue.entry
    yield unfinished.name(whole).capitalize(), _describe(move, status.peer_label)
    if (left := move.nodes_left) is not None:
        pending = move.pods_pending
        pods = "" if pending is None else f"; {counted(pending, 'pod')} Pending"
        yield "", f"{counted(left, 'instance')} left to remove{pods}"
    if whole.role == "blue":
        yield "Begun", unfinished.origin(whole, status.group.seen_at)


def _describe(move: MoveStatus, peer: str) -> str:
    entry = move.entry
    if entry.role == "green":
        doing = f"green for {peer}"
    else:
        direction = "rolling back from" if entry.rolling_back else "moving to"
        heading = f"{direction} {peer}, " if peer else "being abandoned, " * entry.abandoning
        heading += f"{_STEPS[entry.step]}, "
        doing = f'{heading}at step "{entry.step}", target {entry.target}'
    if move.runner is None:
        return f"{doing}; paused"
    idle = durations.spell(move.runner_idle_seconds or 0)
    if move.is_running:
        return f"{doing}; runner {move.runner} was active {idle} ago"
    return f"{doing}; its runner has been silent for {idle}"
