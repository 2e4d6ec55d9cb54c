"""A runner's hold on its groups: their leases, their last read, and their saved journal."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal, marks
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves.actions import OnGroup
from fleetkeel.core.moves.group_changes import shows
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import staleness
from fleetkeel.engine import kinds
from fleetkeel.engine.kinds.controls import Controls
from fleetkeel.engine.moves.leases import Leases, Outdated


class Overtaken(Refusal):
    """The groups are no longer ours to change, even to tidy up."""


class Unsettled(Exception):
    """A change to a group has yet to land, so what we have read of it is no basis for another."""


def vanished(what: str) -> Refusal:
    detail = f"A group was deleted or replaced during the move: {what}. Run this again."
    return Refusal(Problem("Group has gone", detail))


class Custody:
    def __init__(self, aws: Region, runner: str) -> None:
        self._aws = aws
        self.leases = Leases(aws, runner)
        self.sides: dict[str, Side] = {}
        self.controls: dict[str, Controls] = {}
        self._under_way: dict[str, str] = {}
        """By group, the change that had yet to land at the last look."""
        self._saved: dict[str, JournalEntry | None] = {}
        self._missing_since: dict[str, float] = {}
        self._awaited: dict[str, dict[type, tuple[OnGroup, float]]] = {}
        """By group, our latest write of each kind that no look has shown yet, and its time."""

    def enlist(self, group: Group, entry: JournalEntry) -> None:
        """For a group whose lease we have just taken."""
        self.sides[group.name] = Side(group, entry)
        self._saved[group.name] = journal.unfinished(group)
        self.controls[group.name] = kinds.controls(self._aws, group)

    def record(self, name: str, entry: JournalEntry) -> None:
        self.sides[name] = replace(self.sides[name], entry=entry)

    def read_again(self, known: Group) -> Group:
        """For a group that we do not hold yet."""
        return self._same(known, self._aws.groups.read(known.name))

    def look(self) -> None:
        """Reads the groups, or raises Outdated if the reply predates our own writes."""
        self.leases.before_read()
        self._ask_what_is_under_way()
        found = self._aws.groups.named(self.sides)
        for name, side in self.sides.items():
            group = found.get(name)
            group = self._same(side.group, None if group and group.deleting else group)
            if not self.leases.is_fresh(group) or self._lags(group):
                raise Outdated
            self.sides[name] = replace(side, group=group)
            self._check_journal(group, side.entry)

    def _ask_what_is_under_way(self) -> None:
        for name in self.sides:
            if name in self._under_way:
                # A read gets its time to show a write from when that has landed.
                awaited, now = self._awaited.get(name, {}), self._aws.clock.now()
                awaited |= {kind: (write, now) for kind, (write, _) in awaited.items()}
            if change := self.controls[name].change_under_way():
                self._under_way[name] = change
            else:
                self._under_way.pop(name, None)

    def require_settled(self, names: Iterable[str]) -> None:
        if changes := [self._under_way[name] for name in names if name in self._under_way]:
            raise Unsettled(*changes)

    @contextmanager
    def expecting(self, write: OnGroup) -> Iterator[None]:
        """Later looks must show the write, if AWS accepts it or may have."""
        awaited = self._awaited.setdefault(write.group, {})
        try:
            yield
        except errors.AWS_ERRORS as error:
            if not errors.was_turned_away(error):
                awaited[type(write)] = (write, self._aws.clock.now())
            raise
        awaited[type(write)] = (write, self._aws.clock.now())

    def _lags(self, group: Group) -> bool:
        """A reply with fresh tags may still have older sizes."""
        if group.name in self._under_way:
            return False
        long_ago = self._aws.clock.now() - staleness.WRITE_SECONDS
        awaited = self._awaited.get(group.name, {})
        for kind, (write, written_at) in list(awaited.items()):
            if written_at <= long_ago or shows(group, write):
                del awaited[kind]
        return bool(awaited)

    def _same(self, known: Group, found: Group | None) -> Group:
        if found and found.arn == known.arn:
            self._missing_since.pop(known.name, None)
            return found
        now = self._aws.clock.now()
        is_gone = (
            now - self._missing_since.setdefault(known.name, now) >= staleness.SURPRISE_SECONDS
        )
        raise vanished(known.name) if is_gone else Outdated

    def _check_journal(self, group: Group, entry: JournalEntry) -> None:
        saved = self._saved[group.name]
        if self.leases.has_lapsed(group.name):
            if self.leases.others(group) or journal.unfinished(group) not in (saved, entry):
                detail = f'This run stalled, and another took "{group.name}". Leave it to that one.'
                raise Overtaken(Problem("Another runner took over", detail))
            self.leases.clear_lapse(group.name)
        elif saved and not journal.encode(saved).items() <= group.tags.items():
            self._saved[group.name] = None  # Tools that own every tag remove ours.

    def save(self) -> None:
        for name, side in self.sides.items():
            if side.entry != self._saved[name]:
                self.leases.before_write(name)
                self.leases.write(name, journal.encode(side.entry))
                self._saved[name] = side.entry

    def retire(self, name: str) -> None:
        self.save()
        self.leases.write(name, {marks.RETIRED: self.sides[name].entry.peer})
        self._let_go(name, [marks.SHIFT])

    def unmark(self, name: str, also: Sequence[str]) -> None:
        """Removes the journal and gives up the group, in one call."""
        side = self.sides[name]
        self.leases.keep_alive()
        self._let_go(name, sorted({*journal.keys(side.group), *journal.encode(side.entry), *also}))

    def _let_go(self, name: str, keys: Sequence[str]) -> None:
        self.leases.drop(name, keys)
        del self.sides[name]
