"""What keeps a group from being changed, emptied or grown, for moves and destroys alike."""

from collections.abc import Iterator

from fleetkeel.core.model.group import Group, Refresh
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules import units
from fleetkeel.core.wording import listed_are


def against_changing(group: Group, refresh: Refresh | None) -> Iterator[Problem]:
    """`refresh` is a running instance refresh that is not ours to cancel."""
    if group.operator:
        detail = f'"{group.name}" is managed by {group.operator}. Change it through that service.'
        yield Problem("Group has an operator", detail)
    if refresh:
        remedy = "Cancel it." if "Launch" in group.suspended else "Wait for it, or cancel it."
        detail = f'Someone else\'s instance refresh ({refresh.id}) is running on "{group.name}".'
        yield Problem("Instance refresh is running", f"{detail} {remedy}")


def against_emptying(group: Group) -> Iterator[Problem]:
    yield from standby(group)
    yield from suspended(group, {"Terminate"})
    if protected := group.protected_by_hand:
        detail = (
            f'In "{group.name}", {listed_are(protected)} protected from scale-in, though the group '
            "does not protect all of its instances. Lift that protection first."
        )
        yield Problem("Instances are protected", detail)


def against_taking_over(old: Group, new: Group, target: int, maximum: int) -> list[Problem]:
    too_small = [maximum_too_small(new, target, maximum)] if target > maximum else []
    return units.mismatch(old, f'"{new.name}"', new.arguments) or too_small


def standby(group: Group) -> Iterator[Problem]:
    if found := [each.id for each in group.instances if each.is_in_standby]:
        detail = f'In "{group.name}", {listed_are(found)} in Standby. Return or detach them.'
        yield Problem("Instances in Standby", detail)


def suspended(group: Group, needed: set[str]) -> Iterator[Problem]:
    for process in sorted(needed & group.suspended):
        detail = f'The {process} process is suspended in "{group.name}". Resume it first.'
        yield Problem("Process is suspended", detail)


def maximum_too_small(group: Group, target: int, maximum: int) -> Problem:
    detail = f'"{group.label}" must take over {target}, but its max_size is {maximum}. Raise it.'
    return Problem("Maximum is too small", detail)
