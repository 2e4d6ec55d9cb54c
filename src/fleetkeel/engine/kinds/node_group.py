"""An EKS managed node group. Its sizes go through EKS, which takes one update at a time."""

import re
from collections.abc import Iterator

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.aws.eks import node_groups
from fleetkeel.aws.eks.node_groups import NodeGroup
from fleetkeel.core.model.group import Group, capacity
from fleetkeel.core.model.node_group import NodeGroupName
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.core.rules import sizing
from fleetkeel.core.rules.sizing import Sizes, SizeWrite
from fleetkeel.engine.kinds.controls import TurnedAway
from fleetkeel.engine.kinds.overwritten import RaiseKeeper

UPDATE_FAILED = "The node group update failed"
_UNUSABLE = "Node group cannot be changed"
_PAST_CHANGING = ("CREATE_FAILED", "DELETING", "DELETE_FAILED")


def group_behind(aws: Region, name: NodeGroupName) -> str | None:
    if not (found := node_groups.describe(aws, name.cluster, name.name)):
        return None
    if not found.group_names:
        detail = (
            f"{name} is {found.status}, and has no Auto Scaling group. Wait until it is ACTIVE."
        )
        raise Refusal(Problem(_UNUSABLE, detail))
    return found.group_names[0]


def was_behind(name: NodeGroupName, group: str) -> bool:
    return bool(re.fullmatch(rf"eks-{re.escape(name.name)}-[0-9a-f-]{{36}}", group))


class NodeGroupControls:
    def __init__(self, aws: Region, name: NodeGroupName) -> None:
        self._aws, self._name = aws, name
        self._update_id: str | None = None
        self._keeper: RaiseKeeper | None = None

    def obstacles(self, group: Group) -> Iterator[Problem]:
        found = self._describe()
        if not found or group.name not in found.group_names:
            detail = (
                f'"{group.name}" is tagged as the group behind {self._name}, but EKS does not know '
                "it as that. Remove its eks: tags."
            )
            yield Problem("Unknown node group", detail)
        elif found.status in _PAST_CHANGING:
            yield self._unusable(found)
        elif found.status == "DEGRADED":
            detail = f"EKS may refuse to resize {self._name}. {' '.join(found.issues)}"
            yield warning("Node group is degraded", detail)

    def change_under_way(self) -> str | None:
        found = self._require()
        if self._update_id:
            update = node_groups.read_update(self._aws, found, self._update_id)
            if self._keeper:
                self._keeper.look(has_landed=not update.is_running)
            if update.is_running:
                return f"EKS has yet to give {self._name} its new sizes."
            self._update_id = None
            if update.failure:
                raise Paused(Problem(UPDATE_FAILED, update.failure))
            found = self._require()
        return f"{self._name} is {found.status}." if found.is_busy else None

    def set_sizes(self, group: Group, sizes: SizeWrite) -> None:
        found, fresh = self._require(), self._aws.groups.read(group.name, instances=False)
        if not fresh or fresh.desired != group.desired:
            raise TurnedAway(f"Someone has just resized {self._name}.")
        live = Sizes(group.min_size, group.max_size, group.desired)
        write = sizing.write_through_eks(sizes, live, found.copy)
        # A write that names a size or a maximum of its own is meant to end a raise.
        is_minimum_only = sizes.desired_capacity is None and sizes.max_size is None
        size = max(live.desired, write.desired_capacity or 0)
        self._keeper = RaiseKeeper(self._aws, group, size) if is_minimum_only else None
        try:
            self._update_id = node_groups.resize(self._aws, found, write)
        except errors.AWS_ERRORS as error:
            if errors.code(error) == "ResourceInUseException":
                raise TurnedAway(f"Another update of {self._name} is running.") from error
            raise

    def decrements(self, group: Group, is_asked: bool) -> bool:
        """Its launches are never suspended, so only a lower size keeps AWS from replacing one."""
        return group.desired >= capacity(group.staying)

    def _describe(self) -> NodeGroup | None:
        return node_groups.describe(self._aws, self._name.cluster, self._name.name)

    def _require(self) -> NodeGroup:
        if not (found := self._describe()):
            detail = f"{self._name} was deleted during the move. Run this again."
            raise Refusal(Problem("Group has gone", detail))
        if found.status in _PAST_CHANGING:
            raise Refusal(self._unusable(found))
        return found

    def _unusable(self, found: NodeGroup) -> Problem:
        detail = f"{self._name} is {found.status}, so EKS takes no update of it."
        return Problem(_UNUSABLE, " ".join([detail, *found.issues, "Use another node group."]))
