"""Sets of seconds within one day. They answer by arithmetic, so a dense set costs what a sparse one does.

As `bits`, a set is an integer in which bit N stands for second N. Clock changes, skips and calendars are
shifts and masks on that form; days that have none of them never need it.
"""

from bisect import bisect_left
from functools import lru_cache
from typing import Protocol

DAY = 86400


def span(start: int, stop: int) -> int:
    """The bits from `start` up to, and not including, `stop`."""
    start = max(start, 0)
    return (1 << stop) - (1 << start) if stop > start else 0


def lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def stride(first: int, step: int, stop: int) -> int:
    """Every `step`th bit from `first`, below `stop`."""
    if first >= stop:
        return 0
    bits = 1
    while step < stop:
        bits |= bits << step
        step *= 2
    return (bits << first) & span(0, stop)


class Ticks(Protocol):
    """A set of seconds within one day, counted from the day's start."""

    def below(self, second: int) -> int:
        """How many are earlier than that second."""

    def first_from(self, second: int) -> int | None: ...

    def last_to(self, second: int) -> int | None: ...

    @property
    def bits(self) -> int: ...


class Bits:
    """An arbitrary set of seconds, held as the bits of an integer."""

    __slots__ = ("bits",)

    def __init__(self, bits: int) -> None:
        self.bits = bits

    def below(self, second: int) -> int:
        return (self.bits & span(0, second)).bit_count()

    def first_from(self, second: int) -> int | None:
        rest = self.bits >> second
        return second + lowest(rest) if rest else None

    def last_to(self, second: int) -> int | None:
        head = self.bits & span(0, second + 1)
        return head.bit_length() - 1 if head else None


NOTHING = Bits(0)


class Steps:
    """Evenly spaced seconds: `first` is less than `step`."""

    __slots__ = ("_first", "_step", "_stop")

    def __init__(self, first: int, step: int, stop: int) -> None:
        self._first, self._step, self._stop = first, step, stop

    def below(self, second: int) -> int:
        return len(range(self._first, second, self._step))

    def first_from(self, second: int) -> int | None:
        found = second + (self._first - second) % self._step
        return found if found < self._stop else None

    def last_to(self, second: int) -> int | None:
        found = second - (second - self._first) % self._step
        return found if found >= 0 else None

    @property
    def bits(self) -> int:
        return stride(self._first, self._step, self._stop)


class Times:
    """Every combination of some hours, minutes and seconds, each sorted."""

    __slots__ = ("hours", "minutes", "seconds", "size")

    def __init__(self, hours: tuple[int, ...], minutes: tuple[int, ...], seconds: tuple[int, ...]) -> None:
        self.hours, self.minutes, self.seconds = hours, minutes, seconds
        self.size = len(hours) * len(minutes) * len(seconds)

    def at(self, index: int) -> int:
        rest, second = divmod(index, len(self.seconds))
        hour, minute = divmod(rest, len(self.minutes))
        return self.hours[hour] * 3600 + self.minutes[minute] * 60 + self.seconds[second]

    def below(self, second: int) -> int:
        hour, minute = second // 3600, second // 60 % 60
        minutes_before = bisect_left(self.hours, hour) * len(self.minutes)
        if hour in self.hours:
            minutes_before += bisect_left(self.minutes, minute)
            if minute in self.minutes:
                return minutes_before * len(self.seconds) + bisect_left(self.seconds, second % 60)
        return minutes_before * len(self.seconds)

    def first_from(self, second: int) -> int | None:
        index = self.below(second)
        return self.at(index) if index < self.size else None

    def last_to(self, second: int) -> int | None:
        index = self.below(second + 1)
        return self.at(index - 1) if index else None

    @property
    def bits(self) -> int:
        return _combined(self.hours, self.minutes, self.seconds)


@lru_cache(maxsize=256)
def _combined(hours: tuple[int, ...], minutes: tuple[int, ...], seconds: tuple[int, ...]) -> int:
    in_minute = sum(1 << second for second in seconds)
    in_hour = sum(in_minute << minute * 60 for minute in minutes)
    return sum(in_hour << hour * 3600 for hour in hours)
