"""Tells from kopf's own requests whether the view is current, and does its listings for it.

kopf says neither when a listing ends nor what was deleted while it was not watching, and it is slow over
each object. So when it asks for a listing, the view is filled from one here, and kopf gets an empty one of
the same version, from which it goes on to watch.
"""

import asyncio
import re
import time
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from recur import api
from recur.controller.intake import Intake
from recur.controller.view import Body, View
from recur.kube.client import ApiError, Kube, path
from recur.settings import Settings
from recur.tasks import Yielder

NOTHING = {"fieldSelector": "metadata.name=-"}  # within a namespace, it costs the server one lookup
_COLLECTION = re.compile(
    rf"/apis/{api.API_VERSION}(?:/namespaces/([^/]+))?/({api.PLURAL}|{api.CALENDAR_PLURAL})$"
)
_CATCH_UP = 1.0  # seconds for a watch that is behind to bring what it missed, or to say that it cannot


@dataclass
class _Stream:
    """One kind, in one namespace or in all."""

    plural: str
    namespace: str
    heard: float = field(default_factory=time.monotonic)
    current_from: float = float("inf")
    catch_up: float = _CATCH_UP
    task: asyncio.Task[object] | None = None
    response: aiohttp.ClientResponse | None = None


class Sync:
    def __init__(self, kube: Kube, view: View, intake: Intake, settings: Settings) -> None:
        self._intake, self._yielder = intake, Yielder()
        self._kube, self._view, self._selector = kube, view, settings.label_selector
        self._streams = {
            (namespace, plural): _Stream(plural, namespace)
            for plural in (api.PLURAL, api.CALENDAR_PLURAL)
            for namespace in settings.namespaces or [""]
        }
        self._current_from = float("inf")
        self._doubted_since = float("-inf")

    @property
    def current(self) -> bool:
        return time.monotonic() >= self._current_from

    def current_within(self, seconds: float) -> bool:
        return self.current or time.monotonic() - self._doubted_since < seconds

    def silence(self) -> float:
        """How long the quietest stream has gone without asking the API server anything."""
        return time.monotonic() - min(stream.heard for stream in self._streams.values())

    def watchers(self) -> list[asyncio.Task[object]]:
        return [stream.task for stream in self._streams.values() if stream.task]

    def reset(self) -> None:
        for stream in self._streams.values():
            stream.heard = time.monotonic()
            self._set(stream, float("inf"))

    def reconnect(self) -> None:
        """The API server was out of reach, so a watch that looks open may be dead or behind."""
        for stream in self._streams.values():
            self._set(stream, float("inf"))
            if stream.response:
                stream.response.close()

    async def observe(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        found = _COLLECTION.search(request.url.path)
        if found is None:
            return await send(request)
        stream = self._streams[found[1] or "", found[2]]
        stream.heard, stream.task = time.monotonic(), asyncio.current_task()
        if "watch" not in request.url.query:
            self._set(stream, float("inf"))
            version = {"resourceVersion": await self._list(stream), "resourceVersionMatch": "Exact"}
            nowhere = path(api.API_VERSION, stream.plural, stream.namespace or "default")
            request.url = URL(self._kube.server + nowhere).with_query(NOTHING | version)
            return await send(request)
        try:
            response = stream.response = await send(request)
        except BaseException:
            self._set(stream, float("inf"))
            raise
        caught_up = min(stream.current_from, time.monotonic() + stream.catch_up)
        self._set(stream, caught_up if response.ok else float("inf"))
        stream.catch_up = _CATCH_UP
        return response

    async def _list(self, stream: _Stream) -> str:
        view, began, of_jobs = self._view, time.monotonic(), stream.plural == api.PLURAL
        collection, listed = path(api.API_VERSION, stream.plural, stream.namespace), set()
        self._intake.discard("job" if of_jobs else "calendar", stream.namespace)
        try:
            async for page in self._kube.pages(collection, self._selector if of_jobs else ""):
                stream.heard = time.monotonic()
                for item in page["items"]:
                    metadata = item["metadata"]
                    if of_jobs:
                        listed.add(metadata["uid"])
                        view.put_job(item, listed=True)
                        await self._yield_now_and_then(stream)
                    else:
                        listed.add((metadata["namespace"], metadata["name"]))
                        await self._put_calendar(stream, metadata["namespace"], metadata["name"], item)
        except ApiError as error:
            raise aiohttp.ClientConnectionError(str(error)) from None  # which kopf tries again
        if of_jobs:
            for uid in view.jobs.keys() - listed:
                if stream.namespace in ("", view.jobs[uid].namespace):
                    view.remove_job(uid)
        else:
            for key in view.calendars.keys() - listed:
                if stream.namespace in ("", key[0]):
                    await self._put_calendar(stream, *key, None)
        stream.catch_up = min(_CATCH_UP, time.monotonic() - began)
        return str(page["metadata"]["resourceVersion"])

    async def _put_calendar(self, stream: _Stream, namespace: str, name: str, body: Body | None) -> None:
        for job in self._view.put_calendar(namespace, name, body):
            self._view.recheck(job.uid)
            await self._yield_now_and_then(stream)
        await self._yield_now_and_then(stream)

    async def _yield_now_and_then(self, stream: _Stream) -> None:
        """Nothing fires during a listing, but the Lease and the heartbeat must go on."""
        await self._yielder.now_and_then()
        stream.heard = time.monotonic()

    def _set(self, stream: _Stream, current_from: float) -> None:
        if self.current:
            self._doubted_since = time.monotonic()
        stream.current_from = current_from
        self._current_from = max(each.current_from for each in self._streams.values())
