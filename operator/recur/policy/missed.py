"""Occurrences that do not run, and the records that say why."""

import math

from recur.api.spec import Spec
from recur.model import Attempt, Run
from recur.policy.draft import Draft, latest_due
from recur.policy.health import note_cost, note_drop
from recur.timing import Schedule
from recur.timing.ticks import DAY

MAX_BACKLOG = 1000
_CLAIM_LEAD = 60  # seconds; no run is claimed this far ahead, so anything earlier than that has passed


def deadline(spec: Spec) -> float:
    """How late a first attempt may start. Nothing starts in no time, so 0 is read as 1."""
    return float("inf") if spec.starting_deadline_seconds is None else max(spec.starting_deadline_seconds, 1)


def is_bound_by_deadline(run: Run) -> bool:
    """Whether the run's next attempt may be the first that its receiver gets."""
    return run.trigger == "Schedule" and (run.attempt == 1 or run.unconfirmed)


def skip_overlapping(draft: Draft, spec: Spec, schedule: Schedule, attempt: Attempt, until: float) -> None:
    """Under Forbid, skips what came while the attempt was running. A backfill makes it wait instead."""
    state = draft.state
    if state.next is None or state.next > until or state.behind or state.suspended or state.paused:
        return
    if spec.concurrency_policy != "Forbid" or attempt.run.makes_up:
        return
    first = schedule.next_after(state.cursor)
    if first is None or schedule.due(first) < attempt.running_since:
        return
    message = "The last attempt was still running"
    count = draft.skip_until(schedule, latest_due(schedule, state.cursor, until), "Overlapping", message)
    note_cost(state, "Overlapping", count, until)


def skip_missed(draft: Draft, spec: Spec, schedule: Schedule, first: int, busy: bool) -> None:
    """Drops what the missed-run policy and the deadline rule out, given that `first` is due.

    `busy` is whether one of the job's own attempts is under way.
    """
    state, now = draft.state, draft.now
    missed = late = state.cursor
    following = schedule.next_after(first)
    if following is not None and schedule.due(following) <= now:
        latest = latest_due(schedule, state.cursor, now)
        if spec.missed_run_policy == "RunOnce":
            missed = latest - 1
        else:
            state.behind = True
            if schedule.count(state.cursor, latest) > MAX_BACKLOG:
                missed = schedule.last(state.cursor, latest, MAX_BACKLOG)[0] - 1
    if schedule.due(first) + deadline(spec) < now:
        late = latest_due(schedule, state.cursor, now - deadline(spec))
    if late > state.cursor and schedule.count(min(late, missed), missed) == 0:
        until, reason, message = (
            late,
            "DeadlineExceeded",
            "They could not start within startingDeadlineSeconds",
        )
    elif missed > state.cursor:
        until, reason, message = missed, "Missed", "A later occurrence fell due before these could start"
    else:
        return
    note_drop(draft, reason, draft.skip_until(schedule, until, reason, message), busy)


def skip_covered(draft: Draft, schedule: Schedule) -> bool:
    """Records what calendars have dropped by now, and tells whether they are known to drop more."""
    state, covered = draft.state, schedule.covered
    if covered is None:
        return False
    # The job is decided again at its next run. Rounding up to a day lets the search be remembered.
    horizon = math.inf if state.next is None else (max(state.next, draft.now) // DAY + 1) * DAY
    first = covered.next_after(state.calendar_cursor, horizon)
    if first is not None and first <= draft.now:
        count, (last,) = (
            covered.count(state.calendar_cursor, draft.now),
            covered.last(state.calendar_cursor, draft.now),
        )
        draft.stretch("Skipped", "Calendar", first, last, count, message="A calendar covers them")
        state.calendar_cursor, first = last, covered.next_after(last, horizon)
    # It follows the cursor and not the clock, so that it causes no write of its own.
    state.calendar_cursor = max(
        state.calendar_cursor, min(state.cursor, state.last_scheduled or 0) - _CLAIM_LEAD
    )
    if first is not None:
        draft.wake_at(first)
    return first is not None
