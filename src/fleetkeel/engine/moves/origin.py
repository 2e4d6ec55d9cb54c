"""Notes in a move's journal who began it, when and how, so that someone else can finish it."""

import math
import socket
from dataclasses import replace
from functools import partial

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import NAME_LENGTH, JournalEntry
from fleetkeel.core.moves import recorded_options
from fleetkeel.core.moves.options import Options

_HOST_LENGTH = 30


def noted(
    aws: Region, group: Group, entry: JournalEntry, options: Options, cluster: str | None
) -> JournalEntry:
    """Blue's entry for a run with those options. `cluster` is as the user would name it."""
    found = journal.unfinished(group)
    if not found or found.role != "blue":
        entry = replace(entry, began_at=int(group.seen_at), began_by=_who(aws))
    return replace(entry, options=recorded_options.encode(options), cluster=as_recorded(cluster))


def as_recorded(cluster: str | None) -> str:
    if cluster is None:
        return ""
    return cluster if 0 < len(cluster) <= NAME_LENGTH else journal.UNNAMED


def _who(aws: Region) -> str:
    host = f" on {socket.gethostname().partition('.')[0][:_HOST_LENGTH]}"
    caller = aws.shared_reads.get("caller", partial(_caller, aws), lambda: None, max_age=math.inf)
    # The end of an assumed role's name is its session, which says most about who it is.
    return caller[len(host) - NAME_LENGTH :] + host


def _caller(aws: Region) -> str:
    """A private network may have no route to STS, and a move must not depend on one."""
    try:
        return aws.sts_once.get_caller_identity()["Arn"].rpartition(":")[2]
    except errors.AWS_ERRORS:
        return "someone"
