"""A queue in which no namespace waits behind another's backlog."""

from collections import OrderedDict
from collections.abc import Container, Hashable


class FairQueue[K: Hashable, V]:
    """Namespaces take turns, and each one's items go in their order.

    A key is queued once: a newer value takes the older one's place. So the keys bound its length.
    """

    def __init__(self) -> None:
        self._queues: OrderedDict[str, OrderedDict[K, tuple[V, float]]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._queues)

    def put(self, namespace: str, key: K, value: V, now: float) -> None:
        queue = self._queues.get(namespace)
        if queue is None:
            queue = self._queues[namespace] = OrderedDict()
        old = queue.get(key)
        queue[key] = value, old[1] if old else now

    def next_namespace(self, left_out: Container[str]) -> str | None:
        for namespace in self._queues:
            if namespace not in left_out:
                return namespace
        return None

    def pop(self, namespace: str | None = None, newest: bool = False) -> tuple[V, float]:
        """The next value, of that namespace if one is given, and when its key was queued."""
        namespace = next(iter(self._queues)) if namespace is None else namespace
        queue = self._queues[namespace]
        found = queue.popitem(last=newest)[1]
        if queue:
            self._queues.move_to_end(namespace)
        else:
            del self._queues[namespace]
        return found

    def next_since(self) -> float:
        """When the key that `pop` would take was queued."""
        return next(iter(next(iter(self._queues.values())).values()))[1]

    def discard(self, namespace: str, key: K) -> None:
        queue = self._queues.get(namespace)
        if queue and queue.pop(key, None) and not queue:
            del self._queues[namespace]

    def wait(self, now: float) -> float:
        """How long the oldest key has waited."""
        return now - min((next(iter(queue.values()))[1] for queue in self._queues.values()), default=now)

    def clear(self) -> None:
        self._queues.clear()
