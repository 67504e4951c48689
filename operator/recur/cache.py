"""Answers that are slow to get and good for a while."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from functools import partial

_FAILURES_KEPT = 1  # seconds


class Cache[K: Hashable, V]:
    """Callers who ask for one key at the same time share one call of `fetch`."""

    def __init__(self, fetch: Callable[[K], Awaitable[V]], lifetime: float) -> None:
        self._fetch, self._lifetime = fetch, lifetime
        self._calls: dict[K, tuple[float, asyncio.Future[V]]] = {}

    async def get(self, key: K, max_age: float | None = None) -> V:
        call = self.warm(key, max_age)
        if not call.done():
            await asyncio.wait([call])  # unlike a bare await, cancelling this leaves the call running
        try:
            if error := call.exception():
                raise error.with_traceback(None)
            return call.result()
        finally:
            del call, error  # or the traceback would be a cycle, which holds all that the callers do

    def peek(self, key: K) -> V | None:
        """The answer if it is at hand. If not, it is sent for."""
        call = self.warm(key)
        return call.result() if call.done() and not call.exception() else None

    def warm(self, key: K, max_age: float | None = None) -> asyncio.Future[V]:
        now = time.monotonic()
        if found := self._calls.get(key):
            started, call = found
            if not call.done():
                return call
            if now - started < (_FAILURES_KEPT if call.exception() else max_age or self._lifetime):
                return call
        call = asyncio.ensure_future(self._fetch(key))
        call.add_done_callback(partial(self._keep, key, now))
        self._calls[key] = now, call
        return call

    def _keep(self, key: K, started: float, call: asyncio.Future[V]) -> None:
        if not call.cancelled():
            call.exception()  # nobody need ask for it
            call.get_loop().call_later(self._lifetime, self._forget, key, started)

    def _forget(self, key: K, started: float) -> None:
        if key in self._calls and self._calls[key][0] == started:
            del self._calls[key]
