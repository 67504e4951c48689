"""The occurrences of one job."""

import math
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from recur.api.base import Invalid
from recur.api.spec import Spec
from recur.api.values import seconds
from recur.timing import recurrence
from recur.timing.calendar import Calendar
from recur.timing.cover import coverage_of
from recur.timing.identity import MANUAL, share
from recur.timing.limits import LimitedSource, Limits
from recur.timing.moves import MAX_SEARCH_DAYS, DroppedSource, KeptSource
from recur.timing.rules import series_of
from recur.timing.series import Series
from recur.timing.zone import zone_named

_SUMMARY_WIDTH = 48
_DECADE = 3653 * 86400


class Schedule:
    """When one job runs, once its bounds, skips and calendars are applied.

    Instants are seconds since the epoch. `after` is exclusive and `until` inclusive.
    `calendars` are those that the spec lists, in its order; none means to judge without them.
    """

    __slots__ = ("_jitter", "_kept", "_rule", "_series", "_share", "_spec", "covered", "run_at", "unmoved")

    def __init__(self, spec: Spec, namespace: str, name: str, calendars: Sequence[Calendar] = ()) -> None:
        job, zone = f"{namespace}/{name}", zone_named(spec.time_zone)
        self._spec = spec
        self._series = self._rule = rule = series_of(spec, job, zone)  # held, so that others share it
        self.unmoved: Series = rule  # the occurrences as they would be without calendars
        self._kept: KeptSource | None = None
        self.covered: Series | None = None  # the occurrences that calendars drop
        self.run_at = None if spec.run_at is None else rule.first
        try:
            self._jitter = 0.0 if spec.jitter is None else seconds(spec.jitter)
        except ValueError as error:
            raise Invalid("spec.jitter", str(error)) from None
        self._share = share(job, "jitter") if self._jitter else 0.0
        if (
            calendars
            or spec.skip_dates
            or (spec.start_at, spec.end_at, spec.skip_until) != (None, None, None)
        ):
            self._restrict(rule, Limits(spec, zone), calendars)

    def _restrict(self, rule: Series, limits: Limits, calendars: Sequence[Calendar]) -> None:
        zone = rule.zone
        first, final = max(rule.first, limits.first), min(rule.final, limits.final)
        self._series = self.unmoved = Series(
            LimitedSource(rule, limits) if self._spec.skip_dates else rule.source, zone, first, final
        )
        if calendars:
            uses = tuple(zip(calendars, (use.action for use in self._spec.calendars), strict=True))
            self._kept = KeptSource(LimitedSource(rule, limits), limits, coverage_of(uses, zone))
            self._series = Series(self._kept, zone, limits.first, limits.final, MAX_SEARCH_DAYS)
            self.covered = Series(DroppedSource(self._kept), zone, first, final, MAX_SEARCH_DAYS)

    def next_after(self, after: float) -> int | None:
        """The next occurrence. `maxRuns` and jitter play no part."""
        return self._series.next_after(after)

    def count(self, after: float, until: float) -> int:
        return self._series.count(after, until)

    def last(self, after: float, until: float, n: int = 1) -> list[int]:
        """The newest `n` occurrences in the range, oldest first."""
        return self._series.last(after, until, n)

    def due(self, occurrence: int) -> float:
        """When the run is to start: later by the job's jitter, but before the next occurrence."""
        if not self._jitter:
            return occurrence
        following = self.next_after(occurrence)
        room = self._jitter if following is None else min(self._jitter, following - occurrence)
        return occurrence + math.floor(self._share * room * 1000) / 1000

    def origins(self, occurrence: int) -> tuple[int, ...]:
        """The unmoved occurrences that land on an occurrence, oldest first."""
        return (occurrence,) if self._kept is None else self._kept.origins(occurrence)

    def moved_to(self, origin: int) -> int | None:
        """Where an unmoved occurrence lands; None if it is dropped, or is no occurrence."""
        if self._kept is not None:
            return self._kept.moved_to(origin)
        return origin if origin in self._series else None

    def is_fully_covered(self, now: float) -> bool:
        """Whether calendars drop every occurrence for ten years, and more after that."""
        horizon = now + _DECADE
        if self.covered is None or (self.next_after(now) or math.inf) <= horizon:
            return False
        return self.covered.next_after(horizon) is not None

    def held_until(self, at: float) -> float:
        """The end of the calendar windows that hold at that time, or else that time."""
        return at if self._kept is None else max(at, self._kept.cover.windows.free_from(math.floor(at)))

    @property
    def one_shot(self) -> bool:
        return self.run_at is not None

    @property
    def manual(self) -> bool:
        return self._spec.schedule is not None and self._spec.schedule.strip().lower() == MANUAL

    @property
    def zone(self) -> ZoneInfo:
        return self._series.zone.info

    @property
    def summary(self) -> str:
        """The timing, short enough for a column."""
        spec = self._spec
        if spec.recurrence is not None:
            return recurrence.summary(spec.recurrence)
        text = " ".join((spec.schedule or spec.rrule or f"at {spec.run_at}").split()).removeprefix("RRULE:")
        return text if len(text) <= _SUMMARY_WIDTH else f"{text[: _SUMMARY_WIDTH - 3]}..."
