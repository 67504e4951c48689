"""Checks of `spec.http`. No message shows a URL or a header's value, which may hold credentials."""

import re
from urllib.parse import urlsplit

import msgspec

from recur.api.actions import Header, Http, SecretKeyRef
from recur.api.base import Invalid, shown, suggestion
from recur.api.fields import (
    CONTROL_PATTERN,
    HEADER_NAME_PATTERN,
    MANAGED_HEADERS,
    MAX_BODY,
    MAX_TIMEOUT,
    METHODS,
)
from recur.validation.values import check_duration, check_exactly_one, check_name

_FIELD = "spec.http"
_EXAMPLE = "as in https://example.com/run or http://reports:8080/run"
_VARIABLE = re.compile(r"\$\(RECUR_[A-Z_]+\)")
_PLAIN_URL = re.compile(r"https?://[a-z0-9][-a-z0-9]{0,62}(\.[-a-z0-9]{1,63})*(:[1-9][0-9]{0,3})?(/[!-~]*)?")
_UNENCODED_PASSWORD = re.compile(r"\w+://[^/?#:@\[]*:(?![0-9]*[/?#])[^/?#@]*[/?#][^@]*@")
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-f.]*:[0-9a-f:.]+")
_HEADER_NAME = re.compile(HEADER_NAME_PATTERN)
_CONTROL = re.compile(CONTROL_PATTERN)
_SECRET_KEY = re.compile(r"[-._a-zA-Z0-9]+")


def _url_problem(url: str) -> str | None:
    if _PLAIN_URL.fullmatch(url):
        return None
    url = _VARIABLE.sub("x", url.strip())
    if _CONTROL.search(url) or "\t" in url:
        return "has a line break or another control character in it; write it on one line"
    if not url.lower().startswith(("http://", "https://")):
        return f"must start with http:// or https://, {_EXAMPLE}"
    if _UNENCODED_PASSWORD.match(url):
        return "has a password with / ? or # in it; percent-encode them as %2F, %3F and %23"
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = None
    if parts is None or not _HOST.fullmatch(parts.hostname or ""):
        return f"has no valid host; write one {_EXAMPLE}"
    try:
        valid_port = parts.port != 0
    except ValueError:
        valid_port = False
    return None if valid_port else f"has a port that is not a number in range (1-65535); write it {_EXAMPLE}"


def _secret_key(field: str, reference: SecretKeyRef | None) -> None:
    if reference is not None:
        check_name(f"{field}.name", reference.name)
        if not _SECRET_KEY.fullmatch(reference.key):
            raise Invalid(
                f"{field}.key", f"{shown(reference.key)} is not a key of letters, digits, -, _ and ."
            )


def _header(field: str, header: Header) -> None:
    if not _HEADER_NAME.fullmatch(header.name):
        problem = "is not a header name such as Content-Type; it may hold no space or colon"
        raise Invalid(f"{field}.name", f"{shown(header.name.partition(':')[0])} {problem}")
    if header.name.lower().startswith("recur-") or header.name.lower() in MANAGED_HEADERS:
        raise Invalid(f"{field}.name", f"{header.name} is set by Recur; remove it")
    check_exactly_one(field, ("value", "valueFrom"), header.value, header.value_from)
    if header.value is not None and _CONTROL.search(header.value.strip()):
        raise Invalid(f"{field}.value", "has a line break or another control character in it; use one line")
    if header.value_from is not None:
        _secret_key(f"{field}.valueFrom.secretKeyRef", header.value_from.secret_key_ref)


def _body(http: Http) -> None:
    if http.body is None and http.json is msgspec.UNSET:
        return
    if http.body is not None and http.json is not msgspec.UNSET:
        raise Invalid(_FIELD, "set at most one of body and json; both are set")
    field = f"{_FIELD}.{'json' if http.body is None else 'body'}"
    try:
        size = len(msgspec.json.encode(http.json) if http.body is None else http.body.encode())
    except (TypeError, ValueError, RecursionError):
        raise Invalid(field, "cannot be sent: it must be valid Unicode, and plain JSON values") from None
    if size > MAX_BODY:
        raise Invalid(field, f"has {size} bytes; the limit is {MAX_BODY} (64 KiB)")


def check_http(http: Http) -> None:
    check_exactly_one(_FIELD, ("url", "urlFrom"), http.url, http.url_from)
    if http.url is not None and (problem := _url_problem(http.url)):
        raise Invalid(f"{_FIELD}.url", problem)
    if http.url_from is not None:
        _secret_key(f"{_FIELD}.urlFrom.secretKeyRef", http.url_from.secret_key_ref)
    if not http.method.isascii() or http.method.upper() not in METHODS:
        problem = f"{shown(http.method)} is not one of {', '.join(METHODS)}"
        raise Invalid(f"{_FIELD}.method", problem + suggestion(http.method, METHODS))
    for index, header in enumerate(http.headers):
        _header(f"{_FIELD}.headers[{index}]", header)
    _body(http)
    check_duration("spec.http.timeout", http.timeout, most=MAX_TIMEOUT)
    _secret_key("spec.http.signingSecretRef", http.signing_secret_ref)
    if http.tls is not None:
        _secret_key(f"{_FIELD}.tls.caSecretRef", http.tls.ca_secret_ref)
        if http.tls.client_cert_secret_ref is not None:
            check_name(f"{_FIELD}.tls.clientCertSecretRef.name", http.tls.client_cert_secret_ref.name)
