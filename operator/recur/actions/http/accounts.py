"""Gets tokens of ServiceAccounts, for any audience but the API server's."""

import asyncio
from typing import NamedTuple

from recur.actions.base import deferred, failed
from recur.actions.http.tokens import Token
from recur.kube.client import ApiError, Kube, Object, path
from recur.semaphores import KeyedSemaphore

_LIFETIME = 600  # seconds; the shortest that the API server gives


class AccountCredentials(NamedTuple):
    namespace: str
    account: str
    audience: str


class AccountTokens:
    """Asks the API server for a few tokens at a time, so that no namespace can crowd it."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._of_namespace: KeyedSemaphore[str] = KeyedSemaphore(4)
        self._room = asyncio.Semaphore(32)

    async def fetch(self, credentials: AccountCredentials) -> Token:
        """Raises Ended. A receiver could use a token that the API server accepts, so none such is made."""
        async with self._of_namespace[credentials.namespace], self._room:
            # A request that names no audience is answered with all of the API server's own.
            own = (await _request(self._kube, credentials, [], {"dryRun": "All"}))["spec"]["audiences"]
            if credentials.audience in own:
                problem = "is one that the API server accepts; give the receiver an audience of its own"
                raise failed("AudienceRefused", f"spec.http.auth.serviceAccountToken.audience {problem}")
            made = await _request(self._kube, credentials, [credentials.audience], {})
        return Token(made["status"]["token"], made["spec"]["expirationSeconds"])


async def _request(
    kube: Kube, credentials: AccountCredentials, audiences: list[str], params: dict[str, str]
) -> Object:
    namespace, account, _ = credentials
    where = path("v1", "serviceaccounts", namespace, account) + "/token"
    body = {"spec": {"audiences": audiences, "expirationSeconds": _LIFETIME}}
    try:
        return await kube.request("POST", where, body, params=params, timeout=10)
    except ApiError as error:
        if error.status == 403:
            remedy = "an administrator can add it to the chart's rbac.runnerServiceAccounts"
            message = f"The operator may not make tokens for ServiceAccount {account}; {remedy}"
            raise deferred("Forbidden", message) from None
        if error.status == 404:
            remedy = f"To create it: kubectl -n {namespace} create serviceaccount {account}"
            raise deferred(
                "ServiceAccountMissing", f"ServiceAccount {account} does not exist. {remedy}"
            ) from None
        raise deferred("TokenUnavailable", f"The API server made no token: {str(error)[:500]}") from None
