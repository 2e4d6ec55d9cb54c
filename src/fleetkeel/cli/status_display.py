"""Shows the status of groups as a screen or as JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from fleetkeel.cli.display import console, plain, show_problem
from fleetkeel.core import durations
from fleetkeel.core.problems import Problem
from fleetkeel.core.wording import counted
from fleetkeel.engine.status import MoveStatus, Status

JSON_VERSION = 1
_COLOURS = {"ready": "green", "not ready": "red", "retired": "dim", "deleting": "dim"}


class Screen:
    def __init__(self, region: str, *, named: bool, as_json: bool, watching: bool) -> None:
        self._region, self._named, self._as_json = region, named, as_json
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

    def show(self, statuses: Sequence[Status]) -> None:
        if self._as_json:
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            groups = list(map(_as_json, statuses))
            report = {"version": JSON_VERSION, "time": now, "region": self._region}
            print(json.dumps({**report, "groups": groups}), flush=True)
            return
        self._shown = Group(*self._parts(statuses))
        if self._live:
            self._live.update(self._shown, refresh=True)
            return
        with self._console.capture() as captured:
            self._console.print(self._shown)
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
            yield plain(f"No {'such ' * self._named}groups in {self._region}.")
        elif not self._named:
            yield _table(statuses)
        detailed = [e for e in statuses if self._named or e.state not in ("ready", "retired")]
        for number, each in enumerate(detailed):
            if number or not self._named:
                yield ""
            yield from _details(each, bars=self._console.is_terminal)


def _style(status: Status) -> str:
    return _COLOURS.get(status.state, "yellow")


def _table(statuses: Sequence[Status]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("GROUP", overflow="fold")
    table.add_column("STATE")
    for heading in ("READY", "DESIRED", "MIN", "MAX"):
        table.add_column(heading, justify="right")
    for each in statuses:
        group = each.group
        sizes = (each.serving, group.desired, group.min_size, group.max_size)
        table.add_row(plain(group.label), plain(each.state, _style(each)), *map(str, sizes))
    return table


def _details(status: Status, *, bars: bool) -> Iterator[RenderableType]:
    group = status.group
    yield plain(f"{group.label}  ", "bold") + plain(status.state, _style(status))
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True, min_width=12)
    grid.add_column(overflow="fold")
    unit = "" if group.capacity_type == "units" else f" {group.capacity_type}"
    sizes = f"{status.serving} of {group.desired}{unit} ready"
    grid.add_row("  Capacity", plain(f"{sizes} (min {group.min_size}, max {group.max_size})"))
    if bars and status.serving < group.desired:
        grid.add_row("", ProgressBar(group.desired, status.serving, width=36))
    for label, text in _facts(status):
        grid.add_row(f"  {label}", plain(text))
    yield grid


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
    if status.out_of_date:
        yield (
            "Out of date",
            f"{status.out_of_date} launched from another template, version or image",
        )
    if refresh := status.refresh:
        yield "Refresh", f"{refresh.status}, {refresh.percent}% done. {refresh.reason}".strip()
    if status.move:
        yield (
            status.move.kind.capitalize().replace("_", "-"),
            _describe(status.move, status.peer_label),
        )
        if (left := status.move.nodes_left) is not None:
            pending = status.move.pods_pending
            pods = "" if pending is None else f"; {counted(pending, 'pod')} Pending"
            yield "", f"{counted(left, 'instance')} left to remove{pods}"
    elif group.is_retired:
        why = f"{status.peer_label} took over" if status.successor else "by a drain or a destroy"
        yield "Retired", why


def _describe(move: MoveStatus, peer: str) -> str:
    if move.step is None:
        doing = f"green for {peer}"
    else:
        direction = "rolling back from" if move.rolling_back else "moving to"
        heading = f"{direction} {peer}, " if peer else ""
        doing = f'{heading}at step "{move.step}", target {move.target}'
    if move.is_running:
        return f"{doing}; runner {move.runner} is active"
    undo = "roll it back" if move.kind in ("shift", "drain", "destroy") else "abandon it"
    idle = move.runner_idle_seconds
    silent = f"its runner has been silent for {durations.spell(idle)}" if idle else "paused"
    return f"{doing}; {silent}. Run it again, or {undo}."


def _as_json(status: Status) -> dict[str, Any]:
    group, refresh, move = status.group, status.refresh, status.move
    return {
        "name": group.name,
        "arn": group.arn,
        "node_group": group.node_group and asdict(group.node_group),
        "state": status.state,
        "unit": group.capacity_type,
        "ready": status.serving,
        "desired": group.desired,
        "min": group.min_size,
        "max": group.max_size,
        "instances": dict(group.states),
        "out_of_date": status.out_of_date,
        "suspended": sorted(group.suspended),
        "reasons": list(status.reasons),
        "failed_launches": [
            {
                "time": f"{datetime.fromtimestamp(each.time, UTC):%Y-%m-%dT%H:%M:%SZ}",
                "reason": each.reason,
            }
            for each in status.failures
        ],
        "refresh": refresh
        and {"id": refresh.id, "status": refresh.status, "percent": refresh.percent},
        "move": move and {**asdict(move), "running": move.is_running},
        "successor": status.successor,
    }
