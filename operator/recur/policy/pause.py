"""The pause that follows too many failures. It holds new occurrences back, and lets retries go on."""

from recur.api.spec import Spec
from recur.api.values import seconds, spelled
from recur.job import Job
from recur.model import State
from recur.policy.draft import Draft, latest_due
from recur.timing import Schedule

_FIRST, _LONGEST = 60, 900  # seconds for which a pause lasts by default
_RECORD_EVERY = 10  # seconds; a frequent job's occurrences are recorded together
_SKIPPED = "The job was paused before these could start"


def count_failure(draft: Draft) -> None:
    """Counts a transient failure, and pauses the job at its limit."""
    state, job = draft.state, draft.job
    state.consecutive_failures += 1
    if not (job and job.spec and job.schedule) or job.schedule.one_shot or state.paused is not None:
        return
    if not 0 < job.spec.pause_after_failures <= state.consecutive_failures:
        return
    if job.generation > state.generation:  # an edit is waiting to end the pause, so what is due stays due
        state.consecutive_failures = 0
        return
    state.paused, state.pauses = draft.now, state.pauses + 1
    length = _length(draft, job.spec)
    state.paused_until = draft.now + length if length else None
    until = f"for {spelled(length)}" if length else "until it is resumed"
    message = f"{state.consecutive_failures} attempts failed in a row, so the job is paused {until}"
    draft.record("Deferred", "Paused", int(draft.now), message=message)


def note_success(draft: Draft) -> None:
    """A success shows that the trouble is over, unless the pause waits for a person."""
    state, job = draft.state, draft.job
    if state.paused_until is not None and job and job.generation == state.generation:
        end(draft, job, min(state.paused_until, draft.now))
    if state.paused is None:
        state.pauses = 0


def end_if_over(draft: Draft, job: Job) -> None:
    state = draft.state
    if state.paused is None or job.spec is None:
        return
    length = _length(draft, job.spec)
    state.paused_until = state.paused + length if length else None
    if state.paused_until is None:
        return
    if state.paused_until > draft.now:
        draft.wake_at(state.paused_until)
    else:  # release 0.1.0 did not count pauses, and one of its own may be months old
        end(draft, job, state.paused_until if state.pauses else draft.now)


def end(draft: Draft, job: Job, at: float) -> None:
    state = draft.state
    spec, schedule = job.spec, job.schedule
    has_more = state.next is not None and not state.suspended
    if has_more and spec and schedule and not (schedule.one_shot or keeps_backlog(state, spec)):
        draft.skip_until(schedule, latest_due(schedule, state.cursor, at), "Paused", _SKIPPED)
    state.paused, state.paused_until, state.consecutive_failures = None, None, 0


def pass_occurrences(draft: Draft, spec: Spec, schedule: Schedule) -> None:
    """Puts what falls due during the pause on the record, unless it is to be caught up afterwards."""
    state, now = draft.state, draft.now
    if keeps_backlog(state, spec):
        return
    draft.cancel([run for run in draft.scheduled_waiting() if run.attempt == 1], "Paused", _SKIPPED)
    draft.skip_until(schedule, latest_due(schedule, state.cursor, now), "Paused", _SKIPPED)
    if (following := schedule.next_after(state.cursor)) is not None:
        draft.wake_at(max(schedule.due(following), (now // _RECORD_EVERY + 1) * _RECORD_EVERY))


def keeps_backlog(state: State, spec: Spec) -> bool:
    return spec.missed_run_policy == "RunAll" and state.pauses > 0


def _length(draft: Draft, spec: Spec) -> float:
    """In seconds; 0 is until someone resumes the job."""
    if spec.resume_after is not None:
        return seconds(str(spec.resume_after))
    if draft.facts.resume_after is not None:
        return draft.facts.resume_after
    return float(min(_FIRST * 2 ** min(max(draft.state.pauses - 1, 0), 10), _LONGEST))
