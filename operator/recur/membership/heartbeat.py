"""This process's sign of life in MongoDB, and all that it learns in return."""

import asyncio
from collections.abc import Callable

from recur import log
from recur.kube.lease import Lease
from recur.liveness import Liveness
from recur.settings import Unusable
from recur.store import database
from recur.store.meta import Meta, MetaStore

SILENT_AFTER = 15  # seconds without a heartbeat, after which others take a process for dead
FRESH_FOR = 8  # so a process that has not been heard for this long starts nothing
_PERIOD = 1
_WITNESS_AFTER = 3  # after an outage, others get this long to beat again before their silence counts
_FORGET_AFTER = 3600
_IN_USE_AFTER = 4  # seconds for which another install must be seen beating; ours may have a new Lease


class Heartbeat:
    """Beats once a second, and so learns MongoDB's time, who else is alive, and whether it was restored."""

    def __init__(
        self,
        meta: MetaStore,
        lease: Lease,
        process: str,
        where: str,
        liveness: Liveness,
        monotonic: Callable[[], float],
    ) -> None:
        self._meta, self._lease, self._process, self._where = meta, lease, process, where
        self._liveness, self._monotonic = liveness, monotonic
        self.mark = (0, 0)  # the epoch and the beat
        self.lapses = 0  # the times that it may have been taken for dead; each voids its unsent claims
        self._sent = self._steady_since = float("-inf")
        self._offset: float | None = None  # MongoDB's clock, less the monotonic one
        self._alive: frozenset[str] = frozenset()
        self._long_gone: list[str] = []
        self._installs: set[str] = set()  # the UIDs that our Lease has had
        self._rival: tuple[int, float] | None = None
        self._turn = asyncio.Lock()

    @property
    def epoch(self) -> int:
        return self.mark[0]

    @property
    def fresh(self) -> bool:
        return self._monotonic() - self._sent < FRESH_FOR

    @property
    def alive(self) -> frozenset[str] | None:
        return self._alive if self.fresh and self._sent - self._steady_since >= _WITNESS_AFTER else None

    def clock(self) -> float | None:
        return None if self._offset is None else self._offset + self._monotonic()

    async def run(self) -> None:
        while True:
            self._liveness.mark("heartbeat")
            await self.beat()
            await asyncio.sleep(_PERIOD)

    async def beat(self) -> None:
        async with self._turn:
            try:
                for _ in range(3):
                    if await self._try():
                        return
            except database.Error as error:
                self._steady_since = float("inf")
                database.failed("heartbeat", error, uri=self._where)

    async def sign_off(self) -> None:
        await self._meta.forget(self._process)

    async def _try(self) -> bool:
        """False if it had to put something in order first."""
        known, sent = max(self.mark, self._lease.mark), self._monotonic()
        self._installs.add(self._lease.uid)
        meta = await self._meta.beat_if_owned(self._lease.uid, self._process, self._long_gone)
        if meta is None:
            return not await self._claim_database(known[0])
        now = meta.heard[self._process]
        if (meta.epoch, meta.beat) <= known:
            await self._meta.begin_epoch_if_in(meta.epoch, max(int(now * 1000), known[0] + 1))
            return False
        if known[0] and meta.epoch != known[0]:
            log.warning(
                "The database was emptied or restored; jobs are being rebuilt", database=self._meta.name
            )
        lapsed = self._monotonic() - self._sent >= FRESH_FOR
        if lapsed or meta.epoch != self.epoch or self._steady_since > sent:
            self._steady_since = sent
        self.lapses += lapsed
        self.mark, self._sent, self._rival = (meta.epoch, meta.beat), sent, None
        if self._monotonic() - sent < 2:
            self._offset = now - (sent + self._monotonic()) / 2
        self._alive = frozenset(process for process, at in meta.heard.items() if now - at < SILENT_AFTER)
        self._long_gone = [process for process, at in meta.heard.items() if now - at > _FORGET_AFTER]
        return True

    async def _claim_database(self, known_epoch: int) -> bool:
        """Makes the database this install's unless another is using it. False while that is in doubt."""
        meta, now = await self._meta.read(), await self._meta.now()
        if meta is None:
            await self._meta.create_if_absent(self._lease.uid, max(int(now * 1000), known_epoch + 1))
        elif meta.install in self._installs or all(now - at >= SILENT_AFTER for at in meta.heard.values()):
            await self._meta.take_if_unchanged(meta, self._lease.uid)
        else:
            self._refuse_if_beating(meta)
            return False
        return True

    def _refuse_if_beating(self, meta: Meta) -> None:
        if self._rival is None:
            self._rival = meta.beat, self._monotonic()
        elif meta.beat > self._rival[0] and self._monotonic() - self._rival[1] > _IN_USE_AFTER:
            raise Unusable(
                f"database {self._meta.name} is in use by another install of Recur;"
                " give this one its own in the path of RECUR_MONGODB_URI"
            )
