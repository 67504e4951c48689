"""History for the CLI."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime

from pymongo import MongoClient
from pymongo.errors import PyMongoError

from recur.api.status import RecentRun
from recur.settings import Unusable, instance_name
from recur.store import database, runs


def read_history(
    uri: str, namespace: str, name: str, since: float | None, failed_only: bool
) -> Iterator[tuple[RecentRun, str | None]]:
    """The records of every job that has had this name, newest first, each with its response or log."""
    query = runs.of_job(namespace, name)
    if since is not None:
        query["completionTime"] = {"$gte": datetime.fromtimestamp(since, UTC)}
    if failed_only:
        query["outcome"] = {"$in": runs.FAILURES}
    client: MongoClient[database.Document] = database.client(MongoClient, uri)
    try:
        found = client.get_default_database(instance_name(os.environ.get("RECUR_INSTANCE", "")))
        if found["meta"].find_one() is None:
            raise Unusable(f"Recur has never used the database {found.name}; name its own in the URI's path")
        for stored in found["runs"].find(query, sort=[("_id", -1)]):
            yield runs.shown(stored), stored.get("response")
    except PyMongoError as error:
        raise Unusable(
            f"cannot read history from {database.masked(uri)}: {database.describe(error)}"
        ) from None
    finally:
        client.close()
