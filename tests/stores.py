"""The three stores as a test calls them, on MongoDB or on the simulation's stand-ins."""

import asyncio
import contextlib
import itertools
import time

from e2e.simulation import store as simulated
from recur.model import Record, State
from recur.store import database
from recur.store.jobs import Change, JobStore
from recur.store.meta import MetaStore
from recur.store.runs import RunStore

_numbers = itertools.count()


SERVERS = {
    "7": (0, 7),
    "7-set": (1, 7),
    "8": (0, 8),
    "8-set": (1, 8),
}  # the members of a set, and the version


@contextlib.contextmanager
def opened(server):
    """A new database on that server, or the stand-in if there is none."""
    with asyncio.Runner() as runner:
        made = Store(server, runner.run) if server else StandIn(runner.run)
        yield made
        if server:
            runner.run(made.database.client.close())


class Store:
    def __init__(self, server, run):
        name = f"store-{next(_numbers)}"
        self.uri, self.raw, self.run = server.uri(name), server.client[name], run
        self.database = database.connect(self.uri, "unused")
        self.jobs, self.runs = JobStore(self.database), RunStore(self.database, 1000, 9000)
        self.meta = MetaStore(self.database)
        run(self.jobs.ensure_indexes())
        run(self.runs.ensure_indexes())

    def drop_jobs(self):
        self.raw.jobs.drop()

    def swap(self, *changes):
        return self.run(self.jobs.swap([Change(*change) for change in changes]))


class StandIn(Store):
    def __init__(self, run):
        self.run, self.database = run, simulated.Database(time.time)
        kinds = simulated.Jobs, simulated.Runs, simulated.Metadata
        self.jobs, self.runs, self.meta = (kind(self.database, link=self) for kind in kinds)
        run(self.jobs.ensure_indexes())

    def drop_jobs(self):
        self.database.wipe()

    async def call(self, operation):
        return operation()

    def passed(self, point):
        pass


def state(uid, rev, **fields):
    return State(uid, "shop", uid, rev=rev, **fields)


def record(number, outcome="Succeeded", name="job", **fields):
    return "uid", Record(
        f"shop/{name}/{number:016d}/uid", number, outcome, outcome, number, time.time() + number, **fields
    )
