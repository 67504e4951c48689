"""Two caches whose size follows what is in use, and not what has ever been asked."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Arguments = TypeVarTuple("Arguments")


def shared(make: Callable[[*Arguments], V], keep: int) -> Callable[[*Arguments], V]:
    """Equal arguments give the same object while anyone holds it. The newest `keep` are held here."""
    alive: WeakValueDictionary[tuple[*Arguments], V] = WeakValueDictionary()
    newest: deque[V] = deque(maxlen=keep)

    def find(*arguments: *Arguments) -> V:
        if (found := alive.get(arguments)) is None:
            found = alive[arguments] = make(*arguments)
            newest.append(found)
        return found

    return find


def remembered(memo: dict[K, V], key: K, work_out: Callable[[K], V], most: int) -> V:
    """`work_out(key)`, from `memo` if it is there. A memo that has `most` entries starts again."""
    if key not in memo:
        value = work_out(key)
        if len(memo) >= most:
            memo.clear()
        memo[key] = value
    return memo[key]
