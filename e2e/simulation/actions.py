"""Stand-ins for the actions. They note what arrives and what is created, for the checker."""

import asyncio
import contextlib
from collections import Counter
from types import SimpleNamespace
from typing import NamedTuple

from e2e.chaos.specs import POLLED_FOR, TOKEN_LIFETIME
from e2e.harness.receiver import Arrival
from recur.actions.base import Action, deferred
from recur.actions.http.polling import Poller, Progress
from recur.actions.http.tokens import BearerAuth, Token, Tokens
from recur.actions.manifests import object_name
from recur.actions.variables import variables
from recur.api.status import ObjectRef
from recur.api.values import stamp
from recur.model import UNSENT, Operation, Result, run_id

_SUCCEEDED = Result("Succeeded", "Succeeded")
_OK = Result("Succeeded", "Succeeded", http_status=200)


class Receivers:
    """The far side of every action. `lives` has each job by its URL, and says how its receiver behaves."""

    def __init__(self, now, pick, lives):
        self.now, self.pick, self.lives = now, pick, lives
        self.arrivals, self.refused = [], set()
        self.partner_allows = 0  # requests in each second, if some jobs are to call a receiver with a limit
        self._partner_had = Counter()
        self.objects = {}  # by name: (run id, the job's UID, scheduled time, created, finished)

    def is_partner(self, job):
        """A tenth of the jobs that have no queue, by their names."""
        return bool(self.partner_allows) and job.name.endswith("7") and job.spec.queue is None

    def partner_refuses(self):
        self._partner_had[int(self.now())] += 1
        return self._partner_had[int(self.now())] > self.partner_allows

    @property
    def partner_refusals(self):
        return sum(max(count - self.partner_allows, 0) for count in self._partner_had.values())


class Client(NamedTuple):
    namespace: str
    client_id: str


class Request(Action):
    """The token cache, the auth flow and the poller are the operator's own. Only the wire is not."""

    name = "http"

    def __init__(self, receivers, link, clock):
        self._receivers, self._link = receivers, link
        self._tokens, self._poller = Tokens(self._issue, clock.monotonic), Poller()

    def destination(self, job):
        return "partner:80" if self._receivers.is_partner(job) else "receiver:80"

    def warm(self, job):
        self._tokens.warm(_client(job))

    async def start(self, work):
        self._link.check_alive()
        if not await self._authorize(work.job):
            return Result("Deferred", "TokenRefused")  # as if a 401 had come twice, with no work done
        if not work.may_send():
            return UNSENT
        receivers, run, http = self._receivers, work.attempt.run, work.job.spec.http
        if receivers.is_partner(work.job) and receivers.partner_refuses():
            await asyncio.sleep(0.002)
            return Result("Failed", "HTTPStatus", transient=True, http_status=429)
        path, now = http.url.removeprefix("http://receiver"), receivers.now()
        life, identity = receivers.lives[path], run_id(work.job.uid, run.scheduled, run.request)
        headers = {
            "Recur-Run-Id": identity,
            "Recur-Attempt": run.attempt,
            "Recur-Scheduled-Time": stamp(run.scheduled),
        }
        if http.headers:
            headers["Tag"] = variables(work.job, run)["RECUR_PARAM_TAG"]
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
        if fails:
            return Result("Failed", "HTTPStatus", transient=True, http_status=500)
        if http.poll is None:
            return _OK
        arrival.ended += receivers.pick.random() * POLLED_FOR
        return await self._poll(work, Operation("receiver", f"/{arrival.ended}"))

    async def resume(self, work):
        return await self._poll(work, work.attempt.operation)

    async def _poll(self, work, operation):
        async def ask(operation):
            self._link.check_alive()
            if not await self._authorize(work.job) or self._receivers.pick.random() < 0.05:
                return Progress(Result("Failed", "HTTPStatus", transient=True, http_status=503))
            return Progress(_SUCCEEDED if self._receivers.now() >= float(operation.location[1:]) else None)

        return await self._poller.follow(work, work.job.spec.http.poll, operation, ask)

    async def _authorize(self, job):
        """Whether the receiver takes a token that the auth flow offers. It revokes one now and then."""
        if job.spec.http.auth is None:
            return True
        flow = BearerAuth(self._tokens, _client(job)).async_auth_flow(SimpleNamespace(headers={}))
        async with contextlib.aclosing(flow):
            response = None
            with contextlib.suppress(StopAsyncIteration):
                while request := await flow.asend(response):
                    expires = float(request.headers["Authorization"].removeprefix("Bearer "))
                    if self._receivers.now() < expires and self._receivers.pick.random() > 0.005:
                        return True
                    response = SimpleNamespace(status_code=401)
        return False

    async def _issue(self, _):
        await asyncio.sleep(self._receivers.pick.random() * 0.2)
        if self._receivers.pick.random() < 0.1:
            raise deferred("TokenUnavailable", "The token server is down")
        return Token(str(self._receivers.now() + TOKEN_LIFETIME), TOKEN_LIFETIME)


def _client(job):
    return Client(job.namespace, job.spec.http.auth.oauth2.client_id)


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

    def __init__(self, receivers, link, clock):
        self.http, self.job = Request(receivers, link, clock), Create(receivers, link)

    def of(self, job, attempt=None):
        return self.http if job.spec.http else self.job
