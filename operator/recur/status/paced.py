"""What the writers of each kind's status have in common."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from recur import log
from recur.kube.client import ApiError
from recur.scheduler.parts import Parts
from recur.status.pacer import ROUND, Pacer
from recur.tasks import Alarm, cancel


class PacedWriter:
    """Runs the writes that its pacer lets begin during one term, and has failed ones tried again."""

    def __init__(self, parts: Parts, term: int, alarm: Alarm) -> None:
        self._parts, self._view, self._clock, self._kube = parts, parts.view, parts.clock, parts.kube
        self._term, self._alarm = term, alarm
        self._pacer = Pacer(parts.settings.status_rate)
        self._tasks: dict[asyncio.Task[None], None] = {}

    async def run(self) -> None:
        pacer = self._pacer
        try:
            while True:
                now = self._clock.monotonic()
                rest = self._step(now, pacer.advance(now, self._parts.executor.burst_in_progress()))
                for key in pacer.take(now):
                    self._spawn(self._write(key))
                await self._alarm.sleep(min(rest, ROUND) if pacer.busy else rest)
        finally:
            await cancel(list(self._tasks))

    def _step(self, now: float, retried: list[str]) -> float:
        """Adds work to the pacer, and returns how long to sleep. `retried` has failed writes that are due."""
        raise NotImplementedError

    async def _update(self, key: str) -> None:
        raise NotImplementedError

    def _spawn(self, call: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(call)
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)

    async def _write(self, key: str) -> None:
        failed = False
        try:
            await self._update(key)
        except ApiError as error:
            if failed := error.status != 404:  # a webhook may refuse it with any status
                log.warn_throttled("Cannot write a status", "status", error=str(error))
        except Exception as error:  # a fault of ours must not take other objects with it
            log.crash("Writing a status failed inside the operator", error, uid=key)
        self._pacer.finish(key, failed, self._clock.monotonic())
        self._alarm.ring()
