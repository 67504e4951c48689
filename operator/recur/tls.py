"""TLS contexts that trust the same certificates as kubectl and curl do, on every version of Python."""

import contextlib
import os
import re
import ssl
import tempfile
from functools import lru_cache

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def client_context(authorities: bytes | None = None, identity: bytes | None = None) -> ssl.SSLContext:
    """Trusts the PEM bundle `authorities`, or else the system's. `identity` is a PEM key with its chain.

    Raises ssl.SSLError if either holds nothing usable.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # An intermediate may be the only trusted certificate. VERIFY_X509_STRICT stays off, because the
    # authorities of some managed clusters have no key identifiers.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if authorities is None:
        context.load_default_certs()
    else:
        usable = certificates(authorities)
        if not usable:
            raise ssl.SSLError("no PEM certificate")
        context.load_verify_locations(cadata=b"\n".join(usable).decode())
    if identity:
        load_identity(context, identity)
    return context


@lru_cache(maxsize=64)
def certificates(bundle: bytes) -> tuple[bytes, ...]:
    """A PEM bundle's certificates, each once. Neither comments nor a damaged entry spoil the others."""
    usable, trial = [], ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for certificate in dict.fromkeys(_CERTIFICATE.findall(bundle)):
        with contextlib.suppress(ssl.SSLError):
            trial.load_verify_locations(cadata=certificate.decode())
            usable.append(certificate)
    return tuple(usable)


def load_identity(context: ssl.SSLContext, identity: bytes) -> None:
    """Raises ssl.SSLError unless `identity` is a PEM key with its chain."""
    with tempfile.TemporaryDirectory() as folder:  # OpenSSL takes a key only from a file
        with open(os.path.join(folder, "identity.pem"), "wb") as file:
            file.write(identity)
        context.load_cert_chain(file.name, password="")
