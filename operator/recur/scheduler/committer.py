"""Writes decisions to MongoDB in batches, and reports what is there afterwards."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from recur import report
from recur.job import Job
from recur.membership.heartbeat import Heartbeat
from recur.model import State
from recur.outbox.outbox import Outbox
from recur.policy.decide import Decision
from recur.policy.definition import definition
from recur.policy.rebuild import has_regressed
from recur.store.jobs import Change, JobStore


class Write(NamedTuple):
    """Stores a decision's state if the document is still at the revision `expected`."""

    job: Job | None
    decision: Decision
    before: State | None  # the state that the writer knew
    expected: str | None
    deletes: bool = False


class Written(NamedTuple):
    landed: bool
    stored: State | None  # what MongoDB now holds


class Committer:
    """Also hands the records of what it writes or finds to the outbox."""

    def __init__(self, store: JobStore, outbox: Outbox, heartbeat: Heartbeat) -> None:
        self._store, self._outbox, self._heartbeat = store, outbox, heartbeat

    async def commit(self, writes: Sequence[Write]) -> list[Written]:
        """Returns once the fate of each write is known, however long MongoDB is away."""
        changes = [self._change(write) for write in writes]
        if await self._store.swap(changes):
            return [self._landed(write) for write in writes]
        found = await self._store.read(change.uid for change in changes)
        pairs = list(zip(writes, changes, strict=True))
        if any(c.state and has_regressed(w.before, w.expected, found.get(c.uid)) for w, c in pairs):
            await self._heartbeat.beat()  # learn of a new epoch now, so that the loss is recorded only once
            await self._store.ensure_indexes()
        results = []
        for write, change in pairs:
            stored = found.get(change.uid)
            if (stored and stored.rev) == (change.state and change.state.rev):
                results.append(self._landed(write))
                continue
            if stored and stored.rev != write.expected:
                self._outbox.add_found(stored)
            results.append(Written(False, stored))
        return results

    def _change(self, write: Write) -> Change:
        state = write.decision.state
        if write.deletes:
            return Change(state.uid, write.expected, None)
        state.records = self._outbox.to_keep(state.records, write.decision.noted)
        if write.expected is None:  # a restore may bring back a document from the job's earlier stay here
            state.writes = max(state.writes, int((self._heartbeat.clock() or 0) * 1000))
        state.rev, state.writes = f"{random.getrandbits(64):016x}", state.writes + 1
        return Change(state.uid, write.expected, state, definition(write.job) if write.job else None)

    def _landed(self, write: Write) -> Written:
        state, noted = write.decision.state, write.decision.noted
        if noted:
            self._outbox.add_new(state, noted)
            report.noted(state, noted)
        return Written(True, None if write.deletes else state)
