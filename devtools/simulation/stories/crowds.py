"""Stories in which two or three fleets move in one cluster, and share its pods and targets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

from devtools.simulation.account import ATTACHMENT
from devtools.simulation.configs import Config
from devtools.simulation.operator import Resource
from devtools.simulation.stories.base import Story

FLEETS = ("east", "west", "north")
WAYS = ("roll", "shift", "apply", "handover")
ORDERS = {"side by side": None, "two at a time": 2, "one at a time": 1}
KINDS = (
    *(f"groups rolled {order}" for order in ORDERS),
    *(f"{way} beside another move" for way in WAYS),
    "pod of an undisturbed roll of several groups",
    "two moves have pods of one workload down",
)
_HEAD_STARTS = (0, 0, 0, 3, 20)


class Crowd(Story):
    length = (1, 3)

    def __init__(self, random, *arguments) -> None:
        self.fleet_count = random.choice((2, 2, 3))
        self.fleets = FLEETS[: self.fleet_count]
        super().__init__(random, *arguments)

    def configs_of(self, fleet: str) -> list[Config]:
        """The first is the group that has the fleet's nodes at the start."""
        raise NotImplementedError

    def first_resources(self) -> list[Resource]:
        shared = filter(None, (self.tenants.add_service(), self.account.target_groups[0]))
        attached = {(ATTACHMENT, arn): True for arn in shared}
        first, later = [], []
        for fleet in self.fleets:
            configs = [replace(c, entries=c.entries | attached) for c in self.configs_of(fleet)]
            first.append(
                Resource(replace(configs[0], desired=self.random.choice((2, 2, 3))), fleet)
            )
            later += [Resource(config, fleet) for config in configs[1:]]
        return [*first, *later]

    def rolled_by_hand(self, fleet: str) -> list[Config]:
        return self.editor.with_traits(replace(self.editor.first(f"{fleet}-"), refreshes=False))

    def edit_template(self, resource: Resource) -> None:
        resource.config = self.editor.another_version(resource.config)
        self.operator.plan_and_apply(resource, calm=True)

    def end_roll(self, *names: str) -> None:
        abandon = self.random.random() < 0.4
        self.end_move(partial(self.operator.roll, *names, abandon=abandon, calm=True))


class RolledTogether(Crowd):
    """One `fleetkeel roll` is given all the groups."""

    steps: ClassVar = {"upgrade": 5, "roll": 2, "abandon": 1, "meddle": 2}

    def configs_of(self, fleet: str) -> list[Config]:
        return self.rolled_by_hand(fleet)

    def set_up(self) -> None:
        super().set_up()
        self._names = [each.name for each in self.resources]
        if self.random.random() < 0.3:
            self.length = (0, 1)
            self._upgrade(calm=True, is_undisturbed=True)

    def upgrade(self, _: Resource) -> None:
        self._upgrade()

    def roll(self, _: Resource) -> None:
        self._roll(everything=self.random.random() < 0.2)

    def abandon(self, _: Resource) -> None:
        self.operator.roll(*self._names, abandon=True)

    def _upgrade(self, **options) -> None:
        for resource in self.resources:
            self.edit_template(resource)
        self._roll(**options)

    def _roll(self, **options) -> None:
        (order,) = self.random.choices(list(ORDERS), (4, 2, 2))
        self.history.event(f"groups rolled {order}")
        self.operator.roll(*self._names, parallel=ORDERS[order], **options)

    def end_moves(self) -> None:
        if any(map(self.is_moving, self.fleets)):
            self.end_roll(*self._names)


class MovedAtOnce(Crowd):
    """Each fleet is moved in a way of its own, by a process that knows nothing of the others."""

    steps: ClassVar = {"move_at_once": 4, "meddle": 1}

    def __init__(self, random, *arguments) -> None:
        self._ways = {fleet: random.choice(WAYS) for fleet in FLEETS}
        self._shifted: set[str] = set()
        super().__init__(random, *arguments)

    def configs_of(self, fleet: str) -> list[Config]:
        editor, name = self.editor, f"{fleet}-"
        match self._ways[fleet]:
            case "shift":
                green = replace(editor.first(f"{fleet}green-"), min_size=0, desired=0)
                return editor.with_traits(editor.first(name), green)
            case "apply":
                config = editor.first(name, **self.drain_policy())
                return editor.with_traits(replace(config, refreshes=True))
            case "handover":
                policy = self.drain_policy() | {"lineage": fleet, "drain_on": ["destroy"]}
                return editor.with_traits(replace(editor.first(name, **policy), refreshes=False))
        return self.rolled_by_hand(fleet)

    def move_at_once(self, _: Resource) -> None:
        jobs = [self._prepare(fleet) for fleet in self.fleets]
        self.account.clock.together([partial(self._start_soon, job) for job in jobs])

    def _start_soon(self, job: Callable[[], object]) -> None:
        self.account.clock.sleep(self.random.choice(_HEAD_STARTS))
        job()

    def _prepare(self, fleet: str) -> Callable[[], object]:
        """Makes the edit that calls for a move, unless one is left to resume or to undo."""
        resource, *others = self._resources_of(fleet)
        way, operator, chance = self._ways[fleet], self.operator, self.random.random()
        is_resumed = self.is_moving(fleet)
        self.history.count(f"{way} beside another move")
        if way == "shift":
            rollback = fleet in self._shifted and chance < (0.4 if is_resumed else 0.9)
            self._shifted.add(fleet)
            return partial(operator.shift, resource.name, others[0].name, rollback=rollback)
        if way == "roll":
            if not is_resumed:
                self.edit_template(resource)
            return partial(operator.roll, resource.name, abandon=is_resumed and chance < 0.3)
        if way == "apply" and not is_resumed:
            config = resource.config
            cut = replace(config, desired=max(config.min_size, 1, config.desired - 1))
            resource.config = cut if chance < 0.5 else self.editor.another_version(config)
        replaces = way == "handover" and not resource.driver.deposed
        return partial(operator.plan_and_apply, resource, force_replace=replaces)

    def _resources_of(self, fleet: str) -> list[Resource]:
        return [each for each in self.resources if each.fleet == fleet]

    def end_moves(self) -> None:
        for fleet in filter(self.is_moving, self.fleets):
            names = [each.name for each in self._resources_of(fleet)]
            if self._ways[fleet] == "shift":
                self.end_shift(*names)
            elif self._ways[fleet] == "roll":
                self.end_roll(*names)
