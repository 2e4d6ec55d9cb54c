"""Parses the two replies that list every instance, which a move reads on each look.

botocore asks its model about each member of each instance again, which for a group of hundreds
costs more than the rest of the look. This asks once, and leaves anything unusual to botocore.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from botocore.utils import parse_timestamp

EVENTS = (
    "before-parse.auto-scaling.DescribeAutoScalingGroups",
    "before-parse.elastic-load-balancing-v2.DescribeTargetHealth",
)

_MOST_BYTES_KEPT = 2_000_000

_Reader = Callable[[Element], Any]
_SCALARS: dict[str, _Reader] = {
    "string": lambda element: element.text or "",
    "boolean": lambda element: element.text == "true",
    "integer": lambda element: int(element.text or ""),
    "long": lambda element: int(element.text or ""),
    "double": lambda element: float(element.text or ""),
    "timestamp": lambda element: parse_timestamp(element.text or ""),
}


def parse(**event: Any) -> None:
    """Takes the result out of the body, so that botocore parses only what surrounds it."""
    response, shape = event["response_dict"], event["operation_model"].output_shape
    if response["status_code"] != 200:
        return
    wrapper = shape.serialization["resultWrapper"].encode()
    before, opening, rest = response["body"].partition(b"<%s>" % wrapper)
    result, closing, after = rest.rpartition(b"</%s>" % wrapper)
    read = _read_again if len(result) < _MOST_BYTES_KEPT else _read
    try:
        parsed = read(shape, opening + result + closing)
    except (ElementTree.ParseError, LookupError, ValueError):
        return
    response["body"] = before + opening + closing + after
    event["customized_response_dict"].update(parsed)


def _read(shape: Any, result: bytes) -> Any:
    return _reader(shape)(ElementTree.fromstring(result))


# While a move waits for pods, AWS's answers stay the same. Callers only read what they are given.
_read_again = lru_cache(maxsize=4)(_read)


@lru_cache(maxsize=512)
def _reader(shape: Any) -> _Reader:
    if shape.type_name == "list" and not shape.serialization.get("flattened"):
        read = _reader(shape.member)
        return lambda element: [read(each) for each in element]
    if shape.type_name != "structure":
        return _SCALARS[shape.type_name]
    names = {member.serialization.get("name", name): name for name, member in shape.members.items()}
    readers = {tag: _reader(shape.members[name]) for tag, name in names.items()}
    return lambda element: {
        names[each.tag]: readers[each.tag](each) for each in element if each.tag in names
    }
