"""Puts the operator together, runs it, and stops it cleanly."""

import asyncio
import contextlib
import gc
import os
import re
import resource
import secrets
import signal
import socket
import sys
import time

import uvloop
from aiohttp.web import AppRunner

from recur import log, metrics, server
from recur.actions.registry import Actions
from recur.clock import system_clock
from recur.controller import watch
from recur.controller.intake import Intake
from recur.controller.reread import reread
from recur.controller.sync import Sync
from recur.controller.view import View
from recur.controller.workloads import Workloads
from recur.kube.client import ApiError, Kube, through_outage
from recur.kube.jobs import JobCache
from recur.kube.lease import Lease
from recur.kube.pods import PodCache
from recur.outbox.eviction import Eviction
from recur.replica import Replica, Surroundings
from recur.settings import Settings, Unusable
from recur.store import database
from recur.store.jobs import JobStore
from recur.store.meta import MetaStore
from recur.store.runs import RunStore
from recur.store.usage import HistoryUsage
from recur.tasks import cancel
from recur.workqueue import WorkQueue

_START_PATIENCE = 60  # seconds; the chart's startup probe allows twice that
_FORGET_EVERY = 600  # seconds


def run(settings: Settings) -> None:
    log.configure(settings.log_level)
    # Until the operator runs there is nothing to drain. A container's first process has no default handler.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # macOS refuses its own hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    sys.setrecursionlimit(30_000)  # the API server takes JSON 10,000 deep; reading it is how it gets refused
    # Young collections stay short, and a full one, which walks every job, stays rare.
    gc.freeze()
    gc.set_threshold(20_000, 5, 100)
    try:
        uvloop.run(_main(settings))
    finally:
        log.flush()


async def _main(settings: Settings) -> None:
    async with contextlib.AsyncExitStack() as stack:
        mongodb = database.connect(settings.mongodb_uri, settings.name)
        kube = await Kube.connect()
        stack.push_async_callback(kube.close)
        try:
            lease = await through_outage(lambda: _first_contact(kube, settings), _START_PATIENCE, _waiting)
        except ApiError as error:
            raise Unusable(str(error)) from None
        operator = Operator(settings, kube, lease, mongodb)
        stack.push_async_callback(operator.actions.http.close)
        stack.push_async_callback((await operator.serve()).cleanup)
        await operator.run()


async def _first_contact(kube: Kube, settings: Settings) -> Lease:
    """Checks that the operator may watch jobs, and reads its Lease."""
    await watch.check_access(kube, settings)
    namespace = settings.lease_namespace or kube.namespace
    lease = Lease(kube, namespace, settings.name)
    while True:
        try:
            await lease.read()
        except ApiError as error:
            if error.status != 409:  # the other replica has just created it
                why = f"cannot use the Lease {namespace}/{settings.name}: {error}"
                raise ApiError(error.status, why, error.retry_after) from None
        else:
            return lease


def _waiting(error: ApiError) -> None:
    log.warning("Waiting for the API server", error=str(error), seconds=_START_PATIENCE)


class Operator:
    """A replica with its real surroundings: the watch, MongoDB, the actions, signals and /metrics."""

    def __init__(self, settings: Settings, kube: Kube, lease: Lease, mongodb: database.Database) -> None:
        self.settings, self.kube = settings, kube
        process = f"{re.sub('[^-a-zA-Z0-9]', '-', socket.gethostname())}-{secrets.token_hex(4)}"
        install, clock = f"{settings.lease_namespace or kube.namespace}/{settings.name}", system_clock()
        queue = WorkQueue(clock.monotonic)
        self.view = View(install, queue.put, clock, settings.namespace_budget)
        self.intake = Intake(self.view)
        self.sync = Sync(kube, self.view, self.intake, settings)
        job_cache, pod_cache = JobCache(kube), PodCache(kube)
        self.actions = Actions(kube, job_cache, pod_cache, settings)
        runs = RunStore(mongodb, settings.history_retention, settings.history_failure_retention)
        outside = Surroundings(
            clock, kube, lease, self.sync, self.actions, JobStore(mongodb), runs, MetaStore(mongodb)
        )
        self.replica = Replica(process, settings, self.view, queue, outside)
        in_burst = self.replica.executor.burst_in_progress
        self.workloads = Workloads(kube, job_cache, pod_cache, settings.namespaces, in_burst)
        self.eviction = Eviction(HistoryUsage(mongodb), self.view, settings.history_max_bytes)
        self._stop = asyncio.Event()
        self._connect_gauges()

    def _connect_gauges(self) -> None:
        replica, health, executor = self.replica, self.replica.health, self.replica.executor
        waiting = executor.limiter.waiting
        metrics.LEADER.set_function(lambda: health.leading)
        metrics.CLOCK_SKEW.set_function(health.skew)
        metrics.MONGODB_UP.set_function(lambda: health.heartbeat.fresh)
        metrics.BACKLOG.set_function(lambda: len(waiting))
        metrics.BACKLOG_AGE.set_function(lambda: time.time() - min(t.due for t in waiting) if waiting else 0)
        metrics.SLOWED.set_function(lambda: len(executor.slowdowns))
        metrics.IN_FLIGHT.set_function(
            lambda: sum(1 for a in executor.attempts() if a.started and not a.result)
        )
        metrics.MIRROR_LAG.set_function(lambda: replica.term.reconciler.mirror_lag() if replica.term else 0)
        metrics.STATUS_LAG.set_function(lambda: replica.term.status.lag() if replica.term else 0)
        metrics.SERVED_ELSEWHERE.set_function(
            lambda: len(self.view.served_elsewhere) if health.leading else 0
        )
        metrics.SUSPENDED.set(self.settings.suspend_all)

    async def serve(self) -> AppRunner:
        replica = self.replica
        return await server.serve(
            self.settings.listen,
            replica.liveness.stalled,
            replica.health.not_ready,
            lambda: replica.term.metrics() if replica.term and replica.health.leading else (),
        )

    async def run(self) -> None:
        """Returns after a signal. If any service dies, so does the process."""
        health, liveness = self.replica.health, self.replica.liveness
        self._take_signals()
        log.info("Starting", process=health.process, mongodb=database.masked(self.settings.mongodb_uri))
        services = [
            self.intake.run(),
            reread(self.kube, self.view, self.intake),
            watch.recurring_jobs(self.sync, self.intake, liveness, self._take_signals),
            watch.workloads(self.workloads, self._take_signals),
            self.eviction.run(lambda: health.leading and health.may_send()),
            self._forget_namespaces(),
            *self.replica.services(),
        ]
        tasks = [asyncio.create_task(work) for work in (self._drain_when_told(), *services)]
        done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(cancel(pending), 3)
        error = next((task.exception() for task in done if task.exception()), None)
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, Unusable):
            raise error
        if error:
            log.crash("A service died, so the operator is exiting", error)
            log.flush()
            os._exit(1)
        with contextlib.suppress(database.Error, TimeoutError):
            await asyncio.wait_for(health.heartbeat.sign_off(), 1)
        log.info("Stopped")

    def _take_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)

    async def _drain_when_told(self) -> None:
        await self._stop.wait()
        self._stop.clear()
        await self.replica.drain(cut_short=self._stop.is_set)  # by a second signal

    async def _forget_namespaces(self) -> None:
        absent: set[str] = set()
        while True:
            await asyncio.sleep(_FORGET_EVERY)
            absent = metrics.forget_namespaces({job.namespace for job in self.view.jobs.values()}, absent)
