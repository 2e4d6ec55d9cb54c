"""Gives a group back its sizes when a destroy that set them to zero is given up.

Without its mark, that zero would pass for an autoscaler's, and a shared size would stay there.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from fleetkeel.core.model import journal, marks
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.situation import Situation
from fleetkeel.core.plan import steps
from fleetkeel.core.rules import sizing
from fleetkeel.core.rules.sizing import Resize, Sizes

_MARK = re.compile(r"(\d+) (\d+) (\d+)")


def mark(group: Group) -> str:
    """A stored format."""
    return f"{group.min_size} {group.max_size} {group.desired}"


def before_its_destroy(group: Group) -> Group:
    """With the size that it had, if an earlier apply has begun to empty it."""
    found, entry = _MARK.fullmatch(group.tags.get(marks.EMPTIED, "")), journal.read(group)
    drained = entry.target if entry and entry.kind == "destroy" else 0
    size = max(group.desired, drained, int(found[3]) if found else 0)
    return replace(group, arguments={**group.arguments, "desired_capacity": size})


def is_due(situation: Situation) -> bool:
    is_marked = marks.EMPTIED in situation.live.tags
    return is_marked and situation.is_in_scope(marks.EMPTIED) and not situation.held


def resize(
    situation: Situation, least: int | None, most: int | None, desired: int | None
) -> Resize | None:
    """The sizes that are due, as if the destroy had never begun. None if it left no zero."""
    found = _MARK.fullmatch(situation.live.tags.get(marks.EMPTIED, ""))
    if not found or not is_due(situation) or situation.live.max_size:
        return None
    last, name = situation.last, "desired_capacity"
    after = sizing.intent(
        0 if _enforces_zero(situation, "min_size") else least,
        0 if _enforces_zero(situation, "max_size") else most,
        0 if _enforces_zero(situation, name) else desired,
        shared=name in situation.wanted.policy.shared,
        last=last.declared.get(name) if name in last.policy.shared else None,
    ).applied_to(Sizes(*map(int, found.groups())))
    return Resize(after.min_size, after.max_size, after.desired)


def _enforces_zero(situation: Situation, name: str) -> bool:
    """It differs from nothing on the emptied group, but may from what the group had."""
    is_enforced = name not in situation.wanted.policy.shared and not situation.is_frozen(name)
    return is_enforced and situation.wanted.arguments[name] == 0


def unmark(situation: Situation) -> Iterator[steps.Step]:
    if is_due(situation):
        yield steps.RemoveEntries("tag", (marks.EMPTIED,))
