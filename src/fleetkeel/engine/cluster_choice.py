"""Works out which cluster a command means when it is given no --cluster."""

from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal, marks
from fleetkeel.core.model.cluster import NoSuchCluster
from fleetkeel.core.model.group import Group
from fleetkeel.core.problems import Refusal
from fleetkeel.core.rules import default_drain
from fleetkeel.engine import clusters
from fleetkeel.engine.moves import own_pod

CURRENT = ""
"""The current context, or in a pod with no kubeconfig its service account."""


class _Fit(IntEnum):
    """Of the clusters that will not do, the best is the one whose error helps most."""

    ABSENT = 0
    HAS_OTHER_NODES = 1
    OUT_OF_REACH = 2
    DENIES_ACCESS = 3
    USABLE = 4


def named_by(groups: Sequence[Group]) -> list[str]:
    """The clusters that the groups' unfinished moves have recorded, and then their tags name."""
    recorded = []
    for group in groups:
        with suppress(Refusal):
            if (entry := journal.unfinished(group)) and entry.cluster != journal.UNNAMED:
                recorded.append(entry.cluster)
    by_policy = [group.tags.get(f"{marks.PREFIX}drain") for group in groups]
    by_node_group = [clusters.EKS_PREFIX + g.node_group.cluster for g in groups if g.node_group]
    by_tag = [default_drain.cluster(group.tags) for group in groups]
    return list(dict.fromkeys(filter(None, [*recorded, *by_policy, *by_node_group, *by_tag])))


def choose(aws: Region, groups: Sequence[Group], *, to_read: bool = False) -> str:
    """The first cluster that lets us in and has the groups' nodes.

    A tag is not enough, since kOps and others use the same one for clusters that are not on EKS.
    """
    named = named_by(groups)
    if not named:
        return CURRENT
    fits: dict[str, _Fit] = {}
    for where in [CURRENT, *named] if own_pod.name() else [*named, CURRENT]:
        fits[where] = _fit(aws, where, groups, to_read)
        if fits[where] is _Fit.USABLE:
            break
    return max(fits, key=fits.__getitem__)


def _fit(aws: Region, where: str, groups: Sequence[Group], to_read: bool) -> _Fit:
    try:
        with errors.explained():
            cluster = clusters.connect(aws, where)
            if not to_read and cluster.missing_permissions(deleting=False):
                return _Fit.DENIES_ACCESS
            nodes = cluster.nodes()
    except NoSuchCluster:
        return _Fit.ABSENT
    except Refusal:
        return _Fit.OUT_OF_REACH
    running = [group for group in groups if group.ready_capacity]
    is_theirs = not running or any(group.has_any_of(nodes) for group in running)
    return _Fit.USABLE if is_theirs else _Fit.HAS_OTHER_NODES
