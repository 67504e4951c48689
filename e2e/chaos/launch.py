"""`recur operator` with handles for faults that cannot be caused from outside.

On SIGUSR1 it reads an order from the file CHAOS_ORDERS. CHAOS_PORTS leads MongoDB's members through proxies,
which a URI cannot do for a replica set. CHAOS_REMOVE names safeguards to take out.
"""

import asyncio
import contextlib
import json
import os
import signal
import time
from pathlib import Path

import uvloop

from recur import liveness
from recur.actions import diagnosis
from recur.actions.http.transport import CurlTransport
from recur.actions.objects import Objects
from recur.cli.main import main
from recur.controller.sync import Sync
from recur.membership.elector import Elector
from recur.policy import draft, due, keys
from recur.scheduler.parts import Parts
from recur.scheduler.resync import Resync
from recur.status import contest
from recur.store import jobs
from recur.store.runs import RunStore

orders = {}


def take_orders(*_):
    orders.update(json.loads(Path(os.environ["CHAOS_ORDERS"]).read_text()))


def wrap(owner, name, before=None, after=None):
    """Adds steps around an async method."""
    original = getattr(owner, name)

    async def wrapped(self, *arguments):
        if before:
            await before(*arguments)
        result = await original(self, *arguments)
        if after:
            after(*arguments)
        return result

    setattr(owner, name, wrapped)


def crash_after(point, happened=lambda *_: True):
    def check(*arguments):
        if orders.get("crash") == point and happened(*arguments):
            os._exit(137)

    return check


def add_crash_points():
    def any_state(test):
        return lambda changes: any(change.state and test(change.state) for change in changes)

    wrap(jobs.JobStore, "swap", after=crash_after("claim", any_state(lambda state: state.attempts)))
    settled = any_state(lambda state: state.records and not state.attempts)
    wrap(jobs.JobStore, "swap", after=crash_after("result", settled))
    wrap(CurlTransport, "handle_async_request", after=crash_after("send"))
    wrap(Objects, "create", after=crash_after("create"))
    wrap(RunStore, "add", after=crash_after("history"))


def add_failures():
    async def hang_if_told(*_):
        if orders.get("hang") == "elector":
            await asyncio.Event().wait()

    async def swallow_a_cancellation_if_told(*_):
        if orders.pop("deaf", None):
            print(json.dumps({"level": "info", "message": "Deaf"}), flush=True)
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()

    wrap(Elector, "_step", before=hang_if_told)
    wrap(Resync, "_poll", before=swallow_a_cancellation_if_told)
    facts, observe = Parts.facts, Sync.observe

    def failing_facts(self, may_decide):
        assert orders.get("fail") != "loop"
        return facts(self, may_decide)

    async def failing_observe(self, request, send):
        if orders.get("fail") == "watch":
            raise RuntimeError(orders.pop("fail"))
        return await observe(self, request, send)

    Parts.facts, Sync.observe = failing_facts, failing_observe
    liveness.STALLED_AFTER = float(os.environ.get("CHAOS_STALLED_AFTER", liveness.STALLED_AFTER))
    contest.PATIENCE = float(os.environ.get("CHAOS_TAKE_OVER_AFTER", contest.PATIENCE))
    if "CHAOS_STUCK_AFTER" in os.environ:  # in place of ten minutes, and of an hour
        diagnosis.PATIENCE = due.BLOCKING_AFTER = float(os.environ["CHAOS_STUCK_AFTER"])


def delay_answers(owner, name):
    """A call that begins under the order `delay="new"` returns only once that is set to None."""
    original = getattr(owner, name)

    async def delayed(*arguments):
        caught = orders.get("delay") == "new"
        result = await original(*arguments)
        while caught and orders["delay"]:
            await asyncio.sleep(0.05)
        return result

    setattr(owner, name, delayed)


def remove(safeguard):
    if safeguard == "lease":  # every replica believes that it leads
        Elector.leading = property(
            lambda self: not self._replica.stopping and self._replica.database_mark()[0] > 0
        )
    elif safeguard == "conditions":
        jobs._write = lambda change: jobs.ReplaceOne(
            {"_id": change.uid}, jobs.msgspec.to_builtins(change.state or {}), upsert=True
        )
    elif safeguard == "overlap":
        due._may_start = lambda *_: True
        keys.Keys.turn = lambda *_: keys.ANY_PLACE
        due.skip_overlapping = lambda *_: None
    elif safeguard == "records":
        draft.Draft.stretch = lambda *_, **__: 1


def redirect(ports):
    resolve = uvloop.Loop.getaddrinfo

    def through_proxy(loop, host, port, **named):
        return resolve(loop, host, ports.get(str(port), port), **named)

    uvloop.Loop.getaddrinfo = through_proxy


if __name__ == "__main__":
    true_time = time.time
    time.time = lambda: true_time() + orders.get("clock", 0)
    signal.signal(signal.SIGUSR1, take_orders)
    redirect(json.loads(os.environ["CHAOS_PORTS"]))
    add_crash_points()
    add_failures()
    delay_answers(Objects, "create")
    delay_answers(RunStore, "newest")
    for name in os.environ["CHAOS_REMOVE"].split():
        remove(name)
    main(["operator"])
