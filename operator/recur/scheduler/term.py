"""A term as leader: loading the fleet, keeping up with what others write, and letting go."""

import asyncio
import itertools
import time
from collections.abc import Callable

from recur import log
from recur.controller.view import View
from recur.liveness import Liveness
from recur.model import State
from recur.policy.claim import is_abandoned
from recur.policy.rebuild import is_behind
from recur.scheduler.entry import Entry
from recur.scheduler.fleet import Fleet
from recur.scheduler.footing import Footing
from recur.scheduler.history import History
from recur.scheduler.loop import Loop
from recur.scheduler.writer import Writer
from recur.store.jobs import JobStore
from recur.store.runs import RunStore
from recur.tasks import Alarm, Yielder, cancel

_SWEEP_EVERY = 600
_SWEEP_SOON = 3
_POLL_EVERY = 0.25


class Terms:
    def __init__(
        self,
        view: View,
        fleet: Fleet,
        loop: Loop,
        writer: Writer,
        history: History,
        jobs: JobStore,
        runs: RunStore,
        footing: Footing,
        liveness: Liveness,
    ) -> None:
        self._view, self._fleet, self._loop, self._writer, self._history = view, fleet, loop, writer, history
        self._jobs, self._runs, self._footing, self._liveness = jobs, runs, footing, liveness
        self.on_begin: list[Callable[[], None]] = []
        self.on_end: list[Callable[[], None]] = []
        self.on_state: Callable[[Entry, State | None], None] = lambda entry, before: None
        self._foreign: set[Entry] = set()  # with attempts that another process holds
        self._alarm = Alarm()
        footing.on_change = self._alarm.ring
        self._sweep_at = 0.0
        loop.on_state = self._state_changed
        loop.on_key_refused = self._sweep_soon

    async def run(self) -> None:
        while True:
            self._liveness.mark("terms")
            if not self._footing.leading:
                await self._alarm.sleep(1)
                continue
            term = self._footing.elector.term
            try:
                async with asyncio.TaskGroup() as group:
                    leading = group.create_task(self._lead(term))
                    while self._footing.leading and self._footing.elector.term == term:
                        self._liveness.mark("terms")
                        await self._alarm.sleep(1)
                    await cancel([leading])
            finally:
                self._foreign.clear()
                self._loop.end_term()
                for listener in self.on_end:
                    listener()

    async def _lead(self, term: int) -> None:
        started, era = time.monotonic(), self._footing.heartbeat.era
        self._loop.begin_term(term)
        await self._ensure_indexes()
        await self._load(era)
        await self._survey()
        for listener in self.on_begin:
            listener()
        log.info("Firing", jobs=len(self._view.jobs), loadedInMs=round((time.monotonic() - started) * 1000))
        self._sweep_at = time.monotonic() + _SWEEP_EVERY
        while True:
            await asyncio.sleep(_POLL_EVERY if self._foreign else 1)
            if era != self._footing.heartbeat.era:
                era, self._sweep_at = self._footing.heartbeat.era, 0
                await self._ensure_indexes()
                for entry in self._fleet.entries.values():
                    self._loop.touch_later(entry)
            if time.monotonic() > self._sweep_at:
                self._sweep_at = time.monotonic() + _SWEEP_EVERY
                await self._sweep()
            await self._refresh(list(self._foreign))

    async def _ensure_indexes(self) -> None:
        await asyncio.gather(self._jobs.ensure_indexes(), self._runs.ensure_indexes())

    async def _load(self, era: int) -> None:
        fleet = self._fleet
        kept = list(fleet.entries.values())
        async for page in self._jobs.scan():
            for state in page:
                entry = fleet.entries.get(state.uid)
                if entry and entry.state:  # it has attempts from an earlier term
                    while entry.busy:
                        await asyncio.sleep(0.01)
                    if entry.state and state.writes > entry.state.writes:
                        self._writer.take_in(entry, state)
                else:
                    fleet.admit_stored(state, era)
                    self._history.add(state.uid, state.records, found=True)
        for entry in kept:  # MongoDB may have lost what other leaders did with these
            status = self._view.status(entry.uid) if entry.uid in self._view.jobs else None
            if entry.state and status and not entry.busy and is_behind(entry.state, status):
                fleet.admit_stored(entry.state, era)

    async def _survey(self) -> None:
        """Learns every job's plan before any starts, so that priorities and keys order them all."""
        fleet, loop = self._fleet, self._loop
        while not self._footing.may_decide():
            await asyncio.sleep(0.05)
        for uid in self._view.jobs:
            fleet.entry(uid)
        yielder = Yielder()
        for entry in list(fleet.entries.values()):
            loop.survey(entry)
            self._note_foreign(entry)
            await yielder.now_and_then()
        loop.open()

    def _sweep_soon(self) -> None:
        self._sweep_at = min(self._sweep_at, time.monotonic() + _SWEEP_SOON)

    async def _sweep(self) -> None:
        """Finds documents that are not as this leader knows them, such as a restore brings back."""
        entries = self._fleet.entries
        async for revs in self._jobs.revisions():
            await self._refresh([e for uid, rev in revs.items() if (e := entries.get(uid)) and e.rev != rev])
            if strays := [uid for uid in revs if uid not in entries]:
                for state in (await self._jobs.read(strays)).values():
                    if state.uid not in entries:
                        entry = self._fleet.admit_stored(state, self._footing.heartbeat.era)
                        self._history.add(state.uid, state.records, found=True)
                        self._note_foreign(entry)
                        self._loop.touch_later(entry)

    async def _refresh(self, doubted: list[Entry]) -> None:
        entries = iter(doubted)
        while chunk := list(itertools.islice(entries, 1000)):
            revs = {entry.uid: entry.rev or "" for entry in chunk}
            changed = await self._jobs.read(revs, unless_at=revs.values())
            facts = self._loop.facts()
            for entry in chunk:
                before, stored = entry.state, changed.get(entry.uid)
                if entry.busy or (entry.rev or "") != revs[entry.uid]:
                    continue
                if stored:
                    self._writer.take_in(entry, stored)
                    self._fleet.hold_key(entry, entry.state.key if entry.state else None)
                    self._state_changed(entry, before)
                    self._loop.touch(entry)
                elif before and any(is_abandoned(attempt, before, facts) for attempt in before.attempts):
                    self._loop.touch(entry)
                self._note_foreign(entry)

    def _state_changed(self, entry: Entry, before: State | None) -> None:
        self._note_foreign(entry)
        self.on_state(entry, before)

    def _note_foreign(self, entry: Entry) -> None:
        own = [flight.attempt.token for flight in entry.flights]
        if entry.state and any(attempt.token not in own for attempt in entry.state.attempts):
            self._foreign.add(entry)
        else:
            self._foreign.discard(entry)
