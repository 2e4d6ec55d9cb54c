"""Small pieces of the sentences that users read."""

import shlex
from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime

NAMES_SHOWN = 5


def listed(things: Collection[object]) -> str:
    names = sorted(map(str, things))
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more


def listed_are(things: Collection[object]) -> str:
    return f"{listed(things)} {'is' if len(things) == 1 else 'are'}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def tallied(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {state}" for state, count in counts.most_common())


def command_line(verb: str, *names: str, flags: str = "") -> str:
    """A command that can be pasted, whatever the groups are called."""
    quoted = [shlex.quote(name) for name in names if name]
    has_dash = any(name.startswith("-") for name in names)
    words = [flags.strip(), "--", *quoted] if has_dash else [*quoted, flags.strip()]
    return " ".join(filter(None, ["fleetkeel", verb, *words]))


def command(verb: str, *names: str, flags: str = "") -> str:
    """For use in a sentence."""
    return f"`{command_line(verb, *names, flags=flags)}`"


def moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"
