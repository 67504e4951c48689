"""When each job next needs a decision, if nothing else happens to it."""

import heapq
from collections.abc import Iterator

from recur.policy.decide import NEVER


class TimerQueue:
    """One timer for each job, by UID."""

    def __init__(self) -> None:
        self._times: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []  # also holds timers that have since been changed

    def set(self, uid: str, at: float) -> None:
        if at == NEVER:
            self._times.pop(uid, None)
        elif self._times.get(uid) != at:
            self._times[uid] = at
            heapq.heappush(self._heap, (at, uid))
            if len(self._heap) > 2 * len(self._times) + 1000:
                self._heap = [(at, uid) for uid, at in self._times.items()]
                heapq.heapify(self._heap)

    def fired(self, now: float) -> Iterator[str]:
        while self.next_time() <= now:
            uid = heapq.heappop(self._heap)[1]
            del self._times[uid]
            yield uid

    def next_time(self) -> float:
        heap = self._heap
        while heap and self._times.get(heap[0][1]) != heap[0][0]:
            heapq.heappop(heap)
        return heap[0][0] if heap else NEVER
