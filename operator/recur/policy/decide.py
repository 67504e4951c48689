"""One step for one job: from its state, its spec and what has happened, to its next state."""

from collections.abc import Callable, Container, Mapping

import msgspec
from msgspec.structs import replace

from recur.api import GRACE
from recur.api.status import ObjectRef
from recur.job import Job
from recur.model import Health, Problem, Record, Result, Run, State
from recur.policy.claim import claim, take_over
from recur.policy.draft import Draft, Facts
from recur.policy.due import IDLE, Plan, plan
from recur.policy.mirror import mirror, mirror_deletion
from recur.policy.outcome import settle
from recur.policy.rebuild import note_loss
from recur.policy.requests import take_request

# A view that is behind the mirror for longer than this is not lagging: the cluster has been restored.
_LONGEST_LAG = 300


class Local(msgspec.Struct, gc=False):
    """What this process knows of a job and MongoDB does not. Attempts are named by token."""

    own: Container[str] = ()  # attempts that it holds
    running: Container[str] = ()  # those of them that are under way
    results: Mapping[str, Result] = {}
    created: Mapping[str, ObjectRef] = {}
    stuck: Mapping[str, Health | None] = {}  # of the Jobs whose pods it has looked at
    dry_run: Problem | bool = (
        False  # the API server's word on the Job template: refused, taken, not yet given
    )
    key_wanted: bool = False  # by a run that is due
    lost: bool = False  # the document has to be written anew
    sent_as: Job | None = None  # the job as it was for the newest attempt that it holds


class Decision(msgspec.Struct, frozen=True, gc=False):
    state: State
    noted: list[Record]
    plan: Plan = IDLE
    wake: float = float("inf")
    needs_dry_run: bool = False
    expired: bool = False  # ttlSecondsAfterFinished has passed


def decide(
    state: State, job: Job | None, facts: Facts, local: Local, admit: Callable[[Run], bool] | None = None
) -> Decision:
    """`job` is None once it has left the cluster. A run is claimed if `admit` says that it has room."""
    draft = Draft(state, job, facts)
    state = draft.state
    if local.created:
        state.attempts = tuple(
            replace(a, object=local.created.get(a.token, a.object)) for a in state.attempts
        )
    if local.stuck:
        state.attempts = tuple(replace(a, stuck=local.stuck.get(a.token, a.stuck)) for a in state.attempts)
    if job and job.schedule is None:  # an invalid spec cannot say what follows a result
        draft.job = local.sent_as or job
    for attempt in state.attempts:
        if result := local.results.get(attempt.token):
            settle(draft, attempt, result)
    draft.job = job
    if not facts.leading:
        return Decision(state, draft.noted)
    if job and job.generation < state.generation and facts.now < state.edited + _LONGEST_LAG:
        return Decision(state, draft.noted, wake=state.edited + _LONGEST_LAG)

    # Within one era, a deleted job's document is missing only because another leader has removed it.
    if local.lost and (job or 0 < state.era != facts.era):
        note_loss(draft)
    state.era = facts.era
    if job:
        mirror(draft, job)
        take_request(draft, job)
    if state.attempts:
        take_over(draft, local.own)
    if job is None:
        mirror_deletion(draft)
        return Decision(state, draft.noted)

    spec, schedule = job.spec, job.schedule
    if spec is None or schedule is None or job.problem:
        state.problem = job.problem
        return Decision(state, draft.noted, wake=draft.wake)
    if spec.job_template is not None and state.accepted != job.generation:
        if local.dry_run is not True:
            state.problem = local.dry_run or state.problem
            return Decision(state, draft.noted, wake=draft.wake, needs_dry_run=local.dry_run is False)
        state.accepted = job.generation
    state.problem = None

    planned = plan(draft, spec, schedule, local.running, local.key_wanted)
    run = planned.upcoming if planned.certain else planned.ready
    if run and admit and admit(run):
        claim(draft, spec, schedule, run)
        draft.wake = float("inf")
        planned = plan(draft, spec, schedule, local.running, local.key_wanted)
    return Decision(state, draft.noted, planned, expired=_expired(draft, job), wake=draft.wake)


def _expired(draft: Draft, job: Job) -> bool:
    state, spec, schedule = draft.state, job.spec, job.schedule
    if state.completed is None or not (spec and schedule and schedule.run_at is not None):
        return False
    if (
        spec.ttl_seconds_after_finished is None
        or state.attempts
        or not all(r.finished for r in state.requests)
    ):
        return False
    # Any sooner, and the copy that GitOps puts back would run again.
    last_chance = max(schedule.run_at, state.last_scheduled or 0) + GRACE + 10
    at = max(state.completed + spec.ttl_seconds_after_finished, last_chance)
    draft.wake_at(at)
    return at <= draft.now
