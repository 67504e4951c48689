"""The transactional outbox: a record is written with its job's state, and then given to each consumer."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from recur.model import Record, State

_MOST_KEPT = 100  # records in one document; while a consumer takes none, older ones wait in memory only


class Consumer(Protocol):
    """Takes records at its own pace. After a change of leader it may be given one again."""

    def add(self, uid: str, records: Iterable[Record], maybe_again: bool) -> None: ...

    def lacks(self, record: Record) -> bool:
        """Whether it has been given the record, and has yet to make it durable."""

    @property
    def flushed(self) -> bool: ...


class Outbox:
    """A record stays in its job's document until every consumer has it, so a crash loses none."""

    def __init__(self, *consumers: Consumer) -> None:
        self._consumers = consumers

    def add_new(self, state: State, noted: Sequence[Record]) -> None:
        new = [record.id for record in noted]
        records = [record for record in state.records if record.id in new]
        for consumer in self._consumers:
            consumer.add(state.uid, records, maybe_again=False)

    def add_found(self, state: State) -> None:
        """For a document that another process has written."""
        for consumer in self._consumers:
            consumer.add(state.uid, state.records, maybe_again=True)

    def holds(self, record: Record) -> bool:
        return any(consumer.lacks(record) for consumer in self._consumers)

    def to_keep(self, records: tuple[Record, ...], noted: Sequence[Record]) -> tuple[Record, ...]:
        """Those that must stay in the document. The newest always does, since the next may extend it."""
        if len(records) <= 1:
            return records
        new = [record.id for record in noted]
        kept = [record for record in records[:-1] if record.id in new or self.holds(record)]
        return (*kept[-max(_MOST_KEPT, len(new)) :], records[-1])

    @property
    def flushed(self) -> bool:
        return all(consumer.flushed for consumer in self._consumers)
