"""How fast a move goes, and how long it waits."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from fleetkeel.core.model.policy import Policy
from fleetkeel.core.rules.eviction import Consent


@dataclass(frozen=True)
class Amount:
    """A number, or a percentage of some whole."""

    number: int
    percent: bool = False

    @classmethod
    def parse(cls, text: str) -> "Amount":
        found = re.fullmatch(r"([1-9][0-9]{0,8})(%?)", text)
        if not found or (found[2] and int(found[1]) > 100):
            raise ValueError(f'"{text}" is neither a positive number nor 1% to 100%.')
        return cls(int(found[1]), bool(found[2]))

    def of(self, whole: int) -> int:
        return max(1, math.ceil(whole * self.number / 100)) if self.percent else self.number

    def __str__(self) -> str:
        return f"{self.number}{'%' * self.percent}"


@dataclass(frozen=True)
class TimeLimit:
    """How long a run may take. Its last part is kept for evicted pods to come back in."""

    began_at: float = 0
    seconds: float = math.inf

    @property
    def ends_at(self) -> float:
        return self.began_at + self.seconds

    @property
    def wind_down_seconds(self) -> float:
        return min(self.seconds / 4, 300)

    @property
    def winds_down_at(self) -> float:
        """From then on no pod is evicted."""
        return self.ends_at - self.wind_down_seconds

    @property
    def pauses_at(self) -> float:
        """From then on nothing is waited for, which leaves time to tidy up."""
        return self.ends_at - self.wind_down_seconds / 5


DEFAULT_SURGE = Amount(10, percent=True)
PATIENCE_SECONDS = 900
WORK_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Options:
    step: Amount = Amount(25, percent=True)
    """Capacity added at a time. cluster-autoscaler halts if 45% of all nodes are unready."""
    batch: Amount = Amount(10, percent=True)
    """Capacity removed at a time, and at least one instance."""
    patience_seconds: float | None = None
    """How long to go without progress before pausing, if the user has said."""
    min_ready_percent: float = 100
    consent: Consent = field(default_factory=Consent)
    surge: Amount | None = None
    """The most extra capacity at any moment. Without it, the destination fills up first."""
    until_canary: bool = False
    alarms: tuple[str, ...] = ()
    time_limit: TimeLimit = TimeLimit()

    # What an instance_refresh block asks of a roll.
    warmup_seconds: float = 0
    checkpoints: tuple[int, ...] = ()
    checkpoint_seconds: float = 0
    protected: Literal["refuse", "spare", "replace"] = "refuse"
    """What to do with instances that are protected from scale-in."""

    @property
    def patience(self) -> float:
        return PATIENCE_SECONDS if self.patience_seconds is None else self.patience_seconds

    @property
    def patience_for_work(self) -> float:
        """A Job shows no progress until it ends."""
        return WORK_SECONDS if self.patience_seconds is None else self.patience_seconds


def in_an_apply(policy: Policy) -> Options:
    """Its deadline is the policy's timeout."""
    # Almost every cluster has pods with emptyDir, and an apply has no flag that allows it.
    consent = Consent(local_data=True, force_after_seconds=policy.force_after_seconds)
    return Options(patience_seconds=math.inf, consent=consent)


@dataclass(frozen=True)
class Request:
    blue: str
    green: str | None
    """A rollback can read it from the journal."""
    cluster: str | None = None
    """eks:CLUSTER, a kubeconfig context, empty for the current one, or None for no Kubernetes."""
    rollback: bool = False
    options: Options = field(default_factory=Options)


@dataclass(frozen=True)
class DrainRequest:
    sources: Sequence[str]
    node_pool: str | None = None
    """With none, the pods go to the rest of the cluster."""
    cluster: str = ""
    options: Options = field(default_factory=Options)


@dataclass(frozen=True)
class RollRequest:
    groups: Sequence[str] = ()
    cluster: str | None = None
    everything: bool = False
    abandon: bool = False
    options: Options = field(default_factory=Options)
    tags: Sequence[str] = ()
    """Each is KEY or KEY=VALUE. A group must have them all."""
    parallel: int | None = None
    """The most groups that move at once. By default, all of them."""
    settles: str = ""
    """In an apply, a digest of the edits that call for the roll."""


@dataclass(frozen=True)
class ResumeRequest:
    groups: Sequence[str] = ()
    """With none, every group in the region whose move has stopped."""
    cluster: str | None = None
    """With none, each move's cluster is worked out from its groups."""
    overrides: Options = field(default_factory=Options)
    """Its time limit, and whatever patience or consent it has, overrule what was recorded."""
    parallel: int | None = None
