"""Which ended runs may be tried again on request, judged from a job's records, newest first."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from recur.api import MAX_RANGE
from recur.api.status import RecentRun
from recur.api.values import instant
from recur.model import Health, Run, State, run_id
from recur.request import refusal
from recur.timing import Schedule

# Why a run was skipped or given up although nobody wanted that.
MISSED = (
    "Missed",
    "DeadlineExceeded",
    "Overlapping",
    "Paused",
    "CalendarUnavailable",
    "OverBudget",
    "Superseded",
)


def missed_occurrences(records: Iterable[RecentRun], schedule: Schedule) -> Iterator[int]:
    """The first 10,000 that are found in stretches of skips."""
    return islice((at for record in _missed(records) for at in _occurrences(record, schedule)), MAX_RANGE)


def is_known(stretch: RecentRun, schedule: Schedule) -> bool:
    """Whether each of its occurrences can be named. After a change of timing, only its ends can."""
    first, last = _ends(stretch)
    return (stretch.count or 0) <= 2 or schedule.count(first - 1, last) == stretch.count


def _ends(stretch: RecentRun) -> tuple[int, int]:
    first = int(instant(stretch.scheduled_time))
    return first, int(instant(stretch.last_scheduled_time)) if stretch.last_scheduled_time else first


def _occurrences(stretch: RecentRun, schedule: Schedule) -> Iterator[int]:
    first, last = _ends(stretch)
    yield first
    if (stretch.count or 0) > 2 and is_known(stretch, schedule):
        at = schedule.next_after(first)
        while at is not None and at < last:
            yield at
            at = schedule.next_after(at)
    if last > first:
        yield last


def why_still_open(state: State, wanted: str) -> Health | None:
    runs = [
        *state.waiting,
        *(a.run for a in state.attempts),
        *(r.retry for r in state.requests if not r.finished),
    ]
    if any(run and run_id(state.uid, run.scheduled, run.request) == wanted for run in runs):
        return refusal(
            "RunOpen", f"Run {wanted} has not ended: it is under way, or waits for another attempt"
        )
    return None


def next_attempt(
    wanted: str, own: Sequence[RecentRun], missed_at: int | None, whole_since: float
) -> Run | Health:
    """`own` has the run's records, and `missed_at` its occurrence if that was missed.

    Before `whole_since`, history has only failures.
    """
    if any(record.outcome == "Succeeded" for record in own):
        return refusal("AlreadySucceeded", f"Run {wanted} has succeeded; to run it anew, use occurrence")
    if own and not own[0].final and instant(own[0].completion_time) < whole_since:
        return refusal("UnknownRun", f"History no longer says how run {wanted} ended; use occurrence")
    if own:
        attempts = max((r.attempt or 0 for r in own if r.outcome != "Deferred"), default=0)
        return Run(int(instant(own[0].scheduled_time)), 0, 0, "Manual", own[0].request, attempts + 1)
    if missed_at is None:
        return refusal("UnknownRun", f"The job's history has no failed or missed run {wanted}")
    return Run(missed_at, 0, trigger="Manual")


def missed_between(records: Iterable[RecentRun], since: float, until: float) -> list[RecentRun]:
    """The stretches of missed occurrences that reach into the range."""
    return [
        record
        for record in _missed(records)
        if since <= instant(record.last_scheduled_time or record.scheduled_time)
        and instant(record.scheduled_time) <= until
    ]


def _missed(records: Iterable[RecentRun]) -> Iterator[RecentRun]:
    return (record for record in records if record.outcome == "Skipped" and record.reason in MISSED)


def worth_retrying(
    uid: str, records: Sequence[RecentRun], schedule: Schedule, since: float, until: float
) -> dict[str, int]:
    """The ids and occurrences of the runs in a range that failed or were missed, oldest first.

    An occurrence is listed once, and not at all if a backfill has made up for it.
    """
    runs: dict[str, list[RecentRun]] = {}
    for record in records:
        if record.run_id:
            runs.setdefault(record.run_id, []).append(record)
    found: dict[tuple[int, str], str | None] = {}
    for identity, own in runs.items():
        newest, at = own[0], int(instant(own[0].scheduled_time))
        is_occurrence = newest.request is None or any(record.trigger == "Backfill" for record in own)
        key = at, "" if is_occurrence else identity
        if any(record.outcome == "Succeeded" for record in own):
            found[key] = None
        else:
            failed = newest.outcome == "Failed" or (newest.outcome == "Cancelled" and newest.reason in MISSED)
            failed = failed or (newest.outcome == "Deferred" and newest.final is True)
            found.setdefault(key, identity if failed else None)
    for at in missed_occurrences(missed_between(records, since, until), schedule):
        found.setdefault((at, ""), run_id(uid, at, None))
    return {run: at for (at, _), run in sorted(found.items()) if run and since <= at <= until}
