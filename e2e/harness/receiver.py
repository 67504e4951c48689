"""An HTTP server that notes what it is sent, on a thread of its own."""

import asyncio
import threading
import time
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from e2e.harness.process import eventually, free_port


@dataclass
class Arrival:
    at: float
    method: str
    path: str  # as sent, with its query
    headers: dict
    body: bytes
    peer: tuple
    ended: float | None = None

    @property
    def job(self):
        return self.headers["Recur-Job"].partition("/")[2]

    @property
    def run_id(self):
        return self.headers["Recur-Run-Id"]

    @property
    def scheduled(self):
        return self.headers["Recur-Scheduled-Time"]


ARRIVAL = web.RequestKey("arrival", Arrival)  # for a handler whose work ends after its answer


class Receiver:
    """Answers 200, unless `answers` has something else for the path: a status, or an aiohttp handler."""

    def __init__(self, host="127.0.0.1", tls=None, port=None):
        self.host, self.port, self._tls = host, port or free_port(), tls
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"
        self.arrivals = []
        self.answers = {}
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _start(self):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, self.port, ssl_context=self._tls, backlog=2048).start()

    async def _handle(self, request):
        at, peer = time.time(), request.transport.get_extra_info("peername")
        arrival = Arrival(at, request.method, request.raw_path, request.headers, await request.read(), peer)
        self.arrivals.append(arrival)
        request[ARRIVAL] = arrival
        try:
            answer = self.answers.get(request.path, 200)
            return web.Response(status=answer) if isinstance(answer, int) else await answer(request)
        finally:
            arrival.ended = arrival.ended or time.time()

    def hold(self, path, status=200):
        """Makes requests to the path wait until the event that is returned is set."""
        released = threading.Event()

        async def held(_):
            while not released.is_set():
                await asyncio.sleep(0.05)
            return web.Response(status=status)

        self.answers[path] = held
        return released

    def of(self, job):
        return [arrival for arrival in self.arrivals if arrival.job == job]

    def wait(self, job, count=1, timeout=40):
        """The job's arrivals, once there are that many."""
        eventually(lambda: len(self.of(job)) >= count, timeout, interval=0.02)
        return self.of(job)


def answer(status=200, json=None, **response):
    """A handler that always gives the same answer."""

    async def handle(_):
        make = web.Response if json is None else partial(web.json_response, json)
        return make(status=status, **response)

    return handle


def in_turn(*handlers):
    """A handler that passes each request to the next of these, and stays with the last."""
    waiting = list(handlers)
    return lambda request: (waiting.pop(0) if waiting[1:] else waiting[0])(request)
