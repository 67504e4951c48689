"""What the leader asks of the API server besides firing: dry runs, pruning and expiry."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from functools import partial

from recur import api, log
from recur.actions.base import Ended
from recur.actions.registry import Actions
from recur.job import Job, asks_of
from recur.kube.client import ApiError, Kube, path
from recur.model import Problem
from recur.semaphores import KeyedSemaphore

_AT_ONCE = 32
_FOR_ONE_NAMESPACE = 4  # so that one whose webhooks hang holds up no other
_AGAIN_AFTER = 2
Chore = Callable[[], Awaitable[None]]


class Chores:
    def __init__(self, kube: Kube, actions: Actions, pressed: Callable[[], bool]) -> None:
        self._kube, self._actions, self._pressed = kube, actions, pressed
        self._todo: dict[tuple[str, str], Chore] = {}  # by kind and UID; a newer one takes an older's place
        self._tasks: set[asyncio.Task[None]] = set()
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._lanes: KeyedSemaphore[tuple[str, str]] = KeyedSemaphore(_FOR_ONE_NAMESPACE)
        self.on_trouble: Callable[[Job, str, str], Awaitable[None]] | None = None

    def dry_run(self, job: Job, done: Callable[[Problem | None], None]) -> None:
        async def chore() -> None:
            done(await self._actions.job.dry_run(job))

        self._add("dry run", job, chore, can_wait=False)

    def tidy(self, job: Job, in_use: Callable[[], Collection[str]]) -> None:
        async def chore() -> None:
            try:
                await self._actions.of(job).tidy(job, in_use())
            except ApiError as error:
                if error.retryable or self.on_trouble is None:
                    raise
                await self.on_trouble(job, "PruneFailed", f"Cannot delete old objects: {error}")

        self._add("prune", job, chore, can_wait=True)

    def expire(self, job: Job) -> None:
        self._add("expire", job, partial(self._delete, job), can_wait=True)

    def _add(self, kind: str, job: Job, chore: Chore, can_wait: bool) -> None:
        if (kind, job.uid) not in self._todo:
            task = asyncio.create_task(self._work(kind, job, can_wait))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._todo[kind, job.uid] = chore

    async def _work(self, kind: str, job: Job, can_wait: bool) -> None:
        async with self._lanes[kind, job.namespace]:
            if can_wait and self._pressed():
                await asyncio.sleep(0.25)
            chore = self._todo.pop((kind, job.uid))
            try:
                async with self._room:
                    await chore()
            except (ApiError, Ended) as error:
                log.warn_throttled("A chore failed", kind, error=str(error))
                if not can_wait:  # the others come up again by themselves
                    await asyncio.sleep(_AGAIN_AFTER)
                    self._add(kind, job, self._todo.get((kind, job.uid), chore), can_wait)
            except Exception as error:  # a fault of ours must not take other jobs with it
                log.crash("A chore failed inside the operator", error, uid=job.uid)

    async def _delete(self, job: Job) -> None:
        """Only if it is still the job that was judged."""
        where = path(api.API_VERSION, api.PLURAL, job.namespace, job.name)
        found = await self._kube.request("GET", where)
        metadata = found["metadata"]
        if (metadata["uid"], metadata["generation"], asks_of(found)) == (job.uid, job.generation, job.asks):
            await self._kube.request(
                "DELETE", where, {"preconditions": {"resourceVersion": metadata["resourceVersion"]}}
            )
