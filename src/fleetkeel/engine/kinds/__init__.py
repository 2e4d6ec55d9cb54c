"""The calls that differ between the kinds of group."""

from collections.abc import Iterable

from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.node_group import NodeGroupName
from fleetkeel.engine.kinds import node_group
from fleetkeel.engine.kinds.auto_scaling_group import GroupControls
from fleetkeel.engine.kinds.controls import Controls
from fleetkeel.engine.kinds.node_group import NodeGroupControls


def controls(aws: Region, group: Group) -> Controls:
    if name := group.node_group:
        return NodeGroupControls(aws, name)
    return GroupControls(aws)


def group_name(aws: Region, written: str) -> str:
    """The Auto Scaling group that a user means. An unknown node group keeps its written name."""
    name = NodeGroupName.parse(written)
    return (name and node_group.group_behind(aws, name)) or written


def as_recorded(written: str, recorded: Iterable[str]) -> str:
    """For a node group that has been deleted: its group's name, if a journal still has that."""
    name = NodeGroupName.parse(written)
    return next((each for each in recorded if name and node_group.was_behind(name, each)), written)
