"""Reads the Secret values that a request needs, within its namespace's limits."""

import time

from recur.actions.base import deferred
from recur.actions.http.secrets import Secrets, authorities_of, only_used, secret_keys
from recur.allowance import Allowance
from recur.api.http import Http
from recur.kube.client import ApiError, Kube
from recur.kube.secrets import MOST_BYTES, NoSuchSecret, SecretsOverBudget, secret_cache

_SMALL = 8 * 1024  # bytes of one request's values, or of one bundle of authorities
# Each large bundle stops the process for tens of milliseconds whenever connections with it begin.
_LARGE_BUNDLES, _BUNDLE_COUNTS_FOR = 512 * 1024, 3600  # bytes and seconds
_TOO_MANY_SECRETS = (
    f"The Secrets that this namespace's jobs have used in the last minute hold over {MOST_BYTES >> 20} MiB."
    " Move the keys that jobs need into smaller Secrets"
)
_TOO_MANY_BUNDLES = (
    f"This namespace's jobs have used over {_LARGE_BUNDLES >> 10} KiB of other large CA bundles in the last"
    " hour. Share one bundle, or give tls.caSecretRef only the authority that the receiver needs"
)


class SecretReader:
    """Gives a request its own keys and no others, so that one in flight holds no whole Secret."""

    def __init__(self, kube: Kube) -> None:
        self._cache = secret_cache(kube)
        self._bundles = Allowance(_LARGE_BUNDLES, _BUNDLE_COUNTS_FOR)

    def peek(self, namespace: str, http: Http) -> Secrets | None:
        """The values if they are at hand, and small enough to hold for a whole burst. Raises Ended."""
        refs = secret_keys(http)
        if not refs:
            return {}
        found = {ref.name: self._cache.peek((namespace, ref.name)) for ref in refs}
        at_hand = {name: secret for name, secret in found.items() if secret is not None}
        if len(at_hand) < len(found):
            return None
        secrets, size = only_used(http, refs, at_hand)
        return secrets if size <= _SMALL else None

    async def read(self, namespace: str, http: Http) -> Secrets:
        """Raises Ended."""
        refs, found = secret_keys(http), {}
        for ref in refs:
            try:
                found[ref.name] = await self._cache.get((namespace, ref.name))
                if ref.key not in found[ref.name]:
                    found[ref.name] = await self._cache.get((namespace, ref.name), max_age=1)
            except NoSuchSecret:
                raise deferred("SecretMissing", f"Secret {ref.name} does not exist in {namespace}") from None
            except SecretsOverBudget:
                raise deferred("OverBudget", _TOO_MANY_SECRETS) from None
            except ApiError as error:
                raise deferred("ApiUnavailable", f"Cannot read Secret {ref.name}: {error}") from None
        secrets, _ = only_used(http, refs, found)
        bundle = authorities_of(http, secrets) or b""
        if len(bundle) > _SMALL and not self._bundles.admit(
            namespace, hash(bundle), len(bundle), time.monotonic()
        ):
            raise deferred("OverBudget", _TOO_MANY_BUNDLES)
        return secrets
