"""What the planner asks the executor to do."""

from collections.abc import Mapping
from dataclasses import dataclass

from fleetkeel.core.model import marks
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.moves.options import RollRequest
from fleetkeel.core.rules.sizing import Allowance, Resize
from fleetkeel.core.values import Value, Values


@dataclass(frozen=True, kw_only=True)
class Step:
    settles: tuple[str, ...] = ()
    """Arguments that do not count as applied until this step is done."""


@dataclass(frozen=True)
class Create(Step):
    """With no capacity, so that nothing launches before its hooks and tags exist."""

    name: str
    token: str
    settings: Values
    tags: tuple[Values, ...]
    timeout_seconds: float
    max_size: int = 0


@dataclass(frozen=True)
class PutEntries(Step):
    collection: str
    entries: Mapping[str, Value]


@dataclass(frozen=True)
class RemoveEntries(Step):
    collection: str
    keys: tuple[str, ...]


FINISH_CREATE = RemoveEntries("tag", (marks.STARTING,))


@dataclass(frozen=True)
class Update(Step):
    """Settings and sizes go together: a change of units would otherwise resize the fleet."""

    settings: Values
    resize: Resize | None = None
    allowance: Allowance | None = None
    may_borrow_minimum: bool = False
    """Whether the next plan would put min_size back, were we to die while it is raised."""


@dataclass(frozen=True)
class PutWarmPool(Step):
    pool: Values


@dataclass(frozen=True)
class DeleteWarmPool(Step):
    force: bool
    timeout_seconds: float


@dataclass(frozen=True)
class CancelRefresh(Step):
    id: str
    timeout_seconds: float


@dataclass(frozen=True)
class StartRefresh(Step):
    options: Values
    """The body of an instance_refresh block."""
    launch: Values
    """Its desired configuration. Those that it `settles` reach the group only if it succeeds."""
    causes: tuple[str, ...]
    """The arguments whose edits call for it."""
    is_catching_up: bool = False
    """An earlier apply may have started it, or it may have nothing left to replace."""


@dataclass(frozen=True)
class AwaitRefresh(Step):
    timeout_seconds: float


@dataclass(frozen=True)
class AwaitCapacity(Step):
    asked: int
    timeout_seconds: float
    min_ready_percent: float
    in_balancers: int = 0
    """How much of it must also be healthy in every load balancer."""
    ignore_failures: bool = False
    warn_on_timeout: bool = False


@dataclass(frozen=True)
class AwaitTargets(Step):
    """Until these attachments serve the group's instances."""

    attachments: Mapping[str, str]
    timeout_seconds: float
    min_ready_percent: float


@dataclass(frozen=True)
class AwaitAttachments(Step):
    """Until AWS has finished adding or removing these."""

    identifiers: tuple[str, ...]
    timeout_seconds: float


@dataclass(frozen=True)
class Empty(Step):
    """Scales to zero and waits, so that every instance passes its termination hooks."""

    unprotect: bool
    timeout_seconds: float


@dataclass(frozen=True)
class Delete(Step):
    force: bool
    timeout_seconds: float


@dataclass(frozen=True)
class Roll(Step):
    """Takes the place of an instance refresh when the policy has `drain`."""

    request: RollRequest
    timeout_seconds: float
    causes: tuple[str, ...]


@dataclass(frozen=True)
class ScaleIn(Step):
    """Applies a resize by draining and terminating instances of our choice."""

    resize: Resize
    allowance: Allowance
    policy: Policy
