"""History for the CLI."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from pymongo import MongoClient
from pymongo.collection import Collection
from pymongo.errors import PyMongoError

from recur.api.status import RecentRun
from recur.settings import Unusable, instance_name
from recur.store import database, runs

_NOT_IN_STATUS = ("response", "parameters", "requestReason")


@contextmanager
def open_history(uri: str) -> Iterator[Collection[database.Document]]:
    """The `runs` collection. Errors of MongoDB within the block are raised as Unusable."""
    client: MongoClient[database.Document] = database.client(MongoClient, uri)
    try:
        found = client.get_default_database(instance_name(os.environ.get("RECUR_INSTANCE", "")))
        if found["meta"].find_one() is None:
            raise Unusable(f"Recur has never used the database {found.name}; name its own in the URI's path")
        yield found["runs"]
    except PyMongoError as error:
        raise Unusable(
            f"cannot read history from {database.masked(uri)}: {database.describe(error)}"
        ) from None
    finally:
        client.close()


def records_of(
    history: Collection[database.Document], namespace: str, name: str, since: float | None, failed_only: bool
) -> Iterator[tuple[RecentRun, dict[str, Any]]]:
    """The records of every job that has had this name, newest first, each with what status leaves out."""
    query = runs.of_job(namespace, name)
    if since is not None:
        query["completionTime"] = {"$gte": datetime.fromtimestamp(since, UTC)}
    if failed_only:
        query["outcome"] = {"$in": runs.FAILURES}
    for stored in history.find(query, sort=[("_id", -1)]):
        yield runs.shown(stored), {field: stored[field] for field in _NOT_IN_STATUS if field in stored}


def read_history(
    uri: str, namespace: str, name: str, since: float | None, failed_only: bool
) -> Iterator[tuple[RecentRun, dict[str, Any]]]:
    with open_history(uri) as history:
        yield from records_of(history, namespace, name, since, failed_only)
