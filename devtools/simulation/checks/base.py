"""What a check is told."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from devtools.driver import Plan
from devtools.simulation.account import STALE_SECONDS, Account, Snapshot, Write
from devtools.simulation.configs import Config
from devtools.simulation.history import History

SIGHT_SECONDS = 15
"""docs/reference/limits.md: a move may act on what it saw so long ago."""


def allowance(replicas: int) -> int:
    """docs/reference/moves.md: how many replicas of a workload without a budget may be down."""
    return max(replicas // 4, 1)


@dataclass(frozen=True)
class Sight:
    """A group as AWS last described it to the product."""

    time: float
    call_number: int
    desired: int
    serving: int
    started: int


@dataclass(frozen=True)
class Departure:
    """An instance has left service."""

    group: str
    instance_id: str
    weight: int
    is_ours: bool
    """Whether it left because of something that we did, however long ago."""
    was_named: bool
    """Whether a request gave its ID. If not, AWS chose it."""


@dataclass(frozen=True)
class Surge:
    number: int
    is_percent: bool = False

    def of(self, size: int) -> int:
        return math.ceil(size * self.number / 100) if self.is_percent else self.number

    def __str__(self) -> str:
        return f"{self.number}{'%' * self.is_percent}"


@dataclass(eq=False)
class Run:
    """A plan, an apply, or a command's shift, rollback, roll or abandon, as its user asked.

    A command that rolls several groups is one run for each.
    """

    kind: str
    config: Config | None = None
    plan: Plan | None = None
    planned_at: float = 0.0
    """When its plan read the group. With -refresh=false that is 0."""
    updates: str | None = None
    destroys: tuple[str, ...] = ()
    adopts: bool = False
    source: str | None = None
    destination: str | None = None
    rolls: str | None = None
    """The group whose instances it may drain in place."""
    fleet: str = ""
    replaces_all: bool = False
    moves_pods_once: bool = False
    """Whether nothing disturbs it, so that no pod has a reason to move again."""
    surge: Surge | None = None
    sights: dict[str, Sight] = field(default_factory=dict)
    calls: int = 0
    created: list[str] = field(default_factory=list)
    was_held: bool = False
    """Whether a shift had the updated group in hand, at the plan or at the apply."""
    was_tainted: bool = False
    summaries: list[str] = field(default_factory=list)
    """Of its warnings and errors."""
    result: str = "failed"
    """Or succeeded, or killed."""

    @property
    def applies_to(self) -> list[str]:
        """The groups that this run's configuration is for."""
        return [self.updates] if self.updates else self.created

    @property
    def empties(self) -> tuple[str, ...]:
        """The groups whose work it must hand over before it takes their instances."""
        policy = self.config.policy if self.config else {}
        destroys = self.destroys if "lineage" in policy or "drain" in policy else ()
        return tuple(filter(None, (self.source, self.rolls, *destroys)))

    @property
    def has_moved(self) -> bool:
        """Whether it has told its user that a move succeeded."""
        is_idle = self.plan is not None and self.plan.action == "none" and not self.destroys
        return self.result == "succeeded" and bool(self.empties) and not is_idle

    @property
    def drops_private_state(self) -> bool:
        """Whether it replaces a tainted group by destroying it first."""
        return self.was_tainted and self.plan.action == "replace" and not self.config.is_prefix

    @property
    def is_command(self) -> bool:
        return self.kind not in ("plan", "apply")

    def drains(self, name: str) -> bool:
        """Whether its user was promised that no node of that group ends undrained."""
        return name in self.empties or (bool(self.empties) and name not in self.applies_to)

    def size_just_read(self, name: str) -> int | None:
        """What the call before this one gave as the group's desired capacity, if it did."""
        sight = self.sights.get(name)
        return sight.desired if sight and sight.call_number == self.calls - 1 else None


@dataclass
class Runs:
    """Who is at work. A *fleet* is groups that take over from one another, one run at a time."""

    under_way: dict[str, Run] = field(default_factory=dict)
    """By fleet."""
    acting: Sequence[Run] = ()
    """Those of the process that makes the call in hand."""
    fleets: dict[str, str] = field(default_factory=dict)
    """By group."""

    def fleet_of(self, group: str) -> str:
        return self.fleets.get(group, "")

    def on(self, group: str) -> Run | None:
        return self.under_way.get(self.fleet_of(group))


@dataclass(frozen=True)
class Violation:
    check: str
    detail: str

    def __str__(self) -> str:
        return f"{self.check}: {self.detail}"


class Check:
    name: str

    def __init__(
        self, account: Account, history: History, runs: Runs, violations: list[Violation]
    ) -> None:
        self.account, self.history, self.runs = account, history, runs
        self._violations = violations

    def fail(self, detail: str) -> None:
        # Not raised: the product would catch it.
        self._violations.append(violation := Violation(self.name, detail))
        self.history.note(f"VIOLATION {violation}")

    def just_resized(self, name: str) -> list[int]:
        """By how much others have changed a group's size so lately that a read may not show it."""
        recent = self.account.clock.now() - STALE_SECONDS
        found = (w for w in self.account.resizes if w.name == name and w.call.time >= recent)
        return [each.after.desired - each.before.desired for each in found]

    def fleets_on_the_move(self, but: Run) -> set[str]:
        """Those that another run is draining, and those with an unfinished move."""
        runs = self.runs
        marked = {runs.fleet_of(each.name) for each in self.account.groups() if each.is_moving}
        others = (each for each in runs.under_way.values() if each is not but)
        return marked | {each.fleet for each in others if each.empties}

    def begin(self, run: Run) -> None:
        pass

    def our_write(self, run: Run, write: Write) -> None:
        pass

    def their_write(self, run: Run | None, write: Write) -> None:
        pass

    def departure(self, run: Run | None, departure: Departure) -> None:
        pass

    def end(self, run: Run) -> None:
        pass

    def settled(self, config: Config, group: Snapshot) -> None:
        """After the faults have stopped, and one apply."""
