"""A story in which a group is emptied into a NodePool, beside a Karpenter that consolidates."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

from devtools.simulation.account import ATTACHMENT
from devtools.simulation.configs import Config
from devtools.simulation.operator import Resource
from devtools.simulation.stories.base import Story
from devtools.simulation.tenants import POOL
from fleetkeel.sandbox.cluster.karpenter import node_pool

NODE_POOL = "general"


class ToKarpenter(Story):
    steps: ClassVar = {"move": 5, "meddle": 3}
    length = (1, 3)
    _has_moved = False

    def service_kind(self) -> str:
        """Auto Scaling would not register Karpenter's nodes in an attached one."""
        return self.random.choice(("controller's target group", "controller's Local target group"))

    def first_configs(self) -> list[Config]:
        config = self.editor.first("a-")
        entries = {key: value for key, value in config.entries.items() if key[0] != ATTACHMENT}
        return self.editor.with_traits(replace(config, entries=entries))

    def set_up(self) -> None:
        super().set_up()
        cpu = self.random.choice((4, 8, 16))
        self.account.cluster.install_karpenter(node_pool(NODE_POOL, POOL), cpu=cpu, scan_seconds=3)

    def move(self, resource: Resource) -> None:
        self._move(rollback=self._has_moved and self.random.random() < 0.4)
        self._has_moved = True

    def _move(self, *, rollback: bool, calm: bool = False) -> bool:
        name = self.resources[0].name
        if rollback:
            return self.operator.shift(name, None, rollback=True, calm=calm)
        return self.operator.drain(name, NODE_POOL, calm=calm)

    def end_moves(self) -> None:
        if self.is_moving(""):
            # What a person has attached has no other targets, so a drain is rightly refused.
            is_attached = self.account.group(self.resources[0].name).names(ATTACHMENT)
            rollback = bool(is_attached) or self.random.random() < 0.4
            self.end_move(partial(self._move, rollback=rollback, calm=True))
        cluster = self.account.cluster
        left = [pod for pod in cluster.pods() if pod.workload.manifest]
        left += [
            node.name for node in cluster.nodes.values() if node.annotations and not node.group
        ]
        self.checker.require(not left, "pods", f"no move is under way, and it has left {left}")
