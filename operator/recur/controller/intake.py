"""Takes watch events into the view at a pace that leaves the process free to fire on time."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal, NamedTuple

import msgspec

from recur import api
from recur.controller.view import Address, Body, View
from recur.fairqueue import FairQueue
from recur.job import Job
from recur.tasks import Alarm

Kind = Literal["job", "calendar", "queue", "recheck"]
_PLURALS = {"job": api.PLURAL, "calendar": api.CALENDAR_PLURAL, "queue": api.QUEUE_PLURAL}
_SLICE = 0.01  # seconds of work before a rest
_QUICK, _REST_AFTER_QUICK = 0.001, 0.25  # shorter work holds up nothing, so it earns this share of rest
_MOST_BYTES = 32 * 2**20  # of one namespace's objects that wait


class Subject(NamedTuple):
    """What a piece of work is about: a job by its UID, or a calendar or a queue by its name."""

    namespace: str
    kind: Kind
    key: str


class Intake:
    """Checking a spec can take tens of milliseconds, and a calendar's edit checks every job that uses it.

    Slow work gets half of the process's time at most. What has to wait does so in its namespace's queue,
    where a newer event takes the place of an older one, and namespaces take turns.
    """

    def __init__(self, view: View, clock: Callable[[], float] = time.monotonic) -> None:
        self._view, self._clock = view, clock
        self._queue: FairQueue[Subject, Subject] = FairQueue()
        self._bodies: dict[Subject, bytes] = {}  # as JSON, which can be a tenth of their size as objects
        self._bytes: Counter[str] = Counter()
        self.dropped: dict[Subject, Address] = {}  # events that found no room; read these objects again
        self._rested_at = 0.0  # when the work done so far will have had its rest
        self._alarm = Alarm()

    def job_changed(self, body: Body) -> None:
        metadata = body["metadata"]
        subject = Subject(metadata["namespace"], "job", metadata["uid"])
        if self._view.needs_reading(body):
            self._submit(subject, body)
        else:
            self._cancel(subject)
            self._take_in(subject, body)

    def job_deleted(self, body: Body) -> None:
        metadata = body["metadata"]
        self._cancel(Subject(metadata["namespace"], "job", metadata["uid"]))
        self._view.remove_job(metadata["uid"])
        self._recheck(self._view.take_rechecks())

    def calendar_changed(self, namespace: str, name: str, body: Body | None) -> None:
        self._submit(Subject(namespace, "calendar", name), body)

    def queue_changed(self, namespace: str, name: str, body: Body | None) -> None:
        self._submit(Subject(namespace, "queue", name), body)

    def discard(self, kind: Kind, namespace: str) -> None:
        """Drops the events that a new listing supersedes. An empty namespace means all."""
        for subject in (*self._bodies, *self.dropped):
            if subject.kind == kind and namespace in ("", subject.namespace):
                self._cancel(subject)

    def take_in_dropped(self, subject: Subject, address: Address, body: Body | None) -> None:
        """For what was read for an entry of `dropped`, unless the watch has brought something newer."""
        if self.dropped.get(subject) is address:
            del self.dropped[subject]
            if body and (subject.kind != "job" or body["metadata"]["uid"] == subject.key):
                self._take_in(subject, body)

    async def at_pace(self, work: Callable[[], None]) -> None:
        """Does work on the view out of the same share of the time."""
        await asyncio.sleep(self._rested_at - self._clock())
        self._do(work)

    async def run(self) -> None:
        while True:
            await self._alarm.sleep(self.step())

    def step(self) -> float:
        """Does a slice of the work that waits, and returns how long to sleep."""
        until = self._clock() + _SLICE
        while self._queue and self._has_time() and self._clock() < until:
            self._do(self._take_next)
        return self._rested_at - self._clock() if self._queue else 60

    def _submit(self, subject: Subject, body: Body | None) -> None:
        self._release(subject)
        if not self._queue and self._has_time():
            self._do(partial(self._take_in, subject, body))
        elif body is None or self._bytes[subject.namespace] < _MOST_BYTES:
            self._bodies[subject] = encoded = msgspec.json.encode(body)
            self._bytes[subject.namespace] += len(encoded)
            self._enqueue(subject)
            if subject.kind == "job":
                self._view.unread.add(subject.key)
        else:
            self._cancel(subject)
            self.dropped[subject] = subject.namespace, _PLURALS[subject.kind], body["metadata"]["name"]

    def _take_next(self) -> None:
        subject, _ = self._queue.pop()
        if subject.kind == "recheck":
            self._view.recheck(subject.key)
        else:
            self._take_in(subject, msgspec.json.decode(self._release(subject)))

    def _take_in(self, subject: Subject, body: Body | None) -> None:
        if subject.kind == "calendar":
            self._view.put_calendar(subject.namespace, subject.key, body)
        elif subject.kind == "queue":
            self._view.put_queue(subject.namespace, subject.key, body)
        elif body:
            self._view.put_job(body, listed=False)

    def _recheck(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self._enqueue(Subject(job.namespace, "recheck", job.uid))

    def _enqueue(self, subject: Subject) -> None:
        if not self._queue:
            self._alarm.ring()
        self._queue.put(subject.namespace, subject, subject, self._clock())

    def _cancel(self, subject: Subject) -> None:
        self._queue.discard(subject.namespace, subject)
        self._release(subject)

    def _release(self, subject: Subject) -> bytes:
        """Forgets the event that waits, and returns its body."""
        self.dropped.pop(subject, None)
        if subject.kind == "job":
            self._view.unread.discard(subject.key)
        if encoded := self._bodies.pop(subject, b""):
            self._bytes[subject.namespace] -= len(encoded)
            if not self._bytes[subject.namespace]:
                del self._bytes[subject.namespace]
        return encoded

    def _has_time(self) -> bool:
        return self._rested_at - self._clock() < _SLICE

    def _do(self, work: Callable[[], None]) -> None:
        began = self._clock()
        work()
        self._recheck(self._view.take_rechecks())
        took = self._clock() - began
        self._rested_at = max(self._rested_at, began) + took * (2 if took > _QUICK else 1 + _REST_AFTER_QUICK)
