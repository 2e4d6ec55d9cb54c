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
    try:
        root = ElementTree.fromstring(response["body"])
        namespace = root.tag[: root.tag.find("}") + 1]
        (result,) = root.findall(namespace + shape.serialization["resultWrapper"])
        parsed = _reader(shape, namespace)(result)
    except (ElementTree.ParseError, LookupError, ValueError):
        return
    result.clear()
    response["body"] = ElementTree.tostring(root)
    event["customized_response_dict"].update(parsed)


@lru_cache(maxsize=512)
def _reader(shape: Any, namespace: str) -> _Reader:
    if shape.type_name == "list" and not shape.serialization.get("flattened"):
        read = _reader(shape.member, namespace)
        return lambda element: [read(each) for each in element]
    if shape.type_name != "structure":
        return _SCALARS[shape.type_name]
    names = {
        namespace + member.serialization.get("name", name): name
        for name, member in shape.members.items()
    }
    readers = {tag: _reader(shape.members[name], namespace) for tag, name in names.items()}
    return lambda element: {
        names[each.tag]: readers[each.tag](each) for each in element if each.tag in names
    }
