"""A job's coming occurrences, with what clock changes and calendars did to them."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from recur.api.values import stamp
from recur.service.jobs import ParsedJob
from recur.timing import Schedule
from recur.timing.series import Series
from recur.timing.zone import zone_named

_SKIPS_SHOWN = 3  # between two occurrences; more are summed up


class Row(NamedTuple):
    """An occurrence that runs or is skipped, as a user sees it."""

    local: str
    utc: str
    note: str


def _iterate(series: Schedule | Series, after: float) -> Iterator[int]:
    while (found := series.next_after(after)) is not None:
        yield found
        after = found


def occurrences(job: ParsedJob, after: float, count: int, now: float) -> list[int]:
    left = job.runs_left(after, min(now, after) if "status" not in job.manifest else now)
    return list(islice(_iterate(job.schedule, after), count if left is None else min(count, left)))


def local(job: ParsedJob, at: float) -> str:
    return datetime.fromtimestamp(at, job.schedule.zone).strftime("%a %Y-%m-%d %H:%M:%S %Z")


def _covered_by(job: ParsedJob, at: int) -> str:
    zone = zone_named(job.spec.time_zone)
    reasons = zip(job.spec.calendars, (calendar.reason(at, zone) for calendar in job.calendars), strict=True)
    return ", ".join(f"{reason} in calendar {use.name}" for use, reason in reasons if reason)


def _clock_note(job: ParsedJob, previous: float, at: int) -> list[str]:
    zone = zone_named(job.spec.time_zone)
    jump = zone.offset(at) - zone.offset(int(previous))
    notes = [f"clocks went {'forward' if jump > 0 else 'back'} {abs(jump) // 60} minutes"] if jump else []
    change = zone.day_at(at).change
    if change and abs(at - change.at + 0.5) < change.before - change.after:
        notes.append(f"this time comes twice: {'first' if at < change.at else 'second'} pass")
    return notes


def _skipped(job: ParsedJob, after: float, until: int) -> Iterator[Row]:
    covered = job.schedule.covered
    total = covered.count(after, until) if covered else 0
    if covered is None or not total:
        return
    for at in islice(_iterate(covered, after), total if total <= _SKIPS_SHOWN else 1):
        more = f", with {total - 1} more" if total > _SKIPS_SHOWN else ""
        yield Row(local(job, at), stamp(at), f"SKIPPED{more}: {_covered_by(job, at)}")


def rows(job: ParsedJob, after: float, found: list[int]) -> Iterator[Row]:
    for previous, at in zip([max(after, 0), *found], found, strict=False):
        yield from _skipped(job, previous, at)
        notes = _clock_note(job, previous, at)
        origins = job.schedule.origins(at)
        for origin in [origin for origin in origins if origin != at][:_SKIPS_SHOWN]:
            verb = "also stands for" if at in origins else "moved from"
            notes.append(f"{verb} {local(job, origin)[:14]}: {_covered_by(job, origin)}")
        if delay := job.schedule.due(at) - at:
            notes.append(f"starts {delay:.0f}s later (jitter)")
        yield Row(local(job, at), stamp(at), "; ".join(notes))
