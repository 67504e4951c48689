"""Keeps the caches of Recur's Jobs and their pods filled, without making any run late."""

from collections.abc import AsyncIterator, Callable, Sequence

import aiohttp

from recur import api
from recur.controller.paced_events import PacedEvents
from recur.controller.streams import Kind, Stream, Streams
from recur.kube.client import Kube, Object
from recur.kube.jobs import JobCache
from recur.kube.pods import UNFINISHED, PodCache

_JOBS = Kind("batch/v1", "jobs", api.SERIES_LABEL)
_PODS = Kind("v1", "pods", api.SERIES_LABEL, UNFINISHED)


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
