"""An OAuth2 authorization server from oauthlib, and the check that a protected resource makes."""

import base64
import time
from types import SimpleNamespace
from urllib.parse import unquote_plus

from aiohttp import web
from oauthlib.oauth2 import BackendApplicationServer, RequestValidator


class AuthorizationServer(RequestValidator):
    """Serves /token and /revoke on a receiver. With `in_form`, it takes secrets only in the form."""

    def __init__(self, receiver, clients, lifetime=3600, in_form=False):
        self.url, self.clients, self._in_form = f"{receiver.url}/token", clients, in_form
        self.issued, self.grants, self._expiry = [], [], {}
        self._server = BackendApplicationServer(self, token_expires_in=lifetime)
        receiver.answers["/token"] = self._endpoint(self._server.create_token_response)
        receiver.answers["/revoke"] = self._endpoint(self._server.create_revocation_response)

    def _endpoint(self, respond):
        async def handle(request):
            uri = str(request.url.with_scheme("https"))
            headers, body, status = respond(uri, request.method, await request.text(), dict(request.headers))
            return web.Response(status=status, text=body, headers=headers)

        return handle

    def accepts(self, headers):
        return self._server.verify_request("https://resource/", headers=dict(headers))[0]

    async def protected(self, request):
        return web.Response(status=200 if self.accepts(request.headers) else 401)

    def authenticate_client(self, request, *_, **__):
        name, secret = request.client_id, request.client_secret
        if not self._in_form:
            pair = base64.b64decode(request.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            name, _, secret = map(unquote_plus, pair.partition(":"))
        request.client = SimpleNamespace(client_id=name)
        return name in self.clients and self.clients[name] == secret

    def validate_grant_type(self, client_id, grant_type, *_, **__):
        return grant_type == "client_credentials"

    def get_default_scopes(self, *_, **__):
        return []

    def validate_scopes(self, client_id, scopes, *_, **__):
        return set(scopes) <= {"exports", "reports"}

    def save_bearer_token(self, token, request, *_, **__):
        self.issued.append(token["access_token"])
        self.grants.append((time.time(), dict(request.decoded_body)))
        self._expiry[token["access_token"]] = time.time() + token["expires_in"]

    def validate_bearer_token(self, token, *_):
        return time.time() < self._expiry.get(token, 0)

    def revoke_token(self, token, *_, **__):
        self._expiry.pop(token, None)
