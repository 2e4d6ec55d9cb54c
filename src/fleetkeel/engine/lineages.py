"""Finds the members of a lineage that are in one cluster, and what a new one inherits."""

from collections.abc import Mapping

from fleetkeel.aws import balancers, subnets
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import marks
from fleetkeel.core.model.declaration import Declaration
from fleetkeel.core.model.group import Group, capacity
from fleetkeel.core.rules import lineage, placement, readiness
from fleetkeel.core.rules.lineage import Inheritance
from fleetkeel.core.rules.placement import Placement


class Lineage:
    """A lineage as it is seen from one place."""

    def __init__(self, aws: Region, name: str, here: Placement) -> None:
        self._aws, self.name, self._here = aws, name, here
        self._vpcs: dict[frozenset[str], str | None] = {}
        self.elsewhere: dict[str, str] = {}
        """The groups that only share its name, and what sets each apart."""

    @classmethod
    def of(cls, aws: Region, wanted: Declaration) -> "Lineage":
        return cls(aws, wanted.policy.lineage or "", placement.of_declaration(wanted, aws.name))

    def members(self) -> list[Group]:
        found = lineage.members(self._aws.groups.tagged(marks.LINEAGE, self.name), self.name)
        apart = {each.name: self.difference(placement.of_group(each)) for each in found}
        self.elsewhere = {name: what for name, what in apart.items() if what}
        return [each for each in found if each.name not in self.elsewhere]

    def predecessor(self) -> Group | None:
        return lineage.predecessor(self.members())

    def difference(self, there: Placement) -> str | None:
        if (what := self._here.difference(there)) or not self._here.may_be_in_another_vpc(there):
            return what
        ours, theirs = (self._vpc(frozenset(each.subnets or ())) for each in (self._here, there))
        return "VPC" if ours and theirs and ours != theirs else None

    def _vpc(self, ids: frozenset[str]) -> str | None:
        if ids not in self._vpcs:
            self._vpcs[ids] = subnets.vpc(self._aws, ids)
        return self._vpcs[ids]


def inheritance(aws: Region, wanted: Declaration) -> Inheritance:
    old = Lineage.of(aws, wanted).predecessor() if wanted.policy.lineage else None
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
