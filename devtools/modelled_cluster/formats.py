"""The API's conventions: times, selectors, merge patches and Status replies."""

import re
from datetime import UTC, datetime
from functools import lru_cache

_OUTER_COMMA = re.compile(r",(?![^(]*\))")
_SET = re.compile(r"(\S+)\s+(in|notin)\s*\((.*)\)")
_EQUALITY = re.compile(r"([^!=\s]+)\s*(!=|==|=)\s*(\S*)")
_REASONS = {
    400: "BadRequest",
    403: "Forbidden",
    404: "NotFound",
    409: "Conflict",
    410: "Expired",
    422: "Invalid",
    429: "TooManyRequests",
}
MODIFIED = (
    "the object has been modified; please apply your changes to the latest version and try again"
)


class Failure(Exception):
    """An answer that is not a success."""

    def __init__(self, code, message, **details):
        super().__init__(message)
        self.code = code
        self.body = {
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {},
            "status": "Failure",
            "message": message,
            **({"reason": _REASONS[code]} if code in _REASONS else {}),
            **({"details": details} if details else {}),
            "code": code,
        }


def not_found(kind, name):
    return Failure(404, f'{kind} "{name}" not found', name=name, kind=kind)


def conflict(kind, name, why):
    message = f'Operation cannot be fulfilled on {kind} "{name}": {why}'
    return Failure(409, message, name=name, kind=kind)


@lru_cache(maxsize=4096)
def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def condition(kind, holds, since, **more):
    return {"type": kind, "status": str(holds), "lastTransitionTime": timestamp(since), **more}


def merged(document, patch):
    """A JSON merge patch (RFC 7386). The document is left as it was."""
    if not isinstance(patch, dict):
        return patch
    result = dict(document) if isinstance(document, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


@lru_cache(maxsize=1024)
def requirements(selector):
    """A label or field selector as (key, values, wanted). With no values, any value matches."""
    found = []
    for term in filter(None, map(str.strip, _OUTER_COMMA.split(selector))):
        if match := _SET.fullmatch(term):
            values = frozenset(map(str.strip, match[3].split(",")))
            found.append((match[1], values, match[2] == "in"))
        elif match := _EQUALITY.fullmatch(term):
            found.append((match[1], frozenset({match[3]}), match[2] != "!="))
        elif re.fullmatch(r"!?[\w./-]+", term):
            found.append((term.removeprefix("!"), None, not term.startswith("!")))
        else:
            raise Failure(400, f"unable to parse requirement: {term}")
    return tuple(found)


def matches(required, labels):
    return all(
        (key in labels if values is None else labels.get(key) in values) == wanted
        for key, values, wanted in required
    )
