"""Stepping through occurrences and counting them, a local day at a time."""

import math
from typing import Protocol

from recur.timing.ticks import Ticks
from recur.timing.zone import END, Day, Zone


class Source(Protocol):
    """Occurrences, by local day. The searches may name a day that has none, but never pass one that has."""

    def on(self, day: Day) -> Ticks:
        """The day's occurrences, as seconds since its start."""

    def next_day(self, number: int, limit: int) -> int | None:
        """The first day to look at from that one on. The search may stop at `limit`."""

    def previous_day(self, number: int, limit: int) -> int | None:
        """The same, backwards."""


class Series:
    """The occurrences of a source from `first` to `final`.

    `search_days` is how many days `next_after` looks beyond the first that it tries.
    """

    __slots__ = ("__weakref__", "_final_day", "_found", "_search_days", "final", "first", "source", "zone")

    def __init__(self, source: Source, zone: Zone, first: int, final: int, search_days: int = END) -> None:
        self.source, self.zone, self._search_days = source, zone, search_days
        self.first, self.final = max(first, 0), min(final, END)
        self._final_day = zone.day_at(self.final).number
        self._found: tuple[tuple[float, float, int | None], ...] = ()  # from, to, and the answer

    def _between(self, after: float, until: float) -> tuple[int, int]:
        low = self.first if after < self.first else math.floor(min(after, END)) + 1
        return low, self.final if until > self.final else math.floor(max(until, -1))

    def next_after(self, after: float, until: float = END) -> int | None:
        """Keeps its last few answers: decisions repeat questions, and calendars can make a search long."""
        for start, end, found in self._found:
            if start <= after and (until <= end if found is None else after < found):
                return found if found is not None and found <= until else None
        found = self._search(after, until)
        self._found = ((after, until, found), *self._found[:2])
        return found

    def _search(self, after: float, until: float) -> int | None:
        low, high = self._between(after, until)
        if low > high:
            return None
        source, limit = self.source, self._final_day if high == self.final else self.zone.day_at(high).number
        number = source.next_day(self.zone.day_at(low).number, limit)
        if number is not None:
            limit = min(limit, number + self._search_days)
        while number is not None and number <= limit:
            day = self.zone.day(number)
            second = source.on(day).first_from(max(low - day.start, 0))
            if second is not None:
                return day.start + second if day.start + second <= high else None
            number = source.next_day(number + 1, limit)
        return None

    def count(self, after: float, until: float) -> int:
        low, high = self._between(after, until)
        if low > high:
            return 0
        total, limit = 0, self.zone.day_at(high).number
        number = self.source.next_day(self.zone.day_at(low).number, limit)
        while number is not None and number <= limit:
            day = self.zone.day(number)
            ticks = self.source.on(day)
            total += ticks.below(min(high + 1, day.end) - day.start)
            total -= ticks.below(low - day.start) if low > day.start else 0
            number = self.source.next_day(number + 1, limit) if number < limit else None
        return total

    def last(self, after: float, until: float, n: int = 1) -> list[int]:
        """The newest `n` in the range, oldest first."""
        low, high = self._between(after, until)
        found: list[int] = []
        if low > high or n < 1:
            return found
        limit = self.zone.day_at(low).number
        number = self.source.previous_day(self.zone.day_at(high).number, limit)
        while number is not None and number >= limit:
            day = self.zone.day(number)
            ticks = self.source.on(day)
            second = ticks.last_to(min(high, day.end - 1) - day.start)
            while second is not None and day.start + second >= low:
                found.append(day.start + second)
                if len(found) == n:
                    return found[::-1]
                second = ticks.last_to(second - 1)
            number = self.source.previous_day(number - 1, limit) if number > limit else None
        return found[::-1]

    def __contains__(self, at: int) -> bool:
        return self.count(at - 1, at) == 1
