"""A priority queue in which an item can be moved or taken out. Pure."""

import heapq
from typing import Any


class KeyedHeap[K, P]:
    """Each key has one priority, and the lowest comes first. Keys must be comparable, to break ties."""

    def __init__(self) -> None:
        self._priorities: dict[K, P] = {}
        self._heap: list[Any] = []  # of (priority, key); it also holds priorities that have been changed

    def __len__(self) -> int:
        return len(self._priorities)

    def __contains__(self, key: K) -> bool:
        return key in self._priorities

    def put(self, key: K, priority: P) -> None:
        if self._priorities.get(key) != priority:
            self._priorities[key] = priority
            heapq.heappush(self._heap, (priority, key))
            if len(self._heap) > 2 * len(self._priorities) + 1000:
                self._heap = [(priority, key) for key, priority in self._priorities.items()]
                heapq.heapify(self._heap)

    def discard(self, key: K) -> None:
        if self._priorities.pop(key, None) is not None and not self._priorities:
            self._heap.clear()

    def lowest(self, if_empty: P) -> P:
        heap = self._heap
        while heap and self._priorities.get(heap[0][1]) != heap[0][0]:
            heapq.heappop(heap)
        return heap[0][0] if heap else if_empty

    def pop(self) -> K:
        while True:
            priority, key = heapq.heappop(self._heap)
            if self._priorities.get(key) == priority:
                del self._priorities[key]
                return key  # type: ignore[no-any-return]
