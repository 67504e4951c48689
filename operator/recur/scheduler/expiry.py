"""Deletes RunRequests a day after they have finished."""

import asyncio

from recur import api, log
from recur.kube.client import ApiError, Object, path
from recur.request import expires_at
from recur.scheduler.parts import Parts

_LOOK_EVERY, _REST = 2, 600  # seconds
_AT_ONCE = 4


async def expire_requests(parts: Parts) -> None:
    """The view holds no finished request, only the earliest expiry. When that has come, all are listed."""
    requests = parts.view.requests
    while True:
        await asyncio.sleep(_LOOK_EVERY)
        earliest = requests.first_expiry
        if parts.health.now() < earliest or not parts.health.may_send():
            continue
        requests.first_expiry = float("inf")
        try:
            earliest = min(
                [await _sweep(parts, namespace) for namespace in parts.settings.namespaces or [""]]
            )
        except ApiError as error:
            log.warn_throttled("Cannot list finished RunRequests", "expire requests", error=str(error))
        finally:
            requests.first_expiry = min(requests.first_expiry, earliest)
        await asyncio.sleep(_REST if earliest < float("inf") else 0)


async def _sweep(parts: Parts, namespace: str) -> float:
    """Returns the earliest expiry among those that are left."""
    earliest, room = float("inf"), asyncio.Semaphore(_AT_ONCE)

    async def expire(found: Object) -> None:
        nonlocal earliest
        expiry, metadata = expires_at(found), found["metadata"]
        if parts.health.now() >= expiry:
            where = path(api.API_VERSION, api.REQUEST_PLURAL, metadata["namespace"], metadata["name"])
            try:
                async with room:
                    await parts.kube.request("DELETE", where, {"preconditions": {"uid": metadata["uid"]}})
                return
            except ApiError as error:
                log.warn_throttled("Cannot delete a finished RunRequest", "expire requests", error=str(error))
        earliest = min(earliest, expiry)

    async for page in parts.kube.pages(path(api.API_VERSION, api.REQUEST_PLURAL, namespace)):
        await asyncio.gather(*map(expire, page["items"]))
    return earliest
