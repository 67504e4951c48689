"""Copies records from jobs' documents into history, and keeps history within its size."""

import asyncio
import itertools
import time
from collections.abc import Callable, Iterable

from recur import log
from recur.model import Record
from recur.store import database
from recur.store.runs import RunStore
from recur.vitals import Alarm

_BATCH = 250
_PATIENCE = 5  # seconds for which a burst may hold records back
_GATHER = 0.1


class History:
    def __init__(self, runs: RunStore, max_bytes: int, pressed: Callable[[], bool]) -> None:
        self._runs, self._max_bytes, self._pressed = runs, max_bytes, pressed
        self._new: dict[str, tuple[str, Record]] = {}
        self._found: dict[str, tuple[str, Record]] = {}  # in documents that others wrote: most are stored
        self._alarm = Alarm()

    def add(self, uid: str, records: Iterable[Record], found: bool = False) -> None:
        for record in records:
            (self._found if found else self._new)[record.id] = uid, record
            self._alarm.ring()

    def lacks(self, record: Record) -> bool:
        """While this holds, the record must stay in its job's document."""
        return record.id in self._new or record.id in self._found

    @property
    def flushed(self) -> bool:
        return not self._new

    async def run(self) -> None:
        while True:
            await self._alarm.sleep(60)
            await asyncio.sleep(_GATHER)
            patience = time.monotonic() + _PATIENCE
            while self._new or self._found:
                while self._pressed() and time.monotonic() < patience:
                    await asyncio.sleep(_GATHER)
                for queue in (self._new, self._found):  # in turns: in a busy fleet the first is never empty
                    if batch := dict(itertools.islice(queue.items(), _BATCH)):
                        await self._store(batch, check=queue is self._found)
                    for key, item in batch.items():
                        if queue.get(key) is item:
                            del queue[key]
                if len(self._new) + len(self._found) < _BATCH:
                    await asyncio.sleep(_GATHER if self._new else 0)
                    patience = time.monotonic() + _PATIENCE

    async def _store(self, batch: dict[str, tuple[str, Record]], check: bool) -> None:
        stored = (
            await self._runs.present([key for key, (_, r) in batch.items() if r.count is None])
            if check
            else ()
        )
        now = time.time()
        if missing := [
            item for key, item in batch.items() if key not in stored and self._runs.expires(item[1]) > now
        ]:
            await self._runs.add(missing)

    async def trim(self, leading: Callable[[], bool]) -> None:
        while True:
            await asyncio.sleep(10)
            try:
                while leading() and (dropped := await self._runs.trim(self._max_bytes)):
                    log.seldom("History is over RECUR_HISTORY_MAX_BYTES", "trim history", dropped=dropped)
            except database.Error as error:
                database.failed("trim history", error)
