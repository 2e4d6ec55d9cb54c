"""Makes a plan agree with a roll that an apply began and a command finished.

A command cannot write Terraform's state, in which the edits that called for the roll are still
owed. So it leaves a mark on the group, and the next apply records the edits and removes the mark.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fleetkeel.core.model import journal, marks
from fleetkeel.core.model.arguments import Arguments
from fleetkeel.core.model.declaration import Record, RefreshRecord
from fleetkeel.core.model.situation import Observation, Situation
from fleetkeel.core.plan import refresh, steps
from fleetkeel.core.schema.group import ARGUMENTS
from fleetkeel.core.schema.shapes import canonical


def edits_digest(situation: Situation) -> str:
    """Of the configured values whose edit would replace the instances."""
    wanted = situation.wanted.arguments
    values = {name: wanted[name] for name in _triggers(situation)}
    if "tag" in values:
        values["tag"] = refresh.without_policy(values["tag"])
    spelt = {name: canonical(ARGUMENTS[name], value) for name, value in values.items()}
    # A plan may have unknown values, which JSON cannot spell.
    return journal.digest(json.dumps(spelt, sort_keys=True, default=repr))


def _triggers(situation: Situation) -> list[str]:
    return [name for name in refresh.triggers(situation) if not situation.is_frozen(name)]


def mark(edits: str, versions: Mapping[str, str]) -> str:
    """A stored format: the digest of the edits, then one for each version that can move."""
    return " ".join([edits, *_version_digests(versions)])[: journal.VALUE_LENGTH].strip()


def _version_digests(versions: Mapping[str, str]) -> list[str]:
    return [journal.digest(f"{name} {versions[name]}")[:6] for name in sorted(versions)]


def without_the_roll(record: Record, seen: Observation) -> Record:
    """A read does not know the configuration, so it leaves the mark for the plan to judge."""
    if marks.ROLLED not in seen.group.tags:
        return record
    started = record.refresh if record.refresh and record.refresh.id else None
    return replace(record, refresh=started, template_versions=seen.template_versions)


def accounted_for(situation: Situation) -> Situation:
    """As if the apply that began the roll had ended. What was edited since calls for another."""
    if not (found := situation.seen.group.tags.get(marks.ROLLED)):
        return situation
    edits, *versions = found.split(" ")
    last, triggers = without_the_roll(situation.last, situation.seen), _triggers(situation)
    is_same = edits == edits_digest(situation)
    if is_same:
        rolled = {name: situation.wanted.arguments[name] for name in triggers}
        last = replace(last, declared=Arguments(last.declared | rolled))
    has_moved = not {*_version_digests(situation.seen.template_versions)} <= {*versions}
    if triggers and (has_moved or not is_same):
        # The state cannot show this if the edit was reverted to the value that it still has.
        last = replace(last, refresh=last.refresh or RefreshRecord())
    return replace(situation, last=last)


def unmark(situation: Situation) -> Iterator[steps.Step]:
    if marks.ROLLED in situation.live.tags and not situation.defers_to_shift:
        yield steps.RemoveEntries("tag", (marks.ROLLED,))
