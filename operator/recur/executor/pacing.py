"""Keeps attempts with large bodies or templates from taking the process's time all at once."""

import asyncio

from recur.job import Job
from recur.semaphores import KeyedSemaphore

_BYTES_A_SECOND = 80 * 2**20  # about half of what one core can build and encode


class LargeAttempts:
    """They begin one at a time, with a pause that grows with their size, and namespaces take turns."""

    def __init__(self) -> None:
        self._next_of_namespace: KeyedSemaphore[str] = KeyedSemaphore(1)
        self._turn = asyncio.Lock()

    async def wait_for_turn(self, job: Job) -> None:
        async with self._next_of_namespace[job.namespace], self._turn:
            await asyncio.sleep(job.large_action / _BYTES_A_SECOND)
