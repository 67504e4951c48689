"""Keeps track of occurrences by where they were before calendars moved them, since a calendar can change."""

from collections.abc import Iterable

from recur.job import Job
from recur.model import State
from recur.policy.draft import Draft
from recur.timing import Schedule

_PAST_KEPT, _FUTURE_KEPT = 64, 1000


def remember(state: State, origins: Iterable[int], now: float) -> None:
    ran = sorted({*state.executed_origins, *origins})
    past = [origin for origin in ran if origin <= now]
    state.executed_origins = (*past[-_PAST_KEPT:], *ran[len(past) :][:_FUTURE_KEPT])


def remember_unmoved(draft: Draft, job: Job, schedule: Schedule) -> None:
    """For a job that gets its first calendar: until now, its occurrences ran where they were."""
    state = draft.state
    if state.last_scheduled and not state.executed_origins:
        remember(state, schedule.unmoved.last(job.created, state.last_scheduled, _PAST_KEPT), draft.now)


def oldest_to_come(state: State, schedule: Schedule, of_next: int) -> int:
    """The earliest original time among the occurrences that have not run."""
    others = (state.next_origin, schedule.unmoved.next_after(state.cursor))
    older = [
        origin for origin in others if origin and origin < of_next and origin not in state.executed_origins
    ]
    return min((o for o in older if (schedule.moved_to(o) or 0) > state.cursor), default=of_next)


def include_dropped(state: State, schedule: Schedule, at: float) -> None:
    """The calendars that are being replaced may have dropped occurrences since a leader last looked."""
    if state.next_origin is not None and not state.suspended:
        first = schedule.unmoved.next_after(max(state.cursor, state.calendar_cursor))
        if first is not None and first <= at:
            state.next_origin = min(first, state.next_origin)


def record_overtaken(draft: Draft, schedule: Schedule) -> None:
    """After an edit, accounts for the occurrences that were to come and now lie in the past."""
    state = draft.state
    origin, state.next_origin = state.next_origin, None
    for _ in range(_FUTURE_KEPT):
        if origin is None:
            return
        lands = schedule.moved_to(origin)
        if origin > state.calendar_cursor if lands is None else lands > state.cursor:
            return
        if origin not in state.executed_origins:
            message = "An edit moved it into the past"
            draft.stretch("Skipped", "CalendarChanged", origin, origin, 1, message=message)
        origin = schedule.unmoved.next_after(origin)
