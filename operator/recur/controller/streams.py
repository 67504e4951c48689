"""Follows kopf's own requests to tell whether its watches are current, and does its listings for it.

kopf says neither when a listing ends nor what was deleted while it was not watching, and it is slow over
each object. So when it asks for a listing, one is done here, and kopf gets an empty one of the same
resource version, from which it goes on to watch.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import aiohttp
from yarl import URL

from recur.kube.client import ApiError, Kube, Object, path
from recur.tasks import read_ahead

NOTHING = {"fieldSelector": "metadata.name=-"}  # Within a namespace, it costs the server one lookup.
_COLLECTION = re.compile(r"(?:/namespaces/([^/]+))?/([a-z]+)$")
_CATCH_UP = 1.0  # seconds for a watch that is behind to bring what it missed, or to say that it cannot
_NEVER = float("inf")


class Kind(NamedTuple):
    """A kind of object to watch, with its label and field selectors."""

    api_version: str
    plural: str
    labels: str = ""
    fields: str = ""


@dataclass
class Stream:
    """The watch on one kind in one namespace, or in all if `namespace` is empty."""

    kind: Kind
    namespace: str
    active_at: float = field(default_factory=time.monotonic)
    current_from: float = _NEVER
    catch_up: float = _CATCH_UP
    listed_version: str = ""
    task: asyncio.Task[object] | None = None
    response: aiohttp.ClientResponse | None = None


class Streams:
    """The watches of one kopf operator. A subclass says what to do with a listing."""

    def __init__(self, kube: Kube, kinds: Sequence[Kind], namespaces: Sequence[str]) -> None:
        self.kube, self.kinds, self.namespaces = kube, kinds, namespaces
        self._streams = {
            (namespace, kind.plural): Stream(kind, namespace)
            for kind in kinds
            for namespace in namespaces or [""]
        }

    def silence(self) -> float:
        """How long the quietest stream has gone without asking the API server anything."""
        return time.monotonic() - min(stream.active_at for stream in self._streams.values())

    def watchers(self) -> list[asyncio.Task[object]]:
        """The tasks in which kopf runs the watches."""
        return [stream.task for stream in self._streams.values() if stream.task]

    def reset(self) -> None:
        """Is called when kopf starts or stops."""
        for stream in self._streams.values():
            stream.active_at = time.monotonic()
            self._set_current_from(stream, _NEVER)

    def reconnect(self) -> None:
        """Reopens every watch. After an outage, one that looks open may be dead or behind."""
        for stream in self._streams.values():
            self._set_current_from(stream, _NEVER)
            if stream.response:
                stream.response.close()

    async def observe(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """The middleware through which all of kopf's requests pass."""
        found = _COLLECTION.search(request.url.path)
        stream = self._streams.get((found[1] or "", found[2])) if found else None
        if stream is None:
            return await send(request)
        stream.active_at, stream.task = time.monotonic(), asyncio.current_task()
        if "watch" not in request.url.query:
            request.url = await self._list(stream)
            return await send(request)
        try:
            response = stream.response = await send(request)
        except BaseException:
            self._set_current_from(stream, _NEVER)
            raise
        caught_up = min(stream.current_from, time.monotonic() + stream.catch_up)
        self._set_current_from(stream, caught_up if response.ok else _NEVER)
        stream.catch_up = _CATCH_UP
        return response

    async def _list(self, stream: Stream) -> URL:
        """Does a listing, and returns the URL of an empty one with the same resource version."""
        self._set_current_from(stream, _NEVER)
        began = time.monotonic()
        try:
            await self._replace_all(stream, self._objects(stream))
        except ApiError as error:
            raise aiohttp.ClientConnectionError(str(error)) from None  # kopf retries after this one.
        stream.catch_up = min(_CATCH_UP, time.monotonic() - began)
        version = {"resourceVersion": stream.listed_version, "resourceVersionMatch": "Exact"}
        collection = path(stream.kind.api_version, stream.kind.plural, stream.namespace or "default")
        return URL(self.kube.server + collection).with_query(NOTHING | version)

    async def _objects(self, stream: Stream) -> AsyncIterator[Object]:
        kind = stream.kind
        collection = path(kind.api_version, kind.plural, stream.namespace)
        async for page in read_ahead(self.kube.pages(collection, kind.labels, fields=kind.fields)):
            stream.active_at, stream.listed_version = time.monotonic(), page["metadata"]["resourceVersion"]
            for item in page["items"]:
                yield item

    async def _replace_all(self, stream: Stream, listing: AsyncIterator[Object]) -> None:
        """Takes in every listed object, and forgets the stream's objects that were not listed."""
        raise NotImplementedError

    def _set_current_from(self, stream: Stream, current_from: float) -> None:
        stream.current_from = current_from
