"""Takes watch events into the view at a pace that leaves the process free to fire on time."""

import time
from collections.abc import Callable
from functools import partial
from typing import Literal

from recur.controller.view import Body, View
from recur.fairqueue import FairQueue
from recur.tasks import Alarm

Kind = Literal["job", "calendar", "recheck"]
_Key = tuple[Kind, str]
_SLICE = 0.01  # seconds of work before a rest


class Intake:
    """Checking a spec can take tens of milliseconds, and a calendar's edit checks every job that uses it.

    Such work gets half of the process's time at most. What has to wait does so in its namespace's queue,
    where a newer event takes the place of an older one, and namespaces take turns.
    """

    def __init__(self, view: View, clock: Callable[[], float] = time.monotonic) -> None:
        self._view, self._clock = view, clock
        self._queue: FairQueue[_Key, Callable[[], None]] = FairQueue()
        self._rested_at = 0.0  # when the work done so far will have been matched by as much rest
        self._alarm = Alarm()

    def job_changed(self, body: Body) -> None:
        metadata = body["metadata"]
        namespace, uid = metadata["namespace"], metadata["uid"]
        put = partial(self._view.put_job, body, listed=False)
        if self._view.needs_reading(body):
            self._submit(namespace, ("job", uid), put)
        else:
            self._queue.discard(namespace, ("job", uid))
            put()

    def job_deleted(self, body: Body) -> None:
        metadata = body["metadata"]
        self._queue.discard(metadata["namespace"], ("job", metadata["uid"]))
        self._view.remove_job(metadata["uid"])

    def calendar_changed(self, namespace: str, name: str, body: Body | None) -> None:
        def put() -> None:
            for job in self._view.put_calendar(namespace, name, body):
                self._enqueue(job.namespace, ("recheck", job.uid), partial(self._view.recheck, job.uid))

        self._submit(namespace, ("calendar", name), put)

    def discard(self, kind: Kind, namespace: str) -> None:
        """Drops the events that a new listing supersedes. An empty namespace means all."""
        for name, key in self._queue.queued():
            if key[0] == kind and namespace in ("", name):
                self._queue.discard(name, key)

    async def run(self) -> None:
        while True:
            await self._alarm.sleep(self.step())

    def step(self) -> float:
        """Does a slice of the work that waits, and returns how long to sleep."""
        while self._queue and self._has_time():
            self._do(self._queue.pop()[0])
        return self._rested_at - self._clock() if self._queue else 60

    def _submit(self, namespace: str, key: _Key, work: Callable[[], None]) -> None:
        if not self._queue and self._has_time():
            self._do(work)
        else:
            self._enqueue(namespace, key, work)

    def _enqueue(self, namespace: str, key: _Key, work: Callable[[], None]) -> None:
        if not self._queue:
            self._alarm.ring()
        self._queue.put(namespace, key, work, self._clock())

    def _has_time(self) -> bool:
        return self._rested_at - self._clock() < _SLICE

    def _do(self, work: Callable[[], None]) -> None:
        began = self._clock()
        work()
        self._rested_at = max(self._rested_at, began) + 2 * (self._clock() - began)
