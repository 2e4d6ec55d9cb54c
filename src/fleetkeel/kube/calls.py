"""What the API's requests and replies look like, whatever carries them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol
from urllib.parse import quote, urlencode

from fleetkeel.core.model.cluster import Json

PAGE_SIZE = 500


@dataclass(frozen=True)
class Reply:
    status: int
    body: Json

    @property
    def message(self) -> str:
        return str(self.body.get("message") or f"HTTP {self.status}").rstrip(".")


class CaughtUp(NamedTuple):
    """A watch has delivered every change up to this moment, by the connection's local clock."""

    moment: float


class Call(Protocol):
    def __call__(
        self, method: str, path: str, body: Json | None = None, accept: tuple[int, ...] = ()
    ) -> Reply:
        """Raises a Refusal unless the status is a success or is in `accept`."""


def pages(call: Call, path: str, **query: str) -> Iterator[Json]:
    """Every page shows the cluster as it was when the first page was read."""
    while True:
        page = call("GET", f"{path}?{urlencode({'limit': PAGE_SIZE, **query})}").body
        yield page
        if not (token := page["metadata"].get("continue")):
            return
        query["continue"] = token


def root(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else f"/apis/{quote(api_version)}"


def in_namespace(namespace: str, api_version: str = "v1") -> str:
    return f"{root(api_version)}/namespaces/{quote(namespace, safe='')}"
