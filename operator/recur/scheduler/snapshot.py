"""What the reconciler publishes about a job. Status, metrics and the other services read nothing else."""

from collections.abc import Mapping

import msgspec

from recur.model import Attempt, State
from recur.policy.outcome import release


class Snapshot(msgspec.Struct, frozen=True, gc=False):
    """A job's committed state, with what this process knew at the time."""

    state: State
    rev: str | None  # what MongoDB holds; it differs from the state's only after a loss of data
    served: bool  # the job is in the view, and is this install's
    next_start: float | None
    unsent: tuple[Attempt, ...]  # claims for which nothing has left yet
    has_foreign_attempts: bool  # that another process holds
    lost: bool  # the state has been rebuilt, and is not stored yet
    awaits_dry_run: bool

    def shown(self) -> tuple[State, float | None]:
        """The state and the next start as users should see them: a claim is not a run yet."""
        state, next_start = self.state, self.next_start
        for attempt in self.unsent:
            state = state.__copy__()  # type: ignore[attr-defined]
            release(state, attempt)
            next_start = attempt.run.due if attempt.run.trigger == "Schedule" else next_start
        return state, next_start


Snapshots = Mapping[str, Snapshot]  # by UID


class Observer:
    """A service that follows the snapshots. Its methods must return at once."""

    def published(self, uid: str, before: Snapshot | None, after: Snapshot | None) -> None:
        raise NotImplementedError

    def status_changed(self, uid: str) -> None:
        """The job's status may no longer show its snapshot."""
