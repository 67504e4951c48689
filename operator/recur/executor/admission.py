"""The one way in which a run gets to start. Pure.

A permit waits until its run is near, then until it is due, then in the limiter until there is room. The run
is claimed on the way: when it is near, if nothing but an edit could stop it, and otherwise when it has room.
If its destination has answered 429, it gives that room back once, and waits for its turn at the slower pace.
"""

import heapq
import itertools
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from recur.executor.slowdowns import Slowdowns
from recur.job import Job
from recur.model import Result, Run
from recur.policy.decide import NEVER, Permission
from recur.policy.limiter import ConcurrencyLimiter, Order, Ticket
from recur.policy.slowdown import MOST_FREE, RATE_LIMITED

# A run is near by about twice the time that the claims of its second take to write, and no sooner:
# if the leader dies after a claim, the run waits for its takeover.
_LEAD, _LEAD_IN_BURST, _LEAD_PER_RUN, _LONGEST_LEAD = 0.25, 1.5, 0.0004, 8
NOTICE = 10  # seconds before a run at which its token is sent for
# The work of one step, so that a burst leaves time for other namespaces, the watch and the Lease.
_NEARED_PER_STEP, _QUEUED_PER_STEP, _GRANTED_PER_STEP = 500, 256, 32


class Permit:
    """One run's way to starting, and then its room until it has ended."""

    __slots__ = (
        "claimable_ahead",
        "destination",
        "job",
        "near",
        "paced",
        "released",
        "run",
        "since",
        "ticket",
        "token",
    )

    def __init__(self, job: Job, run: Run, claimable_ahead: bool, destination: str | None = None) -> None:
        self.job, self.run, self.claimable_ahead, self.destination = job, run, claimable_ahead, destination
        self.since = run.due  # from when the job has waited for room
        self.near = self.released = False
        self.paced = False  # it has waited for its destination's slowdown
        self.ticket: Ticket[Permit] | None = None
        self.token: str | None = None  # of its attempt, once the claim is stored

    @property
    def has_room(self) -> bool:
        return self.ticket is not None and self.ticket.granted

    @property
    def permission(self) -> Permission | None:
        has_room = self.has_room
        return (
            Permission(self.run.due, has_room) if has_room or (self.near and self.claimable_ahead) else None
        )


class Step(NamedTuple):
    coming: list[Permit]  # their runs are due within NOTICE, and need a token
    to_claim_ahead: list[Permit]
    granted: list[Permit]
    unfinished: bool


class Admission:
    """Moves permits along as time passes and room comes free."""

    def __init__(self, limiter: ConcurrencyLimiter[Permit], destination_of: Callable[[Job], str]) -> None:
        self.limiter, self._destination_of = limiter, destination_of
        self.slowdowns: Slowdowns[Permit] = Slowdowns()
        self._later: dict[int, dict[Permit, None]] = {}  # by the second in which they are due
        self._checked = 0  # no earlier second is among those
        self._nearing: list[Permit] = []
        self._noticed = 0  # permits up to this second have been among the coming
        self._coming: list[Permit] = []
        self._near: dict[str, list[tuple[float, Order, int, Permit]]] = {}  # a heap for each namespace
        self._serial = itertools.count()
        self._least_lead = _LEAD
        self.near_count = 0
        self.first_due = NEVER  # among those that are near

    def enter(self, permit: Permit, now: float) -> None:
        if permit.run.due <= now:
            permit.claimable_ahead = False
            self._bring_near(permit, 0)  # all that are overdue go by priority
        else:
            self._later.setdefault(int(permit.run.due), {})[permit] = None
            self._checked = min(self._checked, int(now))
            if permit.run.due < self._noticed + 1 and _needs_token(permit):
                self._coming.append(permit)

    def release(self, permit: Permit) -> None:
        """Gives up whatever the permit has: its place or its room."""
        permit.released = True
        if permit.ticket:
            self.limiter.give_back(permit.ticket)
            if permit.paced:
                self.slowdowns.drop(permit.ticket)
            permit.ticket = None
        elif not permit.near and (crowd := self._later.get(second := int(permit.run.due))):
            crowd.pop(permit, None)
            if not crowd:
                del self._later[second]

    def step(self, now: float, monotonic: float, hurried: bool) -> Step:
        """`hurried` is whether a burst is being sent, which slows the writing of claims."""
        self._least_lead = _LEAD_IN_BURST if hurried else _LEAD
        ahead = self._near_some(now)
        self._queue_some(now)
        for ticket in itertools.islice(self.slowdowns.let_go(monotonic), _QUEUED_PER_STEP):
            self.limiter.offer(ticket)
        taken = list(itertools.islice(iter(self.limiter.take, None), _GRANTED_PER_STEP))
        granted = [ticket.holder for ticket in taken if not self._holds_back(ticket)]
        coming = self._notice_some(now)
        unfinished = len(taken) == _GRANTED_PER_STEP or len(granted) < len(taken)
        return Step(coming, ahead, granted, unfinished or bool(self._nearing or self._coming))

    def next_time(self, now: float) -> float:
        """Slowdowns have a time of their own."""
        return min([self.first_due, *(at for _, at in self._nearing_times(now))])

    def note_answer(self, permit: Permit, result: Result, took: float, monotonic: float) -> Result:
        """Sets a destination's pace by its answer. A 429 that is put down to the pace becomes a deferral."""
        if permit.ticket is None:
            return result
        route = permit.ticket.namespace, permit.ticket.destination
        if result.outcome == "Succeeded":
            self.slowdowns.accepted(route, monotonic)
        elif (result.outcome, result.http_status) == ("Failed", 429) and result.transient:
            is_accepting = self.slowdowns.refused(route, monotonic - took, monotonic)
            # In a first burst, the refusals can come back before any of the successes.
            if (is_accepting or self.limiter.in_flight_to(*route) > 1) and permit.run.deferrals < MOST_FREE:
                return replace(result, outcome="Deferred", reason=RATE_LIMITED, transient=False)
        return result

    def _holds_back(self, ticket: Ticket[Permit]) -> bool:
        if ticket.holder.paced or not self.slowdowns.is_slowed((ticket.namespace, ticket.destination)):
            return False
        ticket.holder.paced = True
        self.limiter.give_back(ticket)
        self.slowdowns.hold(ticket)
        return True

    def _notice_some(self, now: float) -> list[Permit]:
        last = int(now) + NOTICE
        for second in range(max(self._noticed, int(now)) + 1, last + 1):
            self._coming += filter(_needs_token, self._later.get(second, ()))
        self._noticed, some = last, self._coming[-_NEARED_PER_STEP:]
        del self._coming[-_NEARED_PER_STEP:]
        return some

    def _nearing_times(self, now: float) -> list[tuple[int, float]]:
        seconds = range(self._checked, int(now) + _LONGEST_LEAD + 2)
        later = self._later
        return [
            (second, second - min(self._least_lead + _LEAD_PER_RUN * len(later[second]), _LONGEST_LEAD))
            for second in (seconds if len(seconds) < len(later) else later)
            if second in later and second in seconds
        ]

    def _near_some(self, now: float) -> list[Permit]:
        for second, at in self._nearing_times(now):
            if at <= now:
                self._nearing += self._later.pop(second)
        self._checked = int(now)
        some = [permit for permit in self._nearing[-_NEARED_PER_STEP:] if not permit.released]
        del self._nearing[-_NEARED_PER_STEP:]  # the newest first, so that they do not wait behind a crowd
        for permit in some:
            self._bring_near(permit, permit.run.due)
            if permit.claimable_ahead:  # unless the claim would only wait, and be given back
                route = permit.job.namespace, self._destination_of(permit.job)
                permit.claimable_ahead = not (self.limiter.crowded(*route) or self.slowdowns.is_slowed(route))
        return [permit for permit in some if permit.claimable_ahead]

    def _bring_near(self, permit: Permit, at: float) -> None:
        job, permit.near = permit.job, True
        order = -job.spec.priority if job.spec else 0, permit.run.scheduled, job.name
        heapq.heappush(self._near.setdefault(job.namespace, []), (at, order, next(self._serial), permit))
        self.near_count += 1
        self.first_due = min(self.first_due, at)

    def _queue_some(self, now: float) -> None:
        if self.first_due > now:
            return
        self.first_due = NEVER
        for namespace, heap in list(self._near.items()):
            for _ in range(_QUEUED_PER_STEP):
                if not heap or heap[0][0] > now:
                    break
                _, order, _, permit = heapq.heappop(heap)
                self.near_count -= 1
                if not permit.released:
                    destination = permit.destination or self._destination_of(permit.job)
                    permit.ticket = Ticket(permit, namespace, destination, order, permit.since)
                    self.limiter.offer(permit.ticket)
            if heap:
                self.first_due = min(self.first_due, heap[0][0])
            else:
                del self._near[namespace]


def _needs_token(permit: Permit) -> bool:
    spec = permit.job.spec
    return bool(spec and spec.http and spec.http.auth and not spec.http.auth.basic)
