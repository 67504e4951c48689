"""Stopping runs on request."""

from collections.abc import Callable

from msgspec.structs import replace

from recur.api.request import EVERY_RUN
from recur.job import Job
from recur.model import Health, Request, Result, Run, run_id
from recur.policy.draft import Draft, latest_due
from recur.policy.effects import CANCELLED
from recur.policy.requests import Refused, close_all, next_runs
from recur.request import OpenRequest
from recur.timing import Schedule

STOPPED = Health("Cancelled", CANCELLED.reason, CANCELLED.message)
_TOO_LATE = Health("Failed", "AlreadyEnded", "The run ended before it could be stopped; see its history")


def cancel(draft: Draft, job: Job, request: OpenRequest, stopped: int) -> Request:
    """Ends the runs that wait, and marks those under way for their replica to stop.

    `stopped` is the number of requests that it has ended before the job took them up. Raises Refused.
    """
    state, schedule, text, which = draft.state, job.schedule, request.text, request.spec.cancel

    def is_meant(run: Run) -> bool:
        return which in (EVERY_RUN, run_id(state.uid, run.scheduled, run.request))

    waiting = [
        run for run in (*state.waiting, *(next_runs(draft, schedule) if schedule else ())) if is_meant(run)
    ]
    draft.cancel(waiting, STOPPED.reason, STOPPED.message)
    stopped += len(waiting)
    if schedule:
        skipped = _skip_due(draft, job, schedule, request, is_meant)
        stopped += skipped
        if schedule.one_shot and (skipped or any(run.trigger == "Schedule" for run in waiting)):
            state.verdict = "Cancelled"
    if which == EVERY_RUN:
        close_all(draft, STOPPED)

    under_way = 0
    for attempt in state.attempts:
        has_begun = attempt.run.due <= draft.now and (attempt.owner or attempt.followed)
        if has_begun and is_meant(attempt.run) and attempt.cancelled_by:
            stopped += 1
        elif has_begun and is_meant(attempt.run):
            marked, under_way = replace(attempt, cancelled_by=text), under_way + 1
            state.attempts = tuple(marked if other is attempt else other for other in state.attempts)
    if not (stopped or under_way or which == EVERY_RUN):
        raise Refused("UnknownRun", f"The job has no open run {which}; it may have ended already")
    return Request(text, draft.now, 0, 0, stopped + under_way, succeeded=stopped)


def _skip_due(
    draft: Draft, job: Job, schedule: Schedule, request: OpenRequest, is_meant: Callable[[Run], bool]
) -> int:
    """Occurrences that were due when the request was made and have not started, as in a queue."""
    state = draft.state
    last = latest_due(schedule, state.cursor, min(draft.now, request.created + 0.999))
    first = state.next
    if job.problem:  # nothing is planned meanwhile, and a missing calendar has the occurrences skipped anyway
        first = schedule.next_after(state.cursor) if job.problem.reason == "QueueUnavailable" else None
    if state.suspended or first is None or first > last or not is_meant(Run(first, 0)):
        return 0
    until = last if request.spec.cancel == EVERY_RUN else first
    return draft.skip_until(schedule, until, STOPPED.reason, STOPPED.message)


def count_stop(draft: Draft, text: str, result: Result) -> None:
    """Tells a request how an attempt that it marked has ended."""
    if not (request := draft.request(text)):
        return
    if result.reason == CANCELLED.reason or result.transient or result.outcome in ("Deferred", "Interrupted"):
        draft.update(request, succeeded=request.succeeded + 1)  # it would have had another attempt
    else:
        why = Health("Failed", result.reason, result.message) if result.outcome == "Cancelled" else _TOO_LATE
        draft.update(request, failed=request.failed + 1, trouble=why)
