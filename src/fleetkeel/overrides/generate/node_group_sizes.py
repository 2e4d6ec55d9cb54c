"""The resource that `editable_sizes` puts beside a managed node group, in its own module."""

from fleetkeel.overrides.discover.module import Resource
from fleetkeel.overrides.formats import NODE_GROUP, NODE_GROUP_SIZE
from fleetkeel.overrides.hcl import writer
from fleetkeel.overrides.hcl.outline import Block
from fleetkeel.overrides.hcl.references import ProviderName, Traversal

SCALING = Traversal(("scaling_config",), "scaling_config")
_SIZES = ("min_size", "max_size", "desired_size")
_INDEXES = {"count": "[count.index]", "for_each": "[each.key]"}


def name_for(node_group: str) -> str:
    """Apart from the names that a user would choose."""
    return f"fleetkeel_{node_group}"


def obstacle(node_group: Resource) -> str | None:
    """Why its sizes cannot be given to a resource of ours."""
    lifecycles = (block for layer in node_group.layers for block in layer.blocks("lifecycle"))
    if any("enabled" in block.attributes for block in lifecycles):
        return "it is switched on and off by `enabled`"
    if _scaling(node_group) is None:
        return "its sizes are not in one plain scaling_config block of a .tf file"
    return None


def block(node_group: Resource, provider: ProviderName, *, creates_first: bool) -> str:
    """With the node group's own expressions, so that nobody writes a size twice."""
    scaling = _scaling(node_group)
    assert scaling is not None
    index = "".join(text for name, text in _INDEXES.items() if name in node_group.items)
    instance = f"{NODE_GROUP}.{node_group.name}{index}"
    copied = {name: node_group.value(name) for name in (*_INDEXES, "region")}
    copied |= {name: scaling.attributes[name].value for name in _SIZES}
    items: list[writer.Entry] = [("provider", str(provider))]
    items += [(name, f"{instance}.{name}") for name in ("cluster_name", "node_group_name")]
    items += [("node_group_arn", f"{instance}.arn")]
    items += [("node_group_creates_first", str(creates_first).lower())]
    items += [(name, writer.copied(value)) for name, value in copied.items() if value]
    return writer.block("resource", [NODE_GROUP_SIZE, name_for(node_group.name)], items)


def _scaling(node_group: Resource) -> Block | None:
    match node_group.items.get(SCALING.text):
        case [Block(name=SCALING.text) as only] if only.attributes.keys() >= {*_SIZES}:
            return only
    return None
