"""The order of jobs that share a concurrency key. What keeps them apart is MongoDB's unique index."""

import heapq

from recur.job import Job

Place = tuple[float, int, str, str]  # the scheduled time, minus the priority, the name, the UID
ANY_PLACE: Place = (float("inf"), 0, "", "")
_NO_PLACE: Place = (float("-inf"), 0, "", "")


def place_of(job: Job, scheduled: int) -> Place:
    return scheduled, -job.spec.priority if job.spec else 0, job.name, job.uid


class Keys:
    """Which job holds each key, and the queue of those that will want it."""

    def __init__(self) -> None:
        self._places: dict[str, tuple[str, Place]] = {}  # by UID
        self._queues: dict[str, list[Place]] = {}
        self._sizes: dict[str, int] = {}
        self._holders: dict[str, set[str]] = {}
        self._held: dict[str, str] = {}  # by UID

    def queue(self, uid: str, key: str | None, place: Place | None) -> list[str]:
        """Puts a job in its place, or takes it out. Returns the jobs whose turn it may now be."""
        old = self._places.pop(uid, None)
        new = (key, place) if key is not None and place is not None else None
        if new:
            self._places[uid] = new
        if new == old:
            return []
        if new:
            heapq.heappush(self._queues.setdefault(new[0], []), new[1])
            self._sizes[new[0]] = self._sizes.get(new[0], 0) + 1
        if old is None:
            return []
        self._sizes[old[0]] -= 1
        size, queue = self._sizes[old[0]], self._queues[old[0]]
        if not size:
            del self._sizes[old[0]], self._queues[old[0]]
        elif len(queue) > 2 * size + 16:
            queue[:] = sorted({p for p in queue if self._places.get(p[3]) == (old[0], p)})
        return self._first(old[0])

    def hold(self, uid: str, key: str | None) -> list[str]:
        """Notes which key a job holds, if any. Returns the jobs whose turn it may now be."""
        old = self._held.get(uid)
        if old == key:
            return []
        if key is None:
            del self._held[uid]
        else:
            self._held[uid] = key
            self._holders.setdefault(key, set()).add(uid)
        if old is None:
            return []
        self._holders[old].discard(uid)
        if not self._holders[old]:
            del self._holders[old]
        return self._first(old)

    def turn(self, key: str | None, uid: str) -> Place:
        """The last place in the key's queue from which the job may start a run now."""
        if key is None:
            return ANY_PLACE
        if self.is_held_by_other(key, uid):
            return _NO_PLACE
        return next((self._places[first][1] for first in self._first(key)), ANY_PLACE)

    def is_held_by_other(self, key: str | None, uid: str) -> bool:
        return key in self._holders and self._holders[key] != {uid}

    def is_wanted(self, key: str, now: float) -> bool:
        """Whether the first run in the key's queue is due."""
        return any(self._places[uid][1][0] <= now for uid in self._first(key))

    def _first(self, key: str) -> list[str]:
        queue = self._queues.get(key, [])
        while queue and self._places.get(queue[0][3]) != (key, queue[0]):
            heapq.heappop(queue)
        return [queue[0][3]] if queue else []
