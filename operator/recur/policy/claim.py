"""Opening an attempt, and taking over one whose owner is gone."""

from collections.abc import Container
from hashlib import blake2b

from msgspec.structs import replace

from recur.api.spec import Spec
from recur.api.values import seconds
from recur.model import Attempt, Result, Run, State
from recur.policy.draft import Draft, Facts
from recur.policy.due import next_occurrence
from recur.policy.effects import DELETED
from recur.policy.missed import deadline, is_bound_by_deadline
from recur.policy.origins import remember
from recur.policy.outcome import STALE_AFTER, close, settle
from recur.policy.requests import awaits_parameters
from recur.timing import Schedule

HOLD = 20  # seconds for which a claim may wait for room, and so the latest that its request leaves


def claim(draft: Draft, spec: Spec, schedule: Schedule, run: Run) -> None:
    """One change moves the job past the run's occurrence and opens its attempt."""
    state = draft.state
    since = max(draft.now, run.due)
    same = (run.scheduled, run.request)
    others = tuple(other for other in state.waiting if (other.scheduled, other.request) != same)
    first = len(others) == len(state.waiting)
    scheduled = run.trigger == "Schedule"
    previous, state.waiting = state.last_scheduled, others
    if scheduled and not run.counted_as_started:
        state.scheduled_count += 1
        state.series_count += 1
    if first and not run.counted_as_started:
        run = replace(run, last_success=state.last_success_scheduled, counted_as_started=True)
    elif not run.counted_as_started:
        run = replace(run, counted_as_started=True)
    if first and scheduled:
        state.cursor = state.last_scheduled = run.scheduled
        if run.origins:
            remember(state, run.origins, since)
        else:
            state.executed_origins = ()
        following = next_occurrence(draft, spec, schedule)
        if state.behind:
            half_period = (following - run.scheduled) / 2 if following else 60
            pace = seconds(spec.catch_up_interval) if spec.catch_up_interval else min(60, half_period)
            state.catch_up_at = since + pace
    if draft.job and draft.job.key:
        state.key = draft.job.key
    if spec.queue:
        state.queued_at = since
    state.claims += 1
    attempt = Attempt(
        run,
        _token(draft),
        draft.facts.owner,
        since,
        since + spec.send_timeout + STALE_AFTER,
        state.claims,
        creates=spec.creates,
        advanced_cursor=first and scheduled,
        previous=previous,
        exclusive=not spec.creates and is_exclusive(spec),
        queue=spec.queue,
    )
    state.attempts += (attempt,)


def send_by(spec: Spec, schedule: Schedule, state: State, attempt: Attempt, now: float) -> float:
    """The time after which a claim that was made `now` is given back, if nothing has been sent for it."""
    last, run = attempt.running_since + HOLD, attempt.run
    if is_bound_by_deadline(run):
        last = min(last, schedule.due(run.scheduled) + deadline(spec))
    return min(last, schedule.due(state.next)) if run.due > now and state.next is not None else last


def is_abandoned(attempt: Attempt, state: State, facts: Facts) -> bool:
    """Whether the leader should take over an attempt that it does not hold."""
    if attempt.followed or attempt.owner == facts.owner:
        return True
    if facts.alive is None:  # after an outage every claim looks old; owners get the time to show up
        return False
    if facts.now > attempt.stale_at:
        return True
    if attempt.owner in facts.alive:
        return False
    if attempt.creates or not (attempt.exclusive or state.key):
        return True
    # The receiver may still be at work on it, so silence alone is not enough.
    return bool(attempt.owner) and facts.now > attempt.stale_at - STALE_AFTER + HOLD


def take_over(draft: Draft, own: Container[str]) -> None:
    """`own` has the tokens of the attempts that this process holds."""
    state, facts = draft.state, draft.facts
    for attempt in state.attempts:
        if attempt.token in own or not is_abandoned(attempt, state, facts):
            continue
        adoptable = attempt.creates or attempt.followed
        if not (adoptable or attempt.owner):  # it only kept the job's place
            close(state, attempt)
        elif not adoptable:
            message = "Its replica stopped answering; the request may or may not have arrived"
            settle(draft, attempt, Result("Interrupted", "OwnerLost", message))
        elif draft.deleted:
            settle(draft, attempt, DELETED)
        elif draft.job and not awaits_parameters(draft, attempt.run):
            state.claims += 1
            adopted = replace(
                attempt,
                run=replace(attempt.run, resend=True),
                token=_token(draft),
                owner=facts.owner,
                stale_at=draft.now + STALE_AFTER,
                adopted=True,
                advanced_cursor=False,
            )
            state.attempts = tuple(adopted if other is attempt else other for other in state.attempts)


def _token(draft: Draft) -> str:
    """Unique, because the revision that the write will replace is random."""
    state = draft.state
    parts = f"{draft.facts.owner}/{state.uid}/{state.rev}/{state.claims}/{draft.now}"
    return blake2b(parts.encode(), digest_size=8).hexdigest()


def is_exclusive(spec: Spec) -> bool:
    """Whether the spec puts a limit on the requests that are at work together."""
    return spec.concurrency_policy in ("Forbid", "Queue") or bool(spec.concurrency_key or spec.queue)
