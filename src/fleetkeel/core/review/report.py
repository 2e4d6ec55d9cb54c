"""What a review found. Sensitive values are already hidden, and names are in backticks."""

import enum
from dataclasses import dataclass, field

from fleetkeel.core.review.plan import Resource

PODS_NOT_CHECKED = "A review looks at pods and budgets only if it is given `--cluster`."


class Severity(enum.StrEnum):
    DANGER = "danger"
    WARNING = "warning"


class Kind(enum.StrEnum):
    """Programs match on these, and docs/reference/review.md explains each."""

    NO_SUCCESSOR = "no-successor"
    NOTHING_WAITS = "nothing-waits"
    SMALL_SUCCESSOR = "small-successor"
    NO_DRAIN = "no-drain"
    DESTROYED_EARLY = "destroyed-early"
    CREATE_UNDONE = "create-undone"
    ORDER_UNKNOWN = "order-unknown"
    ATTACHMENT_LOST = "attachment-lost"
    TRAFFIC_GAP = "traffic-gap"
    TAGS_LOST = "tags-lost"
    HOOKS_LOST = "hooks-lost"
    ZONES_LOST = "zones-lost"
    SCALE_IN = "scale-in"
    SIZE_UNKNOWN = "size-unknown"
    REFRESH = "refresh"
    MOVE_UNDER_WAY = "move-under-way"
    APPLY_FAILS = "apply-fails"
    STALE_PLAN = "stale-plan"
    NO_ROOM = "no-room"
    DRAIN_BLOCKED = "drain-blocked"
    DRAIN_NOTICE = "drain-notice"
    WORKLOAD_DOWN = "workload-down"


class Instances(enum.StrEnum):
    """What becomes of those that run now."""

    KEPT = "kept"
    REFRESHED = "refreshed"
    ROLLED = "rolled"
    TERMINATED = "terminated"


@dataclass(frozen=True)
class Finding:
    severity: Severity
    kind: Kind
    message: str
    remedy: str = ""
    resources: tuple[str, ...] = ()
    """The addresses of the neighbours concerned."""


def danger(kind: Kind, message: str, remedy: str = "") -> Finding:
    return Finding(Severity.DANGER, kind, message, remedy)


def warning(kind: Kind, message: str, remedy: str = "") -> Finding:
    return Finding(Severity.WARNING, kind, message, remedy)


def judged(is_danger: bool, kind: Kind, message: str, remedy: str = "") -> Finding:
    return (danger if is_danger else warning)(kind, message, remedy)


@dataclass(frozen=True)
class Size:
    now: int | None
    after: int | None
    """Of the successor, if there is one. None if it is not known."""
    is_hidden: bool = False

    def __post_init__(self) -> None:
        if self.is_hidden:
            object.__setattr__(self, "now", None)
            object.__setattr__(self, "after", None)


@dataclass(frozen=True)
class Lost:
    attachments: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    hooks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """What happens to one group, or managed node group."""

    resource: Resource
    name: str | None
    size: Size
    instances: Instances = Instances.KEPT
    successor: str | None = None
    drain: str | None = None
    """The cluster in which Fleetkeel drains the nodes that this plan takes away."""
    lost: Lost = field(default_factory=Lost)
    was_read_live: bool = False
    findings: tuple[Finding, ...] = ()
    successor_capacity: int = 0
    """How much of the successor's size is on nodes that it has, or gains, by itself."""
    is_successor: bool = False

    def count(self, severity: Severity) -> int:
        return sum(finding.severity is severity for finding in self.findings)


@dataclass(frozen=True)
class ClusterOutcome:
    """What the whole plan does to the pods of one cluster."""

    name: str
    nodes_ended: int
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Report:
    outcomes: tuple[Outcome, ...]
    """The most dangerous first."""
    untouched: int
    """How many groups the plan leaves alone, neighbours and all."""
    not_checked: tuple[str, ...]
    cluster: ClusterOutcome | None = None

    def count(self, severity: Severity) -> int:
        of_pods = self.cluster.findings if self.cluster else ()
        of_groups = sum(outcome.count(severity) for outcome in self.outcomes)
        return of_groups + sum(finding.severity is severity for finding in of_pods)
