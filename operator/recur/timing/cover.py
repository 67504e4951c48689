"""What a job's calendars cover together, day by day in its zone. Jobs with the same calendars share one."""

import struct
from collections.abc import Iterable
from functools import lru_cache, reduce
from operator import and_
from typing import NamedTuple

from recur.api.spec import CalendarAction
from recur.timing.caches import interned, memoized
from recur.timing.calendar import Calendar
from recur.timing.sources import Days, new_year
from recur.timing.spans import Spans
from recur.timing.ticks import DAY, span
from recur.timing.zone import Day, Zone, date_of

MAX_MOVE_DAYS = 366  # the most days that an occurrence is moved
WHOLE_DAY = span(0, DAY)
BLOCK_DAYS = 16  # days that a move can pass in one step
_PLAIN_DAY = Day(0, 0, DAY, None)
_DIRECTIONS: dict[CalendarAction, int] = {"Skip": 0, "Previous": -1, "Next": 1}
_STRETCH = struct.Struct("=bii")  # a direction, and the seconds of the day at which it starts and stops


class DayCoverage(NamedTuple):
    """The covered seconds of one day, as bits. Skip wins over a move, and otherwise the first calendar."""

    all: int
    skip: int
    moves: dict[int, int]  # by direction: -1 for Previous, 1 for Next
    closed: int  # wall times that nothing may be moved to


class _Shape(NamedTuple):
    """All that decides what is covered of a day. Days of one shape share their bits: 10 KiB for each set."""

    day: Day  # the same for all days without a clock change
    weekday: bool
    stretches: bytes  # in order of precedence; packed, because the caches outlive the calendars


@lru_cache(maxsize=256)
def _covered(shape: _Shape) -> DayCoverage:
    day, taken, by_direction = shape.day, 0, dict.fromkeys(_DIRECTIONS.values(), 0)
    for direction, start, stop in _STRETCH.iter_unpack(shape.stretches):
        bits = span(start, stop)
        by_direction[direction] |= bits & ~taken
        taken |= bits
    missing = WHOLE_DAY ^ day.read(span(0, day.end - day.start)) if day.change else 0
    closed = day.read(taken) | missing if shape.weekday else WHOLE_DAY
    return DayCoverage(taken, by_direction.pop(0), by_direction, closed)


@lru_cache(maxsize=512)
def _closed_on_all(shapes: frozenset[_Shape]) -> int:
    return reduce(and_, (_covered(shape).closed for shape in shapes))


class TouchedDays(Days):
    """The days of which some calendars cover any part."""

    __slots__ = ("_calendars", "_known", "listed")

    def __init__(self, calendars: Iterable[Calendar], zone: Zone) -> None:
        self._calendars = list(calendars)
        self._known: dict[int, int] = {}
        days = [(day, day + 1) for calendar in self._calendars for day in calendar.dates]
        for calendar in self._calendars:
            days += [
                (zone.day_at(a).number, zone.day_at(b - 1).number + 1) for a, b in calendar.windows(zone)
            ]
        self.listed = Spans(days)

    def of_year(self, year: int) -> int:
        if (bits := self._known.get(year)) is None:
            start, end = new_year(year), new_year(year + 1)
            bits = sum(span(a - start, b - start) for a, b in self.listed.within(start, end))
            for calendar in self._calendars:
                bits |= sum(1 << day - start for day in calendar.holidays(year) if start <= day < end)
            self._known[year] = bits
        return bits


def is_weekday(number: int) -> bool:
    return date_of(number).weekday() < 5


class Coverage:
    """The days and seconds that a list of calendars covers in one zone, with the action for each."""

    def __init__(self, uses: tuple[tuple[Calendar, CalendarAction], ...], zone: Zone) -> None:
        self.zone = zone
        ranked = sorted(uses, key=lambda use: use[1] != "Skip")
        self._uses = [(calendar, _DIRECTIONS[action], calendar.windows(zone)) for calendar, action in ranked]
        self.directions = sorted({_DIRECTIONS[action] for _, action in uses} - {0})
        self.windows = Spans(window for _, _, windows in self._uses for window in windows)
        self.touched = TouchedDays((calendar for calendar, _ in uses), zone)
        self.skipping = TouchedDays((calendar for calendar, action in uses if action == "Skip"), zone)
        whole = [(zone.day_at(a - 1).number + 1, zone.day_at(b).number) for a, b in self.windows]
        self.whole_days = Spans([*whole, *((day, day + 1) for calendar, _ in uses for day in calendar.dates)])
        self._shapes: dict[int, _Shape] = {}
        self._blocks: dict[int, frozenset[_Shape]] = {}
        self._free_days: dict[tuple[int, int], int] = {}

    def on(self, number: int) -> DayCoverage:
        return _covered(memoized(self._shapes, number, self._shape, 1024))

    def closed_throughout(self, block: int) -> int:
        """The wall times that nothing may be moved to, on any day of a block. Blocks count from the epoch."""
        return _closed_on_all(memoized(self._blocks, block, self._shapes_in, 128))

    def free_day(self, number: int, direction: int) -> int:
        """The nearest day beyond that one which no moved occurrence gets past."""
        return memoized(self._free_days, (number, direction), self._free_day, 1024)

    def _shapes_in(self, block: int) -> frozenset[_Shape]:
        return frozenset(map(self._shape, range(block * BLOCK_DAYS, (block + 1) * BLOCK_DAYS)))

    def _shape(self, number: int) -> _Shape:
        day, stretches = self.zone.day(number), []
        for calendar, direction, windows in self._uses if number in self.touched else ():
            if number in calendar.dates or number in calendar.holidays(date_of(number).year):
                stretches.append(_STRETCH.pack(direction, 0, day.end - day.start))
            else:
                stretches += [
                    _STRETCH.pack(direction, a - day.start, b - day.start)
                    for a, b in windows.within(day.start, day.end)
                ]
        return _Shape(day if day.change else _PLAIN_DAY, is_weekday(number), b"".join(stretches))

    def _free_day(self, asked: tuple[int, int]) -> int:
        number, direction = asked
        listed, near = self.touched.listed, number
        while True:
            near = listed.free_from(near + 1) if direction > 0 else listed.free_to(near - 1)
            if abs(near - number) >= MAX_MOVE_DAYS:
                return number + direction * (MAX_MOVE_DAYS + 1)
            if is_weekday(near) and near not in self.touched and self.zone.day(near).change is None:
                return near


coverage_of = interned(Coverage, keep=8)
