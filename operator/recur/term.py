"""One term as leader, with the services that begin and end with it."""

import asyncio
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily

from recur import log
from recur.actions.registry import Actions
from recur.liveness import Liveness
from recur.scheduler.dispatcher import Dispatcher
from recur.scheduler.expiry import expire_requests
from recur.scheduler.maintenance import Maintenance
from recur.scheduler.parts import Parts
from recur.scheduler.queues import Queues
from recur.scheduler.reconciler import Reconciler
from recur.scheduler.resync import Resync
from recur.scheduler.snapshot import Snapshot
from recur.status.contest import Contest
from recur.status.gauges import Gauges, queue_families, request_family
from recur.status.queue_writer import QueueWriter
from recur.status.request_writer import RequestWriter
from recur.status.writer import StatusWriter
from recur.tasks import run_together


class Term:
    """Starts from what MongoDB and the view hold. Nothing of it is carried into the next term."""

    def __init__(self, parts: Parts, actions: Actions) -> None:
        self._parts, self.number = parts, parts.health.elector.term
        snapshots: dict[str, Snapshot] = {}
        self._maintenance = Maintenance(parts, snapshots, actions)
        self._resync = Resync(parts, snapshots)
        self.queues = Queues(parts, self.number)
        dispatcher = Dispatcher(parts, self._maintenance, self.queues)
        self.reconciler = Reconciler(parts, self.number, snapshots, dispatcher, self._resync)
        self.status = StatusWriter(parts, self.number, snapshots)
        self._request_status = RequestWriter(parts, self.number, snapshots)
        self._queue_status = QueueWriter(parts, self.number, self.queues)
        self.gauges = Gauges(snapshots, parts.settings.max_job_metrics)
        self._contest = Contest(parts, snapshots)

    async def run(self, liveness: Liveness) -> None:
        """Until it is cancelled. Call `close` afterwards."""
        monotonic = self._parts.clock.monotonic
        began = monotonic()
        await self._resync.ensure_indexes()
        await self.reconciler.load()
        self.gauges.count_all()
        log.info("Firing", jobs=len(self._parts.view.jobs), loadedInMs=round((monotonic() - began) * 1000))
        try:
            await run_together(
                self.reconciler.run([self.status, self._request_status, self.gauges], liveness),
                self._resync.run(),
                self.status.run(),
                self._contest.run(),
                self.queues.run(),
                self._request_status.run(),
                self._queue_status.run(),
                expire_requests(self._parts),
            )
        finally:
            liveness.forget("reconciler")

    def metrics(self) -> Iterator[GaugeMetricFamily | bytes]:
        parts = self._parts
        yield from self.gauges.families()
        yield from queue_families(self.queues.by_name, parts.settings.max_job_metrics, parts.clock.now())
        yield request_family(parts.view.requests.counts())

    async def close(self) -> None:
        await asyncio.gather(self.reconciler.close(), self._maintenance.close())
