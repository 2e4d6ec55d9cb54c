"""Finds the members of a lineage that are in one cluster, and what a new one inherits."""

from collections.abc import Collection, Container, Mapping, Sequence

from fleetkeel.aws import balancers, subnets
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import marks
from fleetkeel.core.model.declaration import Declaration
from fleetkeel.core.model.group import Group, capacity
from fleetkeel.core.rules import lineage, placement, readiness
from fleetkeel.core.rules.lineage import Inheritance
from fleetkeel.core.rules.placement import Placement
from fleetkeel.core.values import is_known


class Lineage:
    """A lineage as it is seen from one place."""

    def __init__(
        self, aws: Region, name: str, here: Placement, named_zones: Collection[str] = ()
    ) -> None:
        self._aws, self.name, self._here, self._named_zones = aws, name, here, named_zones
        self._vpcs: dict[frozenset[str], str | None] = {}
        self.elsewhere: dict[str, str] = {}
        """The groups that only share its name, and what sets each apart."""

    @classmethod
    def of(cls, aws: Region, wanted: Declaration) -> "Lineage":
        here = placement.of_declaration(wanted, aws.name)
        zones = wanted.arguments["availability_zones"]
        return cls(
            aws, wanted.policy.lineage or "", here, zones if zones and is_known(zones) else ()
        )

    def members(self) -> list[Group]:
        found = lineage.members(self._aws.groups.tagged(marks.LINEAGE, self.name), self.name)
        apart = {each.name: self.difference(placement.of_group(each)) for each in found}
        self.elsewhere = {name: what for name, what in apart.items() if what}
        return [each for each in found if each.name not in self.elsewhere]

    def predecessor(
        self, found: Sequence[Group] | None = None, siblings: Container[str] = ()
    ) -> Group | None:
        """`found` are the members, if they have been read. `siblings` are from the same apply."""
        found = self.members() if found is None else found
        is_plain = len(found) <= 1 and not any(each.name in siblings for each in found)
        if is_plain or not (zones := self._zones(found)):
            return lineage.predecessor(found)
        nearby = lineage.sharing_zones(found, zones)
        others = [each for each in found if each in nearby or each.name not in siblings]
        return lineage.predecessor(lineage.possible_predecessors(others, zones))

    def _zones(self, found: Sequence[Group]) -> Collection[str]:
        """Of the new group. A member with the same subnets saves a call."""
        if not (ids := self._here.subnets):
            return self._named_zones
        same = (each.zones for each in found if placement.of_group(each).subnets == ids)
        return next(same, None) or subnets.zones(self._aws, ids)

    def difference(self, there: Placement) -> str | None:
        if (what := self._here.difference(there)) or not self._here.may_be_in_another_vpc(there):
            return what
        ours, theirs = (self._vpc(frozenset(each.subnets or ())) for each in (self._here, there))
        return "VPC" if ours and theirs and ours != theirs else None

    def _vpc(self, ids: frozenset[str]) -> str | None:
        if ids not in self._vpcs:
            self._vpcs[ids] = subnets.vpc(self._aws, ids)
        return self._vpcs[ids]


def inheritance(aws: Region, wanted: Declaration, siblings: Container[str] = ()) -> Inheritance:
    old = Lineage.of(aws, wanted).predecessor(siblings=siblings) if wanted.policy.lineage else None
    if old is None:
        return Inheritance()
    return traffic(aws, old, lineage.attachments_to_inherit(wanted, old))


def traffic(aws: Region, old: Group, offered: Mapping[str, str]) -> Inheritance:
    """Those of the attachments that exist, and how much of the old group they find healthy."""
    health = balancers.target_health(aws, offered)
    busy = {key: states for key, states in health.items() if "healthy" in states.values()}
    serving = capacity(readiness.assess(old, busy).serving) if busy else 0
    return Inheritance(
        old, balancers.existing(offered, health), serving / max(1, old.ready_capacity)
    )
