"""The `runs` collection: history. An id begins with namespace/name/sequence, so `_id` orders it."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from pymongo import InsertOne, ReplaceOne
from pymongo.errors import BulkWriteError

from recur.api.status import RecentRun
from recur.api.values import stamp
from recur.model import Record, run_id
from recur.store.database import Database, Document, only_duplicates, until_acknowledged

FAILURES = ["Failed", "Interrupted", "StateLost"]
SEARCHED, _MOST_FOUND = 100_000, 2000  # records
_LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class RunStore:
    """Writes records, and reads a job's newest."""

    def __init__(self, database: Database, retention: float, failure_retention: float) -> None:
        self._runs = database["runs"]
        self._retention, self._failure_retention = retention, failure_retention

    async def ensure_indexes(self) -> None:
        await until_acknowledged("index", lambda: self._runs.create_index("expiresAt", expireAfterSeconds=0))

    def expires(self, record: Record) -> float:
        kept = self._failure_retention if record.outcome in FAILURES else self._retention
        if record.outcome == "Succeeded" and ((record.attempt or 0) > 1 or record.trigger == "Backfill"):
            kept = max(kept, self._failure_retention)  # or the failure that it made up for would be retried
        return min(record.completed + kept, _LAST_DATE)

    async def add(self, records: Collection[tuple[str, Record]]) -> None:
        """Stores (UID, record) pairs. Storing one again changes nothing, and a stretch only ever grows."""
        writes = [
            InsertOne(self._document(uid, record))
            if record.count is None
            else ReplaceOne(
                {"_id": record.id, "count": {"$lt": record.count}}, self._document(uid, record), True
            )
            for uid, record in records
        ]

        async def send() -> None:
            try:
                await self._runs.bulk_write(writes, ordered=False)
            except BulkWriteError as error:
                if not only_duplicates(error):
                    raise

        await until_acknowledged("write history", send)

    async def present(self, ids: list[str]) -> set[str]:
        query = {"_id": {"$in": ids}}
        found = await until_acknowledged(
            "read history", lambda: self._runs.find(query, ["_id"], batch_size=5000).to_list()
        )
        return {document["_id"] for document in found}

    async def newest(self, namespace: str, name: str, uid: str, count: int) -> list[RecentRun]:
        query = of_job(namespace, name) | {"uid": uid}
        found = await until_acknowledged(
            "read history", lambda: self._runs.find(query, sort=[("_id", -1)], limit=count).to_list()
        )
        return [shown(document) for document in found]

    async def of_runs(
        self, namespace: str, name: str, uid: str, run_ids: Sequence[str], skipped_for: Sequence[str]
    ) -> list[Document]:
        """Newest first, the records of those runs, and then some stretches of skips for those reasons.

        No index would serve, so it looks no further than the job's newest `SEARCHED` records.
        """

        async def find(wanted: Document) -> list[Document]:
            pipeline: list[Document] = [
                {"$match": of_job(namespace, name)},
                {"$sort": {"_id": -1}},
                {"$limit": SEARCHED},
                {"$match": wanted | {"uid": uid}},
                {"$limit": _MOST_FOUND},
                {"$unset": "response"},
            ]
            return await (await self._runs.aggregate(pipeline)).to_list()

        own = await until_acknowledged("read history", lambda: find({"runId": {"$in": list(run_ids)}}))
        if {found["runId"] for found in own} >= set(run_ids):
            return own
        skips = {"outcome": "Skipped", "reason": {"$in": list(skipped_for)}}
        return own + await until_acknowledged("read history", lambda: find(skips))

    def _document(self, uid: str, record: Record) -> Document:
        return document(uid, record) | {"expiresAt": _date(self.expires(record))}


def of_job(namespace: str, name: str) -> Document:
    return {"_id": {"$gt": f"{namespace}/{name}/", "$lt": f"{namespace}/{name}/:"}}


def document(uid: str, record: Record) -> Document:
    namespace, name, _ = record.id.split("/", 2)
    started, last = record.started, record.last_scheduled
    fields = {
        "_id": record.id,
        "uid": uid,
        "namespace": namespace,
        "name": name,
        "sequence": record.sequence,
        "runId": run_id(uid, record.scheduled, record.request) if record.attempt or record.final else None,
        "attempt": record.attempt,
        "trigger": record.trigger,
        "request": record.request,
        "retriedBy": record.retried_by,
        "parameters": record.parameters,
        "requestReason": record.request_reason,
        "lastSuccess": record.last_success,
        "recurring": record.recurring,
        "scheduledTime": _date(record.scheduled),
        "startTime": started and _date(started),
        "completionTime": _date(record.completed),
        "durationMs": started and max(0, round((record.completed - started) * 1000)),
        "outcome": record.outcome,
        "reason": record.reason,
        "message": record.message,
        "httpStatus": record.http_status,
        "response": record.response,
        "objectName": record.object_name,
        "final": record.final or None,
        "count": record.count,
        "lastScheduledTime": last and _date(last),
    }
    return {field: value for field, value in fields.items() if value is not None}


def shown(stored: Document) -> RecentRun:
    """A record as status shows it: without a response or a log."""

    def time(field: str) -> str | None:
        return stamp(int(stored[field].timestamp())) if field in stored else None

    return RecentRun(
        id=stored["_id"],
        outcome=stored["outcome"],
        reason=stored["reason"],
        trigger=stored["trigger"],
        scheduled_time=time("scheduledTime") or "",
        completion_time=time("completionTime") or "",
        message=stored.get("message"),
        run_id=stored.get("runId"),
        attempt=stored.get("attempt"),
        request=stored.get("request"),
        retried_by=stored.get("retriedBy"),
        start_time=time("startTime"),
        duration_ms=stored.get("durationMs"),
        http_status=stored.get("httpStatus"),
        object_name=stored.get("objectName"),
        final=stored.get("final"),
        count=stored.get("count"),
        last_scheduled_time=time("lastScheduledTime"),
    )


def _date(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)
