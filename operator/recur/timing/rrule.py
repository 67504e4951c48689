"""Reading RFC 5545 recurrence rules."""

import re
from functools import lru_cache
from typing import NamedTuple

from recur.api.base import Invalid, shown, suggestion
from recur.api.fields import MAX_EVERY
from recur.timing.moments import Moment, moment

FREQUENCIES = ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
DAY_CODES = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")

# The parts that list numbers: their field in Rule, and their range. 0 is no value where it is signed.
_LISTS = {
    "BYSECOND": ("seconds", 0, 59),
    "BYMINUTE": ("minutes", 0, 59),
    "BYHOUR": ("hours", 0, 23),
    "BYMONTHDAY": ("month_days", -31, 31),
    "BYYEARDAY": ("year_days", -366, 366),
    "BYWEEKNO": ("weeks", -53, 53),
    "BYMONTH": ("months", 1, 12),
    "BYSETPOS": ("positions", -366, 366),
}
_PARTS = ("FREQ", "INTERVAL", "COUNT", "UNTIL", "BYDAY", "WKST", *_LISTS)
_ONLY_WITH = {"BYWEEKNO": ("YEARLY",), "BYYEARDAY": ("YEARLY",), "BYMONTHDAY": ("DAILY", "MONTHLY", "YEARLY")}


class Rule(NamedTuple):
    """A parsed recurrence rule.

    Weekdays count from Monday as 0, each with its place in the month or year, or 0 for all of them.
    """

    frequency: str
    interval: int = 1
    total: int | None = None  # COUNT
    until: Moment | None = None
    week_start: int = 0
    weekdays: tuple[tuple[int, int], ...] = ()
    seconds: tuple[int, ...] = ()
    minutes: tuple[int, ...] = ()
    hours: tuple[int, ...] = ()
    month_days: tuple[int, ...] = ()
    year_days: tuple[int, ...] = ()
    weeks: tuple[int, ...] = ()
    months: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()


def _refusal(problem: str) -> Invalid:
    return Invalid("spec.rrule", f"{problem} (a valid rule is FREQ=MONTHLY;BYDAY=-1FR)")


def _number(part: str, text: str, low: int, high: int) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,9}", text):
        raise _refusal(f"{part} value {shown(text)} is not a number")
    if not low <= int(text) <= high or (low < 0 and int(text) == 0):
        allowed = f"1 to {high}, or -1 to {low} from the end" if low < 0 else f"{low}-{high}"
        raise _refusal(f"{part} value {text} is out of range ({allowed})")
    return int(text)


def _day_code(part: str, text: str) -> int:
    if text not in DAY_CODES:
        raise _refusal(f"{part} value {shown(text)} is not one of {', '.join(DAY_CODES)}")
    return DAY_CODES.index(text)


def _weekday(text: str, parts: dict[str, str]) -> tuple[int, int]:
    code = text.lstrip("+-0123456789")
    day, place = _day_code("BYDAY", code), text.removesuffix(code)
    if not place:
        return day, 0
    if parts["FREQ"] in ("DAILY", "WEEKLY") or "BYWEEKNO" in parts:
        raise _refusal(f"BYDAY={text} has a number, which needs FREQ=MONTHLY or YEARLY, and no BYWEEKNO")
    most = 53 if parts["FREQ"] == "YEARLY" and "BYMONTH" not in parts else 5
    return day, _number("BYDAY", place, -most, most)


def _until(text: str) -> Moment:
    match = re.fullmatch(r"([0-9]{4})([0-9]{2})([0-9]{2})(?:(T[0-9]{2})([0-9]{2})([0-9]{2}Z?))?", text)
    if match is None:
        raise _refusal(f"UNTIL value {shown(text)} is not written as 20271231 or 20271231T090000Z")
    return moment("spec.rrule", "-".join(match.groups()[:3]) + ":".join(filter(None, match.groups()[3:])))


def _split(text: str) -> dict[str, str]:
    text = text.strip().upper()
    for word, field in ("DTSTART", "startAt"), ("EXDATE", "skipDates"), ("TZID", "timeZone"):
        if word in text:
            raise _refusal(f"{word} does not go in the rule; use {field}")
    parts: dict[str, str] = {}
    for part in filter(None, text.removeprefix("RRULE:").split(";")):
        name, _, value = (word.strip() for word in part.partition("="))
        if name not in _PARTS:
            raise _refusal(f"{shown(name)} is not a part of a rule{suggestion(name, _PARTS)}")
        if name in parts:
            raise _refusal(f"{name} is given twice")
        parts[name] = value
    return parts


@lru_cache(maxsize=1024)
def read_rrule(text: str) -> Rule:
    parts = _split(text)
    frequency = parts.get("FREQ")
    if frequency not in FREQUENCIES:
        given = "is missing" if frequency is None else f"is {shown(frequency)}"
        raise _refusal(
            f"FREQ {given}; it must be DAILY, WEEKLY, MONTHLY or YEARLY."
            " For shorter periods use schedule or recurrence"
        )
    if "COUNT" in parts and "UNTIL" in parts:
        raise _refusal("COUNT and UNTIL cannot be used together")
    for name, allowed in _ONLY_WITH.items():
        if name in parts and frequency not in allowed:
            raise _refusal(f"{name} needs FREQ={' or '.join(allowed)}")
    lists = {
        field: tuple(sorted({_number(name, item.strip(), low, high) for item in parts[name].split(",")}))
        for name, (field, low, high) in _LISTS.items()
        if name in parts
    }
    days = parts["BYDAY"].split(",") if "BYDAY" in parts else ()
    return Rule(
        frequency,
        _number("INTERVAL", parts.get("INTERVAL", "1"), 1, MAX_EVERY),
        _number("COUNT", parts["COUNT"], 1, MAX_EVERY) if "COUNT" in parts else None,
        _until(parts["UNTIL"]) if "UNTIL" in parts else None,
        _day_code("WKST", parts.get("WKST", "MO")),
        tuple(sorted({_weekday(day.strip(), parts) for day in days})),
        **lists,
    )
