"""One replica's scheduler, on whatever cluster, database, actions and clock it is given."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NamedTuple

from recur import log
from recur.actions.registry import Actions
from recur.clock import Clock
from recur.controller.view import View
from recur.executor.executor import Executor
from recur.kube.client import Kube
from recur.kube.lease import Lease
from recur.liveness import Liveness
from recur.membership.health import ReplicaHealth, ViewFreshness
from recur.membership.heartbeat import Heartbeat
from recur.outbox.history import History
from recur.outbox.outbox import Outbox
from recur.scheduler.committer import Committer
from recur.scheduler.parts import Parts
from recur.scheduler.settler import Settler
from recur.settings import Settings
from recur.store import database
from recur.store.jobs import JobStore
from recur.store.meta import MetaStore
from recur.store.runs import RunStore
from recur.tasks import cancel
from recur.term import Term
from recur.workqueue import WorkQueue

_AFTER_DRAIN = 5  # seconds for recording what the end of the drain cut short


class Surroundings(NamedTuple):
    """Everything through which a replica reaches the outside. The simulation has stand-ins for these."""

    clock: Clock
    kube: Kube
    lease: Lease
    freshness: ViewFreshness
    actions: Actions
    jobs: JobStore
    runs: RunStore
    meta: MetaStore


class Replica:
    """Runs a `Term` while it leads, and a `Settler` while it does not: one writer of state at a time."""

    def __init__(
        self, process: str, settings: Settings, view: View, queue: WorkQueue, outside: Surroundings
    ) -> None:
        self._actions, clock = outside.actions, outside.clock
        self.liveness = Liveness(clock.monotonic)
        where = database.masked(settings.mongodb_uri)
        heartbeat = Heartbeat(outside.meta, outside.lease, process, where, self.liveness, clock.monotonic)
        self.health = ReplicaHealth(
            process, outside.lease, heartbeat, outside.freshness, outside.kube.clock, self.liveness, clock
        )
        self.executor = Executor(view, outside.actions.of, self.health, queue, settings, clock)
        self._history = History(outside.runs, self.executor.burst_in_progress, clock)
        outbox = Outbox(self._history)
        committer = Committer(outside.jobs, outbox, heartbeat)
        self._parts = Parts(
            settings=settings,
            clock=clock,
            view=view,
            queue=queue,
            health=self.health,
            executor=self.executor,
            kube=outside.kube,
            jobs=outside.jobs,
            runs=outside.runs,
            outbox=outbox,
            committer=committer,
        )
        self.term: Term | None = None

    def services(self) -> list[Coroutine[Any, Any, None]]:
        health = self.health
        return [
            health.heartbeat.run(),
            health.elector.run(),
            self.executor.run(),
            self._history.run(),
            self._take_turns(),
        ]

    async def drain(self, cut_short: Callable[[], bool]) -> None:
        """Gives up the Lease, and finishes this process's attempts."""
        log.info("Stopping", attempts=sum(1 for _ in self.executor.attempts()))
        self.health.stop()
        await self._until(lambda: self._idle() or cut_short(), self._parts.settings.drain_timeout)
        self.executor.abandon()
        outbox, elector = self._parts.outbox, self.health.elector
        await self._until(lambda: self._idle() and outbox.flushed and not elector.holds_lease, _AFTER_DRAIN)

    def _idle(self) -> bool:
        return self.term is None and self.executor.idle

    async def _until(self, done: Callable[[], bool], at_most: float) -> None:
        monotonic = self._parts.clock.monotonic
        deadline = monotonic() + at_most
        while not done() and monotonic() < deadline:
            await asyncio.sleep(0.02)

    async def _take_turns(self) -> None:
        health = self.health
        while True:
            await self._run_while(Settler(self._parts).run(), lambda: not health.leading)
            term = self.term = Term(self._parts, self._actions)
            await self._run_while(term.run(self.liveness), partial(health.leads_in, term.number))
            await self._run_while(term.close(), lambda: True)
            self.term = None

    async def _run_while(self, work: Coroutine[Any, Any, None], condition: Callable[[], bool]) -> None:
        task, changed = asyncio.create_task(work), self.health.changed
        task.add_done_callback(lambda _: changed.ring())
        try:
            while condition() and not task.done():
                self.liveness.mark("terms")
                await changed.sleep(1)
        finally:
            await cancel([task])
        if not task.cancelled():
            task.result()
