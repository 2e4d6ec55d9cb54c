"""Keeps two runners off one group, with nothing but tags.

Tags have no compare-and-swap, so each runner writes a key of its own and then reads. Of two that
write at once, at least one sees the other and withdraws. A holder keeps changing its value; one
that stands still for a while by the watcher's own clock is dead, whatever the two clocks say. The
value also has the time by AWS's clock, so a lease that has long been silent need not be watched.

The value counts the holder's writes, which also tells a stale read from a fresh one.
"""

import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from fleetkeel.aws.autoscaling import writes
from fleetkeel.aws.client import errors, polling
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import marks
from fleetkeel.core.model.group import Group

KEY = marks.LEASE
RENEW_SECONDS = 10
LAPSE_SECONDS = 35
"""After so long without a renewal, the holder itself no longer trusts the lease."""
EXPIRY_SECONDS = 45
# A read may be stale, and earlier releases wrote the time by their own clocks.
LONG_DEAD_SECONDS = 90


class Outdated(Exception):
    """What we last read is no basis for a write. Read again."""


@dataclass(frozen=True)
class Rival:
    runner: str
    alive: bool
    """Seen to renew. If not, it may yet turn out to be dead."""


@dataclass
class _Held:
    renewed_at: float
    must_show: int = 0
    written: bool = False
    lapsed: bool = False


def runners(group: Group) -> dict[str, str]:
    return {key.removeprefix(KEY): each for key, each in group.tags.items() if key.startswith(KEY)}


def last_renewal(value: str) -> float:
    return _number(value.partition("@")[2])


def latest(group: Group) -> tuple[str, float] | None:
    """The runner that renewed its lease last, and for how many seconds it has been silent."""
    renewals = {runner: last_renewal(value) for runner, value in runners(group).items()}
    runner = max(renewals, key=renewals.__getitem__, default=None)
    return (runner, max(0, round(group.seen_at - renewals[runner]))) if runner else None


def is_held(group: Group) -> bool:
    """Whether a runner seems to be at work on it."""
    found = latest(group)
    return found is not None and found[1] < EXPIRY_SECONDS


def being_renewed(aws: Region, groups: Iterable[Group]) -> set[str]:
    """The names of those whose runner is alive. One that was just killed takes a while to tell."""
    doubtful = {group.name: _renewed_at(group) for group in groups if is_held(group)}
    alive: set[str] = set()
    for _ in polling.ticks(aws.clock, EXPIRY_SECONDS):
        found = aws.groups.named(sorted(doubtful), instances=False)
        alive |= {name for name in found if _renewed_at(found[name]) > doubtful[name]}
        doubtful = {n: doubtful[n] for n in found.keys() - alive if is_held(found[n])}
        if not doubtful:
            break
    return alive


def _renewed_at(group: Group) -> float:
    return max(map(last_renewal, runners(group).values()), default=0)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else 0


class Leases:
    """One runner's leases, by group name."""

    def __init__(self, aws: Region, runner: str) -> None:
        self._aws, self._clock, self.runner = aws, aws.clock, runner
        self._beat = 0
        self._aws_ahead = 0.0
        """How far AWS's clock is ahead of ours."""
        self._held: dict[str, _Held] = {}
        self._sightings: dict[tuple[str, str], dict[str, float]] = {}
        self._dead_until: dict[str, float] = {}

    def take(self, group: Group) -> Group | Rival:
        """One attempt. Returns the group as it is once we hold it, or who is in the way."""
        self._set_clock_by(group)
        self._renew_due()  # Watching a rival takes longer than our other leases last.
        if rival := self._rival(group):
            return rival
        name = group.name
        writes.delete_tags(self._aws, name, [KEY + each for each in self.others(group)])
        self._held[name] = _Held(self._clock.now())
        self.write(name, {})
        fresh = self._read_back(name)
        if fresh.arn != group.arn:
            self.drop(name)
            raise Outdated
        if rival := self._rival(fresh):
            self.drop(name)
            # Two that withdrew together must not come back together.
            self._clock.sleep(zlib.crc32(f"{self.runner}{self._beat}".encode()) % 3000 / 1000)
            return rival
        return fresh

    def _set_clock_by(self, group: Group) -> None:
        self._aws_ahead = group.seen_at - self._clock.now()

    def others(self, group: Group) -> dict[str, str]:
        return {runner: each for runner, each in runners(group).items() if runner != self.runner}

    def _rival(self, group: Group) -> Rival | None:
        now = self._clock.now()
        for runner, value in self.others(group).items():
            seen = self._sightings.setdefault((group.arn, runner), {})
            seen.setdefault(value, now)
            renewed = last_renewal(value)
            is_long_dead = group.seen_at - renewed >= LONG_DEAD_SECONDS
            if is_long_dead or now - max(seen.values()) >= EXPIRY_SECONDS:
                self._dead_until[runner] = renewed + LAPSE_SECONDS
            # A runner found dead on one group need not be watched again on the other.
            if renewed >= self._dead_until.get(runner, 0):
                # A stale read can make a dead runner's lease seem to change, but only at first.
                span = max(seen.values()) - min(seen.values())
                return Rival(runner, alive=span >= RENEW_SECONDS / 2)
        return None

    def _read_back(self, name: str) -> Group:
        for _ in polling.ticks(self._clock, LAPSE_SECONDS):
            if (group := self._aws.groups.read(name)) and self.is_fresh(group):
                return group
        raise Outdated

    def is_fresh(self, group: Group) -> bool:
        """Whether this read began after everything that we have written to the group."""
        self._set_clock_by(group)
        beat = runners(group).get(self.runner, "").partition("@")[0]
        return _number(beat) >= self._held[group.name].must_show

    def write(self, name: str, tags: Mapping[str, str]) -> None:
        """Puts tags and renews the lease in one call."""
        held = self._held[name]
        held.written = True
        self._renew(name, tags)
        held.written, held.must_show = False, self._beat

    def before_write(self, name: str) -> None:
        self.keep_alive()
        self._held[name].written = True

    def before_read(self) -> None:
        for name, held in self._held.items():
            if held.written or self._has_lapsed(held):
                self.write(name, {})
        self._renew_due()

    def keep_alive(self) -> None:
        if any(map(self._has_lapsed, self._held.values())):
            raise Outdated
        self._renew_due()

    def clear_lapse(self, name: str) -> None:
        self._held[name].lapsed = False

    def has_lapsed(self, name: str) -> bool:
        return self._has_lapsed(self._held[name])

    def _has_lapsed(self, held: _Held) -> bool:
        held.lapsed |= self._clock.now() - held.renewed_at > LAPSE_SECONDS
        return held.lapsed

    def _renew_due(self) -> None:
        for name, held in self._held.items():
            if self._clock.now() - held.renewed_at >= RENEW_SECONDS:
                self._renew(name, {})

    def _renew(self, name: str, tags: Mapping[str, str]) -> None:
        self._beat += 1
        now, held = self._clock.now(), self._held[name]
        tags = {**tags, KEY + self.runner: f"{self._beat}@{now + self._aws_ahead:.0f}"}
        listed = [{"key": key, "value": tags[key], "propagate_at_launch": False} for key in tags]
        writes.put_tags(self._aws, name, listed)
        self._has_lapsed(held)
        held.renewed_at = now

    def drop(self, name: str, keys: Iterable[str] = ()) -> None:
        """Deletes tags and gives up the lease in one call."""
        doomed = [*keys, KEY + self.runner]
        polling.retry(
            self._clock,
            LAPSE_SECONDS,
            lambda: writes.delete_tags(self._aws, name, doomed),
            errors.is_transient,
        )
        self._held.pop(name, None)

    def drop_all(self) -> None:
        """A lease that cannot be dropped expires."""
        for name in list(self._held):
            with suppress(*errors.AWS_ERRORS):
                writes.delete_tags(self._aws, name, [KEY + self.runner])
            del self._held[name]
