"""What the reconciler holds for one job. Nothing else reads or changes it."""

from typing import Literal

from msgspec.structs import replace

from recur.api.status import Status
from recur.job import Job
from recur.messages import Message
from recur.model import Problem, State
from recur.policy.draft import Facts
from recur.policy.ownership import Whereabouts, is_served_elsewhere, take_in, unpack
from recur.policy.rebuild import from_status, has_regressed, is_behind


class Entry:
    """A job's state as MongoDB last acknowledged it, and what messages have said since."""

    __slots__ = (
        "deferred",
        "dry_run",
        "lost",
        "namespace",
        "rev",
        "state",
        "status_unwritable",
        "whereabouts",
    )

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.state: State | None = None
        self.rev: str | None = None  # what the next write expects to find
        self.lost = False  # MongoDB has lost the state, so `state` is from memory or from status
        self.deferred: list[Message] | None = None  # while a write is under way, what has come meanwhile
        self.dry_run: tuple[int, Problem | Literal[True]] | None = None  # a generation, and the verdict on it
        self.whereabouts: Whereabouts | None = None
        self.status_unwritable = False

    def load(self, stored: State, job: Job | None, status: Status | None, facts: Facts) -> None:
        """Takes in the job's document, unless that is from before a restore: then status knows better."""
        self.state, self.rev = stored, stored.rev
        if job and status and (stored.epoch != facts.epoch or is_behind(stored, status)):
            self.state, self.lost = from_status(job, status, stored, facts), True
        elif stored.epoch != facts.epoch:  # whichever install serves it next will rebuild it from status
            self.state = replace(stored, outdated=True)

    def stored(self, state: State | None) -> None:
        self.state, self.rev, self.lost = state, state.rev if state else None, False

    def found(self, stored: State | None) -> None:
        """Goes on from another process's write; or from memory, if MongoDB has lost what it acknowledged."""
        if has_regressed(self.state, self.rev, stored):
            self.lost = True
        elif stored and stored.rev != self.rev:
            self.state, self.lost = stored, False
        self.rev = stored.rev if stored else None

    def begin(self, job: Job, status: Status, facts: Facts) -> State | None:
        """The state from which to decide on a job that has no current document, or no install yet."""
        handover, state = unpack(status.handover), self.state
        if handover and (handed_over := take_in(handover, job, state)):
            state, self.lost = handed_over, False
        if is_served_elsewhere(job, state) or (state and not state.outdated):
            return state
        if state is None and status.observed_generation < 1:
            return State(job.uid, job.namespace, job.name)
        self.state, self.lost = from_status(job, status, state, facts), True  # it should have had a document
        return self.state
