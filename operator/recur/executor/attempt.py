"""An attempt in this process, from the write that claims it to the write that records its result."""

import asyncio
from enum import Enum, auto
from typing import Protocol

from recur.actions.base import Action
from recur.api.status import ObjectRef
from recur.executor.admission import Permit
from recur.job import Job
from recur.model import Attempt, Health, Operation, Result
from recur.policy.decide import NEVER


class Phase(Enum):
    """An attempt goes through these in order, and may skip any."""

    WAITING = auto()  # for its instant, or for room
    PREPARING = auto()  # its action is reading what it needs; nothing has left
    SENT = auto()  # its request, or the request that creates its object, has left
    FOLLOWING = auto()  # its object exists, or its request was accepted, and there is no result yet
    FINISHED = auto()  # it has a result, which MongoDB may not have yet


class Host(Protocol):
    """What an attempt needs of the executor."""

    def now(self) -> float: ...

    def may_send(self, running: RunningAttempt) -> bool: ...

    def follows(self, running: RunningAttempt) -> None: ...


class QueueTurn(Protocol):
    """What an attempt needs of the RunQueue in which it has had its turn."""

    @property
    def given_at(self) -> float: ...

    def send(self) -> bool:
        """Counts the send against the queue's rate. False if the term that gave the turn has ended."""

    def end(self) -> None:
        """The request has been answered, or will not be sent."""


class RunningAttempt:
    """The executor's record of one attempt, which is also the `Work` that its action gets."""

    __slots__ = (
        "_host",
        "action",
        "attempt",
        "awaited_from",
        "cancelled_with",
        "deadline",
        "followed",
        "job",
        "lapses",
        "latest",
        "may_replace",
        "permit",
        "phase",
        "prepared",
        "result",
        "send_by",
        "started",
        "stuck",
        "task",
        "turn",
    )

    def __init__(self, host: Host, job: Job, attempt: Attempt, action: Action, lapses: int) -> None:
        self._host, self.job, self.attempt, self.action = host, job, attempt, action
        self.lapses = lapses  # the heartbeat's, when the claim was decided
        self.phase = Phase.WAITING
        self.send_by = NEVER  # if nothing has left by then, the claim is given back
        self.deadline = NEVER  # on the monotonic clock, for an action to send and get its answer
        self.awaited_from = NEVER  # from then on another run waits for its result
        self.permit: Permit | None = None
        self.turn: QueueTurn | None = None
        self.prepared: object = None
        self.task: asyncio.Task[None] | None = None
        self.started: float | None = None
        self.followed: ObjectRef | Operation | None = None
        self.stuck = attempt.stuck
        self.latest, self.may_replace = job, False
        self.cancelled_with: Result | None = None
        self.result: Result | None = None

    @property
    def can_be_given_back(self) -> bool:
        """One that is adopted cannot, because its first owner may have got further."""
        return self.phase is Phase.WAITING and not self.attempt.adopted

    @property
    def can_be_cancelled(self) -> bool:
        """A create that is under way cannot, because its object would be left behind."""
        return self.phase is Phase.FOLLOWING or (self.phase is Phase.SENT and not self.attempt.creates)

    def now(self) -> float:
        return self._host.now()

    def may_send(self) -> bool:
        return self._host.may_send(self)

    def follow(self, followed: ObjectRef | Operation) -> None:
        self.followed, self.prepared = followed, None
        self._host.follows(self)

    def report_stuck(self, why: Health | None) -> None:
        self.stuck = why
        self._host.follows(self)

    def show_edit(self, job: Job, may_replace: bool) -> None:
        if self.latest is not job or may_replace != self.may_replace:
            self.latest, self.may_replace = job, may_replace
            if self.followed and may_replace and (job is not self.job or self.attempt.adopted):
                self.action.edited(self)
