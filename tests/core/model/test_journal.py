"""The journal in a group's tags, which is a stored format."""

from fleetkeel.core.model import journal
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import BoundChange, JournalEntry

# Never edit a sample: every later release must read it. A new format gets a new one.
FORMAT_3 = {
    "fleetkeel:shift": "",
    "fleetkeel:journal-1": (
        '{"v":3,"role":"blue","kind":"roll","kubernetes":true,"bounds":{"min":[1,5,4]},'
        '"suspended":["AZRebalance","Terminate"],"step":"empty","target":4,"asked":5,'
        '"zone_gap":2}'
    ),
}
A_ROLL_THAT_GAVE_WAY = JournalEntry(
    "blue",
    kind="roll",
    kubernetes=True,
    bounds={"min": BoundChange(owner=1, previous=5, written=4)},
    suspended=["AZRebalance", "Terminate"],
    step="empty",
    target=4,
    asked=5,
    zone_gap=2,
)


def test_format_3_is_read_whole():
    tags = [{"key": key, "value": value} for key, value in FORMAT_3.items()]
    assert journal.unfinished(Group({"name": "workers", "tag": tags})) == A_ROLL_THAT_GAVE_WAY


def test_what_is_written_as_format_3_is_what_the_sample_holds():
    assert journal.encode(A_ROLL_THAT_GAVE_WAY) == FORMAT_3
