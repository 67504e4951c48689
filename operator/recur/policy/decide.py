"""One step for one job: from its state, its spec and what has happened, to its next state and effects."""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from recur.api import GRACE
from recur.api.spec import Spec
from recur.api.status import ObjectRef
from recur.job import Job
from recur.model import Attempt, Health, Operation, Problem, Record, RequestedRun, Result, Run, State
from recur.policy import requests
from recur.policy.claim import claim, send_by, take_over
from recur.policy.draft import LONGEST_LAG, Draft, Facts
from recur.policy.due import IDLE, Plan, plan
from recur.policy.effects import (
    CANCELLED,
    REPLACED,
    Cancel,
    DryRun,
    Effect,
    Expire,
    Prune,
    Resume,
    ShowEdit,
    Start,
)
from recur.policy.keys import ANY_PLACE, Place, place_of
from recur.policy.mirror import mirror
from recur.policy.outcome import settle
from recur.policy.ownership import RELEASED, Whereabouts, is_served_elsewhere, leave
from recur.policy.rebuild import note_loss
from recur.policy.run_requests import take_run_requests
from recur.request import NO_REQUESTS, OpenRequests
from recur.timing import Schedule

NEVER = float("inf")
_DRY_RUN_AGAIN = 300  # seconds after which a refused template gets another
_LONGEST_LEAD = 10  # seconds; a permission for a later run dates from before a step of the clock


class Permission(NamedTuple):
    """Lets a job claim the run that it has asked a permit for."""

    due: float
    has_room: bool  # if not, it holds only for a claim that is made ahead of `due`


class Local(msgspec.Struct, gc=False):
    """What this process knows of a job and MongoDB does not. Attempts are named by token."""

    own: Container[str] = ()  # attempts that it holds
    running: Container[str] = ()  # those of them that are under way
    results: Mapping[str, Result] = {}
    followed: Mapping[str, ObjectRef | Operation] = {}
    stuck: Mapping[str, Health | None] = {}  # of the attempts that it follows
    sent_as: Job | None = None  # the job as it was for the newest attempt that it holds
    requested: Mapping[str, RequestedRun] = frozendict()  # the runs of the attempts that it holds, by request
    requests: OpenRequests = NO_REQUESTS
    permission: Permission | None = None
    key_turn: Place = ANY_PLACE  # the last place in its key's queue from which it may start a run
    key_wanted: bool = False  # a run that is due waits for the key that it holds
    dry_run: Problem | bool = False  # the Job template was refused, was taken, or has not been tried
    lost: bool = False  # MongoDB has lost the document, so it has to be written anew
    whereabouts: Whereabouts | None = None
    status_unwritable: bool = False


class Decision(msgspec.Struct, frozen=True, gc=False):
    """The state to store, and what is to follow once it is stored."""

    state: State
    noted: list[Record]  # what it adds to history
    effects: Sequence[Effect] = ()
    wake: float = NEVER  # when to decide again if nothing else happens
    plan: Plan = IDLE
    wants: Run | None = None  # the run for which to ask a permit


def decide(state: State, job: Job | None, facts: Facts, local: Local) -> Decision:
    """`job` is None if the view lacks it. Unless `facts.may_decide`, only results are recorded."""
    whereabouts = local.whereabouts
    if job and is_served_elsewhere(job, state):
        job, whereabouts = None, RELEASED
    draft = Draft(state, job, facts)
    draft.deleted = job is None and whereabouts is not None and whereabouts.fate == "Deleted"
    draft.requests, draft.requested = local.requests, local.requested
    if state.attempts:
        _record_progress(draft, local)
    if not facts.may_decide:
        return Decision(draft.state, draft.noted)
    if job and job.generation < state.generation and facts.now < state.edited + LONGEST_LAG:
        return Decision(draft.state, draft.noted, wake=state.edited + LONGEST_LAG)

    # Within one epoch, a deleted job's document is missing only because another leader has removed it.
    if local.lost and (job or 0 < state.epoch != facts.epoch):
        note_loss(draft)
    draft.state.epoch = facts.epoch
    if job is None:
        effects = leave(draft, local.own, whereabouts)
        return Decision(draft.state, draft.noted, effects, draft.wake)
    return _serve(draft, job, local, state)


def _record_progress(draft: Draft, local: Local) -> None:
    state, job = draft.state, draft.job
    if local.followed:
        state.attempts = tuple(_with_progress(attempt, local) for attempt in state.attempts)
    if not (draft.deleted or (job and job.schedule)):  # there is no spec that says what follows a result
        draft.job = local.sent_as or job
    for attempt in state.attempts:
        if result := local.results.get(attempt.token):
            settle(draft, attempt, result)
    draft.job = job


def _with_progress(attempt: Attempt, local: Local) -> Attempt:
    followed = local.followed.get(attempt.token)
    attempt = replace(attempt, stuck=local.stuck.get(attempt.token, attempt.stuck))
    if isinstance(followed, Operation):
        return replace(attempt, operation=followed)
    return replace(attempt, object=followed or attempt.object)


def _serve(draft: Draft, job: Job, local: Local, before: State) -> Decision:
    state, effects = draft.state, list[Effect]()
    mirror(draft, job)
    requests.take_annotation(draft, job)
    if local.requests.by_text or state.requests:
        effects += take_run_requests(draft, job)
    if state.attempts:
        take_over(draft, local.own)
        held = [attempt.token for attempt in before.attempts]
        effects += [_resume(draft, job, a) for a in state.attempts if a.adopted and a.token not in held]

    planned, wants = IDLE, None
    spec, schedule = job.spec, job.schedule
    if spec is None or schedule is None or job.problem:
        state.problem = job.problem
    elif _has_passed_dry_run(draft, job, spec, local.dry_run, effects):
        state.problem = None
        planned = plan(draft, spec, schedule, local.running, local.key_wanted)
        # A job waits until its status names this install, but a status that cannot be written stops no run.
        if job.served_by is not None or local.status_unwritable:
            run = planned.upcoming if planned.certain else planned.ready
            if run and _may_claim(job, run, local, draft.now):
                effects += _claim(draft, spec, schedule, run)
                planned = plan(draft, spec, schedule, local.running, local.key_wanted)
            wants = planned.ready or (None if state.attempts else planned.upcoming)
        if state.completed is not None and _has_expired(draft, spec, schedule):
            effects.append(Expire())
    if local.own:
        effects += _for_own_attempts(state, job, planned, local.own)
    edited = 0 < before.generation < state.generation
    if spec and schedule and spec.creates and (draft.noted or edited):
        effects.append(Prune())
    return Decision(state, draft.noted, effects, draft.wake, planned, wants)


def _has_passed_dry_run(
    draft: Draft, job: Job, spec: Spec, verdict: Problem | bool, effects: list[Effect]
) -> bool:
    state = draft.state
    if spec.job_template is None or state.dry_run_generation == job.generation:
        return True
    if isinstance(verdict, Problem):
        state.problem = verdict
        draft.wake_at(draft.now + _DRY_RUN_AGAIN)
    elif verdict:
        state.dry_run_generation = job.generation
    else:
        effects.append(DryRun())
    return verdict is True


def _may_claim(job: Job, run: Run, local: Local, now: float) -> bool:
    permission = local.permission
    if permission is None:
        return False
    if run.due > now:
        return not permission.has_room and permission.due == run.due < now + _LONGEST_LEAD
    if job.queue and permission.due != run.due:  # the turn was for a run whose place this one has taken
        return False
    return permission.has_room and place_of(job, run.scheduled) <= local.key_turn


def _claim(draft: Draft, spec: Spec, schedule: Schedule, run: Run) -> list[Effect]:
    """Nothing is claimed if the spec has been edited, and no longer takes the values of the run's request."""
    try:
        requested = requests.with_parameters(draft, spec, run) if run.asked_by else None
    except requests.Refused as error:
        if request := draft.request(run.asked_by):
            requests.close(draft, request, error.why)
        draft.cancel([r for r in draft.state.waiting if r == run], error.why.reason, error.why.message)
        return []
    claim(draft, spec, schedule, run)
    attempt = draft.state.attempts[-1]
    if not draft.requests.by_text:  # what was planned before the claim no longer needs a timer
        draft.wake = NEVER
    if requested:
        attempt = replace(attempt, run=replace(requested, last_success=attempt.run.last_success))
    return [Start(attempt, send_by(spec, schedule, draft.state, attempt, draft.now))]


def _resume(draft: Draft, job: Job, attempt: Attempt) -> Resume:
    """What the run created or started exists already, so it is followed even if its values are unknown."""
    if job.spec and attempt.run.asked_by and requests.given_parameters(draft, attempt.run) is not None:
        with suppress(requests.Refused):
            attempt = replace(attempt, run=requests.with_parameters(draft, job.spec, attempt.run))
    return Resume(attempt)


def _for_own_attempts(state: State, job: Job, planned: Plan, own: Container[str]) -> list[Effect]:
    effects = list[Effect]()
    usable = state.dry_run_generation == job.generation and not (state.problem or state.suspended)
    for attempt in state.attempts:
        if attempt.cancelled_by:
            effects.append(Cancel(attempt.token, CANCELLED))
        elif attempt.token in planned.replace:
            effects.append(Cancel(attempt.token, REPLACED))
        elif (attempt.creates or attempt.followed) and attempt.token in own:
            # A Job is replaced only if its run could start again at once, or if it is stuck anyway.
            may_restart = attempt.run.trigger != "Schedule" or attempt.run.series == state.series
            effects.append(ShowEdit(attempt.token, usable and (may_restart or bool(attempt.stuck))))
    return effects


def _has_expired(draft: Draft, spec: Spec, schedule: Schedule) -> bool:
    state, ttl = draft.state, spec.ttl_seconds_after_finished
    if state.completed is None or schedule.run_at is None or ttl is None:
        return False
    if state.attempts or not all(request.finished for request in state.requests):
        return False
    # Any sooner, and the copy that GitOps puts back would run again.
    last_chance = max(schedule.run_at, state.last_scheduled or 0) + GRACE + 10
    at = max(state.completed + ttl, last_chance)
    draft.wake_at(at if at > draft.now else draft.now + 10)  # in case the deletion fails
    return at <= draft.now
