"""Requests to the API server, as plain JSON over the official client's credentials."""

import asyncio
import os
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import aiohttp
import msgspec
from kubernetes.aio import config
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject

from recur.settings import Unusable

Object = dict[str, Any]
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_RELOAD_EVERY = 60  # seconds between reads of a kubeconfig, whose token may be short-lived


class ApiError(Exception):
    """A request failed. `status` is 0 if there was no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def passing(self) -> bool:
        """Whether the trouble is the server's or the operator's, and not the request's."""
        return self.status in (0, 401, 429) or self.status >= 500


def path(api_version: str, plural: str, namespace: str | None = None, name: str | None = None) -> str:
    """The path of a collection or of one object. No argument can reach another path."""
    if not re.fullmatch(r"([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+", api_version):
        raise ApiError(422, f"{api_version!r} is not an API version")
    parts = [*(["namespaces", namespace] if namespace else []), plural, *([] if name is None else [name])]
    if not {".", ".."}.isdisjoint(parts) or name == "":
        raise ApiError(422, f"{name!r} is not a name")
    root = "/apis/" if "/" in api_version else "/api/"
    return "/".join([root + api_version, *(quote(part, safe="") for part in parts if part)])


async def _load(context: str | None) -> tuple[Any, str | None]:
    """Credentials, found as kubectl finds them, and the kubeconfig's namespace if there is one."""
    loaded = Configuration()
    files = os.environ.get("KUBECONFIG") or "~/.kube/config"
    on_disk = any(Path(file).expanduser().is_file() for file in files.split(os.pathsep))
    try:
        if on_disk:
            loader = await config.load_kube_config(files, context, loaded, persist_config=False)
            return loaded, loader.current_context["context"].get("namespace") or "default"
        if "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(loaded)
            return loaded, None
    except Exception as error:  # the loader passes on whatever YAML, a file or a plugin raises
        raise Unusable(f"cannot read the cluster's credentials: {str(error).splitlines()[0]}") from None
    raise Unusable(f"no cluster: {files} does not exist, and this is not a pod. Set KUBECONFIG")


class Kube:
    """One cluster. Use `await Kube.connect()`, then close it."""

    def __init__(self, loaded: Any, namespace: str | None, context: str | None) -> None:
        self.server: str = loaded.host.rstrip("/")
        self.namespace = namespace or _POD_NAMESPACE.read_text().strip()
        self._config = loaded
        self._context = context
        self._reload_at = time.monotonic() + _RELOAD_EVERY if namespace else float("inf")
        self._tls = RESTClientObject(loaded).ssl_context
        self._date: tuple[str, float] | None = None
        self._plurals: dict[tuple[str, str], tuple[float, Object]] = {}
        self._session = self.session()

    @classmethod
    async def connect(cls, context: str | None = None) -> Self:
        return cls(*await _load(context), context)

    async def close(self) -> None:
        await self._session.close()

    def session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        """A new session whose requests carry current credentials."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0),
            middlewares=(self._authenticate, *middlewares),
            headers={"User-Agent": "recur"},
            skip_auto_headers=["Accept-Encoding"],
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._config.proxy,
            read_bufsize=2**21,
        )

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if time.monotonic() > self._reload_at:
            self._reload_at = time.monotonic() + _RELOAD_EVERY
            self._config, _ = await _load(self._context)
        if token := await self._config.get_api_key_with_prefix("BearerToken"):
            request.headers["Authorization"] = token.strip()
        request.server_hostname = self._config.tls_server_name
        return await send(request)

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
    ) -> Object:
        headers = {"Content-Type": content_type}
        if metadata_only:
            headers["Accept"] = _METADATA
        if impersonate:
            headers["Impersonate-User"] = impersonate
        try:
            async with self._session.request(
                method,
                self.server + path,
                data=None if body is None else msgspec.json.encode(body),
                params=params,
                headers=headers,
                timeout=aiohttp.ClientTimeout(total=timeout),
            ) as response:
                if date := response.headers.get("Date"):
                    self._date = date, time.monotonic()
                await _check(response)
                return msgspec.json.decode(await response.read(), type=Object)
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
            raise self._unreachable(error) from None

    async def open_connections(self, count: int) -> None:
        """So that a burst of requests need not wait for their handshakes."""
        await asyncio.gather(*(self.request("GET", "/version") for _ in range(count)), return_exceptions=True)

    async def pages(
        self, path: str, selector: str = "", *, impersonate: str | None = None
    ) -> AsyncIterator[Object]:
        params = {"limit": "500", "labelSelector": selector}
        while True:
            page = await self.request("GET", path, params=params, impersonate=impersonate)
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
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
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
        return ApiError(0, f"cannot reach the API server at {self.server}: {str(error) or 'timed out'}")


async def _check(response: aiohttp.ClientResponse) -> None:
    if response.status >= 300:
        json = response.content_type == "application/json"
        message = (await response.json()).get("message", "") if json else (await response.text())[:200]
        raise ApiError(response.status, message.strip() or str(response.reason))
