"""Puts back a raise of the autoscaler's that an update of a node group has landed on."""

from fleetkeel.aws.autoscaling import writes
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.group import Group
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.problems import Problem
from fleetkeel.core.wording import listed


class RaiseKeeper:
    """For one update that names a desired size. AWS takes some seconds to act on a lower one."""

    def __init__(self, aws: Region, group: Group, sent: int) -> None:
        self._aws, self._name, self._sent = aws, group.name, sent
        self._raised: Group | None = None
        """The group as it was last seen above the size that was sent."""

    def look(self, *, has_landed: bool) -> None:
        if not (group := self._aws.groups.read(self._name)):
            return
        is_overwritten = group.desired <= self._sent
        if not is_overwritten:
            self._raised = group
        # A read may not show yet that the update has landed, and this is the last one.
        if self._raised and (is_overwritten or has_landed):
            writes.set_desired(self._aws, self._name, self._raised.desired)
            raised, self._raised = self._raised, None
            _check_no_node_was_chosen(raised, group)


def _check_no_node_was_chosen(before: Group, after: Group) -> None:
    staying = {each.id for each in after.staying}
    if chosen := [each.id for each in before.instances if each.is_ready and each.id not in staying]:
        detail = (
            f"Someone raised {after.label} to {before.desired} while an update of ours was under "
            f"way, and the update undid that. The size is back, but AWS is ending "
            f"{listed(chosen)}, which only EKS drains. Check the workloads, and run this again."
        )
        raise Paused(Problem("AWS has chosen nodes to end", detail))
