"""TLS contexts that trust the same certificates as kubectl and curl do, on every version of Python."""

import contextlib
import os
import re
import ssl
import tempfile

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
        for certificate in _CERTIFICATE.findall(authorities):
            with contextlib.suppress(ssl.SSLError):  # one damaged entry does not spoil a bundle
                context.load_verify_locations(cadata=certificate.decode())
        if not context.cert_store_stats()["x509"]:
            raise ssl.SSLError("no PEM certificate")
    if identity:
        with tempfile.TemporaryDirectory() as folder:  # OpenSSL takes a key only from a file
            with open(os.path.join(folder, "identity.pem"), "wb") as file:
                file.write(identity)
            context.load_cert_chain(file.name, password="")
    return context
