"""What the moves of one cluster tell each other, in a Lease. It is a stored format.

A runner writes here before it acts, with a write that fails if anyone else has written since it
read. So two runners never spend the same allowance.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from fleetkeel.core.model.baseline import Baseline
from fleetkeel.core.model.cluster import Workload
from fleetkeel.core.problems import Problem, Refusal

VERSION = 1
LAPSE_SECONDS = 60
"""A claim that has not been renewed for so long belongs to a dead runner."""
EVICTION_SECONDS = 45
"""By then a pod that was claimed is seen to stop, or was never evicted."""

# With the IDs of 5,000 nodes, these fill most of the 256 KiB that annotations may hold.
MOST_DEBTS = 400
MOST_PODS = 1000
MOST_JOURNALS = 40
JOURNAL_SECONDS = 30 * 86400
"""A copy of a journal is dropped after so long, since its group may have been deleted."""


@dataclass(frozen=True)
class Claim:
    """The nodes that a running move is taking away, by instance ID."""

    renewed_at: float
    """By the API server's clock, as is every time here."""
    going: frozenset[str] = frozenset()
    batch: frozenset[str] = frozenset()
    is_replaced: bool = False
    """The move brings new nodes in their place."""
    is_gradual: bool = False
    """It makes room batch by batch, rather than all at once."""
    local: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """As in the journal. A move that begins later can no longer tell this from the targets."""

    @property
    def reserved(self) -> frozenset[str]:
        """The nodes for whose pods it has been promised room."""
        return self.going if self.batch and not self.is_gradual else self.batch


@dataclass(frozen=True)
class Debt:
    """A workload that moves have taken pods from. It outlives their runners."""

    baseline: Baseline
    groups: tuple[str, ...]
    """The one that took a pod most recently is last."""
    pods: Mapping[str, float] = field(default_factory=dict)
    """When each of its latest evictions was claimed, by the pod's UID."""
    targets: Mapping[str, int] = field(default_factory=dict)
    """Digest of a target group -> how many of its pods were healthy targets there."""

    def groups_besides(self, name: str) -> tuple[str, ...]:
        return tuple(each for each in self.groups if each != name)


@dataclass(frozen=True)
class JournalCopy:
    """Outlives its runner, in case another tool removes the tags that hold the journal."""

    entries: Mapping[str, str]
    """By a digest of each group's ARN."""
    saved_at: float


@dataclass(frozen=True)
class Claims:
    moves: Mapping[str, Claim] = field(default_factory=dict)
    """By the name of the move's blue group."""
    debts: Mapping[Workload, Debt] = field(default_factory=dict)
    version: str = field(default="", compare=False)
    """The Lease's resourceVersion when it was read."""
    journals: Mapping[str, JournalCopy] = field(default_factory=dict)
    """By the name of the move's blue group."""


def encode(claims: Claims) -> str:
    moves = {
        name: {**vars(claim), "going": sorted(claim.going), "batch": sorted(claim.batch)}
        for name, claim in claims.moves.items()
    }
    debts = [
        [*workload, *debt.baseline, debt.groups, debt.pods, debt.targets]
        for workload, debt in sorted(claims.debts.items())
    ]
    fields = {"v": VERSION, "moves": moves, "debts": debts}
    if claims.journals:
        fields["journals"] = {name: vars(copy) for name, copy in claims.journals.items()}
    return json.dumps(fields, separators=(",", ":"))


@lru_cache(maxsize=4)
def decode(text: str, version: str) -> Claims:
    if not text:
        return Claims(version=version)
    try:
        fields = json.loads(text)
        if fields["v"] > VERSION:
            detail = (
                f"The Lease kube-system/fleetkeel has format {fields['v']}, and this release "
                f"reads up to {VERSION}. Upgrade Fleetkeel."
            )
            raise Refusal(Problem("Lease is from a newer release", detail))
        moves = {name: _claim(each) for name, each in fields["moves"].items()}
        journals = {name: _copy(each) for name, each in fields.get("journals", {}).items()}
        return Claims(moves, dict(map(_debt, fields["debts"])), version, journals)
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        detail = (
            "The Lease kube-system/fleetkeel was edited. When no move is running, remove it with "
            "kubectl delete lease fleetkeel --namespace kube-system, and run this again."
        )
        raise Refusal(Problem("Lease is damaged", detail)) from error


def _claim(fields: dict[str, Any]) -> Claim:
    return Claim(
        float(fields["renewed_at"]),
        frozenset(_names(fields["going"])),
        frozenset(_names(fields["batch"])),
        bool(fields["is_replaced"]),
        bool(fields["is_gradual"]),
        {key: tuple(digests) for key, digests in fields["local"].items()},
    )


def _copy(fields: dict[str, Any]) -> JournalCopy:
    entries = {key: str(text) for key, text in fields["entries"].items()}
    return JournalCopy(entries, float(fields["saved_at"]))


def _debt(row: list[Any]) -> tuple[Workload, Debt]:
    namespace, kind, name, replicas, ready, at, groups, pods, targets = row
    baseline = Baseline(int(replicas), int(ready), float(at))
    claimed = {uid: float(time) for uid, time in pods.items()}
    healthy = {key: int(count) for key, count in targets.items()}
    debt = Debt(baseline, _names(groups), claimed, healthy)
    return Workload(str(namespace), str(kind), str(name)), debt


def _names(listed: object) -> tuple[str, ...]:
    if not isinstance(listed, list):
        raise TypeError(listed)
    return tuple(map(str, listed))
