"""The seeds that CI runs notice when one of the product's safeguards is taken out."""

import pytest

from devtools.simulation import story
from fleetkeel.core.moves.gate import admission
from fleetkeel.core.rules import units
from tests.simulation.test_seeds import SEEDS

pytestmark = pytest.mark.slow

# A rule of the gate, a story that needs it, and the check that misses it.
REMOVED = [
    ("nodes_are_empty", "drained roll", "pods"),
    ("workloads_have_recovered", "drained roll", "pods"),
    ("within_allowance", "moves at once", "pods"),
    ("work_has_finished", "drained edits", "pods"),
    ("replacement_serves", "drained roll", "availability"),
    ("external_targets_hold", "hopeless shift", "traffic"),
    ("nodes_are_deregistered", "drained roll", "traffic"),
]


def is_noticed(kind, check):
    violations = (story.run(seed).violation for seed in SEEDS if story.kind_of(seed) == kind)
    return any(each and each.check == check for each in violations)


@pytest.mark.parametrize(("rule", "kind", "check"), REMOVED)
def test_a_gate_that_lacks_a_rule_fails_a_seed(monkeypatch, rule, kind, check):
    monkeypatch.setattr(admission, "RULES", [each for each in admission.RULES if each.name != rule])
    assert is_noticed(kind, check)


def test_a_replacement_past_the_limit_fails_a_seed(monkeypatch):
    monkeypatch.setattr(units, "over_limit", lambda *_, **__: [])
    assert is_noticed("replacements", "replacement")
