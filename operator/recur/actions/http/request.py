"""Builds the request from a spec, a run and its Secrets. Pure."""

import base64
import binascii
import hmac
import html
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from urllib.parse import quote, urlencode

import httpx
import msgspec

from recur.actions.base import failed
from recur.actions.http.response import reads_body
from recur.actions.http.secrets import BASIC_KEYS, Secrets, keys_of, secret_line, secret_value
from recur.actions.variables import escaped_parameters, expand, expand_all, variables
from recur.api.http import Http, SecretKeyRef
from recur.job import Job
from recur.model import Run

SHORT_URL = 512
_MOST_KEYS = 8  # that sign one request
_in_url = partial(quote, safe="")


def secret_url(secrets: Secrets, ref: SecretKeyRef) -> httpx.URL:
    url = _parse(secret_line(secrets, ref))
    if url is None:
        raise failed(
            "SecretInvalid", f"Key {ref.key} of Secret {ref.name} does not hold an http or https URL"
        )
    return url


def parse_url(text: str) -> httpx.URL | None:
    """Only short URLs are cached, so that the cache has a bound in bytes."""
    return _parse_cached(text) if len(text) <= SHORT_URL else _parse(text)


def own_url(http: Http, values: Mapping[str, str], secrets: Secrets) -> httpx.URL:
    if http.url_from:
        return secret_url(secrets, http.url_from.secret_key_ref)
    text = (http.url or "").strip()
    url = _parse(expand(text, values, _in_url)) if "$(RECUR_" in text else parse_url(text)
    if url is None:
        raise failed(
            "InvalidURL", "spec.http.url is not an http or https URL once its variables are filled in"
        )
    return url


def basic_authorization(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def build(
    job: Job, http: Http, run: Run, secrets: Secrets, now: float, url: httpx.URL | None = None
) -> httpx.Request:
    """`url` is where a redirect or a poll leads. A token is not added here."""
    values = variables(job, run)
    run_id, method = values["RECUR_RUN_ID"], http.method.upper()
    defaults = {"User-Agent": "recur"}
    if url is None or method != "GET":  # With the key, a later GET might get the first answer replayed.
        defaults["Idempotency-Key"] = f'"{run_id}"'
    url = url or own_url(http, values, secrets)
    body, content_type = _body(http, values) if method != "HEAD" else (b"", None)  # libcurl would send none
    if content_type:
        defaults["Content-Type"] = content_type
    if http.auth and http.auth.basic:
        pair = keys_of(http.auth.basic.secret_ref, BASIC_KEYS)
        defaults["Authorization"] = basic_authorization(*(secret_line(secrets, ref) for ref in pair))
    elif url.userinfo:
        defaults["Authorization"] = basic_authorization(url.username, url.password)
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
            secret_line(secrets, h.value_from.secret_key_ref)
            if h.value_from
            else expand(h.value or "", values).strip(),
        )
        for h in http.headers
        # A body that Recur reads must come uncompressed.
        if h.name.lower() not in fixed and not (h.name.lower() == "accept-encoding" and reads_body(http))
    ]
    given = {name.lower() for name, _ in headers}
    headers += [(name, value) for name, value in defaults.items() if name.lower() not in given]
    headers += fixed.items()
    return httpx.Request(method, url, headers=httpx.Headers(headers, "utf-8"), content=body)


def _body(http: Http, values: Mapping[str, str]) -> tuple[bytes, str | None]:
    """The body and its content type."""
    if http.json is not msgspec.UNSET:
        return msgspec.json.encode(expand_all(http.json, values)), "application/json"
    if http.form is not None:
        return urlencode(expand_all(http.form, values)).encode(), "application/x-www-form-urlencoded"
    if http.body is not None:
        if "$(RECUR_PARAM_" in http.body:
            values = escaped_parameters(values, _escape_for(http))
        return expand(http.body, values).encode(), "text/plain; charset=utf-8"
    return b"", None


def _escape_for(http: Http) -> Callable[[str], str]:
    """What keeps a value text within a `body` of the type that the job's own header gives it."""
    declared = next((h.value or "" for h in http.headers if h.name.lower() == "content-type"), "")
    media_type = declared.partition(";")[0].strip().lower()
    if media_type.endswith("json"):
        return lambda value: msgspec.json.encode(value).decode()[1:-1]
    if media_type.endswith(("xml", "html")):
        return html.escape
    return _in_url if media_type.endswith("urlencoded") else str


def _parse(text: str) -> httpx.URL | None:
    try:
        url = httpx.URL(text)
        port = 80 if url.port is None else url.port
        # httpx checks a host only when it is read, and does so differently for each of its two spellings.
        usable = url.scheme in ("http", "https") and url.raw_host and url.host and 0 < port < 65536
    except httpx.InvalidURL, ValueError:
        return None
    return url if usable else None


_parse_cached = lru_cache(maxsize=20_000)(_parse)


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
    if len(keys) > _MOST_KEYS:
        problem = f"has {len(keys)} signing keys; the limit is {_MOST_KEYS}"
        raise failed("SecretInvalid", f"Key {ref.key} of Secret {ref.name} {problem}")
    signed = f"{run_id}.{at}.".encode() + body
    signatures = (f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in keys)
    return {"webhook-id": run_id, "webhook-timestamp": str(at), "webhook-signature": " ".join(signatures)}
