"""The dates and times of a rule that repeats by days, weeks, months or years.

dateutil says which dates of one year match. Intervals and positions are arithmetic on that answer, so
nothing walks from the rule's start, and a rule that matches nothing cannot search for ever.
"""

from calendar import isleap
from collections.abc import Iterator
from datetime import date, datetime
from functools import lru_cache

from dateutil import rrule as dateutil

from recur.api.spec import MissingTimePolicy
from recur.timing.caches import interned, memoized
from recur.timing.rrule import Rule
from recur.timing.sources import Days, WallClock, new_year
from recur.timing.ticks import DAY, NOTHING, Bits, Ticks, Times, lowest, span, stride
from recur.timing.zone import Zone, date_of, number_of

_MAX_YEARS = 400  # years, after which the Gregorian calendar repeats


def _shape(year: int) -> tuple[int, bool, bool]:
    """Years of one shape have the same dates, weekdays and week numbers."""
    return new_year(year) % 7, isleap(year), isleap(year - 1)


_SAMPLE_YEARS = {_shape(year): year for year in range(2001, 2029)}


def completed(rule: Rule, start: int) -> Rule:
    """A rule with what it leaves open taken from its start, a wall time."""
    day, second = date_of(start // DAY), start % DAY
    if not (rule.weekdays or rule.month_days or rule.year_days or rule.weeks):
        if rule.frequency == "WEEKLY":
            rule = rule._replace(weekdays=((day.weekday(), 0),))
        elif rule.frequency == "MONTHLY":
            rule = rule._replace(month_days=(day.day,))
        elif rule.frequency == "YEARLY":
            rule = rule._replace(month_days=(day.day,), months=rule.months or (day.month,))
    return rule._replace(
        hours=rule.hours or (second // 3600,),
        minutes=rule.minutes or (second // 60 % 60,),
        seconds=rule.seconds or (second % 60,),
    )


@lru_cache(maxsize=4096)
def _matching(rule: Rule, year: int) -> int:
    plain = [dateutil.weekday(day) for day, place in rule.weekdays if not place]
    placed = [dateutil.weekday(day, place) for day, place in rule.weekdays if place]
    bits = 0
    # Given both kinds at once, dateutil would keep only the dates that are of both.
    for weekdays in [kind for kind in (plain, placed) if kind] or [list(dateutil.weekdays)]:
        for found in dateutil.rrule(
            dateutil.YEARLY,
            datetime(year, 1, 1),
            interval=10_000,  # so that there is no second year
            wkst=rule.week_start,
            bymonth=rule.months or (range(1, 13) if rule.frequency == "MONTHLY" else None),
            bymonthday=rule.month_days or None,
            byyearday=rule.year_days or None,
            byweekno=rule.weeks or None,
            byweekday=weekdays,
        ):
            bits |= 1 << number_of(found) - new_year(year)
    return bits


def _members(bits: int) -> Iterator[int]:
    while bits:
        yield lowest(bits)
        bits &= bits - 1


@lru_cache(maxsize=256)
def _picks(dates: int, times: int, positions: tuple[int, ...]) -> dict[int, tuple[int, ...]]:
    """BYSETPOS in one period: for each of its days, the places of the times that are picked."""
    days = list(_members(dates))
    size = len(days) * times
    picked: dict[int, tuple[int, ...]] = {}
    for place in sorted({p - 1 if p > 0 else size + p for p in positions if abs(p) <= size}):
        picked[days[place // times]] = (*picked.get(days[place // times], ()), place % times)
    return picked


class RuleDays(Days):
    """The dates of a completed rule, from the day of its start."""

    __slots__ = (
        "__weakref__",
        "_filters",
        "_known",
        "_picked_by_shape",
        "_rule",
        "_start",
        "_times",
        "years",
    )

    def __init__(self, rule: Rule, start: int, times: int) -> None:
        self._rule, self._start, self._times = rule, start, times
        self._filters = rule._replace(interval=1, positions=())
        self._known: dict[int, int] = {}
        self._picked_by_shape: dict[tuple[object, bool], dict[int, int]] = {}
        self.years = range(date_of(start).year, min(date_of(start).year + _MAX_YEARS, Days.years.stop))

    def _matches(self, year: int) -> int:
        return _matching(self._filters, _SAMPLE_YEARS[_shape(year)])

    def _period(self, number: int) -> tuple[int, int, int]:
        """The period that holds a day: its ordinal, its first day, and the next period's."""
        if self._rule.frequency == "DAILY":
            return number, number, number + 1
        day = date_of(number)
        if self._rule.frequency == "WEEKLY":
            first = number - (day.weekday() - self._rule.week_start) % 7
            return first // 7, first, first + 7
        if self._rule.frequency == "MONTHLY":
            following = date(day.year + day.month // 12, day.month % 12 + 1, 1)
            return day.year * 12 + day.month, number - day.day + 1, number_of(following)
        return day.year, new_year(day.year), new_year(day.year + 1)

    def _picked(self, first: int, stop: int) -> dict[int, tuple[int, ...]]:
        year = date_of(first).year
        dates = self._matches(year) >> first - new_year(year)
        if stop > new_year(year + 1):
            dates |= self._matches(year + 1) << new_year(year + 1) - first
        return _picks(dates & span(0, stop - first), self._times, self._rule.positions)

    def picked_on(self, number: int) -> tuple[int, ...]:
        """The places among a day's times that BYSETPOS picks."""
        _, first, stop = self._period(number)
        return self._picked(first, stop).get(number - first, ())

    def _compute_year(self, year: int) -> int:
        rule, start, end = self._rule, new_year(year), new_year(year + 1)
        matches = self._matches(year) & span(self._start - start, end - start)
        if not matches or (rule.positions and min(map(abs, rule.positions)) > self._most()):
            return 0
        if rule.frequency == "DAILY":
            return matches & stride((self._start - start) % rule.interval, rule.interval, end - start)
        if rule.interval > 1:
            matches &= self._on_interval(start, end)
        return matches & sum(self._picked_in(year).values()) if matches and rule.positions else matches

    def _periods(self, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        while start < end:
            period = self._period(start)
            yield period
            start = period[2]

    def _on_interval(self, start: int, end: int) -> int:
        """The days of a year that lie in every Nth period from the rule's start."""
        interval, origin = self._rule.interval, self._period(self._start)[0]
        if self._rule.frequency == "WEEKLY":
            ordinal, first, _ = self._period(start)
            weeks = stride((origin - ordinal) % interval * 7, interval * 7, end - first)
            return weeks * span(0, 7) >> start - first
        periods = (period for period in self._periods(start, end) if (period[0] - origin) % interval == 0)
        return sum(span(first - start, stop - start) for _, first, stop in periods)

    def _picked_in(self, year: int) -> dict[int, int]:
        """The days of a year on which BYSETPOS picks anything, by how many times it picks on them."""
        shape = _shape(year), isleap(year + 1)
        if shape not in self._picked_by_shape:
            start, end, found = new_year(year), new_year(year + 1), dict[int, int]()
            for _, first, stop in self._periods(start, end):
                for day, places in self._picked(first, stop).items():
                    if start <= first + day < end:
                        found[len(places)] = found.get(len(places), 0) | 1 << first + day - start
            self._picked_by_shape[shape] = found
        return self._picked_by_shape[shape]

    def count_in(self, year: int, dates: int) -> int:
        """The occurrences on those dates of a year."""
        if not (dates and self._rule.positions):
            return dates.bit_count() * self._times
        if self._rule.frequency == "DAILY":
            return dates.bit_count() * len(self.picked_on(new_year(year) + lowest(dates)))
        return sum(each * (dates & days).bit_count() for each, days in self._picked_in(year).items())

    def _most(self) -> int:
        """No period has more occurrences than this."""
        week = len(self._rule.weekdays)
        return {"DAILY": 1, "WEEKLY": week, "MONTHLY": 31, "YEARLY": 366}[self._rule.frequency] * self._times

    def of_year(self, year: int) -> int:
        return memoized(self._known, year, self._compute_year, 8)


_rule_days = interned(RuleDays, keep=256)


class Periodic(WallClock):
    """The occurrences of a rule in a zone, from a wall time at which it starts."""

    __slots__ = ("_all_times", "_dates", "_positional", "_start")

    def __init__(self, rule: Rule, start: int, zone: Zone, missing: MissingTimePolicy) -> None:
        rule = completed(rule, start)
        self._start, self._positional = start, bool(rule.positions)
        self._all_times = Times(rule.hours, rule.minutes, rule.seconds)
        dated = rule._replace(total=None, until=None, hours=(), minutes=(), seconds=())
        self._dates = _rule_days(dated, start // DAY, self._all_times.size)
        super().__init__(self._dates, self._all_times, zone, missing, elapsed=False)

    def walls(self, number: int) -> Ticks:
        if not self._positional or self._all_times.size == 1:
            return super().walls(number)
        if number not in self._dates:
            return NOTHING
        return Bits(sum(1 << self._all_times.at(place) for place in self._dates.picked_on(number)))

    def wall_of(self, count: int) -> int | None:
        """The wall time of the rule's Nth occurrence, if it has as many."""
        count += self.walls(self._start // DAY).below(self._start % DAY)
        for year in self._dates.years:
            dates, each = self._dates.of_year(year), self._all_times.size
            even = each == 1 or not self._positional
            if count > (in_year := self._dates.count_in(year, dates)):
                count -= in_year
                continue
            for day in _members(dates):
                number = new_year(year) + day
                places = range(each) if even else self._dates.picked_on(number)
                if count <= len(places):
                    return number * DAY + self._all_times.at(places[count - 1])
                count -= len(places)
        return None
