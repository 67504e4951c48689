"""The values that a request takes from Secrets. Pure."""

import re
import ssl
from collections.abc import Mapping
from functools import lru_cache

from recur import tls
from recur.actions.base import deferred, failed
from recur.api.fields import CONTROL_PATTERN
from recur.api.http import Http, SecretKeyRef, SecretRef

Secrets = Mapping[str, Mapping[str, bytes]]
BASIC_KEYS, _TLS_KEYS = ("username", "password"), ("tls.key", "tls.crt")
_MOST_BYTES, _LARGEST_BUNDLE = 64 * 1024, 512 * 1024
_CONTROL = re.compile(CONTROL_PATTERN)


def keys_of(secret: SecretRef | None, keys: tuple[str, ...]) -> list[SecretKeyRef]:
    return [SecretKeyRef(secret.name, key) for key in keys] if secret else []


def secret_keys(http: Http) -> list[SecretKeyRef]:
    """Every Secret key that the request and its token need."""
    found = [header.value_from.secret_key_ref for header in http.headers if header.value_from]
    if http.url_from:
        found.append(http.url_from.secret_key_ref)
    if http.signing_secret_ref:
        found.append(http.signing_secret_ref)
    if http.tls:
        found += [http.tls.ca_secret_ref] if http.tls.ca_secret_ref else []
        found += keys_of(http.tls.client_cert_secret_ref, _TLS_KEYS)
    if http.auth and http.auth.basic:
        found += keys_of(http.auth.basic.secret_ref, BASIC_KEYS)
    if http.auth and (client := http.auth.oauth2):
        found.append(client.client_secret_ref)
        found += [client.client_id_from.secret_key_ref] if client.client_id_from else []
    return found


def only_used(http: Http, refs: list[SecretKeyRef], whole: Secrets) -> tuple[Secrets, int]:
    """The keys that `refs` name, and their bytes, with each use counted. Raises Ended past the limits."""
    used: dict[str, dict[str, bytes]] = {ref.name: {} for ref in refs}
    authority, size, bundle = http.tls and http.tls.ca_secret_ref, 0, 0
    for ref in refs:
        if (value := whole[ref.name].get(ref.key)) is None:
            continue
        used[ref.name][ref.key] = value
        if ref is authority:
            bundle = len(value)
        else:
            size += len(value)
        if size > _MOST_BYTES or bundle > _LARGEST_BUNDLE:
            limit = "512 KiB of authorities" if ref is authority else "64 KiB from Secrets"
            problem = f"has {len(value):,} bytes, and a request may use {limit} in all"
            raise failed("SecretInvalid", f"Key {ref.key} of Secret {ref.name} {problem}")
    return used, size + bundle


def secret_value(secrets: Secrets, ref: SecretKeyRef) -> bytes:
    if ref.key not in secrets[ref.name]:
        raise deferred("SecretMissing", f"Secret {ref.name} has no key {ref.key}")
    return secrets[ref.name][ref.key]


def secret_line(secrets: Secrets, ref: SecretKeyRef) -> str:
    """A Secret's value as one line of text. Files and `echo` leave a line break at its end."""
    try:
        text = secret_value(secrets, ref).decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise failed("SecretInvalid", f"Key {ref.key} of Secret {ref.name} is not UTF-8 text") from None
    if _CONTROL.search(text):
        raise failed(
            "SecretInvalid",
            f"Key {ref.key} of Secret {ref.name} has a line break or control character inside",
        )
    return text


def authorities_of(http: Http, secrets: Secrets) -> bytes | None:
    return secret_value(secrets, http.tls.ca_secret_ref) if http.tls and http.tls.ca_secret_ref else None


def tls_material(http: Http, secrets: Secrets) -> tuple[bytes | None, bytes]:
    """The authorities to trust, if not the system's, and the client's key with its chain."""
    if http.tls is None:
        return None, b""
    authority, client = http.tls.ca_secret_ref, http.tls.client_cert_secret_ref
    identity = b"\n".join(secret_value(secrets, ref) for ref in keys_of(client, _TLS_KEYS))
    trusted = authorities_of(http, secrets)
    if not _is_usable(trusted, identity):
        names = " or ".join(ref.name for ref in (authority, client) if ref)
        raise failed("SecretInvalid", f"Secret {names} does not hold usable PEM certificates and keys")
    return trusted, identity


@lru_cache(maxsize=512)
def _is_usable(authorities: bytes | None, identity: bytes) -> bool:
    try:
        if identity:
            tls.load_identity(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), identity)
    except ssl.SSLError:
        return False
    return authorities is None or bool(tls.certificates(authorities))
