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
from collections.abc import Callable

import uvloop
from aiohttp.web import AppRunner

from recur import log, metrics, server
from recur.actions.registry import Actions
from recur.controller import handlers
from recur.controller.intake import Intake
from recur.controller.readmit import readmit
from recur.controller.sync import Sync
from recur.controller.view import View
from recur.kube.client import ApiError, Kube, through_outage
from recur.kube.jobs import JobWatch
from recur.kube.lease import Lease
from recur.liveness import Liveness
from recur.model import State
from recur.scheduler.chores import Chores
from recur.scheduler.entry import Entry
from recur.scheduler.eviction import Eviction
from recur.scheduler.fleet import Fleet
from recur.scheduler.footing import Footing
from recur.scheduler.heartbeat import Heartbeat
from recur.scheduler.history import History
from recur.scheduler.loop import Loop
from recur.scheduler.runner import Runner
from recur.scheduler.term import Terms
from recur.scheduler.writer import Writer
from recur.settings import Settings, Unusable
from recur.status.events import post
from recur.status.gauges import Gauges
from recur.status.render import Event
from recur.status.writer import StatusWriter
from recur.store import database
from recur.store.jobs import JobStore
from recur.store.meta import MetaStore
from recur.store.runs import RunStore
from recur.store.usage import HistoryUsage
from recur.tasks import cancel

_START_PATIENCE = 60  # seconds; the chart's startup probe allows twice that
_LAST_WORDS = 5  # seconds past the drain, for writing down what it cut short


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
    await handlers.check_access(kube, settings)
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
    def __init__(self, settings: Settings, kube: Kube, lease: Lease, mongodb: database.Database) -> None:
        self.settings, self.kube = settings, kube
        process = f"{re.sub('[^-a-zA-Z0-9]', '-', socket.gethostname())}-{secrets.token_hex(4)}"
        jobs = JobStore(mongodb)
        runs = RunStore(mongodb, settings.history_retention, settings.history_failure_retention)
        liveness = self.liveness = Liveness()
        view = self.view = View(settings.namespace_budget)
        self.intake = Intake(view)
        self.sync = Sync(kube, view, self.intake, settings)
        heartbeat = Heartbeat(
            MetaStore(mongodb), lease, process, database.masked(settings.mongodb_uri), liveness
        )
        footing = self.footing = Footing(kube, lease, heartbeat, self.sync, process, liveness)
        self.job_watch = JobWatch(kube, settings.namespaces)
        self.actions = Actions(kube, self.job_watch, settings)
        runner = self.runner = Runner(view, self.actions, footing, settings)

        def pressed() -> bool:
            return runner.pressed

        history = self.history = History(runs, pressed)
        self.eviction = Eviction(HistoryUsage(mongodb), view, settings.history_max_bytes)
        self.chores = Chores(kube, self.actions, pressed)
        fleet = Fleet(view, self.actions, runner, self.chores)
        writer = Writer(jobs, history, heartbeat)
        self.loop = Loop(view, fleet, runner, writer, history, footing, settings, liveness)
        self.terms = Terms(view, fleet, self.loop, writer, history, jobs, runs, footing, liveness)
        self.status = StatusWriter(
            kube, view, fleet.entries, runs, settings.status_rate, pressed, lambda: self.loop.in_term
        )
        self.gauges = Gauges(view, fleet.entries, settings.max_job_metrics)
        self._stop = asyncio.Event()
        self._show()

    def _show(self) -> None:
        """Connects the scheduler to what users see. It knows nothing of them itself."""
        status, gauges, runner = self.status, self.gauges, self.runner

        def state_changed(entry: Entry, before: State | None) -> None:
            status.state_changed(entry, before)
            gauges.update(entry)

        self.terms.on_begin = [status.begin, gauges.begin]
        self.terms.on_end = [status.end, gauges.end]
        self.terms.on_state = state_changed
        self.loop.on_progress = self.view.on_status = status.progress
        self.chores.on_trouble = lambda job, reason, message: post(
            self.kube, job, Event("Warning", reason, message)
        )
        waiting = runner.gate.waiting
        metrics.BACKLOG.set_function(lambda: len(waiting))
        metrics.BACKLOG_AGE.set_function(lambda: time.time() - min(t.due for t in waiting) if waiting else 0)
        metrics.IN_FLIGHT.set_function(lambda: sum(1 for f in runner.flights if f.started and not f.result))
        metrics.MIRROR_LAG.set_function(self.loop.mirror_lag)
        metrics.STATUS_LAG.set_function(status.lag)
        metrics.SUSPENDED.set(self.settings.suspend_all)

    async def serve(self) -> AppRunner:
        return await server.serve(
            self.settings.listen, self.liveness.stalled, self.footing.not_ready, self.gauges.families
        )

    async def run(self) -> None:
        """Returns after a signal. If any service dies, so does the process."""
        footing = self.footing
        self._take_signals()
        log.info("Starting", process=footing.process, mongodb=database.masked(self.settings.mongodb_uri))
        services = [
            self.intake.run(),
            readmit(self.kube, self.view),
            handlers.watch(
                self.kube, self.intake, self.sync, self.settings, self.liveness, self._take_signals
            ),
            self.job_watch.run(),
            footing.heartbeat.run(),
            footing.elector.run(),
            self.terms.run(),
            self.loop.run(),
            self.runner.run(),
            self.history.run(),
            self.eviction.run(footing.may_decide),
            self.gauges.forget_namespaces(),
            self.status.run(),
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
            await asyncio.wait_for(footing.heartbeat.sign_off(), 1)
        log.info("Stopped")

    def _take_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)

    async def _drain_when_told(self) -> None:
        await self._stop.wait()
        self._stop.clear()
        log.info("Stopping", attempts=len(self.runner.flights))
        self.footing.stop()
        # A second signal cuts the drain short.
        await _until(lambda: not self.runner.flights or self._stop.is_set(), self.settings.drain_timeout)
        self.runner.abandon()
        elector = self.footing.elector
        await _until(
            lambda: not self.runner.flights and self.history.flushed and not elector.holds_lease, _LAST_WORDS
        )


async def _until(done: Callable[[], bool], at_most: float) -> None:
    deadline = time.monotonic() + at_most
    while not done() and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
