"""A job's status and events, from its state. Pure."""

from collections.abc import Iterator

from recur.api import RESUME_REQUESTED_AT
from recur.api.status import ActiveRun, Condition, Phase, RecentRun, RequestProgress, Status
from recur.api.values import stamp
from recur.events import Event
from recur.job import Job
from recur.model import State, run_id
from recur.policy.health import health_of

_LAST_SECOND = 253_402_300_799  # of the year 9999; a delay can be given that reaches past it
_ENDINGS = {
    "Succeeded": "Its one run succeeded",
    "Failed": "Its one run failed",
    "Cancelled": "Its one run was cancelled",
    "Missed": "Its time passed before it could run",
    "StateLost": "Its time passed while MongoDB's state was lost; whether it ran is unknown",
    "SeriesEnded": "It has no more occurrences",
}


def phase(state: State) -> Phase:
    if state.problem:
        return "Invalid"
    if state.completed is not None:
        return "Completed"
    if state.suspended:
        return "Suspended"
    return "Active" if state.paused is None else "Paused"


def render(
    job: Job,
    state: State,
    next_start: float | None,
    recent: tuple[RecentRun, ...],
    old: Status,
    now: float,
    install: str,
) -> Status:
    shown, health = phase(state), health_of(state)
    result = None
    if health:
        result = health.outcome if health.outcome in ("Succeeded", "Failed") else health.reason
    conditions = []
    for kind, holds, reason, message, since in _conditions(state):
        status, before = str(holds), old.condition(kind)
        changed = before.last_transition_time if before and before.status == status else stamp(int(now))
        conditions.append(Condition(kind, status, reason, message, _time(since) or changed, state.generation))
    waits = shown == "Active" and next_start is None and not state.attempts and (state.next or now + 1) <= now
    return Status(
        observed_generation=state.generation,
        phase=shown,
        schedule=(state.schedule or None) if job.schedule or not job.spec else job.spec.schedule,
        time_zone=job.spec.time_zone if job.spec else None,
        last_result=result,
        message=_summary(
            conditions, f"A run waits in RunQueue {job.queue[1]}" if job.queue and waits else None
        ),
        next_run_time=_time(
            next_start or state.next if shown == "Active" else next_start if shown == "Paused" else None
        ),
        last_schedule_time=_time(state.last_scheduled),
        last_successful_time=_time(state.last_success),
        last_successful_schedule_time=_time(state.last_success_scheduled),
        run_count=state.run_count,
        scheduled_run_count=state.scheduled_count,
        series_run_count=state.series_count,
        consecutive_failures=state.consecutive_failures,
        failures_since_success=max(state.failures, state.consecutive_failures),
        timing_hash=state.timing or None,
        active=tuple(
            ActiveRun(
                run_id(state.uid, a.run.scheduled, a.run.request),
                a.run.attempt,
                a.run.trigger,
                stamp(a.run.scheduled),
                stamp(int(a.running_since)),
                a.run.request,
                a.run.retried_by,
                a.object,
            )
            for a in state.attempts
        ),
        recent_runs=recent,
        run_requests=tuple(
            RequestProgress(r.text, r.total, r.succeeded, r.failed, r.finished, r.refusal)
            for r in state.requests
            if not r.is_object
        ),
        last_handled_run_request=state.handled_run,
        last_handled_resume_request=state.handled_resume,
        served_by=install,
        conditions=tuple(conditions),
    )


def _summary(conditions: list[Condition], waiting: str | None) -> str:
    messages = {(condition.type, condition.status): condition.message for condition in conditions}
    first = (
        ("Ready", "False"),
        ("Healthy", "False"),
        ("Paused", "True"),
        ("Completed", "True"),
    )
    well = waiting or messages.get(("Healthy", "True"), "No run has ended yet")
    return next((messages[key] for key in first if key in messages), well)


def _conditions(state: State) -> Iterator[tuple[str, bool, str, str, float | None]]:
    problem, health = state.problem, health_of(state)
    if problem is None:
        yield "Ready", True, "Scheduled", "The spec is valid and in force", None
    else:
        yield "Ready", False, problem.reason, problem.message, None
        if problem.reason == "InvalidSpec":
            yield "Stalled", True, problem.reason, problem.message, None
    if health:
        yield (
            "Healthy",
            health.outcome == "Succeeded",
            health.reason,
            health.message or "The last run succeeded",
            None,
        )
    if state.paused is not None:
        remedy = f"To go on now: `kubectl recur resume`, a new {RESUME_REQUESTED_AT} annotation, or any edit"
        if state.paused_until is not None:
            remedy = f"The pause ends at {_time(state.paused_until)}. {remedy}"
        yield "Paused", True, "TooManyFailures", f"Too many attempts failed in a row. {remedy}", state.paused
    if state.completed is not None:
        reason = state.verdict or "SeriesEnded"
        yield "Completed", True, reason, _ENDINGS.get(reason, reason), state.completed


def events(old: Status, new: Status) -> Iterator[Event]:
    """What changed between two statuses that is worth an event."""
    was, ready = old.condition("Ready"), new.condition("Ready")
    if ready and ready.status == "False" and (was is None or was.message != ready.message):
        yield Event("Warning", ready.reason, ready.message)
    elif ready and was and (was.status, ready.status) == ("False", "True"):
        yield Event("Normal", "Ready", ready.message)
    was, healthy = old.condition("Healthy"), new.condition("Healthy")
    if healthy and healthy.status == "False" and (was is None or was.reason != healthy.reason):
        yield Event("Warning", "Failing", healthy.message)
    elif healthy and was and (was.status, healthy.status) == ("False", "True"):
        yield Event("Normal", "Recovered", healthy.message)
    if (paused := new.holds("Paused")) and not old.holds("Paused"):
        yield Event("Warning", "Paused", paused.message)
    if new.phase == "Suspended" != old.phase:
        yield Event("Normal", "Suspended", "Nothing scheduled will start")
    if new.phase == "Active" and old.phase in ("Suspended", "Paused"):
        yield Event("Normal", "Resumed", "The schedule goes on")
    if (completed := new.holds("Completed")) and not old.holds("Completed"):
        well = completed.reason in ("Succeeded", "SeriesEnded")
        yield Event("Normal" if well else "Warning", "Completed", completed.message)
    known = {record.id for record in old.recent_runs}
    for record in new.recent_runs:
        if record.id not in known and record.reason in ("StateLost", "RequestRefused"):
            yield Event("Warning", record.reason, record.message or "")


def _time(at: float | None) -> str | None:
    return None if at is None else stamp(int(min(at, _LAST_SECOND)))
