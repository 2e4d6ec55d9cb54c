"""The clock that every wait is given."""

from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since the Unix epoch."""

    def sleep(self, seconds: float) -> None:
        """May raise Interrupted."""


class Interrupted(Exception):
    """The user asked us to stop."""
