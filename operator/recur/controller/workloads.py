"""Keeps the caches of Recur's Jobs and their pods filled, without making any run late."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import aiohttp

from recur import api
from recur.controller.streams import Kind, Stream, Streams
from recur.kube.client import Kube, Object
from recur.kube.jobs import JobCache
from recur.kube.pods import UNFINISHED, PodCache

_JOBS = Kind("batch/v1", "jobs", api.SERIES_LABEL)
_PODS = Kind("v1", "pods", api.SERIES_LABEL, UNFINISHED)
_LONGEST_HOLD = 5.0  # seconds, in all, of one watch request's 30
_AFTER_BURST = 0.5  # seconds for a burst's last creates to be answered
_CHUNK = 16 * 1024  # bytes; a few events


class Workloads(Streams):
    """The watches on Jobs and pods. While one is not open, its cache asks the API server instead."""

    def __init__(
        self,
        kube: Kube,
        jobs: JobCache,
        pods: PodCache,
        namespaces: Sequence[str],
        burst_in_progress: Callable[[], bool],
    ) -> None:
        super().__init__(kube, [_JOBS, _PODS], namespaces)
        self.jobs, self.pods, self._burst_in_progress = jobs, pods, burst_in_progress

    async def observe(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        response = await super().observe(request, send)
        if response.ok and "watch" in request.url.query:
            response.content = PacedEvents(response.content, self._burst_in_progress)  # type: ignore[assignment]
        return response

    async def _replace_all(self, stream: Stream, listing: AsyncIterator[Object]) -> None:
        await self._cache(stream).replace_all(stream.namespace, listing)

    def _set_current_from(self, stream: Stream, current_from: float) -> None:
        super()._set_current_from(stream, current_from)
        watched = self._cache(stream).watched
        if current_from < float("inf"):
            watched.add(stream.namespace)
        else:
            watched.discard(stream.namespace)

    def _cache(self, stream: Stream) -> JobCache | PodCache:
        return self.jobs if stream.kind is _JOBS else self.pods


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
