"""Our temporary changes to nodes. Each carries its own mark, so that we undo nobody else's."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import add

from fleetkeel.core.model.cluster import Node, NodePatch
from fleetkeel.core.model.marks import (
    CORDONED,
    DRAINING,
    EXCLUDED,
    OURS,
    SCALE_DOWN_DISABLED,
    SHIELDED,
)
from fleetkeel.core.moves.actions import Actions, PatchNodes

Change = Callable[[Node], NodePatch]


def patch(nodes: Iterable[Node], *changes: Change) -> Actions:
    """One patch for each node that needs any of the changes."""
    parts = (list(filter(None, (change(node) for change in changes))) for node in nodes)
    needed = [reduce(add, each) for each in parts if each]
    return [PatchNodes(needed)] if needed else []


def cordon(node: Node) -> NodePatch:
    return NodePatch(node) if node.cordoned else NodePatch(node, {CORDONED: "true"}, cordon=True)


def exclude_from_load_balancers(node: Node) -> NodePatch:
    return NodePatch(node, labels={} if EXCLUDED in node.labels else {EXCLUDED: OURS})


def reopen(node: Node) -> NodePatch:
    labels = {EXCLUDED: None} if node.labels.get(EXCLUDED) == OURS else {}
    if CORDONED in node.annotations:
        return NodePatch(node, {CORDONED: None}, labels, cordon=False)
    return NodePatch(node, labels=labels)


def forget_baselines(node: Node) -> NodePatch:
    return NodePatch(node, {DRAINING: None} if DRAINING in node.annotations else {})


def shield(node: Node) -> NodePatch:
    if (before := node.annotations.get(SCALE_DOWN_DISABLED, "")) == "true":
        return NodePatch(node)
    return NodePatch(node, {SCALE_DOWN_DISABLED: "true", SHIELDED: before})


def unshield(node: Node) -> NodePatch:
    if SHIELDED not in node.annotations:
        return NodePatch(node)
    is_as_we_left_it = node.annotations.get(SCALE_DOWN_DISABLED) == "true"
    restored = {SCALE_DOWN_DISABLED: node.annotations[SHIELDED] or None} if is_as_we_left_it else {}
    return NodePatch(node, {SHIELDED: None, **restored})
