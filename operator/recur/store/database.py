"""The connection, and what all calls share."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any

from pymongo import AsyncMongoClient, MongoClient
from pymongo.asynchronous.database import AsyncDatabase
from pymongo.errors import BulkWriteError, PyMongoError

from recur import log, metrics
from recur.settings import Unusable

Document = dict[str, Any]
Database = AsyncDatabase[Document]
Error = PyMongoError
_DUPLICATE_KEY = 11000
_UNSUPPORTED_SIGN_IN = re.compile(r"[?&;]authMechanism=(MONGODB-AWS|GSSAPI)\b", re.IGNORECASE)

# Keywords win over the URI: no connection string can weaken a guarantee.
_OPTIONS: dict[str, Any] = {
    "w": "majority",
    "journal": True,
    "readConcernLevel": "majority",
    "readPreference": "primary",
    "tz_aware": True,
    "appname": "recur",
    "serverSelectionTimeoutMS": 3000,
    "connectTimeoutMS": 3000,
    "socketTimeoutMS": 20000,
}


def masked(uri: str) -> str:
    """The URI without its credentials and options, either of which may hold a password."""
    return re.sub(r"://.*@", "://***@", uri).partition("?")[0]


def client[Client: (AsyncMongoClient[Document], MongoClient[Document])](
    kind: type[Client], uri: str
) -> Client:
    if found := _UNSUPPORTED_SIGN_IN.search(uri):
        raise Unusable(f"RECUR_MONGODB_URI: authMechanism {found[1]} is not supported; use SCRAM or X.509")
    try:
        return kind(uri, **_OPTIONS)
    except OSError as error:
        why: object = f"a file that it names cannot be used: {error}"
    except (PyMongoError, ValueError) as error:
        # The driver quotes the part that it cannot parse, and that may be half of a password.
        why = (
            "percent-encode any @ : / ? or % in its password, and check its options" if "@" in uri else error
        )
    raise Unusable(f"RECUR_MONGODB_URI: cannot use {masked(uri)}: {why}")


def connect(uri: str, default_name: str) -> Database:
    made: AsyncMongoClient[Document] = client(AsyncMongoClient, uri)
    return made.get_default_database(default_name)


def describe(error: PyMongoError) -> str:
    return re.split(r", Timeout: | \(configured timeouts|, full error", str(error))[0][:300]


def failed(doing: str, error: PyMongoError, **fields: object) -> None:
    metrics.MONGODB_ERRORS.inc()
    log.warn_throttled("A MongoDB call failed and will be repeated", doing, error=describe(error), **fields)


def only_duplicates(error: BulkWriteError) -> bool:
    """Whether all that went wrong is that a unique index refused some of the writes."""
    refused = {problem["code"] for problem in error.details["writeErrors"]}
    return refused == {_DUPLICATE_KEY} and not error.details["writeConcernErrors"]


async def until_acknowledged[T](doing: str, call: Callable[[], Awaitable[T]]) -> T:
    """Repeats a call until it is acknowledged. The call must be safe to repeat."""
    delay = 0.05
    while True:
        try:
            return await call()
        except PyMongoError as error:
            failed(doing, error)
        await asyncio.sleep(delay)
        delay = min(delay * 2, 1)
