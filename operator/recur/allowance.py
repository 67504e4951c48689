"""A limit on the bytes that one tenant's objects may take while they are in use. Pure."""

from collections import Counter, OrderedDict
from collections.abc import Hashable


class Allowance:
    """An object counts until it is unused for `seconds`. Only one that is new or has grown can be refused."""

    def __init__(self, most_bytes: int, seconds: float) -> None:
        self._most_bytes, self._seconds = most_bytes, seconds
        self._objects: OrderedDict[tuple[str, Hashable], tuple[int, float]] = OrderedDict()
        self._used: Counter[str] = Counter()

    def may_admit(self, namespace: str, key: Hashable, now: float) -> bool:
        """For an object whose size is not known yet."""
        self._expire(now)
        return (namespace, key) in self._objects or self._used[namespace] < self._most_bytes

    def admit(self, namespace: str, key: Hashable, size: int, now: float) -> bool:
        """False if the namespace's other objects already fill its allowance."""
        self._expire(now)
        before, _ = self._objects.pop((namespace, key), (0, 0))
        self._count(namespace, -before)
        if size > before and self._used[namespace] >= self._most_bytes:
            return False
        self._objects[namespace, key] = size, now
        self._count(namespace, size)
        return True

    def _expire(self, now: float) -> None:
        while self._objects and next(iter(self._objects.values()))[1] <= now - self._seconds:
            (namespace, _), (size, _) = self._objects.popitem(last=False)
            self._count(namespace, -size)

    def _count(self, namespace: str, size: int) -> None:
        self._used[namespace] += size
        if not self._used[namespace]:
            del self._used[namespace]
