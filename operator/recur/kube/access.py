"""Finds the cluster, user and namespace that kubectl would use, and opens signed-in sessions to it."""

import asyncio
import contextlib
import os
import ssl
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Self

import aiohttp
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError
from yarl import URL

from recur.kube import credentials, kubeconfig
from recur.kube.credentials import Credentials
from recur.kube.proxy import SOCKS, proxy_for
from recur.settings import Unusable

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_RENEWAL_GAP = 1  # seconds, at least, between renewals: each may start a plugin


class SignInFailed(aiohttp.ClientConnectionError):
    """Credentials could not be renewed. kopf repeats a request that fails with an error of this family."""


class _Request(aiohttp.ClientRequest):
    """A request whose TLS context can be chosen after it has been built."""

    def use_tls(self, context: ssl.SSLContext) -> None:
        """The pool keeps each context's connections apart, so a renewed certificate gets new ones."""
        self._ssl = context


class Access:
    """The address, proxy and credentials for one API server. Only the credentials change after `find`."""

    def __init__(
        self,
        server: str,
        namespace: str,
        sign_in: Callable[[], Awaitable[Credentials]],
        server_name: str | None = None,
        proxy: URL | None = None,
    ) -> None:
        self.server, self.namespace = server.rstrip("/"), namespace
        self._sign_in, self._server_name, self._proxy = sign_in, server_name, proxy
        self._signing_in: asyncio.Future[Credentials] | None = None
        self._signed_in_at = float("-inf")

    @classmethod
    async def find(cls, file: str | None, context_name: str | None) -> Self:
        """`file` and `context_name` are what --kubeconfig and --context say."""
        files = kubeconfig.search_path(file, os.environ)
        if context := kubeconfig.load(files, context_name):
            access = cls._of_context(files, context)
        elif _in_pod():  # the API server is a Service, and so is never reached through a proxy
            access = cls(credentials.pod_configuration().host, _default_namespace(), credentials.of_pod)
        else:
            raise Unusable(
                f"no cluster: {os.pathsep.join(files)} has no current-context, and this is not a pod."
                " Set KUBECONFIG, or name a context"
            )
        await access._credentials()  # Later, a request's timeout could cut a plugin's prompt short.
        return access

    @classmethod
    def _of_context(cls, files: list[str], context: kubeconfig.Context) -> Self:
        cluster, server = context.cluster, _server_url(context)
        proxy = proxy_for(server, cluster.proxy_url, os.environ)
        if proxy and proxy.scheme in SOCKS and cluster.tls_server_name:
            raise Unusable("tls-server-name is not supported together with a socks5 proxy")

        async def sign_in() -> Credentials:
            nonlocal context
            # The file may have a fresh token by now. It may also be half written, or name another cluster.
            with contextlib.suppress(Unusable):
                latest = kubeconfig.load(files, context.name)
                if latest and latest.cluster.server == cluster.server:
                    context = latest
            return await credentials.of_context(context)

        namespace = context.namespace or _default_namespace()
        return cls(cluster.server, namespace, sign_in, cluster.tls_server_name or None, proxy)

    def session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        """A new session whose requests carry current credentials."""
        proxy, connector = self._proxy, None
        if proxy and proxy.scheme in SOCKS:
            where = proxy.raw_host or "", proxy.port or 1080
            connector = ProxyConnector(
                *where, username=proxy.user, password=proxy.password, rdns=True, limit=0
            )
        return aiohttp.ClientSession(
            connector=connector or aiohttp.TCPConnector(limit=0),
            proxy=None if connector else proxy,
            request_class=_Request,
            middlewares=(*middlewares, self._authenticate),
            headers={"User-Agent": "recur"},
            skip_auto_headers=["Accept-Encoding"],
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=2**21,
        )

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        assert isinstance(request, _Request)
        request.server_hostname = self._server_name
        try:
            used = await self._credentials()
            if "Impersonate-User" not in request.headers:  # a job's ServiceAccount replaces the user's `as`
                request.headers.extend(used.impersonation)
            response = await send(_signed(request, used))
            if response.status == 401 and (fresh := await self._credentials(refused=used))[:2] != used[:2]:
                response.close()
                response = await send(_signed(request, fresh))
        except Unusable as error:
            raise SignInFailed(str(error)) from None
        except (ProxyError, ProxyConnectionError, ProxyTimeoutError) as error:
            raise aiohttp.ClientConnectionError(f"the socks5 proxy failed: {error}") from None
        return response

    async def _credentials(self, refused: Credentials | None = None) -> Credentials:
        """Callers share one renewal, which goes on if they are cancelled."""
        call = self._signing_in
        if call is None or (call.done() and self._should_renew(call, refused)):
            call = self._signing_in = asyncio.ensure_future(self._sign_in())
            call.add_done_callback(self._note_sign_in)
        return call.result() if call.done() else await asyncio.shield(call)

    def _should_renew(self, last: asyncio.Future[Credentials], refused: Credentials | None) -> bool:
        if time.monotonic() - self._signed_in_at < _RENEWAL_GAP:
            return False
        return bool(last.exception()) or last.result() is refused or last.result().expires <= time.time()

    def _note_sign_in(self, _: object) -> None:
        self._signed_in_at = time.monotonic()


def _signed(request: _Request, given: Credentials) -> _Request:
    request.use_tls(given.tls)
    if given.authorization:
        request.headers["Authorization"] = given.authorization
    return request


def _server_url(context: kubeconfig.Context) -> URL:
    with contextlib.suppress(ValueError):
        url = URL(context.cluster.server)
        if url.host and context.cluster.server.startswith(("https://", "http://")):
            return url
    raise Unusable(
        f"the server of context {context.name!r} is not a URL such as https://api.example.com:6443"
    )


def _in_pod() -> bool:
    named = os.environ.get("KUBERNETES_SERVICE_HOST") and os.environ.get("KUBERNETES_SERVICE_PORT")
    return bool(named) and (_ACCOUNT / "token").is_file()


def _default_namespace() -> str:
    """For a context that names none. In a pod that is the pod's own, even with a kubeconfig."""
    if _in_pod():
        with contextlib.suppress(OSError):
            return os.environ.get("POD_NAMESPACE") or (_ACCOUNT / "namespace").read_text().strip()
    return "default"
