"""An httpx transport on libcurl, which takes the same sloppy answers as curl does."""

import time
from typing import NamedTuple

import httpx
import pycurl

from recur.actions.base import Ended
from recur.actions.http.connections import PoolKey, Pools
from recur.actions.http.failures import CurlFailure, no_network, no_response, why_cut_short
from recur.actions.http.route import Route
from recur.actions.http.transfer import Transfer

_BEFORE_NEXT_ADDRESS = 3  # seconds
_MOST_NOT_REUSED = 10_000


class Delivery(NamedTuple):
    """How a request is to be sent. It goes in `extensions["delivery"]`, beside `extensions["route"]`."""

    pool: PoolKey
    timeout: float
    keep: int  # bytes of the answer's body
    may_resend: bool  # If not, the request gets a new connection, which cannot be stale.


class _StrayBytes(Ended):
    """Stray bytes of an earlier answer came so late that they were taken for the start of this one."""


class CurlTransport(httpx.AsyncBaseTransport):
    """Sends requests with libcurl, without cookies, redirects or decompression.

    It raises Ended if no final status comes. A response's stream holds the start of the body, and it has
    headers unless it is a 2xx. In its extensions, `cut_short` says why the body did not end, and `resent`
    whether the request was sent twice.
    """

    def __init__(self) -> None:
        self._pools = Pools()
        self._not_reused: dict[tuple[Route, bytes], None] = {}  # receivers that have sent stray bytes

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
            transfer.load(request, delivery.keep)
            # An answer to HEAD that wrongly has a body would spoil the connection for the next request.
            new = not delivery.may_resend or request.method == "HEAD"
            return await _exchange(transfer, delivery, route, new or receiver in self._not_reused)
        except _StrayBytes as stray:
            self._not_reused[receiver] = None
            if len(self._not_reused) > _MOST_NOT_REUSED:
                del self._not_reused[next(iter(self._not_reused))]
            raise Ended(stray.result) from None
        finally:
            pool.give_back(transfer)


async def _exchange(transfer: Transfer, delivery: Delivery, route: Route, new: bool) -> httpx.Response:
    deadline, resent = time.monotonic() + delivery.timeout, False
    addresses: list[str | None] = [None] if route.proxy else list(route.addresses)
    unreached: list[Ended] = []
    while True:
        left = deadline - time.monotonic()
        try:
            await transfer.perform(addresses[0], left, _BEFORE_NEXT_ADDRESS if addresses[1:] else left, new)
        except pycurl.error as error:
            info = transfer.curl.getinfo
            failure = CurlFailure(*error.args, info(pycurl.OS_ERRNO), info(pycurl.HTTP_CONNECTCODE))  # type: ignore[call-arg]
        else:
            return _response(transfer, None, resent)
        if transfer.status:
            return _response(transfer, why_cut_short(failure), resent)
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


def _response(transfer: Transfer, cut_short: str | None, resent: bool) -> httpx.Response:
    status = transfer.status or 0
    fields = (line.partition(b":") for line in transfer.lines[1:]) if status >= 300 else ()
    return httpx.Response(
        status,
        headers=[(name.strip(), value.strip()) for name, colon, value in fields if colon] or None,
        stream=httpx.ByteStream(transfer.body),
        extensions={"cut_short": cut_short, "resent": resent},
    )
