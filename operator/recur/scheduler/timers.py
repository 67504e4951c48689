"""When each job, or each queue, next needs a decision if nothing else happens to it."""

from collections.abc import Iterator

from recur.heap import KeyedHeap
from recur.policy.decide import NEVER


class TimerQueue[K](KeyedHeap[K, float]):
    """One timer for each key."""

    def set(self, key: K, at: float) -> None:
        if at == NEVER:
            self.discard(key)
        else:
            self.put(key, at)

    def fired(self, now: float) -> Iterator[K]:
        while self.lowest(NEVER) <= now:
            yield self.pop()

    def next_time(self) -> float:
        return self.lowest(NEVER)
