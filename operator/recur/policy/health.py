"""Whether a job is healthy, and the bookkeeping behind that."""

from recur.model import Attempt, Health, State
from recur.policy.draft import Draft

COSTLY_AFTER = 3  # occurrences lost to the job's own runs
BLOCKING_AFTER = 3600  # seconds
_COSTS = {
    "Overlapping": "Runs outlast the schedule, so occurrences are skipped; see concurrencyPolicy",
    "Missed": "Runs outlast the schedule, so occurrences are missed while they wait",
    "DeadlineExceeded": "Runs outlast the schedule, so occurrences wait past startingDeadlineSeconds",
    "Replaced": "Runs outlast the schedule, so each is replaced before it has finished",
}
_DROPS = {
    "Missed": "An occurrence was missed, and no run has succeeded since",
    "DeadlineExceeded": "An occurrence could not start within startingDeadlineSeconds, and was dropped",
}


def health_of(state: State) -> Health | None:
    """What the Healthy condition says. Of several troubles, the one nearest to the cause wins."""
    for attempt in state.attempts:
        if attempt.stuck:
            return attempt.stuck
    if any(attempt.blocking for attempt in state.attempts):
        return Health("Skipped", "Blocked", "A run has lasted over an hour, and holds up later occurrences")
    last = state.health
    if state.cost >= COSTLY_AFTER and state.cost_reason and not (last and last.outcome == "Failed"):
        return Health("Skipped", state.cost_reason, _COSTS[state.cost_reason])
    return last


def is_unhealthy(state: State) -> bool:
    health = health_of(state)
    return health is not None and health.outcome != "Succeeded"


def note_cost(state: State, reason: str, count: int, at: float) -> None:
    """Occurrences were lost because one of the job's own attempts was running."""
    if count:
        state.cost, state.cost_at = state.cost + count, max(at, state.cost_at)
        state.cost_reason = state.cost_reason or reason  # the first stays, so that Events do not alternate


def note_end(state: State, attempt: Attempt, ended: float) -> None:
    """Only a run that has neither cost an occurrence nor kept one waiting shows that the job fits again."""
    if attempt.running_since >= state.cost_at and (state.next is None or state.next > ended):
        state.cost, state.cost_at, state.cost_reason = 0, 0, None


def note_drop(draft: Draft, reason: str, count: int, by_own_attempt: bool) -> None:
    """Occurrences were missed, or dropped by their deadline."""
    state = draft.state
    if not count:
        return
    if by_own_attempt:
        note_cost(state, reason, count, draft.now)
    if not (by_own_attempt and state.health and state.health.outcome == "Failed"):
        state.health = Health("Skipped", reason, _DROPS[reason])
