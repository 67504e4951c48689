"""Writes decisions to MongoDB in batches, and takes in whatever turns out to be there."""

import random
from collections.abc import Callable
from typing import NamedTuple

from recur.job import Job
from recur.model import State
from recur.policy.decide import Decision
from recur.scheduler import report
from recur.scheduler.entry import Entry
from recur.scheduler.heartbeat import Heartbeat
from recur.scheduler.history import History
from recur.store.jobs import Change, JobStore

_MOST_UNSAVED = 100  # records in one document; while history takes none, older ones wait in memory only


class Write(NamedTuple):
    entry: Entry
    job: Job | None
    decision: Decision
    expected: str | None
    state: State | None  # None deletes the document


class Writer:
    def __init__(self, store: JobStore, history: History, heartbeat: Heartbeat) -> None:
        self._store, self._history, self._heartbeat = store, history, heartbeat
        # Given the write, the state before it, and whether it is what MongoDB now holds.
        self.on_done: Callable[[Write, State | None, bool], None] = lambda write, before, landed: None

    def stamp(self, decision: Decision) -> State:
        """Makes a decision's state ready to store."""
        state = decision.state
        if len(state.records) > 1:
            new = [record.id for record in decision.noted]
            unsaved = [r for r in state.records[:-1] if r.id in new or self._history.lacks(r)]
            state.records = (*unsaved[-max(_MOST_UNSAVED, len(new)) :], state.records[-1])
        state.rev, state.writes = f"{random.getrandbits(64):016x}", state.writes + 1
        return state

    async def commit(self, writes: list[Write]) -> None:
        if await self._store.swap([Change(write.entry.uid, write.expected, write.state) for write in writes]):
            for write in writes:
                self._landed(write)
            return
        found = await self._store.read(write.entry.uid for write in writes)
        if any(write.state and _regressed(write.entry, found.get(write.entry.uid)) for write in writes):
            await self._heartbeat.beat()  # learn of a new era now, so that the loss is noted only once
            await self._store.ensure_indexes()
        for write in writes:
            entry, before, stored = write.entry, write.entry.state, found.get(write.entry.uid)
            if (stored and stored.rev) == (write.state and write.state.rev):
                self._landed(write)
                continue
            self.take_in(entry, stored)
            self.on_done(write, before, False)

    def take_in(self, entry: Entry, stored: State | None) -> None:
        """Goes on from another's write; or from memory, if MongoDB has lost what it acknowledged."""
        if _regressed(entry, stored):
            entry.lost = True
        elif stored and stored.rev != entry.rev:
            entry.state, entry.lost = stored, False
            self._history.add(entry.uid, stored.records, found=True)
        entry.rev = stored.rev if stored else None

    def _landed(self, write: Write) -> None:
        entry, before, state = write.entry, write.entry.state, write.state
        entry.state, entry.rev, entry.lost = state, state.rev if state else None, False
        if state and write.decision.noted:
            new = [record.id for record in write.decision.noted]
            self._history.add(entry.uid, (record for record in state.records if record.id in new))
            report.noted(state, write.decision.noted)
        self.on_done(write, before, True)


def _regressed(entry: Entry, stored: State | None) -> bool:
    known = entry.state
    if known is None or stored is None:
        return known is not None and entry.rev is not None
    return stored.rev != entry.rev and (stored.era, stored.writes) <= (known.era, known.writes)
