"""Fills the view from listings of RecurringJobs and Calendars, and tells whether it is current."""

import time
from collections.abc import AsyncIterator

from recur import api
from recur.controller.intake import Intake
from recur.controller.streams import Kind, Stream, Streams
from recur.controller.view import Body, View
from recur.kube.client import Kube, Object
from recur.settings import Settings
from recur.tasks import Yielder


class Sync(Streams):
    """The watches on RecurringJobs and Calendars. Nothing may fire unless all of them are current."""

    def __init__(self, kube: Kube, view: View, intake: Intake, settings: Settings) -> None:
        jobs = Kind(api.API_VERSION, api.PLURAL, settings.label_selector)
        super().__init__(kube, [jobs, Kind(api.API_VERSION, api.CALENDAR_PLURAL)], settings.namespaces)
        self._view, self._intake, self._yielder = view, intake, Yielder()
        self._current_from = float("inf")
        self._last_current_at = float("-inf")

    @property
    def current(self) -> bool:
        return time.monotonic() >= self._current_from

    def current_within(self, seconds: float) -> bool:
        return self.current or time.monotonic() - self._last_current_at < seconds

    async def _replace_all(self, stream: Stream, listing: AsyncIterator[Object]) -> None:
        if stream.kind.plural == api.PLURAL:
            await self._replace_jobs(stream, listing)
            await self._recheck(stream)
        else:
            await self._replace_calendars(stream, listing)

    async def _replace_jobs(self, stream: Stream, listing: AsyncIterator[Object]) -> None:
        view, listed = self._view, set()
        self._intake.discard("job", stream.namespace)
        async for item in listing:
            listed.add(item["metadata"]["uid"])
            view.put_job(item, listed=True)
            await self._yield_now_and_then(stream)
        for uid in (view.jobs.keys() | view.ignored.keys()) - listed:
            if stream.namespace in ("", (view.jobs.get(uid) or view.ignored[uid]).namespace):
                view.remove_job(uid)

    async def _replace_calendars(self, stream: Stream, listing: AsyncIterator[Object]) -> None:
        listed = set()
        self._intake.discard("calendar", stream.namespace)
        async for item in listing:
            key = item["metadata"]["namespace"], item["metadata"]["name"]
            listed.add(key)
            await self._put_calendar(stream, *key, item)
        for key in self._view.calendars.keys() - listed:
            if stream.namespace in ("", key[0]):
                await self._put_calendar(stream, *key, None)

    async def _put_calendar(self, stream: Stream, namespace: str, name: str, body: Body | None) -> None:
        self._view.put_calendar(namespace, name, body)
        await self._recheck(stream)  # at once, or the intake might take them and the view seem current
        await self._yield_now_and_then(stream)

    async def _recheck(self, stream: Stream) -> None:
        for job in self._view.take_rechecks():
            self._view.recheck(job.uid)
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
