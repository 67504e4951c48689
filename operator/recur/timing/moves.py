"""What calendars do to a job's occurrences: which stay, which move where, and which are dropped."""

from collections.abc import Iterator

from recur.timing.caches import memoized
from recur.timing.cover import BLOCK_DAYS, MAX_MOVE_DAYS, WHOLE_DAY, Coverage, is_weekday
from recur.timing.limits import LimitedSource, Limits
from recur.timing.spans import Spans
from recur.timing.ticks import NOTHING, Bits, Ticks
from recur.timing.zone import Day

MAX_SEARCH_DAYS = 12 * 366  # days of nothing but covered occurrences after which a series counts as over
_MANY_ARRIVALS = 8  # Arrivals from more days than this are cached, which takes 10 KiB.


class KeptSource:
    """The source of the occurrences that run: those not covered, and those that were moved."""

    __slots__ = ("_arrived", "_landings", "_origins", "cover", "limits", "unmoved")

    def __init__(self, unmoved: LimitedSource, limits: Limits, cover: Coverage) -> None:
        self.unmoved, self.limits, self.cover = unmoved, limits, cover
        # These are cached: each decision asks the same, and a move may pass a year of covered days.
        self._landings: dict[int, int | None] = {}
        self._origins: dict[int, tuple[int, ...]] = {}
        self._arrived: tuple[int, int] | None = None  # a day, and the wall times that come to it

    def _leaving(self, day: Day, direction: int) -> int:
        """The seconds of a day whose occurrences move that way."""
        moving = self.cover.on(day.number).moves[direction]
        return moving and moving & self.unmoved.on(day).bits

    def _landing(self, day: Day, walls: int) -> int:
        """The seconds of a day that those wall times become, as far as the job's own limits allow."""
        seconds = day.place(lambda number: walls if number == day.number else 0, "Skip", twice=False)
        return self.limits.keep(Bits(seconds), day).bits

    def _arrivals(self, day: Day, wanted: int = WHOLE_DAY) -> Iterator[tuple[Day, int]]:
        """Each day from which occurrences come to this one at the `wanted` wall times, with those times."""
        cover = self.cover
        for direction in cover.directions if is_weekday(day.number) else ():
            passing = wanted ^ (wanted & cover.on(day.number).closed)  # times that find no nearer day
            for number in range(day.number - direction, cover.free_day(day.number, -direction), -direction):
                if not passing:
                    break
                source = cover.zone.day(number)
                if walls := source.read(self._leaving(source, direction)) & passing:
                    yield source, walls
                passing &= cover.on(number).closed

    def departures(self, day: Day, seconds: int, direction: int) -> Iterator[tuple[Day, int]]:
        """Each day on which those seconds of this one land, with the seconds there."""
        walls, number = day.read(seconds), day.number
        while walls:
            whole_days = self.cover.whole_days
            number = whole_days.free_from(number + 1) if direction > 0 else whole_days.free_to(number - 1)
            if abs(number - day.number) > MAX_MOVE_DAYS:
                return
            block, place = divmod(number, BLOCK_DAYS)
            if (
                place == (0 if direction > 0 else BLOCK_DAYS - 1)
                and walls & self.cover.closed_throughout(block) == walls
            ):
                number += direction * (BLOCK_DAYS - 1)
                continue
            closed = self.cover.on(number).closed
            if landed := walls ^ (walls & closed):
                target = self.cover.zone.day(number)
                yield target, self._landing(target, landed)
                walls ^= landed

    def _arriving(self, day: Day) -> int:
        if self._arrived and self._arrived[0] == day.number:
            return self._arrived[1]
        arrived = sources = 0
        for _, walls in self._arrivals(day):
            arrived, sources = arrived | walls, sources + 1
        if sources > _MANY_ARRIVALS:
            self._arrived = day.number, arrived
        return arrived

    def on(self, day: Day) -> Ticks:
        own, arrived = self.unmoved.on(day), self._arriving(day)
        if not arrived and day.number not in self.cover.touched:
            return own
        covered = self.cover.on(day.number).all
        return Bits(own.bits & ~covered | self._landing(day, arrived))

    def next_day(self, number: int, limit: int) -> int | None:
        cover = self.cover
        number = cover.whole_days.free_from(number)
        if number > limit:
            return None
        if not cover.directions:
            return self.unmoved.next_day(number, limit)
        found = self.unmoved.next_day(cover.free_day(number, -1) + 1, limit + MAX_MOVE_DAYS)
        return None if found is None else max(number, cover.free_day(found, -1))

    def previous_day(self, number: int, limit: int) -> int | None:
        cover = self.cover
        number = cover.whole_days.free_to(number)
        if number < limit:
            return None
        if not cover.directions:
            return self.unmoved.previous_day(number, limit)
        found = self.unmoved.previous_day(cover.free_day(number, 1) - 1, limit - MAX_MOVE_DAYS)
        return None if found is None else min(number, cover.free_day(found, 1))

    def moved_to(self, origin: int) -> int | None:
        return memoized(self._landings, origin, self._moved_to, 5)

    def origins(self, occurrence: int) -> tuple[int, ...]:
        return memoized(self._origins, occurrence, self._origins_of, 2)

    def _moved_to(self, origin: int) -> int | None:
        day = self.cover.zone.day_at(origin)
        second, covered = 1 << origin - day.start, self.cover.on(day.number)
        if not second & self.unmoved.on(day).bits:
            return None
        if not second & covered.all:
            return origin
        for direction, moving in covered.moves.items():
            for target, landed in self.departures(day, second & moving, direction):
                return target.start + landed.bit_length() - 1 if landed else None
        return None

    def _origins_of(self, occurrence: int) -> tuple[int, ...]:
        day = self.cover.zone.day_at(occurrence)
        second, certain, candidates = occurrence - day.start, set(), {occurrence}
        for source, walls in self._arrivals(day, day.read(1 << second)):
            if source.change or day.change:  # the clock may show that time twice
                seconds = Bits(_showing(source, walls))
                ends = seconds.first_from(0), seconds.last_to(source.end - source.start)
                candidates.update(source.start + end for end in ends if end is not None)
            else:
                certain.add(source.start + second)
        return tuple(sorted(certain | {at for at in candidates if self._moved_to(at) == occurrence}))


def _showing(day: Day, walls: int) -> int:
    """The seconds of a day at which the clock shows those times, on either pass."""
    return day.place(lambda number: walls if number == day.number else 0, "Skip", twice=True)


class DroppedSource:
    """The source of the occurrences that a calendar skips, or moves and finds no place for."""

    __slots__ = ("_edges", "_kept")

    def __init__(self, kept: KeptSource) -> None:
        self._kept = kept
        self._edges = Spans(kept.limits.edges() if kept.cover.directions else ())

    def on(self, day: Day) -> Ticks:
        kept = self._kept
        if day.number not in kept.cover.touched:
            return NOTHING
        covered = kept.cover.on(day.number)
        dropped = kept.unmoved.on(day).bits & covered.all
        for direction, moving in covered.moves.items():
            for target, landed in kept.departures(day, dropped & moving, direction):
                dropped ^= dropped & moving & _showing(day, target.read(landed))
        return Bits(dropped)

    def _next_covered(self, number: int, limit: int) -> int | None:
        """A move can fail only near the job's own limits, or near dates and windows with no day free."""
        cover = self._kept.cover
        found = [cover.skipping.first_from(number, limit)]
        for risky_days in (self._edges, cover.touched.listed) if cover.directions else ():
            near = risky_days.first_from(number - MAX_MOVE_DAYS)
            if near is not None and near - MAX_MOVE_DAYS <= limit:
                found.append(cover.touched.first_from(max(number, near - MAX_MOVE_DAYS), limit))
        return min((day for day in found if day is not None), default=None)

    def next_day(self, number: int, limit: int) -> int | None:
        found = self._kept.unmoved.next_day(number, limit)
        if found is None:
            return None
        horizon = min(limit, found + MAX_SEARCH_DAYS)
        covered = self._next_covered(found, horizon)
        if covered is None and horizon < limit:
            return self._kept.cover.touched.listed.first_from(horizon)
        return covered

    def previous_day(self, number: int, limit: int) -> int | None:
        found = self._kept.unmoved.previous_day(number, limit)
        return None if found is None else self._kept.cover.touched.last_to(found, limit)
