"""The one way out: every request, for a run, a token, a redirect or a poll, passes the address guard here."""

from typing import Any

import httpx

from recur.actions.base import Ended
from recur.actions.http import mesh
from recur.actions.http.route import Router, Target
from recur.actions.http.tokens import BearerAuth
from recur.actions.http.transport import CurlTransport, Reply
from recur.kube.client import Kube
from recur.model import UNSENT
from recur.settings import Settings


def target_of(namespace: str, url: httpx.URL, alias: str | None = None) -> Target:
    port = url.port or (443 if url.scheme == "https" else 80)
    return Target(namespace, url.scheme, url.raw_host.decode(), port, alias)


class _GuardedTransport(CurlTransport):
    """Judges `extensions["target"]`, and asks `extensions["may_send"]`, if any, before the first send."""

    def __init__(self, router: Router, in_mesh: bool) -> None:
        super().__init__()
        self._router, self._in_mesh = router, in_mesh

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        extensions = request.extensions
        extensions["route"] = await self._router.routes.get(extensions["target"])
        if self._in_mesh:
            await mesh.check_host(request, self._router)
        if (may_send := extensions.pop("may_send", None)) and not may_send():
            raise Ended(UNSENT)
        return await super().handle_async_request(request)


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """All jobs share the client, so it keeps none."""


class Client(httpx.AsyncClient):
    """An httpx client on the guarded transport. It has no cookies, and reads no proxy settings itself."""

    cookies = _NoCookies()  # type: ignore[override]

    def __init__(self, kube: Kube, settings: Settings) -> None:
        self.router = Router(kube, settings)
        self._guarded = _GuardedTransport(self.router, settings.mesh)
        super().__init__(transport=self._guarded, trust_env=False, timeout=None)

    async def ask(self, request: httpx.Request, auth: BearerAuth[Any] | None = None) -> Reply:
        """Raises Ended if no answer comes. `send` slows a burst, so only a wait for a token uses it."""
        response = None
        if auth is None or auth.add_if_at_hand(request):
            response = await self._guarded.handle_async_request(request)
        if response is None or (auth and await auth.may_try_again(response)):
            response = await self.send(request, auth=auth, stream=True)
        reply: Reply = response.extensions.pop("reply")
        return reply
