"""Finds what has changed in MongoDB without the leader: other processes' results, and restores."""

import asyncio
import itertools
from collections.abc import Iterable

from recur.messages import DocumentFound, Recheck, Wake
from recur.policy.claim import is_abandoned
from recur.scheduler.parts import Parts
from recur.scheduler.snapshot import Observer, Snapshot, Snapshots

_SWEEP_EVERY = 600  # seconds
_SWEEP_SOON = 3
_POLL_EVERY = 0.25


class Resync(Observer):
    """Compares MongoDB with the snapshots, and tells the reconciler where they differ."""

    def __init__(self, parts: Parts, snapshots: Snapshots) -> None:
        self._parts, self._snapshots = parts, snapshots
        self._monotonic = parts.clock.monotonic
        self._polled: dict[str, None] = {}  # jobs with an attempt that another process holds
        self._epoch = parts.health.heartbeat.epoch
        self._sweep_at = self._monotonic() + _SWEEP_EVERY

    def published(self, uid: str, before: Snapshot | None, after: Snapshot | None) -> None:
        if after and after.has_foreign_attempts:
            self._polled[uid] = None
        elif self._polled:
            self._polled.pop(uid, None)

    def sweep_soon(self) -> None:
        self._sweep_at = min(self._sweep_at, self._monotonic() + _SWEEP_SOON)

    async def ensure_indexes(self) -> None:
        await asyncio.gather(self._parts.jobs.ensure_indexes(), self._parts.runs.ensure_indexes())

    async def run(self) -> None:
        parts = self._parts
        while True:
            await asyncio.sleep(_POLL_EVERY if self._polled else 1)
            if self._epoch != parts.health.heartbeat.epoch:
                self._epoch, self._sweep_at = parts.health.heartbeat.epoch, 0
                await self.ensure_indexes()
                for uid, snapshot in self._snapshots.items():
                    parts.queue.put(Recheck(snapshot.state.namespace, uid))
            if self._monotonic() > self._sweep_at:
                self._sweep_at = self._monotonic() + _SWEEP_EVERY
                async for revs in parts.jobs.revisions():
                    await self._read(uid for uid, rev in revs.items() if rev != self._known_rev(uid))
            await self._poll()

    async def _poll(self) -> None:
        await self._read(list(self._polled))
        facts = self._parts.facts(may_decide=True)
        for uid in self._polled:
            state = self._snapshots[uid].state
            own = [running.attempt.token for running in self._parts.executor.attempts_of(uid)]
            if any(a.token not in own and is_abandoned(a, state, facts) for a in state.attempts):
                self._parts.queue.put(Wake(state.namespace, uid))

    async def _read(self, uids: Iterable[str]) -> None:
        uids = iter(uids)
        while known := {uid: self._known_rev(uid) for uid in itertools.islice(uids, 1000)}:
            changed = await self._parts.jobs.read(known, unless_at=filter(None, known.values()))
            for uid, stored in changed.items():
                self._parts.queue.put(DocumentFound(stored.namespace, uid, stored, known[uid]))

    def _known_rev(self, uid: str) -> str | None:
        return snapshot.rev if (snapshot := self._snapshots.get(uid)) else None
