"""From the timing fields of a spec to the series that they describe, before any skip or calendar."""

from functools import partial

from recur.api.base import Invalid, shown
from recur.api.spec import MissingTimePolicy, Recurrence, Spec
from recur.timing.caches import interned
from recur.timing.cron import Cron, read_schedule, without_hashes
from recur.timing.moments import Moment, moment
from recur.timing.periodic import Periodic
from recur.timing.recurrence import as_rule, interval_of
from recur.timing.rrule import Rule, read_rrule
from recur.timing.series import Series
from recur.timing.sources import Interval, WallClock
from recur.timing.zone import END, Zone

_EPOCH = Moment(0, exact=True, whole_day=False)
_interned = partial(interned, keep=1024)


@_interned
def _of_schedule(text: str, start: Moment | None, zone: Zone, missing: MissingTimePolicy) -> Series:
    read = read_schedule(text)
    if isinstance(read, Cron):
        return Series(WallClock(read.days, read.times, zone, missing, read.elapsed), zone, 0, END)
    if read is None:
        return Series(Interval(0, 1, zone), zone, 0, -1)
    return Series(Interval((start or _EPOCH).first(zone), read, zone), zone, 0, END)


def _of_rule(field: str, rule: Rule, start: Moment, zone: Zone, missing: MissingTimePolicy) -> Series:
    source = Periodic(rule, start.wall(zone), zone, missing)
    until = rule.until
    if rule.total and (wall := source.wall_of(rule.total)) is not None:
        until = Moment(wall, exact=False, whole_day=False)
    series = Series(source, zone, start.first(zone), until.last(zone, missing) if until else END)
    if series.next_after(-1) is None:
        raise Invalid(
            field,
            "the rule never matches from startAt on; check its days against its months, interval and end."
            " For a job that runs only on request, use schedule: '@manual'",
        )
    return series


@_interned
def _of_recurrence(given: Recurrence, start: Moment | None, zone: Zone, missing: MissingTimePolicy) -> Series:
    interval = interval_of(given)
    anchor = (start or _EPOCH).floor(zone)
    if interval == "Minute":
        return Series(Interval(anchor - anchor % 60, given.every * 60, zone), zone, 0, END)
    if interval == "Hourly":
        return Series(Interval(anchor, given.every * 3600, zone, given.at_minute), zone, 0, END)
    if start is None and given.every > 1:
        raise Invalid(
            "spec.startAt",
            f'is required with every: {given.every}, to say where counting starts: startAt: "2027-03-01"',
        )
    return _of_rule("spec.recurrence", as_rule(given, interval), start or _EPOCH, zone, missing)


@_interned
def _of_rrule(text: str, start: Moment | None, zone: Zone, missing: MissingTimePolicy) -> Series:
    rule = read_rrule(text)
    if start is None:
        raise Invalid("spec.startAt", "is required with rrule, as its DTSTART: startAt: 2027-03-01T09:00:00")
    return _of_rule("spec.rrule", rule, start, zone, missing)


def _of_instant(text: str, zone: Zone, missing: MissingTimePolicy) -> Series:
    at = moment("spec.runAt", text).instant(zone, missing)
    if at is None:
        raise Invalid(
            "spec.runAt",
            f"clocks in {zone.info.key} jump over {shown(text)}; choose another time or missingTimePolicy",
        )
    if not 0 <= at <= END:
        raise Invalid("spec.runAt", f"{shown(text)} is out of range (the years 1970 to 9989)")
    return Series(Interval(at, 1, zone), zone, at, at)


def series_of(spec: Spec, job: str, zone: Zone) -> Series:
    """The series of the job `namespace/name`. Jobs with the same timing share one."""
    start = None if spec.start_at is None else moment("spec.startAt", spec.start_at)
    missing = spec.missing_time_policy
    if spec.schedule is not None:
        return _of_schedule(without_hashes(spec.schedule, job), start, zone, missing)
    if spec.recurrence is not None:
        return _of_recurrence(spec.recurrence, start, zone, missing)
    if spec.rrule is not None:
        return _of_rrule(spec.rrule, start, zone, missing)
    if spec.run_at is not None:
        return _of_instant(spec.run_at, zone, missing)
    raise Invalid("spec", "set one of schedule, recurrence, rrule and runAt")
