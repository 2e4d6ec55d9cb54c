"""The commands that `status` tells its reader to run. Each can be pasted as it is."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from fleetkeel.core.wording import command_line
from fleetkeel.engine import cluster_choice
from fleetkeel.engine.status.groups import Status
from fleetkeel.engine.status.moves import MoveStatus


@dataclass(frozen=True)
class Commands:
    """They repeat the options that `status` was given, so that they find the same groups."""

    region: str
    is_region_given: bool
    cluster: str | None

    def finish(self, move: MoveStatus) -> str:
        return move.finish_command(self._flags(move.blue.entry.has_cluster))

    def undo(self, move: MoveStatus) -> str | None:
        return move.undo_command(self._flags(move.blue.entry.has_cluster))

    def finish_all(self, moves: Sequence[MoveStatus]) -> str:
        labels = dict.fromkeys(move.blue.group.label for move in moves)
        has_cluster = all(move.blue.entry.has_cluster for move in moves)
        return command_line("resume", *labels, flags=self._flags(has_cluster))

    def next_for(self, status: Status) -> str | None:
        if status.move:
            return None if status.move.is_running else self.finish(status.move)
        return next(iter(self.replacing([status])), None)

    def replacing(self, statuses: Sequence[Status]) -> list[str]:
        """For the out-of-date instances: one roll for each cluster, or what does a roll's job."""
        rolls: dict[str, list[str]] = {}
        others = []
        for group in (each.group for each in statuses if each.needs_a_roll):
            if group.node_group:
                names = ("--cluster-name", group.node_group.cluster)
                names_too = ("--nodegroup-name", group.node_group.name)
                others.append(self._aws("eks", "update-nodegroup-version", *names, *names_too))
            elif group.hosts_ecs:
                name = ("--auto-scaling-group-name", group.name)
                others.append(self._aws("autoscaling", "start-instance-refresh", *name))
            elif not group.operator:
                cluster = self.cluster or next(iter(cluster_choice.named_by([group])), "")
                rolls.setdefault(cluster, []).append(group.name)
        flags = self._flags(has_cluster=True)
        return [*(command_line("roll", *names, flags=flags) for names in rolls.values()), *others]

    def _flags(self, has_cluster: bool) -> str:
        region = ["--region", self.region] * self.is_region_given
        cluster = ["--cluster", self.cluster] if self.cluster and has_cluster else []
        return shlex.join([*region, *cluster])

    def _aws(self, *words: str) -> str:
        return shlex.join(["aws", *words, "--region", self.region])
