"""What requests to the API server are signed in with: a kubeconfig's user, or the pod's ServiceAccount."""

import base64
import binascii
import re
import ssl
import time
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
from kubernetes.aio import client, config

from recur import tls
from recur.kube import plugin
from recur.kube.kubeconfig import AuthProvider, Cluster, Context, User
from recur.settings import Unusable

_REREAD_AFTER = 60  # seconds; tokens and certificates in files are rotated
Headers = tuple[tuple[str, str], ...]


class Credentials(NamedTuple):
    """What a request carries, and when to get it anew, in seconds since the epoch."""

    tls: ssl.SSLContext
    authorization: str
    impersonation: Headers
    expires: float


async def of_context(context: Context) -> Credentials:
    """Never returns credentials that would be anonymous over TLS."""
    cluster, user, expires = context.cluster, context.user, time.time() + _REREAD_AFTER
    if not cluster.server.startswith("https://"):  # kubectl sends none in the clear, as to `kubectl proxy`
        return Credentials(_tls(None, b"", verify=True), "", _impersonation(user), expires)
    authorities = _authorities(cluster)
    certificate = _content("client-certificate", user.client_certificate, user.client_certificate_data)
    key = _content("client-key", user.client_key, user.client_key_data)
    authorization = _authorization(user)
    if user.exec and not (authorization or certificate):
        issued = await plugin.run(user.exec, cluster, authorities)
        authorization = issued.token and _bearer(issued.token)
        certificate, key = issued.client_certificate_data.encode(), issued.client_key_data.encode()
        expires = issued.expiration_timestamp.timestamp() if issued.expiration_timestamp else float("inf")
    if not (authorization or certificate):
        raise Unusable(
            f"context {context.name!r} has no credentials: give its user a token, a certificate or exec"
        )
    identity = b"\n".join((key or b"", certificate)) if certificate else b""
    verify = not cluster.insecure_skip_tls_verify
    return Credentials(_tls(authorities, identity, verify), authorization, _impersonation(user), expires)


def pod_configuration() -> Any:
    """The official client's settings for the pod's ServiceAccount, with a current token."""
    loaded = client.Configuration()
    try:
        config.load_incluster_config(loaded, try_refresh_token=False)
    except (config.ConfigException, OSError) as error:
        raise Unusable(f"cannot use the pod's ServiceAccount: {error}") from None
    return loaded


async def of_pod() -> Credentials:
    loaded = pod_configuration()
    context = _tls(_read("the pod's CA", loaded.ssl_ca_cert), b"", verify=True)
    return Credentials(context, loaded.api_key["BearerToken"].strip(), (), time.time() + _REREAD_AFTER)


@lru_cache(maxsize=1)
def _tls(authorities: bytes | None, identity: bytes, verify: bool) -> ssl.SSLContext:
    """Unchanged certificates give the same context, and so keep their connections."""
    try:
        context = tls.client_context(authorities, identity)
    except ssl.SSLError:
        raise Unusable(
            "the certificate-authority, or the client certificate and its key, are not usable PEM"
        ) from None
    # Like kubectl, take the 1024-bit RSA keys of old private authorities, but only with modern ciphers.
    context.set_ciphers("@SECLEVEL=1:ECDHE+AESGCM:ECDHE+CHACHA20")
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _authorities(cluster: Cluster) -> bytes | None:
    found = _content(
        "certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data
    )
    if found and cluster.insecure_skip_tls_verify:
        raise Unusable(
            "the cluster has both a certificate-authority and insecure-skip-tls-verify; remove one"
        )
    return found or None


def _authorization(user: User) -> str:
    if user.auth_provider and user.exec:
        raise Unusable("the user has both exec and auth-provider; remove one")
    if user.username and (user.token or user.token_file):
        raise Unusable("the user has both a token and a username; remove one")
    if user.token_file and (not user.token or Path(user.token_file).exists()):
        return _bearer(_read("tokenFile", user.token_file).decode(errors="replace"))
    if user.token:
        return _bearer(user.token)
    if user.username:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return _bearer(_id_token(user.auth_provider)) if user.auth_provider else ""


def _bearer(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise Unusable("the user's token is empty, or is not one word of ASCII")
    return f"Bearer {token.strip()}"


def _id_token(provider: AuthProvider) -> str:
    """Renewal is left to kubectl: it uses up the refresh token, and the new one must be saved."""
    if provider.name != "oidc":
        raise Unusable(f"auth-provider {provider.name} is not supported; use the provider's exec plugin")
    token = provider.config.get("id-token", "")
    try:
        claims = base64.urlsafe_b64decode(token.split(".")[1] + "==")
        if msgspec.json.decode(claims)["exp"] > time.time():
            return token
    except LookupError, ValueError, TypeError:
        pass
    raise Unusable("auth-provider oidc has no valid id-token; any kubectl command renews it")


def _impersonation(user: User) -> Headers:
    headers = [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if headers and not user.as_user:
        raise Unusable("the user has as-uid, as-groups or as-user-extra without as")
    return (("Impersonate-User", user.as_user), *headers) if user.as_user else ()


def _content(field: str, path: str, data: str) -> bytes | None:
    """What a pair of fields such as `client-key` and `client-key-data` holds."""
    if path and data:
        raise Unusable(f"the kubeconfig has both {field} and {field}-data; remove one")
    try:
        return _read(field, path) if path else base64.b64decode(data)
    except binascii.Error, ValueError:
        raise Unusable(f"the kubeconfig's {field}-data is not base64") from None


def _read(field: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Unusable(f"cannot read {field} {path}: {error.strerror}") from None
