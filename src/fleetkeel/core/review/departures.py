"""Which of a cluster's nodes a plan takes away, and how they go."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from fleetkeel.core.model.group import Group, Instance
from fleetkeel.core.moves import openings, selection
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.review.groups import text
from fleetkeel.core.review.plan import GROUP
from fleetkeel.core.review.report import Instances, Kind, Outcome, Severity
from fleetkeel.core.rules.sizing import Sizes

# By default an instance refresh takes a tenth of a group out of service at a time.
_REFRESHED_AT_ONCE = 0.1


class Drainer(Enum):
    FLEETKEEL = auto()
    ANOTHER = auto()
    """EKS, or whatever answers a termination hook."""
    NOBODY = auto()


@dataclass(frozen=True)
class Departure:
    outcome: Outcome
    group: Group
    going: Sequence[Instance]
    """Every instance that ends, whether or not another takes its place."""
    unreplaced: Sequence[Instance]
    gained: int
    """The capacity that the plan adds to the group."""

    @property
    def drainer(self) -> Drainer:
        outcome = self.outcome
        if outcome.drain:
            return Drainer.FLEETKEEL
        is_hooked = any(
            (each.kind, each.severity) == (Kind.NO_DRAIN, Severity.WARNING)
            for each in outcome.findings
        )
        return Drainer.ANOTHER if is_hooked or outcome.resource.type != GROUP else Drainer.NOBODY

    @property
    def most_at_once(self) -> int:
        """How many of its nodes can end together, if nobody drains them."""
        if self.outcome.instances is Instances.REFRESHED:
            return max(len(self.unreplaced), math.ceil(len(self.going) * _REFRESHED_AT_ONCE))
        return len(self.going)


def of(
    outcomes: Sequence[Outcome], groups: Mapping[str, Group], snapshot: Snapshot
) -> Iterator[Departure]:
    """`groups` are by the ARN in the plan. A node group's two resources count once."""
    sizes = _sizes_after(outcomes, groups)
    seen = set()
    for outcome in sorted(outcomes, key=lambda each: each.instances is Instances.KEPT):
        group = groups.get(text(outcome.resource.before.get("arn")))
        if not group or group.arn in seen or not group.has_any_of(snapshot.nodes or ()):
            continue
        seen.add(group.arn)
        size = sizes[group.arn]
        unreplaced = _surplus(group, size, snapshot) if size < group.desired else []
        going = unreplaced if outcome.instances is Instances.KEPT else group.staying
        yield Departure(outcome, group, going, unreplaced, max(0, size - group.desired))


def _sizes_after(outcomes: Sequence[Outcome], groups: Mapping[str, Group]) -> dict[str, int]:
    """By the group's own ARN. A group's nodes stand for those that its successor will launch."""
    sizes: dict[str, int] = {}
    for outcome in outcomes:
        if not (group := groups.get(text(outcome.resource.before.get("arn")))):
            continue
        is_removed = outcome.instances is Instances.TERMINATED and not outcome.successor
        after = 0 if is_removed else outcome.size.after
        if after is not None and outcome.successor_capacity:
            after = max(0, after - outcome.successor_capacity)
        if after not in (None, group.desired) or group.arn not in sizes:
            sizes[group.arn] = group.desired if after is None else after
    return sizes


def _surplus(group: Group, size: int, snapshot: Snapshot) -> list[Instance]:
    entry = replace(openings.scale_in(group, Sizes(size, size, size)), step="trim")
    return selection.emptiest_instances(Move(Side(group, entry), snapshot=snapshot))
