"""A story in which one managed node group is shifted to another."""

from devtools.simulation.configs import AMPLE_MAXIMUM, CLUSTER
from devtools.simulation.operator import Resource
from devtools.simulation.stories.base import Story


class BetweenNodeGroups(Story):
    """Terraform has no part in it. Nobody else cuts a size, so EKS must never have to drain."""

    is_gentle = True

    def first_resources(self) -> list[Resource]:
        return []

    def tell(self) -> None:
        random, sandbox = self.random, self.account.sandbox
        self.tenants.add_service(
            random.choice(("controller's target group", "controller's Local target group"))
        )
        blue = sandbox.node_group(CLUSTER, "blue", 1, AMPLE_MAXIMUM, random.choice((2, 3, 4)))
        green = sandbox.node_group(CLUSTER, "green", 0, AMPLE_MAXIMUM, random.choice((0, 0, 1)))
        self.account.clock.advance(30)
        self.tenants.deploy()
        for attempt in range(random.randint(1, 3)):
            self.operator.shift(blue, green, rollback=attempt > 0 and random.random() < 0.5)
        self.calm_down()
        if self.is_moving(""):
            self.end_shift(blue, green)
        self.settle()
        drained = self.account.cluster.record.evicted_by_eks
        self.checker.require(not drained, "pods", f"it was left to EKS to evict {drained}")
