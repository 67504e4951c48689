"""Where an answer points: the next request of a redirect, and the location that a run polls. Pure."""

import re
from collections.abc import Mapping
from hashlib import blake2b
from urllib.parse import quote, unquote

import httpx
from msgspec import UNSET
from msgspec.structs import replace

from recur.actions.http.request import parse_url
from recur.api.http import Http
from recur.model import Operation

REDIRECTS = (301, 302, 303, 307, 308)
_LONGEST_LOCATION = 8192
_SHORTEST_SECRET = 4  # characters; a shorter value would be found in any path
# Any other header of a spec may be a credential, such as an API key.
_HARMLESS = re.compile(r"accept(-.*)?|content-(type|language)|user-agent|idempotency-key", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{([^}]*)\}")


def resolve(base: httpx.URL, location: str | None) -> httpx.URL | None:
    """None unless it leads to an http or https URL. Within one origin, the base's user carries over."""
    if not location or len(location) > _LONGEST_LOCATION:
        return None
    try:
        url = parse_url(str(base.join(location)))
    except httpx.InvalidURL, ValueError:
        return None
    if url is None or b"%" in url.raw_host:  # httpx escapes what no host name can have.
        return None
    if base.userinfo and origin(url) == origin(base):
        return url.copy_with(userinfo=base.userinfo)
    return url


def origin(url: httpx.URL) -> str:
    return blake2b(url.raw_scheme + b"://" + url.netloc, digest_size=8).hexdigest()


def as_get(http: Http) -> Http:
    """The same credentials, for a request that only reads."""
    headers = tuple(h for h in http.headers if not h.name.lower().startswith(("content-", "idempotency-key")))
    return replace(http, method="GET", headers=headers, body=None, json=UNSET, form=None)


def leads_to_result(status: int, method: str) -> bool:
    """Unlike to a browser, a 301 does not: the work has not been done yet."""
    return status == 303 or (status == 302 and method == "POST")


def redirected(http: Http, status: int, same_origin: bool) -> Http:
    method = http.method.upper()
    if leads_to_result(status, method) and method != "HEAD":
        http = as_get(http)
    if same_origin:
        return http
    headers = tuple(h for h in http.headers if not h.value_from and _HARMLESS.fullmatch(h.name))
    tls = http.tls and replace(http.tls, client_cert_secret_ref=None, server_name=None)
    return replace(http, headers=headers, auth=None, signing_secret_ref=None, tls=tls)


def to_operation(url: httpx.URL, secret_values: Mapping[str, str], wait: float) -> Operation:
    """A receiver may echo a Secret in the location. The value's name is stored in its place."""
    location = url.raw_path.decode().replace("{", "%7B").replace("}", "%7D")
    decoded = unquote(location)
    found = {
        n: v
        for n, v in secret_values.items()
        if len(v) >= _SHORTEST_SECRET and (v in decoded or v in location)
    }
    if names := sorted(found, key=lambda name: -len(found[name])):

        def placeholder(match: re.Match[str]) -> str:
            name = names[(match.lastindex or 1) - 1]
            return f"{{{name}}}" if match[0] == found[name] else f"{{{name} encoded}}"

        location = re.sub(
            "|".join(f"({_escaped_or_not(found[name])})" for name in names), placeholder, location
        )
    return Operation(origin(url), location, wait)


def to_url(operation: Operation, first: httpx.URL, secret_values: Mapping[str, str]) -> httpx.URL | None:
    """`first` is the job's own URL, which alone gives the host. None if the spec no longer fits."""
    if origin(first) != operation.origin:
        return None
    values = _spellings(secret_values) if "{" in operation.location else {}
    try:
        location = _PLACEHOLDER.sub(lambda found: values[found[1]], operation.location)
        return first.copy_with(raw_path=location.encode())
    except KeyError, httpx.InvalidURL, ValueError:
        return None


def _escaped_or_not(value: str) -> str:
    """A pattern for the value, whichever of its signs a receiver has percent-encoded."""
    return "".join(
        sign if sign.isascii() and sign.isalnum() else f"(?:(?i:%{sign.encode().hex('%')})|{re.escape(sign)})"
        for sign in value
    )


def _spellings(values: Mapping[str, str]) -> dict[str, str]:
    return {**values, **{f"{name} encoded": quote(value, safe="") for name, value in values.items()}}
