"""Carries out this process's attempts: at their time, when there is room, and only if they still should."""

import asyncio
import contextlib
import heapq
import itertools
import time
from collections.abc import Callable

from msgspec.structs import replace

from recur import log, metrics
from recur.actions.base import API_SERVER, CREATES_IN_FLIGHT, Ended
from recur.actions.registry import Actions
from recur.controller.view import View
from recur.job import Job
from recur.kube.client import ApiError
from recur.model import UNSENT, Attempt, Result, State
from recur.policy.claim import HOLD
from recur.policy.gate import Gate
from recur.policy.missed import deadline, is_bound_by_deadline
from recur.scheduler import report
from recur.scheduler.entry import Entry, Flight, ticket_for
from recur.scheduler.footing import Footing
from recur.settings import Settings
from recur.tasks import Alarm

_STARTS_PER_TURN = 32  # of the event loop, so that a burst leaves room for the watch and the Lease
_PRESSED_ABOVE = 100
_PRESSED_FOR = 0.15  # seconds after a start from such a crowd: long enough for its last ones to arrive
REPLACED = Result("Replaced", "Replaced", "A later run took its place")
_DELETED = Result("Cancelled", "Deleted", "The job was deleted")
_OUTLASTED = Result("Interrupted", "DrainTimeout", "Its replica had to stop; the request may have arrived")
_CUT_OFF = Result("Interrupted", "NoNetwork", "Its replica was cut off; the request may have arrived")


class Runner:
    def __init__(self, view: View, actions: Actions, footing: Footing, settings: Settings) -> None:
        self._view, self._actions, self._footing = view, actions, footing
        self.gate: Gate[Entry | Flight] = Gate(
            settings.max_in_flight,
            settings.max_in_flight_per_namespace,
            settings.max_in_flight_per_destination,
            {API_SERVER: CREATES_IN_FLIGHT},
        )
        self.on_room: Callable[[Entry], None] = lambda entry: None  # a run may now be claimed
        self.on_news: Callable[[Entry], None] = lambda entry: None  # there is something to write down
        self.on_start: Callable[[Entry], None] = lambda entry: None
        self.flights: set[Flight] = set()
        self._ahead: list[tuple[float, int, Flight]] = []  # claimed before their time
        self._serial = itertools.count()
        self._alarm = Alarm()
        self.pump = self._alarm.ring
        self._pressed_until = 0.0

    @property
    def pressed(self) -> bool:
        """A burst is being sent, or is about to be. Whatever can wait should."""
        if time.monotonic() < self._pressed_until:
            return True
        return len(self._ahead) > 20 * _PRESSED_ABOVE and self._ahead[0][0] - time.time() < 0.2

    async def run(self) -> None:
        swept = 0.0
        while True:
            now = time.time()
            while self._ahead and self._ahead[0][0] <= now:
                flight = heapq.heappop(self._ahead)[2]
                if flight.result is None and flight in self.flights:
                    self._queue(flight)
            if abs(now - swept) > 0.5:
                swept = now
                for ticket in list(self.gate.waiting):
                    if isinstance(ticket.holder, Flight) and now >= ticket.holder.expires:
                        self._end(ticket.holder, UNSENT)
                if self._ahead and self._ahead[0][0] > now + HOLD:  # the clock has been set back
                    for _, _, flight in self._ahead:
                        self._end(flight, UNSENT)
                    self._ahead.clear()
            more = self._grant()
            await self._alarm.sleep(
                0 if more else min(1, self._ahead[0][0] - time.time()) if self._ahead else 1
            )

    def board(self, entry: Entry, job: Job, state: State) -> None:
        """Takes on the attempts that `state` opens for this process, before it is written."""
        old = [attempt.token for attempt in entry.state.attempts] if entry.state else []
        for attempt in state.attempts:
            if attempt.owner == self._footing.process and attempt.token not in old:
                flight = Flight(
                    entry, job, attempt, self._actions.of(job, attempt), self._check, self._followed
                )
                flight.streak = self._footing.heartbeat.streak
                if not attempt.adopted:
                    flight.ticket, entry.ticket = entry.ticket, None
                    flight.expires = _expiry(job, state, attempt, ahead=flight.ticket is None)
                entry.flights += (flight,)
                self.flights.add(flight)

    def confirm(self, entry: Entry) -> None:
        """Starts the claims that MongoDB now holds, and lets go of those that it lacks."""
        stored = {attempt.token: attempt for attempt in entry.state.attempts} if entry.state else {}
        for flight in entry.flights:
            attempt = stored.get(flight.attempt.token)
            if attempt is None or (attempt.object and flight.created and not self._footing.leading):
                self._drop(flight)  # settled, never claimed, taken over, or left for the leader to follow
            elif not flight.confirmed:
                flight.confirmed = True
                if flight.ticket or attempt.object:
                    self._start(flight)
                elif attempt.adopted:
                    self._queue(flight)
                else:
                    with contextlib.suppress(Exception):  # `perform` will meet it again, and report it
                        flight.prepared = flight.action.prepare(flight.job, attempt.run)
                    heapq.heappush(self._ahead, (attempt.run.due, next(self._serial), flight))
                    if self._ahead[0][2] is flight:
                        self.pump()

    def recall(self, entry: Entry, job: Job | None, now: float) -> None:
        """Gives back claims that an edit or the passing of time has overtaken."""
        for flight in entry.flights:
            if flight.waits_to_send and (flight.job is not job or now >= flight.expires):
                self._end(flight, UNSENT)
            elif job is None and flight.created:
                self.stop(flight, _DELETED)

    def stop(self, flight: Flight, result: Result) -> None:
        under_way = flight.created if flight.attempt.creates else flight.started
        if under_way and flight.task and flight.result is None and flight.stopped is None:
            flight.stopped = result
            flight.task.cancel()

    def abandon(self) -> None:
        """The time to drain is up."""
        for flight in list(self.flights):
            if flight.waits_to_send:
                self._end(flight, UNSENT)
            elif not flight.attempt.creates:
                self.stop(flight, _OUTLASTED)

    def _queue(self, flight: Flight) -> None:
        flight.ticket = ticket_for(flight, flight.job, flight.attempt.run, flight.action)
        self.gate.offer(flight.ticket)
        self.pump()

    def _grant(self) -> bool:
        for _ in range(_STARTS_PER_TURN):
            ticket = self.gate.take()
            if ticket is None:
                return False
            if len(self.gate.waiting) > _PRESSED_ABOVE:
                self._pressed_until = time.monotonic() + _PRESSED_FOR
            if isinstance(ticket.holder, Flight):
                self._start(ticket.holder)
            else:
                self.on_room(ticket.holder)
        return True

    def _start(self, flight: Flight) -> None:
        flight.task = asyncio.create_task(self._fly(flight))

    def _check(self, flight: Flight) -> bool:
        """The last word before a send: only the connection is awaited after this."""
        now, footing, run = time.time(), self._footing, flight.attempt.run
        if not (
            run.due <= now < flight.expires
            and self._view.jobs.get(flight.job.uid) is flight.job
            and flight.streak == footing.heartbeat.streak
            and flight in self.flights
            and footing.may_send()
        ):
            return False
        flight.started = now
        metrics.LATENESS.observe(now - run.due)
        self.on_start(flight.entry)
        return True

    def _followed(self, flight: Flight) -> None:
        flight.started = flight.started or flight.attempt.running_since
        self._leave_gate(flight)  # following costs nothing, so it takes no room
        if flight not in self.flights:  # it was taken over meanwhile, and its new owner follows the object
            raise Ended(UNSENT)
        self.on_news(flight.entry)

    async def _fly(self, flight: Flight) -> None:
        try:
            result = await flight.action.perform(flight)
        except Ended as ended:
            result = ended.result
        except asyncio.CancelledError:
            if flight.stopped is None:
                raise
            result = await self._discard(flight, flight.stopped)
        except Exception as error:  # a fault of ours must not take other jobs with it
            log.crash("An attempt failed inside the operator", error, uid=flight.job.uid)
            result = Result("Failed", "InternalError", "The operator failed; see its log")
        if result.transient and not result.http_status and self._footing.cut_off():
            result = _CUT_OFF  # nothing else answers either, so the receiver is not to blame
        self._end(flight, result)

    async def _discard(self, flight: Flight, result: Result) -> Result:
        if result is REPLACED and flight.created:
            try:
                await flight.action.discard(flight.job, flight.created)
            except (ApiError, Ended) as error:
                return replace(
                    result, message=f"{result.message}, but its object could not be deleted: {error}"
                )
        return result

    def _end(self, flight: Flight, result: Result) -> None:
        if flight.result is not None:
            return
        self._leave_gate(flight)
        flight.prepared = None
        if result is not UNSENT:
            started = flight.started or (flight.attempt.running_since if flight.attempt.adopted else None)
            result = replace(result, started=started, ended=result.ended or self._footing.now())
            _report(flight, result)
        flight.result = result
        if flight in self.flights:
            self.on_news(flight.entry)

    def _drop(self, flight: Flight) -> None:
        flight.entry.flights = tuple(other for other in flight.entry.flights if other is not flight)
        self.flights.discard(flight)
        if flight.task and flight.result is None:
            if not flight.created:
                return  # a request that has left is allowed to finish, and keeps its room until then
            flight.task.cancel()
        self._leave_gate(flight)
        flight.task = None

    def _leave_gate(self, flight: Flight) -> None:
        if flight.ticket:
            self.gate.give_back(flight.ticket)
            flight.ticket = None
            if self.gate.waiting:
                self.pump()


def _expiry(job: Job, state: State, attempt: Attempt, ahead: bool) -> float:
    assert job.spec is not None and job.schedule is not None
    expires, run = attempt.running_since + HOLD, attempt.run
    if is_bound_by_deadline(run):
        expires = min(expires, job.schedule.due(run.scheduled) + deadline(job.spec))
    return min(expires, job.schedule.due(state.next)) if ahead and state.next is not None else expires


def _report(flight: Flight, result: Result) -> None:
    duration = max(0, (result.ended or 0) - result.started) if result.started else 0
    if result.started:
        metrics.DURATION.labels(flight.action.name).observe(duration)
    report.attempt(flight.job, flight.attempt.run, result, duration)
