"""A stand-in for kopf and the listing: it feeds one process's view from the stand-in API server."""

import asyncio
from collections import deque

from e2e.simulation.cluster import selects
from recur import api
from recur.tasks import Alarm


class Watch:
    """Like a real watch, it stalls unnoticed while its link is cut, and loses events in a restart."""

    def __init__(self, api_server, link, view, intake, selector, pick):
        self._api_server, self._link, self._view, self._intake = api_server, link, view, intake
        self._selector, self._pick = selector, pick
        self._events, self._alarm = deque(), Alarm()
        self.current, self._doubted_at = False, float("-inf")

    def current_within(self, seconds):
        return self.current or asyncio.get_running_loop().time() - self._doubted_at < seconds

    def reconnect(self):
        if self.current:
            self.current, self._doubted_at = False, asyncio.get_running_loop().time()
        self._alarm.ring()

    async def run(self):
        self._api_server.watchers.append(self._note)
        try:
            while True:
                if self._link.server.down:
                    self.reconnect()
                if not self._link.open:
                    await asyncio.sleep(0.2)
                elif not self.current:
                    await asyncio.sleep(self._pick.random())
                    self._list()
                elif self._events:
                    count = len(self._events)
                    await asyncio.sleep(self._pick.expovariate(100))
                    for _ in range(count):
                        self._deliver(*self._events.popleft())
                else:
                    await self._alarm.sleep(1)
        finally:
            self._api_server.watchers.remove(self._note)

    def _note(self, plural, old, new):
        if plural in api.PLURALS.values():
            self._events.append((plural, old, new))
            self._alarm.ring()

    def _deliver(self, plural, old, new):
        metadata = (new or old)["metadata"]
        if plural == api.CALENDAR_PLURAL:
            self._intake.calendar_changed(metadata["namespace"], metadata["name"], new)
        elif plural == api.REQUEST_PLURAL:
            self._view.put_request(new or old, deleted=new is None)
        elif plural == api.QUEUE_PLURAL:
            if selects(self._selector, new or old):
                self._intake.queue_changed(metadata["namespace"], metadata["name"], new)
        elif new and selects(self._selector, new):
            self._intake.job_changed(new)
        elif old and selects(self._selector, old):
            self._intake.job_deleted(old)

    def _list(self):
        if not self._link.open:
            return
        objects, view = self._api_server.objects, self._view
        for key, calendar in objects[api.CALENDAR_PLURAL].items():
            view.put_calendar(*key, calendar)
        queues = {key: q for key, q in objects[api.QUEUE_PLURAL].items() if selects(self._selector, q)}
        for key in view.queues | queues:
            view.put_queue(*key, queues.get(key))
        requests = {request["metadata"]["uid"]: request for request in objects[api.REQUEST_PLURAL].values()}
        for request in requests.values():
            view.put_request(request, listed=True)
        view.end_request_listing("", requests, self._api_server.version)
        for job in view.take_rechecks():
            view.recheck(job.uid)
        listed = {
            job["metadata"]["uid"]: job
            for job in objects[api.PLURAL].values()
            if selects(self._selector, job)
        }
        for job in listed.values():
            view.put_job(job, listed=True)
        for uid in [uid for uid in view.jobs if uid not in listed]:
            view.remove_job(uid)
        self._events.clear()
        self.current = True
