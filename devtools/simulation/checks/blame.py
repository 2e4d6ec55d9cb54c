"""Whose doing it is when an instance leaves service, even one that AWS chooses much later."""

from collections import defaultdict
from dataclasses import dataclass

from devtools.simulation.account import PROCESS, STALE_SECONDS, Account, Write
from devtools.simulation.checks.base import Run

_NAMED = "a user request"
_DELETED = "force deleted"
_SCALED_IN = "a difference between desired and actual capacity"
_REBALANCED = "to balance instances in zones"


@dataclass
class _Causes:
    """Why a group has more than it wants, and why its zones are uneven."""

    last_writer: Run | None = None
    """None stands for somebody else, here and below."""
    their_excess: int = 0
    our_excess: int = 0
    cut_by: Run | None = None
    is_uneven: bool = False
    unbalanced_by: Run | None = None


class Blame:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._causes: dict[str, _Causes] = defaultdict(_Causes)

    def note(self, write: Write, run: Run | None) -> None:
        """`run` is None if somebody else made the write."""
        before, after = write.before, write.after
        causes = self._causes[write.name]
        if write.call.action != "CompleteLifecycleAction":
            causes.last_writer = run
        if before is None or after.is_refreshing:
            causes.their_excess = causes.our_excess = 0
            return
        added = max(after.excess - before.excess, 0)
        if not run or self._overwrites_unseen_raise(write, run):
            causes.their_excess += added
        elif self._lets_aws_choose(write):
            causes.their_excess = self._unseen_cuts(write)
            causes.our_excess, causes.cut_by = after.excess, run
        elif added:
            causes.our_excess += added
            causes.cut_by = run
        causes.their_excess = min(causes.their_excess, after.excess)
        causes.our_excess = min(causes.our_excess, after.excess - causes.their_excess)

    def assign(self, event) -> tuple[Run | None, bool]:
        """The run that made the instance leave, if any did, and whether a request named it."""
        causes = self._causes[event.group]
        cause = self._account.cause_of_leaving(event.group, event.instance_id)
        run = None
        if _NAMED in cause or _DELETED in cause:
            run = causes.last_writer
        elif _REBALANCED in cause:
            return causes.unbalanced_by, False
        elif _SCALED_IN in cause and causes.their_excess > 0:
            causes.their_excess = max(causes.their_excess - event.weight, 0)
        elif _SCALED_IN in cause and causes.our_excess > 0:
            causes.our_excess = max(causes.our_excess - event.weight, 0)
            run = causes.cut_by
        was_uneven = causes.is_uneven
        self.note_zones(event.group)
        if not causes.is_uneven:
            causes.unbalanced_by = None
        elif not (was_uneven and run):
            causes.unbalanced_by = run
        return run, _NAMED in cause

    def note_zones(self, name: str) -> None:
        if group := self._account.group(name):
            self._causes[name].is_uneven = group.is_uneven

    def _overwrites_unseen_raise(self, write: Write, run: Run) -> bool:
        """Limit: AWS has no conditional write, and the size just read needed no cut."""
        seen = run.size_just_read(write.name)
        is_plain_update = write.call.action.startswith("Update") and not write.after.is_moving
        return is_plain_update and seen is not None and seen <= write.after.desired

    def _lets_aws_choose(self, write: Write) -> bool:
        unprotects = write.call.params.get("ProtectedFromScaleIn") is False
        return unprotects or (PROCESS, "Terminate") in write.removed

    def _unseen_cuts(self, write: Write) -> int:
        """No read need have shown these, and they would have ended instances without us."""
        since = write.call.time - STALE_SECONDS
        recent = (w for w in self._account.resizes if w.name == write.name and w.call.time >= since)
        return sum(max(each.before.desired - each.after.desired, 0) for each in recent)
