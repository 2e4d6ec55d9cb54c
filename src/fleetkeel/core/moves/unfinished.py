"""What we tell users of a move that is unfinished: what it is, and how to finish or undo it."""

from fleetkeel.core import durations
from fleetkeel.core.model import journal
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.problems import Refusal
from fleetkeel.core.wording import command_line, moment

TITLE = "A move is unfinished"
_NAMES = {"scale_in": "scale-in", "destroy": "handover"}


def name(entry: JournalEntry) -> str:
    return "rollback" if entry.rolling_back else _NAMES.get(entry.kind, entry.kind)


def blue_of(side: Side, peer: Group | None) -> Side:
    """The side whose entry describes the move. Green stands in for a blue that has lost its own."""
    found = journal.unfinished(peer) if peer and side.entry.role == "green" else None
    is_ours = found is not None and found.role == "blue" and found.names(side.group)
    return Side(peer, found) if peer and found and is_ours else side


def origin(entry: JournalEntry, now: float) -> str:
    """Such as: on 2027-01-01 09:14 UTC (2h ago), by role/deploy/ci on build-7, in an apply."""
    how = "in a Terraform apply" if entry.is_terraforms else "with a command"
    if not entry.began_at:
        return f"{how}, by an earlier release that did not record who or when"
    when = f"on {moment(entry.began_at)} ({durations.roughly(now - entry.began_at)} ago)"
    return f"{when}, by {entry.began_by}, {how}"


def finish_command(group: Group, flags: str = "") -> str:
    return command_line("resume", group.label, flags=flags)


def undo_command(group: Group, entry: JournalEntry, flags: str = "") -> str | None:
    """None for a move that is being undone already."""
    if entry.rolling_back or entry.abandoning:
        return None
    if entry.role == "blue" and not entry.has_cluster:
        flags += " --no-kubernetes"
    if entry.is_in_place:
        return command_line("roll", group.label, flags=f"--abandon {flags.strip()}")
    verb = "drain" if entry.kind == "drain" else "shift"
    source = group.label if entry.role == "blue" else entry.peer
    return command_line(verb, source, flags=f"--rollback {flags.strip()}")


def remedy(group: Group, entry: JournalEntry) -> str:
    undo = undo_command(group, entry)
    verb = "give it up" if entry.is_in_place else "undo it"
    return f"Finish it with `{finish_command(group)}`{f', or {verb} with `{undo}`' * bool(undo)}."


def describe(group: Group) -> str:
    """For a group that is moving. A journal that cannot be read must not block a plan."""
    try:
        entry = journal.read(group)
    except Refusal as refusal:
        return refusal.problems[0].detail
    assert entry
    began = f" It was begun {origin(entry, group.seen_at)}." * (entry.role == "blue")
    return f'"{group.label}" is in an unfinished {name(entry)}.{began} {remedy(group, entry)}'
