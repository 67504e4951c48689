"""Gets tokens by OAuth2's client credentials grant (RFC 6749, section 4.4)."""

import re
from typing import NamedTuple
from urllib.parse import quote_plus

import httpx

from recur.actions.base import Ended, deferred, failed
from recur.actions.http.client import Client, target_of
from recur.actions.http.connections import PoolKey
from recur.actions.http.request import basic_authorization, parse_url
from recur.actions.http.secrets import Secrets, secret_line, tls_material
from recur.actions.http.tokens import Token
from recur.actions.http.transport import Delivery, Reply
from recur.api.http import Http, OAuth2
from recur.semaphores import KeyedSemaphore

_TIMEOUT = 10  # seconds
_LONGEST_ANSWER = 64 * 1024
_UNKNOWN_LIFETIME = 300  # seconds
_TOKEN = re.compile(r"[!-~]{1,16384}")
_CHECK_CLIENT = "check the client's id and secret"
_CHECK_GRANT = "allow the client credentials grant for this client"
# No other text of an answer is shown, because a server may echo the secret.
_REMEDIES = {
    "invalid_client": _CHECK_CLIENT,
    "invalid_grant": _CHECK_CLIENT,
    "invalid_request": "check oauth2.params and oauth2.scopes",
    "invalid_scope": "check oauth2.scopes",
    "invalid_target": "check oauth2.params",
    "access_denied": "check the client's id, its secret and oauth2.params",
    "unauthorized_client": _CHECK_GRANT,
    "unsupported_grant_type": _CHECK_GRANT,
}


class ClientCredentials(NamedTuple):
    namespace: str
    token_url: str
    client_id: str
    secret: str
    fields: tuple[tuple[str, str], ...]
    authorities: bytes | None
    identity: bytes


def client_credentials(namespace: str, http: Http, client: OAuth2, secrets: Secrets) -> ClientCredentials:
    source = client.client_id_from
    client_id = secret_line(secrets, source.secret_key_ref) if source else (client.client_id or "").strip()
    fields = sorted(client.params.items())
    if client.scopes:
        fields.append(("scope", " ".join(sorted(map(str.strip, client.scopes)))))
    secret = secret_line(secrets, client.client_secret_ref)
    url = client.token_url.strip()
    return ClientCredentials(namespace, url, client_id, secret, tuple(fields), *tls_material(http, secrets))


class TokenEndpoints:
    """Asks authorization servers for tokens. One that is slow holds up only the requests to itself."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._of_server: KeyedSemaphore[tuple[str, str]] = KeyedSemaphore(16)
        self._of_namespace: KeyedSemaphore[str] = KeyedSemaphore(128)

    async def fetch(self, credentials: ClientCredentials) -> Token:
        """Servers differ on where the client's secret goes: the header is tried first, and then the form."""
        namespace = credentials.namespace
        async with self._of_server[namespace, credentials.token_url], self._of_namespace[namespace]:
            reply = await self._ask(credentials, in_header=True)
            if reply.status in (400, 401, 403):
                second = await self._ask(credentials, in_header=False)
                reply = reply if second.status != 200 and _error(second) == "invalid_client" else second
        return read_token(reply)

    async def _ask(self, credentials: ClientCredentials, in_header: bool) -> Reply:
        try:
            return await self._client.ask(_request(credentials, in_header))
        except Ended as ended:
            message = f"Cannot get a token from oauth2.tokenUrl. {ended.result.message}"
            if ended.result.outcome == "Failed" and not ended.result.transient:
                raise failed(ended.result.reason, message) from None
            raise deferred("TokenUnavailable", message) from None


def _request(credentials: ClientCredentials, in_header: bool) -> httpx.Request:
    url = parse_url(credentials.token_url)
    if url is None:
        raise failed("InvalidURL", "It is not an http or https URL")
    form = {"grant_type": "client_credentials", **dict(credentials.fields)}
    headers = {"User-Agent": "recur", "Accept": "application/json"}
    if in_header:
        headers["Authorization"] = basic_authorization(
            quote_plus(credentials.client_id), quote_plus(credentials.secret)
        )
    else:
        form |= {"client_id": credentials.client_id, "client_secret": credentials.secret}
    # The job's own authorities may be meant for its receiver alone, so the system's count too.
    pool = PoolKey(credentials.authorities, credentials.identity, and_system=True)
    delivery = Delivery(pool, _TIMEOUT, _LONGEST_ANSWER, may_resend=False, as_json=True)
    extensions = {"target": target_of(credentials.namespace, url), "delivery": delivery}
    return httpx.Request("POST", url, headers=headers, data=form, extensions=extensions)


def read_token(reply: Reply) -> Token:
    """Raises Ended unless the answer holds a bearer token."""
    status, fields = reply.status, _fields(reply)
    answered = f"The token server answered {status}"
    if error := _error(reply):
        raise deferred("TokenRefused", f"{answered} with {error}; {_REMEDIES[error]}")
    if status in (400, 401, 403):
        raise deferred("TokenRefused", f"{answered}; {_CHECK_CLIENT}, and oauth2.scopes")
    if status >= 500 or status in (408, 429) or reply.cut_short:
        raise deferred("TokenUnavailable", f"{answered} and gave no token; check that it is up")
    token, kind = fields.get("access_token"), fields.get("token_type") or "Bearer"
    if not (200 <= status < 300 and isinstance(token, str) and _TOKEN.fullmatch(token)):
        problem = (
            "with no usable access_token in a JSON body; check that oauth2.tokenUrl is its token endpoint"
        )
        raise deferred("TokenInvalid", f"{answered} {problem}")
    if not str(kind).lower().startswith("bearer"):
        raise deferred("TokenInvalid", f"{answered} with another token_type than Bearer, which Recur needs")
    return Token(token, _lifetime(fields.get("expires_in")))


def _fields(reply: Reply) -> dict[str, object]:
    return reply.document if isinstance(reply.document, dict) else {}


def _error(reply: Reply) -> str | None:
    error = _fields(reply).get("error")
    return error if isinstance(error, str) and error in _REMEDIES else None


def _lifetime(given: object) -> float:
    """`expires_in` is optional, and some servers write it as text."""
    found = re.fullmatch(r"[0-9]{1,12}(\.[0-9]*)?", str(given))
    return (found and float(found[0])) or _UNKNOWN_LIFETIME
