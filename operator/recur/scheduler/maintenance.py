"""The calls that a leader makes besides firing: dry runs, pruning, expiry, handovers and lookups."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from recur import events, log
from recur.actions.base import Ended
from recur.actions.manifests import object_name
from recur.actions.registry import Actions
from recur.job import Job, asks_of
from recur.kube.client import ApiError, job_path
from recur.messages import DryRunFinished, Located, Message, Wake
from recur.model import State
from recur.outbox.recent import recent_runs
from recur.request import OpenRequest
from recur.scheduler import handover
from recur.scheduler.parts import Parts
from recur.scheduler.retry_lookup import look_up
from recur.scheduler.snapshot import Snapshots
from recur.semaphores import KeyedSemaphore
from recur.tasks import cancel

_AT_ONCE = 32
_FOR_ONE_NAMESPACE = 4  # so that one whose webhooks hang holds up no other
_AGAIN_AFTER = 2  # seconds


class _Call(NamedTuple):
    make: Callable[[], Awaitable[Message | None]]
    on_failure: Message | None = None  # has the reconciler ask again; None if nothing waits for the call


class Maintenance:
    """Makes one call of each kind for a job at a time, and answers the reconciler with a message."""

    def __init__(self, parts: Parts, snapshots: Snapshots, actions: Actions) -> None:
        self._parts, self._snapshots, self._kube, self._actions = parts, snapshots, parts.kube, actions
        self._wanted: dict[tuple[str, str], _Call] = {}  # by kind and UID; a newer takes an older's place
        self._tasks: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._room_of_namespace: KeyedSemaphore[tuple[str, str]] = KeyedSemaphore(_FOR_ONE_NAMESPACE)

    async def close(self) -> None:
        await cancel(list(self._tasks.values()))

    def dry_run(self, job: Job) -> None:
        async def make() -> Message:
            verdict = await self._actions.job.dry_run(job)
            return DryRunFinished(job.namespace, job.uid, job.generation, verdict or True)

        self._add("dry run", job, _Call(make, DryRunFinished(job.namespace, job.uid, job.generation, None)))

    def prune(self, job: Job) -> None:
        async def make() -> None:
            snapshot = self._snapshots.get(job.uid)
            in_use = [object_name(job, a.run) for a in snapshot.state.attempts] if snapshot else []
            try:
                await self._actions.of(job).prune(job, in_use)
            except ApiError as error:
                if error.retryable:
                    raise
                event = events.Event("Warning", "PruneFailed", f"Cannot delete old objects: {error}")
                await events.post(self._kube, job, event, self._parts.clock.now())

        self._add("prune", job, _Call(make))

    def expire(self, job: Job) -> None:
        async def make() -> None:
            where = job_path(job.namespace, job.name)
            found = await self._kube.request("GET", where)
            metadata = found["metadata"]
            if (metadata["uid"], metadata["generation"], asks_of(found)) == (
                job.uid,
                job.generation,
                job.asks,
            ):
                unchanged = {"preconditions": {"resourceVersion": metadata["resourceVersion"]}}
                await self._kube.request("DELETE", where, unchanged)

        self._add("expire", job, _Call(make))

    def look_up(self, job: Job, state: State, requests: Sequence[OpenRequest]) -> None:
        async def make() -> Message:
            await look_up(self._parts, job, state, requests)
            return Wake(job.namespace, job.uid)

        self._add("look up", job, _Call(make, Wake(job.namespace, job.uid)))

    def locate(self, state: State) -> None:
        async def make() -> Message:
            found = await handover.locate(self._kube, state, self._parts.settings)
            if found is None:  # the view is behind
                await asyncio.sleep(_AGAIN_AFTER)
            return Located(state.namespace, state.uid, found)

        self._add("locate", state, _Call(make, Located(state.namespace, state.uid, None)))

    def hand_over(self, state: State, resource_version: str) -> None:
        async def make() -> Message:
            recent = await recent_runs(self._parts.runs, state, ())
            released = await handover.release(self._kube, state, recent, resource_version)
            return Located(state.namespace, state.uid, released)

        self._add("hand over", state, _Call(make, Located(state.namespace, state.uid, None)))

    def _add(self, kind: str, job: Job | State, call: _Call) -> None:
        key = kind, job.uid
        self._wanted[key] = call
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._work(key, job.namespace))

    async def _work(self, key: tuple[str, str], namespace: str) -> None:
        while key in self._wanted:
            async with self._room_of_namespace[key[0], namespace]:
                if not self._wanted[key].on_failure and self._parts.executor.burst_in_progress():
                    await asyncio.sleep(0.25)
                answer = await self._make(key[0], self._wanted.pop(key))
            if answer:  # it leads to a decision, which asks again for whatever is still needed
                self._wanted.pop(key, None)
                self._parts.queue.put(answer)
        del self._tasks[key]

    async def _make(self, kind: str, call: _Call) -> Message | None:
        try:
            async with self._room:
                return await call.make()
        except (ApiError, Ended) as error:
            log.warn_throttled("A call to the API server failed", kind, error=str(error))
        except Exception as error:  # a fault of ours must not take other jobs with it
            log.crash("A call to the API server failed inside the operator", error, doing=kind)
        if call.on_failure:
            await asyncio.sleep(_AGAIN_AFTER)
        return call.on_failure
