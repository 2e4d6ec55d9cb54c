"""Writes a `provider "fleetkeel"` block with the settings of a `provider "aws"` one."""

from collections.abc import Iterable

from fleetkeel.overrides import hcl, layout
from fleetkeel.overrides.marks import MARK
from fleetkeel.overrides.modules import Declaration
from fleetkeel.overrides.references import FLEETKEEL
from fleetkeel.overrides.shapes import Shape

_META_ARGUMENTS = ("alias", "for_each")


def mirror(block: Declaration, accepted: Shape) -> tuple[str, list[str]]:
    """The new block, and the names of the settings left out of it."""
    items = [item for each in block.items.values() for item in each]
    meta = [
        each for each in items if isinstance(each, hcl.Attribute) and each.name in _META_ARGUMENTS
    ]
    # hashicorp/aws does not put default_tags on groups, so copying them would change the groups.
    left_out = ["default_tags"] if "default_tags" in block.items else []
    rest = [
        each for each in items if each.kind not in (*_META_ARGUMENTS, "default_tags", "version")
    ]
    settings = [*map(_copy, meta), *_accepted(rest, accepted, "", left_out)]
    return layout.block("provider", [FLEETKEEL], settings, MARK), left_out


def _accepted(
    items: Iterable[hcl.Attribute | hcl.Block], shape: Shape, prefix: str, left_out: list[str]
) -> list[layout.Item]:
    kept: list[layout.Item] = []
    for item in items:
        if item.kind not in shape.fields:
            left_out.append(prefix + item.kind)
        elif isinstance(item, hcl.Attribute):
            kept.append(_copy(item))
        else:
            kept.append(
                _block(item, shape.fields[item.kind].body, f"{prefix}{item.kind}.", left_out)
            )
    return kept


def _block(block: hcl.Block, shape: Shape, prefix: str, left_out: list[str]) -> str:
    if block.name == "dynamic":
        contents = [_block(each, shape, prefix, left_out) for each in block.blocks("content")]
        items = [*map(_copy, block.attributes.values()), *contents]
    else:
        items = _accepted(block.items, shape, prefix, left_out)
    return layout.block(block.name, block.labels, items)


def _copy(attribute: hcl.Attribute) -> layout.Item:
    return attribute.name, layout.copied(attribute.value)
