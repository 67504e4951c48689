"""What the loop holds for one job, and for one attempt."""

import asyncio
from collections.abc import Callable
from typing import Union

from recur.actions.base import Action
from recur.api.status import ObjectRef
from recur.job import Job
from recur.model import Attempt, Health, Problem, Result, Run, State
from recur.policy.due import IDLE, Plan
from recur.policy.gate import Ticket
from recur.policy.keys import Place
from recur.policy.outcome import release

Pass = Ticket[Union["Entry", "Flight"]]
NEVER = float("inf")


class Entry:
    __slots__ = (
        "busy",
        "dry_run",
        "flights",
        "lost",
        "plan",
        "rev",
        "state",
        "ticket",
        "touched",
        "uid",
        "wake",
    )

    def __init__(self, uid: str) -> None:
        self.uid = uid
        self.state: State | None = None  # as MongoDB last acknowledged it
        self.rev: str | None = None  # what MongoDB holds; differs only after it has lost data
        self.lost = False
        self.busy = False  # a write is under way
        self.touched = False  # something happened meanwhile
        self.plan: Plan = IDLE
        self.wake = NEVER
        self.ticket: Pass | None = None  # for a run that is not yet claimed
        self.flights: tuple[Flight, ...] = ()
        self.dry_run: tuple[int, Problem | bool] | None = None  # for that generation

    def visible(self) -> tuple[State, float | None]:
        """The state and the next start as users should see them: a claim made ahead is not a run yet."""
        assert self.state is not None
        state, next_start = self.state, self.plan.next_start
        for flight in self.flights:
            if flight.started is None and flight.confirmed and not flight.attempt.adopted:
                state = state.__copy__()  # type: ignore[attr-defined]
                release(state, flight.attempt)
                next_start = (
                    flight.attempt.run.due if flight.attempt.run.trigger == "Schedule" else next_start
                )
        return state, next_start


class Flight:
    """An attempt that this process owns, from the write that claims it to the one that settles it."""

    __slots__ = (
        "action",
        "attempt",
        "check",
        "confirmed",
        "created",
        "entry",
        "expires",
        "job",
        "latest",
        "may_replace",
        "on_follow",
        "prepared",
        "result",
        "started",
        "stopped",
        "streak",
        "stuck",
        "task",
        "ticket",
    )

    def __init__(
        self,
        entry: Entry,
        job: Job,
        attempt: Attempt,
        action: Action,
        check: Callable[["Flight"], bool],
        on_follow: Callable[["Flight"], None],
    ) -> None:
        self.entry, self.job, self.attempt, self.action = entry, job, attempt, action
        self.check, self.on_follow = check, on_follow
        self.confirmed = False  # MongoDB has acknowledged the claim
        self.streak = 0
        self.expires = NEVER  # if it has not left by then, the claim is given back
        self.prepared: object = None
        self.ticket: Pass | None = None
        self.task: asyncio.Task[None] | None = None
        self.started: float | None = None
        self.created: ObjectRef | None = None
        self.latest, self.may_replace = job, False
        self.stuck = attempt.stuck
        self.stopped: Result | None = None
        self.result: Result | None = None

    @property
    def waits_to_send(self) -> bool:
        """Whether it can be given back. One that is adopted cannot: its first owner may have got further."""
        return self.confirmed and self.task is None and not self.attempt.adopted

    def may_send(self) -> bool:
        return self.check(self)

    def follow(self, created: ObjectRef) -> None:
        self.created, self.prepared = created, None
        self.on_follow(self)

    def report_stuck(self, why: Health | None) -> None:
        self.stuck = why
        self.on_follow(self)

    def note_edit(self, job: Job, state: State) -> None:
        """A Job is replaced only if its run could start again at once, or it is stuck anyway."""
        run = self.attempt.run
        usable = state.accepted == job.generation and not (state.problem or state.suspended)
        may_replace = usable and (run.trigger != "Schedule" or run.series == state.series or bool(self.stuck))
        if self.latest is not job or may_replace != self.may_replace:
            self.latest, self.may_replace = job, may_replace
            if self.created and may_replace and (job is not self.job or self.attempt.adopted):
                self.action.edited(self)


def place_of(job: Job, scheduled: int) -> Place:
    return scheduled, -job.spec.priority if job.spec else 0, job.name, job.uid


def ticket_for(holder: "Entry | Flight", job: Job, run: Run, action: Action) -> Pass:
    order = -job.spec.priority if job.spec else 0, run.scheduled, job.name
    return Ticket(holder, job.namespace, action.destination(job), order, run.due)
