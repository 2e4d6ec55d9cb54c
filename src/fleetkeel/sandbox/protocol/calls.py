"""The log of calls, and rules that match a call a number of times."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Generic, TypeVar

Json = dict[str, Any]
Effect = TypeVar("Effect")

USER = "user"
"""The caller of whatever arrives over HTTP or through a connected session."""

_READS = ("Describe", "Get", "List", "AssumeRole")
_IAM_PREFIXES = {"elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing"}


@dataclass(slots=True)
class Call:
    time: float
    service: str
    """As boto3 names it."""
    action: str
    params: Json
    caller: str = USER
    error: str | None = None
    """The error's code."""
    region: str = ""
    account: str = ""

    @property
    def is_write(self) -> bool:
        return not self.action.startswith(_READS)

    @property
    def permission(self) -> str:
        return f"{_IAM_PREFIXES.get(self.service, self.service)}:{self.action}"


@dataclass(eq=False)
class Rule(Generic[Effect]):
    effect: Effect
    times: int | None
    """How many uses are left; None for no end."""
    action: str = "*"
    on_cancel: Callable[[], None] | None = None

    @property
    def active(self) -> bool:
        return self.times is None or self.times > 0

    def matches(self, call: Call) -> bool:
        if not self.active or call.caller != USER:
            return False
        name = call.permission if ":" in self.action else call.action
        return self.action == "*" or fnmatchcase(name, self.action)

    def use(self) -> Effect:
        if self.times is not None:
            self.times -= 1
        return self.effect

    def cancel(self) -> None:
        self.times = 0
        if self.on_cancel:
            self.on_cancel()


def use_first(rules: list[Rule[Effect]], call: Call) -> Effect | None:
    return next((rule.use() for rule in rules if rule.matches(call)), None)
