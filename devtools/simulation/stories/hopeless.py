"""Stories in which the move cannot succeed. It must say why, do no harm, and be undone."""

import re
from dataclasses import replace

from devtools.simulation.checks.base import allowance
from devtools.simulation.configs import Config
from devtools.simulation.defects import BREAKS_PODS, CAUSES, STRANDS_PODS, Defect
from devtools.simulation.stories.base import Story
from devtools.simulation.tenants import STAY
from fleetkeel.core.moves.time_limit import TIMED_OUT

# Longer than any pod takes to start or any target to turn healthy.
_RECOVERY_SECONDS = 60


class Hopeless(Story):
    is_gentle = True

    def __init__(self, random, *arguments) -> None:
        self._kind = random.choice(list(CAUSES))
        super().__init__(random, *arguments)

    def attempt(self, *, calm: bool) -> bool:
        raise NotImplementedError

    def roll_back(self) -> bool:
        raise NotImplementedError

    def service_kind(self) -> str | None:
        is_needed = self._kind == "nodes that are never registered"
        return "controller's target group" if is_needed else None

    def plain(self, name: str, **policy: object) -> Config:
        """Without the settings that would stop a move for another reason."""
        config = self.editor.first(name, **policy)
        return replace(config, policy={"min_ready_percent": 100, **policy}, ignored_by_terraform=())

    def tell(self) -> None:
        self.set_up()
        defect = Defect(self._kind, self.account, self.tenants, self.random.choice(STAY))
        self.history.event(f"hopeless: {defect.kind}")
        self.tenants.calm_down()
        defect.plant()
        if self.random.random() < 0.5:
            self._require(not self.attempt(calm=False), "it succeeded")
        self.operator.troubles.stop()
        for _ in range(3):  # The stories' timeouts are short, and may end some other wait.
            self._require(not self.attempt(calm=True), "it succeeded")
            said = self.operator.said
            if TIMED_OUT not in said or re.search(CAUSES[defect.kind], said):
                break
        self._require(re.search(CAUSES[defect.kind], said), f"it did not name the cause: {said}")
        self._require_running("it stopped")
        defect.allow_a_rollback()
        if self._kind in BREAKS_PODS and self.account.cluster.record.displaced["web"]:
            self._require(not self.roll_back(), "its rollback succeeded with pods down")
            self._require_running("its rollback stopped")
            self.history.event("owner repairs a workload before a rollback can end")
            defect.cure()
        self._require(self.roll_back(), f"it cannot be rolled back: {self.operator.said}")
        self._require_running("the rollback")
        self.history.note("The defect is cured.")
        defect.cure()
        self.calm_down()
        for resource in self.resources:
            self.converge(resource)

    def _require(self, holds: object, fault: str) -> None:
        self.checker.require(holds, "hopeless", f"with {self._kind}, {fault}")

    def _require_running(self, occasion: str) -> None:
        self.account.clock.advance(_RECOVERY_SECONDS)
        cluster = self.account.cluster
        for name, workload in cluster.workloads.items():
            budget = cluster.budgets.get(name)
            may_lose = (
                workload.replicas - budget.status().desired
                if budget
                else allowance(workload.replicas)
            )
            down = len(cluster.record.displaced[name])
            holds = down <= (may_lose if self._kind in STRANDS_PODS else 0)
            self._require(holds, f"{down} of {name} are still down after {occasion}")


class HopelessShift(Hopeless):
    def first_configs(self) -> list[Config]:
        green = replace(self.plain("green-"), min_size=0, desired=0)
        return self.editor.with_traits(self.plain("blue-"), green)

    def attempt(self, *, calm: bool, rollback: bool = False) -> bool:
        blue, green = (each.name for each in self.resources)
        return self.operator.shift(blue, green, rollback=rollback, calm=calm)

    def roll_back(self) -> bool:
        return self.attempt(calm=True, rollback=True)


class HopelessHandover(Hopeless):
    def first_configs(self) -> list[Config]:
        policy = self.drain_policy() | {"lineage": "workers", "timeout": "3m"}
        return self.editor.with_traits(self.plain("a-", **policy))

    def set_up(self) -> None:
        super().set_up()
        (resource,) = self.resources
        self._predecessor = resource.name
        resource.config = replace(resource.config, name="b-")

    def attempt(self, *, calm: bool) -> bool:
        return self.operator.plan_and_apply(self.resources[0], calm=calm)

    def roll_back(self) -> bool:
        return self.operator.shift(self._predecessor, None, rollback=True, calm=True)


class HopelessRoll(Hopeless):
    """By the command, or by an apply. It is abandoned, or rolled to the old version."""

    def first_configs(self) -> list[Config]:
        self._by_apply = self.random.random() < 0.4
        policy = self.drain_policy() | {"timeout": "3m"} if self._by_apply else {}
        (config,) = self.editor.with_traits(self.plain("a-", **policy))
        # Four may run, and an instance weighs up to three.
        return [replace(config, refreshes=self._by_apply, max_size=max(config.max_size, 7))]

    def set_up(self) -> None:
        super().set_up()
        self._first = self.resources[0].config
        self._edit(self.editor.another_version(self._first))

    def _edit(self, config: Config) -> None:
        self.resources[0].config = config
        if not self._by_apply:
            self.operator.plan_and_apply(self.resources[0], calm=True)

    def attempt(self, *, calm: bool) -> bool:
        if self._by_apply:
            return self.operator.plan_and_apply(self.resources[0], calm=calm)
        return self.operator.roll(self.resources[0].name, calm=calm)

    def roll_back(self) -> bool:
        if self._kind.startswith(("nodes", "tainted")) and self.random.random() < 0.6:
            self._edit(self._first)
            return self.attempt(calm=True)
        return self.operator.roll(self.resources[0].name, abandon=True, calm=True)
