"""The clock that every wait is given."""

from collections.abc import Callable, Sequence
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since the Unix epoch."""

    def sleep(self, seconds: float) -> None:
        """May raise Interrupted."""

    def together(self, jobs: Sequence[Callable[[], None]]) -> None:
        """Runs jobs that wait on this clock side by side. Once all end, raises the first error."""


class Interrupted(Exception):
    """The user asked us to stop."""
