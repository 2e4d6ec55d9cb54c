"""What a test can say of the gate's answer. Every answer must hold in any order of the rules."""

import random
from unittest import mock

import pytest

from fleetkeel.core.moves import asking
from fleetkeel.core.moves.gate import admission


def for_each_kind(*kinds):
    return pytest.mark.parametrize("kind", kinds)


def permitted(move, acts, rules):
    with mock.patch.object(admission, "RULES", rules):
        verdict = admission.admit(move, acts)
    return [act for permit in verdict.permits for act in permit.acts]


def shuffled_rules(seed):
    return random.Random(seed).sample(admission.RULES, len(admission.RULES))


def assert_admitted(scene):
    assert scene.acts
    _assert_permits(scene, scene.acts)
    assert admission.admit(scene.move, scene.acts).objections == []


def assert_held(scene, *, by, saying="", titled="No progress"):
    """The last act gets no permit, and would get one but for the rule named, or the rules.

    `saying` is all that the user is told. Some rules say nothing, since their wait is routine.
    """
    move, acts = scene.move, scene.acts
    assert acts
    _assert_permits(scene, acts[:-1])
    wait = asking.as_one(admission.admit(move, acts).objections)
    assert (wait.summary, " ".join(wait.reasons)) == (titled, saying)
    names = [by] if isinstance(by, str) else by
    others = [rule for rule in admission.RULES if rule.name not in names]
    assert permitted(move, acts, others) == acts, "Another rule objects too."


def _assert_permits(scene, expected):
    move, acts = scene.move, scene.acts
    assert permitted(move, acts, admission.RULES) == expected
    # The reverse swaps every pair of rules.
    assert permitted(move, acts, admission.RULES[::-1]) == expected
    assert permitted(move, acts, shuffled_rules(seed=0)) == expected
