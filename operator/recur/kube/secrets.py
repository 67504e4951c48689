"""Secrets, read one at a time and kept only briefly, in memory."""

import base64

from recur.cache import Cache
from recur.kube.client import ApiError, Kube, path

LIFETIME = 30  # with the time for which a prepared request may wait, a rotation takes under a minute
Secret = dict[str, bytes]


class NoSuchSecret(Exception):
    """The Secret does not exist, or its name is not valid."""


def secret_cache(kube: Kube) -> Cache[tuple[str, str], Secret]:
    """Returns a cache whose keys are a namespace and a name."""

    async def fetch(key: tuple[str, str]) -> Secret:
        try:
            found = await kube.request("GET", path("v1", "secrets", *key), timeout=10)
        except ApiError as error:
            if error.status in (400, 404, 422):
                raise NoSuchSecret(key[1]) from None
            raise
        return {name: base64.b64decode(value) for name, value in (found.get("data") or {}).items()}

    return Cache(fetch, LIFETIME)
