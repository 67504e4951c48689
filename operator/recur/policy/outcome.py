"""What follows an attempt."""

from msgspec.structs import replace

from recur.api.spec import Retry
from recur.api.values import seconds
from recur.model import Attempt, Health, Result, Run, State
from recur.policy.draft import Draft
from recur.policy.missed import skip_overlapping

_LONGEST_DEFERRAL = 30
_SHORTEST_RETRY = 0.1


def settle(draft: Draft, attempt: Attempt, result: Result) -> None:
    state, job, run = draft.state, draft.job, attempt.run
    if result.outcome == "Unsent":
        _give_back(draft, attempt)
        return
    close(state, attempt)
    ended = draft.now if result.ended is None else result.ended
    scheduled = run.trigger == "Schedule"
    replaced = scheduled and (
        run.series != state.series or bool(job and job.schedule and job.timing != state.timing)
    )
    counts = not replaced and attempt.order > state.counted

    if job and job.spec and job.schedule and job.generation == state.generation and result.started:
        skip_overlapping(draft, job.spec, job.schedule, attempt, ended)
    _record(draft, attempt, result, ended)
    if result.outcome == "Succeeded":
        state.run_count += 1
        state.last_success = max(ended, state.last_success or 0)
        state.last_success_scheduled = max(run.scheduled, state.last_success_scheduled or 0)
    if counts and result.outcome in ("Succeeded", "Failed", "Deferred"):
        state.counted = attempt.order
        state.health = Health(result.outcome, result.reason, result.message)
        if result.outcome == "Succeeded":
            state.consecutive_failures = 0
        elif result.transient:
            _count_failure(draft)

    called_off = any(request.text == run.request and request.finished for request in state.requests)
    again = _next_attempt(draft, run, result, ended) if job and not (replaced or called_off) else None
    if (
        again
        and scheduled
        and not again.resend
        and (state.paused or run.scheduled < (state.last_scheduled or 0))
    ):
        again = None
    if result.outcome == "Deferred" and scheduled and run.attempt == 1:
        _uncount(state, run)
        again = again and replace(again, counted=False)
    if again:
        state.waiting += (again,)
        return
    draft.finish(run, result.outcome == "Succeeded")
    if scheduled and not replaced and job and job.schedule and job.schedule.one_shot:
        state.verdict = "Succeeded" if result.outcome == "Succeeded" else "Failed"


def release(state: State, attempt: Attempt) -> None:
    """Undoes a claim for which nothing was sent."""
    close(state, attempt)
    run = attempt.run
    if attempt.fresh and (run.series, run.scheduled) == (state.series, state.cursor):
        _uncount(state, run)
        state.cursor, state.next, state.last_scheduled = run.scheduled - 1, run.scheduled, attempt.previous
        state.next_origin = run.origins[0] if run.origins else None
        state.ran = tuple(origin for origin in state.ran if origin not in run.origins)
    else:
        if run.trigger == "Schedule" and run.attempt == 1 and not attempt.adopted:
            _uncount(state, run)
            run = replace(run, counted=False)
        state.waiting += (replace(run, resend=run.resend or attempt.fresh),)


def _give_back(draft: Draft, attempt: Attempt) -> None:
    """A suspension or a pause has accounted for what was due, but not for what was claimed at the time."""
    state, run, schedule = draft.state, attempt.run, draft.job and draft.job.schedule
    halted = state.suspended or state.paused is not None
    if not (halted and attempt.fresh and run.due <= draft.now) or (schedule and schedule.one_shot):
        release(state, attempt)
        return
    close(state, attempt)
    _uncount(state, run)
    if state.last_scheduled == run.scheduled:
        state.last_scheduled = attempt.previous
    reason = "Suspended" if state.suspended else "Paused"
    message = f"The job was {reason.lower()} before this could start"
    draft.record("Skipped", reason, run.scheduled, message=message, last_scheduled=run.scheduled, count=1)


def backoff(retry: Retry, failures: int) -> float:
    doubled: float = seconds(retry.initial_delay) * 2.0 ** min(failures - 1, 64)
    return max(min(doubled, seconds(retry.max_delay)), _SHORTEST_RETRY)


def _next_attempt(draft: Draft, run: Run, result: Result, ended: float) -> Run | None:
    if result.outcome == "Interrupted":
        return replace(run, attempt=run.attempt + 1, due=ended, resend=True)
    if result.outcome == "Deferred":
        delay = min(2 ** min(run.deferrals, 5), _LONGEST_DEFERRAL)
        return replace(run, deferrals=run.deferrals + 1, due=ended + delay, resend=False)
    retry = draft.job.spec.retry if draft.job and draft.job.spec else Retry()
    failures = run.failures + 1
    if not result.transient or failures >= retry.max_attempts:
        return None
    due = max(ended + backoff(retry, failures), result.not_before)
    return replace(run, attempt=run.attempt + 1, failures=failures, deferrals=0, due=due, resend=False)


def _count_failure(draft: Draft) -> None:
    state, job = draft.state, draft.job
    state.consecutive_failures += 1
    if not (job and job.spec and job.schedule) or job.schedule.one_shot or state.paused is not None:
        return
    if not 0 < job.spec.pause_after_failures <= state.consecutive_failures:
        return
    if job.generation > state.generation:  # an edit is waiting to end the pause, so what is due stays due
        state.consecutive_failures = 0
        return
    state.paused = draft.now
    message = "The job was paused before these could start"
    draft.cancel(draft.scheduled_waiting(), "Paused", message)
    if not state.suspended and state.next is not None and job.timing == state.timing:
        draft.skip_until(job.schedule, draft.now, "Paused", message)


def _record(draft: Draft, attempt: Attempt, result: Result, ended: float) -> None:
    assert result.outcome != "Unsent"
    run = attempt.run
    fields = {
        "message": result.message or None,
        "trigger": run.trigger,
        "request": run.request,
        "attempt": run.attempt,
    }
    if result.outcome == "Deferred":
        draft.stretch("Deferred", result.reason, run.scheduled, run.scheduled, 1, **fields)
        return
    draft.record(
        result.outcome,
        result.reason,
        run.scheduled,
        started=attempt.running_since if attempt.adopted else result.started or attempt.running_since,
        completed=ended,
        http_status=result.http_status,
        response=result.response,
        object_name=attempt.object.name if attempt.object else result.object_name,
        **fields,
    )


def close(state: State, attempt: Attempt) -> None:
    state.attempts = tuple(other for other in state.attempts if other.token != attempt.token)
    if not state.attempts:
        state.key = None


def _uncount(state: State, run: Run) -> None:
    state.scheduled_count -= 1
    state.series_count -= run.series == state.series
