"""Terraform's wire values (msgpack) and stored values (JSON) to plain Python, and back."""

import json
from decimal import Decimal
from typing import Any

import msgpack

from fleetkeel.core.schema.field import Field, Fields, Kind
from fleetkeel.core.values import UNKNOWN, Value

_NUMBERS = (Kind.INTEGER, Kind.NUMBER, Kind.INTEGER_LIST)


def decode(fields: Fields, packed: bytes) -> Any:
    # Every extension type is an unknown value; newer ones only add hints about it.
    return conform(fields, msgpack.unpackb(packed, ext_hook=lambda *_: UNKNOWN)) if packed else None


def decode_json(fields: Fields, text: bytes) -> Any:
    return conform(fields, json.loads(text))


def encode(fields: Fields, values: Value) -> bytes:
    packed: bytes = msgpack.packb(_exact(conform(fields, values)), default=_pack_unknown)
    return packed


def _exact(value: Value) -> Value:
    """As a float, 0.1 would arrive as 0.1000000000000000055, unlike the configuration's."""
    if isinstance(value, dict):
        return {name: _exact(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_exact(item) for item in value]
    return repr(value) if isinstance(value, float) else value


def _pack_unknown(value: object) -> msgpack.ExtType:
    if value is not UNKNOWN:
        raise TypeError(f"cannot send a {type(value).__name__} to Terraform")
    return msgpack.ExtType(0, b"\x00")


def conform(fields: Fields, values: Value) -> Any:
    """Exactly the schema's attributes: other releases and providers store more, or fewer."""
    if values is None or values is UNKNOWN:
        return values
    return {name: _conform(field, values.get(name)) for name, field in fields.items()}


def _conform(field: Field, value: Value) -> Value:
    if not field.is_block:
        if field.kind not in _NUMBERS:
            return value
        return [_number(item) for item in value] if isinstance(value, list) else _number(value)
    if field.kind is Kind.OBJECT or value is UNKNOWN:
        return conform(field.fields, value)
    return [conform(field.fields, body or {}) for body in value or ()]


def _number(value: Value) -> Value:
    """Terraform sends a number as text when a float cannot hold it exactly, as with 0.1."""
    if isinstance(value, str | float):
        exact = Decimal(value)
        is_whole = abs(exact) < 2**63 and exact == exact.to_integral_value()
        return int(exact) if is_whole else float(exact)
    return value
