"""A place for one replica of the real scheduler, which can be stopped and started again."""

import asyncio
import contextlib

from e2e.simulation import store
from e2e.simulation.actions import Actions
from e2e.simulation.loop import Process
from e2e.simulation.network import Kube, Link
from e2e.simulation.watch import Watch
from recur.clock import Clock
from recur.controller.intake import Intake
from recur.controller.view import View
from recur.kube.client import ApiError
from recur.kube.lease import Lease
from recur.replica import Replica, Surroundings
from recur.store import database
from recur.tasks import run_together
from recur.workqueue import WorkQueue


class Seat:
    """`clock_offset` steps the process's clock, and `crash_after` names a point at which it dies."""

    def __init__(self, world, settings, stored):
        self._world, self._settings, self.database = world, settings, stored
        self.start()

    def start(self):
        world = self._world
        self.process, self.replica = Process(world.loop), None
        self.clock_offset, self.crash_after = 0, None
        self.to_mongodb = Link(world.mongodb, self.process, world.pick, self._pass, timeout=3)
        self.to_api = Link(world.api, self.process, world.pick, self._pass, timeout=3)
        self.process.spawn(self._run()).add_done_callback(world.note_end)

    @property
    def leading(self):
        return bool(self.process.alive and self.replica and self.replica.health.leading)

    @property
    def ready(self):
        return bool(self.process.alive and self.replica and not self.replica.health.not_ready())

    async def terminate(self):
        async def stop():
            await self.replica.drain(lambda: False)
            with contextlib.suppress(database.Error):
                await self.replica.health.heartbeat.sign_off()

        await self.process.spawn(stop())
        self.process.kill()

    def _pass(self, point):
        if point == self.crash_after:
            self.process.kill()

    async def _run(self):
        world, settings, to_mongodb = self._world, self._settings, self.to_mongodb
        clock = Clock(lambda: world.now() + self.clock_offset, world.loop.time)
        kube = Kube(world.api_server, self.to_api, world.now)
        lease = Lease(kube, "recur", settings.name)
        while True:
            with contextlib.suppress(ApiError):
                await lease.read()
                break
            await asyncio.sleep(0.5)
        queue = WorkQueue(clock.monotonic)
        view = View(f"recur/{settings.name}", queue.put, clock)
        intake = Intake(view, clock.monotonic)
        watch = Watch(world.api_server, self.to_api, view, intake, settings.label_selector, world.pick)
        stores = (kind(self.database, to_mongodb) for kind in (store.Jobs, store.Runs, store.Metadata))
        outside = Surroundings(
            clock, kube, lease, watch, Actions(world.receivers, self.to_api, clock), *stores
        )
        self.replica = Replica(f"process-{next(world.serial)}", settings, view, queue, outside)
        await run_together(watch.run(), intake.run(), *self.replica.services())
