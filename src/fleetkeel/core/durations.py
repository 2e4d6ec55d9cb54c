"""Durations as Terraform users write them: 90s, 10m, 1h30m."""

import re

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = rf"([0-9]{{1,18}}(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})"


def seconds(text: str) -> float:
    if text != "0" and not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f'"{text}" is not a duration. Write it like "90s", "10m" or "1h30m".')
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))


def spell(total_seconds: float) -> str:
    minutes, rest = divmod(round(total_seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


def roughly(total_seconds: float) -> str:
    """An age, in its largest unit alone."""
    units = (("d", 86400), ("h", 3600), ("m", 60))
    found = (f"{total_seconds // size:.0f}{u}" for u, size in units if total_seconds >= 2 * size)
    return next(found, f"{max(0, total_seconds):.0f}s")
