"""One row of a schema: an attribute, or a block with rows of its own."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fleetkeel.core.values import Value


class Kind(enum.Enum):
    STRING = "string"
    INTEGER = "integer"
    NUMBER = "number"
    BOOL = "bool"
    STRING_SET = "set of strings"
    STRING_LIST = "list of strings"
    INTEGER_LIST = "list of integers"
    STRING_MAP = "map of strings"
    BLOCK = "block"
    """At most one, held in a list, as the SDK of hashicorp/aws holds it."""
    BLOCK_LIST = "list of blocks"
    BLOCK_SET = "set of blocks"
    OBJECT = "single block"


class Role(enum.Enum):
    """How a top-level argument is managed."""

    SETTING = enum.auto()
    """Compared with the group, and sent whole when it differs."""
    SIZE = enum.auto()
    ENTRIES = enum.auto()
    """A collection that is managed entry by entry."""
    IDENTITY = enum.auto()
    """Changing it replaces the group."""
    LOCAL = enum.auto()
    """Steers the provider; AWS does not store it."""
    OUTPUT = enum.auto()


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    api: str | None
    """The member of the API's structure."""
    description: str
    role: Role = Role.SETTING
    required: bool = False
    computed: bool = False
    """When omitted, whatever AWS has is right."""
    sensitive: bool = False
    default: Value = None
    initial: Value = None
    """What a computed value starts as, where hashicorp/aws does not leave that to AWS."""
    unset: Value = None
    """The value that clears it in AWS, and that therefore means the same as omitting it."""
    zero_matters: bool = False
    """0 is a setting of its own, although state also spells an omitted number as 0."""
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None
    """Of a number, or of a string's length."""
    pattern: tuple[str, str] | None = None
    """A regular expression, and what it asks for in words."""
    is_duration: bool = False
    fields: Mapping[str, "Field"] = field(default_factory=dict)

    @cached_property
    def is_block(self) -> bool:
        return self.kind in (Kind.BLOCK, Kind.BLOCK_LIST, Kind.BLOCK_SET, Kind.OBJECT)


Fields = Mapping[str, Field]


def table(*fields: Field) -> Fields:
    return {row.name: row for row in fields}


def block(
    name: str,
    api: str | None,
    description: str,
    *fields: Field,
    kind: Kind = Kind.BLOCK,
    **options: Any,
) -> Field:
    return Field(name, kind, api, description, fields=table(*fields), **options)
