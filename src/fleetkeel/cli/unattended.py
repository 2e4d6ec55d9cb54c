"""Keeps a move in order when whoever started it goes away."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import IO, Any, NoReturn, cast

# CI systems cancel a job with SIGTERM, and a dropped connection brings SIGHUP.
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """Each acts as Ctrl-C does. One that is ignored, as under nohup, stays so.

    Afterwards all are ignored, so that none costs the last message or changes the exit code. A pod
    that has evicted itself gets SIGTERM at just that moment.
    """
    for number in _STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        yield
    finally:
        for number in _STOPS:
            signal.signal(number, signal.SIG_IGN)


def _interrupt(number: int, _frame: object) -> NoReturn:
    # Shells and CI systems send several. Only a second Ctrl-C may cut the tidying short.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if number == signal.SIGHUP:
        raise KeyboardInterrupt("Stopped because the terminal hung up.")
    raise KeyboardInterrupt


class Output:
    """A stream that discards what it is given once it cannot be written, as after `| head`."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self.is_lost = False

    def write(self, text: str) -> int:
        with self._discarding():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._discarding():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _discarding(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            self.is_lost = True
            # Python flushes again as it exits, and a failure there would change the exit code.
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def dispensable_output() -> Iterator[Output]:
    """Guards both streams, and yields standard output."""
    with Path(os.devnull).open("w") as nowhere:
        # A stream that was closed before the program began is None.
        output, errors = Output(sys.stdout or nowhere), Output(sys.stderr or nowhere)
        with redirect_stdout(cast("IO[str]", output)), redirect_stderr(cast("IO[str]", errors)):
            yield output
