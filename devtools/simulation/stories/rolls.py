"""Stories in which one group's instances are replaced or cut in place."""

from dataclasses import replace
from typing import ClassVar

from devtools.simulation.configs import Config
from devtools.simulation.operator import Resource
from devtools.simulation.stories.base import Story


class Rolled(Story):
    """Terraform edits the template and starts no refresh. `fleetkeel roll` does the rest."""

    steps: ClassVar = {"upgrade": 6, "roll": 3, "abandon": 2, "edit_and_apply": 1, "meddle": 2}
    is_roomy = True

    def first_configs(self) -> list[Config]:
        return self.editor.with_traits(replace(self.editor.first("a-"), refreshes=False))

    def upgrade(self, resource: Resource) -> None:
        resource.config = self.editor.another_version(resource.config)
        self.operator.plan_and_apply(resource, calm=True)
        self.roll(resource)

    def roll(self, resource: Resource) -> None:
        if resource.name:
            self.operator.roll(resource.name, everything=self.random.random() < 0.2)

    def abandon(self, resource: Resource) -> None:
        if resource.name:
            self.operator.roll(resource.name, abandon=True)

    def end_moves(self) -> None:
        name = self.resources[0].name
        if (group := self.account.group(name)) and group.is_moving:
            abandon = self.random.random() < 0.4
            self.end_move(lambda: self.operator.roll(name, abandon=abandon, calm=True))


class DrainedEdits(Story):
    """With `drain`, the apply itself rolls a new template and drains a cut."""

    steps: ClassVar = {
        "upgrade": 4,
        "cut": 3,
        "edit_and_apply": 2,
        "apply_saved_plan": 1,
        "meddle": 2,
    }

    def first_configs(self) -> list[Config]:
        config = self.editor.first("a-", **self.drain_policy())
        return [replace(*self.editor.with_traits(config), refreshes=True)]

    def upgrade(self, resource: Resource) -> None:
        resource.config = self.editor.another_version(resource.config)
        self.operator.plan_and_apply(resource)

    def cut(self, resource: Resource) -> None:
        config = resource.config
        desired = max(config.min_size, 1, (config.desired or 0) - self.random.randint(1, 2))
        resource.config = replace(config, desired=desired)
        self.operator.plan_and_apply(resource)
