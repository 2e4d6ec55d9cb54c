"""Sends a request again when a busy API server asks for that with Retry-After, as kubectl does."""

from collections.abc import Callable

from urllib3 import BaseHTTPResponse

MAX_RETRIES = 10
# A move cannot renew its leases while it waits here, so this must stay well below their life.
MAX_WAIT_SECONDS = 15

Send = Callable[[int], BaseHTTPResponse]
"""Takes the number of earlier attempts, for the log."""


def send_patiently(
    send: Send, now: Callable[[], float], sleep: Callable[[float], None]
) -> BaseHTTPResponse:
    """Returns the last response, which is still a refusal if the time or the retries ran out."""
    deadline = now() + MAX_WAIT_SECONDS
    response = send(0)
    for retries in range(1, MAX_RETRIES + 1):
        seconds = _retry_after(response)
        if seconds is None or now() + seconds > deadline:
            break
        response.drain_conn()
        sleep(seconds)
        response = send(retries)
    return response


def _retry_after(response: BaseHTTPResponse) -> float | None:
    is_busy = response.status == 429 or response.status >= 500
    seconds = response.headers.get("Retry-After", "")
    return float(seconds) if is_busy and seconds.isdecimal() else None
