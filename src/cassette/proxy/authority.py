"""The certificate authority behind the HTTPS proxy. No system store ever learns of it."""

import hashlib
import os
import re
import ssl
from datetime import datetime
from functools import lru_cache
from ipaddress import ip_address
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from cassette.errors import CassetteError
from cassette.http.hosts import is_address
from cassette.store.files import read_bytes, reporting

CERTIFICATE_FILE = "cassette-ca.pem"
KEY_FILE = "cassette-ca-key.pem"

# Tests set the clock to any time. OpenSSL on Windows takes no date much later than this end.
_VALID_FROM = datetime(2000, 1, 1)
_VALID_UNTIL = datetime(3000, 1, 1)
# Wider than the rules for registering a name: containers have underscores, and CDNs `r1---a`.
_HOST_NAME = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", re.ASCII)

_Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


class _Identity(NamedTuple):
    """A certificate and its key."""

    certificate: x509.Certificate
    key: _Key

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )


class Authority:
    """A CA that vouches for any host. Its key stays in memory, unless a `folder` is to keep it."""

    def __init__(self, folder: str | None = None) -> None:
        if folder:
            # A shell leaves the sign in `--ca-dir=~/ca`, and the key must not land in a project.
            folder = os.path.expanduser(folder)
            self._ca = _kept_in(folder)
            self.file = os.path.join(folder, CERTIFICATE_FILE)
        else:
            self._ca = _new_ca()
            self.file = ""
        self.context_for = lru_cache(maxsize=256)(self._context_for)

    @property
    def certificate(self) -> bytes:
        return self._ca.certificate_pem

    @property
    def hashed_name(self) -> str:
        """The name under which OpenSSL looks for the certificate in a folder of roots."""
        # It hashes the subject's parts in lower case, without the two bytes that open their list.
        parts = b""
        for part in self._ca.certificate.subject:
            lowered = x509.NameAttribute(part.oid, part.value.lower())
            parts += x509.Name([lowered]).public_bytes()[2:]
        digest = hashlib.sha1(parts, usedforsecurity=False).digest()
        return f"{int.from_bytes(digest[:4], 'little'):08x}.0"

    def _context_for(self, *hosts: str) -> ssl.SSLContext:
        """Raises ValueError for what is no host name."""
        server = _new_server(self._ca, list(map(_alternative_name, dict.fromkeys(hosts))))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        context.num_tickets = 0  # SDKs resume no session, so making tickets is time lost
        with TemporaryDirectory(prefix="cassette-") as folder:  # `ssl` reads a key only from a file
            file = os.path.join(folder, "server.pem")
            _write_private(file, server.key_pem + server.certificate_pem)
            context.load_cert_chain(file)
        return context


def _alternative_name(host: str) -> x509.GeneralName:
    if is_address(host):
        return x509.IPAddress(ip_address(host))
    name = host.lower() if host.isascii() else host.encode("idna").decode()
    if not _HOST_NAME.fullmatch(name):
        raise ValueError(host)
    return x509.DNSName(name)


def _new_ca() -> _Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _new_name("Testing CA")
    draft = _draft(name, name, key, is_ca=True)
    return _Identity(draft.sign(key, hashes.SHA256()), key)


def _new_server(ca: _Identity, names: list[x509.GeneralName]) -> _Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    ca_key = ca.certificate.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    signed_by = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(ca_key)
    draft = (
        _draft(_new_name("Testing server"), ca.certificate.subject, key, is_ca=False)
        .add_extension(signed_by, critical=False)
        .add_extension(x509.SubjectAlternativeName(names), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=True)
    )
    return _Identity(draft.sign(ca.key, hashes.SHA256()), key)


def _new_name(role: str) -> x509.Name:
    """A name of its own, since a client may trust the CAs of several runs at once."""
    organization = x509.NameAttribute(NameOID.ORGANIZATION_NAME, "cassette")
    unit = x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, f"{role} {os.urandom(8).hex()}")
    return x509.Name([organization, unit])


def _draft(name: x509.Name, issuer: x509.Name, key: _Key, is_ca: bool) -> x509.CertificateBuilder:
    """A certificate with the extensions that strict clients ask of every one."""
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_ca,
        crl_sign=is_ca,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(_VALID_FROM)
        .not_valid_after(_VALID_UNTIL)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.BasicConstraints(ca=is_ca, path_length=None), critical=True)
        .add_extension(usage, critical=True)
    )


def _kept_in(folder: str) -> _Identity:
    certificate = os.path.join(folder, CERTIFICATE_FILE)
    key = os.path.join(folder, KEY_FILE)
    if os.path.exists(key):
        try:
            return _from_pem(read_bytes(certificate), read_bytes(key))
        except (ValueError, TypeError):
            raise CassetteError("its certificate or key is damaged; delete both", folder) from None
    ca = _new_ca()
    with reporting("write to it", folder):
        os.makedirs(folder, mode=0o700, exist_ok=True)
        _write_private(certificate, ca.certificate_pem)
        _write_private(key, ca.key_pem)
    return ca


def _from_pem(certificate: bytes, key_pem: bytes) -> _Identity:
    key = serialization.load_pem_private_key(key_pem, password=None)
    if not isinstance(key, _Key):
        raise TypeError("this kind of key cannot sign with SHA-256")
    return _Identity(x509.load_pem_x509_certificate(certificate), key)


def _write_private(file: str, content: bytes) -> None:
    with open(file, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        stream.write(content)
