"""Tags, hooks, suspensions and attachments: others' stay, and ours are exactly those declared."""

from collections import defaultdict
from dataclasses import dataclass, field

from devtools.simulation.account import (
    ATTACHMENT,
    HOOK,
    PROCESS,
    STALE_SECONDS,
    TAG,
    Key,
    Snapshot,
    Write,
)
from devtools.simulation.checks.base import Check, Run
from devtools.simulation.configs import DISCOVERY, Config
from devtools.simulation.history import label, short

_FENCE = {(PROCESS, n) for n in ("AZRebalance", "AlarmNotification", "Launch", "ScheduledActions")}


@dataclass
class _Ledger:
    claimed: set[Key] = field(default_factory=set)
    """Declared by the last apply that succeeded, or by one since."""
    given: set[Key] = field(default_factory=set)
    """Attachments that a shift has set out to give."""
    theirs: set[Key] = field(default_factory=set)
    ours: set[Key] = field(default_factory=set)
    written_now: set[Key] = field(default_factory=set)


class Ownership(Check):
    """An entry is somebody else's if they added it while Fleetkeel had no claim on its name.

    Limit: AWS does not record who added an entry. So a move may undo a suspension or an
    attachment that someone else made after the move had set out to make the very same one.
    """

    name = "ownership"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._ledgers: dict[str, _Ledger] = defaultdict(_Ledger)

    def begin(self, run: Run) -> None:
        if run.updates:
            declared = {key for key in run.config.entries if not run.config.ignores_entry(key)}
            self._claim(run.updates, set(run.config.entries) if run.adopts else declared)
        if run.kind == "shift" and (blue := self.account.group(run.source)):
            self._ledgers[run.destination].given |= {k for k in blue.entries if k[0] == ATTACHMENT}

    def _claim(self, name: str, keys: set[Key]) -> None:
        self._ledgers[name].claimed |= keys
        self._ledgers[name].theirs -= keys

    def their_write(self, run: Run | None, write: Write) -> None:
        ledger = self._ledgers[write.name]
        contested = set(ledger.claimed)
        is_moving = any(each.mark("shift") == write.name for each in self.account.groups())
        if write.after.is_moving or is_moving or (run and (run.empties or run.destroys)):
            contested |= _FENCE | ledger.given
        if run and run.kind == "shift" and write.name == run.source:
            self._ledgers[run.destination].given |= {k for k in write.added if k[0] == ATTACHMENT}
        ledger.theirs |= set(write.added) - contested - (ledger.given & ledger.ours)
        ledger.theirs -= set(write.removed)
        ledger.ours -= set(write.removed) - ledger.given

    def our_write(self, run: Run, write: Write) -> None:
        if write.before is None:
            self._ledgers[write.name] = _Ledger(set(run.config.entries))
        ledger = self._ledgers[write.name]
        is_applied = write.name in run.applies_to
        for key in (*write.removed, *write.altered):
            if key in ledger.theirs and not (is_applied and run.config.owns_all_like(key)):
                self.fail(f"{label(key)} on {short(write.name)} was somebody else's")
        ledger.theirs -= set(write.removed)
        ledger.ours -= set(write.removed)
        if write.before and write.before.is_moving and not write.after.is_moving:
            # docs/reference/moves.md: a move leaves this to the owner if AWS would end a node.
            ledger.ours -= {(PROCESS, "AZRebalance")} if write.after.is_uneven else set()
        for key in write.added:
            if write.name in run.created and key[0] == ATTACHMENT and key not in ledger.claimed:
                ledger.theirs.add(key)  # Inherited from its predecessor.
            elif not _is_mark(key):
                ledger.ours.add(key)
                ledger.written_now |= {key} if is_applied else set()

    def end(self, run: Run) -> None:
        if run.drops_private_state and run.result == "failed":
            # Limit: Terraform has kept the group, but not our record of its entries.
            for name in set(run.destroys) - set(run.created):
                self._ledgers[name].ours.clear()
        for name in run.applies_to:
            ledger = self._ledgers[name]
            if run.result == "killed":
                # Limit: no state was saved, so nothing remembers that these are ours.
                ledger.ours -= ledger.written_now
            ledger.written_now = set()
            if run.result == "succeeded" and not run.was_held:
                config = run.config
                ledger.claimed = {
                    key
                    for key in ledger.claimed
                    if key in config.entries or config.ignores_entry(key)
                }

    def settled(self, config: Config, group: Snapshot) -> None:
        ledger = self._ledgers[group.name]
        for key in sorted(group.entries.keys() - config.entries.keys()):
            if (key in ledger.ours and key not in ledger.given) or (
                config.owns_all_like(key) and not _is_mark(key)
            ):
                self.fail(f"{label(key)} is left on {short(group.name)}, and is not declared")


def _is_mark(key: Key) -> bool:
    return key[0] == TAG and key[1].startswith("fleetkeel:")


def declared_for(config: Config, group: Snapshot) -> dict[Key, object]:
    """A retired group stays hidden from the autoscaler."""
    hidden = DISCOVERY if group.mark("retired") else ()
    return {key: value for key, value in config.entries.items() if key[1] not in hidden}


class Inheritance(Check):
    """A successor has its predecessor's attachments before its first instance.

    Those that the configuration had, and has no more, are for the replacement check to judge.
    """

    name = "inheritance"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._declared: dict[str, set[Key]] = defaultdict(set)

    def begin(self, run: Run) -> None:
        self._due: set[Key] = set()
        groups = self.account.groups()
        is_plain = len(groups) == 1 and run.destroys == (groups[0].name,)
        if is_plain and groups[0].mark("lineage") and not groups[0].mark("retired"):
            attached = (key for key in groups[0].entries if key[0] == ATTACHMENT)
            self._due = {key for key in attached if not run.config.owns_all_like(key)}
            self._due -= self._declared[groups[0].name] - run.config.entries.keys()

    def end(self, run: Run) -> None:
        for name in run.applies_to:
            if run.result == "succeeded" and not run.was_held:
                self._declared[name].clear()
            self._declared[name] |= run.config.entries.keys()

    def their_write(self, run: Run | None, write: Write) -> None:
        if run:
            self._due -= set(write.removed)

    def our_write(self, run: Run, write: Write) -> None:
        if write.name in run.created and write.after.desired:
            self.history.counts["attachments inherited"] += len(self._due)
            for key in sorted(self._due - write.after.entries.keys()):
                self.fail(f"{short(write.name)} did not take over {label(key)}")
            self._due = set()


class Hooks(Check):
    """An instance launches with every hook that its group was made with, or was grown with.

    Limit: a hook that somebody deletes is missing until an apply that was planned afterwards.
    """

    name = "hooks"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._required: dict[str, set[str]] = defaultdict(set)
        self._deleted_at: dict[tuple[str, str], float] = {}
        self.account.sandbox.on_instance(self._launched)

    def begin(self, run: Run) -> None:
        if run.updates:
            self._required[run.updates] &= run.config.of(HOOK).keys()

    def their_write(self, run: Run | None, write: Write) -> None:
        for kind, name in write.removed:
            if kind == HOOK:
                self._required[write.name].discard(name)
                self._deleted_at[write.name, name] = write.call.time

    def our_write(self, run: Run, write: Write) -> None:
        before, after = write.before, write.after
        if before is None:
            self._required[write.name] = set(run.config.of(HOOK))
        elif write.name == run.updates and (
            after.desired > before.desired or after.refreshes > before.refreshes
        ):
            self._required[write.name] |= {
                name
                for name in run.config.of(HOOK)
                if self._deleted_at.get((write.name, name), 0) < run.planned_at - STALE_SECONDS
            }

    def _launched(self, event) -> None:
        if event.old_state is None:
            self.history.counts["launch with hooks"] += bool(self._required[event.group])
            if missing := sorted(self._required[event.group] - set(event.hooks)):
                self.fail(f"an instance of {short(event.group)} launched without {missing}")
