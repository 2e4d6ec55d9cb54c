"""A plain Auto Scaling group, whose sizes change at once."""

from collections.abc import Iterable
from dataclasses import dataclass

from fleetkeel.aws.autoscaling import writes
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.group import Group
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules.sizing import SizeWrite


@dataclass(frozen=True)
class GroupControls:
    aws: Region

    def obstacles(self, group: Group) -> Iterable[Problem]:
        return ()

    def change_under_way(self) -> str | None:
        return None

    def set_sizes(self, group: Group, sizes: SizeWrite) -> None:
        writes.set_sizes(self.aws, group.name, sizes)

    def decrements(self, group: Group, is_asked: bool) -> bool:
        return is_asked
