"""Requests to the API server, as plain JSON."""

import asyncio
import re
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, Self, TypeVar
from urllib.parse import quote

import aiohttp
import msgspec

from recur.kube.access import Access, SignInFailed

T = TypeVar("T")
Object = dict[str, Any]
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_BAD_CERTIFICATE = 495  # nginx's status for it; no API server answers so
_NO_ANSWER = (aiohttp.ClientError, OSError, msgspec.DecodeError)
_PAGE, _PAGE_BYTES = 500, 8 * 2**20
_OUTAGE = (0, 429, 500, 502, 503, 504)


class ApiError(Exception):
    """A request failed. `status` is 0 if there was no answer, and `retry_after` is in seconds."""

    def __init__(self, status: int, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after

    @property
    def retryable(self) -> bool:
        """Whether the trouble is the server's or the operator's, and not the request's."""
        return self.status in (0, 401, 429, _BAD_CERTIFICATE) or self.status >= 500


class _TooLarge(Exception):
    """An answer was longer than its caller would take."""


async def through_outage(
    call: Callable[[], Awaitable[T]], patience: float, on_wait: Callable[[ApiError], None] | None = None
) -> T:
    """Repeats a call for up to `patience` seconds while the API server is away or overloaded.

    Refused credentials and certificates are not waited out. `on_wait` hears of the first failure.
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
    if not re.fullmatch(r"([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+", api_version):
        raise ApiError(422, f"{api_version!r} is not an API version")
    parts = [*(["namespaces", namespace] if namespace else []), plural, *([] if name is None else [name])]
    if not {".", ".."}.isdisjoint(parts) or name == "":
        raise ApiError(422, f"{name!r} is not a name")
    root = "/apis/" if "/" in api_version else "/api/"
    return "/".join([root + api_version, *(quote(part, safe="") for part in parts if part)])


class Kube:
    """One cluster. Use `await Kube.connect()`, then close it."""

    def __init__(self, access: Access) -> None:
        self.server, self.namespace, self.session = access.server, access.namespace, access.session
        self._date: tuple[str, float] | None = None
        self._plurals: dict[tuple[str, str], tuple[float, Object]] = {}
        self._session = self.session()

    @classmethod
    async def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        return cls(await Access.find(kubeconfig, context))

    async def close(self) -> None:
        await self._session.close()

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
            headers["Accept"] = _METADATA
        if impersonate:
            headers["Impersonate-User"] = impersonate
        data = None if body is None else msgspec.json.encode(body)
        deadline = time.monotonic() + timeout
        while True:
            try:
                async with self._session.request(
                    method,
                    self.server + path,
                    data=data,
                    params=params,
                    headers=headers,
                    timeout=aiohttp.ClientTimeout(total=max(deadline - time.monotonic(), 0.01)),
                ) as response:
                    if date := response.headers.get("Date"):
                        self._date = date, time.monotonic()
                    await _check(response)
                    text = await (_read_at_most(response, most_bytes) if most_bytes else response.read())
                    return msgspec.json.decode(text, type=Object)
            except _NO_ANSWER as error:
                raise self._unreachable(error) from None
            except ApiError as error:
                if error.status != 429 or not error.retry_after:
                    raise
                if time.monotonic() + error.retry_after >= deadline:
                    raise
                await asyncio.sleep(error.retry_after)

    async def read(self, path: str, params: Mapping[str, str]) -> bytes:
        """An answer that is not JSON, such as a log."""
        try:
            limit = aiohttp.ClientTimeout(total=10)
            async with self._session.get(self.server + path, params=params, timeout=limit) as response:
                await _check(response)
                return await response.read()
        except _NO_ANSWER as error:
            raise self._unreachable(error) from None

    async def open_connections(self, count: int) -> None:
        """So that a burst of requests need not wait for their handshakes."""
        await asyncio.gather(*(self.request("GET", "/version") for _ in range(count)), return_exceptions=True)

    async def pages(
        self, path: str, selector: str = "", *, fields: str = "", impersonate: str | None = None
    ) -> AsyncIterator[Object]:
        """Pages have fewer objects while those are large, so that a listing takes little memory."""
        params, limit = {"labelSelector": selector, "fieldSelector": fields}, _PAGE
        while True:
            asked, most = params | {"limit": str(limit)}, _PAGE_BYTES if limit > 1 else None
            try:
                page = await self.request("GET", path, params=asked, impersonate=impersonate, most_bytes=most)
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

    async def watch(self, path: str, selector: str, version: str) -> AsyncGenerator[Object, None]:
        """The events after a resource version, for about a minute."""
        params = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": "60"}
        params |= {"labelSelector": selector, "resourceVersion": version}
        try:
            limit = aiohttp.ClientTimeout(total=75)
            async with self._session.get(self.server + path, params=params, timeout=limit) as response:
                await _check(response)
                rest = b""
                async for chunk in response.content.iter_any():  # aiohttp's own lines have a length limit
                    *lines, rest = (rest + chunk).split(b"\n")
                    for line in lines:
                        event = msgspec.json.decode(line, type=Object)
                        if event["type"] == "ERROR":
                            raise ApiError(event["object"]["code"], event["object"]["message"])
                        yield event
        except _NO_ANSWER as error:
            raise self._unreachable(error) from None

    async def describe(self, api_version: str, kind: str) -> Object | None:
        """Discovery's entry for a kind (`name`, `namespaced`), with `hasStatus`; None if it is not served."""
        expires, found = self._plurals.get((api_version, kind), (0.0, {}))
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
                self._plurals[api_version, kind] = time.monotonic() + 60, described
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


async def _read_at_most(response: aiohttp.ClientResponse, most: int) -> bytearray:
    text = bytearray()
    async for chunk in response.content.iter_any():
        text += chunk
        if len(text) > most:
            raise _TooLarge
    return text


async def _check(response: aiohttp.ClientResponse) -> None:
    if response.status >= 300:
        json = response.content_type == "application/json"
        message = (await response.json()).get("message", "") if json else (await response.text())[:200]
        wait = response.headers.get("Retry-After", "")
        retry_after = int(wait) if re.fullmatch("[0-9]{1,4}", wait) else None
        raise ApiError(response.status, message.strip() or str(response.reason), retry_after)
