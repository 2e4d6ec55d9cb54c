"""What the resource remembers beside its attributes. A stored format."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

from fleetkeel.core.rules.sizing import Resize, Sizes
from fleetkeel.core.values import Values
from fleetkeel.provider.resources.resource import check_format

FORMAT = 1

Condition = Literal["", "moving", "retired", "cutting"]
"""Whether a command's move holds the node group or has emptied it, or an apply left a cut."""


@dataclass(frozen=True)
class Private:
    declared: Values = field(default_factory=dict)
    """The sizes at the last apply."""
    live: Sizes | None = None
    """From the last read."""
    resize: Resize | None = None
    shown_cut: int = 0
    condition: Condition = ""
    heirs: Sequence[str] = ()
    """The Auto Scaling groups to which a handover that failed may have moved pods."""

    def encode(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self)}).encode()

    @classmethod
    def decode(cls, raw: bytes) -> "Private":
        if not raw:
            return cls()
        stored = json.loads(raw)
        check_format(stored["format"], FORMAT)
        return cls(
            stored["declared"],
            Sizes(**stored["live"]),
            stored["resize"] and Resize(**stored["resize"]),
            stored["shown_cut"],
            stored.get("condition", ""),
            stored.get("heirs", ()),
        )
