"""Spaces out calls, so that they stay within a quota that others share."""

import threading
from contextlib import suppress

from fleetkeel.core.clock import Clock, Interrupted


class TokenBucket:
    """Safe to share between threads, which are served in the order that they ask."""

    def __init__(self, clock: Clock, burst: int, per_second: float) -> None:
        self._clock, self._burst, self._per_second = clock, burst, per_second
        self._lock = threading.Lock()
        self._tokens = float(burst)
        """Below zero while callers wait for tokens that they have reserved."""
        self._filled_at = clock.now()

    def take(self) -> None:
        with self._lock:
            now = self._clock.now()
            earned = max(now - self._filled_at, 0) * self._per_second
            self._tokens = min(self._tokens + earned, self._burst) - 1
            self._filled_at = now
            wait = -self._tokens / self._per_second
        if wait > 0:
            # After a stop the clock will not sleep, yet a move must still look in order to tidy up.
            with suppress(Interrupted):
                self._clock.sleep(wait)
