"""Writes a `provider "fleetkeel"` block with the settings of a `provider "aws"` one."""

from collections.abc import Iterable

from fleetkeel.overrides import hcl, layout
from fleetkeel.overrides.marks import MARK
from fleetkeel.overrides.modules import Declaration
from fleetkeel.overrides.references import FLEETKEEL
from fleetkeel.overrides.shapes import Shape

_META_ARGUMENTS = ("alias", "for_each")
# Our schema has these too. hashicorp/aws does not put default_tags on groups, so copying them
# would change the groups; the others are about services and features that we do not have.
_NEVER_COPIED = (
    "default_tags",
    "s3_us_east_1_regional_endpoint",
    "s3_use_path_style",
    "tag_policy_compliance",
    "token_bucket_rate_limiter_capacity",
)


def mirror(block: Declaration, schema: Shape) -> tuple[str, list[str]]:
    """The new block, and the names of the settings left out of it."""
    fields = {name: each for name, each in schema.fields.items() if name not in _NEVER_COPIED}
    accepted = Shape("object", fields | dict.fromkeys(_META_ARGUMENTS, Shape("dynamic")))
    items = [item for name, each in block.items.items() if name != "version" for item in each]
    left_out: list[str] = []
    settings = _accepted(items, accepted, "", left_out)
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
            body = shape.fields[item.kind].body
            kept.append(_block(item, body, f"{prefix}{item.kind}.", left_out))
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
