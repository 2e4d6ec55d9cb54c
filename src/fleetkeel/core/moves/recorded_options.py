"""A run's options as the journal keeps them, for `resume`. The keys are a stored format."""

import math
import shlex
from dataclasses import replace
from typing import Any

from fleetkeel.core import durations
from fleetkeel.core.model import journal
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves.options import Amount, Options
from fleetkeel.core.rules.eviction import Consent

# Earlier releases recorded no options, but every apply of theirs ran with these.
_OF_AN_EARLIER_APPLY = {"emptydir": True, "protected": "spare"}
_FLAGS = {
    "step": "--step",
    "batch": "--batch",
    "surge": "--surge",
    "pause": "--pause-after",
    "ready": "--min-ready-percent",
    "unmanaged": "--evict-unmanaged",
    "emptydir": "--delete-emptydir-data",
    "force": "--force-after",
    "alarms": "--alarm",
}


def encode(options: Options) -> dict[str, Any]:
    """Only those that differ from their defaults. A time limit and --until are for one run."""
    usual = _fields(Options())
    return {name: value for name, value in _fields(options).items() if value != usual[name]}


def _fields(options: Options) -> dict[str, Any]:
    # An apply waits for as long as its timeout allows, and a command has no such timeout.
    patience = None if options.patience_seconds == math.inf else options.patience_seconds
    return {
        "step": str(options.step),
        "batch": str(options.batch),
        "surge": str(options.surge or ""),
        "pause": patience,
        "ready": options.min_ready_percent,
        "unmanaged": options.consent.unmanaged,
        "emptydir": options.consent.local_data,
        "force": options.consent.force_after_seconds,
        "alarms": list(options.alarms),
        "warmup": options.warmup_seconds,
        "checkpoints": list(options.checkpoints),
        "delay": options.checkpoint_seconds if options.checkpoints else 0,
        "protected": options.protected,
    }


def decode(group: Group, entry: JournalEntry) -> Options:
    is_unrecorded = entry.is_terraforms and not entry.options
    fields = {**_fields(Options()), **(_OF_AN_EARLIER_APPLY if is_unrecorded else entry.options)}
    try:
        if fields["protected"] not in ("refuse", "spare", "replace"):
            raise ValueError(fields["protected"])
        return Options(
            step=Amount.parse(fields["step"]),
            batch=Amount.parse(fields["batch"]),
            surge=Amount.parse(fields["surge"]) if fields["surge"] else None,
            patience_seconds=_seconds(fields["pause"]),
            min_ready_percent=float(fields["ready"]),
            consent=Consent(
                fields["unmanaged"] is True, fields["emptydir"] is True, _seconds(fields["force"])
            ),
            alarms=tuple(map(str, fields["alarms"])),
            warmup_seconds=float(fields["warmup"]),
            checkpoints=tuple(map(int, fields["checkpoints"])),
            checkpoint_seconds=float(fields["delay"]),
            protected=fields["protected"],
        )
    except (ValueError, TypeError, OverflowError) as error:
        raise journal.damaged(group) from error


def _seconds(value: Any) -> float | None:
    return None if value is None else float(value)


def as_flags(options: Options) -> str:
    """Those that a command has a flag for, and that differ from its defaults."""
    words = []
    for name, value in encode(options).items():
        flag = _FLAGS.get(name)
        if flag and value is True:
            words.append(flag)
        elif flag and name in ("pause", "force"):
            words += [flag, durations.spell(value)]
        elif flag:
            given = value if isinstance(value, list) else [value]
            words += (word for each in given for word in (flag, str(each)))
    return shlex.join(words)


def overruled(recorded: Options, overrides: Options) -> Options:
    """With what the user has given to `resume`."""
    old, new = recorded.consent, overrides.consent
    force = old.force_after_seconds if new.force_after_seconds is None else new.force_after_seconds
    options = replace(
        recorded,
        consent=Consent(old.unmanaged or new.unmanaged, old.local_data or new.local_data, force),
        patience_seconds=overrides.patience_seconds or recorded.patience_seconds,
        time_limit=overrides.time_limit,
    )
    if force is None or force < options.patience or overrides.patience_seconds:
        return options
    # The move would otherwise pause before it could ever use force.
    return replace(options, patience_seconds=force + options.patience)
