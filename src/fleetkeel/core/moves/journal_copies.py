"""Keeps a copy of each unfinished move's journal in the cluster's Lease.

hashicorp/aws removes every tag that its configuration lacks, so an apply of its own during a
paused move wipes the journal. Without a copy nothing could undo the move's changes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fleetkeel.core.model import journal
from fleetkeel.core.model.claims import JOURNAL_SECONDS, MOST_JOURNALS, Claims, JournalCopy
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves.intent import Side


def saved(claims: Claims, sides: Sequence[Side], now: float) -> Claims:
    """Blue is the first of the sides. Counts of targets can be long, and can be taken again."""
    entries = {
        journal.digest(side.group.arn): journal.as_text(replace(side.entry, targets={}, local={}))
        for side in sides
    }
    name = sides[0].name
    if name in claims.journals and claims.journals[name].entries == entries:
        return claims
    others = {
        key: copy
        for key, copy in claims.journals.items()
        if key != name and now < copy.saved_at + JOURNAL_SECONDS
    }
    if len(others) >= MOST_JOURNALS:
        return claims
    return replace(claims, journals={**others, name: JournalCopy(entries, now)})


def dropped(claims: Claims, name: str) -> Claims:
    return replace(claims, journals={k: copy for k, copy in claims.journals.items() if k != name})


def may_be_wiped(group: Group) -> bool:
    try:
        return journal.unfinished(group) is None
    except journal.Damaged:
        return True


def wiped_entry(claims: Claims, group: Group) -> JournalEntry | None:
    """The entry that the group should have, and has lost."""
    key = journal.digest(group.arn)
    text = next((c.entries[key] for c in claims.journals.values() if key in c.entries), None)
    return journal.from_text(text, group) if text and may_be_wiped(group) else None


def with_entry(group: Group, entry: JournalEntry) -> Group:
    """The group as it will be once its entry has been put back."""
    tags: Mapping[str, str] = journal.encode(entry)
    kept = [tag for tag in group.arguments.get("tag") or () if tag["key"] not in tags]
    added = [{"key": key, "value": tags[key], "propagate_at_launch": False} for key in tags]
    return replace(group, arguments={**group.arguments, "tag": [*kept, *added]})
