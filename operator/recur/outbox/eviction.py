"""Keeps history within its size, at the cost of the namespace that holds the most."""

import asyncio
import time
from collections.abc import Callable, Mapping

from recur import log, metrics
from recur.controller.view import View
from recur.policy.retention import Kept, kept_of, shares
from recur.store import database
from recur.store.usage import HistoryUsage

_EVERY = 10  # seconds
_BATCH = 2000
_RESCAN_AFTER = 3600  # seconds; a record that was once spared may have become old enough


class Eviction:
    """Scans each namespace's records from the oldest, and passes over those that a job keeps."""

    def __init__(self, usage: HistoryUsage, view: View, max_bytes: int) -> None:
        self._usage, self._view, self._max_bytes = usage, view, max_bytes
        self._passed: dict[str, tuple[int, str]] = {}  # by namespace, the last record that was judged
        self._spared_until: dict[str, float] = {}  # namespaces that had nothing more to give
        self._whole_scans: set[str] = set()  # those scanned from their first record in this round
        self._scan_began = time.monotonic()

    async def run(self, leading: Callable[[], bool]) -> None:
        while True:
            await asyncio.sleep(_EVERY)
            try:
                while leading() and await self.step():
                    pass
            except database.Error as error:
                database.failed("trim history", error)

    async def step(self) -> bool:
        """Deletes some records if history is too large. False if there was nothing to do."""
        now, size = time.monotonic(), await self._usage.size()
        if now - self._scan_began > _RESCAN_AFTER:
            self._passed, self._scan_began = {}, now
        if size <= self._max_bytes:
            self._whole_scans.clear()
            return False
        self._spared_until = {name: until for name, until in self._spared_until.items() if until > now}
        held: Mapping[str, float] = await self._usage.by_namespace(size)
        held = {namespace: share for namespace, share in held.items() if namespace not in self._spared_until}
        await self._usage.ensure_index()
        for namespace, excess in shares(held, size - self._max_bytes).items():
            await self._evict(namespace, excess)
        if not held:
            self._whole_scans.clear()
        return bool(held)

    async def _evict(self, namespace: str, excess: float) -> None:
        after, scanned, began = self._passed.get(namespace, (0, "")), 0, time.monotonic()
        if namespace not in self._passed:
            self._whole_scans.add(namespace)
        while excess > 0 and scanned < 10 * _BATCH:
            oldest = await self._usage.oldest(namespace, after, _BATCH)
            if not oldest:
                self._passed.pop(namespace, None)
                if namespace in self._whole_scans:  # or what an earlier scan spared may have grown old since
                    self._spared_until[namespace] = time.monotonic() + 5 + 20 * (time.monotonic() - began)
                return
            doomed, scanned, kept = [], scanned + len(oldest), dict[str, Kept]()
            for uid in {record.uid for record in oldest}:
                if uid in self._view.jobs:
                    kept[uid] = kept_of(self._view.status(uid))
            for record in oldest:
                after = record.sequence, record.id
                if not (record.uid in kept and kept[record.uid].spares(record.id, record.succeeded_at)):
                    doomed.append(record.id)
                    if (excess := excess - record.size) <= 0:
                        break
            if doomed:
                metrics.HISTORY_EVICTED.labels(namespace).inc(await self._usage.delete(doomed))
                log.warn_throttled(
                    "History is over RECUR_HISTORY_MAX_BYTES", "trim history", namespace=namespace
                )
            self._passed[namespace] = after
