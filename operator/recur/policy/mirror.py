"""Brings a job's state in line with its spec. Nothing here ever makes an older occurrence due."""

from recur.api import GRACE
from recur.job import THIS_INSTALL, UNAVAILABLE, Job
from recur.model import Health
from recur.policy import pause
from recur.policy.draft import MAX_SKEW, Draft
from recur.policy.health import note_drop
from recur.policy.origins import include_dropped, record_overtaken, remember_unmoved
from recur.policy.requests import cancel_ranges, close_all, is_new
from recur.timing import Schedule

_SAME_SECOND_DOUBT = 120  # seconds; longer than a change of leader takes


def mirror(draft: Draft, job: Job) -> None:
    state = draft.state
    suspended = job.suspended or draft.facts.suspend_all
    edited = job.generation != state.generation
    if edited or suspended != state.suspended or job.calendars != state.calendars:
        at = _edit_time(draft, job) if edited else draft.now
        if job.schedule is not None:
            _follow_edit(draft, job, job.schedule, at)
        if suspended and not state.suspended:
            _suspend(draft, job.schedule, at)
        if state.suspended and not suspended:
            _resume(draft, job, at)
        if edited and state.paused is not None:
            pause.end(draft, job, at)
        if edited:
            state.generation, state.edited = job.generation, max(at, job.edited)
        state.suspended, state.calendars = suspended, job.calendars

    state.labels_hash = job.labels_hash
    if job.served_by in (THIS_INSTALL, None):
        state.served_by = draft.facts.install

    asked = job.asks[2]
    if asked and is_new(asked, state.handled_resume, draft.now):
        state.handled_resume = asked
        if state.paused is not None:
            pause.end(draft, job, draft.now)
    pause.end_if_over(draft, job)


def mirror_deletion(draft: Draft) -> None:
    draft.cancel(list(draft.state.waiting), "Deleted", "The job was deleted")
    close_all(draft, Health("Cancelled", "Deleted", "The job was deleted"))
    _abandon_due(draft, draft.now, "Deleted", "The job was deleted")


def _suspend(draft: Draft, schedule: Schedule | None, at: float) -> None:
    if schedule is None:
        _abandon_due(draft, at, "Suspended", "The job was suspended")
    elif not schedule.one_shot:
        draft.skip_until(schedule, at, "Suspended", "The job was suspended before these could start")


def _abandon_due(draft: Draft, until: float, reason: str, message: str) -> None:
    """The timing that made these due is no longer in the cluster, so they can be dated but not counted."""
    state = draft.state
    if state.next is not None and state.next <= until and not state.suspended:
        message += " before what was due had started"
        draft.record("Skipped", reason, state.next, message=message, last_scheduled=int(until))
    state.next = state.next_origin = None


def _edit_time(draft: Draft, job: Job) -> float:
    """The cluster's word, unless the edit left no time of its own (a patch that only removes a field)."""
    if draft.state.generation == 0 or draft.state.edited < job.edited:
        return min(job.edited, draft.now + MAX_SKEW)  # this clock may be a little behind the cluster's
    return draft.now


def _follow_edit(draft: Draft, job: Job, schedule: Schedule, at: float) -> None:
    state = draft.state
    state.schedule, cursor = schedule.summary, state.cursor
    if job.calendars and not state.calendars:
        remember_unmoved(draft, job, schedule)
    if job.calendars != state.calendars and job.timing == state.timing:
        include_dropped(state, schedule, at)
    if job.timing != state.timing:
        _new_timing(draft, job, schedule, at)
    elif state.calendars == UNAVAILABLE and not (schedule.one_shot or state.suspended):
        if state.problem and state.problem.reason == "OverBudget":
            draft.skip_until(schedule, at, "OverBudget", "The job's namespace was over its memory budget")
        else:
            draft.skip_until(schedule, at, "CalendarUnavailable", "A calendar was missing or not shared")
        state.next_origin = None
    elif state.next is not None and state.next <= at and state.calendars != UNAVAILABLE:
        state.cursor = max(state.cursor, state.next - 1)  # what was due stays due, and no more than that
    else:
        _go_on_from(draft, schedule, at)
    if job.calendars != state.calendars:
        state.calendar_cursor = max(state.calendar_cursor, min(cursor, int(at)))
    if job.problem is None:
        record_overtaken(draft, schedule)


def _new_timing(draft: Draft, job: Job, schedule: Schedule, at: float) -> None:
    state = draft.state
    only = schedule.next_after(0) if schedule.one_shot else None
    state.timing, state.calendar_cursor, state.behind = job.timing, int(at), False
    has_run = only is not None and only == state.last_scheduled
    if has_run and schedule.next_after(state.cursor) is None:
        return  # the same instant, spelled another way: its run stands
    if only == state.next:
        state.next = None  # it is not lost, so it needs no record
    message = "The job was given new timing"
    _abandon_due(draft, at, "TimingChanged", message)
    draft.cancel(draft.scheduled_waiting(), "TimingChanged", message)
    cancel_ranges(draft, message)
    state.series += 1
    state.series_count, state.verdict, state.completed = 0, None, None
    state.cursor = 0 if schedule.one_shot and not has_run else state.last_scheduled or 0
    first = schedule.next_after(at)
    if first is not None and first < state.cursor:  # going back for them could repeat one that both have
        message = "The old timing was still running, because the edit had not reached the operator"
        draft.record("Skipped", "TimingChanged", first, message=message, last_scheduled=state.cursor - 1)
    if job.edited < at < job.edited + _SAME_SECOND_DOUBT and not (schedule.one_shot or job.suspended):
        _record_undated(draft, schedule, max(job.edited, state.cursor), at)
    _go_on_from(draft, schedule, at)


def _record_undated(draft: Draft, schedule: Schedule, earliest: float, at: float) -> None:
    """An edit in the same second as the one before it looks like one that left no time of its own."""
    first = schedule.next_after(earliest)
    if first is not None and first <= at:
        message = "The edit that gave the job new timing has no exact time, and may have come after these"
        draft.record("Skipped", "TimingChanged", first, message=message, last_scheduled=int(at))


def _resume(draft: Draft, job: Job, at: float) -> None:
    """Ends a suspension."""
    state = draft.state
    state.calendar_cursor = max(state.calendar_cursor, int(at))
    if job.schedule is None:
        state.next = None
        return
    if state.next is not None and state.next <= at:  # it passed meanwhile, and took the place of any retry
        draft.cancel(
            draft.scheduled_waiting(), "Suspended", "A later occurrence passed during the suspension"
        )
    _go_on_from(draft, job.schedule, at)


def _go_on_from(draft: Draft, schedule: Schedule, at: float) -> None:
    if schedule.one_shot:
        message = f"It lay over {GRACE // 60} minutes in the past when the job was created or edited"
        count = draft.skip_until(schedule, at - GRACE - 1, "Missed", message)
        # One that was created after its time is a leftover in Git, and was nobody's to run.
        if draft.job and draft.job.created < draft.state.cursor:
            note_drop(draft, "Missed", count, by_own_attempt=False)
    else:
        draft.state.cursor = max(draft.state.cursor, int(at))
