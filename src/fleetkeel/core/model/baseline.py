"""How a workload stood before a drain. Baselines, kept on nodes, are a stored format."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Node, Workload


class Baseline(NamedTuple):
    """A workload just before its pods were first evicted."""

    replicas: int
    ready: int
    at: float
    """By the API server's clock."""

    @property
    def unready(self) -> int:
        return self.replicas - self.ready


def earliest(found: Iterable[tuple[Workload, Baseline]]) -> dict[Workload, Baseline]:
    """A later baseline may have been taken while pods were already down."""
    kept: dict[Workload, Baseline] = {}
    for workload, before in found:
        other = kept.get(workload)
        if other is None or (before.at, -before.ready) <= (other.at, -other.ready):
            kept[workload] = before
    return kept


def encode(baselines: Mapping[Workload, Baseline]) -> str:
    # The fourth column is part of the format, but is not read.
    rows = sorted([*workload, "", *before] for workload, before in baselines.items())
    return json.dumps(rows, separators=(",", ":"))


def recorded_on(nodes: Iterable[Node]) -> Mapping[Workload, Baseline]:
    notes = (node.annotations.get(marks.DRAINING) for node in nodes)
    return _earliest_in(tuple(filter(None, notes)))


@lru_cache(maxsize=1024)
def _earliest_in(notes: tuple[str, ...]) -> Mapping[Workload, Baseline]:
    """Every look asks this of the same notes, which may name thousands of workloads."""
    return earliest(row for note in notes for row in _decode(note))


@lru_cache(maxsize=2048)
def _decode(note: str) -> tuple[tuple[Workload, Baseline], ...]:
    """An annotation that was edited counts as none."""
    try:
        return tuple(
            (Workload(*map(str, row[:3])), Baseline(int(row[4]), int(row[5]), float(row[6])))
            for row in json.loads(note)
        )
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        return ()
