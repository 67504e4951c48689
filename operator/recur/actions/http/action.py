"""Sends a job's request, and polls the work that it starts."""

import asyncio
import contextlib
import time
from functools import lru_cache, partial

import httpx
import msgspec

from recur.actions.base import Action, Ended, Work
from recur.actions.http import locations
from recur.actions.http.accounts import AccountCredentials, AccountTokens
from recur.actions.http.client import Client, target_of
from recur.actions.http.exchange import Exchange, TokenCredentials, secret_values
from recur.actions.http.oauth2 import TokenEndpoints, client_credentials
from recur.actions.http.polling import Poller, Progress
from recur.actions.http.reader import SecretReader
from recur.actions.http.request import SHORT_URL, own_url, parse_url, secret_url
from recur.actions.http.response import Answer, is_accepted, judge, judge_poll, retry_after, standing
from recur.actions.http.secrets import Secrets
from recur.actions.http.tokens import BearerAuth, Token, Tokens
from recur.actions.http.transport import Reply
from recur.actions.variables import variables
from recur.api.http import Http
from recur.api.spec import Spec
from recur.job import Job
from recur.kube.client import Kube
from recur.model import Operation, Result, Run
from recur.settings import Settings

_WAIT_FOR_SPEC = 86400  # seconds
_CANNOT_POLL = Result("Cancelled", "SpecChanged", "The spec no longer says how to poll the run's work")


class HttpAction(Action):
    """Sends one request for each attempt. Another process can resume an attempt only once it polls."""

    name = "http"

    def __init__(self, kube: Kube, settings: Settings) -> None:
        self._secrets, self._account_tokens = SecretReader(kube), AccountTokens(kube)
        self._client = Client(kube, settings)
        self._token_endpoints = TokenEndpoints(self._client)
        self._tokens = Tokens(self._fetch_token, time.monotonic)
        self._warming: dict[tuple[str, bytes], asyncio.Task[None]] = {}
        self._poller = Poller()

    async def close(self) -> None:
        self._tokens.close()
        await self._client.aclose()

    def destination(self, job: Job) -> str:
        _, http = _spec_and_http(job)
        if not http.url_from:
            url = http.url or ""
            return (_cached_destination if len(url) <= SHORT_URL else _destination)(job.namespace, url)
        ref = http.url_from.secret_key_ref
        with contextlib.suppress(Ended):
            if secrets := self._secrets.peek(job.namespace, Http(url_from=http.url_from)):
                return _host_and_port(job.namespace, secret_url(secrets, ref))
        return f"{job.namespace}/unknown"

    def warm(self, job: Job) -> None:
        async def send_for_token() -> None:
            with contextlib.suppress(Ended):  # `start` will meet the same problem, and report it.
                self._auth(job, http, await self._secrets.read(job.namespace, http))

        _, http = _spec_and_http(job)
        key = job.namespace, msgspec.json.encode((http.auth, http.tls))
        if key not in self._warming:
            self._warming[key] = asyncio.create_task(send_for_token())
            self._warming[key].add_done_callback(lambda _: self._warming.pop(key))

    def prepare(self, job: Job, run: Run) -> Exchange | None:
        _, http = _spec_and_http(job)
        try:
            secrets = self._secrets.peek(job.namespace, http)
            if secrets is None:
                return None
            exchange = Exchange(job, run, http, secrets, self._auth(job, http, secrets))
        except Ended:
            return None  # `start` will meet the same problem, and report it.
        self._client.router.routes.warm(exchange.first.extensions["target"])
        return exchange

    async def start(self, work: Work) -> Result:
        outcome = await self._send(work)
        return outcome if isinstance(outcome, Result) else await self._poll(work, outcome)

    async def resume(self, work: Work) -> Result:
        assert work.attempt.operation is not None
        return await self._poll(work, work.attempt.operation)

    async def _send(self, work: Work) -> Result | Operation:
        job, run, exchange = work.job, work.attempt.run, work.prepared
        spec, http = _spec_and_http(job)
        if not isinstance(exchange, Exchange):
            secrets = await self._secrets.read(job.namespace, http)
            exchange = Exchange(job, run, http, secrets, self._auth(job, http, secrets))
        reply = await exchange.send(self._client, work.may_send)
        answer = exchange.answer(reply)
        if http.poll and is_accepted(answer, http.poll, _location(reply) is not None):
            return _operation(exchange, exchange.first.url, reply, answer)
        repeated = run.attempt > 1 or reply.resent
        return judge(answer, http, repeated, spec.retry.on_status, time.time())

    async def _poll(self, work: Work, operation: Operation) -> Result:
        job = work.job
        while job.schedule is None and work.now() < work.attempt.running_since + _WAIT_FOR_SPEC:
            if work.latest is job:  # The work goes on while an edit is invalid, so the run stays open.
                work.follow(operation)
                await asyncio.sleep(5)
            job = work.latest
        http = job.spec.http if job.spec and job.schedule else None
        if http is None or http.poll is None:
            return _CANNOT_POLL
        ask = partial(self._ask, job, work.attempt.run, locations.as_get(http))
        return await self._poller.follow(work, http.poll, operation, ask)

    async def _ask(self, job: Job, run: Run, http: Http, operation: Operation) -> Progress:
        secrets = await self._secrets.read(job.namespace, http)
        auth, first = self._auth(job, http, secrets), own_url(http, variables(job, run), secrets)
        token = await self._tokens.get(auth.credentials) if auth else None
        url = locations.to_url(operation, first, secret_values(http, secrets, first, token))
        if url is None:
            return Progress(_CANNOT_POLL)
        exchange = Exchange(job, run, http, secrets, auth, url)
        try:
            reply = await exchange.send(self._client)
        except Ended as ended:
            if exchange.was_accepted:
                return Progress(ended.result)
            raise
        answer, now = exchange.answer(reply), time.time()
        if result := judge_poll(answer, http, now):
            return Progress(result, retry_after(answer, now))
        moved = _operation(exchange, first, reply, answer) if reply.status == 202 else None
        moved = moved if isinstance(moved, Operation) else None
        return Progress(None, retry_after(answer, now), moved, standing(answer, http))

    def _auth(self, job: Job, http: Http, secrets: Secrets) -> BearerAuth[TokenCredentials] | None:
        """Also sends for the token, if one is needed."""
        credentials: TokenCredentials
        if http.auth and http.auth.oauth2:
            credentials = client_credentials(job.namespace, http, http.auth.oauth2, secrets)
        elif http.auth and (asked := http.auth.service_account_token):
            credentials = AccountCredentials(
                job.namespace, asked.service_account_name, asked.audience.strip()
            )
        else:
            return None
        self._tokens.warm(credentials)
        return BearerAuth(self._tokens, credentials)

    async def _fetch_token(self, credentials: TokenCredentials) -> Token:
        if isinstance(credentials, AccountCredentials):
            return await self._account_tokens.fetch(credentials)
        return await self._token_endpoints.fetch(credentials)


def _location(reply: Reply) -> str | None:
    return next(
        filter(None, map(reply.header, (b"operation-location", b"azure-asyncoperation", b"location"))), None
    )


def _operation(exchange: Exchange, first: httpx.URL, reply: Reply, answer: Answer) -> Operation | Result:
    """Where to poll the work that an answer has accepted, or why that cannot be done."""
    location = _location(reply)
    url, accepted = locations.resolve(exchange.last.url, location), f"The receiver answered {reply.status}"
    if url is None:
        message = (
            f"{accepted} with no Location to poll. Its work may go on; if it cannot be polled, remove poll"
        )
        return Result("Failed", "PollLocationMissing", message, http_status=reply.status)
    if locations.origin(url) != locations.origin(first):
        where = exchange.shown(location) or "a location"
        remedy = "Its work may go on. Give the job a URL with that scheme, host and port"
        message = f"{accepted} and pointed to {where}, which is on another origin and is not polled. {remedy}"
        return Result("Failed", "PollLocationRefused", message, http_status=reply.status)
    return locations.to_operation(url, exchange.secret_values(first), retry_after(answer, time.time()))


def _spec_and_http(job: Job) -> tuple[Spec, Http]:
    assert job.spec is not None and job.spec.http is not None
    return job.spec, job.spec.http


def _host_and_port(namespace: str, url: httpx.URL) -> str:
    _, _, host, port, _ = target_of(namespace, url)
    return f"{host if '.' in host or ':' in host else f'{host}.{namespace}.svc'}:{port}"


def _destination(namespace: str, text: str) -> str:
    url = parse_url(text.strip())
    return _host_and_port(namespace, url) if url else f"{namespace}/unknown"


_cached_destination = lru_cache(maxsize=20_000)(_destination)
