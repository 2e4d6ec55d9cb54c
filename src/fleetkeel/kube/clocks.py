"""Our own time and the API server's. Neither goes backwards."""

import math
import threading
from collections.abc import Callable

# A Date header is cut to whole seconds, and has been on its way for a while.
_DATE_LAG_SECONDS = 2


class Clocks:
    """Safe to share between threads."""

    def __init__(self, now: Callable[[], float]) -> None:
        # Wall time, because a monotonic clock stands still while a laptop sleeps.
        self._now = now
        self._lock = threading.Lock()
        self._set_back = 0.0
        self._local = self._server = -math.inf
        self._server_lead: float | None = None

    def local(self) -> float:
        with self._lock:
            now = self._now()
            self._set_back = max(self._set_back, self._local - now)
            self._local = max(self._local, now + self._set_back)
            return self._local

    def server(self) -> float:
        local = self.local()
        if self._server_lead is None:
            return local
        with self._lock:
            self._server = max(self._server, local + self._server_lead)
            return self._server

    def note_date(self, date: float) -> None:
        """The server's clock has just read at least this."""
        lead, known = date - self.local(), self._server_lead
        if known is None or not known - _DATE_LAG_SECONDS < lead < known:
            self._server_lead = lead
