"""A RunRequest's status, from its job's state. Pure."""

from msgspec.structs import replace

from recur.api.request import RequestPhase, RequestStatus
from recur.api.status import Condition, RecentRun
from recur.api.values import stamp
from recur.model import Health, Request, State, run_id
from recur.policy.run_requests import is_under_way
from recur.request import OpenRequest

_PHASES: dict[str, RequestPhase] = {"Skipped": "Refused", "Cancelled": "Cancelled", "Replaced": "Cancelled"}
_CUT_SHORT = Health("Cancelled", "TimingChanged", "An edit of the job has taken occurrences away")
_LONGEST_MESSAGE = 1000


def is_over(state: State, progress: Request) -> bool:
    return progress.finished and not is_under_way(state, progress.text)


def from_state(
    request: OpenRequest, state: State, progress: Request, recent: tuple[RecentRun, ...], now: float
) -> RequestStatus:
    """A request that only waits for its turn is Pending, and its status stays as it is."""
    text, retry, only_run = progress.text, progress.retry, None
    if retry:
        only_run = run_id(state.uid, retry.scheduled, retry.request)
    elif progress.total == 1 and not request.spec.cancel:
        only_run = run_id(state.uid, progress.until, text)
    counts = RequestStatus(
        job_uid=state.uid,
        total=progress.total,
        succeeded=progress.succeeded,
        failed=progress.failed,
        run_id=only_run,
        recent_runs=recent,
    )
    if is_over(state, progress):
        return _finished(counts, *_result(request, progress), now)
    waiting = next((run for run in state.waiting if run.asked_by == text), None)
    has_begun = waiting or progress.succeeded or progress.failed or is_under_way(state, text)
    if state.problem and not is_under_way(state, text):
        why = "JobNotReady", f"Nothing runs until the job is ready: {state.problem.message}"
    elif waiting:
        last = f": {recent[0].message}" if recent and recent[0].message else ""
        why = "Retrying", f"Attempt {waiting.attempt} is due at {stamp(int(min(waiting.due, 2**37)))}{last}"
    elif has_begun:
        ended = progress.succeeded + progress.failed
        why = (
            "Running",
            f"{ended} of {progress.total} runs have ended" if progress.total > 1 else "It is under way",
        )
    elif request.status.reason is None:
        return request.status
    else:
        why = "Waiting", "It waits for its turn"
    phase: RequestPhase = "Running" if has_begun or request.has_begun else "Pending"
    before = request.status.conditions
    since = before[0].last_transition_time if before else stamp(int(now))
    reason, message = why[0], why[1][:_LONGEST_MESSAGE]
    condition = Condition("Finished", "False", reason, message, since, 1)
    return replace(
        counts, observed_generation=1, phase=phase, reason=reason, message=message, conditions=(condition,)
    )


def without_state(request: OpenRequest, why: Health, now: float) -> RequestStatus:
    """For a request that no job will carry out any further."""
    return _finished(request.status, _PHASES.get(why.outcome, "Failed"), why.reason, why.message, now)


def _result(request: OpenRequest, progress: Request) -> tuple[RequestPhase, str, str]:
    total, why = progress.total, progress.trouble
    if why is None and progress.succeeded < total:
        why = _CUT_SHORT
    if why is None or 0 < total == progress.succeeded:
        if request.spec.cancel:
            return "Succeeded", "Succeeded", f"Runs stopped: {total}" if total else "No run was open"
        done = progress.succeeded
        return "Succeeded", "Succeeded", "The run succeeded" if done == 1 else f"{done} runs succeeded"
    share = f"{progress.succeeded} of {total} succeeded. " if total > 1 else ""
    phase = _PHASES.get(why.outcome, "Failed")
    if phase == "Refused" and (progress.succeeded or progress.failed):  # an edit has refused only the rest
        phase = "Failed"
    return phase, why.reason, share + (why.message or why.reason)


def _finished(
    known: RequestStatus, phase: RequestPhase, reason: str, message: str, now: float
) -> RequestStatus:
    at, message = stamp(int(now)), message[:_LONGEST_MESSAGE]
    conditions = (
        Condition("Finished", "True", reason, message, at, 1),
        Condition("Succeeded", str(phase == "Succeeded"), reason, message, at, 1),
    )
    return replace(
        known,
        observed_generation=1,  # its spec cannot be changed
        phase=phase,
        reason=reason,
        message=message,
        completion_time=at,
        conditions=conditions,
    )
