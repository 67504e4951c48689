"""A limit on how much one tenant may have under way."""

import asyncio
from collections.abc import Hashable
from weakref import WeakValueDictionary


class KeyedSemaphore[K: Hashable]:
    """A semaphore for each key, kept for as long as someone holds it or waits for it."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._semaphores: WeakValueDictionary[K, asyncio.Semaphore] = WeakValueDictionary()

    def __getitem__(self, key: K) -> asyncio.Semaphore:
        return self._semaphores.setdefault(key, asyncio.Semaphore(self._width))
