"""Puts back a journal whose tags another tool has removed, from its copy in the cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal
from fleetkeel.core.model.claims import Claims
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves import journal_copies
from fleetkeel.core.moves.options import Options
from fleetkeel.engine import observe
from fleetkeel.engine.moves.events import Report
from fleetkeel.engine.moves.runner import Runner


@dataclass(frozen=True)
class Wiped:
    group: Group
    entry: JournalEntry


def find(aws: Region, groups: Sequence[Group], claims: Claims) -> list[Wiped]:
    """Of those groups, and of the others in their moves."""
    digests = {journal.digest(group.arn) for group in groups}
    copies = {n: copy for n, copy in claims.journals.items() if digests & copy.entries.keys()}
    known = {group.name: group for group in groups}
    peers = {
        journal.from_text(copy.entries[key], group).peer
        for copy in copies.values()
        for group in groups
        if (key := journal.digest(group.arn)) in copy.entries
    }
    known |= observe.existing(aws, sorted(peers - known.keys()))
    entries = ((group, journal_copies.wiped_entry(claims, group)) for group in known.values())
    return [Wiped(group, entry) for group, entry in entries if entry and not group.deleting]


def restore(aws: Region, wiped: Sequence[Wiped], report: Report) -> None:
    for each in wiped:
        runner = Runner(aws, Options(), report, None)
        with runner.holding_leases():
            group = runner.take(each.group)
            if journal_copies.may_be_wiped(group):
                runner.custody.leases.write(group.name, journal.encode(each.entry))
