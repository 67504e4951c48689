"""Finds the occurrences that a user means by a time or a range. Errors are ValueErrors, worded for users."""

from recur.api.spec import Spec
from recur.api.values import stamp
from recur.timing import Schedule
from recur.timing.moments import Moment
from recur.timing.zone import zone_named


def occurrence_at(name: str, spec: Spec, schedule: Schedule, given: Moment) -> int:
    """A date is enough if the job has one occurrence on it."""
    zone = zone_named(spec.time_zone)
    final = given.last(zone, spec.missing_time_policy)
    first = given.first(zone) if given.whole_day else final
    found = schedule.last(first - 1, final, 2)
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"{name} has several occurrences on that date; give a time, as in {stamp(found[0])}")
    nearest = [stamp(at) for at in (*schedule.last(-1, first), schedule.next_after(final)) if at is not None]
    hint = f"; the nearest: {' and '.join(nearest)}" if nearest else ", which has none"
    raise ValueError(f"{stamp(first)} is not an occurrence of {name}{hint}")


def past_bounds(
    name: str, spec: Spec, schedule: Schedule, start: Moment, end: Moment | None, now: float
) -> tuple[int, int]:
    """The inclusive bounds of a range that lies in the past. Without an end, it is one occurrence."""
    zone = zone_named(spec.time_zone)
    first, final = start.first(zone), (end or start).last(zone)
    if end is None and first <= now:
        first = final = occurrence_at(name, spec, schedule, start)
    elif end and end.whole_day and end.first(zone) <= now:
        final = min(final, int(now))
    if final > now:
        raise ValueError(f"{stamp(final)} is in the future; only past occurrences can be run on request")
    return first, final
