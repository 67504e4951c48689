"""Time zones: the one place where wall-clock times become instants.

Days are numbered from 1970-01-01, and a *wall* time is the clock's reading as seconds since that midnight.
"""

from bisect import bisect_left
from collections.abc import Callable
from datetime import date, datetime
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple
from zoneinfo import ZoneInfo

from recur.api.base import Invalid, shown, suggestion
from recur.api.spec import MissingTimePolicy
from recur.timing.ticks import DAY, span

_EPOCH = date(1970, 1, 1).toordinal()


def number_of(day: date) -> int:
    return day.toordinal() - _EPOCH


def date_of(number: int) -> date:
    return date.fromordinal(number + _EPOCH)


# Occurrences lie from the epoch to here, which leaves room to look around a day without leaving year 9999.
LAST_DAY = number_of(date(9990, 1, 1))
END = LAST_DAY * DAY


class Change(NamedTuple):
    """A clock change: the instant at which a zone goes from one offset to another."""

    at: int
    before: int
    after: int

    def instant(self, wall: int, missing: MissingTimePolicy) -> int | None:
        """When the clock first shows a time that is near this change."""
        if wall < self.at + self.before:
            return wall - self.before
        if wall >= self.at + self.after:
            return wall - self.after
        return {"EndOfGap": self.at, "Shift": wall - self.before, "Skip": None}[missing]


class Day(NamedTuple):
    """A local day: the instants from `start` up to `end`. Without a `change` it is 24 plain hours."""

    number: int
    start: int
    end: int
    change: Change | None

    def place(self, walls: Callable[[int], int], missing: MissingTimePolicy, twice: bool) -> int:
        """The seconds of this day at which the clock shows the times `walls(number of a day)`, as bits.

        The days on either side take part, since a change at midnight carries times across it.
        """
        if self.change is None:
            return walls(self.number)
        at, before, after = self.change
        wanted = sum(walls(self.number - 1 + index) << index * DAY for index in range(3))
        origin = (self.number - 1) * DAY - before
        cut, jump = at - origin, after - before
        bits = wanted & span(0, cut)
        if jump < 0 and not twice:
            bits |= wanted >> cut << (cut - jump)
        else:
            bits |= wanted >> (cut + jump) << cut
        if (lost := wanted & span(cut, cut + jump)) and missing != "Skip":
            bits |= lost if missing == "Shift" else 1 << cut
        return bits >> (self.start - origin) & span(0, self.end - self.start)

    def read(self, bits: int) -> int:
        """What the clock shows at those seconds of this day, as bits."""
        if self.change is None:
            return bits
        at, before, after = self.change
        early = bits & span(0, at - self.start)
        lead = self.start - (self.number - 1) * DAY
        return (early << (lead + before) | (bits ^ early) << (lead + after)) >> DAY & span(0, DAY)


class Zone:
    """A time zone, seen as a sequence of local days."""

    __slots__ = ("info",)

    def __init__(self, info: ZoneInfo) -> None:
        self.info = info

    def offset(self, at: int) -> int:
        offset = datetime.fromtimestamp(at, self.info).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    def day(self, number: int) -> Day:
        return _day(self, number)

    def day_at(self, at: int) -> Day:
        day = _day(self, at // DAY)
        while at < day.start:
            day = _day(self, day.number - 1)
        while at >= day.end:
            day = _day(self, day.number + 1)
        return day

    def instant(self, wall: int, missing: MissingTimePolicy) -> int | None:
        """When the clock first shows that time; None if it never does and the policy is to skip."""
        day = _day(self, wall // DAY)
        return day.change.instant(wall, missing) if day.change else day.start + wall % DAY


@lru_cache(maxsize=1 << 16)
def _day(zone: Zone, number: int) -> Day:
    midnight = number * DAY
    around = range(midnight - 2 * DAY, midnight + 2 * DAY)
    before, after = zone.offset(around.start), zone.offset(around.stop)
    if before == after:
        return Day(number, midnight - before, midnight + DAY - before, None)
    at = around.start + bisect_left(around, True, key=lambda at: zone.offset(at) != before)
    change = Change(at, before, after)
    start, end = (change.instant(wall, "EndOfGap") or 0 for wall in (midnight, midnight + DAY))
    return Day(number, start, end, change if start - abs(after - before) < at <= end else None)


@cache
def zone_names() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text("ascii").split()) - {"Factory"}


@cache
def zone_named(name: str) -> Zone:
    """A zone by the rules in the tzdata package, so that a laptop and a pod agree whatever their systems."""
    if name not in zone_names():
        cities = [known for known in zone_names() if known.lower().endswith(f"/{name.lower()}")]
        hint = f"; did you mean {min(cities)}?" if cities else suggestion(name, zone_names())
        if "+" in name or "-" in name[:4]:
            hint = "; an offset would not follow clock changes, so name a city"
        raise Invalid(
            "spec.timeZone", f"{shown(name)} is not an IANA zone such as Europe/Berlin or UTC{hint}"
        )
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as rules:
        return Zone(ZoneInfo.from_file(rules, name))
