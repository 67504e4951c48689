"""Durations and instants as manifests spell them."""

import re
import time
from datetime import datetime
from functools import lru_cache

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
UNIT_PATTERN = f"({'|'.join(_UNITS)})"
_PART = r"([0-9]{1,12}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})" + UNIT_PATTERN
_DURATION = f"^(0|({_PART})+)$"


@lru_cache(maxsize=4096)
def seconds(text: str) -> float:
    """A Go-style duration, with `d` for days."""
    if len(text) > 64 or not re.fullmatch(_DURATION, text):
        raise ValueError(f"{text[:64]!r} is not a duration; write a number and a unit, as in 90s or 1h30m")
    return float(sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text)))


def spelled(length: float) -> str:
    """A number of seconds as a duration, such as 1h30m."""
    minutes, rest = divmod(round(length, 3), 60)
    parts = (minutes // 60, "h"), (minutes % 60, "m"), (rest, "s")
    return "".join(f"{number:g}{unit}" for number, unit in parts if number) or "0s"


def instant(text: str) -> float:
    """An RFC 3339 instant, as seconds since the epoch."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise ValueError(f"{text[:64]!r} is not an instant; write it as in 2027-03-01T09:00:00Z")
    return moment.timestamp()


@lru_cache(maxsize=1024)
def stamp(at: float) -> str:
    """Seconds since the epoch, as RFC 3339 in UTC, to the second."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
