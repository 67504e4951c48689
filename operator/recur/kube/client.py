"""Requests to the API server through the official client, with objects as plain JSON.

The client's generated API classes and models are not used: they are slow to import and to convert.
"""

import asyncio
import re
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Self
from urllib.parse import quote

import aiohttp
import msgspec
from kubernetes.aio.client import ApiClient, ApiException, Configuration

from recur import api
from recur.api.fields import API_VERSION_PATTERN
from recur.kube.access import Access, SignInFailed
from recur.kube.status import NO_DETAILS, Details, read_status

Object = dict[str, Any]
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_BAD_CERTIFICATE = 495  # This is nginx's status for it; no API server uses it.
_PAGE, _PAGE_BYTES = 500, 8 * 2**20
_OUTAGE = (0, 429, 500, 502, 503, 504)
_STARTS_WITHIN = 10  # seconds; a server that has just started forbids everything until it has loaded RBAC
_decode = msgspec.json.Decoder(Object).decode


class ApiError(Exception):
    """A request failed. `status` is 0 if there was no answer, and `retry_after` is in seconds.

    `reason`, such as "AlreadyExists", and `details` come from the Status object, if the answer was one.
    """

    def __init__(
        self,
        status: int,
        message: str,
        retry_after: int | None = None,
        *,
        reason: str = "",
        details: Details = NO_DETAILS,
    ) -> None:
        super().__init__(message)
        self.status, self.retry_after, self.reason, self.details = status, retry_after, reason, details

    @property
    def retryable(self) -> bool:
        """Whether the fault lies with the server or the operator, and not with the request."""
        return self.status in (0, 401, 429, _BAD_CERTIFICATE) or self.status >= 500


class _TooLarge(Exception):
    """An answer was longer than its caller would take."""


async def through_outage[T](
    call: Callable[[], Awaitable[T]], patience: float, on_wait: Callable[[ApiError], None] | None = None
) -> T:
    """Repeats a call for up to `patience` seconds while the API server is away or overloaded.

    Refused credentials and certificates are not waited out. `on_wait` is called with the first failure.
    """
    deadline, waited = time.monotonic() + patience, False
    while True:
        try:
            return await call()
        except ApiError as error:
            pause = error.retry_after or 0.5
            if error.status not in _OUTAGE or time.monotonic() + pause > deadline:
                raise
            if on_wait and not waited:
                on_wait(error)
            waited = True
        await asyncio.sleep(pause)


def path(api_version: str, plural: str, namespace: str | None = None, name: str | None = None) -> str:
    """The path of a collection or of one object. No argument can reach another path."""
    if not re.fullmatch(API_VERSION_PATTERN, api_version):
        raise ApiError(422, f"{api_version!r} is not an API version")
    parts = [*(["namespaces", namespace] if namespace else []), plural, *([] if name is None else [name])]
    if not {".", ".."}.isdisjoint(parts) or name == "":
        raise ApiError(422, f"{name!r} is not a name")
    root = "/apis/" if "/" in api_version else "/api/"
    return "/".join([root + api_version, *(quote(part, safe="") for part in parts if part)])


def job_path(namespace: str, name: str | None = None) -> str:
    """The path of a RecurringJob, or of all in a namespace."""
    return path(api.API_VERSION, api.PLURAL, namespace, name)


class Kube:
    """The client for one cluster. Get it from `await Kube.connect()`, and close it afterwards."""

    def __init__(self, access: Access) -> None:
        self.server, self.namespace, self.session = access.server, access.namespace, access.session
        self._date: tuple[str, float] | None = None
        self._starting_until = float("-inf")
        self._kinds: dict[tuple[str, str], tuple[float, Object]] = {}
        self._client = ApiClient(Configuration(host=self.server))
        self._client.user_agent = "recur"
        # This session brings the credentials, their renewal, TLS and the proxy.
        self._client.rest_client.pool_manager = self.session()

    @classmethod
    async def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        return cls(await Access.find(kubeconfig, context))

    async def close(self) -> None:
        await self._client.close()

    def clock(self) -> float | None:
        """The API server's time now, from its last answer, to within a second."""
        if self._date is None:
            return None
        header, seen = self._date
        return parsedate_to_datetime(header).timestamp() + 0.5 + time.monotonic() - seen

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        impersonate: str | None = None,
        timeout: float = 30,
        metadata_only: bool = False,
        most_bytes: int | None = None,
    ) -> Object:
        """A 429 means that nothing was done, so it is repeated after its Retry-After, within `timeout`."""
        headers = {"Content-Type": content_type}
        if metadata_only:
            is_listing = bool(params and "limit" in params)
            headers["Accept"] = _METADATA.format("List" if is_listing else "")
        if impersonate:
            headers["Impersonate-User"] = impersonate
        plain = msgspec.to_builtins(body)
        if isinstance(plain, tuple):  # The client takes only a list for a JSON patch.
            plain = list(plain)
        deadline = time.monotonic() + timeout
        while True:
            try:
                left = max(deadline - time.monotonic(), 0.01)
                return _decode(await self._call(method, path, params, headers, plain, left, most_bytes))
            except msgspec.DecodeError as error:
                raise self._unreachable(error) from None
            except ApiError as error:
                if error.status != 429 or not error.retry_after:
                    raise
                if time.monotonic() + error.retry_after >= deadline:
                    raise
                await asyncio.sleep(error.retry_after)

    async def read(self, path: str, params: Mapping[str, str]) -> bytes:
        """Gets an answer that is not JSON, such as a log."""
        return await self._call("GET", path, params, {}, None, timeout=10)

    async def _call(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None,
        headers: dict[str, str],
        body: object,
        timeout: float,
        most_bytes: int | None = None,
    ) -> bytes:
        client = self._client
        # The body is left out here, because the client would walk all of it in search of its own models.
        _, url, headers, _, _ = await client.param_serialize(
            method, path, query_params=params and dict(params), header_params=headers
        )
        try:
            limit = aiohttp.ClientTimeout(total=timeout)
            answer = await client.call_api(method, url, headers, body, _request_timeout=limit)
            async with answer.response:
                if date := answer.headers.get("Date"):
                    self._date = date, time.monotonic()
                if most_bytes and answer.status < 300:
                    return await _read_at_most(answer.response, most_bytes)
                content: bytes = await answer.read()
            if answer.status >= 300:
                raise ApiException(http_resp=answer)
        except ApiException as error:
            if error.status == 403 and time.monotonic() < self._starting_until:
                raise ApiError(503, str(_refused(error))) from None
            raise _refused(error) from None
        except (aiohttp.ClientError, OSError) as error:
            if not isinstance(error, TimeoutError):
                self._starting_until = time.monotonic() + _STARTS_WITHIN
            raise self._unreachable(error) from None
        return content

    async def open_connections(self, count: int) -> None:
        """Opens connections ahead of a burst, so that its requests need not wait for handshakes."""
        await asyncio.gather(*(self.request("GET", "/version") for _ in range(count)), return_exceptions=True)

    async def pages(
        self,
        path: str,
        selector: str = "",
        *,
        fields: str = "",
        impersonate: str | None = None,
        metadata_only: bool = False,
    ) -> AsyncIterator[Object]:
        """Pages have fewer objects while those are large, so that a listing takes little memory."""
        params, limit = {"labelSelector": selector, "fieldSelector": fields}, _PAGE
        get = partial(self.request, "GET", path, impersonate=impersonate, metadata_only=metadata_only)
        while True:
            asked, most = params | {"limit": str(limit)}, _PAGE_BYTES if limit > 1 else None
            try:
                page = await get(params=asked, most_bytes=most)
            except _TooLarge:
                limit = max(limit // 16, 1)
                continue
            limit = min(limit + limit // 8 + 1, _PAGE)
            yield page
            if not page["metadata"].get("continue"):
                return
            params["continue"] = page["metadata"]["continue"]

    async def list(self, path: str, selector: str = "", *, impersonate: str | None = None) -> list[Object]:
        pages = self.pages(path, selector, impersonate=impersonate)
        return [item async for page in pages for item in page["items"]]

    async def names(self, path: str, selector: str, most: int, *, impersonate: str | None) -> Sequence[str]:
        """The names of the first objects that match, without the cost of reading them whole."""
        names = []
        async for page in self.pages(path, selector, impersonate=impersonate, metadata_only=True):
            names += [item["metadata"]["name"] for item in page["items"] or ()]
            if len(names) >= most:
                break
        return names[:most]

    async def describe(self, api_version: str, kind: str) -> Object | None:
        """Discovery's entry for a kind (`name`, `namespaced`), with `hasStatus`; None if it is not served."""
        expires, found = self._kinds.get((api_version, kind), (0.0, {}))
        if time.monotonic() < expires:
            return found
        try:
            served = (await self.request("GET", path(api_version, "")))["resources"]
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        for entry in served:
            if entry["kind"] == kind and "/" not in entry["name"]:
                described: Object = entry | {
                    "hasStatus": any(o["name"] == entry["name"] + "/status" for o in served)
                }
                self._kinds[api_version, kind] = time.monotonic() + 60, described
                return described
        return None

    def _unreachable(self, error: Exception) -> ApiError:
        if isinstance(error, SignInFailed):
            return ApiError(401, str(error))
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            error = error.certificate_error
        if isinstance(error, ssl.SSLCertVerificationError):
            why = f"the certificate of {self.server} is not trusted: {error.verify_message}"
            return ApiError(_BAD_CERTIFICATE, why)
        if isinstance(error, aiohttp.ClientHttpProxyError):  # its own text has the proxy's password
            return ApiError(0, f"the proxy answered {error.status} when asked for {self.server}")
        return ApiError(0, f"cannot reach the API server at {self.server}: {str(error) or 'timed out'}")


async def _read_at_most(response: aiohttp.ClientResponse, most: int) -> bytes:
    chunks, size = [], 0
    async for chunk in response.content.iter_any():
        chunks.append(chunk)
        size += len(chunk)
        if size > most:
            raise _TooLarge
    return b"".join(chunks)


def _refused(error: ApiException) -> ApiError:
    status, wait = read_status(error.body or ""), error.headers.get("Retry-After", "")
    return ApiError(
        error.status,
        status.message.strip() or str(error.reason),
        int(wait) if re.fullmatch("[0-9]{1,4}", wait) else None,
        reason=status.reason,
        details=status.details or NO_DETAILS,
    )
