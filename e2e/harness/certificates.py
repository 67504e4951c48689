"""Certificate authorities with the flaws that real ones have, which trustme does not make."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

_PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, name, parent=None, key_identifiers=True, rsa_bits=None):
        self._key = (
            rsa.generate_private_key(65537, rsa_bits) if rsa_bits else ec.generate_private_key(ec.SECP256R1())
        )
        self._name, self._key_identifiers = _subject(name), key_identifiers
        self.pem = (parent or self)._sign(self._name, self._key, x509.BasicConstraints(True, None))

    def issue(self, name):
        """A key and a certificate, for a host or a user of that name."""
        key = ec.generate_private_key(ec.SECP256R1())
        private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return private, self._sign(_subject(name), key, x509.SubjectAlternativeName([x509.DNSName(name)]))

    def _sign(self, subject, key, extension):
        now, day = datetime.now(UTC), timedelta(days=1)
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        ).add_extension(extension, critical=False)
        if self._key_identifiers:
            own = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
            signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
            builder = builder.add_extension(own, critical=False).add_extension(signer, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def _subject(name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
