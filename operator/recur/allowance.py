"""A limit on the bytes that one tenant's objects may take while they are in use. Pure."""

from collections import Counter, OrderedDict
from collections.abc import Hashable


class Allowance:
    """An object counts until it has not been used for `seconds`. One that counts is never refused."""

    def __init__(self, most_bytes: int, seconds: float) -> None:
        self._most_bytes, self._seconds = most_bytes, seconds
        self._objects: OrderedDict[tuple[str, Hashable], tuple[int, float]] = OrderedDict()
        self._used: Counter[str] = Counter()

    def admits(self, namespace: str, key: Hashable, now: float) -> bool:
        """The object that fills the allowance is still admitted, because its size may not be known yet."""
        while self._objects and next(iter(self._objects.values()))[1] <= now - self._seconds:
            (owner, _), (size, _) = self._objects.popitem(last=False)
            self._count(owner, -size)
        return (namespace, key) in self._objects or self._used[namespace] < self._most_bytes

    def note_use(self, namespace: str, key: Hashable, size: int, now: float) -> None:
        before, _ = self._objects.pop((namespace, key), (0, 0))
        self._objects[namespace, key] = size, now
        self._count(namespace, size - before)

    def _count(self, namespace: str, size: int) -> None:
        self._used[namespace] += size
        if not self._used[namespace]:
            del self._used[namespace]
