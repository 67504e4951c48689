"""`spec.schedule`: cron expressions and the words that start with @."""

from calendar import isleap, monthrange
from functools import lru_cache
from typing import NamedTuple

from recur.api.base import Invalid, shown, suggestion
from recur.api.values import seconds
from recur.timing.cronfield import LAST, Field, read_fields, resolve_hashes
from recur.timing.identity import ALIASES, MANUAL
from recur.timing.sources import Days, new_year
from recur.timing.ticks import Times

_FIELD = "spec.schedule"
_LONGEST_INTERVAL = 36500 * 86400


class CronDays(Days):
    """The dates that the three day fields allow."""

    __slots__ = ("_known", "months", "of_month", "of_week")

    def __init__(self, of_month: Field, months: Field, of_week: Field) -> None:
        self.of_month, self.months, self.of_week = of_month, months, of_week
        self._known: dict[tuple[int, bool], int] = {}

    def of_year(self, year: int) -> int:
        shape = new_year(year) % 7, isleap(year)  # Years come in only 14 shapes.
        if (bits := self._known.get(shape)) is None:
            bits = passed = 0
            for month in range(1, 13):
                from_monday, length = monthrange(year, month)
                if month in self.months.values:
                    bits |= _in_month(self.of_month, self.of_week, (from_monday + 1) % 7, length) << passed
                passed += length
            self._known[shape] = bits
        return bits


@lru_cache(maxsize=8192)
def _in_month(of_month: Field, of_week: Field, first_weekday: int, length: int) -> int:
    def weekday(day: int) -> int:
        return (first_weekday + day - 1) % 7

    def nearest_weekday(day: int) -> int:
        if weekday(day) == 6:
            return day - 1 if day > 1 else day + 2
        if weekday(day) == 0:
            return day + 1 if day < length else day - 2
        return day

    def by_weekday(day: int) -> bool:
        last = day + 7 > length and (weekday(day), LAST) in of_week.nth
        return last or weekday(day) in of_week.values or (weekday(day), (day + 6) // 7) in of_week.nth

    dated = {*of_month.values, *(length - back for back in of_month.from_end)}
    dated |= {nearest_weekday(length if day == LAST else day) for day in of_month.nearest if day <= length}
    combine = all if of_month.star or of_week.star else any
    return sum(1 << day - 1 for day in range(1, length + 1) if combine((day in dated, by_weekday(day))))


class NeverMatches(Invalid):
    """A well-formed expression for a date that does not exist."""


@lru_cache(maxsize=4096)
def _days(of_month: Field, months: Field, of_week: Field) -> CronDays | None:
    days = CronDays(of_month, months, of_week)
    return days if any(map(days.of_year, range(2028, 2056))) else None


class Cron(NamedTuple):
    """A parsed cron expression."""

    days: CronDays
    times: Times
    elapsed: bool  # whether it keeps its pace through clock changes, and not its time of day


def _split(text: str) -> list[str]:
    fields = text.upper().split()
    if fields and fields[0].startswith(("CRON_TZ=", "TZ=")):
        zone = text.split()[0].partition("=")[2]
        raise Invalid(_FIELD, f"{shown(text)} names a zone; take it out and set timeZone: {shown(zone)}")
    if len(fields) not in (5, 6):
        raise Invalid(
            _FIELD,
            f"{shown(text)} has {len(fields)} field{'' if len(fields) == 1 else 's'}; write five (minute,"
            ' hour, day of month, month, day of week) as in "30 9 * * MON-FRI", or six with seconds first',
        )
    return fields


def without_hashes(text: str, job: str) -> str:
    """An expression with H worked out for the job `namespace/name`."""
    if "H" not in text.upper() or text.lstrip().startswith("@"):
        return text
    fields = _split(text)
    resolved = resolve_hashes(fields, job)
    return text if resolved == fields else " ".join(resolved)


def _read_cron(text: str) -> Cron:
    fields = _split(text)
    second, minute, hour, of_month, month, of_week = read_fields(fields)
    days = _days(of_month, month, of_week)
    if days is None:
        raise NeverMatches(
            _FIELD, f"{shown(text)} never matches a date; for a job that runs only on request, use {MANUAL}"
        )
    elapsed = fields[-5][0] in "*?" or fields[-4][0] in "*?" or len(hour.values) == 24
    return Cron(days, Times(hour.values, minute.values, second.values), elapsed)


def _read_interval(text: str) -> int:
    try:
        step = round(seconds(text), 6)
    except ValueError as error:
        raise Invalid(_FIELD, f"after @every, {error}") from None
    if not 1 <= step <= _LONGEST_INTERVAL or step % 1:
        raise Invalid(_FIELD, f"@every takes whole seconds from 1s to 36500d, as in @every 90s, not {text}")
    return int(step)


def read_schedule(text: str) -> Cron | int | None:
    """An expression without H: as cron, as the seconds of @every, or as None for @manual."""
    if not text.lstrip().startswith("@"):
        return _read_cron(text)
    word, *rest = text.split()
    word = word.lower()
    if word == "@every":
        return _read_interval(" ".join(rest))
    if word == MANUAL and not rest:
        return None
    if word in ALIASES and not rest:
        return _read_cron(ALIASES[word])
    if word == "@reboot":
        raise Invalid(_FIELD, f"@reboot has no meaning in a cluster; use runAt to run once, or {MANUAL}")
    known = [*ALIASES, MANUAL, "@every 90s"]
    raise Invalid(_FIELD, f"{shown(text)} is not one of {', '.join(known)}{suggestion(word, known)}")
