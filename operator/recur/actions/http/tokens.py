"""Bearer tokens: one for each set of credentials, renewed before it expires. They are kept in memory only."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import httpx

from recur import log
from recur.actions.base import Ended
from recur.model import Result

_RENEW_AT, _USE_UNTIL = 0.8, 0.95  # shares of a token's lifetime
_LONGEST_USE = 3600  # seconds
_BETWEEN_REQUESTS = 1  # seconds after a request that failed, or that replaced a refused token
# An attempt holds its room in flight while it waits, so it waits less for a server that has just failed.
_PATIENCE, _PATIENCE_AFTER_FAILURE = 5, 1
_FAILURE_KEPT = 120  # seconds; longer than the wait between two tries of a deferred run
_MOST_PER_NAMESPACE = 2000
_SLOW = Result("Deferred", "TokenUnavailable", "The token server has not answered yet; check that it is up")


class Credentials(Protocol):
    """What a token is got with. Equal credentials share a token."""

    @property
    def namespace(self) -> str: ...


class Token(NamedTuple):
    value: str
    lifetime: float  # in seconds


@dataclass(slots=True)
class _Entry:
    """One set of credentials' token, or its last failure, and the request that is under way."""

    token: str = ""
    failure: Result | None = None
    renew_at: float = float("-inf")
    use_until: float = float("-inf")
    wait_until: float = float("-inf")  # for the request
    replaced_at: float = float("-inf")
    request: asyncio.Task[None] | None = None
    removal: asyncio.TimerHandle | None = None

    def cancel(self) -> None:
        for pending in (self.request, self.removal):
            if pending:
                pending.cancel()


class Tokens[C: Credentials]:
    """Callers with equal credentials share one call of `fetch`, which raises Ended if it fails."""

    def __init__(self, fetch: Callable[[C], Awaitable[Token]], monotonic: Callable[[], float]) -> None:
        self._fetch, self._monotonic = fetch, monotonic
        self._entries: dict[str, OrderedDict[C, _Entry]] = {}  # by namespace, the last used last

    def close(self) -> None:
        for entries in self._entries.values():
            for entry in entries.values():
                entry.cancel()

    def warm(self, credentials: C) -> _Entry:
        """Sends for a token if there is none, or if it is due for renewal."""
        entry, now = self._entry(credentials), self._monotonic()
        if entry.request is None and now >= entry.renew_at:
            entry.wait_until = now + (_PATIENCE_AFTER_FAILURE if entry.failure else _PATIENCE)
            entry.request = asyncio.create_task(self._renew(credentials, entry))
        return entry

    async def get(self, credentials: C) -> str:
        """A token that is still good is used while its renewal is under way or fails. Raises Ended."""
        return self.peek(credentials) or await self._next_token(self._entry(credentials))

    def peek(self, credentials: C) -> str | None:
        """The token if it is at hand. If not, it is sent for."""
        entry = self.warm(credentials)
        return entry.token if self._monotonic() < entry.use_until else None

    async def replace(self, credentials: C, refused: str) -> str | None:
        """A token in place of one that met a 401. None if that one had itself only just replaced another.

        Until the new one has come, other callers keep the old, which their receivers may well accept.
        """
        entry, now = self._entry(credentials), self._monotonic()
        if entry.token != refused:
            return await self.get(credentials)
        if not (entry.request or entry.failure):
            if now - entry.replaced_at < _BETWEEN_REQUESTS:
                return None
            entry.replaced_at = entry.renew_at = now
        return await self._next_token(self.warm(credentials))

    async def _next_token(self, entry: _Entry) -> str:
        if entry.request and (patience := entry.wait_until - self._monotonic()) > 0:
            await asyncio.wait([entry.request], timeout=patience)
        if entry.failure or entry.request:
            raise Ended(entry.failure or _SLOW)
        return entry.token

    def _entry(self, credentials: C) -> _Entry:
        entries = self._entries.get(credentials.namespace)
        if entries is None:
            entries = self._entries[credentials.namespace] = OrderedDict()
        if entry := entries.get(credentials):
            entries.move_to_end(credentials)
            return entry
        if len(entries) == _MOST_PER_NAMESPACE:
            entries.popitem(last=False)[1].cancel()
        return entries.setdefault(credentials, _Entry())

    async def _renew(self, credentials: C, entry: _Entry) -> None:
        began = self._monotonic()
        try:
            token = await self._fetch(credentials)
        except Ended as ended:
            entry.failure = ended.result
        except Exception as error:  # a fault of ours must not take other jobs with it
            log.crash("Getting a token failed inside the operator", error, namespace=credentials.namespace)
            entry.failure = Result("Failed", "InternalError", "The operator failed; see its log")
        else:
            lifetime = min(token.lifetime, _LONGEST_USE)
            entry.token, entry.failure = token.value, None
            entry.renew_at, entry.use_until = began + lifetime * _RENEW_AT, began + lifetime * _USE_UNTIL
        now, entry.request = self._monotonic(), None
        if entry.failure:
            entry.renew_at = now + _BETWEEN_REQUESTS
        entry.cancel()
        keep = max(entry.use_until - now, _FAILURE_KEPT)
        entry.removal = asyncio.get_running_loop().call_later(keep, self._remove, credentials, entry)

    def _remove(self, credentials: C, entry: _Entry) -> None:
        if entry.request is None:
            entries = self._entries[credentials.namespace]
            del entries[credentials]
            if not entries:
                del self._entries[credentials.namespace]


class BearerAuth[C: Credentials](httpx.Auth):
    """Adds a token to one run's requests. A 401 gets one fresh token and one more try."""

    def __init__(self, tokens: Tokens[C], credentials: C) -> None:
        self.tokens, self.credentials = tokens, credentials
        self.sent: list[str] = []
        self._was_refused = False

    async def async_auth_flow(self, request: httpx.Request) -> AsyncGenerator[httpx.Request, httpx.Response]:
        while True:
            self._add(request, await self.tokens.get(self.credentials))
            if not await self.may_try_again((yield request)):
                return

    def add_if_at_hand(self, request: httpx.Request) -> bool:
        if token := self.tokens.peek(self.credentials):
            self._add(request, token)
        return token is not None

    async def may_try_again(self, response: httpx.Response) -> bool:
        if response.status_code != 401 or self._was_refused:
            return False
        self._was_refused = True
        return await self.tokens.replace(self.credentials, self.sent[-1]) is not None

    def _add(self, request: httpx.Request, token: str) -> None:
        self.sent.append(token)
        request.headers["Authorization"] = f"Bearer {token}"
