"""The `meta` collection's one document: the format, whose database it is, its epoch, and the heartbeats."""

from collections.abc import Collection
from typing import NamedTuple

from pymongo import ReturnDocument
from pymongo.errors import DuplicateKeyError

from recur.settings import Unusable
from recur.store.database import Database, Document

FORMAT = 1
_ID = {"_id": "recur"}


class Meta(NamedTuple):
    install: str  # the UID of the Lease of the install that uses this database
    epoch: int  # grows each time the database is found emptied or restored
    beat: int  # grows with every heartbeat, so a lower one gives a restore away
    heard: dict[str, float]  # each process's last heartbeat, by MongoDB's clock


class MetaStore:
    """Reads and writes that document. Each write names its precondition."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._meta = database["meta"]
        self.name = database.name

    async def beat_if_owned(self, install: str, process: str, forget: Collection[str] = ()) -> Meta | None:
        update: Document = {"$currentDate": {f"heard.{process}": True}, "$inc": {"beat": 1}}
        if forget:
            update["$unset"] = {f"heard.{gone}": True for gone in forget}
        query = _ID | {"install": install, "format": FORMAT}
        found = await self._meta.find_one_and_update(query, update, return_document=ReturnDocument.AFTER)
        return (found and _meta(found)) or None

    async def read(self) -> Meta | None:
        found = await self._meta.find_one(_ID)
        if found and found["format"] != FORMAT:
            raise Unusable(
                f"database {self.name} has format {found['format']}, and this version of Recur reads"
                f" format {FORMAT}. Run the newer version"
            )
        return (found and _meta(found)) or None

    async def now(self) -> float:
        now: float = (await self._database.command("hello"))["localTime"].timestamp()
        return now

    async def create_if_absent(self, install: str, epoch: int) -> None:
        try:
            await self._meta.insert_one(_ID | {"format": FORMAT, "install": install, "era": epoch, "beat": 0})
        except DuplicateKeyError:
            return

    async def take_if_unchanged(self, seen: Meta, install: str) -> None:
        await self._meta.update_one(
            _ID | {"install": seen.install, "beat": seen.beat}, {"$set": {"install": install}}
        )

    async def begin_epoch_if_in(self, old: int, new: int) -> None:
        await self._meta.update_one(_ID | {"era": old}, {"$set": {"era": new}})

    async def forget(self, process: str) -> None:
        await self._meta.update_one(_ID, {"$unset": {f"heard.{process}": True}})


def _meta(found: Document) -> Meta:
    heard = {process: at.timestamp() for process, at in found.get("heard", {}).items()}
    return Meta(found["install"], int(found["era"]), int(found["beat"]), heard)
