"""What the adopting plan says about the differences that it leaves."""

import json
from collections.abc import Iterator
from dataclasses import replace

from fleetkeel.core.model.declaration import Declaration
from fleetkeel.core.model.situation import Observation, Situation
from fleetkeel.core.plan import recording, replacement, updating
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules import ownership
from fleetkeel.core.schema.field import Kind
from fleetkeel.core.schema.group import ARGUMENTS, COLLECTIONS, SETTINGS, SIZES
from fleetkeel.core.schema.shapes import canonical
from fleetkeel.core.values import Value, Values, is_known


def differences(wanted: Declaration, seen: Observation, identity: Values) -> Iterator[Problem]:
    """Adoption writes nothing, so an edit made in the same commit must not pass unseen."""
    live = seen.group
    situation = Situation(wanted, recording.first(wanted), seen)
    lines = [*_identity_and_unknowns(situation, identity), *_comparison(situation)]
    listed = "".join(f"\n- {line}" for line in lines)
    if lines:
        yield warning(
            "Adopting leaves differences",
            f"Adopting {live.name} changes nothing in AWS: its live capacity stays {live.desired}. "
            f"It differs from the configuration:{listed}",
        )


def _identity_and_unknowns(situation: Situation, identity: Values) -> Iterator[str]:
    renamed = replacement.renamed(situation, identity)
    for name in (*renamed, *SIZES, *SETTINGS, *COLLECTIONS):
        if not is_known(situation.wanted.arguments[name]):
            yield f"{name} is not known until apply: the next plan shows any change."
        elif name in renamed:
            yield f"{name} is not the group's: the next plan proposes a replacement."


def _comparison(situation: Situation) -> Iterator[str]:
    wanted, live = situation.wanted, situation.live
    enforced = replace(wanted, policy=replace(wanted.policy, shared=frozenset()))
    every = updating.compare(replace(situation, wanted=enforced))
    repaired = updating.compare(situation)
    due = {*repaired.settings, *repaired.entries, *repaired.scope.intersection(SIZES)}

    def fate(name: str) -> str:
        return "the next plan proposes it" if name in due else "shared, so it stays"

    for name in (*(size for size in SIZES if size in every.scope), *every.settings):
        if is_known(wanted.arguments[name]):
            how = _compared(name, wanted.arguments[name], live.arguments.get(name))
            yield f"{name} {how}: {fate(name)}."
    known = {name for name in COLLECTIONS if is_known(wanted.arguments[name])}
    for name, entries in every.entries.items():
        if name in known and entries.put:
            yield f"{ownership.count_label(name, len(entries.put))} not as declared: {fate(name)}."
        for key in entries.remove if name in known else ():
            yield f"{ownership.label(name, key)} is not declared: {fate(name)}."
    for name, key in ownership.foreign(live, situation.last):
        if name in known and (name not in every.entries or key not in every.entries[name].remove):
            yield f"{ownership.label(name, key)} is not declared: it stays."


def _compared(name: str, ours: Value, theirs: Value) -> str:
    if ARGUMENTS[name].kind not in (Kind.INTEGER, Kind.BOOL):
        return "is not as it is in AWS"  # Text may be sensitive, and only Terraform knows.
    return f"is {_spelt(name, ours)} here and {_spelt(name, theirs)} in AWS"


def _spelt(name: str, value: Value) -> str:
    value = canonical(ARGUMENTS[name], value)
    return "not set" if value is None else json.dumps(value)
