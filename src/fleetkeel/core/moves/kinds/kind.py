"""The interface of a kind of group, as the source of a move."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from fleetkeel.core.model.group import Group, Instance
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.tasks import Task
from fleetkeel.core.problems import Problem


@dataclass(frozen=True)
class Kind:
    divert: Task
    """Sends new demand to the destination while that grows, lest it chase the source for ever."""
    fence: Task
    """Stops whatever would launch an instance, or pick one to terminate, as far as it may."""
    pin: Task
    """Settles the size, before the destination is topped up for the last time."""
    follow: Task
    """Keeps the sizes such that instances can go without AWS replacing or choosing any."""
    retire: Task
    """Leaves the emptied group at zero and hidden, with nothing suspended."""
    cut: Sequence[Task]
    """Take a group down to a smaller size."""
    end_cut: Sequence[Task]
    """Give it its new sizes afterwards."""
    advice: Callable[[Group, JournalEntry], list[str]]
    """What to do about it once a shift has retired it."""
    against_rolling: Callable[[Group], Iterable[Problem]] = lambda group: ()
    against_draining: Callable[[Move, Sequence[Instance]], Iterable[Problem]] = lambda *_: ()
