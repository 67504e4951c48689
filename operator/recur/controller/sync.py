"""Fills the view from listings of Recur's own kinds, and tells whether it is current."""

import time
from collections.abc import AsyncIterator, Callable, Collection

import aiohttp

from recur import api
from recur.controller.intake import Intake
from recur.controller.paced_events import PacedEvents
from recur.controller.streams import Kind, Stream, Streams
from recur.controller.view import Body, View
from recur.kube.client import Kube, Object
from recur.settings import Settings
from recur.tasks import Yielder


def own_kinds(settings: Settings) -> list[Kind]:
    """A queue is selected as jobs are, because two installs would each let its limits be used up."""
    selected = api.PLURAL, api.QUEUE_PLURAL
    return [
        Kind(api.API_VERSION, plural, settings.label_selector if plural in selected else "")
        for plural in api.PLURALS.values()
    ]


class Sync(Streams):
    """The watches on Recur's own kinds. Nothing may fire unless all of them are current."""

    def __init__(self, kube: Kube, view: View, intake: Intake, settings: Settings) -> None:
        super().__init__(kube, own_kinds(settings), settings.namespaces)
        self.view, self._intake, self._yielder = view, intake, Yielder()
        self._current_from = float("inf")
        self._last_current_at = float("-inf")

    @property
    def current(self) -> bool:
        return time.monotonic() >= self._current_from

    def current_within(self, seconds: float) -> bool:
        return self.current or time.monotonic() - self._last_current_at < seconds

    async def observe(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        response = await super().observe(request, send)
        if response.ok and "watch" in request.url.query and request.url.name == api.REQUEST_PLURAL:
            response.content = PacedEvents(response.content, lambda: False)  # type: ignore[assignment]
        return response

    async def _replace_all(self, stream: Stream, listing: AsyncIterator[Object]) -> None:
        if stream.kind.plural == api.PLURAL:
            await self._replace_jobs(stream, listing)
            await self._recheck(stream)
        elif stream.kind.plural == api.CALENDAR_PLURAL:
            self._intake.discard("calendar", stream.namespace)
            await self._replace_named(stream, listing, self.view.calendars, self.view.put_calendar)
        elif stream.kind.plural == api.QUEUE_PLURAL:
            self._intake.discard("queue", stream.namespace)
            await self._replace_named(stream, listing, self.view.queues, self.view.put_queue)
        else:
            await self._replace_requests(stream, listing)

    async def _replace_jobs(self, stream: Stream, listing: AsyncIterator[Object]) -> None:
        view, listed = self.view, set()
        self._intake.discard("job", stream.namespace)
        async for item in listing:
            listed.add(item["metadata"]["uid"])
            view.put_job(item, listed=True)
            await self._yield_now_and_then(stream)
        for uid in (view.jobs.keys() | view.ignored.keys()) - listed:
            if stream.namespace in ("", (view.jobs.get(uid) or view.ignored[uid]).namespace):
                view.remove_job(uid)

    async def _replace_named(
        self,
        stream: Stream,
        listing: AsyncIterator[Object],
        held: Collection[tuple[str, str]],
        put: Callable[[str, str, Body | None], None],
    ) -> None:
        """For the kinds that jobs refer to by name."""

        async def take_in(key: tuple[str, str], body: Body | None) -> None:
            put(*key, body)
            await self._recheck(stream)  # at once, or the intake might take them and the view seem current
            await self._yield_now_and_then(stream)

        listed = set()
        async for item in listing:
            listed.add(key := (item["metadata"]["namespace"], item["metadata"]["name"]))
            await take_in(key, item)
        for key in set(held) - listed:
            if stream.namespace in ("", key[0]):
                await take_in(key, None)

    async def _replace_requests(self, stream: Stream, listing: AsyncIterator[Object]) -> None:
        listed = set()
        async for item in listing:
            self.view.put_request(item, listed=True)
            if item["metadata"]["uid"] in self.view.requests.by_uid:
                listed.add(item["metadata"]["uid"])
            await self._yield_now_and_then(stream)
        self.view.end_request_listing(stream.namespace, listed, int(stream.listed_version))

    async def _recheck(self, stream: Stream) -> None:
        for job in self.view.take_rechecks():
            self.view.recheck(job.uid)
            await self._yield_now_and_then(stream)

    async def _yield_now_and_then(self, stream: Stream) -> None:
        """Nothing fires during a listing, but the Lease and the heartbeat must go on."""
        await self._yielder.now_and_then()
        stream.active_at = time.monotonic()

    def _set_current_from(self, stream: Stream, current_from: float) -> None:
        if self.current:
            self._last_current_at = time.monotonic()
        super()._set_current_from(stream, current_from)
        self._current_from = max(each.current_from for each in self._streams.values())
