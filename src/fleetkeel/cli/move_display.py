"""Shows a move: bars on a terminal, plain lines in a log, or JSON events."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, Protocol

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from fleetkeel.cli.display import console, plain, say, show_problem
from fleetkeel.core import durations
from fleetkeel.core.moves.outline import Outline
from fleetkeel.core.problems import Problem
from fleetkeel.engine.moves.events import Changed, Event, Progress, Started

JSON_VERSION = 1
# A log gets a line when the count moves, and otherwise this often, to say what is awaited.
QUIET_SECONDS = 30
REASONS_SHOWN = 6


@dataclass(frozen=True)
class Part:
    group: str
    title: str
    steps: Outline


@dataclass(frozen=True)
class Overview:
    """What a command is about to do."""

    parts: Sequence[Part]
    warnings: Sequence[Problem]
    facts: Mapping[str, object]
    """More fields for the JSON event."""
    order: str = ""
    """A sentence on how several parts take turns."""


def turns(parallel: int | None, groups: int) -> str:
    if parallel == 1:
        return "The groups go one at a time, in this order."
    if parallel and parallel < groups:
        return f"The groups go {parallel} at a time, in this order."
    return "The groups go side by side. With --parallel 1 they would go one at a time."


class Display(Protocol):
    has_started: bool

    def plan(self, plan: Overview) -> None: ...

    def event(self, event: Event) -> None: ...

    def done(self, summary: str, advice: Sequence[str]) -> None: ...

    def stopped(self, problems: Sequence[Problem], *, paused: bool, remedy: str) -> None: ...


def choose(as_json: bool) -> Display:
    if as_json:
        return JsonLines()
    screen = console()
    return Bars() if screen.is_terminal and not screen.is_dumb_terminal else Lines()


class JsonLines:
    has_started = False

    def plan(self, plan: Overview) -> None:
        steps = [
            {"step": name, "description": text, "group": part.group}
            for part in plan.parts
            for name, text in part.steps.items()
        ]
        self._emit("plan", version=JSON_VERSION, **plan.facts, steps=steps)
        for problem in plan.warnings:
            self.event(problem)

    def event(self, event: Event) -> None:
        self.has_started |= isinstance(event, Started)
        if isinstance(event, Problem):
            self._emit("warning", summary=event.summary, detail=event.detail)
        else:
            kinds = {Started: "step", Changed: "change", Progress: "progress"}
            self._emit(kinds[type(event)], **asdict(event))

    def done(self, summary: str, advice: Sequence[str]) -> None:
        self._emit("done", summary=summary, advice=list(advice))

    def stopped(self, problems: Sequence[Problem], *, paused: bool, remedy: str) -> None:
        for problem in problems:
            if problem.warning:
                self.event(problem)
        errors = [{"summary": e.summary, "detail": e.detail} for e in problems if not e.warning]
        self._emit("paused" if paused else "failed", problems=errors)

    def _emit(self, event: str, **fields: Any) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        print(json.dumps({"event": event, "time": now, **fields}), flush=True)


class Lines:
    has_started = False

    def __init__(self) -> None:
        self._began_at = time.monotonic()
        self._has_several = False
        self._last_logged: dict[str, tuple[object, float]] = {}
        """By group, a count and its time."""

    def plan(self, plan: Overview) -> None:
        self._has_several = len(plan.parts) > 1
        for part in plan.parts:
            say(part.title, "bold")
            for number, description in enumerate(part.steps.values(), 1):
                say(f"  {number}. {description}")
        if self._has_several:
            say(plan.order)
        for problem in plan.warnings:
            show_problem(problem)
        if plan.parts:
            say("")

    def event(self, event: Event) -> None:
        match event:
            case Started():
                self.has_started = True
                self._log(self._named(event.group, event.description))
            case Changed():
                self._log(f"  {event.group}: {event.description}")
            case Progress():
                self._progress(event)
            case Problem():
                show_problem(event)

    def _progress(self, event: Progress) -> None:
        count, now = (event.step, event.done, event.total), time.monotonic()
        logged, logged_at = self._last_logged.get(event.group, (None, now))
        if count != logged or now - logged_at >= QUIET_SECONDS:
            self._last_logged[event.group] = count, now
            counted = [f"{event.done}/{event.total}"] if event.total else []
            if words := " ".join([*counted, *event.waiting_for]):
                self._log(f"  {self._named(event.group, words)}")

    def _named(self, group: str, text: str) -> str:
        return f"{group}: {text}" if self._has_several and group else text

    def _log(self, text: str) -> None:
        say(f"[{durations.spell(time.monotonic() - self._began_at):>6}] {text}")

    def done(self, summary: str, advice: Sequence[str]) -> None:
        say(summary, "bold green")
        if advice:
            say("To finish the job:")
        for line in advice:
            say(f"  - {line}")

    def stopped(self, problems: Sequence[Problem], *, paused: bool, remedy: str) -> None:
        errors = console(stderr=True)
        for problem in problems:
            if paused:
                errors.print(plain(f"Paused: {problem.summary}", "bold yellow"))
                errors.print(plain(problem.detail))
            else:
                show_problem(problem)
        if remedy:
            errors.print(plain(remedy, "bold"))


@dataclass
class _Step:
    description: str
    began_at: float
    is_announced: bool = True
    progress: Progress | None = None
    first_count: int = 0
    moved_at: float = 0.0

    def update(self, progress: Progress, now: float) -> None:
        if not self.progress or not self.progress.total:
            self.first_count = progress.done
        elif progress.done != self.progress.done:
            self.moved_at = now
        self.progress = progress

    def remaining(self, now: float) -> str:
        """From the step's average pace, since its work arrives in bursts."""
        if not self.progress or (gained := self.progress.done - self.first_count) <= 0:
            return ""
        each = (self.moved_at - self.began_at) / gained
        left = each * (self.progress.total - self.progress.done) - (now - self.moved_at)
        return f", about {durations.spell(left)} left" if left >= 1 else ""

    def meter(self, now: float, width: int) -> list[RenderableType]:
        """A bar and its figures, if there is something to count."""
        if not (progress := self.progress) or not progress.total:
            return []
        spent = durations.spell(now - self.began_at)
        figures = plain(f"{progress.done}/{progress.total} in {spent}{self.remaining(now)}")
        return [ProgressBar(progress.total, progress.done, width=width), figures]

    def reasons(self, most: int) -> list[Text]:
        reasons = self.progress.waiting_for[:most] if self.progress else ()
        return [plain(f"  {reason}", "dim") for reason in reasons]


def _row(*cells: RenderableType) -> Table:
    row = Table.grid(padding=(0, 1))
    row.add_row(*cells)
    return row


class Bars(Lines):
    """Finished steps scroll away above a live view of each group's current one."""

    def __init__(self) -> None:
        super().__init__()
        self._steps: dict[str, _Step] = {}
        self._spinner = Spinner("dots", style="cyan")
        screen = console()
        screen.soft_wrap = False
        self._live = Live(console=screen, get_renderable=self._render, transient=True)

    def event(self, event: Event) -> None:
        now = time.monotonic()
        match event:
            case Started():
                if (last := self._steps.get(event.group)) and last.is_announced:
                    self._tick_off(event.group)
                self.has_started, self._steps[event.group] = True, _Step(event.description, now)
            case Progress():
                waiting = _Step("Wait for another runner", now, is_announced=False)
                self._steps.setdefault(event.group, waiting).update(event, now)
            case Problem():
                self._live.console.print(plain(f"Warning: {event.summary}", "bold yellow"))
                self._live.console.print(plain(event.detail))
                return
        self._live.start()

    def _render(self) -> RenderableType:
        """Runs on Rich's own thread, so it works on a copy."""
        now, steps = time.monotonic(), self._steps.copy()
        if self._has_several:
            return Group(*self._briefly(steps, now))
        return Group(*(row for step in steps.values() for row in self._in_full(step, now)))

    def _in_full(self, step: _Step, now: float) -> Iterator[RenderableType]:
        yield _row(self._spinner, plain(step.description, "bold"))
        if meter := step.meter(now, width=36):
            yield _row(" ", *meter)
        yield from step.reasons(REASONS_SHOWN)

    def _briefly(self, steps: Mapping[str, _Step], now: float) -> Iterator[RenderableType]:
        """A line for each group and a share of the reasons, so that many fit on the screen."""
        widest = max(map(len, steps), default=0)
        for group, step in sorted(steps.items()):
            meter = step.meter(now, width=16)
            doing = step.progress.step.ljust(6) if meter and step.progress else step.description
            yield _row(self._spinner, plain(group.ljust(widest), "bold"), plain(doing), *meter)
            yield from step.reasons(max(1, REASONS_SHOWN // len(steps)))

    def _tick_off(self, group: str, sign: str = "✓", style: str = "green") -> None:
        step = self._steps.pop(group)
        spent = durations.spell(time.monotonic() - step.began_at)
        line = plain(f"{sign} ", style) + plain(self._named(group, step.description), "default")
        self._live.console.print(line + plain(f"  {spent}", "dim default"))

    def done(self, summary: str, advice: Sequence[str]) -> None:
        for group in sorted(self._steps):
            self._tick_off(group)
        self._live.stop()
        super().done(summary, advice)

    def stopped(self, problems: Sequence[Problem], *, paused: bool, remedy: str) -> None:
        for group in sorted(self._steps):
            self._tick_off(group, "✗", "red")
        self._live.stop()
        super().stopped(problems, paused=paused, remedy=remedy)
