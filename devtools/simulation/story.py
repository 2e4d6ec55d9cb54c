"""One seed: a few steps with faults, then calm, in which everything must come right."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random

from devtools.simulation import configs, wire
from devtools.simulation.account import Account
from devtools.simulation.checks.base import Violation
from devtools.simulation.checks.checker import Failed
from devtools.simulation.history import History
from devtools.simulation.operator import Operator, Resource
from devtools.simulation.troubles import STALE_SECONDS

# One seed in this many pays for botocore's validation, signing and XML.
OVER_HTTP_EVERY = 25
_SETTLING_SECONDS = 900
_STEPS = {
    "one group": {"edit": 8, "saved plan": 5, "meddle": 5, "replace": 1, "destroy": 1, "lose": 0.3},
    "lineage": {"edit": 3, "saved plan": 2, "meddle": 4, "replace": 5},
    "blue and green": {"edit": 2, "saved plan": 2, "meddle": 4, "move": 7},
}
_CONSEQUENCES = (
    *(f"apply: {action}" for action in ("create", "update", "replace", "destroy", "none")),
    *(
        f"{kind} {result}"
        for kind in ("plan", "apply", "shift", "rollback")
        for result in ("succeeded", "failed", "killed")
    ),
    *(f"{kind} takes instances" for kind in ("shift", "rollback", "lineage")),
    *(f"{kind} of an unfinished move" for kind in ("shift", "rollback")),
    *(f"autoscaler writes {when} runs" for when in ("between", "during")),
    *(f"killed create {fate}" for fate in ("imported", "deleted")),
    "apply cuts capacity",
    "apply starts a refresh",
    "attachments inherited",
    "launch with hooks",
    "person deletes the group",
    "retries exhausted",
    "saved plan goes stale",
    "short pages",
    "untaint",
)


@dataclass(frozen=True)
class Result:
    seed: int
    violation: Violation | None
    history: list[str]
    counts: Counter[str]


def run(seed: int, *, over_http: bool | None = None) -> Result:
    account = Account(seed)
    history = History(account.clock)
    over_http = seed % OVER_HTTP_EVERY == 0 if over_http is None else over_http
    with wire.seeded(seed, account.clock):
        story = Story(Random(seed), account, history, over_http)
        with suppress(Failed):
            story.tell()
    history.counts.update(dict.fromkeys(story.repertoire, 0))
    history.counts["calls"] = len(account.sandbox.reads()) + len(account.sandbox.writes())
    history.note(f"{history.counts['calls']} calls")
    return Result(seed, next(iter(story.violations), None), history.lines, history.counts)


class Story:
    def __init__(self, random: Random, account: Account, history: History, over_http: bool) -> None:
        self._random, self._account, self._history = random, account, history
        self._operator = Operator(random, account, history, over_http)
        self._checker = self._operator.checker
        self.violations = self._checker.violations
        (self._kind,) = random.choices(list(_STEPS), (2, 1, 1))
        self._is_pair = self._kind == "blue and green"
        self._editor = editor = configs.Editor(random, account, roomy=self._is_pair)
        if self._is_pair:
            blue, green = editor.first("blue-"), editor.first("green-")
            green = replace(green, min_size=0, desired=random.choice((0, 0, 1)))
            self._resources = [Resource(blue), Resource(green)]
        else:
            policy = {"lineage": "workers"} if self._kind == "lineage" else {}
            self._resources = [Resource(editor.first("a-", **policy))]
        self._pair: tuple[str, str] | None = None
        self._steps = {
            "edit": self._edit_and_apply,
            "saved plan": self._apply_saved_plan,
            "meddle": self._meddle,
            "replace": self._replace,
            "destroy": lambda resource: self._operator.plan_and_apply(resource, destroy=True),
            "lose": self._lose,
            "move": self._move,
        }

    @property
    def repertoire(self) -> list[str]:
        """Everything that must happen in some seed, if the seeds are to mean anything."""
        operator = self._operator
        stories = (f"story: {kind}" for kind in _STEPS)
        chosen = (*self._editor.edits, *operator.outsiders.acts, *operator.troubles.kinds)
        return [*stories, *chosen, *_CONSEQUENCES]

    def tell(self) -> None:
        random, weights = self._random, _STEPS[self._kind]
        self._history.event(f"story: {self._kind}")
        for resource in self._resources:
            self._operator.plan_and_apply(resource, calm=self._is_pair or random.random() < 0.6)
            self._check()
        count = random.randint(3, 7) if self._kind == "one group" else random.randint(2, 4)
        for name in random.choices(list(weights), list(weights.values()), k=count):
            resource = random.choice(self._resources)
            if resource.driver.tainted and random.random() < 0.4:
                self._untaint(resource)
            self._steps[name](resource)
            self._check()
        self._calm()

    def _check(self) -> None:
        self._checker.after_step([state for each in self._resources for state in each.states])

    def _untaint(self, resource: Resource) -> None:
        self._history.event("untaint")
        resource.driver.tainted = False

    def _edit(self, resource: Resource) -> None:
        names = [*self._editor.edits, *["edit desired_capacity"] * 4]
        for name in self._random.choices(names, k=self._random.randint(0, 4)):
            self._history.count(name)
            resource.config = self._editor.edits[name](resource.config)

    def _edit_and_apply(self, resource: Resource) -> None:
        self._edit(resource)
        self._operator.plan_and_apply(resource)

    def _apply_saved_plan(self, resource: Resource) -> None:
        self._edit(resource)
        if saved := self._operator.plan(resource):
            self._history.event("saved plan goes stale")
            if self._is_pair and self._random.random() < 0.4:
                self._move(resource)
                self._account.clock.advance(STALE_SECONDS + 1)
            self._meddle(resource)
            self._operator.apply(resource, saved)

    def _meddle(self, _: Resource) -> None:
        for _ in range(self._random.randint(1, 4)):
            self._operator.outsiders.act()
        self._account.clock.advance(self._random.choice((0, 5, 30)))

    def _replace(self, resource: Resource) -> None:
        self._edit(resource)
        by_name = self._random.random() < 0.5
        if by_name:
            next_letter = chr(ord(resource.config.name[0]) + 1)
            resource.config = replace(resource.config, name=f"{next_letter}-")
        self._operator.plan_and_apply(resource, force_replace=not by_name)

    def _lose(self, resource: Resource) -> None:
        if self._account.group(resource.name):
            self._history.event("person deletes the group")
            self._operator.outsiders.delete(resource.name)

    def _move(self, _: Resource) -> None:
        blue, green = (each.name for each in self._resources)
        if blue and green:
            rollback = self._pair == (blue, green) and self._random.random() < 0.5
            self._pair = (blue, green)
            self._operator.move(blue, green, rollback=rollback)

    def _calm(self) -> None:
        operator = self._operator
        self._history.note("The faults stop.")
        operator.troubles.stop()
        operator.outsiders.stop()
        self._account.clock.advance(_SETTLING_SECONDS)
        operator.outsiders.cancel_stuck_refreshes()
        if self._pair and any(group.mark("shift") for group in self._account.groups()):
            ended = operator.move(*self._pair, rollback=self._random.random() < 0.5, calm=True)
            self._checker.require(ended, "convergence", f"the move cannot end: {operator.said}")
        for resource in self._resources:
            self._converge(resource)

    def _apply_calmly(self, resource: Resource) -> None:
        """Exception: a handover decides the successor's size, so two kinds take a second apply.

        One that was left unfinished holds its sizes and attachments, as the plan warns. And any
        brings it to its predecessor's size, even if the configuration enforces another.
        """
        operator, config = self._operator, resource.config
        was_held = any(group.mark("shift") for group in self._account.groups())
        hands_over = "lineage" in config.policy and (
            resource.driver.tainted or resource.driver.deposed
        )
        is_excused = was_held or bool(hands_over and not config.shares_size)
        if is_excused:
            self._history.count("excused: two applies after a handover")
        for _ in range(1 + is_excused):
            applied = operator.plan_and_apply(resource, calm=True)
            self._checker.require(applied, "convergence", f"the last apply failed: {operator.said}")
        self._account.clock.advance(_SETTLING_SECONDS)

    def _converge(self, resource: Resource) -> None:
        operator, require = self._operator, self._checker.require
        config = configs.without_obstacles(resource.config)
        # A policy may rightly refuse a replacement for ever, so a new name is given up.
        name = resource.name.partition("-")[0] + "-" if resource.name else config.name
        resource.config = replace(config, name=name)
        self._apply_calmly(resource)
        self._check()
        group = self._account.group(resource.name)
        require(group and len(resource.states) == 1, "convergence", "there is not just one group")
        self._checker.settled(resource.config, group)
        again = operator.plan(resource, calm=True)
        action = again.plan.action if again else operator.said
        require(action == "none", "convergence", f"the next plan is not empty: {action}")
