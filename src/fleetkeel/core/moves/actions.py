"""What a phase can ask the engine to do. A phase that asks for nothing is finished."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from fleetkeel.core.model.claims import Claims
from fleetkeel.core.model.cluster import Disowned, Node, NodePatch, Pod
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import DiscoveryTags, JournalEntry
from fleetkeel.core.problems import Problem, Refusal

# An apply has hours, but a node or pod that is not ready after this long is not going to be.
UNREADY_SECONDS = 1800


@dataclass(frozen=True)
class Act:
    """Something that could hurt a workload. It is performed only under a permit from the gate."""


@dataclass(frozen=True)
class Permit:
    """Acts of one kind that the gate has admitted. Nothing else makes one."""

    acts: Sequence[Act]
    expires_at: float


@dataclass(frozen=True)
class OnGroup:
    group: str


@dataclass(frozen=True)
class Record(OnGroup):
    """The group's journal entry from now on. It is saved before the next write or wait."""

    entry: JournalEntry


@dataclass(frozen=True)
class SetSizes(OnGroup):
    min: int | None = None
    max: int | None = None
    desired: int | None = None


@dataclass(frozen=True)
class Suspend(OnGroup):
    processes: Sequence[str]


@dataclass(frozen=True)
class Resume(OnGroup):
    processes: Sequence[str]


@dataclass(frozen=True)
class PutDiscoveryTags(OnGroup):
    tags: DiscoveryTags


@dataclass(frozen=True)
class DeleteDiscoveryTags(OnGroup):
    keys: Sequence[str]


@dataclass(frozen=True)
class Attach(OnGroup):
    attachments: Mapping[str, str]


@dataclass(frozen=True)
class SizeWarmPool(OnGroup):
    min: int
    max: int


@dataclass(frozen=True)
class Close(OnGroup):
    """Ends the group's part in the move, and gives up its lease."""

    retire: bool = False
    """Keeps the journal, for a rollback, and marks the group retired."""
    also_delete: Sequence[str] = ()


@dataclass(frozen=True)
class PatchNodes:
    """If a node has changed since it was seen, the actions after this one are dropped."""

    patches: Sequence[NodePatch]


@dataclass(frozen=True)
class Readopt:
    """Gives a disowned pod back to its ReplicaSet, which then gives up its least ready pod."""

    pod: Pod
    mark: Disowned


@dataclass(frozen=True)
class AddPlaceholders:
    owner: str
    pods: Sequence[Pod]
    """Those that they stand for, with the constraints that the placeholders are to have."""


@dataclass(frozen=True)
class RemovePlaceholders:
    placeholders: Sequence[Pod] = ()
    every_one_of: str = ""


@dataclass(frozen=True)
class WriteClaims:
    """If another runner has written since they were read, the actions after this are dropped."""

    claims: Claims


@dataclass(frozen=True)
class PostEvents:
    """A Kubernetes Event on each node."""

    nodes: Sequence[Node]
    reason: str
    message: str


@dataclass(frozen=True)
class StartTimer:
    name: str


@dataclass(frozen=True)
class AlsoReplace:
    """Instances that a roll is to replace although they are up to date."""

    instance_ids: frozenset[str]


@dataclass(frozen=True)
class Wait:
    summary: str = "No progress"
    """The title of the pause, if the wait lasts too long."""
    reasons: Sequence[str] = ()
    done: int = 0
    total: int = 0
    progress: Hashable = None
    """A value not seen before in this phase counts as progress."""
    suspect: Group | None = field(default=None, compare=False)
    """Its hooks and failed launches cost calls, so they are read only to explain a pause."""
    patience_seconds: float = math.inf
    """For a wait that is not worth the user's whole patience."""
    may_take_seconds: float = 0
    """For a wait that ends by itself, and may rightly outlast that patience."""


Action = (
    Act
    | Permit
    | OnGroup
    | PatchNodes
    | Readopt
    | AddPlaceholders
    | RemovePlaceholders
    | WriteClaims
    | PostEvents
    | StartTimer
    | AlsoReplace
    | Wait
    | Problem
)
"""A Problem is a warning to give."""

Actions = list[Action]


class Paused(Refusal):
    """A move stopped part way with capacity intact. It can be resumed or rolled back."""


def summary(decided: Actions) -> str:
    """For the log. Only names and reasons: tags' values may be secret."""
    return ", ".join(map(_in_words, decided))


def _in_words(action: Action) -> str:
    if isinstance(action, Permit):
        return f"{type(action.acts[0]).__name__} ({len(action.acts)})"
    return " ".join(action.reasons[:10]) if isinstance(action, Wait) else type(action).__name__
