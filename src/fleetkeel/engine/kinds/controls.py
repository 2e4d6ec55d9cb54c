"""The interface through which a move changes the size of a group of any kind."""

from collections.abc import Iterable
from typing import Protocol

from fleetkeel.core.model.group import Group
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules.sizing import SizeWrite


class TurnedAway(Exception):
    """AWS refused a write for now, and a later look may ask for another."""


class Controls(Protocol):
    """For one group, and one run."""

    def obstacles(self, group: Group) -> Iterable[Problem]:
        """What stands against a move, beyond what the group itself shows."""

    def change_under_way(self) -> str | None:
        """A sentence, for as long as a change may yet land. It is asked before each look."""

    def set_sizes(self, group: Group, sizes: SizeWrite) -> None: ...

    def decrements(self, group: Group, is_asked: bool) -> bool:
        """Whether a termination must lower the size, so that nothing replaces the instance."""
