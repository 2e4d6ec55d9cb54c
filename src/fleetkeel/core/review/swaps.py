"""A node group that takes the place of a group of either kind, or gives way to one.

Neither destroy knows of such a successor, so only the plan's own order and sizes protect the pods.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from fleetkeel.core.review import groups
from fleetkeel.core.review.fleet import Fleet, figure
from fleetkeel.core.review.groups import PlannedGroup, falls_short, number, text
from fleetkeel.core.review.order import Answer, destroying, writing
from fleetkeel.core.review.plan import NODE_GROUP, Action, Resource
from fleetkeel.core.review.report import Finding, Kind, Size, danger
from fleetkeel.core.review.resizing import starting_size
from fleetkeel.core.rules import placement, units
from fleetkeel.core.values import only

_SHIFT_FIRST = (
    "Add the successor in one apply, run `fleetkeel shift`, and remove this one in a later apply."
)


@dataclass(frozen=True)
class Newcomer:
    resource: Resource
    size: int | None
    """The nodes that it starts with, if that is known."""
    hides_size: bool

    @classmethod
    def of_node_group(cls, resource: Resource) -> "Newcomer":
        size = number(only(resource.after["scaling_config"]).get("desired_size"))
        return cls(resource, size, "scaling_config" in resource.sensitive)

    @classmethod
    def of_group(cls, group: PlannedGroup) -> "Newcomer":
        size = starting_size(group) if units.of(group.after) == "instances" else None
        return cls(group.resource, size, group.hides_size)


def for_group(old: PlannedGroup, fleet: Fleet) -> Newcomer | None:
    """For a group that no other group succeeds. A lineage's destroy accepts only a member."""
    clusters = placement.clusters(old.tags)
    found = _new_node_groups(old.resource, clusters, fleet) if clusters else []
    if not found or old.last_policy.lineage:
        return None
    new = Newcomer.of_node_group(max(found, key=lambda each: len(each.keys & old.resource.keys)))
    is_comparable = units.of(old.now.arguments) == "instances"
    return new if is_comparable else Newcomer(new.resource, None, new.hides_size)


def for_node_group(old: Resource, fleet: Fleet) -> Newcomer | None:
    """Its replacement, or a new node group of its cluster, or else a new group of that."""
    cluster = text(old.before["cluster_name"])
    for each in fleet.plan.of_type(NODE_GROUP):
        if each.address == old.address and each.action is not Action.DESTROY:
            return Newcomer.of_node_group(each)
    if found := _new_node_groups(old, {cluster}, fleet):
        return Newcomer.of_node_group(max(found, key=lambda each: each.block == old.block))
    plain = [
        each
        for each in fleet.groups
        if each.resource.action is Action.CREATE
        and cluster in each.clusters_after
        and _share_a_region(old, each.resource)
    ]
    likest = max(plain, key=lambda each: len(each.resource.keys & old.keys), default=None)
    return Newcomer.of_group(likest) if likest else None


def _new_node_groups(old: Resource, clusters: set[str], fleet: Fleet) -> list[Resource]:
    return [
        each
        for each in fleet.plan.of_type(NODE_GROUP)
        if each.action is Action.CREATE
        and text(each.after["cluster_name"]) in {"", *clusters}
        and _share_a_region(old, each)
    ]


def _share_a_region(old: Resource, new: Resource) -> bool:
    return len({groups.region(old.before), groups.region(new.after)} - {""}) <= 1


def dangers(
    old: Resource, new: Resource, size: Size, is_hidden: bool, fleet: Fleet
) -> Iterator[Finding]:
    noun = "node group" if old.type == NODE_GROUP else "group"
    runs = f"The {noun} runs {figure(size.now or 0, is_hidden)}"
    if new.is_created and fleet.order.is_after(destroying(old), writing(new)) is not Answer.YES:
        message = "Nothing in the plan makes the destroy wait until the successor is running."
        yield danger(Kind.NOTHING_WAITS, message, _SHIFT_FIRST)
    if size.after is None:
        message = f"{runs}, and the plan does not show the successor's size in the same units."
        yield danger(Kind.SIZE_UNKNOWN, message, _SHIFT_FIRST)
    elif falls_short(size.after, size.now or 0):
        message = f"{runs}, but its successor has {figure(size.after, is_hidden)}."
        yield danger(Kind.SMALL_SUCCESSOR, message, _SHIFT_FIRST)
