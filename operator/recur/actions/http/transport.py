"""An httpx transport on libcurl, which takes the same sloppy answers as curl does."""

import asyncio
import time
from typing import NamedTuple

import httpx
import pycurl

from recur.actions.base import Ended
from recur.actions.http.connections import PoolKey, Pools
from recur.actions.http.failures import CurlFailure, no_network, no_response, why_cut_short
from recur.actions.http.response import read_json
from recur.actions.http.route import Route
from recur.actions.http.transfer import SMALL_BODY, Transfer
from recur.semaphores import KeyedSemaphore

_BEFORE_NEXT_ADDRESS = 3  # seconds
_MOST_NOT_REUSED = 10_000
_NO_BODY = httpx.ByteStream(b"")
_LARGE_BODIES = 8  # that one namespace may be reading into memory at a time


class Delivery(NamedTuple):
    """How a request is to be sent. It goes in `extensions["delivery"]`, beside `extensions["route"]`."""

    pool: PoolKey
    timeout: float
    keep: int  # bytes of the answer's body
    may_resend: bool  # If not, the request gets a new connection, which cannot be stale.
    server_name: str | None = None  # for TLS, in place of the URL's host
    as_json: bool = False  # whether to read the body


class Reply(NamedTuple):
    """An answer as it came. It may hold the values of Secrets."""

    status: int
    lines: list[bytes]  # the status line and the headers
    body: bytes  # as much as was to be kept
    size: int  # of the whole body
    cut_short: str | None  # why the body did not end
    resent: bool  # the request was sent twice
    document: object = None  # the body as JSON, or Unreadable

    def header(self, name: bytes) -> str | None:
        fields = (line.partition(b":") for line in self.lines)
        value = next((value for field, _, value in fields if field.strip().lower() == name), b"")
        return value.strip().decode(errors="replace") or None


class _StrayBytes(Ended):
    """Stray bytes of an earlier answer came so late that they were taken for the start of this one."""


class CurlTransport(httpx.AsyncBaseTransport):
    """Sends requests with libcurl, without cookies, redirects or decompression.

    It raises Ended if no final status comes. A response has only its status, so that httpx does none of
    those things either, and a `Reply` in `extensions["reply"]`. The timeout counts from a request's
    `extensions["began"]`, which is set at its first send.
    """

    def __init__(self) -> None:
        self._pools = Pools()
        self._not_reused: dict[tuple[Route, bytes], None] = {}  # receivers that have sent stray bytes
        self._large_bodies: KeyedSemaphore[str] = KeyedSemaphore(_LARGE_BODIES)
        self._reading, self._rested_at = asyncio.Lock(), 0.0

    async def aclose(self) -> None:
        await self._pools.close()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        delivery: Delivery = request.extensions["delivery"]
        route: Route = request.extensions["route"]
        try:
            pool = self._pools[delivery.pool._replace(proxy=route.proxy) if route.proxy else delivery.pool]
        except OSError as error:
            raise no_network(error.errno or 0) from None
        transfer, receiver = pool.take(), (route, request.url.netloc)
        try:
            room = self._large_bodies[request.extensions["target"].namespace] if delivery.as_json else None
            transfer.load(request, delivery.server_name, delivery.keep, room)
            # An answer to HEAD that wrongly has a body would spoil the connection for the next request.
            new = not delivery.may_resend or request.method == "HEAD"
            reply = await _exchange(transfer, request, new or receiver in self._not_reused)
            if delivery.as_json:
                reply = reply._replace(document=await self._read_json(reply))
            return httpx.Response(reply.status, stream=_NO_BODY, extensions={"reply": reply})
        except _StrayBytes as stray:
            self._not_reused[receiver] = None
            if len(self._not_reused) > _MOST_NOT_REUSED:
                del self._not_reused[next(iter(self._not_reused))]
            raise Ended(stray.result) from None
        finally:
            transfer.unload()
            pool.give_back(transfer)

    async def _read_json(self, reply: Reply) -> object:
        """A large body takes tens of milliseconds, so they are read singly, and in a fifth of the time."""
        if reply.size <= SMALL_BODY:
            return read_json(reply.body, reply.size)
        async with self._reading:
            await asyncio.sleep(self._rested_at - time.monotonic())
            began = time.monotonic()
            document = read_json(reply.body, reply.size)
            self._rested_at = began + 5 * (time.monotonic() - began)
            return document


async def _exchange(transfer: Transfer, request: httpx.Request, new: bool) -> Reply:
    delivery, route = request.extensions["delivery"], request.extensions["route"]
    deadline, resent = request.extensions.setdefault("began", time.monotonic()) + delivery.timeout, False
    addresses: list[str | None] = list(route.addresses)
    if route.proxy:  # The proxy must be asked for the host that was judged, and not for the server name.
        addresses = [request.url.raw_host.decode() if delivery.server_name else None]
    unreached: list[Ended] = []
    while True:
        left = deadline - time.monotonic()
        try:
            await transfer.perform(addresses[0], left, _BEFORE_NEXT_ADDRESS if addresses[1:] else left, new)
        except pycurl.error as error:
            info = transfer.curl.getinfo
            failure = CurlFailure(*error.args, info(pycurl.OS_ERRNO), info(pycurl.HTTP_CONNECTCODE))  # type: ignore[call-arg]
        else:
            return _reply(transfer, None, resent)
        if transfer.status:
            return _reply(transfer, why_cut_short(failure), resent)
        if transfer.met_dead_connection or (transfer.sends and not new and _may_be_stale(transfer, failure)):
            new = resent = True
            continue
        ended = no_response(failure, bool(route.proxy), delivery.timeout)
        if transfer.sends:
            reused = not transfer.curl.getinfo(pycurl.NUM_CONNECTS)
            raise _StrayBytes(ended.result) if reused and ended.result.reason == "BadResponse" else ended
        unreached.append(ended)
        del addresses[0]
        if not addresses or time.monotonic() >= deadline:
            # No route to one family of addresses is not the operator's fault if the other refused.
            raise min(unreached, key=lambda ended: ended.result.outcome == "Deferred")


def _may_be_stale(transfer: Transfer, failure: CurlFailure) -> bool:
    """libcurl's own second try failed before it could send, or it made none."""
    broke = failure.code in (pycurl.E_GOT_NOTHING, pycurl.E_RECV_ERROR, pycurl.E_SEND_ERROR)
    return broke and not transfer.lines and not transfer.curl.getinfo(pycurl.NUM_CONNECTS)


def _reply(transfer: Transfer, cut_short: str | None, resent: bool) -> Reply:
    return Reply(
        transfer.status or 0, transfer.lines, b"".join(transfer.chunks), transfer.size, cut_short, resent
    )
