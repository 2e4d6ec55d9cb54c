"""What a move is for: who gives up instances, who receives their pods, and how much must remain.

A shift, its rollback, a handover, a roll and a cut differ only in this.
"""

from dataclasses import dataclass, replace
from typing import Any

from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves.actions import Actions, Record


@dataclass(frozen=True)
class Side:
    """A group as last read, and its journal entry."""

    group: Group
    entry: JournalEntry

    @property
    def name(self) -> str:
        return self.group.name

    def record(self, **changes: Any) -> Actions:
        if changes.items() <= vars(self.entry).items():
            return []
        return [Record(self.name, replace(self.entry, **changes))]


@dataclass(frozen=True)
class Intent:
    source: Side
    """Gives up instances."""
    destination: Side | None
    """Receives their pods. In a roll it is the source. With none, the rest of the cluster does."""
    goal: int
    """The capacity that the destination, or a group that is cut, must have in the end."""
    source_keeps: int = 0
    """The capacity that the source of a rollback keeps."""
    is_cut: bool = False
    """The source gives up instances to its others: in a scale-in, or of a roll's surge."""
    is_reduction: bool = False
    """The cluster is meant to end with less capacity than it had."""
    is_roll: bool = False
    """The source replaces its out-of-date instances with new ones of its own."""
    is_drain: bool = False
    """Nodes outside the move must take over the source's traffic, as well as its pods."""


def of(blue: Side, green: Side | None) -> Intent:
    entry = blue.entry
    goal = entry.target + entry.extra
    if entry.is_in_place and entry.step in ("open", "canary", "empty"):
        return Intent(blue, blue, goal, is_roll=True)
    if entry.is_in_place:
        return Intent(blue, None, goal, is_cut=True, is_reduction=entry.kind == "scale_in")
    if entry.rolling_back:
        # A rollback whose green is gone takes no phase that needs a source.
        return Intent(green or blue, blue, entry.target, entry.green_size)
    return Intent(blue, green, goal, is_reduction=green is None, is_drain=entry.kind == "drain")
