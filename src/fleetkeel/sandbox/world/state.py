"""What every simulated service of one sandbox shares."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from fleetkeel.sandbox.world.clocks import Clock
from fleetkeel.sandbox.world.events import Feed, InstanceEvent, TargetEvent
from fleetkeel.sandbox.world.faults import Faults
from fleetkeel.sandbox.world.moto_services import Moto
from fleetkeel.sandbox.world.switches import Switches
from fleetkeel.sandbox.world.timeline import Timeline


@dataclass(frozen=True)
class Timing:
    """How long things take, in seconds of the sandbox's clock."""

    boot: tuple[float, float]
    shutdown: float
    health_check: float
    """From registration with a load balancer to the first verdict."""
    drain: float
    """Deregistration from a load balancer."""
    delete: float
    """From a deleted group's last instance to its disappearance."""
    update: float
    """An update of an EKS node group."""
    reaction: float = 0
    """From a difference between desired and actual capacity to the launch or termination."""


class World:
    def __init__(self, clock: Clock, timing: Timing, seed: int, group_quota: int) -> None:
        self.timeline = Timeline(clock)
        self.timing = timing
        self.group_quota = group_quota
        self.faults = Faults(self.timeline)
        self.switches = Switches()
        self.moto = Moto(seed)
        self.random = random.Random(seed)
        self.instance_events = Feed[InstanceEvent](self.timeline)
        self.target_events = Feed[TargetEvent](self.timeline)
        self.drain_node: Callable[[str], bool] = lambda instance_id: True
        """EKS's way into the cluster. With no cluster, every node is empty."""

    def uuid(self) -> str:
        digits = f"{self.random.getrandbits(128):032x}"
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"

    def instance_id(self) -> str:
        return f"i-0{self.random.getrandbits(64):016x}"
