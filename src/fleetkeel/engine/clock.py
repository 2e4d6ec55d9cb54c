"""The real clock."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from fleetkeel.core.clock import Interrupted


class SystemClock:
    """Wall time, with sleeps that `interrupt` ends from any thread."""

    def __init__(self) -> None:
        self._interrupted = threading.Event()

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        if self._interrupted.wait(max(seconds, 0)):
            raise Interrupted

    def together(self, jobs: Sequence[Callable[[], None]]) -> None:
        with ThreadPoolExecutor(len(jobs)) as pool:
            try:
                running = [pool.submit(job) for job in jobs]
                wait(running)
            except KeyboardInterrupt:
                # Only the main thread hears Ctrl-C. The pool waits while the jobs tidy up.
                self.interrupt()
                raise
        for each in running:
            each.result()

    def interrupt(self) -> None:
        self._interrupted.set()
