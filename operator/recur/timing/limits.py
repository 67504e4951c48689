"""What a job's own spec leaves out: its bounds and its skips."""

from collections.abc import Iterator

from recur.api.base import Invalid, shown
from recur.api.spec import MissingTimePolicy, Spec
from recur.timing.caches import interned
from recur.timing.moments import moment
from recur.timing.series import Series
from recur.timing.spans import Spans
from recur.timing.ticks import DAY, NOTHING, Bits, Ticks, span
from recur.timing.zone import END, Day, Zone


class Skips:
    """The whole days and single instants that `skipDates` lists."""

    __slots__ = ("__weakref__", "days", "instants")

    def __init__(self, entries: tuple[str, ...], zone: Zone, missing: MissingTimePolicy) -> None:
        read = [moment(f"spec.skipDates[{index}]", text) for index, text in enumerate(entries)]
        instants = (entry.instant(zone, missing) for entry in read if not entry.whole_day)
        self.days = Spans((entry.day, entry.day + 1) for entry in read if entry.whole_day)
        self.instants = Spans((at, at + 1) for at in instants if at is not None)


_skips = interned(Skips, keep=8)


class Limits:
    """A job's first and final instants, and the occurrences that its spec skips."""

    __slots__ = ("final", "first", "skips")

    def __init__(self, spec: Spec, zone: Zone) -> None:
        self.first, self.final = 0, END
        if spec.start_at is not None:
            self.first = moment("spec.startAt", spec.start_at).first(zone)
        if spec.end_at is not None:
            self.final = moment("spec.endAt", spec.end_at).last(zone, spec.missing_time_policy)
            if spec.start_at is not None and self.final < self.first:
                raise Invalid("spec.endAt", f"{shown(spec.end_at)} is before startAt; make it later")
        if spec.skip_until is not None:
            self.first = max(self.first, moment("spec.skipUntil", spec.skip_until).first(zone))
        self.skips = _skips(spec.skip_dates, zone, spec.missing_time_policy)

    def edges(self) -> Iterator[tuple[int, int]]:
        """Roughly the days on which something starts or stops being left out."""
        yield from self.skips.days
        for start, stop in (*self.skips.instants, (self.first, self.first), (self.final, self.final)):
            yield start // DAY - 1, stop // DAY + 2

    def keep(self, ticks: Ticks, day: Day) -> Ticks:
        """Those of a day's occurrences that are not left out."""
        if day.number in self.skips.days:
            return NOTHING
        skipped = sum(
            span(a - day.start, b - day.start) for a, b in self.skips.instants.within(day.start, day.end)
        )
        return between(Bits(ticks.bits & ~skipped) if skipped else ticks, day, self.first, self.final)


def between(ticks: Ticks, day: Day, first: int, final: int) -> Ticks:
    if first <= day.start and day.end - 1 <= final:
        return ticks
    if first >= day.end or final < day.start:
        return NOTHING
    return Bits(ticks.bits & span(first - day.start, min(final + 1, day.end) - day.start))


class LimitedSource:
    """The source of a series' occurrences, without those that the limits leave out."""

    __slots__ = ("_first_day", "_last_day", "_limits", "_series")

    def __init__(self, series: Series, limits: Limits) -> None:
        self._series, self._limits = series, limits
        self._first_day = series.zone.day_at(max(series.first, limits.first)).number
        self._last_day = series.zone.day_at(min(series.final, limits.final)).number

    def on(self, day: Day) -> Ticks:
        series = self._series
        return self._limits.keep(between(series.source.on(day), day, series.first, series.final), day)

    def next_day(self, number: int, limit: int) -> int | None:
        number = self._limits.skips.days.free_from(max(number, self._first_day))
        limit = min(limit, self._last_day)
        found = self._series.source.next_day(number, limit) if number <= limit else None
        return found if found is not None and found <= limit else None

    def previous_day(self, number: int, limit: int) -> int | None:
        number = self._limits.skips.days.free_to(min(number, self._last_day))
        limit = max(limit, self._first_day)
        found = self._series.source.previous_day(number, limit) if number >= limit else None
        return found if found is not None and found >= limit else None
