"""What stories share: a few steps with faults, then calm, in which everything must come right."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from random import Random
from typing import ClassVar

from devtools.simulation import configs
from devtools.simulation.account import ATTACHMENT, Account
from devtools.simulation.configs import Config
from devtools.simulation.history import History
from devtools.simulation.operator import Operator, Resource
from devtools.simulation.outsiders import Outsiders
from devtools.simulation.tenants import Tenants
from fleetkeel.core.moves.time_limit import TIMED_OUT

SETTLING_SECONDS = 900
ROUTES = ("rename", "-replace", "taint")


class Story:
    steps: ClassVar[dict[str, float]]
    """The methods that it chooses from, each with its likelihood."""
    length = (2, 4)
    is_roomy = False
    is_gentle = False
    fleet_count = 1

    def __init__(self, random: Random, account: Account, history: History, over_http: bool) -> None:
        self.random, self.account, self.history = random, account, history
        self.outsiders = Outsiders(random, account, history, is_gentle=self.is_gentle)
        self.operator = Operator(random, account, history, self.outsiders, over_http)
        self.checker = self.operator.checker
        self.editor = configs.Editor(random, account, roomy=self.is_roomy or bool(account.cluster))
        self.tenants = account.cluster and Tenants(random, account, history, self.fleet_count)
        self.resources = self.first_resources()

    def first_resources(self) -> list[Resource]:
        resources = [Resource(config) for config in self.first_configs()]
        if self.tenants:
            resources[0].config = self._as_first_nodes(resources[0].config)
        return resources

    def first_configs(self) -> list[Config]:
        raise NotImplementedError

    def service_kind(self) -> str | None:
        """None leaves it to chance."""

    def drain_policy(self) -> dict:
        cluster, surge = self.account.cluster, str(self.operator.surge)
        return {"drain": cluster.name, "timeout": "8m", "surge": surge} if cluster else {}

    def _as_first_nodes(self, config: Config) -> Config:
        """Large enough for the workloads."""
        arn = self.tenants.add_service(self.service_kind())
        entries = config.entries | ({(ATTACHMENT, arn): True} if arn else {})
        return replace(config, desired=self.random.choice((2, 3, 4)), entries=entries)

    def tell(self) -> None:
        self.set_up()
        count = self.random.randint(*self.length)
        for name in self.random.choices(list(self.steps), list(self.steps.values()), k=count):
            resource = self.random.choice(self.resources)
            if resource.driver.tainted and self.random.random() < 0.4:
                self.history.event("untaint")
                resource.driver.tainted = False
            getattr(self, name)(resource)
            self.check()
        self.calm_down()
        self.end_moves()
        for resource in self.resources:
            self.converge(resource)

    def set_up(self) -> None:
        is_calm = bool(self.tenants) or len(self.resources) > 1
        for resource in self.resources:
            for trait in ("weight", "warm_pool", "protects"):
                self.history.counts[f"group with {trait}"] += bool(getattr(resource.config, trait))
            self.operator.plan_and_apply(resource, calm=is_calm or self.random.random() < 0.6)
            self.check()
        if self.tenants:
            self.account.clock.advance(10)
            self.tenants.deploy()

    def is_moving(self, fleet: str) -> bool:
        moving = (group.name for group in self.account.groups() if group.is_moving)
        return fleet in map(self.checker.runs.fleet_of, moving)

    def check(self) -> None:
        self.checker.after_step([state for each in self.resources for state in each.states])

    def edit(self, resource: Resource) -> None:
        names = [*self.editor.edits, *["edit desired_capacity"] * 4]
        for name in self.random.choices(names, k=self.random.randint(0, 4)):
            self.history.count(name)
            resource.config = self.editor.edits[name](resource.config)

    def edit_and_apply(self, resource: Resource) -> None:
        self.edit(resource)
        self.operator.plan_and_apply(resource)

    def apply_saved_plan(self, resource: Resource) -> None:
        self.edit(resource)
        if saved := self.operator.plan(resource):
            self.history.event("saved plan goes stale")
            self.outdate_plan(resource)
            self.operator.apply(resource, saved)

    def outdate_plan(self, resource: Resource) -> None:
        self.meddle(resource)

    def meddle(self, _: Resource) -> None:
        for _ in range(self.random.randint(1, 4)):
            self.outsiders.act()
        self.account.clock.advance(self.random.choice((0, 5, 30)))

    def replace(self, resource: Resource) -> None:
        self.edit(resource)
        # A provider is not told of a taint, so it can refuse only the destroy, and does for ever.
        is_protected = any(
            (each["effective_policy"] or {}).get("prevent_destroy") == "true"
            for each in resource.states
        )
        route = self.random.choice(ROUTES[:2] if is_protected else ROUTES)
        self.history.event(route)
        if route == "taint":
            resource.driver.tainted = bool(resource.name)
        elif route == "rename":
            next_letter = chr(ord(resource.config.name[0]) + 1)
            resource.config = replace(resource.config, name=f"{next_letter}-")
        if saved := self.operator.plan(resource, force_replace=route == "-replace"):
            if self.random.random() < 0.2:
                self.history.event("saved replacement goes stale")
                self.meddle(resource)
            self.operator.apply(resource, saved)

    def calm_down(self) -> None:
        self.history.note("The faults stop.")
        self.operator.troubles.stop()
        self.outsiders.stop()
        self.settle()
        if self.tenants:
            self.outsiders.take_back_cuts()
        self.outsiders.cancel_stuck_refreshes()

    def settle(self) -> None:
        self.outsiders.unprotect_surplus()
        self.account.clock.advance(SETTLING_SECONDS)
        if self.tenants:
            self.tenants.calm_down()

    def end_moves(self) -> None:
        self.end_roll_of_replaced(self.resources[0])

    def end_roll_of_replaced(self, resource: Resource) -> None:
        """No apply will end a move in a group that is to be replaced."""
        replaced = [state["id"] for state, _ in resource.driver.deposed]
        for name in [*replaced, *[resource.name] * resource.driver.tainted]:
            group = self.account.group(name)
            if group and group.mark("shift") == "" and '"destroy"' not in group.mark("journal-1"):
                self.end_move(partial(self.operator.roll, group.name, abandon=True, calm=True))

    def end_shift(self, blue: str, green: str) -> None:
        shift = partial(self.operator.shift, blue, green, calm=True)

        def roll_back() -> bool:
            if shift(rollback=True):
                return True
            if self._would_detach_local_pods(green):
                self.history.event("rollback pauses for a Local Service")
                return shift(rollback=False)
            return False

        self.end_move(roll_back if self.random.random() < 0.5 else partial(shift, rollback=False))

    def _would_detach_local_pods(self, green: str) -> bool:
        """docs/reference/messages.md: a rollback pauses for them, and names their target group."""
        account = self.account
        return any(
            service.is_attached
            and arn in self.operator.said
            and any(account.runs(each, service.local_to) for each in account.instances(green))
            for arn, service in account.services.items()
        )

    def end_move(self, attempt: Callable[[], bool]) -> None:
        has_ended = attempt()
        may_outgrow = self.account.cluster or len(self.resources) == 1
        if not has_ended and may_outgrow and "max_size" in self.operator.said:
            self.history.event("person makes room under the maximum")
            self.outsiders.raise_maxima()
            has_ended = attempt()
        self.checker.require(has_ended, "convergence", f"the move cannot end: {self.operator.said}")

    def converge(self, resource: Resource) -> None:
        operator, require = self.operator, self.checker.require
        if self.tenants:
            self.tenants.allow_a_single_zone()
        config = resource.config = configs.without_obstacles(resource.config)
        config = self._with_room_for_pods(resource)
        # A policy may rightly refuse a replacement for ever, so a new name is given up.
        name = resource.name.partition("-")[0] + "-" if resource.name else config.name
        resource.config = replace(config, name=name)
        self._apply_calmly(resource)
        if self._with_room_for_pods(resource) != resource.config:
            self._apply_calmly(resource)  # Its roll has brought the first of some smaller nodes.
        self.check()
        group = self.account.group(resource.name)
        require(group and len(resource.states) == 1, "convergence", "there is not just one group")
        self.checker.settled(resource.config, group)
        again = operator.plan(resource, calm=True)
        action = again.plan.action if again else operator.said
        require(action == "none", "convergence", f"the next plan is not empty: {action}")

    def _with_room_for_pods(self, resource: Resource) -> Config:
        """A cut that leaves none is rightly refused."""
        config = resource.config
        if not config.drains_edits:
            return config
        needed = self.account.capacity_for_pods()
        if config.desired is not None:
            return replace(config, desired=max(config.desired, needed))
        is_replaced = resource.driver.deposed
        return replace(config, min_size=max(config.min_size, needed)) if is_replaced else config

    def _apply_calmly(self, resource: Resource) -> None:
        """Limit: a handover decides the successor's size, so two kinds take a second apply.

        One that was left unfinished holds its sizes and attachments, as the plan warns. And any
        brings it to its predecessor's size, even if the configuration enforces another.
        """
        operator, config = self.operator, resource.config
        was_held = self.is_moving(resource.fleet)
        hands_over = "lineage" in config.policy and (
            resource.driver.tainted or resource.driver.deposed
        )
        is_excused = was_held or bool(hands_over and not config.shares_size)
        if len(resource.driver.deposed) > 1:
            # The oldest may be held to the limit of a successor that this apply destroys too.
            operator.plan_and_apply(resource, calm=True)
        if is_excused:
            self.history.count("limit: two applies after a handover")
        for is_last in (False, True)[not is_excused :]:
            resource.config = self._with_room_for_pods(resource)
            applied = operator.plan_and_apply(resource, calm=True)
            if not is_last and "Maximum is too small" in operator.said:
                continue  # The handover has kept the raised maximum from being applied.
            for _ in range(3):
                # A destroy obeys the short timeout that its group was last applied with.
                if not applied and resource.driver.deposed and TIMED_OUT in operator.said:
                    applied = operator.plan_and_apply(resource, calm=True)
            self.checker.require(applied, "convergence", f"the last apply failed: {operator.said}")
        self.settle()
