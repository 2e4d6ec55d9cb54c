"""Stories in which every move can succeed once the faults stop."""

from dataclasses import replace
from typing import ClassVar

from devtools.simulation.account import ATTACHMENT, STALE_SECONDS
from devtools.simulation.configs import LARGEST_FLEET, Config
from devtools.simulation.operator import Resource
from devtools.simulation.stories.base import Story


class OneGroup(Story):
    steps: ClassVar = {
        "edit_and_apply": 8,
        "apply_saved_plan": 5,
        "meddle": 5,
        "replace": 1,
        "destroy": 1,
        "lose": 0.3,
    }
    length = (3, 7)

    def first_configs(self) -> list[Config]:
        return [self.editor.first("a-")]

    def destroy(self, resource: Resource) -> None:
        self.operator.plan_and_apply(resource, destroy=True)

    def lose(self, resource: Resource) -> None:
        if self.account.group(resource.name):
            self.history.event("person deletes the group")
            self.outsiders.delete(resource.name)


class Replaced(Story):
    """Replacements meet a limit or, in a lineage, an edit of the size and the attachments."""

    steps: ClassVar = {"replace": 3, "meddle": 1}
    length = (2, 3)
    is_roomy = True

    def first_configs(self) -> list[Config]:
        policy = self.random.choice(({"lineage": "workers"}, {"max_scale_in_percent": 30}))
        attached = {(ATTACHMENT, arn): True for arn in self.account.target_groups[:2]}
        config = self.editor.first("a-", **policy)
        config = replace(config, entries=config.entries | attached)
        if "lineage" not in policy:
            policy |= {"timeout": "4m", "min_ready_percent": 100}
            config = replace(config, desired=LARGEST_FLEET, policy=policy)
        return [config]

    def edit(self, resource: Resource) -> None:
        for name in ("edit desired_capacity", "edit attachments"):
            if self.random.random() < 0.7:
                resource.config = self.editor.edits[name](resource.config)
        if "lineage" not in resource.config.policy and self.random.random() < 0.5:
            resource.config = replace(resource.config, desired=resource.config.min_size)


class Lineage(Story):
    steps: ClassVar = {"edit_and_apply": 3, "apply_saved_plan": 2, "meddle": 4, "replace": 5}

    def first_configs(self) -> list[Config]:
        policy = self.drain_policy()
        if policy and self.random.random() < 0.7:
            policy["drain_on"] = ["destroy"]
        return self.editor.with_traits(self.editor.first("a-", lineage="workers", **policy))


class BlueAndGreen(Story):
    steps: ClassVar = {"edit_and_apply": 2, "apply_saved_plan": 2, "meddle": 4, "move": 7}
    is_roomy = True
    pair: tuple[str, str] | None = None

    def first_configs(self) -> list[Config]:
        blue, green = self.editor.first("blue-"), self.editor.first("green-")
        green = replace(green, min_size=0, desired=self.random.choice((0, 0, 0, 1, 1, 4)))
        return self.editor.with_traits(blue, green)

    def outdate_plan(self, resource: Resource) -> None:
        if self.random.random() < 0.4:
            self.move(resource)
            self.account.clock.advance(STALE_SECONDS + 1)
        self.meddle(resource)

    def move(self, _: Resource) -> None:
        blue, green = (each.name for each in self.resources)
        if blue and green:
            rollback = self.pair == (blue, green) and self.random.random() < 0.5
            if not any(group.is_moving for group in self.account.groups()):
                self.pair = (blue, green)  # Otherwise that of the unfinished move still holds.
            self.operator.shift(blue, green, rollback=rollback)

    def end_moves(self) -> None:
        if self.pair and any(group.is_moving for group in self.account.groups()):
            self.end_shift(*self.pair)
