"""Checks the time or the range that a command is given against its job."""

from recur import api
from recur.api.values import stamp
from recur.policy.occurrences import occurrence_at, past_bounds
from recur.service.errors import ServiceError
from recur.service.jobs import ParsedJob
from recur.timing.moments import Moment


def find_occurrence(job: ParsedJob, given: Moment) -> int:
    try:
        return occurrence_at(job.name, job.spec, job.schedule, given)
    except ValueError as error:
        raise ServiceError(str(error)) from None


def past_range(job: ParsedJob, start: Moment, end: Moment | None, now: float) -> tuple[int, int]:
    """The inclusive bounds of a range that may be run on request. Without an end, it is one occurrence."""
    try:
        first, final = past_bounds(job.name, job.spec, job.schedule, start, end, now)
    except ValueError as error:
        raise ServiceError(str(error)) from None
    total = job.schedule.count(first - 1, final)
    if not total:
        raise ServiceError(f"{job.name} has no occurrence from {stamp(first)} to {stamp(final)}")
    if total > api.MAX_RANGE:
        raise ServiceError(f"the range has {total} occurrences; the limit is {api.MAX_RANGE}, so split it")
    return first, final
