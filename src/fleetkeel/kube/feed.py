"""Keeps one store current: a list, then one short watch after another."""

from __future__ import annotations

import gc
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Generic, TypeVar

from fleetkeel.core.model.cluster import Json, Unreachable
from fleetkeel.kube.calls import Call, CaughtUp, pages
from fleetkeel.kube.stores import Store

if TYPE_CHECKING:
    from fleetkeel.kube.client import Api

log = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 8


class Feed(Generic[T]):
    """`parse` gives None for an object that is of no interest. `lock` guards the store."""

    def __init__(
        self,
        api: Api,
        path: str,
        key: Callable[[Json], str],
        parse: Callable[[Json], T | None],
        store: Store[T],
        lock: AbstractContextManager[object],
    ) -> None:
        self._api, self._path = api, path
        self._key, self._parse = key, parse
        self._store, self._lock = store, lock
        self._version: str | None = None
        """Where the next watch starts. None calls for a list."""
        self._wait = _FIRST_WAIT_SECONDS
        self.current_at = -math.inf
        """The store has every change up to this moment, by the local clock."""
        self.error: Exception | None = None
        """What stops it, if that will not pass by itself."""

    def list(self, call: Call) -> None:
        started, listed = self._api.clocks.local(), {}
        with collector_paused():
            for page in pages(call, self._path):
                version = page["metadata"]["resourceVersion"]
                for item in page["items"]:
                    if (parsed := self._parse(item)) is not None:
                        listed[self._key(item)] = parsed
            with self._lock:
                self._store.put_list(listed)
        self._version, self.current_at = version, started

    def step(self) -> float:
        """One watch. Returns how long to wait before the next."""
        try:
            if self._version is None:
                self.list(self._api.call)
            has_caught_up = self._watch()
        except Unreachable:
            log.debug("watch of %s lost, so it will be listed again", self._path)
            self._version = self.error = None
        except Exception as error:  # No one would hear it on this thread.
            self.error = error
        else:
            self.error = None
            if has_caught_up:
                self._wait = _FIRST_WAIT_SECONDS
                return 0
        wait, self._wait = self._wait, min(2 * self._wait, _LONGEST_WAIT_SECONDS)
        return wait

    def _watch(self) -> bool:
        """Whether it caught up."""
        assert self._version is not None
        has_caught_up = False
        for event in self._api.watch(self._path, self._version):
            if isinstance(event, CaughtUp):
                self.current_at = max(self.current_at, event.moment)
                has_caught_up = True
                continue
            kind, item = event["type"], event["object"]
            if kind == "ERROR":
                # Mostly 410: the server no longer has the changes since our version.
                log.debug("watch of %s ended with status=%s", self._path, item.get("code"))
                self._version = None
                return False
            if kind != "BOOKMARK":
                parsed = None if kind == "DELETED" else self._parse(item)
                with self._lock:
                    self._store.put(self._key(item), parsed)
            self._version = item["metadata"]["resourceVersion"]
        return has_caught_up


@contextmanager
def collector_paused() -> Iterator[None]:
    """JSON has no cycles, and searching its pages for them takes half the time of a large list."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
