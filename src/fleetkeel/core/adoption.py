"""What the adopting plan says about the differences that it leaves."""

import json
from collections.abc import Iterator
from dataclasses import replace

from fleetkeel.core import ownership, planner, recording, replacement
from fleetkeel.core.declaration import Declaration
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.schema.group import ARGUMENTS, SETTINGS, SIZES
from fleetkeel.core.schema.shapes import canonical
from fleetkeel.core.situation import Observation, Situation
from fleetkeel.core.values import Value, Values, is_known


def differences(wanted: Declaration, seen: Observation, identity: Values) -> Iterator[Problem]:
    """Adoption writes nothing, so an edit made in the same commit must not pass unseen."""
    situation = Situation(wanted, recording.first(wanted), seen)
    live = seen.group
    enforced = replace(wanted, policy=replace(wanted.policy, shared=frozenset()))
    every = planner.compare(replace(situation, wanted=enforced))
    repaired = planner.compare(situation).scope
    lines = [
        f"{name} is not the group's: the next plan proposes a replacement."
        for name in replacement.renamed(situation, identity)
    ]
    for name in (*SIZES, *SETTINGS):
        if name in every.scope and is_known(wanted.arguments[name]):
            fate = "the next plan proposes it" if name in repaired else "shared, so it stays"
            ours = _spelt(name, wanted.arguments[name])
            theirs = _spelt(name, live.arguments.get(name))
            lines.append(f"{name} is {ours} here and {theirs} in AWS: {fate}.")
    for name, entries in every.entries.items():
        fate = "the next plan proposes it" if name in repaired else "shared, so it stays"
        lines += [
            f"{ownership.label(name, key)} is not as declared: {fate}." for key in entries.put
        ]
        lines += [
            f"{ownership.label(name, key)} is not declared: {fate}." for key in entries.remove
        ]
    lines += [
        f"{ownership.label(name, key)} is not declared: it stays."
        for name, key in ownership.foreign(live, situation.last)
        if name not in every.entries or key not in every.entries[name].remove
    ]
    listed = "".join(f"\n- {line}" for line in lines)
    if lines:
        yield warning(
            "Adopting leaves differences",
            f"Adopting {live.name} changes nothing in AWS: its live capacity stays {live.desired}. "
            f"It differs from the configuration:{listed}",
        )


def _spelt(name: str, value: Value) -> str:
    value = canonical(ARGUMENTS[name], value)
    return "not set" if value is None else json.dumps(value)
