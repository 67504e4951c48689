"""The Host header in a service mesh, whose sidecar routes by it and not by the address that was judged."""

import httpx

from recur.actions.base import Ended, failed
from recur.actions.http.guard import service_named
from recur.actions.http.request import parse_url
from recur.actions.http.route import Router, Target
from recur.api.actions import Http


async def check_host(request: httpx.Request, http: Http, router: Router) -> None:
    """Refuses a spec's own Host unless the job may reach it, and writes a bare Service name in full."""
    target: Target = request.extensions["target"]
    given = request.headers["Host"]  # Several are joined with commas, which no host has.
    url = parse_url(f"{target.scheme}://{given}") if set(given).isdisjoint("/@?#\\, ") else None
    own = next((header for header in http.headers if header.name.lower() == "host"), None)
    refusal = failed(
        "AddressRefused", "Refused the Host header: in a mesh it must name a host that the job may reach"
    )
    if url is None:
        raise refusal
    host = url.raw_host.decode()
    if own:
        try:
            await router.routes.get(target._replace(host=host, port=url.port or target.port, secret=True))
        except Ended as ended:
            raise (ended if ended.result.outcome == "Deferred" else refusal) from None
    if "." not in host and service_named(host, target.namespace):
        request.headers["Host"] = f"{host}.{target.namespace}.svc{given[len(host) :]}"
