"""How long-running asyncio tasks sleep, yield and end."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Coroutine
from typing import Any

_LONGEST_STRETCH = 0.02  # seconds


class Alarm:
    """Wakes one sleeper. A ring while it is awake ends its next sleep at once."""

    def __init__(self) -> None:
        self._event = asyncio.Event()
        self.ring = self._event.set

    async def sleep(self, at_most: float) -> None:
        if at_most <= 0 or self._event.is_set():
            await asyncio.sleep(0)
        else:
            timer = asyncio.get_running_loop().call_later(at_most, self.ring)
            try:
                await self._event.wait()
            finally:
                timer.cancel()
        self._event.clear()


class Yielder:
    """Lets other tasks, such as the Lease's, run now and then during a long computation."""

    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._monotonic = monotonic
        self._yielded_at = monotonic()

    async def now_and_then(self) -> None:
        if self._monotonic() - self._yielded_at > _LONGEST_STRETCH:
            await asyncio.sleep(0)
            self._yielded_at = self._monotonic()


class TurnLimit:
    """Tells work that may be left out when it has kept the event loop in one turn for long enough."""

    def __init__(self, seconds: float, monotonic: Callable[[], float]) -> None:
        self._seconds, self._monotonic = seconds, monotonic
        self._until: float | None = None

    def has_time(self) -> bool:
        if self._until is None:
            self._until = self._monotonic() + self._seconds
            asyncio.get_running_loop().call_soon(self._reset)
        return self._monotonic() < self._until

    def _reset(self) -> None:
        self._until = None


async def cancel(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Returns when they have ended. Once is not enough, because a library may swallow a cancellation."""
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=0.25)


async def run_together(*services: Coroutine[Any, Any, None]) -> None:
    """Runs them until one ends or this is cancelled, and returns or raises only when all have ended."""
    tasks = [asyncio.create_task(service) for service in services]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        while not all(task.done() for task in tasks):
            with contextlib.suppress(asyncio.CancelledError):  # the first is already on its way out
                await cancel(tasks)
    for task in done:
        task.result()


async def read_ahead[T](pages: AsyncIterator[T]) -> AsyncGenerator[T]:
    """Asks for the next page before it yields one, so that the server works while the caller does."""
    coming = asyncio.ensure_future(anext(pages, None))
    try:
        while (page := await coming) is not None:
            coming = asyncio.ensure_future(anext(pages, None))
            await asyncio.sleep(0.001)  # for the request to leave
            yield page
    finally:
        if not coming.cancel() and not coming.cancelled():
            coming.exception()  # nobody will ask for it
