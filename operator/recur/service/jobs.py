"""A RecurringJob from a file or the cluster, read with the operator's own code."""

import time
from dataclasses import dataclass

import msgspec

from recur.api.base import Invalid
from recur.api.spec import Spec
from recur.api.status import Status
from recur.service.errors import ServiceError
from recur.service.patches import Object
from recur.timing import Calendar, Schedule, timing_hash
from recur.validation import parse_calendar
from recur.validation.job import BlockedByCalendars, CalendarLookup, build_schedule, read_spec
from recur.validation.templates import check_metadata

_YEAR = 365 * 86400


def identity(manifest: Object, namespace: str) -> tuple[str, str]:
    """An object's namespace, or else the one given, and its name."""
    metadata = manifest.get("metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    return str(metadata.get("namespace") or namespace), str(metadata.get("name") or "")


def status_of(manifest: Object) -> Status:
    try:
        return msgspec.convert(manifest.get("status") or {}, Status)
    except msgspec.ValidationError as error:
        raise ServiceError(f"cannot read the job's status: {error}") from None


@dataclass(frozen=True)
class ParsedJob:
    """A valid RecurringJob's manifest, with its spec, calendars and schedule."""

    manifest: Object
    namespace: str
    name: str
    spec: Spec
    calendars: tuple[Calendar, ...]
    schedule: Schedule

    def runs_left(self, at: float, now: float) -> int | None:
        """What remains of maxRuns for occurrences after `at`.

        Without a status, every occurrence from startAt on is taken to have run.
        """
        if self.spec.max_runs is None:
            return None
        status, left, counted_to = status_of(self.manifest), self.spec.max_runs, now
        if status.timing_hash == timing_hash(self.spec):
            left -= status.series_run_count or 0
        elif self.spec.start_at is not None and "uid" not in (self.manifest.get("metadata") or {}):
            counted_to = -1
        while left > 0 and counted_to < at:  # a year at a time, since `at` may lie far beyond the end
            left -= self.schedule.count(counted_to, min(counted_to + _YEAR, at))
            counted_to += _YEAR
        return max(left, 0)


def read_job(manifest: Object, namespace: str, calendars: CalendarLookup | None) -> ParsedJob:
    """Raises Invalid. Without `calendars`, the job is judged as if it listed none."""
    check_metadata("metadata", manifest.get("metadata"))
    metadata = manifest.get("metadata") or {}
    namespace, name = identity(manifest, namespace)
    spec = read_spec(manifest.get("spec"), metadata.get("namespace") or None)
    try:
        schedule, found = build_schedule(spec, namespace, name, calendars, time.time())
    except BlockedByCalendars as error:
        if error.unavailable is None:
            raise
        problem = f"Calendar {error.unavailable} is missing or not shared with {namespace}"
        raise Invalid(
            error.field, problem if "uid" in metadata else f"{problem}; give its file too"
        ) from None
    return ParsedJob(manifest, namespace, name, spec, tuple(found), schedule)


def require_job(manifest: Object, namespace: str, calendars: CalendarLookup | None) -> ParsedJob:
    """Reads a job, or raises a ServiceError that names it."""
    try:
        return read_job(manifest, namespace, calendars)
    except Invalid as error:
        raise ServiceError(f"{'/'.join(identity(manifest, namespace))}: {error}") from None


def require_calendar(manifest: Object) -> Calendar:
    """Reads a Calendar, or raises a ServiceError that names it."""
    try:
        return parse_calendar(manifest.get("spec"))
    except Invalid as error:
        raise ServiceError(f"Calendar {identity(manifest, '')[1]}: {error}") from None
