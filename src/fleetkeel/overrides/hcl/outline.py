"""Outlines HCL into blocks and attributes, and leaves each expression as its source text.

Other people's modules must be read whenever Terraform reads them, and no library does that:

- python-hcl2, which checks the syntax of fleetkeel.hcl, rejects non-ASCII names, and takes seconds
  for a full parse where we need a few headers.
- tree-sitter-hcl 1.2 takes line breaks for spaces, so it rejects an object in which a `(key)`
  follows a line that ends in a name. It also rejects `1e3`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.overrides.files import shown
from fleetkeel.overrides.hcl.strings import NAME, STRING, unquote

DEPTH_LIMIT = 100
TOO_DEEP = f"a value is nested over {DEPTH_LIMIT} deep. Simplify it."

_COMMENT = r"#[^\n]*|//[^\n]*|/\*[\s\S]*?\*/"
_BLANK = re.compile(rf"(?:\s+|{_COMMENT})*+")
_GAP = r"(?:[ \t]+|/\*[\s\S]*?\*/)*+"
_NAME = re.compile(rf"({NAME}){_GAP}")
_LABEL = re.compile(rf"({NAME}|{STRING}){_GAP}")
_KEY = re.compile(rf"({NAME}(?:\.{NAME})*|{STRING})\s*[=:]\s*")
_TOKENS = rf'"[^"\\\n$%]*"|{_COMMENT}|/\*|<<-?{NAME}[ \t]*\n|["{{}}\[\]()]'
_NESTED = re.compile(_TOKENS)
_OUTERMOST = re.compile(rf"{_TOKENS}|[,\n]")
_IN_STRING = re.compile(r'\\.|\$\$\{|%%\{|[$%]\{|["\n]')
_CLOSERS = {"{": "}", "[": "]", "(": ")", '"': '"', "${": "}", "%{": "}"}


@dataclass(frozen=True)
class Span:
    """A stretch of a file."""

    path: Path
    source: str = field(repr=False)
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.count("\n", 0, self.start) + 1

    @property
    def line_start(self) -> int:
        return self.source.rfind("\n", 0, self.start) + 1

    @property
    def place(self) -> str:
        if self.path.suffix == ".json":  # `source` is our translation of it
            return shown(self.path)
        return f"{shown(self.path)}:{self.line}:{self.start - self.line_start + 1}"

    def part(self, start: int, end: int) -> "Span":
        return Span(self.path, self.source, start, end)

    def problem(self, summary: str, detail: str, *, warning: bool = False) -> Problem:
        return Problem(summary, f"{self.place}: {detail}".rstrip(), warning=warning)

    def refusal(self, summary: str, detail: str) -> Refusal:
        return Refusal(self.problem(summary, detail))


@dataclass(frozen=True)
class Attribute:
    name: str
    span: Span
    value: Span

    @property
    def kind(self) -> str:
        return self.name


@dataclass(frozen=True)
class Block:
    name: str
    labels: tuple[str, ...]
    span: Span
    inside: Span

    @cached_property
    def items(self) -> list["Item"]:
        return list(_items(self.inside))

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        return {item.name: item for item in self.items if isinstance(item, Attribute)}

    def blocks(self, name: str) -> list["Block"]:
        return [item for item in self.items if isinstance(item, Block) and item.name == name]

    @property
    def kind(self) -> str:
        """The name of the blocks that this one stands for, `dynamic` or not."""
        return self.labels[0] if self.name == "dynamic" and self.labels else self.name


Item = Attribute | Block


def outline(path: Path, text: str) -> Block:
    """The file as one nameless block."""
    whole = Span(path, text, 0, len(text))
    return Block("", (), whole, whole)


def elements(value: Span) -> list[Span] | None:
    """The items of a `[...]`, or None for another kind of expression."""
    return _split(value, "[", (",",))


def entries(value: Span) -> dict[str, Span] | None:
    """The values of a `{...}` by key, or None unless it is one with plain keys."""
    parts = _split(value, "{", (",", "\n"))
    if parts is None:
        return None
    found = {}
    for part in parts:
        if not (key := _KEY.match(part.source, part.start, part.end)):
            return None
        found[unquote(key[1]) or key[1]] = part.part(key.end(), part.end)
    return found


def without_comments(value: Span) -> str:
    return re.sub(rf"({STRING})|{_COMMENT}", lambda found: found[1] or "", value.text).strip()


def closing(within: Span, opening: int) -> int:
    """The position after whatever closes the bracket or quote at `opening`."""
    text, position = within.source, opening + 1
    unclosed = [(_CLOSERS[text[opening]], opening)]
    while unclosed:
        wanted, opened = unclosed[-1]
        found = (_IN_STRING if wanted == '"' else _NESTED).search(text, position, within.end)
        if not found or found[0] == "\n":
            raise _syntax(within, opened, f"this is never closed. Add the missing {wanted}")
        token, position = found[0], found.end()
        if token == wanted:
            unclosed.pop()
        elif token in _CLOSERS:
            unclosed.append((_CLOSERS[token], found.start()))
            if len(unclosed) > DEPTH_LIMIT:
                raise _syntax(within, found.start(), TOO_DEEP)
        elif token in ("}", "]", ")"):
            line = within.part(opened, opened).line
            raise _syntax(within, found.start(), f"expected {wanted} to close line {line}.")
        else:
            position = _after(within, found)
    return position


def _items(body: Span) -> Iterator[Item]:
    text, position = body.source, _skip_blank(body, body.start)
    while position < body.end:
        if not (name := _NAME.match(text, position, body.end)):
            raise _syntax(body, position, f"expected a name, not {text[position]!r}.")
        start, position = position, name.end()
        if text.startswith("=", position):
            first = _skip_blank(body, position + 1)
            value = _expression(body, first, ("\n",))
            if not value.text or "\n" in text[position:first]:
                raise _syntax(body, position + 1, f"{name[1]} has no value. Give one after the =.")
            position = value.end
            yield Attribute(name[1], body.part(start, position), value)
        else:
            labels = []
            while label := _LABEL.match(text, position, body.end):
                labels.append(unquote(label[1]) or label[1].strip('"'))
                position = label.end()
            if not text.startswith("{", position):
                raise _syntax(body, position, f"expected = or {{ after {name[1]}.")
            opening, position = position, closing(body, position)
            inside = body.part(opening + 1, position - 1)
            yield Block(name[1], tuple(labels), body.part(start, position), inside)
        position = _skip_blank(body, position)


def _expression(within: Span, start: int, stops: tuple[str, ...]) -> Span:
    """From `start` to the first of `stops` outside brackets, less any comment at its end."""
    text, position, end = within.source, start, start
    while True:
        found = _OUTERMOST.search(text, position, within.end)
        if gap := text[position : found.start() if found else within.end].rstrip():
            end = position + len(gap)
        if not found or found[0] in stops:
            return within.part(start, end)
        if found[0] in ("}", "]", ")"):
            raise _syntax(within, found.start(), f"this {found[0]} closes nothing. Remove it.")
        position = closing(within, found.start()) if found[0] in _CLOSERS else _after(within, found)
        if found[0][0] not in "#/\n":
            end = position


def _after(within: Span, token: re.Match[str]) -> int:
    if token[0] == "/*":
        raise _syntax(within, token.start(), "this comment is never closed. Add the missing */")
    if not token[0].startswith("<<"):
        return token.end()
    marker = token[0].strip("<\n").removeprefix("-")
    if marker != marker.rstrip():
        raise _syntax(within, token.start(), f"remove the spaces after {token[0].strip()}.")
    last_line = re.compile(rf"^[^\S\n]*{re.escape(marker)}(?=[^\S\n]*$)", re.MULTILINE)
    if not (found := last_line.search(within.source, token.end(), within.end)):
        raise _syntax(within, token.start(), f"this text is never closed. End it with {marker}.")
    return found.end()


def _split(value: Span, bracket: str, separators: tuple[str, ...]) -> list[Span] | None:
    if not value.text.startswith(bracket) or closing(value, value.start) != value.end:
        return None
    inside, parts = value.part(value.start + 1, value.end - 1), []
    position = _skip_blank(inside, inside.start)
    while position < inside.end:
        parts.append(_expression(inside, position, separators))
        position = _skip_blank(inside, parts[-1].end)
        if value.source[position] == ",":
            position = _skip_blank(inside, position + 1)
    return parts


def _skip_blank(within: Span, position: int) -> int:
    found = _BLANK.match(within.source, position, within.end)
    return found.end() if found else position


def _syntax(within: Span, position: int, detail: str) -> Refusal:
    return within.part(position, position).refusal("Syntax error", detail)
