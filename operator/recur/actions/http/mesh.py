"""The Host header in a service mesh, whose sidecar routes by it and not by the address that was judged."""

import httpx

from recur.actions.base import Ended, failed
from recur.actions.http.guard import service_named
from recur.actions.http.request import parse_url
from recur.actions.http.route import Router, Target


async def check_host(request: httpx.Request, router: Router) -> None:
    """Refuses a spec's own Host or server name unless the job may reach it.

    It also writes a bare Service name in full.
    """
    target: Target = request.extensions["target"]
    given = request.headers["Host"]  # Several are joined with commas, which no host has.
    url = parse_url(f"{target.scheme}://{given}") if set(given).isdisjoint("/@?#\\, ") else None
    if url is None:
        raise _refusal("the Host header")
    host = url.raw_host.decode()
    if given.encode() != request.url.netloc:
        await _check(router, target._replace(host=host, port=url.port or target.port), "the Host header")
    if server_name := request.extensions["delivery"].server_name:
        await _check(router, target._replace(host=server_name), "tls.serverName")
    if "." not in host and service_named(host, target.namespace):
        request.headers["Host"] = f"{host}.{target.namespace}.svc{given[len(host) :]}"


async def _check(router: Router, target: Target, what: str) -> None:
    try:
        await router.routes.get(target._replace(alias=what))
    except Ended as ended:
        raise (ended if ended.result.outcome == "Deferred" else _refusal(what)) from None


def _refusal(what: str) -> Ended:
    return failed("AddressRefused", f"Refused {what}: in a mesh it must name a host that the job may reach")
