"""One request of a run, with its token and the redirects that follow it."""

import re
import time
from collections.abc import Callable
from urllib.parse import unquote

import httpx
from msgspec.structs import replace

from recur.actions.base import Ended
from recur.actions.http import locations
from recur.actions.http.accounts import AccountCredentials
from recur.actions.http.client import Client, target_of
from recur.actions.http.connections import PoolKey
from recur.actions.http.oauth2 import ClientCredentials
from recur.actions.http.redact import LOOKAHEAD, redact
from recur.actions.http.request import build, secret_url
from recur.actions.http.response import KEPT, LONGEST_JSON, Answer, reads_body, shown_location
from recur.actions.http.secrets import BASIC_KEYS, Secrets, keys_of, secret_line, tls_material
from recur.actions.http.tokens import BearerAuth
from recur.actions.http.transport import Delivery, Reply
from recur.api.http import Http
from recur.api.values import seconds
from recur.job import Job
from recur.model import Result, Run

TokenCredentials = ClientCredentials | AccountCredentials
_MOST_REDIRECTS = 5
_URL_PART, _HEADER_PART, _MOST_PARTS = re.compile(r"[^/?&=]+"), re.compile(r'[^\s;,="]+'), 64


class Exchange:
    """It is built without I/O, so that a burst's requests can be made ready ahead of their instant."""

    __slots__ = (
        "_auth",
        "_http",
        "_is_poll",
        "_job",
        "_left_origin",
        "_run",
        "_secrets",
        "_spec",
        "first",
        "last",
        "was_accepted",
    )

    def __init__(
        self,
        job: Job,
        run: Run,
        http: Http,
        secrets: Secrets,
        auth: BearerAuth[TokenCredentials] | None,
        url: httpx.URL | None = None,
    ) -> None:
        """With `url`, it is a poll of that location."""
        assert job.spec is not None
        self._job, self._spec, self._run = job, job.spec, run
        self._http, self._secrets, self._auth = http, secrets, auth
        self._is_poll, self._left_origin = url is not None, False
        self.was_accepted = False  # A redirect has led on to the work's result, so a retry would do it twice.
        self.first = self.last = self._request(http, url, "the host in the Secret" if http.url_from else None)

    async def send(self, client: Client, may_send: Callable[[], bool] | None = None) -> Reply:
        """Returns the last answer. Raises Ended if there is none."""
        self.first.extensions["may_send"] = may_send
        reply, http = await client.ask(self.first, self._auth), self._http
        if http.follow_redirects:
            for _ in range(_MOST_REDIRECTS):
                if not self._redirects(reply):
                    break
                http, reply = await self._follow(client, http, reply)
            if self._redirects(reply):
                raise self._failure("TooManyRedirects", "Five redirects led to another", reply)
        return reply

    def _redirects(self, reply: Reply) -> bool:
        expect = self._http.expect
        if reply.status not in locations.REDIRECTS or (expect and reply.status in expect.status):
            return False
        if not self._is_poll or self.was_accepted:
            return True
        if reply.status == 303:  # The work is done, and its result is read only to be checked.
            return bool(expect and expect.path)
        url = locations.resolve(self.last.url, reply.header(b"location"))
        return url is not None and locations.origin(url) == locations.origin(self.first.url)

    async def _follow(self, client: Client, http: Http, reply: Reply) -> tuple[Http, Reply]:
        url = locations.resolve(self.last.url, reply.header(b"location"))
        if url is None:
            problem = f"The receiver answered {reply.status} with no http or https URL to follow"
            raise self._failure("BadRedirect", problem, reply)
        same_origin = locations.origin(url) == locations.origin(self.last.url)
        self._left_origin |= not same_origin
        self.was_accepted |= locations.leads_to_result(reply.status, self.last.method)
        http = locations.redirected(http, reply.status, same_origin)
        try:
            self.last = self._request(http, url, "the redirect's host")
            self.last.extensions["began"] = self.first.extensions["began"]
            return http, await client.ask(self.last, self._auth if http.auth else None)
        except Ended as ended:
            message = f"After a redirect{self._pointer(reply, ' to ')}: {ended.result.message}"
            result = replace(ended.result, message=message)
            if self.was_accepted:
                result = replace(result, outcome="Failed", transient=False)
            raise Ended(result) from None

    def _request(self, http: Http, url: httpx.URL | None, alias: str | None) -> httpx.Request:
        secrets, spec = self._secrets, self._spec
        request = build(self._job, http, self._run, secrets, time.time(), url)
        url = request.url
        authorities, identity = tls_material(http, secrets) if url.scheme == "https" else (None, b"")
        # The job's own authorities are for its receiver, and a redirect may lead to a public host.
        and_system = self._left_origin
        own = tuple(self._credentials(request, http)) if secrets or http.headers or url.userinfo else ()
        pool = PoolKey(
            authorities, identity, (*own, self._auth.credentials) if self._auth else own, and_system
        )
        keep = KEPT + LOOKAHEAD if spec.keep_output else KEPT
        as_json = reads_body(http)
        request.extensions = {
            "target": target_of(self._job.namespace, url, alias),
            "delivery": Delivery(
                pool,
                seconds(http.timeout),
                LONGEST_JSON if as_json else keep,
                may_resend=spec.retry.max_attempts > 1,
                as_json=as_json,
                server_name=http.tls.server_name if http.tls and url.scheme == "https" else None,
            ),
        }
        return request

    @staticmethod
    def _credentials(request: httpx.Request, http: Http) -> list[bytes]:
        private = {
            b"authorization",
            b"cookie",
            *(h.name.lower().encode() for h in http.headers if h.value_from),
        }
        return [value for name, value in request.headers.raw if name.lower() in private]

    def answer(self, reply: Reply) -> Answer:
        """A receiver may echo what it was sent, so what comes from Secrets is kept out of what is shown."""
        http = self._http
        if reply.status < 300 and not (reply.cut_short or http.expect or http.poll):
            return Answer(reply.status)
        body, confidential = reply.body[: KEPT + LOOKAHEAD], bool(self._secrets or self._auth)
        if confidential:
            body = redact(body, self._sent()) if self._spec.keep_output else b""
        return Answer(
            reply.status,
            body,
            reply.cut_short,
            reply.header(b"retry-after"),
            self._pointer(reply) if 300 <= reply.status < 400 else None,
            document=reply.document,
            is_result=self.was_accepted,
            confidential=confidential,
            left_origin=self._left_origin,
        )

    def shown(self, location: str | None) -> str | None:
        """A location as a message may name it."""
        if self._http.url_from or not location:
            return None
        if self._secrets or self._auth:
            location = redact(location.encode(), self._sent()).decode(errors="replace")
        return shown_location(location)

    def secret_values(self, first: httpx.URL) -> dict[str, str]:
        token = self._auth.sent[-1] if self._auth else None
        return secret_values(self._http, self._secrets, first, token)

    def _pointer(self, reply: Reply, prefix: str = "") -> str:
        shown = self.shown(reply.header(b"location"))
        return prefix + shown if shown else ""

    def _failure(self, reason: str, message: str, reply: Reply) -> Ended:
        message += self._pointer(reply, ", and pointed to ") + "; check spec.http.url"
        return Ended(Result("Failed", reason, message, http_status=reply.status))

    def _sent(self) -> list[bytes]:
        sent = self._credentials(self.first, self._http)
        for request in (self.first, self.last):
            sent += [value for name, value in request.headers.raw if name == b"webhook-signature"]
        if self._auth:
            sent += map(str.encode, self._auth.sent)
        if self._http.url_from:
            url = secret_url(self._secrets, self._http.url_from.secret_key_ref)
            sent += [str(url).encode(), url.path.encode().strip(b"/"), *map(str.encode, url.params.values())]
        return sent


def secret_values(http: Http, secrets: Secrets, url: httpx.URL, token: str | None) -> dict[str, str]:
    """What a run's requests take from Secrets, by names that outlast a rotation. `url` is the job's own."""
    values = {"token": token} if token else {}
    for header in http.headers:
        if header.value_from:  # A part may be the credential, as in "Bearer abc" or "id=abc; a=b".
            parts = _HEADER_PART.findall(secret_line(secrets, header.value_from.secret_key_ref))[:_MOST_PARTS]
            values |= {f"header {header.name.lower()} {index}": part for index, part in enumerate(parts)}
    if http.auth and http.auth.basic:
        values |= {
            ref.key: secret_line(secrets, ref) for ref in keys_of(http.auth.basic.secret_ref, BASIC_KEYS)
        }
    if http.url_from:
        parts = [url.username, url.password, *map(unquote, _URL_PART.findall(url.raw_path.decode()))]
        values |= {f"url {index}": part for index, part in enumerate(parts)}
    return values
