"""The way from one process to one server, with the faults that can strike on it."""

import asyncio
import contextvars
from dataclasses import dataclass

from recur.kube.client import ApiError


@dataclass
class Server:
    """How a server is doing, for all of its clients."""

    down: bool = False
    refused: float = 0  # the share of calls that fail and do nothing
    unanswered: float = 0  # the share that fail and take effect anyway, some of them later


class Link:
    """`crash` is called with the name of each crash point that the process passes."""

    def __init__(self, server, process, pick, crash, timeout):
        self.server, self._process, self._pick, self._crash = server, process, pick, crash
        self._timeout = timeout
        self.cut = False

    @property
    def open(self):
        return not (self.cut or self.server.down)

    def passed(self, point):
        self._crash(point)
        self.check_alive()

    def check_alive(self):
        if not self._process.alive:
            raise asyncio.CancelledError

    async def call(self, operation):
        """The operation runs on the server's side, so it happens even if the caller dies or freezes."""
        self.check_alive()
        loop, chance = asyncio.get_running_loop(), self._pick.random()
        delay = 0.001 + self._pick.expovariate(400)
        if not self.open or chance < self.server.refused:
            await asyncio.sleep(self._timeout if self.cut else 0.05)
            raise ConnectionError("no answer")
        answer = loop.create_future()
        unanswered = chance > 1 - self.server.unanswered
        loop.call_later(
            delay * (100 if unanswered else 1), _serve, operation, answer, context=contextvars.Context()
        )
        if unanswered:
            answer.cancel()
            await asyncio.sleep(0.25)
            raise ConnectionError("the connection was lost")
        return await answer


def _serve(operation, answer):
    try:
        result = operation()
    except ApiError as error:
        if not answer.done():
            answer.set_exception(error)
            answer.exception()  # a caller that has died never asks for it
    else:
        if not answer.done():
            answer.set_result(result)


class Kube:
    """What the scheduler uses of `recur.kube.client.Kube`."""

    def __init__(self, api_server, link, now):
        self._api_server, self._link, self.clock = api_server, link, now

    async def request(self, method, path, body=None, *, params=None, content_type=None, **_):
        try:
            return await self._link.call(
                lambda: self._api_server.request(method, path, body, params, content_type)
            )
        except ConnectionError as error:
            raise ApiError(0, str(error)) from None
