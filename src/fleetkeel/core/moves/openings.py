"""How a shift or its rollback begins, from the journals that its groups already carry."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from fleetkeel.core.model import journal
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves import checks
from fleetkeel.core.moves.options import Request
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules.sizing import Sizes
from fleetkeel.core.wording import command


def shift(
    request: Request, blue: Group | None, green: Group | None
) -> tuple[JournalEntry | None, list[Problem]]:
    """Blue's entry for the move to carry on or begin, and what the journals have against it."""
    if not blue:
        return None, []
    move, other = journal.read(blue), journal.unfinished(green) if green else None
    is_ours = move is not None and green is not None and move.names(green)
    if move and blue.is_moving:
        carries_on = request.rollback or (move.kind == "shift" and is_ours)
        if move.role != "blue" or move.is_in_place or not carries_on:
            return None, [checks.in_another_move(blue)]
    if request.rollback and move and request.green not in (None, move.peer):
        detail = f'"{blue.name}" was shifted to "{move.peer}", not to "{request.green}".'
        return None, [Problem("Wrong green group", f"{detail} Name that one.")]
    if request.rollback and not is_ours:
        gone = f'"{move.peer}" is gone, so only "{blue.name}" is restored.' if move else ""
        return move, [warning("Green is gone", gone)] if move and move.peer_id else []
    assert green
    if other and not (other.role == "green" and other.names(blue)):
        return None, [checks.in_another_move(green)]
    if green.is_retired:
        detail = f'A move has retired "{green.name}". To use it again, roll that move back:'
        undo = command("shift", green.name, flags="--rollback")
        return None, [Problem("Group is retired", f"{detail} {undo}.")]
    if move and (blue.is_moving or request.rollback):
        return move, []
    if is_ours and not blue.desired and not blue.staying:
        return None, []
    # If something has grown blue again, the first shift's record is still what a rollback needs.
    first = (
        move
        if move and is_ours
        else JournalEntry("blue", green_size=green.desired).paired_with(green)
    )
    return replace(first, kind="shift", step="open", target=blue.desired, targets={}), []


def drain(group: Group, peer: str) -> JournalEntry | None:
    """`peer` names a NodePool, if any. None if it is retired and empty already."""
    found = journal.read(group)
    if found and group.is_moving:
        is_undoing = found.rolling_back
        return replace(found, rolling_back=False, step="open", targets={}) if is_undoing else found
    if group.is_retired and not group.desired and not group.staying:
        return None
    # If something has grown it again, the first record is still what a rollback needs.
    first = found if found and found.kind == "drain" else JournalEntry("blue", "drain")
    return replace(first, peer=peer, step="open", target=group.desired, targets={})


def adding_up(move: JournalEntry, green: Group, retired: Iterable[Group]) -> JournalEntry:
    """What green runs for groups that were shifted into it earlier cannot stand in for blue too."""
    earlier = (entry for entry in map(journal.read, retired) if entry and entry.names(green))
    taken = max((entry.extra + entry.target for entry in earlier), default=0)
    return replace(move, extra=min(green.desired, taken))


def in_place(group: Group, kind: Literal["roll", "scale_in"]) -> JournalEntry:
    """Whatever an earlier roll or scale-in has left is carried on, so that it can be undone."""
    # Protected instances outlast a size of zero, and their pods need a canary like any others.
    size = group.desired or int(any(each.protected for each in group.staying))
    found = journal.unfinished(group) or JournalEntry("blue", kind, target=size)
    return replace(found, kind=kind, step="open")


def scale_in(group: Group, sizes: Sizes) -> JournalEntry:
    bounds = [sizes.min_size, sizes.max_size]
    entry = replace(in_place(group, "scale_in"), target=sizes.desired, extra=0, sizes=bounds)
    return replace(entry, since=0, by_apply=True, settles="", abandoning=False)


def sizes_after_scale_in(group: Group, entry: JournalEntry) -> Sizes:
    """Earlier releases recorded only the target, so the next apply sets the new bounds."""
    owners = (journal.owners_bound(group, entry, bound) for bound in ("min", "max"))
    low, high = entry.sizes or owners
    return Sizes(min(low, entry.target), high, entry.target)


def turned_round(
    move: JournalEntry, blue: Group, green: Group | None, serving: int
) -> JournalEntry:
    """A shift becomes its rollback, or the other way. `serving` is what blue serves now."""
    # What a shared target group had before green joined it is owed in either direction.
    shared = {key: count for key, count in move.targets.items() if key in move.attached}
    turned = replace(move, rolling_back=not move.rolling_back, step="open", targets=shared)
    if move.rolling_back:
        return turned
    target = move.target
    if move.step == "done" and green:
        # Protected instances outlast a cut of the size, and their work must come back too.
        target = min(target, max(green.desired, green.ready_capacity))
    elif not move.fenced and blue.desired >= target:
        # Blue is as we found it, so a node that was broken all along must not hold this up.
        target = min(target, serving)
    size = green.desired if green else move.green_size
    # A destroy's successor is Terraform's to keep, at whatever size.
    return replace(
        turned,
        target=target,
        green_size=min(move.green_size, size) if move.kind == "shift" else size,
    )


def handover(blue: Group) -> JournalEntry:
    """If a dead run was counting on this group, its changes stay listed, so they can be undone."""
    found = journal.unfinished(blue) or JournalEntry("blue")
    entry = replace(found, role="blue", kind="destroy", rolling_back=False, step="empty")
    has_begun = found.has_reached("empty") or found.rolling_back
    return entry if has_begun else replace(entry, step="grow", target=found.target * found.fenced)


def green_entry(green: Group, blue: Group, move: JournalEntry) -> JournalEntry:
    """An entry left by a dead run is carried on, since it has the owner's own minimum."""
    left = journal.unfinished(green) or JournalEntry("green")
    return replace(left, role="green", kind=move.kind).paired_with(blue)
