"""Lets the moves of one process share the answer to a read that takes many calls."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fleetkeel.aws.client import polling
from fleetkeel.core.clock import Clock

T = TypeVar("T")

LOOK_SECONDS = 0.2
# Whoever has waited this long for another's read makes its own.
LONGEST_WAIT_SECONDS = 600


@dataclass(frozen=True)
class _Answer:
    value: Any
    begun_at: float


@dataclass
class _Topic:
    answer: _Answer | None = None
    reading: threading.Lock = field(default_factory=threading.Lock)
    """Nobody blocks on it: the reader may sleep, and the others have leases to renew."""


class SharedReads:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._topics: dict[Hashable, _Topic] = {}

    def get(
        self, key: Hashable, read: Callable[[], T], beat: Callable[[], None], *, max_age: float
    ) -> T:
        """From a read that began at most `max_age` ago. Calls `beat` while another thread reads."""
        topic = self._topics.setdefault(key, _Topic())
        asked_at = self._clock.now()

        def next_look(now: float) -> float | None:
            return now + LOOK_SECONDS if now < asked_at + LONGEST_WAIT_SECONDS else None

        for _ in polling.loop(self._clock, next_look):
            if (answer := topic.answer) and answer.begun_at >= asked_at - max_age:
                shared: T = answer.value
                return shared
            if topic.reading.acquire(blocking=False):
                try:
                    begun_at = self._clock.now()
                    value = read()
                    topic.answer = _Answer(value, begun_at)
                    return value
                finally:
                    topic.reading.release()
            beat()
        return read()
