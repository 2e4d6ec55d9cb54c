"""Lets many probes wait at once, though only one runs at a time.

So they need no locks, make one call at a time within the account's rate limit, and run in the same
order on a clock that a test moves.
"""

import heapq
import itertools
import threading
from collections.abc import Callable, Sequence

from fleetkeel.core.clock import Clock, Interrupted

_SECONDS_TO_NOTICE_A_STOP = 1


class Turns:
    """A clock on which a job that sleeps hands over to the job that is due next."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._waiting: list[tuple[float, int, threading.Semaphore]] = []
        self._order = itertools.count()
        self._handed_back = threading.Semaphore(0)
        self._own = threading.local()
        self._crash: BaseException | None = None
        self.is_stopped = False

    def now(self) -> float:
        return self._clock.now()

    def sleep(self, seconds: float) -> None:
        turn = getattr(self._own, "turn", None)
        if turn is None:
            self._clock.sleep(seconds)
            return
        self._queue(turn, seconds)
        self._handed_back.release()
        turn.acquire()
        if self.is_stopped:
            raise Interrupted

    def together(self, jobs: Sequence[Callable[[], None]]) -> None:
        raise NotImplementedError("A probe moves one group at a time.")

    def stop(self) -> None:
        """Ends every job's sleeps with Interrupted. Safe in a signal handler."""
        self.is_stopped = True

    def start(self, job: Callable[[], object]) -> None:
        turn = threading.Semaphore(0)

        def live() -> None:
            self._own.turn = turn
            turn.acquire()
            try:
                job()
            except Interrupted:
                pass
            except BaseException as error:
                self._crash, self.is_stopped = self._crash or error, True
            self._handed_back.release()

        self._queue(turn, 0)
        threading.Thread(target=live, daemon=True).start()

    def finish(self, timeout_seconds: float) -> None:
        """Runs the jobs until all have ended, and stops them at the deadline."""
        deadline = self.now() + timeout_seconds
        while self._waiting:
            due, _, turn = heapq.heappop(self._waiting)
            while not self.is_stopped and (left := due - self.now()) > 0:
                self._clock.sleep(min(left, _SECONDS_TO_NOTICE_A_STOP))
            if self.now() >= deadline:
                self.stop()
            turn.release()
            self._handed_back.acquire()
        if self._crash:
            raise self._crash

    def _queue(self, turn: threading.Semaphore, seconds: float) -> None:
        heapq.heappush(self._waiting, (self.now() + max(seconds, 0), next(self._order), turn))
