"""Builds the request from a spec, a run and its Secrets. Pure."""

import base64
import binascii
import hmac
import re
from collections.abc import Mapping
from functools import lru_cache, partial
from urllib.parse import quote

import httpx
import msgspec

from recur.actions.base import deferred, failed
from recur.actions.variables import expand, expand_all, variables
from recur.api.actions import Http, SecretKeyRef
from recur.api.fields import CONTROL_PATTERN
from recur.job import Job
from recur.model import Run

Secrets = Mapping[str, Mapping[str, bytes]]
SHORT_URL = 512
_CONTROL = re.compile(CONTROL_PATTERN)
_in_url = partial(quote, safe="")


def secret_keys(http: Http) -> list[SecretKeyRef]:
    """Every Secret key that the request needs."""
    found = [header.value_from.secret_key_ref for header in http.headers if header.value_from]
    if http.url_from:
        found.append(http.url_from.secret_key_ref)
    if http.signing_secret_ref:
        found.append(http.signing_secret_ref)
    if http.tls and http.tls.ca_secret_ref:
        found.append(http.tls.ca_secret_ref)
    if http.tls and (client := http.tls.client_cert_secret_ref):
        found += [SecretKeyRef(client.name, "tls.crt"), SecretKeyRef(client.name, "tls.key")]
    return found


def secret_value(secrets: Secrets, ref: SecretKeyRef) -> bytes:
    if ref.key not in secrets[ref.name]:
        raise deferred("SecretMissing", f"Secret {ref.name} has no key {ref.key}")
    return secrets[ref.name][ref.key]


def secret_url(secrets: Secrets, ref: SecretKeyRef) -> httpx.URL:
    url = _parse(_line(secrets, ref))
    if url is None:
        raise failed(
            "SecretInvalid", f"Key {ref.key} of Secret {ref.name} does not hold an http or https URL"
        )
    return url


def parse_url(text: str) -> httpx.URL | None:
    """Only short URLs are cached, so that the cache has a bound in bytes."""
    return _parse_cached(text) if len(text) <= SHORT_URL else _parse(text)


def build(job: Job, http: Http, run: Run, secrets: Secrets, now: float) -> httpx.Request:
    values = variables(job, run)
    run_id = values["RECUR_RUN_ID"]
    if http.url_from:
        url = secret_url(secrets, http.url_from.secret_key_ref)
    else:
        text = (http.url or "").strip()
        parsed = _parse(expand(text, values, _in_url)) if "$(RECUR_" in text else parse_url(text)
        if parsed is None:
            raise failed(
                "InvalidURL", "spec.http.url is not an http or https URL once its variables are filled in"
            )
        url = parsed

    defaults = {"User-Agent": "recur", "Idempotency-Key": f'"{run_id}"'}
    body = b""
    if http.method.upper() == "HEAD":
        pass  # libcurl sends no body with it, so none may be announced
    elif http.json is not msgspec.UNSET:
        body, defaults["Content-Type"] = (
            msgspec.json.encode(expand_all(http.json, values)),
            "application/json",
        )
    elif http.body is not None:
        body, defaults["Content-Type"] = expand(http.body, values).encode(), "text/plain; charset=utf-8"
    if url.userinfo:
        defaults["Authorization"] = (
            "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        )
    fixed = {
        "Recur-Run-Id": run_id,
        "Recur-Job": f"{job.namespace}/{job.name}",
        "Recur-Scheduled-Time": values["RECUR_SCHEDULED_TIME"],
        "Recur-Attempt": str(run.attempt),
    }
    if http.signing_secret_ref:
        fixed |= _signature(secrets, http.signing_secret_ref, run_id, int(max(now, run.due)), body)

    headers = [
        (
            h.name,
            _line(secrets, h.value_from.secret_key_ref)
            if h.value_from
            else expand(h.value or "", values).strip(),
        )
        for h in http.headers
        if h.name.lower() not in fixed
    ]
    given = {name.lower() for name, _ in headers}
    headers += [(name, value) for name, value in defaults.items() if name.lower() not in given]
    headers += fixed.items()
    return httpx.Request(http.method.upper(), url, headers=httpx.Headers(headers, "utf-8"), content=body)


def _parse(text: str) -> httpx.URL | None:
    try:
        url = httpx.URL(text)
        port = 80 if url.port is None else url.port
        usable = url.scheme in ("http", "https") and url.raw_host and 0 < port < 65536
    except (httpx.InvalidURL, ValueError):
        return None
    return url if usable else None


_parse_cached = lru_cache(maxsize=20_000)(_parse)


def _line(secrets: Secrets, ref: SecretKeyRef) -> str:
    """A Secret's value as one line of text. Files and `echo` leave a line break at its end."""
    try:
        text = secret_value(secrets, ref).decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise failed("SecretInvalid", f"Key {ref.key} of Secret {ref.name} is not UTF-8 text") from None
    if _CONTROL.search(text):
        raise failed(
            "SecretInvalid",
            f"Key {ref.key} of Secret {ref.name} has a line break or control character inside",
        )
    return text


def _signature(secrets: Secrets, ref: SecretKeyRef, run_id: str, at: int, body: bytes) -> dict[str, str]:
    """Signs as Standard Webhooks specifies. During a rotation the Secret holds two keys, and each signs."""
    try:
        encoded = [key.removeprefix(b"whsec_").rstrip(b"=") for key in secret_value(secrets, ref).split()]
        keys = [base64.b64decode(key + b"=" * (-len(key) % 4), validate=True) for key in encoded]
    except binascii.Error:
        keys = []
    if not keys or not all(keys):
        problem = "is not a signing key: whsec_ and then base64, as from `openssl rand -base64 32`"
        raise failed("SecretInvalid", f"Key {ref.key} of Secret {ref.name} {problem}")
    signed = f"{run_id}.{at}.".encode() + body
    signatures = (f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in keys)
    return {"webhook-id": run_id, "webhook-timestamp": str(at), "webhook-signature": " ".join(signatures)}
