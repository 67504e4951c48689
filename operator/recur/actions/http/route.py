"""Resolves a host and judges what it finds. A request then goes to those very addresses, or to a proxy."""

import asyncio
import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network
from typing import NamedTuple
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from recur.actions.base import Ended, deferred, failed
from recur.actions.http.guard import Address, canonical, is_public, is_within, service_named
from recur.cache import Cache
from recur.kube.client import ApiError, Kube
from recur.kube.services import Service, service_cache
from recur.semaphores import KeyedSemaphore
from recur.settings import Settings

_RESOLVE_TIMEOUT = 8
_NO_SUCH_NAME = {socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME)}


class Target(NamedTuple):
    """Where a job in `namespace` wants to send a request."""

    namespace: str
    scheme: str
    host: str
    port: int
    alias: str | None  # what messages call the host, if its name may be a secret


class Route(NamedTuple):
    """The allowed addresses of a target, or the proxy through which to reach it."""

    addresses: tuple[str, ...]
    proxy: str | None = None


class Router:
    """Finds the route to each target, and refuses targets that the job may not reach."""

    def __init__(self, kube: Kube, settings: Settings) -> None:
        self._allowed, self._shared = settings.allow_networks, settings.shared_namespaces
        self._proxies = getproxies_environment()
        self._direct = []
        for entry in self._proxies.get("no", "").split(","):
            with contextlib.suppress(ValueError):  # urllib matches the entries that are names.
                self._direct.append(ip_network(entry.strip(), strict=False))
        self._resolvers = ThreadPoolExecutor(128, "resolver")
        # The limit is for each namespace, so that its slow names hold up no other's.
        self._lookups: KeyedSemaphore[str] = KeyedSemaphore(16)
        self._services = service_cache(kube)
        self._names = Cache(self._resolve, 20)
        self.routes = Cache(self._route, 10)

    async def _route(self, target: Target) -> Route:
        try:
            return await self._find(target, target.host, 0)
        except ApiError as error:
            why = "" if target.alias else f": {error}"
            raise deferred("ApiUnavailable", f"Cannot look up Services{why}") from None

    async def _find(self, target: Target, host: str, depth: int) -> Route:
        shown = target.alias or host
        reachable = (target.namespace, *self._shared)
        named = service_named(host, target.namespace)
        name, _, namespace = host.partition(".")
        if named is None and namespace in reachable and name in await self._services.get(namespace):
            named = namespace, name
        if named is None:
            return await self._by_address(target, host, shown, reachable)
        if named[0] not in reachable:
            return await self._unshared_service(*named, shown)
        service = await self._service(*named)
        if service and service.external_name and depth < 4:
            return await self._find(target, service.external_name.lower(), depth + 1)
        if not (service and service.addresses):
            lack = "has no ready endpoints" if service else "does not exist"
            raise failed("ServiceNotFound", f"The Service that {shown} names {lack}", transient=True)
        return Route(service.addresses)

    async def _service(self, namespace: str, name: str) -> Service | None:
        found = (await self._services.get(namespace)).get(name)
        return found if found and any(found) else (await self._services.get(namespace, max_age=0.5)).get(name)

    async def _unshared_service(self, namespace: str, name: str, shown: str) -> Route:
        try:
            service = await self._service(namespace, name) if self._allowed else None
        except ApiError as error:
            if error.retryable:
                raise
            service = None
        addresses = (
            tuple(a for a in service.addresses if is_within(canonical(a), self._allowed)) if service else ()
        )
        if not addresses:
            remedy = "An administrator can open that namespace with RECUR_SHARED_NAMESPACES"
            raise failed("AddressRefused", f"Refused {shown}: it is a Service of another namespace. {remedy}")
        return Route(addresses)

    async def _by_address(self, target: Target, host: str, shown: str, reachable: tuple[str, ...]) -> Route:
        proxy = self._proxies.get(target.scheme) or self._proxies.get("all")
        alias = host != target.host  # the target of an ExternalName, whose own name no proxy would know
        if proxy and (alias or proxy_bypass_environment(f"{host}:{target.port}", self._proxies)):
            proxy = None
        proxy = proxy and _proxy_url(proxy)
        try:
            found = [canonical(host)]
        except ValueError:
            try:
                found = await self._names.get((target.namespace, host))
            except Ended:
                if proxy:  # The proxy may be able to resolve names that the operator cannot.
                    return Route((), proxy)
                raise
        usable = [a for a in found if is_public(a) or is_within(a, self._allowed)]
        if len(usable) < len(found):
            if own := await self._of_services(found, reachable):
                return Route(own)
            if proxy or not usable:  # A proxy might pick any of them.
                where = "" if target.alias or host == str(found[0]) else f" ({found[0]})"
                remedy = "An administrator can open it with RECUR_ALLOW_NETWORKS or RECUR_SHARED_NAMESPACES"
                raise failed(
                    "AddressRefused", f"Refused {shown}{where}: it is not a public address. {remedy}"
                )
        direct = all(is_within(address, self._direct) for address in usable)
        return Route(tuple(map(str, usable)), None if direct else proxy)

    async def _of_services(self, found: list[Address], namespaces: tuple[str, ...]) -> tuple[str, ...]:
        tables = [await self._services.get(namespace, max_age=2) for namespace in namespaces]
        known = {canonical(a) for table in tables for service in table.values() for a in service.addresses}
        return tuple(str(address) for address in found if address in known)

    async def _resolve(self, asked: tuple[str, str]) -> list[Address]:
        namespace, host = asked
        semaphore, loop = self._lookups[namespace], asyncio.get_running_loop()
        try:
            async with asyncio.timeout(_RESOLVE_TIMEOUT):
                await semaphore.acquire()
                lookup = loop.run_in_executor(
                    self._resolvers, socket.getaddrinfo, host, 0, 0, socket.SOCK_STREAM
                )
                lookup.add_done_callback(lambda _: semaphore.release())  # The thread outlasts the timeout.
                found = await asyncio.shield(lookup)
        except (OSError, UnicodeError) as error:
            raise unresolved(error) from None
        return list(dict.fromkeys(canonical(str(entry[4][0])) for entry in found))


def _proxy_url(given: str) -> str:
    """A SOCKS proxy resolves names too: libcurl's own lookup could differ from the one that was judged."""
    scheme, _, rest = given.rpartition("://")
    remote = {"": "http", "socks": "socks4a", "socks4": "socks4a", "socks5": "socks5h"}
    return f"{remote.get(scheme.lower(), scheme)}://{rest}"


def unresolved(error: OSError | UnicodeError) -> Ended:
    """A name that does not exist is the job's fault. A resolver that does not answer is not."""
    if isinstance(error, UnicodeError) or (
        isinstance(error, socket.gaierror) and error.errno in _NO_SUCH_NAME
    ):
        return failed("NameNotFound", "The URL's host name does not resolve", transient=True)
    return deferred("ResolverUnavailable", "The resolver did not answer")
