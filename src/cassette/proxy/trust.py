"""Whom clients trust: the variables that tell them, and the files that those name."""

import hashlib
import os
import re
import ssl
import struct
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from cassette.store.files import reporting

if TYPE_CHECKING:
    from cassette.proxy.authority import Authority

CA_BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "HTTPLIB2_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
)
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----([\w+/=\s]+)-----END CERTIFICATE-----")
_HASHED_NAME = re.compile(r"[0-9a-f]{8}\.\d+")


class TrustFiles(Struct, frozen=True):
    """The files by which clients trust the CA.

    `certificate` has the CA alone. `bundle` and `java_store` add all the roots trusted so far.
    The same roots are also in three parts: the CA in `folder`, the user's own in a `private_bundle`
    if there are any, and the public ones, which the system may have in a `public_folder`.
    """

    certificate: str
    bundle: str
    java_store: str
    folder: str
    private_bundle: str | None
    public_folder: str


def write_trust_files(
    folder: str, authority: "Authority", environ: Mapping[str, str]
) -> TrustFiles:
    defaults = ssl.get_default_verify_paths()
    in_folder = _roots_in(defaults.openssl_capath)
    public = _public_root_files(defaults.openssl_cafile, in_folder)
    named = [os.path.realpath(path) for path in map(environ.get, CA_BUNDLE_VARIABLES) if path]
    for own_folder in filter(None, environ.get("SSL_CERT_DIR", "").split(os.pathsep)):
        if os.path.realpath(own_folder) != os.path.realpath(defaults.openssl_capath):
            named += _roots_in(own_folder)
    certificate = authority.certificate
    private = _joined([file for file in named if file not in public])
    every = certificate + private + b"\n" + _joined(public)
    _write(folder, authority.hashed_name, certificate)
    return TrustFiles(
        certificate=_write(folder, "ca.pem", certificate),
        bundle=_write(folder, "bundle.pem", every),
        java_store=_write(folder, "truststore.jks", _java_key_store(every)),
        folder=folder,
        private_bundle=_write(folder, "private.pem", certificate + private) if private else None,
        public_folder=defaults.openssl_capath if in_folder else "",
    )


def _public_root_files(system_file: str, in_folder: list[str]) -> list[str]:
    """OpenSSL's file of roots, or else those in its folder, or else certifi's."""
    if os.path.isfile(system_file):
        return [os.path.realpath(system_file)]
    if not in_folder and (certifi := find_spec("certifi")) and certifi.origin:
        return [os.path.join(os.path.dirname(certifi.origin), "cacert.pem")]
    return in_folder


def _roots_in(folder: str) -> list[str]:
    with suppress(OSError):
        names = filter(_HASHED_NAME.fullmatch, sorted(os.listdir(folder)))
        return [os.path.join(folder, name) for name in names]
    return []


def _write(folder: str, name: str, content: bytes) -> str:
    file = os.path.join(folder, name)
    with reporting("write it", file):
        Path(file).write_bytes(content)
    return file


def _joined(files: list[str]) -> bytes:
    contents = []
    for file in dict.fromkeys(files):
        with suppress(OSError):
            contents.append(Path(file).read_bytes())
    return b"\n".join(contents)


def _java_key_store(bundle: bytes) -> bytes:
    """The certificates in the JKS format, which every Java reads and which needs no parsing."""
    certificates = dict.fromkeys(b64decode(text + b"==") for text in _PEM.findall(bundle))
    parts = [struct.pack(">III", 0xFEEDFEED, 2, len(certificates))]
    for number, certificate in enumerate(certificates):
        # A trusted entry: its alias, its date, the type of certificate, and that.
        alias = b"%08d" % number
        parts.append(struct.pack(">IH8sQH5sI", 2, 8, alias, 0, 5, b"X.509", len(certificate)))
        parts.append(certificate)
    store = b"".join(parts)
    # The format's checksum, under Java's usual password. It is checked only if one is given.
    salt = "changeit".encode("utf-16-be") + b"Mighty Aphrodite"
    return store + hashlib.sha1(salt + store, usedforsecurity=False).digest()
