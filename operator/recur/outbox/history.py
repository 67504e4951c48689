"""Copies records from jobs' documents into history."""

import asyncio
import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterable

from recur import log, metrics
from recur.clock import Clock
from recur.model import Record
from recur.store.runs import RunStore
from recur.tasks import Alarm

_BATCH = 250
_FOUND_BATCH = 1000  # each new leader starts on these anew, so a short term must get far
_PATIENCE = 5  # seconds for which a burst may hold records back
_GATHER = 0.1
_MOST_WAITING = 200_000  # new records, about 100 MiB


class History:
    """The outbox's consumer that fills `runs`."""

    def __init__(self, runs: RunStore, burst_in_progress: Callable[[], bool], clock: Clock) -> None:
        self._runs, self._burst_in_progress, self._clock = runs, burst_in_progress, clock
        self._new: OrderedDict[str, tuple[str, Record]] = OrderedDict()
        self._found: dict[str, tuple[str, Record]] = {}  # in documents that others wrote: most are stored
        self._alarm = Alarm()

    def add(self, uid: str, records: Iterable[Record], maybe_again: bool) -> None:
        for record in records:
            (self._found if maybe_again else self._new)[record.id] = uid, record
            self._alarm.ring()
        while len(self._new) > _MOST_WAITING:  # firing goes on, although MongoDB takes no history
            metrics.HISTORY_EVICTED.labels(self._new.popitem(last=False)[0].partition("/")[0]).inc()
            log.warn_throttled("Records are being lost, because history cannot be written", "write history")

    def lacks(self, record: Record) -> bool:
        return record.id in self._new or record.id in self._found

    @property
    def flushed(self) -> bool:
        return not (self._new or self._found)

    async def run(self) -> None:
        while True:
            await self._alarm.sleep(60)
            await asyncio.sleep(_GATHER)
            patience = self._clock.monotonic() + _PATIENCE
            while self._new or self._found:
                while self._burst_in_progress() and self._clock.monotonic() < patience:
                    await asyncio.sleep(_GATHER)
                # In turns, because in a busy fleet the first is never empty.
                for queue, size in ((self._new, _BATCH), (self._found, _FOUND_BATCH)):
                    if batch := dict(itertools.islice(queue.items(), size)):
                        await self._store(batch, check=queue is self._found)
                    for key, item in batch.items():
                        if queue.get(key) is item:
                            del queue[key]
                if len(self._new) + len(self._found) < _BATCH:
                    await asyncio.sleep(_GATHER if self._new else 0)
                    patience = self._clock.monotonic() + _PATIENCE

    async def _store(self, batch: dict[str, tuple[str, Record]], check: bool) -> None:
        stored = (
            await self._runs.present([key for key, (_, r) in batch.items() if r.count is None])
            if check
            else ()
        )
        now = self._clock.now()
        if missing := [
            item for key, item in batch.items() if key not in stored and self._runs.expires(item[1]) > now
        ]:
            await self._runs.add(missing)
