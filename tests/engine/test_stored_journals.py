"""Each kind of journal in format 2, as release 1.1.0 wrote it. The samples never change."""

import json
from pathlib import Path

import pytest

from fleetkeel.core.model import journal
from fleetkeel.core.model.group import Group

SAMPLES = json.loads((Path(__file__).parent / "samples/journal.2.kinds.json").read_text())


def fields(tags):
    text = "".join(tags[key] for key in sorted(tags) if key.startswith("fleetkeel:journal-"))
    return {name: value for name, value in json.loads(text).items() if name != "v"}


@pytest.mark.parametrize("kind", SAMPLES)
def test_no_field_is_lost_when_a_stored_journal_is_opened_and_saved(kind):
    tags = [{"key": key, "value": value} for key, value in SAMPLES[kind].items()]
    entry = journal.read(Group({"name": "blue", "tag": tags}))
    assert fields(journal.encode(entry)) == fields(SAMPLES[kind])
