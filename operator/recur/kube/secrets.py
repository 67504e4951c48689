"""Secrets, read one at a time and kept only briefly, in memory."""

import base64
import time

from recur.allowance import Allowance
from recur.cache import Cache
from recur.kube.client import ApiError, Kube, path
from recur.semaphores import KeyedSemaphore

LIFETIME = 30  # with the time for which a prepared request may wait, a rotation takes under a minute
MOST_BYTES = 64 * 2**20  # of one namespace's Secrets
_PER_KEY = 150  # bytes besides its name and its value
_READS_AT_ONCE = 8  # for one namespace, so that its burst leaves the API server free for the others
Secret = dict[str, bytes]


class NoSuchSecret(Exception):
    """The Secret does not exist, or its name is not valid."""


class SecretsOverBudget(Exception):
    """The namespace's other Secrets that are in use leave no room for this one."""


def secret_cache(kube: Kube) -> Cache[tuple[str, str], Secret]:
    """Returns a cache whose keys are a namespace and a name."""
    reads, allowance = KeyedSemaphore[str](_READS_AT_ONCE), Allowance(MOST_BYTES, 2 * LIFETIME)

    async def fetch(key: tuple[str, str]) -> Secret:
        async with reads[key[0]]:
            if allowance.may_admit(*key, time.monotonic()):
                secret = await _read(kube, *key)
                size = sum(_PER_KEY + len(name) + len(value) for name, value in secret.items())
                if allowance.admit(*key, size, time.monotonic()):
                    return secret
                del secret  # the failure is cached, with its traceback
        raise SecretsOverBudget

    return Cache(fetch, LIFETIME)


async def _read(kube: Kube, namespace: str, name: str) -> Secret:
    try:
        found = await kube.request("GET", path("v1", "secrets", namespace, name), timeout=10)
    except ApiError as error:
        if error.status in (400, 404, 422):
            raise NoSuchSecret(name) from None
        raise
    return {key: base64.b64decode(value) for key, value in (found.get("data") or {}).items()}
