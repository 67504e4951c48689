"""What follows an attempt."""

from msgspec.structs import replace

from recur.api.spec import Retry
from recur.api.values import seconds
from recur.model import OBJECT_PREFIX, Attempt, Health, Result, Run, State, run_id
from recur.policy import health, pause
from recur.policy.cancel import count_stop
from recur.policy.draft import Draft
from recur.policy.effects import CANCELLED
from recur.policy.missed import skip_overlapping
from recur.policy.requests import WITHDRAWN
from recur.policy.slowdown import RATE_LIMITED
from recur.timing.identity import share

STALE_AFTER = 60  # seconds past its timeout at which any claim is taken over
_LONGEST_DEFERRAL = 30
_SLOWED_QUIETLY = 8  # answers of 429 to one run, after which its job is unhealthy
_SHORTEST_RETRY = 0.1
_SPREAD = 0.2  # the share by which a retry's delay may be longer
TEMPLATE_CHANGED = "TemplateChanged"


def settle(draft: Draft, attempt: Attempt, result: Result) -> None:
    state, job, run = draft.state, draft.job, attempt.run
    if attempt.cancelled_by:
        result = CANCELLED if result.outcome == "Unsent" else result
        count_stop(draft, attempt.cancelled_by, result)
    if result.outcome == "Unsent":
        _give_back(draft, attempt)
        if why := _why_called_off(draft, run):
            draft.cancel([r for r in state.waiting if r.asked_by == run.asked_by], why.reason, why.message)
        return
    if result.outcome == "Interrupted" and result.started and attempt.exclusive:
        _hold_place(state, attempt, result.started)
    else:
        close(state, attempt)
    ended = draft.now if result.ended is None else result.ended
    scheduled = run.trigger == "Schedule"
    replaced = scheduled and (
        run.series != state.series or bool(job and job.schedule and job.timing != state.timing)
    )
    if replaced and result.reason == TEMPLATE_CHANGED:
        result = replace(
            result, reason="TimingChanged", message="Its Job was stuck, and the job has new timing"
        )
    only_slowed = result.reason == RATE_LIMITED and run.deferrals < _SLOWED_QUIETLY
    counts = not (replaced or only_slowed) and attempt.order > state.last_counted_claim

    if job and job.spec and job.schedule and job.generation == state.generation and result.started:
        skip_overlapping(draft, job.spec, job.schedule, attempt, ended)
    _record(draft, attempt, result, ended)
    if result.outcome == "Succeeded":
        state.run_count += 1
        state.last_success = max(ended, state.last_success or 0)
        state.last_success_scheduled = max(run.scheduled, state.last_success_scheduled or 0)
    if result.outcome == "Replaced":
        health.note_cost(state, "Replaced", 1, ended)
    elif result.outcome in ("Succeeded", "Failed") and state.cost:
        health.note_end(state, attempt, ended)
    if counts and result.outcome in ("Succeeded", "Failed", "Deferred"):
        state.last_counted_claim = attempt.order
        state.health = Health(result.outcome, result.reason, result.message)
        if result.outcome == "Succeeded":
            state.consecutive_failures = state.failures = 0
            pause.note_success(draft)
        elif result.outcome == "Failed":
            state.failures += 1
            if result.transient:
                pause.count_failure(draft)

    called_off = attempt.cancelled_by or _why_called_off(draft, run)
    again = (
        _next_attempt(draft, run, result, ended) if not (draft.deleted or replaced or called_off) else None
    )
    if again and scheduled and not again.resend and run.scheduled < (state.last_scheduled or 0):
        again = None
    if result.outcome == "Deferred" and scheduled and run.attempt == 1:
        _uncount(state, run)
        again = again and replace(again, counted_as_started=False)
    if again:
        state.waiting += (again,)
        return
    draft.mark_final(run)
    if run.asked_by:
        assert result.outcome != "Unsent"
        draft.finish(run, Health(result.outcome, result.reason, result.message))
    succeeded = result.outcome == "Succeeded"
    if job and job.schedule and job.schedule.one_shot:
        if scheduled and not replaced:
            state.verdict = "Succeeded" if succeeded else "Cancelled" if attempt.cancelled_by else "Failed"
        elif succeeded and run.request is None and job.schedule.next_after(0) == run.scheduled:
            state.verdict = "Succeeded"  # by a retry on request


def _why_called_off(draft: Draft, run: Run) -> Health | None:
    """Why the request that asked for a run wants no more attempts of it, if that is so."""
    request = draft.request(run.asked_by)
    if request is None:
        return WITHDRAWN if (run.asked_by or "").startswith(OBJECT_PREFIX) else None
    return (request.trouble or WITHDRAWN) if request.finished else None


def _hold_place(state: State, attempt: Attempt, started: float) -> None:
    """The receiver may be at work until the timeout, so an attempt with no owner keeps the job's place."""
    timeout = attempt.stale_at - STALE_AFTER - attempt.running_since
    held = replace(
        attempt,
        token=f"{attempt.token}-held",
        owner="",
        stale_at=started + timeout,
        advanced_cursor=False,
        cancelled_by=None,
    )
    state.attempts = tuple(held if other is attempt else other for other in state.attempts)


def release(state: State, attempt: Attempt) -> None:
    """Undoes a claim for which nothing was sent."""
    close(state, attempt)
    run = attempt.run
    if attempt.advanced_cursor and (run.series, run.scheduled) == (state.series, state.cursor):
        _uncount(state, run)
        state.cursor, state.next, state.last_scheduled = run.scheduled - 1, run.scheduled, attempt.previous
        state.next_origin = run.origins[0] if run.origins else None
        state.executed_origins = tuple(
            origin for origin in state.executed_origins if origin not in run.origins
        )
    else:
        if run.trigger == "Schedule" and run.attempt == 1 and not attempt.adopted:
            _uncount(state, run)
            run = replace(run, counted_as_started=False)
        state.waiting += (replace(run, resend=run.resend or attempt.advanced_cursor),)


def _give_back(draft: Draft, attempt: Attempt) -> None:
    """A suspension or a pause has accounted for what was due, but not for what was claimed at the time."""
    state, run, schedule = draft.state, attempt.run, draft.job and draft.job.schedule
    spec = draft.job.spec if draft.job else None
    halted = state.suspended or (state.paused is not None and not (spec and pause.keeps_backlog(state, spec)))
    if not (halted and attempt.advanced_cursor and run.due <= draft.now) or (schedule and schedule.one_shot):
        release(state, attempt)
        return
    close(state, attempt)
    _uncount(state, run)
    if state.last_scheduled == run.scheduled:
        state.last_scheduled = attempt.previous
    reason = "Suspended" if state.suspended else "Paused"
    message = f"The job was {reason.lower()} before this could start"
    draft.record("Skipped", reason, run.scheduled, message=message, last_scheduled=run.scheduled, count=1)


def backoff(retry: Retry, failures: int, run: str) -> float:
    """Somewhat longer for each run id, so that jobs which failed together do not retry together."""
    doubled: float = seconds(retry.initial_delay) * 2.0 ** min(failures - 1, 64)
    longer = 1 + _SPREAD * share(run, f"retry {failures}")
    return max(min(doubled, seconds(retry.max_delay)), _SHORTEST_RETRY) * longer


def _next_attempt(draft: Draft, run: Run, result: Result, ended: float) -> Run | None:
    if result.outcome == "Interrupted":
        # A request that outlasted a drain is known to have left.
        unconfirmed = (run.attempt == 1 or run.unconfirmed) and result.reason != "DrainTimeout"
        return replace(run, attempt=run.attempt + 1, due=ended, resend=True, unconfirmed=unconfirmed)
    if result.reason == TEMPLATE_CHANGED:
        return replace(run, attempt=run.attempt + 1, due=ended, resend=True, unconfirmed=False)
    if result.outcome == "Deferred":
        first = _SHORTEST_RETRY if result.reason == RATE_LIMITED else 1  # its destination's pace holds it too
        due = max(ended + min(first * 2 ** min(run.deferrals, 10), _LONGEST_DEFERRAL), result.not_before)
        in_doubt = result.in_doubt or (run.resend and run.deferrals > 0)  # until an attempt finds out
        return replace(run, deferrals=run.deferrals + 1, due=due, resend=in_doubt)
    retry = draft.job.spec.retry if draft.job and draft.job.spec else Retry()
    failures = run.failures + 1
    if not result.transient or failures >= retry.max_attempts:
        return None
    delay = backoff(retry, failures, run_id(draft.state.uid, run.scheduled, run.request))
    again = replace(
        run, attempt=run.attempt + 1, failures=failures, due=max(ended + delay, result.not_before)
    )
    return replace(again, deferrals=0, resend=False, unconfirmed=False)


def _record(draft: Draft, attempt: Attempt, result: Result, ended: float) -> None:
    assert result.outcome != "Unsent"
    run = attempt.run
    fields = draft.about(run) | {"message": result.message or None, "attempt": run.attempt}
    if result.outcome == "Deferred":
        draft.stretch("Deferred", result.reason, run.scheduled, run.scheduled, 1, **fields)
        return
    draft.record(
        result.outcome,
        result.reason,
        run.scheduled,
        started=attempt.running_since if attempt.adopted else result.started or attempt.running_since,
        completed=ended,
        last_success=None if result.outcome == "Succeeded" else run.last_success or 0,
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
