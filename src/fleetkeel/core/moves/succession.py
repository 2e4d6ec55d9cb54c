"""Which member of a lineage takes over from one that is being destroyed, and how much it needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from fleetkeel.core.model import creates, journal, marks
from fleetkeel.core.model.group import Group, capacity
from fleetkeel.core.moves import checks
from fleetkeel.core.moves.actions import Wait
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import blockers, readiness
from fleetkeel.core.rules.lineage import is_being_retired, is_established

NO_SUCCESSOR = "No ready successor"


class NoMember(Refusal):
    """The lineage has nothing else, not even a group that is being created."""


@dataclass(frozen=True)
class NotCreated:
    """The only other members are ones whose create is over, and did not succeed."""

    groups: Sequence[Group]


def successor(
    old: Group, target: int, found: Sequence[Group], *, may_appear: bool
) -> Group | Wait | NotCreated:
    """The newest member that can take over. A create that is still running is waited for."""
    others = [each for each in found if each.arn != old.arn and not is_being_retired(each)]
    starting = [each for each in others if each.is_starting]
    objections = {g.name: against_succeeding(old, g, target) for g in others if not g.is_starting}
    fit = [each for each in others if objections.get(each.name) == []]
    running = [each for each in starting if creates.may_be_running(each)]
    # An idle member that is older than this one has been left behind, and is the last resort.
    best = max(fit, key=lambda g: (g.desired > 0 or _is_newer(g, old), g.created_at), default=None)
    if best and not (may_appear and any(_is_newer(each, best) for each in running)):
        return best
    if running or (starting and may_appear):
        reasons = [f"{creates.describe(g)} {readiness.instance_states(g)}" for g in starting]
        return Wait(NO_SUCCESSOR, reasons, suspect=(running or starting)[0])
    if starting:
        return NotCreated(starting)
    if objections:
        raise Refusal(*(problem for problems in objections.values() for problem in problems))
    detail = f'No other member of its lineage can take over from "{old.name}".'
    if not may_appear:
        raise NoMember(Problem(NO_SUCCESSOR, detail))
    return Wait(NO_SUCCESSOR, [detail])


def _is_newer(one: Group, other: Group) -> bool:
    return one.created_at >= other.created_at


def against_handing_over(old: Group) -> list[Problem]:
    """A destroy has its own blocker for the hosts that ECS protects."""
    return [*blockers.against_changing(old, None), *checks.room_for_journal(old, None, "blue")]


def against_succeeding(old: Group, new: Group, target: int) -> list[Problem]:
    entry = journal.unfinished(new)
    if entry and entry.kind != "destroy":
        return [checks.in_another_move(new)]
    maximum = journal.owners_bound(new, entry, "max")
    return [
        *blockers.against_changing(new, None),
        *blockers.against_taking_over(old, new, max(old.desired, target), maximum),
        *checks.room_for_journal(new, new, "green"),
    ]


def carried(old: Group, new: Group) -> int:
    """What `new` runs for members that handed over to it while `old` was running beside them."""
    size, *owed = new.tags.get(marks.CARRIES, "").split(" ")
    is_owed = size.isdecimal() and _short(old) in owed
    return min(new.desired, int(size)) if is_owed else 0


def carries(old: Group, new: Group, size: int, found: Sequence[Group]) -> str | None:
    """The mark for `new` once it has taken over: its size, then the members that would add to it.

    A stored format. None if there are no such members, as in every ordinary replacement.
    """
    others = [each for each in found if is_established(each) and each.arn not in (old.arn, new.arn)]
    words = [str(size), *sorted(map(_short, others))]
    return " ".join(words)[: journal.VALUE_LENGTH].strip() if others else None


def _short(group: Group) -> str:
    return journal.digest(group.arn)[:6]


def is_untouched(move: Move) -> bool:
    """Whether the snapshot shows that no run has drained a node or ended an instance yet."""
    if not move.snapshot.cluster or move.memory.batch:
        return False
    is_begun = any(marks.DRAINING in node.annotations for node in move.nodes(move.old))
    return not is_begun and capacity(move.old) >= move.journal.target > 0
