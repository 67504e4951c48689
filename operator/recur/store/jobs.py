"""The `jobs` collection: one document for each job, changed only by compare-and-swap."""

import sys
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import NamedTuple

import msgspec
from pymongo import DeleteOne, InsertOne, ReplaceOne
from pymongo.errors import BulkWriteError, DuplicateKeyError

from recur import log
from recur.model import State
from recur.store.database import Database, Document, only_duplicates, until_acknowledged
from recur.tasks import read_ahead

_STATE = {"definition": False}
_COMMON = ("namespace", "served_by", "schedule", "timing")  # many jobs have the same, so they share one copy


class Change(NamedTuple):
    uid: str
    expected: str | None  # the revision that must be there; None if no document may be
    state: State | None  # None deletes
    definition: Document | None = None  # for people who read the database; Recur never reads it back


class JobStore:
    """Reads and writes jobs' states."""

    def __init__(self, database: Database) -> None:
        self._jobs = database["jobs"]

    async def ensure_indexes(self) -> None:
        only_held = {"key": {"$exists": True}}

        async def create() -> None:
            while True:
                try:
                    await self._jobs.create_index("key", unique=True, partialFilterExpression=only_held)
                except DuplicateKeyError as error:
                    # A dump is no snapshot, so a restore can bring two holders. The older has let go.
                    twice = (error.details or {})["keyValue"]
                    await self._jobs.find_one_and_update(twice, {"$unset": {"key": True}}, sort=[("era", 1)])
                else:
                    return

        await until_acknowledged("index", create)

    async def swap(self, changes: Sequence[Change]) -> bool:
        """Makes each change whose expectation holds. If this returns False, read back to learn which did.

        A write whose fate is unknown may still land later, so it is repeated until MongoDB answers.
        Once this returns, every change has either been made or can no longer be.
        """
        writes = [_write(change) for change in changes]

        async def send() -> bool:
            try:
                done = await self._jobs.bulk_write(writes, ordered=False)
            except BulkWriteError as error:
                if not only_duplicates(error):
                    raise
                return False
            return done.inserted_count + done.matched_count + done.deleted_count == len(writes)

        return await until_acknowledged("write jobs", send)

    async def read(self, uids: Iterable[str], unless_at: Iterable[str] = ()) -> dict[str, State]:
        """The documents of those jobs, but for any that are still at one of the given revisions."""
        query = {"_id": {"$in": list(uids)}, "rev": {"$nin": list(unless_at)}}
        found = await until_acknowledged(
            "read jobs", lambda: self._jobs.find(query, _STATE, batch_size=5000).to_list()
        )
        return {document["_id"]: _state(document) for document in found}

    async def scan(self) -> AsyncIterator[list[State]]:
        async for page in read_ahead(self._pages(_STATE)):
            yield [_state(document) for document in page]

    async def revisions(self) -> AsyncIterator[dict[str, object]]:
        async for page in self._pages({"rev": True}):
            yield {document["_id"]: document.get("rev") for document in page}

    async def _pages(self, projection: Document) -> AsyncIterator[list[Document]]:
        after = ""

        async def page() -> list[Document]:
            query = {"_id": {"$gt": after}}
            return await self._jobs.find(
                query, projection, sort=[("_id", 1)], limit=1000, batch_size=1000
            ).to_list()

        while found := await until_acknowledged("list jobs", page):
            yield found
            after = found[-1]["_id"]


def _write(change: Change) -> InsertOne[Document] | ReplaceOne[Document] | DeleteOne:
    expected = {"_id": change.uid, "rev": change.expected or None}
    if change.state is None:
        return DeleteOne(expected)
    document = msgspec.to_builtins(change.state)
    if change.definition:
        document["definition"] = change.definition
    return InsertOne(document) if change.expected is None else ReplaceOne(expected, document)


def _state(document: Document) -> State:
    try:
        state = msgspec.convert(document, State)
    except msgspec.ValidationError as error:
        log.warning("A job's document is damaged and will be rebuilt", uid=document["_id"], error=str(error))
        return State(
            document["_id"], "", "", rev=document.get("rev", "")
        )  # of no epoch, so it counts as lost
    for field in _COMMON:
        setattr(state, field, sys.intern(getattr(state, field)))
    return state
