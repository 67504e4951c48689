"""Which run a job may start, now or next."""

from collections.abc import Container
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from recur.api.spec import Spec
from recur.model import Attempt, Run
from recur.policy import pause, requests
from recur.policy.draft import Draft
from recur.policy.health import BLOCKING_AFTER, note_drop
from recur.policy.missed import deadline, is_bound_by_deadline, skip_covered, skip_missed, skip_overlapping
from recur.policy.origins import oldest_to_come
from recur.timing import Schedule

MAX_PARALLEL = 100
_ASK_ABOUT_KEY = 60  # seconds
_by_due, _by_scheduled = attrgetter("due"), attrgetter("scheduled")


class Plan(msgspec.Struct, frozen=True, gc=False):
    ready: Run | None = None  # may start as soon as there is room, and its key is free
    upcoming: Run | None = None  # the first whose time is still to come
    certain: bool = False  # only an edit can keep that one from starting, so it may be claimed ahead
    next_start: float | None = None  # of a scheduled run or retry, unless an attempt or a queue holds it up
    place: int | None = None  # the scheduled time by which the job queues for its key
    replace: tuple[str, ...] = ()  # attempts to stop


IDLE = Plan()


def plan(draft: Draft, spec: Spec, schedule: Schedule, running: Container[str], key_wanted: bool) -> Plan:
    """`running` has the tokens of attempts that are known to be under way at this moment.

    `key_wanted` is whether a run that is due waits for the key that this job holds.
    """
    state, now = draft.state, draft.now
    runs = _scheduled_runs(draft, spec, schedule, running)
    next_start = min(run.due for run in runs) if runs else None
    if (state.requests or state.waiting) and not draft.facts.suspend_all:
        asked = [*(r for r in state.waiting if r.trigger != "Schedule"), *requests.next_runs(draft, schedule)]
        runs += [run for run in asked if requests.given_parameters(draft, run) is not None]
    if state.attempts:
        _note_blocking(draft, spec, runs, key_wanted)
    if not runs:
        return IDLE

    due, upcoming, stop = [], None, list[str]()
    for run in runs:
        if run.due > now:
            draft.wake_at(run.due)
            upcoming = run if upcoming is None or run.due < upcoming.due else upcoming
        elif _may_start(draft, spec, run):
            due.append(run)
        elif spec.concurrency_policy == "Replace" and not state.behind:
            stop += [attempt.token for attempt in state.attempts if _replaces(run, attempt)]
    keyed = spec.concurrency_key is not None
    ready = min(due, key=_by_scheduled if keyed else _by_due) if due else None
    alone = len(runs) == 1 and not (keyed or spec.queue or state.attempts or state.waiting or state.behind)
    is_held = next_start is not None and next_start <= now and (not ready or spec.queue is not None)
    return Plan(
        ready=ready,
        upcoming=upcoming,
        certain=alone and upcoming is not None and upcoming.trigger == "Schedule",
        next_start=None if is_held else next_start,
        place=min(run.scheduled for run in runs) if keyed else None,
        replace=tuple(stop),
    )


def _replaces(run: Run, attempt: Attempt) -> bool:
    """Only a new occurrence replaces anything, and not a manual run that was let go ahead of it."""
    if run.trigger != "Schedule" or run.attempt > 1:
        return False
    return attempt.run.trigger == "Schedule" or (not attempt.run.makes_up and attempt.running_since < run.due)


def _note_blocking(draft: Draft, spec: Spec, runs: list[Run], key_wanted: bool) -> None:
    """Marks the oldest attempt once it has both run for long and held up an occurrence."""
    state = draft.state
    oldest = state.attempts[0]
    if oldest.blocking:
        return
    if draft.now < oldest.running_since + BLOCKING_AFTER:
        if state.cost or state.key or any(run.due <= draft.now for run in runs):
            draft.wake_at(oldest.running_since + BLOCKING_AFTER)
        return
    waits = any(
        r.trigger == "Schedule" and r.due <= draft.now and not _may_start(draft, spec, r) for r in runs
    )
    gives_way = spec.concurrency_policy == "Replace" and not state.behind and not oldest.run.makes_up
    if key_wanted or state.cost_at > oldest.running_since or (waits and not gives_way):
        state.attempts = (replace(oldest, blocking=True), *state.attempts[1:])
    elif state.key:
        draft.wake_at(draft.now + _ASK_ABOUT_KEY)


def next_occurrence(draft: Draft, spec: Spec, schedule: Schedule) -> int | None:
    """Works out `state.next` afresh."""
    state = draft.state
    found = None
    if spec.max_runs is None or state.series_count < spec.max_runs:
        found = schedule.next_after(state.cursor)
    origin = None
    while found is not None and (state.executed_origins or spec.calendars):
        fresh = [
            o
            for o in schedule.origins(found)
            if o not in state.executed_origins and o != state.last_scheduled
        ]
        if fresh:
            origin = oldest_to_come(state, schedule, fresh[0]) if spec.calendars else None
            break
        if found <= draft.now:
            state.cursor = found
        found = schedule.next_after(found)  # it has run, on a day that a calendar then gave it
    state.next, state.next_origin = found, origin
    return found


def _scheduled_runs(draft: Draft, spec: Spec, schedule: Schedule, running: Container[str]) -> list[Run]:
    """The retries and the occurrence that are next in line."""
    state, now = draft.state, draft.now
    if state.suspended:
        if state.waiting and not schedule.one_shot:  # a claim that was given back has no record yet
            untried = [run for run in draft.scheduled_waiting() if run.attempt == 1 and not run.deferrals]
            draft.cancel(untried, "Suspended", "The job was suspended before this could start")
        if schedule.one_shot and state.verdict and not (state.attempts or draft.scheduled_waiting()):
            state.completed = state.completed or now
        return []
    if state.waiting:
        _drop_stale(draft, spec, schedule)
    if state.paused is not None:
        return _while_paused(draft, spec, schedule)
    first = next_occurrence(draft, spec, schedule)
    if first is not None and schedule.due(first) <= now:
        cursor = state.cursor
        under_way = [attempt for attempt in state.attempts if attempt.token in running]
        for attempt in under_way:
            skip_overlapping(draft, spec, schedule, attempt, now)
        if state.cursor == cursor:
            busy = any(attempt.running_since < schedule.due(first) for attempt in under_way)
            skip_missed(draft, spec, schedule, first, busy)
        if state.cursor != cursor:
            first = next_occurrence(draft, spec, schedule)
    capped = spec.max_runs is not None and state.series_count >= spec.max_runs
    more_covered = not capped and skip_covered(draft, schedule)

    due = float("inf") if first is None else schedule.due(first)
    retries = _retries(draft, spec, schedule, due) if state.waiting else []
    open_run = bool(retries) or any(
        a.run.trigger == "Schedule" and a.run.series == state.series for a in state.attempts
    )
    if due > now and not open_run:
        state.behind = False
    ended = first is None and not (open_run or more_covered or schedule.manual)
    state.completed = (state.completed or now) if ended else None
    if first is None:
        return retries

    draft.wake_at(due)
    if due <= now and (following := schedule.next_after(first)) is not None:
        draft.wake_at(schedule.due(following))  # if it has not started by then, it is missed
    draft.wake_at(due + deadline(spec) + 0.001)
    if retries and spec.missed_run_policy == "RunAll":
        state.behind = state.behind or due <= now
        return retries
    if any(run.resend for run in retries):
        return retries
    if state.behind:
        due = max(due, state.catch_up_at)
    if spec.calendars:
        due = _after_freeze(schedule, due, now)
    origins = schedule.origins(first) if spec.calendars or schedule.one_shot else ()
    return [*retries, Run(first, due, state.series, origins=origins)]


def _while_paused(draft: Draft, spec: Spec, schedule: Schedule) -> list[Run]:
    """No occurrence starts, but a run that has begun keeps all of its attempts."""
    draft.wake_at(draft.state.paused_until or 0)
    if next_occurrence(draft, spec, schedule) is not None:
        pause.pass_occurrences(draft, spec, schedule)
        next_occurrence(draft, spec, schedule)
        skip_covered(draft, schedule)
    return [run for run in _retries(draft, spec, schedule, float("inf")) if run.attempt > 1]


def _drop_stale(draft: Draft, spec: Spec, schedule: Schedule) -> None:
    state = draft.state
    old = [run for run in draft.scheduled_waiting() if run.series != state.series]
    draft.cancel(old, "TimingChanged", "The job was given new timing")
    for run in draft.scheduled_waiting():
        last_chance = schedule.due(run.scheduled) + deadline(spec)
        if is_bound_by_deadline(run) and last_chance < draft.now:
            what = "start" if run.attempt == 1 else "be sent again"
            draft.cancel([run], "DeadlineExceeded", f"It could not {what} within startingDeadlineSeconds")
            note_drop(draft, "DeadlineExceeded", 1, by_own_attempt=False)
            state.verdict = "Missed" if schedule.one_shot else None


def _retries(draft: Draft, spec: Spec, schedule: Schedule, next_due: float) -> list[Run]:
    """Scheduled runs that wait for another attempt, less those whose place the next occurrence takes."""
    state, now, kept = draft.state, draft.now, []
    for run in draft.scheduled_waiting():
        if spec.missed_run_policy == "RunOnce" and not run.resend and max(run.due, now) >= next_due:
            if draft.mark_final(run):
                state.waiting = tuple(other for other in state.waiting if other is not run)
            else:
                draft.cancel([run], "Superseded", "The next occurrence fell due before this was tried again")
        else:
            kept.append(replace(run, due=_after_freeze(schedule, run.due, now)) if spec.calendars else run)
    return kept


def _after_freeze(schedule: Schedule, due: float, now: float) -> float:
    start = max(due, now)
    free = schedule.held_until(start)
    return free if free > start else due


def _may_start(draft: Draft, spec: Spec, run: Run) -> bool:
    state = draft.state
    if not state.attempts:
        return True
    if spec.concurrency_policy != "Allow" or spec.concurrency_key is not None or state.key is not None:
        return False
    if (
        state.behind
        and run.trigger == "Schedule"
        and any(a.run.trigger == "Schedule" for a in state.attempts)
    ):
        return False
    return len(state.attempts) < MAX_PARALLEL
