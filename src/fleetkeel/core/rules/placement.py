"""Where a group runs. A lineage never reaches from one cluster into another."""

from collections.abc import Set
from dataclasses import dataclass

from fleetkeel.core.model import marks
from fleetkeel.core.model.declaration import Declaration
from fleetkeel.core.model.group import Group
from fleetkeel.core.rules import default_drain, membership, ownership
from fleetkeel.core.values import Values, is_known

_CLUSTER_PREFIXES = (default_drain.CLUSTER_TAG, "k8s.io/cluster/", marks.AUTOSCALER_PREFIX)
_CLUSTER_KEYS = ("eks:cluster-name", "KubernetesCluster")


@dataclass(frozen=True)
class Placement:
    """What is empty is not set, or not known, and so differs from nothing."""

    region: str = ""
    clusters: Set[str] = frozenset()
    drain: str | None = None
    subnets: Set[str] | None = None
    """Empty for a group that names only zones, and so is in the default VPC."""

    def difference(self, other: "Placement") -> str | None:
        """All but the VPC, which takes a call to find."""
        if self.region and other.region and self.region != other.region:
            return "region"
        if self.clusters and other.clusters and self.clusters.isdisjoint(other.clusters):
            return "cluster tags"
        return "drain" if self.drain and other.drain and self.drain != other.drain else None

    def may_be_in_another_vpc(self, other: "Placement") -> bool:
        if self.subnets is None or other.subnets is None:
            return False
        return self.subnets != other.subnets and self.subnets.isdisjoint(other.subnets)


def clusters(tags: Values) -> set[str]:
    """The Kubernetes clusters that a group's tags name."""
    named = {tags[key] for key in _CLUSTER_KEYS if tags.get(key) and isinstance(tags[key], str)}
    ends = (key.removeprefix(p) for key in tags for p in _CLUSTER_PREFIXES if key.startswith(p))
    return named | {end for end in ends if end != "enabled" and "/" not in end}


def of_group(group: Group, drain: str | None = None) -> Placement:
    """`drain` is its policy's, for a group whose state we have."""
    drain = None if drain == default_drain.cluster(group.tags) else drain  # The tags say as much.
    member = membership.read(group)
    marked = group.tags.get(marks.PREFIX + "drain") if member is None else member.drain
    subnets = frozenset(group.arguments.get("vpc_zone_identifier") or ())
    return Placement(group.arn.split(":")[3], clusters(group.tags), drain or marked, subnets)


def of_declaration(wanted: Declaration, region: str) -> Placement:
    tags = ownership.entries("tag", wanted.arguments["tag"])
    named = clusters({key: tag["value"] for key, tag in tags.items()})
    subnets = wanted.arguments["vpc_zone_identifier"] or []
    known = frozenset(subnets) if is_known(subnets) else None
    return Placement(region, named, wanted.policy.drain, known)


def is_settled(wanted: Declaration) -> bool:
    """Whether nothing that is not known until apply could put the group in another cluster."""
    return (
        is_known([wanted.arguments[n] for n in ("vpc_zone_identifier", "availability_zones")])
        and ownership.has_known_keys("tag", wanted.arguments["tag"])
        and "drain" not in wanted.policy.unknown
    )
