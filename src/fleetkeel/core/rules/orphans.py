"""Which group, left by a killed create, a new create may take over.

A provider learns neither a resource's address nor its state. But a group that was created from the
very same arguments is the group that this create would make, whichever address began it.
"""

import hashlib
import json

from fleetkeel.core.model import creates, marks
from fleetkeel.core.model.declaration import Declaration
from fleetkeel.core.model.group import Group
from fleetkeel.core.rules import ownership
from fleetkeel.core.schema.group import ARGUMENTS, COLLECTIONS, SETTINGS
from fleetkeel.core.schema.shapes import canonical
from fleetkeel.core.schema.validation import MAX_ENTRIES
from fleetkeel.core.values import is_known

# Sizes and timeouts are left out: people edit those after a create that took too long.
_FINGERPRINTED = ("name", "name_prefix", *SETTINGS, *COLLECTIONS)
_MARKS = (marks.STARTING, marks.MEMBER, marks.CLAIM, marks.OWNER)


def fingerprint(wanted: Declaration) -> str:
    given = {name: canonical(ARGUMENTS[name], wanted.arguments[name]) for name in _FINGERPRINTED}
    # Without omitted arguments, so that a release which adds one keeps the fingerprint.
    text = json.dumps({n: value for n, value in given.items() if value is not None}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def can_take_over(wanted: Declaration, group: Group) -> bool:
    """Its create may still be running. Only asking it can tell."""
    maximum = wanted.arguments["max_size"]
    if not (isinstance(maximum, int) and is_known([wanted.arguments[n] for n in _FINGERPRINTED])):
        return False
    tags = {*group.tags, *ownership.entries("tag", wanted.arguments["tag"]), *_MARKS}
    is_in_use = group.deleting or group.is_moving or group.is_retired or marks.EMPTIED in group.tags
    return (
        creates.fingerprint_of(group) == fingerprint(wanted)
        and not is_in_use
        # Its nodes may have pods by now, so a takeover never shrinks it.
        and group.desired <= maximum
        and len(tags) <= MAX_ENTRIES
    )
