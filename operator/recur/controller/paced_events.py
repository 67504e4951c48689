"""Keeps a busy watch from taking the event loop for long."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

import aiohttp

_LONGEST_HOLD = 5.0  # seconds, in all, of one watch request's 30
_AFTER_BURST = 0.5  # seconds for a burst's last creates to be answered
_CHUNK = 16 * 1024  # bytes; a few events


class PacedEvents:
    """The body of a watch response, handed to kopf a few events at a time and held back during a burst.

    Each new Job brings events, and kopf spends more time on one than the operator spends on the create.
    """

    def __init__(self, content: aiohttp.StreamReader, burst_in_progress: Callable[[], bool]) -> None:
        self._content, self._burst_in_progress = content, burst_in_progress

    def __getattr__(self, name: str) -> Any:
        return getattr(self._content, name)

    async def iter_chunked(self, _: int) -> AsyncIterator[bytes]:
        allowance = _LONGEST_HOLD
        async for chunk in self._content.iter_chunked(_CHUNK):
            if allowance > 0 and self._burst_in_progress():
                allowance -= await self._wait_out_burst(allowance)
            yield chunk
            await asyncio.sleep(0)

    async def _wait_out_burst(self, at_most: float) -> float:
        """Returns how long it has waited."""
        began = now = burst_seen_at = time.monotonic()
        while now - burst_seen_at < _AFTER_BURST and now - began < at_most:
            await asyncio.sleep(0.05)
            now = time.monotonic()
            if self._burst_in_progress():
                burst_seen_at = now
        return now - began
