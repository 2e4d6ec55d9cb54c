"""What proves who we are to an API server, and when it is renewed."""

import base64
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from fleetkeel.core.problems import Problem, Refusal

# A credential must not expire on its way to the server.
_MARGIN_SECONDS = 10
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading another program's JSON raises when it does not have the expected shape."""


@dataclass(frozen=True)
class Credential:
    authorization: str | None = field(default=None, repr=False)
    """The value of the HTTP header."""
    certificate: bytes | None = field(default=None, repr=False)
    """A client certificate and its key, in PEM."""
    expires: float = math.inf

    def is_same_proof(self, other: "Credential") -> bool:
        """Whether the server would see no difference."""
        return (self.authorization, self.certificate) == (other.authorization, other.certificate)


Source = Callable[[], Credential]


class Credentials:
    """Keeps a credential while it lasts. Threads that need a new one share a single attempt."""

    def __init__(self, source: Source, now: Callable[[], float]) -> None:
        self._source = source
        self._now = now
        self._lock = threading.Lock()
        self._latest: Credential | Refusal | None = None

    def get(self, rejected: Credential | None = None) -> Credential:
        seen = self._latest
        if isinstance(seen, Credential) and seen is not rejected and self._is_fresh(seen):
            return seen
        with self._lock:
            if self._latest is None or self._latest is seen:
                try:
                    self._latest = self._source()
                except Refusal as refusal:
                    self._latest = refusal
            if isinstance(self._latest, Refusal):
                raise self._latest
            return self._latest

    def _is_fresh(self, credential: Credential) -> bool:
        return self._now() + _MARGIN_SECONDS < credential.expires


def bearer(token: str) -> str:
    token = token.strip()
    # The HTTP library would refuse such a header too, but its error would quote the token.
    if not (token.isascii() and token.isprintable()):
        raise unusable("The token holds a line break or another character that no token has.")
    return f"Bearer {token}"


def basic(name: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()


def unusable(fault: str, remedy: str = "Check that kubectl works with this context.") -> Refusal:
    return Refusal(Problem("No usable Kubernetes credentials", f"{fault} {remedy}"))
