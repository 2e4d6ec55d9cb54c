"""Waits for the group that a destroy can hand over to."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Protocol

from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import creates
from fleetkeel.core.model.group import Group
from fleetkeel.core.moves import succession
from fleetkeel.core.moves.actions import Wait
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import lineage, readiness
from fleetkeel.engine import observe

APPEAR_SECONDS = 180
# Members that are destroyed together need a moment to say so, lest one is chosen as a successor.
SETTLE_SECONDS = 5


class Candidates(Protocol):
    def members(self) -> list[Group]: ...


@dataclass(frozen=True)
class Replacement:
    """With no lineage, the only candidate is the group at the old one's address."""

    aws: Region
    name: str

    def members(self) -> list[Group]:
        group = self.aws.groups.read(self.name)
        return [group] if group and not group.deleting else []


@dataclass
class Search:
    aws: Region
    candidates: Candidates
    adds_up: bool
    """Whether the old group's size is added to that of others that hand over to the same one."""
    applied: Container[str]
    """The groups that this apply has created or updated so far."""
    _appear_by: float = 0
    _settled_at: float = 0

    def begin(self, deadline: float) -> None:
        now = self.aws.clock.now()
        self._appear_by = min(deadline, now + APPEAR_SECONDS)
        self._settled_at = min(deadline, now + SETTLE_SECONDS) if self.adds_up else now

    def attempt(self, old: Group, target: int) -> Group | Wait:
        now, found = self.aws.clock.now(), self.candidates.members()
        # A group that failed in an earlier apply may be about to be replaced by this one.
        has_failed = any(creates.failure(each) and each.name in self.applied for each in found)
        may_appear = now < self._appear_by and not has_failed
        found = self._by_zone(old, found, may_appear=may_appear)
        choice = succession.successor(old, target, found, may_appear=may_appear)
        if isinstance(choice, succession.NotCreated):
            raise Refusal(*map(self._not_created, choice.groups))
        if isinstance(choice, Wait):
            return choice
        if now < self._settled_at:
            return Wait(succession.NO_SUCCESSOR)
        self._check_can_launch(choice)
        return choice

    def _by_zone(self, old: Group, found: list[Group], *, may_appear: bool) -> list[Group]:
        """A member in other zones takes over only if the old group's own zones get none.

        A group that is replaced at its own address is destroyed after that create has succeeded.
        So it need not wait for a successor to appear, and a create that failed is an earlier one.
        """
        if own := lineage.own_successors(old, found, counts_failed=self.adds_up):
            return own
        return lineage.sharing_zones(found, old.zones) if may_appear and self.adds_up else found

    def adding_up_in(self, new: Group, old: Group) -> list[Group]:
        """The members that may also hand over to `new`. Those of other zones have their own."""
        found = self.candidates.members()
        return (
            lineage.sharing_zones(found, new.zones)
            if lineage.sharing_zones([new], old.zones)
            else found
        )

    def _not_created(self, group: Group) -> Problem:
        detail = f"{creates.describe(group)}\n{observe.diagnose(self.aws, group)}"
        return Problem(succession.NO_SUCCESSOR, detail)

    def _check_can_launch(self, group: Group) -> None:
        """A create that was told not to wait succeeds with a group that cannot launch at all."""
        if group.launched_capacity or not group.desired:
            return
        failures = reads.failed_launches(self.aws, group.name, group.seen_at - APPEAR_SECONDS)
        if reasons := [e.reason for e in failures if not readiness.is_propagating(e.reason)]:
            detail = f'"{group.name}" has no instance, and could not launch one: {reasons[0]}'
            raise Refusal(Problem(succession.NO_SUCCESSOR, detail))
