"""What the changes of one plan take out of a cluster, with no new nodes in its place."""

from collections.abc import Container
from dataclasses import dataclass


@dataclass(frozen=True)
class Reduction:
    instance_ids: frozenset[str]
    is_cut: bool
    """Otherwise the whole group is destroyed."""


Planned = dict[str, Reduction]
"""By group."""


def has_cut(planned: Planned, instance_ids: Container[str]) -> bool:
    """Whether the plan cuts a group of the cluster that has those instances."""
    cuts = (each for each in list(planned.values()) if each.is_cut)
    return any(each in instance_ids for cut in cuts for each in cut.instance_ids)
