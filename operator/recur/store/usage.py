"""How much room history takes, and whose records are the oldest."""

from typing import NamedTuple

from pymongo.errors import OperationFailure
from pymongo.read_concern import ReadConcern

from recur.store.database import Database, Document

_NO_SUCH_COLLECTION = 26
_SAMPLE = 5000
_SIZE = {"$bsonSize": "$$ROOT"}


class Stored(NamedTuple):
    id: str
    uid: str
    sequence: int
    size: int
    succeeded_at: float | None


class HistoryUsage:
    """The queries with which history is kept within its size."""

    def __init__(self, database: Database) -> None:
        self._runs = database["runs"].with_options(read_concern=ReadConcern())

    async def ensure_index(self) -> None:
        """Only for a history that has reached its cap, because the index makes each write dearer."""
        await self._runs.create_index(["namespace", "sequence", "_id"])

    async def size(self) -> int:
        over_shards = {"$group": {"_id": None, "size": {"$sum": "$storageStats.size"}}}
        try:
            return sum(
                found["size"]
                for found in await self._aggregate({"$collStats": {"storageStats": {}}}, over_shards)
            )
        except OperationFailure as error:
            if error.code == _NO_SUCH_COLLECTION:
                return 0
            raise

    async def by_namespace(self, size: int) -> dict[str, float]:
        """Each namespace's part of `size`, from a sample, so that it costs the same for any history."""
        grouped = {"$group": {"_id": "$namespace", "size": {"$sum": _SIZE}}}
        found = await self._aggregate({"$sample": {"size": _SAMPLE}}, grouped)
        sampled = sum(group["size"] for group in found)
        return {group["_id"]: size * group["size"] / sampled for group in found}

    async def oldest(self, namespace: str, after: tuple[int, str], count: int) -> list[Stored]:
        """`after` is a record's sequence and id."""
        later: list[Document] = [
            {"sequence": {"$gt": after[0]}},
            {"sequence": after[0], "_id": {"$gt": after[1]}},
        ]
        fields = dict.fromkeys(["uid", "sequence", "outcome", "completionTime"], 1)
        found = await self._aggregate(
            {"$match": {"$or": [{"namespace": namespace, **each} for each in later]}},
            {"$sort": {"sequence": 1, "_id": 1}},
            {"$limit": count},
            {"$project": {**fields, "size": _SIZE}},
        )
        return [
            Stored(
                record["_id"],
                record["uid"],
                record["sequence"],
                record["size"],
                record["completionTime"].timestamp() if record["outcome"] == "Succeeded" else None,
            )
            for record in found
        ]

    async def delete(self, ids: list[str]) -> int:
        return (await self._runs.delete_many({"_id": {"$in": ids}})).deleted_count

    async def _aggregate(self, *stages: Document) -> list[Document]:
        return await (await self._runs.aggregate(list(stages))).to_list()
