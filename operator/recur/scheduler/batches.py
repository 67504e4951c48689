"""The reconciler's writes that are under way."""

import asyncio
from collections import Counter
from collections.abc import Container, Iterator
from typing import NamedTuple

from recur.executor.admission import Permit
from recur.scheduler.committer import Write, Written
from recur.scheduler.entry import Entry
from recur.scheduler.parts import Parts

_AT_ONCE = 3
_QUIET_AT_ONCE = 2  # further batches, for the namespaces that are not busy
_BUSY_FROM = 8  # writes of one namespace in a batch
_ITEMS_PER_WRITE = 8  # so many requests or records make a document count as one write more
_BUSY_FOR = 5  # seconds


class Pending(NamedTuple):
    """One job's write, with what is needed once it has landed."""

    entry: Entry
    write: Write
    permit: Permit | None  # for the run that it claims
    lapses: int  # the heartbeat's, at the time of the decision
    results_only: bool  # this replica was not fit to decide anything else


class Batches:
    """A large batch is slow, so while some namespaces are busy the others get batches of their own."""

    def __init__(self, parts: Parts) -> None:
        self._committer, self._alarm, self._monotonic = (
            parts.committer,
            parts.queue.alarm,
            parts.clock.monotonic,
        )
        self._under_way: dict[asyncio.Task[list[Written]], tuple[list[Pending], bool]] = {}
        self._busy_until: dict[str, float] = {}

    def __bool__(self) -> bool:
        return bool(self._under_way)

    def openings(self) -> Iterator[Container[str]]:
        """For each batch that may start now, the namespaces that it must leave out."""
        now, quiet = self._monotonic(), sum(is_quiet for _, is_quiet in self._under_way.values())
        others = len(self._under_way) - quiet
        if self._busy_until:
            self._busy_until = {name: until for name, until in self._busy_until.items() if until > now}
        if self._busy_until and quiet < _QUIET_AT_ONCE:
            yield self._busy_until
        if others < _AT_ONCE:
            yield ()

    def start(self, batch: list[Pending], quiet: bool) -> None:
        """A namespace that turns out to be busy in this batch is written apart from the others at once."""
        counts: Counter[str] = Counter()
        for pending in batch:
            state = pending.write.decision.state
            counts[state.namespace] += 1 + (len(state.requests) + len(state.records)) // _ITEMS_PER_WRITE
        busy = {namespace for namespace, count in counts.items() if count >= _BUSY_FROM}
        self._busy_until |= dict.fromkeys(sorted(busy), self._monotonic() + _BUSY_FOR)
        if 0 < len(busy) < len(counts):
            self._write([pending for pending in batch if pending.entry.namespace not in busy], quiet=True)
            batch = [pending for pending in batch if pending.entry.namespace in busy]
        self._write(batch, quiet and not busy)

    def _write(self, batch: list[Pending], quiet: bool) -> None:
        task = asyncio.create_task(self._committer.commit([pending.write for pending in batch]))
        task.add_done_callback(lambda _: self._alarm.ring())
        self._under_way[task] = batch, quiet

    def finished(self) -> Iterator[tuple[Pending, Written]]:
        for task in [task for task in self._under_way if task.done()]:
            yield from zip(self._under_way.pop(task)[0], task.result(), strict=True)

    async def wait(self) -> None:
        await asyncio.wait(self._under_way, return_when=asyncio.FIRST_COMPLETED)
