"""Finds out whether the create of an unfinished group is still running, perhaps on another machine.

A create that wants the group tags it with a claim. A create that is running sees the claim on its
next poll and deletes it. So a claim that stays shows that the create was killed, and an ordinary
create pays for none of this.
"""

from contextlib import suppress

from fleetkeel.aws.autoscaling import writes
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import creates, marks
from fleetkeel.core.model.group import Group

# A running create polls at least every 16 seconds, and either side may read stale tags.
ANSWER_SECONDS = 60


def claim(aws: Region, orphan: Group, nonce: str) -> Group | None:
    """The group as it is now, if nobody objects. Of two claims, the later one wins."""
    writes.put_mark(aws, orphan.name, marks.CLAIM, nonce)
    was_seen = is_ours = False
    for group in aws.groups.watch(orphan.name, ANSWER_SECONDS):
        if group is None or group.arn != orphan.arn:
            return None
        if creates.token_of(group) != creates.token_of(orphan):
            withdraw(aws, group, nonce)
            return None
        is_ours = group.tags.get(marks.CLAIM) == nonce
        if was_seen and not is_ours:
            return None
        was_seen = is_ours
    return group if is_ours else None


def withdraw(aws: Region, group: Group, nonce: str) -> None:
    if group.tags.get(marks.CLAIM, nonce) == nonce:
        writes.delete_tags(aws, group.name, [marks.CLAIM])


def object_if_claimed(aws: Region, group: Group, token: str | None) -> None:
    """For the create that is running, on each poll of its group."""
    if token and creates.token_of(group) == token and marks.CLAIM in group.tags:
        with suppress(*errors.AWS_ERRORS):  # The next poll tries again.
            writes.delete_tags(aws, group.name, [marks.CLAIM])
