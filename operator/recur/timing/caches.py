"""Two caches that grow with what is in use, and not with everything that was ever asked for."""

from collections import deque
from collections.abc import Callable, Hashable
from weakref import WeakValueDictionary


def interned[*Arguments, V](make: Callable[[*Arguments], V], keep: int) -> Callable[[*Arguments], V]:
    """Equal arguments give the same object while anyone holds it. The newest `keep` are held here."""
    alive: WeakValueDictionary[tuple[*Arguments], V] = WeakValueDictionary()
    newest: deque[V] = deque(maxlen=keep)

    def find(*arguments: *Arguments) -> V:
        if (found := alive.get(arguments)) is None:
            found = alive[arguments] = make(*arguments)
            newest.append(found)
        return found

    return find


def memoized[K: Hashable, V](memo: dict[K, V], key: K, compute: Callable[[K], V], limit: int) -> V:
    """`compute(key)`, from `memo` if it is there. A memo that has `limit` entries starts again."""
    if key not in memo:
        value = compute(key)
        if len(memo) >= limit:
            memo.clear()
        memo[key] = value
    return memo[key]
