"""Keeps a run open while its receiver works, and asks from time to time how the work stands."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from msgspec.structs import replace

from recur.actions.base import Ended, Work
from recur.api.http import Poll
from recur.api.values import seconds
from recur.model import Health, Operation, Result
from recur.semaphores import KeyedSemaphore

_INTERVAL, _SHORTEST_WAIT, _LONGEST_BACKOFF = 5, 0.1, 60  # seconds
_PER_SECOND = 500  # polls in all, so that they leave the process time to fire
_FAILURES_SHOWN = 3  # in a row
# These come from a gateway or a limit. Any other status may be how the receiver says that the work failed.
_NO_VERDICT = (None, 408, 425, 429, 502, 503, 504)


class Progress(NamedTuple):
    """What one poll found. A transient result means that the poll failed, and not the work."""

    result: Result | None  # None while the work goes on
    wait: float = 0  # from Retry-After
    moved: Operation | None = None
    state: str = ""  # for the message of a timeout


Ask = Callable[[Operation], Awaitable[Progress]]


class Poller:
    """Polls take no room in flight. They have limits of their own, under which namespaces take turns."""

    def __init__(self) -> None:
        self._of_origin: KeyedSemaphore[tuple[str, str]] = KeyedSemaphore(32)
        self._of_namespace: KeyedSemaphore[str] = KeyedSemaphore(128)
        self._next_of_namespace: KeyedSemaphore[str] = KeyedSemaphore(1)
        self._turn = asyncio.Lock()

    async def follow(self, work: Work, poll: Poll, operation: Operation, ask: Ask) -> Result:
        """The result is never one that is retried, because that would send the first request again."""
        deadline = work.attempt.running_since + seconds(poll.timeout)
        wait, failures, server_errors, is_stuck = operation.wait, 0, 0, work.attempt.stuck is not None
        work.follow(operation)
        while True:
            await asyncio.sleep(min(pause(poll, wait, failures), max(0, deadline - work.now())))
            result, wait, moved, state = await self._ask(work.job.namespace, operation, ask)
            if moved and moved.location != operation.location:
                work.follow(operation := moved)
            failures = failures + 1 if result else 0
            server_errors = server_errors + 1 if result and result.http_status not in _NO_VERDICT else 0
            if result and (not result.transient or server_errors == _FAILURES_SHOWN):
                return replace(result, transient=False)
            state = f"The last poll failed: {result.message}" if result else state
            if work.now() >= deadline:
                message = f"The work had no result within poll.timeout ({poll.timeout}). {state}"
                return Result("Failed", "Timeout", message.strip())
            if failures == _FAILURES_SHOWN or (is_stuck and not failures):
                is_stuck = failures > 0
                work.report_stuck(Health("Deferred", "PollFailing", state) if is_stuck else None)

    async def _ask(self, namespace: str, operation: Operation, ask: Ask) -> Progress:
        async with self._of_origin[namespace, operation.origin], self._of_namespace[namespace]:
            async with self._next_of_namespace[namespace], self._turn:
                await asyncio.sleep(1 / _PER_SECOND)
            try:
                return await ask(operation)
            except Ended as ended:  # A Secret, a token or a Service may be put right while the work goes on.
                return Progress(replace(ended.result, outcome="Failed", transient=True))


def pause(poll: Poll, asked: float, failures: int) -> float:
    """The wait before the next poll. `asked` is the receiver's Retry-After, or 0."""
    interval = max(seconds(poll.interval) if poll.interval else asked or _INTERVAL, _SHORTEST_WAIT)
    return max(interval, asked, min(interval * 2.0 ** min(failures, 16), _LONGEST_BACKOFF) if failures else 0)
