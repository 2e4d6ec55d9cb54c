"""Whether pods could run on the nodes that will remain.

It compares only taints, selectors, zones and requests. The real scheduler is the judge: what this
misses shows as a replacement that stays Pending, and the recovery rule then stops the move.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from fleetkeel.core.model.cluster import (
    PLACEHOLDERS,
    Affinity,
    Node,
    Pod,
    Requests,
    Requirement,
    Taint,
    Toleration,
)
from fleetkeel.core.model.cluster_view import Pods
from fleetkeel.core.wording import listed

ZONE_LABELS = (
    "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/zone",
    "topology.ebs.csi.aws.com/zone",
)

Knowledge = Literal["zone", "taints", "all"]
_Constraints = tuple[tuple[Toleration, ...], tuple[Affinity, ...]]


@dataclass(frozen=True)
class Place:
    """A node that will remain, or one that the destination could launch."""

    node: Node
    running: Pods
    known: Knowledge = "all"
    """Of a node not yet launched, only the zone may be known, or the zone and the taints."""
    is_launched: bool = True
    may_meet: Callable[[Requirement], bool] | None = None
    """For a node whose labels would be chosen to suit its pods."""

    def meets(self, needed: Requirement) -> bool:
        """What is not known counts as met."""
        if self.may_meet:
            return self.may_meet(needed)
        is_known = self.known == "all" or needed.key in ZONE_LABELS
        return not is_known or needed.holds(self.node.labels)

    @cached_property
    def room(self) -> Mapping[str, int]:
        """What is allocatable, less what the pods that are tied to the node request."""
        pods = self.running.by_node.get(self.node.name, ())
        return _less(
            self.node.allocatable,
            (p for p in pods if p.is_node_bound and p.workload != PLACEHOLDERS),
        )

    @property
    def free(self) -> dict[str, int]:
        pods = self.running.by_node.get(self.node.name, ()) if self.is_launched else None
        return dict(self.room) if pods is None else _less(self.node.allocatable, pods)


def prospects(samples: Sequence[Place], zones: Iterable[str], *, may_differ: bool) -> list[Place]:
    """What a group could launch in each zone, judging by the nodes that it has."""
    kinds = {(each.node.taints, *sorted(each.room.items())): each for each in samples}.values()
    like = [replace(each, known="taints" if may_differ else "all") for each in kinds]
    return [
        replace(each, node=replace(each.node, labels={**each.node.labels, **located}))
        for zone in zones
        for located in [dict.fromkeys(ZONE_LABELS, zone)]
        for each in like or [Place(Node("", ""), Pods({}, {}), "zone")]
    ]


def misfits(pods: Iterable[Pod], places: Sequence[Place]) -> list[str]:
    """A sentence for each kind of pod that could run on none of the places, even were it empty."""
    kinds: dict[tuple[_Constraints, Requests], list[Pod]] = defaultdict(list)
    for pod in pods:
        kinds[(pod.tolerations, pod.affinities), pod.requests].append(pod)
    sentences = []
    for (constraints, requests), alike in kinds.items():
        reasons: Counter[str] = Counter()
        for each in places:
            if not (reason := _refusal(constraints, each) or _too_small(requests, each)):
                break
            reasons[reason] += 1
        else:
            why = "; ".join(reason for reason, _ in reasons.most_common(3)) or "no node remains"
            sentences.append(f"{listed(alike)} could run on none of the nodes that remain: {why}.")
    return sentences


def accepts_any(pods: Iterable[Pod], places: Sequence[Place]) -> bool:
    """Whether the scheduler might put one of the pods on one of the places."""
    kinds = {(pod.tolerations, pod.affinities) for pod in pods}
    return any(not _refusal(kind, each) for each in places for kind in kinds)


def admits(node: Node, tolerations: tuple[Toleration, ...], needs: tuple[Affinity, ...]) -> bool:
    return not _refusal((tolerations, needs), Place(node, Pods({}, {})))


def overflow(pods: Iterable[Pod], places: Sequence[Place]) -> list[Pod]:
    """The pods for which the places have no free room, placing the largest first."""
    free: dict[int, dict[str, int]] = {}
    # Room only shrinks, so each kind of pod passes over the places once.
    next_place: Counter[tuple[_Constraints, Requests]] = Counter()
    left = []
    for pod in sorted(pods, key=lambda pod: pod.requests, reverse=True):
        kind = ((pod.tolerations, pod.affinities), pod.requests)
        while (index := next_place[kind]) < len(places):
            if index not in free:
                free[index] = places[index].free
            if not _lacking(pod.requests, free[index]) and not _refusal(kind[0], places[index]):
                free[index] = _less(free[index], [pod])
                break
            next_place[kind] += 1
        else:
            left.append(pod)
    return left


def nodes_needed(pods: Sequence[Pod], launchable: Sequence[Place]) -> int:
    """How many more nodes the pods would fill, if launched evenly. 0 if more would not help."""
    empty = [replace(each, known="all", is_launched=False) for each in launchable]
    if not empty or misfits(pods, empty):
        return 0
    low, high = 1, len(pods) * len(empty)
    while low < high:
        middle = (low + high) // 2
        places = [empty[number % len(empty)] for number in range(middle)]
        low, high = (middle + 1, high) if overflow(pods, places) else (low, middle)
    return low


def _refusal(constraints: _Constraints, where: Place) -> str:
    tolerations, affinities = constraints

    def is_tolerated(taint: Taint) -> bool:
        return any(each.covers(taint) for each in tolerations)

    if taint := next((each for each in where.node.taints if not is_tolerated(each)), None):
        return f"it does not tolerate the taint {taint}"
    for affinity in affinities:
        unmet = [[each for each in term if not where.meets(each)] for term in affinity]
        if all(unmet):
            return f"it or its volume needs a node with the label {unmet[0][0]}"
    return ""


def _too_small(requests: Requests, where: Place) -> str:
    lacking = _lacking(requests, where.room) if where.known == "all" else ""
    return lacking and f"it requests more {lacking} than a node has"


def _lacking(requests: Requests, room: Mapping[str, int]) -> str:
    for name, amount in requests:
        if amount > room.get(name, 0):
            return name
    return ""


def _less(room: Mapping[str, int], pods: Iterable[Pod]) -> dict[str, int]:
    left = dict(room)
    for pod in pods:
        for name, amount in pod.requests:
            left[name] = left.get(name, 0) - amount
    return left
