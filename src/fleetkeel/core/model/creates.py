"""What the mark of an unfinished create says. A stored format.

While the create runs it is the token `FINGERPRINT.RANDOM+SECONDS`: a digest of its configuration,
a random part, and the age of the group by which the create must have ended. Earlier releases wrote
`RANDOM+SECONDS` or `RANDOM`. A create that fails makes it `failed: REASON`. A killed one leaves it.
"""

from fleetkeel.core.model import marks
from fleetkeel.core.model.group import Group

_FAILED = "failed: "
_ASSUMED_SECONDS = 1800


def token(random: str, seconds: float, fingerprint: str = "") -> str:
    """Tells one create's retries from other creates of the same name."""
    return f"{fingerprint}.{random}+{seconds:.0f}"


def token_of(group: Group) -> str | None:
    """None once its create has finished or has reported a failure."""
    return None if failure(group) else group.tags.get(marks.STARTING)


def fingerprint_of(group: Group) -> str | None:
    fingerprint, dot, _ = (token_of(group) or "").partition(".")
    return fingerprint if dot and fingerprint else None


def was_taken_from(group: Group, token: str | None) -> bool:
    """Whether a later create has taken the group over from the one that had this token."""
    return token is not None and group.tags.get(marks.OWNER, token) != token


def failed(reason: str) -> str:
    return _FAILED + reason


def failure(group: Group) -> str | None:
    value = group.tags.get(marks.STARTING, "")
    return value.removeprefix(_FAILED) if value.startswith(_FAILED) else None


def may_be_running(group: Group) -> bool:
    if not group.is_starting or failure(group):
        return False
    seconds = group.tags[marks.STARTING].partition("+")[2]
    age = group.seen_at - group.created_at
    return age < (int(seconds) if seconds.isdecimal() else _ASSUMED_SECONDS)


def describe(group: Group) -> str:
    if reason := failure(group):
        return f'The create of "{group.name}" failed: {reason}.'
    when = "Unless an apply is still running, the" if may_be_running(group) else "The"
    return (
        f'The create of "{group.name}" is unfinished. {when} group may be an orphan, in no '
        "Terraform state, that a killed apply left. If so, apply the same configuration again, "
        "or else import the group or delete it."
    )
