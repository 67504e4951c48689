"""Checks of `spec.http`. No message shows a URL or a header's value, which may hold credentials."""

import re
from urllib.parse import urlencode, urlsplit

import msgspec

from recur.api.base import Invalid, shown, suggestion
from recur.api.fields import (
    CONTROL_PATTERN,
    HEADER_NAME_PATTERN,
    MANAGED_HEADERS,
    MAX_BODY,
    MAX_TIMEOUT,
    METHODS,
)
from recur.api.http import Auth, Header, Http, OAuth2, SecretKeyRef
from recur.validation.values import check_duration, check_exactly_one, check_name, check_result_field

_FIELD = "spec.http"
_EXAMPLE = "as in https://example.com/run or http://reports:8080/run"
_VARIABLE = re.compile(r"\$\(RECUR_[A-Z0-9_]+\)")
_VARIABLE_PORT = re.compile(r"\w+://[^/?#@]*:[0-9]*\$\(RECUR_[^/?#@]*([/?#]|$)")
_PLAIN_URL = re.compile(
    r"https?://[a-z0-9][-a-z0-9]{0,62}(\.[-a-z0-9]{1,63})*(:([1-9]|[1-5][0-9])[0-9]{0,3})?(/[!-~]*)?"
)
_UNENCODED_PASSWORD = re.compile(r"\w+://[^/?#:@\[]*:(?![0-9]*[/?#])[^/?#@]*[/?#][^@]*@")
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-f.]*:[0-9a-f:.]+")
_HEADER_NAME = re.compile(HEADER_NAME_PATTERN)
_CONTROL = re.compile(CONTROL_PATTERN)
_SECRET_KEY = re.compile(r"[-._a-zA-Z0-9]+")
_GRANT_FIELDS = {"client_id": "clientId", "client_secret": "clientSecretRef", "scope": "scopes"}


def _url_problem(url: str) -> str | None:
    if _PLAIN_URL.fullmatch(url):
        return None
    if _VARIABLE_PORT.match(url.strip()):
        return "cannot have a variable in its port; write the number"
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
    if http.body is None and http.json is msgspec.UNSET and http.form is None:
        return
    present = {
        "body": http.body is not None,
        "json": http.json is not msgspec.UNSET,
        "form": http.form is not None,
    }
    given = [name for name, is_set in present.items() if is_set]
    if len(given) > 1:
        raise Invalid(_FIELD, f"set at most one of body, json and form; {' and '.join(given)} are set")
    _check_size(f"{_FIELD}.{given[0]}", http.body, http.form, http.json)


def _check_size(field: str, text: str | None, form: dict[str, str] | None, json: object = None) -> None:
    try:
        text = text if form is None else urlencode(form)
        size = len(msgspec.json.encode(json) if text is None else text.encode())
    except TypeError, ValueError, RecursionError:
        raise Invalid(field, "cannot be sent: it must be valid Unicode, and plain JSON values") from None
    if size > MAX_BODY:
        raise Invalid(field, f"has {size} bytes; the limit is {MAX_BODY} (64 KiB)")


def _auth(http: Http, auth: Auth) -> None:
    field, account = f"{_FIELD}.auth", auth.service_account_token
    check_exactly_one(field, ("basic", "oauth2", "serviceAccountToken"), auth.basic, auth.oauth2, account)
    if any(header.name.lower() == "authorization" for header in http.headers):
        raise Invalid(field, "sets the Authorization header, and so does headers; remove one of them")
    if "@" in urlsplit((http.url or "").strip()).netloc:
        raise Invalid(field, "sets the Authorization header, and so does the URL's user; remove one of them")
    if auth.basic:
        check_name(f"{field}.basic.secretRef.name", auth.basic.secret_ref.name)
    if auth.oauth2:
        _oauth2(f"{field}.oauth2", auth.oauth2)
    if account:
        check_name(f"{field}.serviceAccountToken.serviceAccountName", account.service_account_name)
        _one_line(f"{field}.serviceAccountToken.audience", account.audience)


def _oauth2(field: str, client: OAuth2) -> None:
    if problem := _url_problem(client.token_url):
        raise Invalid(f"{field}.tokenUrl", problem)
    if _VARIABLE.search(client.token_url) or "@" in urlsplit(client.token_url.strip()).netloc:
        raise Invalid(f"{field}.tokenUrl", f"can have neither variables nor a user; write it {_EXAMPLE}")
    check_exactly_one(field, ("clientId", "clientIdFrom"), client.client_id, client.client_id_from)
    if client.client_id is not None:
        _one_line(f"{field}.clientId", client.client_id)
    if client.client_id_from:
        _secret_key(f"{field}.clientIdFrom.secretKeyRef", client.client_id_from.secret_key_ref)
    _secret_key(f"{field}.clientSecretRef", client.client_secret_ref)
    for index, scope in enumerate(client.scopes):
        _one_line(f"{field}.scopes[{index}]", scope)
    for name in client.params.keys() & _GRANT_FIELDS.keys():
        raise Invalid(f"{field}.params", f"cannot have {name}; set {_GRANT_FIELDS[name]} instead")
    _check_size(f"{field}.params", None, client.params)


def _one_line(field: str, text: str) -> None:
    if not (text.strip() and text.strip().isprintable()):
        raise Invalid(field, "must be one line of text")


def _answers(http: Http) -> None:
    if expect := http.expect:
        check_result_field(f"{_FIELD}.expect", expect.path, expect.succeeded, ())
        if not (expect.status or expect.path):
            raise Invalid(f"{_FIELD}.expect", "set status, or path and succeeded, or all three")
        if expect.path and http.method.upper() == "HEAD" and not http.poll:
            raise Invalid(f"{_FIELD}.expect.path", "needs a body, and the answer to HEAD has none")
    if poll := http.poll:
        if expect and 202 in expect.status:
            raise Invalid(
                f"{_FIELD}.expect.status", "is for the last answer, and with poll a 202 is not the last"
            )
        check_result_field(f"{_FIELD}.poll", poll.path, poll.succeeded, poll.failed)
        check_duration(f"{_FIELD}.poll.interval", poll.interval)
        check_duration(f"{_FIELD}.poll.timeout", poll.timeout)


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
    if http.auth is not None:
        _auth(http, http.auth)
    _answers(http)
    check_duration("spec.http.timeout", http.timeout, most=MAX_TIMEOUT)
    _secret_key("spec.http.signingSecretRef", http.signing_secret_ref)
    if http.tls is not None:
        check_name(f"{_FIELD}.tls.serverName", http.tls.server_name)
        if http.tls.server_name and (http.url or "").strip().lower().startswith("http://"):
            raise Invalid(f"{_FIELD}.tls.serverName", "is for an https URL, and this one is http")
        _secret_key(f"{_FIELD}.tls.caSecretRef", http.tls.ca_secret_ref)
        if http.tls.client_cert_secret_ref is not None:
            check_name(f"{_FIELD}.tls.clientCertSecretRef.name", http.tls.client_cert_secret_ref.name)
