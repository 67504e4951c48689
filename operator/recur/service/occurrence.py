"""Finds the occurrences that a user means by a time or a range."""

from recur import api
from recur.api.values import stamp
from recur.service.errors import ServiceError
from recur.service.jobs import ParsedJob
from recur.timing.moments import Moment
from recur.timing.zone import zone_named


def find_occurrence(job: ParsedJob, given: Moment) -> int:
    """The occurrence at a time. A date is enough if the job has one occurrence on it."""
    zone, schedule = zone_named(job.spec.time_zone), job.schedule
    final = given.last(zone, job.spec.missing_time_policy)
    first = given.first(zone) if given.whole_day else final
    found = schedule.last(first - 1, final, 2)
    if len(found) == 1:
        return found[0]
    if found:
        raise ServiceError(
            f"{job.name} has several occurrences on that date; give a time, as in {stamp(found[0])}"
        )
    nearest = [stamp(at) for at in (*schedule.last(-1, first), schedule.next_after(final)) if at is not None]
    hint = f"; the nearest: {' and '.join(nearest)}" if nearest else ", which has none"
    raise ServiceError(f"{stamp(first)} is not an occurrence of {job.name}{hint}")


def past_range(job: ParsedJob, start: Moment, end: Moment | None, now: float) -> tuple[int, int]:
    """The inclusive bounds of a range that may be run on request. Without an end, it is one occurrence."""
    if end is None:
        first = final = find_occurrence(job, start)
    else:
        zone = zone_named(job.spec.time_zone)
        first, final = start.first(zone), end.last(zone)
        final = min(final, int(now)) if end.whole_day and end.first(zone) <= now else final
    if final > now:
        raise ServiceError(f"{stamp(final)} is in the future; only past occurrences can be run on request")
    total = job.schedule.count(first - 1, final)
    if not total:
        raise ServiceError(f"{job.name} has no occurrence from {stamp(first)} to {stamp(final)}")
    if total > api.MAX_RANGE:
        raise ServiceError(f"the range has {total} occurrences; the limit is {api.MAX_RANGE}, so split it")
    return first, final
