"""Keeps watches going in the background, for as long as someone looks at what they bring."""

import threading
from collections.abc import Callable, Iterable

IDLE_SECONDS = 120

Step = Callable[[], float]
"""Does a few seconds' work, and returns how long to wait before the next."""


class Pump:
    def __init__(self, steps: Iterable[Step], now: Callable[[], float]) -> None:
        self._now = now
        self._wanted_at = now()
        self._stopped = threading.Event()
        for step in steps:
            threading.Thread(target=self._repeat, args=(step,), name="watch", daemon=True).start()

    def keep_going(self) -> bool:
        """False if it is too late for that."""
        is_running = self._is_running()
        self._wanted_at = self._now()
        return is_running

    def stop(self) -> None:
        """Each thread ends with its step."""
        self._stopped.set()

    def _is_running(self) -> bool:
        if self._now() - self._wanted_at > IDLE_SECONDS:
            self.stop()
        return not self._stopped.is_set()

    def _repeat(self, step: Step) -> None:
        while self._is_running():
            self._stopped.wait(step())
