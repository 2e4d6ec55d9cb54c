"""Our temporary changes to nodes. Each carries its own mark, so that we undo nobody else's."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import add

from fleetkeel.core.model.cluster import Node, NodePatch
from fleetkeel.core.model.marks import (
    CORDONED,
    DO_NOT_DISRUPT,
    DRAINING,
    EXCLUDED,
    GOING,
    NODE_POOL,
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


def shun(node: Node) -> NodePatch:
    return NodePatch(node, labels={} if GOING in node.labels else {GOING: OURS})


def reopen(node: Node) -> NodePatch:
    labels = {key: None for key in (EXCLUDED, GOING) if node.labels.get(key) == OURS}
    if CORDONED in node.annotations:
        return NodePatch(node, {CORDONED: None}, labels, cordon=False)
    return NodePatch(node, labels=labels)


def forget_baselines(node: Node) -> NodePatch:
    return NodePatch(node, {DRAINING: None} if DRAINING in node.annotations else {})


def _shield_of(node: Node) -> str:
    """The annotation that the node's own autoscaler obeys."""
    return DO_NOT_DISRUPT if NODE_POOL in node.labels else SCALE_DOWN_DISABLED


def shield(node: Node) -> NodePatch:
    if (before := node.annotations.get(_shield_of(node), "")) == "true":
        return NodePatch(node)
    return NodePatch(node, {_shield_of(node): "true", SHIELDED: before})


def unshield(node: Node) -> NodePatch:
    if SHIELDED not in node.annotations:
        return NodePatch(node)
    is_as_we_left_it = node.annotations.get(_shield_of(node)) == "true"
    restored = {_shield_of(node): node.annotations[SHIELDED] or None} if is_as_we_left_it else {}
    return NodePatch(node, {SHIELDED: None, **restored})
