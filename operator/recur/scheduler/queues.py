"""Keeps the RunQueues of one term: a run asks for its permit only when it has had its turn.

The open attempts are counted from the jobs' documents, so a new leader knows them all. That holds because
a turn is good only while its term lasts: whatever was sent had been claimed before the next term loaded.
"""

import itertools
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from recur.api.queue import QueueSpec
from recur.api.values import instant
from recur.controller.queues import ONE_TOO_MANY, QueueName
from recur.job import Job
from recur.model import Run, State
from recur.policy.claim import HOLD
from recur.policy.decide import NEVER
from recur.policy.queue import Queue, Turn
from recur.policy.requests import with_open_run
from recur.scheduler.parts import Parts
from recur.scheduler.timers import TimerQueue
from recur.tasks import Alarm

_LOOK_FOR_EDITS = 0.5  # seconds
_SWEEP_EVERY = 30
_EDITS_AT_ONCE = 500
_LONGEST_STEP = 0.005


class Queues:
    """`changed` has the queues whose status may be out of date, for the status writer to take."""

    def __init__(self, parts: Parts, term: int) -> None:
        self._parts, self._view, self._clock, self._term = parts, parts.view, parts.clock, term
        self._began = self._clock.now()
        self._queues: dict[QueueName, Queue] = {}
        self._queue_of: dict[str, QueueName] = {}  # by UID, for a job that has a run in one
        self._held: dict[str, list[QueueName]] = {}  # by UID, a name for each of a job's open attempts
        self._timers: TimerQueue[QueueName] = TimerQueue()  # on the monotonic clock
        self._alarm = Alarm()
        self.changed: dict[QueueName, None] = {}

    @property
    def by_name(self) -> Mapping[QueueName, Queue]:
        return self._queues

    def has(self, uid: str) -> bool:
        return uid in self._queue_of

    def crowd(self, uid: str) -> int:
        """How many jobs have a run in the queue in which this one has."""
        return len(self._queues[self._queue_of[uid]]) if uid in self._queue_of else 0

    def wait(self, job: Job, name: QueueName, run: Run, state: State) -> Turn | None:
        """Puts the job's next run in its queue. Returns its turn, if it has had it."""
        if self._queue_of.get(job.uid, name) != name:
            self.leave(job.uid)
        self._queue_of[job.uid] = name
        asked = self._view.requests.of_job(job.namespace, job.name)
        not_waiting = {run.asked_by, *with_open_run(state), *(r.text for r in state.requests if r.finished)}
        behind = len(asked) - sum(text in asked for text in not_waiting if text)
        return self._touch(name).put(job, run, self._clock.now(), behind)

    def leave(self, uid: str) -> None:
        if name := self._queue_of.pop(uid, None):
            self._touch(name).remove(uid)

    def claimed(self, uid: str) -> ClaimedTurn | None:
        name = self._queue_of.get(uid)
        turn = self._touch(name).claimed(uid) if name else None
        self.leave(uid)
        return ClaimedTurn(self, name, turn) if name and turn else None

    def count_attempts(self, uid: str, state: State | None) -> None:
        """For each state that comes from MongoDB."""
        held = [(state.namespace, a.queue) for a in state.attempts if a.queue] if state else []
        if held == self._held.get(uid, []):
            return
        for name in self._held.pop(uid, ()):
            self._touch(name).running -= 1
        for name in held:
            self._touch(name).running += 1
        if held:
            self._held[uid] = held

    def note_loaded(self, job: Job, state: State) -> None:
        """Learns from a job's document when an earlier leader last gave it a turn."""
        if job.queue and state.queued_at:
            self._note_earlier(self._touch(job.queue), state.queued_at)

    async def run(self) -> None:
        view, monotonic = self._view, self._clock.monotonic
        view.edited_queues = {name: None for name, found in view.queues.items() if found is not ONE_TOO_MANY}
        swept_at = monotonic()
        while True:
            for name in list(itertools.islice(view.edited_queues, _EDITS_AT_ONCE)):
                del view.edited_queues[name]
                self._touch(name)
            if monotonic() > swept_at + _SWEEP_EVERY:  # for those that have been deleted
                swept_at = monotonic()
                for name in [name for name in self._queues if name not in view.queues]:
                    self._touch(name)
            until = monotonic() + _LONGEST_STEP
            for name in self._timers.fired(monotonic()):
                self._give_turns(name)
                if monotonic() > until:
                    break
            await self._alarm.sleep(min(self._timers.next_time() - monotonic(), _LOOK_FOR_EDITS))

    def _give_turns(self, name: QueueName) -> None:
        queue, spec, clock = self._queues[name], self._spec(name), self._clock
        self.changed[name] = None
        if spec is None:  # its jobs are about to be held back
            if queue.idle:
                del self._queues[name]
            return
        for job, run, turn in queue.give_turns(spec, clock.now(), clock.monotonic()):
            self._parts.executor.permits.request(job, run, False, turn.given_at)
        rest = queue.rest(spec, clock.now(), clock.monotonic())
        # Not for longer, because the wall clock may jump. Not for no time, so that other queues get theirs.
        self._timers.set(name, NEVER if queue.idle else clock.monotonic() + min(max(rest, 1e-4), 10))

    def _spec(self, name: QueueName) -> QueueSpec | None:
        found = self._view.queues.get(name)
        return found.spec if found and isinstance(found.spec, QueueSpec) else None

    def _touch(self, name: QueueName) -> Queue:
        """The queue, which is looked at again soon."""
        if name not in self._queues:
            queue = self._queues[name] = Queue()
            # Status remembers the starts of jobs that have been deleted since.
            if (found := self._view.queues.get(name)) and found.status.last_start_time:
                with suppress(ValueError):
                    self._note_earlier(queue, instant(found.status.last_start_time))
        self._timers.set(name, 0)
        self._alarm.ring()
        return self._queues[name]

    def _note_earlier(self, queue: Queue, at: float) -> None:
        """A claim's request leaves within HOLD, and status is written sooner than that."""
        queue.note_earlier_start(min(at + HOLD, self._began) - self._clock.now() + self._clock.monotonic())

    def send(self, name: QueueName, turn: Turn) -> bool:
        spec, clock = self._spec(name), self._clock
        if turn.sent:  # its request goes out again, after a refused token or on a new connection
            return True
        if spec is None or not self._parts.health.leads_in(self._term):
            return False
        self._touch(name).note_sent(spec, turn, clock.now(), clock.monotonic())
        return True

    def end(self, name: QueueName, turn: Turn) -> None:
        self._touch(name).note_answered(turn, self._clock.monotonic())


class ClaimedTurn(NamedTuple):
    """A turn as its attempt sees it."""

    queues: Queues
    name: QueueName
    turn: Turn

    @property
    def given_at(self) -> float:
        return self.turn.given_at

    def send(self) -> bool:
        return self.queues.send(self.name, self.turn)

    def end(self) -> None:
        self.queues.end(self.name, self.turn)
