"""Clocks for the sandbox. Each can also be given to the code under test."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

START_OF_2026 = 1_767_225_600.0


class Clock(Protocol):
    def now(self) -> float: ...


class Follower(Protocol):
    def next_due(self) -> float: ...

    def run_until(self, moment: float) -> None: ...


class FastClock:
    """Starts at the real time and runs `speed` times as fast."""

    def __init__(self, speed: float) -> None:
        if not 0 < speed < float("inf"):
            raise ValueError(f"The speed must be a number above 0, not {speed}.")
        self.speed = speed
        self._start = time.time()
        self._origin = time.monotonic()

    def now(self) -> float:
        return self._start + (time.monotonic() - self._origin) * self.speed

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0) / self.speed)

    def together(self, jobs: Sequence[Callable[[], None]]) -> None:
        with ThreadPoolExecutor(len(jobs)) as pool:
            list(pool.map(lambda job: job(), jobs))


class SteppedClock:
    """Stands still until it is advanced, then stops at each event on the way."""

    def __init__(self, start: float = START_OF_2026) -> None:
        self._now = start
        self._followers: list[Follower] = []
        self._lock = threading.Lock()
        self._sleepers: list[tuple[float, int, threading.Semaphore]] = []
        self._order = itertools.count()

    def now(self) -> float:
        return self._now

    def advance(self, seconds: float) -> None:
        end = self._now + max(seconds, 0)
        while self._followers:
            follower = min(self._followers, key=lambda each: each.next_due())
            due = follower.next_due()
            if due > end:
                break
            self._reach(due)
            follower.run_until(due)
        self._reach(end)

    def sleep(self, seconds: float) -> None:
        if not self._sleepers:
            self.advance(seconds)
            return
        turn = threading.Semaphore(0)
        self._queue(turn, seconds)
        self._wake_next()
        turn.acquire()

    def together(self, jobs: Sequence[Callable[[], None]]) -> None:
        """One job runs at a time, and hands over when it sleeps, so the order never varies."""
        errors: list[BaseException] = []
        running, all_done = set(range(len(jobs))), threading.Semaphore(0)

        def live(number: int, turn: threading.Semaphore) -> None:
            turn.acquire()
            try:
                jobs[number]()
            except BaseException as error:
                errors.append(error)
            running.remove(number)
            if running:
                self._wake_next()
            else:
                all_done.release()

        for number in range(len(jobs)):
            self._queue(turn := threading.Semaphore(0), 0)
            threading.Thread(target=partial(live, number, turn), daemon=True).start()
        self._wake_next()
        all_done.acquire()
        if errors:
            raise errors[0]

    def _queue(self, turn: threading.Semaphore, seconds: float) -> None:
        heapq.heappush(self._sleepers, (self._now + max(seconds, 0), next(self._order), turn))

    def _wake_next(self) -> None:
        due, _, turn = heapq.heappop(self._sleepers)
        try:
            self.advance(due - self._now)
        finally:
            turn.release()

    def lead(self, follower: Follower) -> None:
        self._followers.append(follower)

    def _reach(self, moment: float) -> None:
        with self._lock:
            self._now = max(self._now, moment)
