"""An httpx transport on aiohttp's connection pool, which keeps its speed with hundreds in flight."""

import contextlib
import errno
import os
import ssl
from collections.abc import AsyncIterator
from contextvars import ContextVar
from functools import lru_cache

import aiohttp
import httpx
from aiohttp.client_reqrep import ConnectionKey
from yarl import URL

from recur import tls
from recur.actions.base import Ended, deferred, failed
from recur.actions.http.route import Route

_OUR_FAULT = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL}
_OUR_FAULT |= {errno.ENETUNREACH, errno.ENETDOWN, errno.EAFNOSUPPORT}
_credentials: ContextVar[tuple[bytes, ...]] = ContextVar("credentials")
_UNLIMITED = aiohttp.ClientTimeout(total=None)
_BEFORE_NEXT_ADDRESS = aiohttp.ClientTimeout(total=None, sock_connect=3)


@lru_cache(maxsize=512)
def tls_context(authority: bytes | None = None, identity: bytes | None = None) -> ssl.SSLContext:
    """The pool keeps the connections of each context apart, so none crosses credentials."""
    return tls.client_context(authority, identity)


class _Request(aiohttp.ClientRequest):
    """Takes only a connection that has carried the same credentials: a server may bind them to it."""

    @property
    def connection_key(self) -> ConnectionKey:
        key, credentials = super().connection_key, _credentials.get()
        return key._replace(proxy_headers_hash=hash(credentials)) if credentials else key


class Pool(httpx.AsyncBaseTransport):
    """Sends a request once, along `extensions["route"]`: no cookies, redirects, retries or decompression."""

    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            # Idle connections are closed before the 2 s after which gunicorn closes them under us.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=1.5, use_dns_cache=False),
            cookie_jar=aiohttp.DummyCookieJar(),
            request_class=_Request,
            auto_decompress=False,
            skip_auto_headers=["Accept-Encoding", "Content-Type"],
            read_bufsize=2**15,
            max_field_size=2**15,
            timeout=_UNLIMITED,
        )
        self._session._retry_connection = False  # or it would send a GET, PUT or DELETE twice

    async def aclose(self) -> None:
        await self._session.close()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, extensions = request.url, request.extensions
        route: Route = extensions["route"]
        scheme, host, target = url.scheme, url.raw_host.decode(), url.raw_path.decode()
        headers = [(name.decode(), value.decode()) for name, value in request.headers.raw]
        _credentials.set(extensions["credentials"])
        addresses = (host,) if route.proxy else route.addresses
        failures = []
        for address in addresses:
            last = address is addresses[-1]
            try:
                response = await self._session.request(
                    request.method,
                    _url(scheme, address, url.port, target),
                    headers=headers,
                    data=request.content or None,
                    allow_redirects=False,
                    proxy=route.proxy,
                    ssl=extensions["tls"] or True,
                    server_hostname=host.rstrip(".") if scheme == "https" and not route.proxy else None,
                    timeout=_UNLIMITED if last else _BEFORE_NEXT_ADDRESS,
                )
                break
            except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
                failures.append(no_response(error))  # until here, nothing has been sent
                if last:  # no route to one family of addresses is not our fault if the other refused
                    raise min(failures, key=lambda ended: ended.result.outcome == "Deferred") from None
            except (aiohttp.ClientError, OSError, ValueError) as error:
                raise no_response(error) from None
        wait = response.headers.get("Retry-After")
        kept = [(b"Retry-After", wait.encode(errors="replace"))] if wait else None
        return httpx.Response(response.status, headers=kept, stream=_Body(response))


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with contextlib.suppress(aiohttp.ClientError, OSError):  # the status has been given, and it stands
            while chunk := await self._response.content.readany():
                yield chunk

    async def aclose(self) -> None:
        self._response.release()  # closes the connection unless the body was read to its end


@lru_cache(maxsize=4096)
def _url(scheme: str, address: str, port: int | None, target: str) -> URL:
    host = f"[{address}]" if ":" in address else address
    return URL(f"{scheme}://{host}{f':{port}' if port else ''}{target}", encoded=True)


def no_response(error: Exception) -> Ended:
    """Says what went wrong in our own words: an exception's text may quote the URL or the answer."""
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return deferred("ProxyUnavailable", "Cannot connect to the proxy")
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return failed("ProxyRefused", f"The proxy answered {error.status}", transient=True)
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        why = getattr(error.certificate_error, "verify_message", "").partition(",")[0]
        return failed("TLSFailed", f"The receiver's certificate was not accepted: {why}", transient=True)
    if isinstance(error, ssl.SSLError) or isinstance(error.__cause__, ssl.SSLError):
        return failed("TLSFailed", "The TLS handshake failed", transient=True)
    if isinstance(error, aiohttp.ClientConnectorError) and error.errno:
        why = os.strerror(error.errno)
        if error.errno in _OUR_FAULT:
            return deferred("NoNetwork", f"The operator cannot open a connection: {why}")
        return failed("ConnectionFailed", f"Cannot connect: {why}", transient=True)
    if isinstance(error, aiohttp.ClientResponseError):
        return failed("BadResponse", "The answer was not valid HTTP", transient=True)
    return failed("ConnectionFailed", "The connection ended before an answer came", transient=True)
