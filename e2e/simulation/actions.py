"""Stand-ins for the actions. They note what arrives and what is created, for the checker."""

import asyncio

from e2e.harness.receiver import Arrival
from recur.actions.base import Action, deferred
from recur.actions.manifests import object_name
from recur.api.status import ObjectRef
from recur.api.values import stamp
from recur.model import UNSENT, Result, run_id

_SUCCEEDED = Result("Succeeded", "Succeeded")


class Receivers:
    """The far side of every action. `lives` has each job by its URL, and says how its receiver behaves."""

    def __init__(self, now, pick, lives):
        self.now, self.pick, self.lives = now, pick, lives
        self.arrivals, self.refused = [], set()
        self.objects = {}  # by name: (run id, the job's UID, scheduled time, created, finished)


class Request(Action):
    name = "http"

    def __init__(self, receivers, link):
        self._receivers, self._link = receivers, link

    def destination(self, job):
        return "receiver:80"

    async def start(self, work):
        self._link.check_alive()
        if not work.may_send():
            return UNSENT
        receivers, run, url = self._receivers, work.attempt.run, work.job.spec.http.url
        path, now = url.removeprefix("http://receiver"), receivers.now()
        life, identity = receivers.lives[path], run_id(work.job.uid, run.scheduled, run.request)
        headers = {
            "Recur-Run-Id": identity,
            "Recur-Attempt": run.attempt,
            "Recur-Scheduled-Time": stamp(run.scheduled),
        }
        takes = receivers.pick.random() * life.slowest
        receivers.arrivals.append(arrival := Arrival(now, "POST", path, headers, b"", (), now + takes))
        if fails := receivers.pick.random() < life.failure_rate:
            receivers.refused.add((identity, run.attempt))
        try:
            await asyncio.sleep(takes)
        except asyncio.CancelledError:
            self._link.check_alive()  # a receiver works on after a crash, and stops if it is hung up on
            arrival.ended = min(arrival.ended, receivers.now())
            raise
        self._link.passed("send")
        return Result("Failed", "HTTPStatus", transient=True, http_status=500) if fails else _SUCCEEDED


class Create(Action):
    """A Job runs for up to six seconds. Any other object has succeeded once it exists."""

    name = "job"

    def __init__(self, receivers, link):
        self._receivers, self._link = receivers, link

    async def dry_run(self, job):
        await asyncio.sleep(0.01)

    async def start(self, work):
        job, run, receivers = work.job, work.attempt.run, self._receivers
        if not work.may_send():
            return UNSENT

        def create():
            identity, now = run_id(job.uid, run.scheduled, run.request), receivers.now()
            takes = receivers.pick.random() * 6 if job.spec.job_template else 0
            receivers.objects.setdefault(
                object_name(job, run), (identity, job.uid, stamp(run.scheduled), now, now + takes)
            )

        try:
            await self._link.call(create)
        except ConnectionError as error:
            raise deferred("ApiUnavailable", str(error)) from None
        self._link.passed("create")
        return await self.resume(work)

    async def resume(self, work):
        name = object_name(work.job, work.attempt.run)
        if name not in self._receivers.objects:
            return UNSENT
        if (left := self._receivers.objects[name][-1] - self._receivers.now()) > 0:
            work.follow(ObjectRef("batch/v1", "Job", name))
            await asyncio.sleep(left)
        return _SUCCEEDED


class Actions:
    """What the scheduler uses of `recur.actions.registry.Actions`."""

    def __init__(self, receivers, link):
        self.http, self.job = Request(receivers, link), Create(receivers, link)

    def of(self, job, attempt=None):
        return self.http if job.spec.http else self.job
