"""Capacity that no move launches: an autoscaler adds it for pods that are Pending."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from fleetkeel.core.model.cluster import Node, Requirement

NODE_POOL_PREFIX = "nodepool:"


@dataclass(frozen=True)
class Supply:
    """The interface of a destination that is not a group."""

    name: str
    """As a sentence names it."""
    selector: tuple[Requirement, ...] = ()
    """Picks the nodes that are to take the pods. With none, any node that stays will do."""
    template: Node | None = None
    """What all its nodes have. With none, it launches nodes like those that stay."""
    may_meet: Callable[[Requirement], bool] | None = None
    """Whether it could launch a node whose labels meet that."""

    def owns(self, node: Node) -> bool:
        return bool(self.selector) and all(each.holds(node.labels) for each in self.selector)


@dataclass(frozen=True)
class NodePool:
    """One of Karpenter's."""

    name: str
    template: Node
    requirements: tuple[Requirement, ...] = ()
    headroom: Mapping[str, int] = field(default_factory=dict)
    """For each resource with a limit, how much more it may launch, in thousandths."""
    fault: str = ""
    """Why Karpenter would launch nothing in it for a Pending pod."""
