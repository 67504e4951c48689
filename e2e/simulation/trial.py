"""One simulated run: two installs, seeded jobs and faults, and then the checker."""

import asyncio
import dataclasses
import gc
import hashlib
import itertools
import logging
import random
from dataclasses import dataclass
from unittest import mock

from e2e.chaos.author import Author
from e2e.chaos.checker import check
from e2e.chaos.evidence import Evidence
from e2e.simulation.actions import Receivers
from e2e.simulation.cluster import ApiServer
from e2e.simulation.loop import VirtualLoop
from e2e.simulation.nemesis import Nemesis, until
from e2e.simulation.network import Server
from e2e.simulation.seat import Seat
from e2e.simulation.store import Database
from recur import log
from recur.api.values import instant
from recur.model import run_id
from recur.settings import Settings
from recur.store.runs import document

_BEGINS = instant("2027-03-03T09:00:00Z")  # a Wednesday, so that calendars can move runs into it
_STATUS_RATE = 3  # lower than the runs' rate, so that status lags as it does in a large fleet


@dataclass
class Report:
    violations: list
    evidence: Evidence
    runs: int
    fingerprint: str  # of every arrival and record, with its time


def settings(**given):
    defaults = {field.name: field.metadata for field in dataclasses.fields(Settings)}
    texts = {name: about["default"] for name, about in defaults.items()} | {"mongodb_uri": "mongodb://none"}
    return Settings(**{name: defaults[name]["parse"](str(text)) for name, text in (texts | given).items()})


class World:
    """What all processes share."""

    def __init__(self, seed):
        self.loop, self.pick, self.serial = VirtualLoop(), random.Random(seed), itertools.count()
        self.api, self.mongodb = Server(), Server()
        self.api_server = ApiServer(self.now)
        self.receivers = Receivers(self.now, self.pick, {})
        self.databases, self.seats, self.log = [], [], []
        self._seed = seed

    def now(self):
        return _BEGINS + self.loop.time()

    def install(self, replicas, **given):
        self.databases.append(Database(self.now))
        seats = [Seat(self, settings(**given), self.databases[-1]) for _ in range(replicas)]
        self.seats += seats
        return seats

    def note_end(self, task):
        if not task.cancelled():
            raise task.exception() or AssertionError("a replica ended by itself")

    def run(self, scenario):
        """Returns what the scenario does. The log keeps the operator's errors."""

        async def and_stop():
            try:
                return await scenario
            finally:
                for seat in self.seats:
                    seat.process.kill()
                await asyncio.sleep(5)

        def write(level, message, fields):
            if level >= logging.ERROR:
                self.log.append(f"{message}: {fields}")

        random.seed(self._seed)  # the source of documents' revisions
        with mock.patch.object(log, "_write", write):
            return self.loop.run_until_complete(and_stop())


def trial(seed, size=320, faults=50):
    world = World(seed)
    evidence = world.run(_scenario(world, size, faults))
    trace = [(a.at, a.headers) for a in evidence.arrivals], evidence.objects, evidence.records
    runs = len({arrival.run_id for arrival in evidence.arrivals}) + len(evidence.objects)
    crashes = [("crash", str(line)) for line in world.log + world.loop.errors]
    return Report(check(evidence) + crashes, evidence, runs, hashlib.sha256(repr(trace).encode()).hexdigest())


def summary(seed):
    gc.set_threshold(50_000, 10, 100)  # as in the operator: most of what is allocated stays
    try:
        report = trial(seed)
    except AssertionError as error:
        return seed, 0, 0, [("stalled", str(error))]
    return seed, len(report.evidence.faults), report.runs, report.violations


async def _scenario(world, size, faults):
    # Half of the trials have so little room that runs queue for it.
    limits = {
        "status_rate": _STATUS_RATE,
        "max_in_flight_per_destination": world.pick.choice([size // 8, 500]),
    }
    seats = world.install(2, label_selector="shard!=b", **limits)
    world.install(1, label_selector="shard=b", instance="b", **limits)
    author = Author(world.api_server.request, world.now, world.pick, "shop", "http://receiver", size, "aab")
    world.receivers.lives, world.receivers.partner_allows = author.lives, max(2, size // 25)
    author.start()

    async def churn():
        while True:
            await asyncio.sleep(0.7)
            if not world.api.down:
                author.change_one()
                if world.pick.random() < 0.4:
                    author.request_one()

    nemesis, churning = Nemesis(world, seats, author), asyncio.create_task(churn())
    for _ in range(faults):
        await nemesis.cause_next()
    churning.cancel()
    await until(author.all_seen, 60)
    author.suspend_all()
    await until(author.all_finished, 150)
    for life in author.living.values():
        life.statuses.append(await until(lambda life=life: author.final_status(life), 150))
        assert life.statuses[-1], f"{life.name} never came to rest: {author.get(life)['status']}"
    await asyncio.sleep(60)  # for attempts that status does not show yet
    for database in world.databases:
        nemesis.keep_history(database)
    states = [state for database in world.databases for state in database.jobs.values()]
    return Evidence(
        lives=list(author.lives.values()),
        arrivals=world.receivers.arrivals,
        objects=world.receivers.objects,
        refused=world.receivers.refused,
        records=[document(uid, record) for uid, record in nemesis.archive.values()],
        faults=nemesis.faults,
        queues=author.queues,
        waiting={run_id(state.uid, run.scheduled, run.request) for state in states for run in state.waiting},
    )
