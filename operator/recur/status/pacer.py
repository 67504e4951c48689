"""Which statuses to write next. Pure."""

import heapq
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from recur.fairqueue import FairQueue

ROUND = 0.25  # seconds over which routine changes to a job are gathered into one write
_AT_ONCE = 16
_AT_ONCE_PACED = 8  # the other places are kept for acknowledgements
_SLOW_AFTER = 1  # seconds, after which a write gives up its place and holds back only its own namespace
_MOST_SLOW = 256
_GIVES_WAY = 10  # seconds for which a burst may hold writes back
_FIRST_DELAY, _LONGEST_DELAY = 1, 30  # seconds before a failed write is tried again


class Priority(IntEnum):
    ACKNOWLEDGEMENT = 0  # of an edit or a request: written at once
    CHANGE = 1  # of phase or health: written at four times the set rate
    ROUTINE = 2  # counts and times: written at the set rate


_COST = {Priority.ACKNOWLEDGEMENT: 0, Priority.CHANGE: 0.25, Priority.ROUTINE: 1}


class _Job(NamedTuple):
    namespace: str
    uid: str


class _Write(NamedTuple):
    job: _Job
    since: float  # when its status went out of date
    began: float
    priority: Priority


class Pacer:
    """Goes by priority and then by namespace, with one write for a job at a time."""

    def __init__(self, rate: int) -> None:
        self._rate, self._allowance = rate, 0.0
        self._round_began = self._calm_at = float("-inf")
        self._queues = [FairQueue[str, _Job]() for _ in Priority]
        self._writing: dict[str, _Write] = {}
        self._slow: dict[str, _Write] = {}
        self._again: dict[str, Priority] = {}  # jobs that have changed during their write
        self._delays: dict[str, float] = {}  # doubled by each failure in a row
        self._failed: dict[str, _Write] = {}
        self._retries: list[tuple[float, str]] = []
        self._newest_next = False
        self.held = False  # by a burst

    @property
    def busy(self) -> bool:
        return bool(self._writing or self._failed) or any(self._queues)

    def lag(self, now: float) -> float:
        return max(
            [*(queue.wait(now) for queue in self._queues), *(now - w.since for w in self._failed.values())]
        )

    def add(self, priority: Priority, namespace: str, uid: str, now: float) -> None:
        self._queues[priority].put(namespace, uid, _Job(namespace, uid), now)

    def advance(self, now: float, in_burst: bool) -> list[str]:
        """Returns the jobs whose failed writes are now queued again."""
        self._calm_at = self._calm_at if in_burst else now
        self.held = 0 < now - self._calm_at < _GIVES_WAY
        if now - self._round_began >= ROUND:
            self._allowance, self._round_began = min(self._allowance, 0) + self._rate * ROUND, now
        for uid, write in list(self._writing.items()):
            if now - write.began > _SLOW_AFTER and len(self._slow) < _MOST_SLOW:
                self._slow[uid] = self._writing.pop(uid)
        retried = []
        while self._retries and self._retries[0][0] <= now:
            job, since, _, priority = self._failed.pop(heapq.heappop(self._retries)[1])
            self.add(max(priority, Priority.CHANGE), *job, since)  # a retry is always paced
            retried.append(job.uid)
        return retried

    def take(self, now: float) -> Iterator[str]:
        """The jobs whose writes may begin. Call `finish` for each."""
        slow = Counter(write.job.namespace for write in self._slow.values())
        while (priority := self._next_priority()) is not None:
            # In a flood of edits, every other turn goes to the newest, so that one more does not wait long.
            self._newest_next = priority is Priority.ACKNOWLEDGEMENT and not self._newest_next
            job, since = self._queues[priority].pop(newest=self._newest_next)
            namespace, uid = job
            if uid in self._writing or uid in self._slow:
                self._again[uid] = min(priority, self._again.get(uid, priority))
            elif slow[namespace] >= _AT_ONCE_PACED:
                self._back_off(_Write(job, since, now, priority), now)
            elif uid not in self._failed or priority is Priority.ACKNOWLEDGEMENT:
                for queue in self._queues[Priority.CHANGE :]:
                    queue.discard(namespace, uid)
                self._allowance -= _COST[priority]
                self._writing[uid] = _Write(job, since, now, priority)
                yield uid

    def finish(self, uid: str, failed: bool, now: float) -> None:
        write = self._writing.pop(uid, None) or self._slow.pop(uid)
        if failed:
            self._back_off(write, now)
        else:
            self._delays.pop(uid, None)
        if uid in self._again:
            self.add(self._again.pop(uid), *write.job, now)

    def _next_priority(self) -> Priority | None:
        acknowledgements, changes, routine = self._queues
        if acknowledgements:
            return Priority.ACKNOWLEDGEMENT if len(self._writing) < _AT_ONCE else None
        if self.held or self._allowance <= 0 or len(self._writing) >= _AT_ONCE_PACED:
            return None
        if changes:
            return Priority.CHANGE
        return Priority.ROUTINE if routine and routine.next_since() <= self._round_began else None

    def _back_off(self, write: _Write, now: float) -> None:
        uid = write.job.uid
        self._delays[uid] = min(self._delays.get(uid, _FIRST_DELAY / 2) * 2, _LONGEST_DELAY)
        if uid not in self._failed:
            self._failed[uid] = write
            heapq.heappush(self._retries, (now + self._delays[uid], uid))
