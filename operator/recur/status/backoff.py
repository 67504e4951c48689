"""When a job whose status could not be written gets its next try."""

import heapq
from collections.abc import Iterator

_FIRST, _LONGEST = 1, 30  # seconds


class Backoff:
    """Each job waits for itself, and twice as long after each failure in a row."""

    def __init__(self) -> None:
        self._delays: dict[str, float] = {}
        self._timers: list[tuple[float, str]] = []
        self.waiting: dict[str, float] = {}  # since when each job's status has been out of date

    def failed(self, uid: str, since: float, now: float) -> None:
        self._delays[uid] = min(self._delays.get(uid, _FIRST / 2) * 2, _LONGEST)
        if uid not in self.waiting:
            self.waiting[uid] = since
            heapq.heappush(self._timers, (now + self._delays[uid], uid))

    def succeeded(self, uid: str) -> None:
        self._delays.pop(uid, None)

    def due(self, now: float) -> Iterator[tuple[str, float]]:
        while self._timers and self._timers[0][0] <= now:
            uid = heapq.heappop(self._timers)[1]
            yield uid, self.waiting.pop(uid)
