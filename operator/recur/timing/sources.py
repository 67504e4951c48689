"""The two sources of occurrences in a zone: by wall-clock time, and by elapsed time."""

from abc import ABC, abstractmethod
from datetime import date
from functools import lru_cache

from recur.api.spec import MissingTimePolicy
from recur.timing.ticks import DAY, NOTHING, Bits, Steps, Ticks, lowest, span
from recur.timing.zone import Day, Zone, date_of, number_of


@lru_cache(maxsize=1024)
def new_year(year: int) -> int:
    return number_of(date(year, 1, 1))


class Days(ABC):
    """A set of dates, worked out a year at a time."""

    __slots__ = ()
    years = range(1969, 9992)

    @abstractmethod
    def of_year(self, year: int) -> int:
        """The dates as bits, with 1 January as bit 0."""

    def __contains__(self, number: int) -> bool:
        year = date_of(number).year
        return year in self.years and bool(self.of_year(year) >> (number - new_year(year)) & 1)

    def first_from(self, number: int, limit: int) -> int | None:
        for year in range(max(date_of(number).year, self.years.start), self.years.stop):
            start = new_year(year)
            if start > limit:
                break
            passed = max(number - start, 0)
            if rest := self.of_year(year) >> passed:
                return start + passed + lowest(rest)
        return None

    def last_to(self, number: int, limit: int) -> int | None:
        for year in range(min(date_of(number).year, self.years.stop - 1), self.years.start - 1, -1):
            start = new_year(year)
            if start + 366 < limit:
                break
            if head := self.of_year(year) & span(0, min(number - start + 1, 366)):
                return start + head.bit_length() - 1
        return None


class WallClock:
    """Times of day on certain dates. An `elapsed` rule runs in a repeated hour twice, and misses nothing."""

    __slots__ = ("_days", "_elapsed", "_missing", "_times", "_zone")

    def __init__(
        self, days: Days, times: Ticks, zone: Zone, missing: MissingTimePolicy, elapsed: bool
    ) -> None:
        self._days, self._times, self._zone, self._elapsed = days, times, zone, elapsed
        self._missing: MissingTimePolicy = "Skip" if elapsed else missing

    def walls(self, number: int) -> Ticks:
        """What the clock is to show on a date."""
        return self._times if number in self._days else NOTHING

    def on(self, day: Day) -> Ticks:
        if day.change is None:
            return self.walls(day.number)
        return Bits(day.place(lambda number: self.walls(number).bits, self._missing, self._elapsed))

    # A day with a clock change is always searched, because it may receive times from the day before.

    def next_day(self, number: int, limit: int) -> int | None:
        return number if self._zone.day(number).change else self._days.first_from(number, limit)

    def previous_day(self, number: int, limit: int) -> int | None:
        found = self._days.last_to(number, limit - 1)
        return (
            found + 1 if found is not None and found < number and self._zone.day(found + 1).change else found
        )


class Interval:
    """An instant, and every `step` seconds before and after it.

    With `on_the_minute`, steps of whole hours keep that local minute where clocks move by half an hour.
    """

    __slots__ = ("_alignment", "_anchor", "_offset", "_step", "_zone")

    def __init__(self, anchor: int, step: int, zone: Zone, on_the_minute: int | None = None) -> None:
        self._step, self._zone, self._offset = step, zone, zone.offset(anchor)
        self._alignment = 1 if on_the_minute is None else 3600
        self._anchor = anchor - (anchor + self._offset) % self._alignment + (on_the_minute or 0) * 60

    def _steps(self, day: Day, offset: int) -> Steps:
        anchor = self._anchor + (self._offset - offset) % self._alignment
        return Steps((anchor - day.start) % self._step, self._step, day.end - day.start)

    def on(self, day: Day) -> Ticks:
        if day.change is None:
            return self._steps(day, day.number * DAY - day.start)
        early = span(0, day.change.at - day.start)
        before, after = (self._steps(day, offset).bits for offset in (day.change.before, day.change.after))
        return Bits(before & early | after & ~early)

    def next_day(self, number: int, limit: int) -> int | None:
        start = self._zone.day(number).start - self._alignment + 1
        found = start + (self._anchor - start) % self._step
        return max(number, self._zone.day_at(found).number) if found < (limit + 2) * DAY else None

    def previous_day(self, number: int, limit: int) -> int | None:
        end = self._zone.day(number).end - 1
        found = end - (end - self._anchor) % self._step + self._alignment - 1
        return min(number, self._zone.day_at(found).number) if found > (limit - 1) * DAY else None
