"""Checks the expressions in fleetkeel.hcl and finds their references, with python-hcl2."""

import re
from functools import cache

import hcl2
from lark import Token, Tree, UnexpectedInput

from fleetkeel.overrides.hcl.outline import Span
from fleetkeel.overrides.hcl.strings import unquote

# python-hcl2 rejects these, although they are valid. They are replaced before parsing by letters of
# the same length, so that positions stay right.
_UNKNOWN_TO_THE_GRAMMAR = re.compile(r"[^\x00-\x7f]|\$\$\{|%%\{")
_SELECTOR = re.compile(r"(\.[^\s.\[\](){},\"*/+=!<>?:&|%]+)?")


def check_syntax(file: Span) -> None:
    # Lark's own scan_values recurses, and a long chain of operators makes a deep tree.
    leaves = (child for tree in _parse(file).iter_subtrees() for child in tree.children)
    for part in (x for x in leaves if isinstance(x, Token) and x.type == "STRING_CHARS"):
        for found in re.finditer(r"\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", part):
            if unquote(f'"{found[0]}"') is None:
                position = (part.start_pos or 0) + found.start()
                detail = f"{found[0]} is not an escape sequence. Write \\\\ for a backslash."
                raise file.part(position, position).refusal("Syntax error", detail)


@cache
def referenced(item: Span) -> list[str]:
    """The first two steps of each reference in an argument or block, such as `var.name`."""
    tree = _parse(item)
    bound = {
        _name(item, child)
        for loop in tree.find_pred(lambda node: node.data in ("for_intro", "template_for_start"))
        for child in loop.children
        if _is_identifier(child)
    }
    keys = {id(key.children[0]) for key in tree.find_data("object_elem_key")}
    found = []
    for term in tree.find_data("expr_term"):
        first = term.children[0]
        if _is_identifier(first) and id(term) not in keys and _name(item, first) not in bound:
            selector = _SELECTOR.match(item.text, term.meta.end_pos)
            found.append(_name(item, first) + (selector[0] if selector else ""))
    return found


def _parse(span: Span) -> Tree[Token]:
    text = _UNKNOWN_TO_THE_GRAMMAR.sub(lambda found: "x" * len(found[0]), span.text)
    try:
        return hcl2.parses_to_tree(text)
    except UnexpectedInput as error:
        position = span.start + min(max(error.pos_in_stream or 0, 0), len(text))
        word = span.source[position : position + 20].partition("\n")[0].strip()
        detail = f"did not expect `{word}` here." if word else "the line ends too soon."
        raise span.part(position, position).refusal("Syntax error", detail) from None


def _is_identifier(node: object) -> bool:
    return isinstance(node, Tree) and node.data == "identifier"


def _name(item: Span, identifier: Token | Tree[Token]) -> str:
    assert isinstance(identifier, Tree)
    return item.text[identifier.meta.start_pos : identifier.meta.end_pos]
