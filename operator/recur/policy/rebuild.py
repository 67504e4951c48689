"""A job's state after MongoDB has lost it."""

from msgspec.structs import replace

from recur.api.status import ActiveRun, Status
from recur.api.values import instant
from recur.job import Job
from recur.model import Attempt, Health, Request, Run, State
from recur.policy.claim import is_exclusive
from recur.policy.draft import Draft, Facts
from recur.policy.origins import remember


def is_behind(state: State, status: Status) -> bool:
    """Whether status has shown something that the document does not know."""
    return (status.run_count or 0) > state.run_count or status.observed_generation > state.generation


def has_regressed(known: State | None, known_rev: str | None, stored: State | None) -> bool:
    """Whether MongoDB has lost a write that it acknowledged."""
    if known is None or stored is None:
        return known is not None and known_rev is not None
    return stored.rev != known_rev and (stored.epoch, stored.writes) <= (known.epoch, known.writes)


def from_status(job: Job, status: Status, old: State | None, facts: Facts) -> State:
    """What status last showed, going on from now: what happened in between is unknown, so none of it runs."""
    now = facts.now
    state = State(job.uid, job.namespace, job.name, epoch=facts.epoch)
    state.generation = min(max(status.observed_generation, 0), job.generation)
    state.edited, state.timing, state.calendars = now, status.timing_hash or "", job.calendars
    state.schedule = status.schedule or ""
    state.suspended = status.phase == "Suspended"
    state.run_count = status.run_count or 0
    state.scheduled_count = status.scheduled_run_count or 0
    state.series_count = status.series_run_count or 0
    state.consecutive_failures = status.consecutive_failures or 0
    state.failures = status.failures_since_success or 0
    state.last_scheduled = _second(status.last_schedule_time)
    state.last_success = _second(status.last_successful_time)
    state.last_success_scheduled = _second(status.last_successful_schedule_time)
    state.handled_run = status.last_handled_run_request
    state.handled_resume = status.last_handled_resume_request
    if old:
        state.run_count = max(state.run_count, old.run_count)
        state.scheduled_count = max(state.scheduled_count, old.scheduled_count)
        state.records, state.writes, state.served_by = old.records, old.writes, old.served_by
        state.handover_rev = old.handover_rev
        if old.timing == state.timing:
            state.series_count = max(state.series_count, old.series_count)
    state.cursor = state.calendar_cursor = max(int(now), state.last_scheduled or 0)
    if not state.generation:
        state.generation, state.timing = job.generation, job.timing

    if paused := status.holds("Paused"):
        state.paused, state.pauses = _second(paused.last_transition_time) or now, 1
    if completed := status.holds("Completed"):
        state.completed, state.verdict = _second(completed.last_transition_time) or now, completed.reason
    elif job.schedule and job.schedule.one_shot and job.schedule.next_after(state.cursor) is None:
        state.verdict = "StateLost"
    if healthy := status.condition("Healthy"):
        outcome = "Succeeded" if healthy.status == "True" else "Failed"
        state.health = Health(outcome, healthy.reason, healthy.message)  # type: ignore[arg-type]
    for r in status.run_requests:
        refusal = r.refusal if r.finished else "MongoDB lost its state before this was done"
        state.requests += (Request(r.request, now, 0, 0, r.total, False, r.succeeded, r.failed, refusal),)
    for active in status.active:
        _carry_over(state, job, active, now)
    if job.calendars and job.schedule and state.last_scheduled:
        remember(state, job.schedule.origins(state.last_scheduled), now)
    return state


def _carry_over(state: State, job: Job, active: ActiveRun, now: float) -> None:
    """With no owner, an object is adopted. A request only keeps its place, for as long as it may last."""
    since, scheduled = _second(active.running_since), _second(active.scheduled_time)
    if since is None or scheduled is None:
        return
    timeout = job.spec.send_timeout if job.spec and job.schedule and is_exclusive(job.spec) else 0
    stale_at = min(since, now) + timeout + 1 if timeout else now
    if active.object or stale_at > now:
        run = Run(
            scheduled, since, 0, active.trigger, active.request, active.attempt, counted_as_started=True
        )
        run = replace(run, retried_by=active.retried_by)
        state.claims, state.key, creates = state.claims + 1, job.key, active.object is not None
        attempt = Attempt(
            run, active.run_id, "", since, stale_at, state.claims, creates, object=active.object
        )
        state.attempts += (
            replace(attempt, exclusive=timeout > 0, queue=job.spec.queue if job.spec else None),
        )


def note_loss(draft: Draft) -> None:
    state = draft.state
    since = state.last_scheduled or int(draft.job.created if draft.job else draft.now)
    message = "The job's state was missing from MongoDB, or out of date. History may have a gap before this"
    draft.record(
        "StateLost", "StateLost", min(since, int(draft.now)), message=message, last_scheduled=int(draft.now)
    )


def _second(text: str | None) -> int | None:
    try:
        return int(instant(text or ""))
    except ValueError:  # it is unset, or someone else has written it
        return None
