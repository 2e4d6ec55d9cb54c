"""Properties of the reader."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetkeel.core.problems import Refusal
from fleetkeel.overrides.discover import spec
from fleetkeel.overrides.hcl.outline import elements, outline
from fleetkeel.overrides.hcl.references import Traversal
from fleetkeel.overrides.hcl.strings import normal, quote, unquote
from tests.overrides.hcl.texts import awkward_text
from tests.overrides.helpers import rule


@given(awkward_text)
def test_any_text_survives_quoting_and_outlining(text):
    file = outline(Path("a.tf"), f"a = [input[{quote(text)}], b]\nc = 1\n")
    assert list(file.attributes) == ["a", "c"]
    first, _ = elements(file.attributes["a"].value)
    assert unquote(quote(text)) == text
    assert Traversal.parse(first.text).steps == ("input", normal(text))


@pytest.mark.parametrize(
    "expression",
    ["1e3", "{\n  name = v\n  (k) = 1\n}", "{\n  a = 1\n  -1 = 2\n}", "x[ * ].y", "<<É\nx\nÉ"],
)
def test_valid_expressions_that_hcl_libraries_reject_are_read(expression):
    file = outline(Path("a.tf"), f"a = {expression}\nb = 1\n")
    assert [item.value.text for item in file.items] == [expression, "1"]


SAMPLE = rule("m", "a.b", 'ignore_changes = [tags["x"], y]', 'z = { k = "${f(1)}" } # note')


@given(st.integers(0, len(SAMPLE)), st.integers(0, 4), awkward_text)
def test_a_damaged_spec_is_read_or_refused_but_never_crashes(position, cut, inserted):
    try:
        spec.parse(Path("fleetkeel.hcl"), SAMPLE[:position] + inserted + SAMPLE[position + cut :])
    except Refusal as refusal:
        assert re.search(r"fleetkeel\.hcl:\d+:\d+: ", str(refusal))  # noqa: PT017
