"""Takes RunRequests from the view into a job's state, each of them once.

A request is in the state from when it is taken up until the view shows that its status has the result. So a
view that is behind could show it as new again. The state therefore names the version of the view from which
it was last changed, and a view that is older decides nothing.
"""

from msgspec.structs import replace

from recur.api.request import EVERY_RUN
from recur.job import Job
from recur.model import Health, Request, Run, State, run_id
from recur.policy import requests
from recur.policy.cancel import STOPPED, cancel
from recur.policy.draft import LONGEST_LAG, Draft
from recur.policy.effects import Effect, LookUp
from recur.policy.occurrences import past_bounds
from recur.policy.requests import MAX_OPEN, Refused
from recur.policy.retries import why_still_open
from recur.request import APPLIED_TOGETHER, OpenRequest
from recur.timing.moments import moment

_MOST_HELD = 2 * MAX_OPEN  # with those whose status has yet to show their end
_MOST_READY = 10  # that only wait for their turn, since each makes every write of the job larger
_CANCELS_AT_ONCE = 5  # in one decision, since each works out the id of every open run
_LOOK_AGAIN = 0.25  # seconds
_LOST = Health("StateLost", "StateLost", "MongoDB lost its state before this was done; see the job's history")


def is_under_way(state: State, text: str) -> bool:
    """Whether an attempt that the request has started or marked is still open."""
    return any(text in (attempt.run.asked_by, attempt.cancelled_by) for attempt in state.attempts)


def is_for(request: OpenRequest, job_uid: str, job_created: float) -> bool:
    """False if it was meant for an earlier job of that name."""
    if request.job_uid:
        return request.job_uid == job_uid
    return request.created >= job_created - APPLIED_TOGETHER


def take_run_requests(draft: Draft, job: Job) -> list[Effect]:
    state, view = draft.state, draft.requests
    is_behind = view.version < int(state.requests_version or 0)
    if (is_behind and draft.now < state.requests_changed + LONGEST_LAG) or not view.job_is_read:
        draft.wake_at(draft.now + _LOOK_AGAIN)
        return []
    before = [request.text for request in state.requests]
    _let_go(draft)
    held = {request.text for request in state.requests}
    new = [r for text, r in view.by_text.items() if text not in held and is_for(r, job.uid, job.created)]
    let_go = len(held) < len(before)
    unknown = _take_in_order(draft, job, _take_cancels(draft, job, new), let_go)
    if [request.text for request in state.requests] != before:
        state.requests_version, state.requests_changed = str(view.version), draft.now
    for request in state.requests:  # a new leader has to learn the parameters of a retry again
        found = view.by_text.get(request.text) if request.retry else None
        if found and found.target is None:
            unknown.append(found)
    return [LookUp(tuple(unknown))] if unknown else []


def _let_go(draft: Draft) -> None:
    """Of the requests that have been deleted, or whose status has their result."""
    state = draft.state
    gone = [r for r in state.requests if r.is_object and r.text not in draft.requests.by_text]
    for request in gone:
        if not request.finished:
            requests.close(draft, request, requests.WITHDRAWN)
    over = {request.text for request in gone if not is_under_way(state, request.text)}
    if over:
        state.requests = tuple(request for request in state.requests if request.text not in over)


def _take_cancels(draft: Draft, job: Job, new: list[OpenRequest]) -> list[OpenRequest]:
    """They go ahead of the others, and reach the earlier ones too. Returns the requests that are left."""
    if not any(request.spec.cancel for request in new):
        return new
    state, left, room = draft.state, dict[OpenRequest, str](), _CANCELS_AT_ONCE
    for request in new:
        which = request.spec.cancel
        if which is None:
            left[request] = _run_id(job, request)
        elif (room := room - 1) < 0 or len(state.requests) > _MOST_HELD + MAX_OPEN:
            draft.wake_at(draft.now + (0.01 if room < 0 else _LOOK_AGAIN))
            break
        elif request.has_begun:
            state.requests += (_lost(draft, request),)
        else:
            meant = [other for other, identity in left.items() if which in (EVERY_RUN, identity)]
            for other in meant:
                del left[other]
            state.requests += tuple(requests.ended(draft, other.text, STOPPED) for other in meant)
            try:
                taken = cancel(draft, job, request, len(meant))
            except Refused as error:
                taken = requests.refuse(draft, request.text, error.why)
            state.requests += (taken,)
    return list(left)


def _lost(draft: Draft, request: OpenRequest) -> Request:
    """Some of it has been carried out, and only its status says how much."""
    shown, lost = request.status, requests.ended(draft, request.text, _LOST)
    return replace(lost, total=shown.total or 0, succeeded=shown.succeeded or 0, failed=shown.failed or 0)


def _run_id(job: Job, request: OpenRequest) -> str:
    return request.spec.retry or run_id(job.uid, int(request.created), request.text)


def _take_in_order(draft: Draft, job: Job, new: list[OpenRequest], let_go: bool) -> list[OpenRequest]:
    """As many as the state has room for. Returns the retries that must be looked up first."""
    state = draft.state
    if not new:
        return []
    objects = [request for request in state.requests if request.is_object]
    room = min(MAX_OPEN - sum(not request.finished for request in objects), _MOST_HELD - len(objects))
    busy = requests.with_open_run(state)
    ready = sum(not (request.finished or request.ranged or request.text in busy) for request in objects)
    new = new[: max(min(room, _MOST_READY - ready), 0)]
    # What history said of a run is out of date once another request may have retried it and gone.
    unknown = [
        r
        for r in new
        if r.spec.retry and (let_go or not r.target or r.target.as_of != (state.uid, state.requests_version))
    ]
    for request in new:
        if request in unknown or _follows_other_retry(state, request):
            break
        try:
            taken = _read(draft, job, request)
        except Refused as error:
            taken = requests.refuse(draft, request.text, error.why)
        state.requests += (taken,)
        if request.spec.range or request.spec.occurrence:  # these take a while, so other jobs go in between
            draft.wake_at(draft.now + 0.01)
            break
    return unknown


def _follows_other_retry(state: State, request: OpenRequest) -> bool:
    """Whether another request has just finished with the same run."""
    run = request.target.run if request.target else None
    return isinstance(run, Run) and any(r.finished and _is_same(r.retry, run) for r in state.requests)


def _is_same(one: Run | None, other: Run) -> bool:
    return one is not None and (one.scheduled, one.request) == (other.scheduled, other.request)


def _read(draft: Draft, job: Job, request: OpenRequest) -> Request:
    asked, text = request.spec, request.text
    if request.has_begun:
        return _lost(draft, request)
    spec, schedule = requests.require_runnable(draft, job)
    if request.target:
        run = _reopened(draft, request, request.target.run)
        requests.with_parameters(draft, spec, run)
        return Request(text, draft.now, run.scheduled - 1, run.scheduled, 1, retry=run)
    requests.values_for(spec, asked.parameters)
    if asked.range:
        field, start, end = "spec.range", moment("", asked.range.start), moment("", asked.range.end)
    elif asked.occurrence:
        field, start, end = "spec.occurrence", moment("", asked.occurrence), None
    else:
        one = requests.one_run(draft, text, request.created)
        return replace(one, due=one.until) if spec.queue else one  # its wait there counts from its creation
    requests.require_recent(draft, job, field, start.seconds)
    try:
        bounds = past_bounds(job.name, spec, schedule, start, end, draft.now)
    except ValueError as error:
        raise Refused("InvalidRange", f"{field}: {error}") from None
    return requests.past_runs(draft, schedule, text, field, *bounds)


def _reopened(draft: Draft, request: OpenRequest, found: Run | Health) -> Run:
    state = draft.state
    if why := why_still_open(state, request.spec.retry or ""):
        raise Refused(why.reason, why.message)
    if isinstance(found, Health):
        raise Refused(found.reason, found.message)
    return replace(found, due=draft.now, retried_by=request.text)
