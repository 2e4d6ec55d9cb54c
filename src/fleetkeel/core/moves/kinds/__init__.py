"""What differs between the kinds of group when a move takes their nodes. The gate knows none."""

from collections.abc import Callable

from fleetkeel.core.model.group import Group
from fleetkeel.core.moves import checks
from fleetkeel.core.moves.kinds import auto_scaling_group, node_group
from fleetkeel.core.moves.kinds.kind import Kind
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.tasks import Task
from fleetkeel.core.problems import Problem


def of(group: Group) -> Kind:
    return node_group.KIND if group.node_group else auto_scaling_group.KIND


def for_source(choose: Callable[[Kind], Task]) -> Task:
    """A task that is done in the way of whichever kind the source is."""
    return lambda move: choose(of(move.source.group))(move)


def against_rolling(move: Move) -> list[Problem]:
    group = move.blue.group
    of_any_kind = checks.against_rolling(group, move.journal, move.old, move.options)
    return [*of(group).against_rolling(group), *of_any_kind]
