"""Rewrites what we read of a .tf.json file in native syntax, so that one reader serves both."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.overrides.files import shown
from fleetkeel.overrides.hcl.outline import TOO_DEEP, Span, closing
from fleetkeel.overrides.hcl.strings import NAME, escape, quote

_PROVIDER_BLOCKS = ("assume_role", "assume_role_with_web_identity", "endpoints", "ignore_tags")
# JSON does not tell blocks from objects. So for each parent, these are the blocks that we read, and
# how many labels each has.
_BLOCKS = {
    "": {
        **dict.fromkeys(("terraform", "locals", "import"), 0),
        **dict.fromkeys(("module", "provider", "variable", "output", "mock_provider", "run"), 1),
        **dict.fromkeys(("resource", "data", "ephemeral"), 2),
    },
    "resource": {"lifecycle": 0, "dynamic": 1},
    "run": {"module": 0},
    "terraform": {"required_providers": 0},
    "provider": {"dynamic": 1, **dict.fromkeys(_PROVIDER_BLOCKS, 0)},
    "dynamic": {"content": 0},
}
# In these arguments a string holds a reference, not a template.
_REFERENCES = {"provider", "providers", "ignore_changes", "configuration_aliases", "iterator"}
_INTERPOLATION = re.compile(r"\$\$\{|%%\{|[$%]\{")


class _Object(list[tuple[str, Any]]):
    """A JSON object. Terraform lets its keys repeat."""


def translate(path: Path, text: str) -> str:
    try:
        return _body(path, "", json.loads(text, object_pairs_hook=_Object))
    except json.JSONDecodeError as error:
        detail = f"{shown(path)}:{error.lineno}:{error.colno}: {error.msg}."
        raise Refusal(Problem("Syntax error", detail)) from error
    except RecursionError:
        raise Refusal(Problem("Syntax error", f"{shown(path)}: {TOO_DEEP}")) from None


def _body(path: Path, parent: str, value: Any) -> str:
    lines = []
    for name, item in _pairs(value):
        if (count := _BLOCKS.get(parent, {}).get(name)) is not None:
            for labels, body in _labelled(item, count):
                lines.append(f"{name}{labels} {{\n{_body(path, name, body)}\n}}")
        elif parent and re.fullmatch(NAME, name):
            bare = name in _REFERENCES and parent not in ("locals", "required_providers")
            lines.append(f"{name} = {_expression(path, item, bare)}")
    return "\n".join(lines)


def _objects(value: Any) -> list[_Object]:
    if isinstance(value, _Object):
        return [value]
    return [each for each in value if isinstance(each, _Object)] if isinstance(value, list) else []


def _pairs(value: Any) -> list[tuple[str, Any]]:
    return [pair for each in _objects(value) for pair in each if pair[0] != "//"]


def _labelled(value: Any, count: int, labels: str = "") -> Iterator[tuple[str, _Object]]:
    if count == 0:
        yield from ((labels, body) for body in _objects(value))
    else:
        for label, inner in _pairs(value):
            yield from _labelled(inner, count - 1, f"{labels} {quote(label)}")


def _expression(path: Path, value: Any, bare: bool) -> str:
    if isinstance(value, _Object):
        pairs = (
            f"{_expression(path, key, bare)} = "
            + _expression(path, item, bare or key == "configuration_aliases")
            for key, item in value
        )
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(_expression(path, item, bare) for item in value) + "]"
    if isinstance(value, str):
        return value if bare and re.match(NAME, value) else _template(path, value)
    return json.dumps(value)


def _template(path: Path, text: str) -> str:
    """Quotes inside `${...}` belong to the expression, so they are not escaped."""
    parts, done = [], 0
    for found in _INTERPOLATION.finditer(text):
        if found.start() >= done and len(found[0]) == len("${"):
            try:
                end = closing(Span(path, text, 0, len(text)), found.end() - 1)
            except Refusal:  # Descriptions and defaults are plain text, where anything goes.
                return quote(text)
            parts += [escape(text[done : found.start()]), text[found.start() : end]]
            done = end
    return '"' + "".join(parts) + escape(text[done:]) + '"'
