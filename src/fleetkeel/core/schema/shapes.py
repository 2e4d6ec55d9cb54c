"""Spelling and comparing values.

hashicorp/aws stores "", 0, false and [] for what is omitted, and so do we, so that outputs and
state stay the same under both. Comparisons must therefore see through that spelling.
"""

import json

from fleetkeel.core.schema.field import Field, Fields, Kind
from fleetkeel.core.values import UNKNOWN, Value, Values, is_known

_ZEROS: dict[Kind, Value] = {Kind.STRING: "", Kind.INTEGER: 0, Kind.NUMBER: 0, Kind.BOOL: False}


def zero(field: Field) -> Value:
    if field.kind is Kind.OBJECT:
        return None
    return _ZEROS.get(field.kind, {} if field.kind is Kind.STRING_MAP else [])


def with_defaults(fields: Fields, values: Values) -> dict[str, Value]:
    filled = {name: _with_default(field, values.get(name)) for name, field in fields.items()}
    # State spells a range with no maximum so, and ignore_changes hands that back to us.
    if filled.get("max") == 0 and filled.get("min"):
        filled["max"] = None
    return filled


def _with_default(field: Field, value: Value) -> Value:
    if value is None or (value == "" and field.default is not None and not field.is_duration):
        return field.default
    if field.fields and isinstance(value, list):
        return [body if body is UNKNOWN else with_defaults(field.fields, body) for body in value]
    return value


def stored(field: Field, value: Value) -> Value:
    """The value as state spells it."""
    if value is None:
        return zero(field)
    if field.fields and isinstance(value, list):
        return [
            body
            if body is UNKNOWN
            else {name: stored(inner, body.get(name)) for name, inner in field.fields.items()}
            for body in value
        ]
    return value


def is_omitted(field: Field, value: Value) -> bool:
    if value is None:
        return True
    return value is not UNKNOWN and not value and not field.zero_matters


def canonical(field: Field, value: Value) -> Value:
    """One spelling for each meaning; None for everything that means "omitted"."""
    if is_omitted(field, value) or not is_known(value):
        return value if value else None
    if field.kind is Kind.OBJECT:
        return _canonical_body(field, value) or None
    if field.fields:
        value = [_canonical_body(field, body) for body in value]
    if field.kind in (Kind.STRING_SET, Kind.BLOCK_SET):
        value = sorted(value, key=lambda item: json.dumps(item, sort_keys=True))
    unset = field.unset
    if field.fields and unset:
        unset = [_canonical_body(field, body) for body in unset]
    return None if value == unset else value


def _canonical_body(field: Field, body: Values) -> Values:
    spelt = {name: canonical(inner, body.get(name)) for name, inner in field.fields.items()}
    return {name: value for name, value in spelt.items() if value is not None}


def same(field: Field, one: Value, other: Value) -> bool:
    """Whether two values mean the same. An unknown value is the same as nothing."""
    return is_known(one) and bool(one == other or canonical(field, one) == canonical(field, other))


def same_in_state(field: Field, one: Value, other: Value) -> bool:
    """Like `same`, but blind to what state cannot tell apart: 0 and an omitted number."""
    return same(field, stored(field, one), stored(field, other)) or same(field, one, other)
