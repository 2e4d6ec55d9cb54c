"""The one loop in which everything waits."""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

from fleetkeel.aws.client import errors
from fleetkeel.core.clock import Clock

T = TypeVar("T")

# (seconds waited, seconds between polls). Each interval is a multiple of the one before, so that
# waits of different ages wake together and share a read.
_PACE = ((120, 2), (300, 4), (900, 8), (math.inf, 16))


def loop(clock: Clock, next_due: Callable[[float], float | None]) -> Iterator[float]:
    """Yields the time at once, and then whenever `next_due(now)` says, until that gives None."""
    due: float | None = clock.now()
    while due is not None:
        yield due
        if (due := next_due(clock.now())) is not None:
            clock.sleep(max(0, due - clock.now()))


def ticks(clock: Clock, timeout_seconds: float, phase: float = 0.0) -> Iterator[float]:
    """At once, then ever more slowly, and a last time at the deadline."""
    start = clock.now()

    def next_due(now: float) -> float | None:
        interval = next(interval for age, interval in _PACE if now - start < age)
        # The nudge keeps rounding from choosing the tick that has just passed.
        tick = phase + (math.floor((now - phase) / interval + 1e-3) + 1) * interval
        return min(start + timeout_seconds, tick) if now < start + timeout_seconds else None

    return loop(clock, next_due)


def poll(
    clock: Clock, timeout_seconds: float, read: Callable[[float], T], phase: float = 0.0
) -> Iterator[T]:
    """Yields `read(time of the tick)` until the deadline, and at least once.

    A long wait outlives a spell of throttling: such errors are raised only if nothing was read.
    """
    failure: Exception | None = None
    has_read = False
    for tick in ticks(clock, timeout_seconds, phase):
        try:
            value = read(tick)
        except errors.AWS_ERRORS as error:
            if not errors.is_transient(error):
                raise
            failure = error
        else:
            has_read = True
            yield value
    if failure and not has_read:
        raise failure


def retry(
    clock: Clock, timeout_seconds: float, call: Callable[[], T], when: Callable[[Exception], bool]
) -> T:
    """Repeats a call while AWS refuses it for a reason that passes with time."""
    for _ in ticks(clock, timeout_seconds):
        try:
            return call()
        except errors.AWS_ERRORS as error:
            if not when(error):
                raise
            failure = error
    raise failure
