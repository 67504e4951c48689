"""Sends a job's request."""

import contextlib
import ssl
import time
from functools import lru_cache

import httpx

from recur import tls
from recur.actions.base import Action, Ended, Work, deferred, failed
from recur.actions.http import mesh
from recur.actions.http.connections import PoolKey
from recur.actions.http.redact import LOOKAHEAD, redact
from recur.actions.http.request import (
    SHORT_URL,
    Secrets,
    build,
    parse_url,
    secret_keys,
    secret_url,
    secret_value,
)
from recur.actions.http.response import KEPT, Answer, judge
from recur.actions.http.route import Router, Target
from recur.actions.http.transport import CurlTransport, Delivery
from recur.api.actions import Http, SecretKeyRef
from recur.api.spec import Spec
from recur.api.values import seconds
from recur.job import Job
from recur.kube.client import ApiError, Kube
from recur.kube.secrets import NoSuchSecret, secret_cache
from recur.model import UNSENT, Result, Run
from recur.settings import Settings


class HttpAction(Action):
    """Sends one HTTP request for each attempt. It cannot be resumed by another process."""

    name = "http"

    def __init__(self, kube: Kube, settings: Settings) -> None:
        self._secrets = secret_cache(kube)
        self._router = Router(kube, settings)
        self._transport = CurlTransport()
        self._in_mesh = settings.mesh

    async def close(self) -> None:
        await self._transport.aclose()

    def destination(self, job: Job) -> str:
        _, http = _spec_and_http(job)
        if not http.url_from:
            url = http.url or ""
            return (_cached_destination if len(url) <= SHORT_URL else _destination)(job.namespace, url)
        ref = http.url_from.secret_key_ref
        with contextlib.suppress(Ended):
            if secret := self._secrets.peek((job.namespace, ref.name)):
                return _host_and_port(job.namespace, secret_url({ref.name: secret}, ref))
        return f"{job.namespace}/unknown"

    def prepare(self, job: Job, run: Run) -> httpx.Request | None:
        _, http = _spec_and_http(job)
        found = {ref.name: self._secrets.peek((job.namespace, ref.name)) for ref in secret_keys(http)}
        secrets = {name: secret for name, secret in found.items() if secret is not None}
        if len(secrets) < len(found):
            return None
        try:
            request = _request(job, run, secrets)
        except Ended:
            return None  # `start` will meet the same problem, and report it.
        self._router.routes.warm(request.extensions["target"])
        return request

    async def start(self, work: Work) -> Result:
        job, run, request = work.job, work.attempt.run, work.prepared
        spec, http = _spec_and_http(job)
        if not isinstance(request, httpx.Request):
            request = _request(job, run, await self._read_secrets(job.namespace, http))
        request.extensions["route"] = await self._router.routes.get(request.extensions["target"])
        if self._in_mesh:
            await mesh.check_host(request, http, self._router)
        if not work.may_send():
            return UNSENT
        response = await self._transport.handle_async_request(request)
        repeated = run.attempt > 1 or response.extensions["resent"]
        return judge(_answer(spec, http, request, response), repeated, spec.retry.on_status, time.time())

    async def _read_secrets(self, namespace: str, http: Http) -> Secrets:
        secrets = {}
        for ref in secret_keys(http):
            try:
                secrets[ref.name] = await self._secrets.get((namespace, ref.name))
                if ref.key not in secrets[ref.name]:
                    secrets[ref.name] = await self._secrets.get((namespace, ref.name), max_age=1)
            except NoSuchSecret:
                raise deferred("SecretMissing", f"Secret {ref.name} does not exist in {namespace}") from None
            except ApiError as error:
                raise deferred("ApiUnavailable", f"Cannot read Secret {ref.name}: {error}") from None
        return secrets


def _spec_and_http(job: Job) -> tuple[Spec, Http]:
    assert job.spec is not None and job.spec.http is not None
    return job.spec, job.spec.http


def _request(job: Job, run: Run, secrets: Secrets) -> httpx.Request:
    spec, http = _spec_and_http(job)
    request = build(job, http, run, secrets, time.time())
    url = request.url
    private = {b"authorization", b"cookie", *(h.name.lower().encode() for h in http.headers if h.value_from)}
    credentials = tuple(value for name, value in request.headers.raw if name.lower() in private)
    authorities, identity = _tls(http, secrets) if url.scheme == "https" else (None, b"")
    keep = KEPT + LOOKAHEAD if secrets and spec.keep_output else KEPT
    pool = PoolKey(authorities, identity, credentials)
    request.extensions = {
        "target": Target(job.namespace, url.scheme, url.raw_host.decode(), _port(url), bool(http.url_from)),
        "delivery": Delivery(pool, seconds(http.timeout), keep, may_resend=spec.retry.max_attempts > 1),
        "confidential": bool(secrets),
    }
    return request


def _answer(spec: Spec, http: Http, request: httpx.Request, response: httpx.Response) -> Answer:
    """A receiver may echo what it was sent, so what comes from Secrets is kept out."""
    status, cut_short = response.status_code, response.extensions["cut_short"]
    if status < 300 and not cut_short:
        return Answer(status)
    body, headers = b"".join(response.iter_raw()), response.headers
    location = None if http.url_from else headers.get("Location")
    if request.extensions["confidential"]:
        sent = [*request.extensions["delivery"].pool.credentials]
        sent += [value for name, value in request.headers.raw if name == b"webhook-signature"]
        if http.url_from:
            url = request.url
            sent += [str(url).encode(), url.path.encode().strip(b"/"), *map(str.encode, url.params.values())]
        body = redact(body, sent) if spec.keep_output else b""
        location = location and redact(location.encode(), sent).decode(errors="replace")
    return Answer(status, body, cut_short, headers.get("Retry-After"), location)


def _tls(http: Http, secrets: Secrets) -> tuple[bytes | None, bytes]:
    """The authorities to trust, if not the system's, and the client's key with its chain."""
    if http.tls is None:
        return None, b""
    authority, client = http.tls.ca_secret_ref, http.tls.client_cert_secret_ref
    pair = [SecretKeyRef(client.name, key) for key in ("tls.key", "tls.crt")] if client else []
    identity = b"\n".join(secret_value(secrets, ref) for ref in pair)
    trusted = secret_value(secrets, authority) if authority else None
    if not _is_usable(trusted, identity):
        names = " or ".join(ref.name for ref in (authority, client) if ref)
        raise failed("SecretInvalid", f"Secret {names} does not hold usable PEM certificates and keys")
    return trusted, identity


@lru_cache(maxsize=512)
def _is_usable(authorities: bytes | None, identity: bytes) -> bool:
    try:
        if identity:
            tls.load_identity(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), identity)
    except ssl.SSLError:
        return False
    return authorities is None or bool(tls.certificates(authorities))


def _port(url: httpx.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _host_and_port(namespace: str, url: httpx.URL) -> str:
    host = url.raw_host.decode()
    return f"{host if '.' in host or ':' in host else f'{host}.{namespace}.svc'}:{_port(url)}"


def _destination(namespace: str, text: str) -> str:
    url = parse_url(text.strip())
    return _host_and_port(namespace, url) if url else f"{namespace}/unknown"


_cached_destination = lru_cache(maxsize=20_000)(_destination)
