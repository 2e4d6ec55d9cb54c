"""The rest of the cluster, as a destination. Whichever autoscaler it has may add room."""

from collections.abc import Iterable

from fleetkeel.core.model import marks
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.supply import Supply
from fleetkeel.core.moves.group_changes import discovery_tags
from fleetkeel.core.moves.snapshot import Snapshot

SUPPLY = Supply("an autoscaler")


def can_grow(snapshot: Snapshot, other_groups: Iterable[Group]) -> bool:
    """Only nodes that are there already show what an autoscaler would launch."""
    nodes = snapshot.nodes or {}
    return any(marks.NODE_POOL in node.labels for node in nodes.values()) or any(
        discovery_tags(group) and group.desired < group.max_size and group.has_any_of(nodes)
        for group in other_groups
    )
