"""Manual runs, redos and backfills: what annotations and RunRequests have in common, and the annotations."""

import math
from collections.abc import Iterator, Mapping

from msgspec.structs import asdict

from recur.api import GRACE, MAX_RANGE, RUN_RANGE, RUN_REQUESTED_AT
from recur.api.base import Invalid
from recur.api.spec import Spec
from recur.api.values import instant, stamp
from recur.job import Job
from recur.model import OBJECT_PREFIX, Health, Request, RequestedRun, Run, State
from recur.policy.draft import Draft
from recur.request import refusal
from recur.timing import Schedule
from recur.validation.parameters import parameter_values

MAX_OPEN = 100  # of each kind, in a job's state
KEPT = 5  # finished annotations that status goes on showing
WITHDRAWN = Health("Cancelled", "Withdrawn", "The request for it has ended, or has been deleted")
_HOLIDAYS_BACK = 5 * 366 * 86400
_LONGEST = 100  # characters of an annotation that are kept


class Refused(Exception):
    """A request will not be carried out."""

    def __init__(self, reason: str, message: str) -> None:
        self.why = refusal(reason, message)


def is_new(text: str, handled: str | None, now: float) -> bool:
    """Only a later instant is new, so that re-applying an old manifest asks for nothing."""
    if handled is None or text[:_LONGEST] == handled[:_LONGEST]:
        return handled is None
    try:
        asked, last = instant(text), instant(handled)
    except ValueError:
        return True
    return asked > last or (asked < last and last > now + GRACE)  # a mistyped year blocks nothing


def take_annotation(draft: Draft, job: Job) -> None:
    state, (text, span, _) = draft.state, job.asks
    if not text or not is_new(text, state.handled_run, draft.now):
        return
    state.handled_run = text = text[:_LONGEST]
    if draft.request(text) or text.startswith(OBJECT_PREFIX):
        return
    try:
        request = _read_annotation(draft, job, text, span)
    except Refused as error:
        request = refuse(draft, text, error.why)
    if request is not None:
        stale = [r for r in state.requests if r.finished and not r.is_object][: -KEPT + 1]
        state.requests = (*(r for r in state.requests if r not in stale), request)


def _read_annotation(draft: Draft, job: Job, text: str, span: str | None) -> Request | None:
    try:
        asked = instant(text)
    except ValueError as error:
        raise Refused("InvalidSpec", f"{RUN_REQUESTED_AT}: {error}") from None
    if asked < job.created - GRACE:
        return None
    spec, schedule = require_runnable(draft, job)
    values_for(spec, {})
    if sum(not (request.finished or request.is_object) for request in draft.state.requests) >= MAX_OPEN:
        raise Refused("TooManyRequests", f"{MAX_OPEN} earlier requests are still waiting")
    if not span:
        return one_run(draft, text, asked)
    try:
        start, end = map(instant, span.split("/"))
    except ValueError:
        problem = f"{span[:_LONGEST]!r} is not FROM/TO, as in 2027-03-01T00:00:00Z/2027-03-07T00:00:00Z"
        raise Refused("InvalidSpec", f"{RUN_RANGE}: {problem}") from None
    require_recent(draft, job, RUN_RANGE, start)
    return past_runs(draft, schedule, text, RUN_RANGE, start, end)


def require_runnable(draft: Draft, job: Job) -> tuple[Spec, Schedule]:
    if draft.facts.suspend_all:
        raise Refused("AllSuspended", "RECUR_SUSPEND_ALL is set, so this install fires nothing")
    if job.spec is None or job.schedule is None:
        raise Refused("JobInvalid", "The job's spec is invalid; correct it, then ask again")
    return job.spec, job.schedule


def require_recent(draft: Draft, job: Job, field: str, start: float) -> None:
    if job.calendars and start < draft.now - _HOLIDAYS_BACK:  # working out a year of holidays takes a while
        raise Refused("InvalidRange", f"{field}: a job with calendars can go back five years at most")


def values_for(spec: Spec, given: Mapping[str, str]) -> Mapping[str, str]:
    try:
        return parameter_values(spec, given)
    except Invalid as error:
        raise Refused("InvalidParameters", str(error)) from None


def one_run(draft: Draft, text: str, asked: float) -> Request:
    at = int(min(asked, draft.now))
    return Request(text, draft.now, at - 1, at, 1)


def past_runs(draft: Draft, schedule: Schedule, text: str, field: str, start: float, end: float) -> Request:
    after, until = math.ceil(max(start, 0)) - 1, min(end, draft.now)
    found = schedule.last(after, until, MAX_RANGE + 1) if after < until else []
    if not found:
        between = f"from {stamp(after + 1)} to {stamp(max(end, 0))}"
        raise Refused("InvalidRange", f"{field}: the job has no past occurrence {between}")
    if len(found) > MAX_RANGE:
        raise Refused("InvalidRange", f"{field}: it is over the limit of {MAX_RANGE:,} occurrences; split it")
    return Request(text, draft.now, after, found[-1], len(found), ranged=True)


def ended(draft: Draft, text: str, why: Health) -> Request:
    """A request that is over before any of it has been carried out."""
    return Request(text, draft.now, 0, 0, 0, refusal=why.message, trouble=why)


def refuse(draft: Draft, text: str, why: Health) -> Request:
    fields = draft.about(Run(0, 0, trigger="Manual", request=text))
    draft.record("Skipped", "RequestRefused", int(draft.now), message=why.message, **fields)
    return ended(draft, text, why)


def with_open_run(state: State) -> set[str | None]:
    """The requests of which a run is under way, or waits for another attempt."""
    return {run.asked_by for run in (*state.waiting, *(attempt.run for attempt in state.attempts))}


def next_runs(draft: Draft, schedule: Schedule) -> Iterator[Run]:
    """The next run of each request that has none open."""
    state = draft.state
    busy = with_open_run(state)
    for request in state.requests:
        if request.finished or request.text in busy:
            continue
        scheduled = schedule.next_after(request.cursor) if request.ranged else request.until
        if request.retry:
            yield request.retry
        elif scheduled is None or scheduled > request.until:  # an edit took the rest away
            draft.update(request, cursor=request.until)
        else:
            trigger = "Backfill" if request.ranged else "Manual"
            yield Run(scheduled, request.due, trigger=trigger, request=request.text)  # type: ignore[arg-type]


def given_parameters(draft: Draft, run: Run) -> Mapping[str, str] | None:
    """What the cluster gives to a run that was asked for, or None while this replica does not know."""
    text = run.asked_by or ""
    found = draft.requests.by_text.get(text)
    if found is None:
        return None if text.startswith(OBJECT_PREFIX) else {}
    if found.spec.parameters or not found.spec.retry:
        return found.spec.parameters
    return found.target.original if found.target else None


def awaits_parameters(draft: Draft, run: Run) -> bool:
    """Whether this replica is about to learn the values of a run that another began."""
    request = draft.request(run.asked_by)
    is_open = request and (request.text in draft.requests.by_text or not request.finished)
    return bool(is_open) and given_parameters(draft, run) is None


def with_parameters(draft: Draft, spec: Spec, run: Run) -> RequestedRun:
    """Raises Refused if the spec, as it is now, does not take the request's values."""
    found = draft.requests.by_text.get(run.asked_by or "")
    values = values_for(spec, given_parameters(draft, run) or {})
    if found and found.target:
        recorded = found.target.recorded
        if any(values[p.name] != recorded.get(p.name, p.default) for p in spec.parameters):
            had = ", ".join(f"{name}={value[:80]}" for name, value in recorded.items()) or "the defaults"
            problem = f"a run keeps its values when it is tried again, and this one had {had}; give the same"
            raise Refused("InvalidParameters", f"spec.parameters: {problem}")
    return RequestedRun(**asdict(run), parameters=values, reason=found.spec.reason if found else None)


def cancel_ranges(draft: Draft, message: str) -> None:
    for request in draft.state.requests:
        if request.ranged and not request.finished:
            close(draft, request, Health("Cancelled", "TimingChanged", message))
            fields = {"message": message, "trigger": "Backfill", "request": request.text}
            draft.record("Cancelled", "TimingChanged", request.until, **fields)


def close(draft: Draft, request: Request, why: Health) -> None:
    """Gives up what is left of a request. An attempt that is under way is left to finish."""
    draft.cancel(
        [run for run in draft.state.waiting if run.asked_by == request.text], why.reason, why.message
    )
    request = draft.request(request.text) or request
    draft.update(request, cursor=request.until, refusal=why.message, trouble=why)


def close_all(draft: Draft, why: Health) -> None:
    for request in draft.state.requests:
        if not request.finished:
            close(draft, request, why)
