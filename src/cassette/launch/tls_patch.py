"""Has this process's TLS clients accept the CA, whatever their age and their roots, at no cost."""

import os
import ssl
import threading
from typing import Any
from weakref import WeakSet

from cassette.launch.socket_patch import Patch
from cassette.proxy.trust import TrustFiles


class TlsPatch:
    """Adds the CA to each client's roots as it connects, while this is installed.

    Some clients load the bundle for each connection, which would be most of a test's time. So they
    get the CA and the public roots from folders, where OpenSSL looks one up only if it needs it.
    """

    def __init__(self, certificate: bytes) -> None:
        self._certificate = certificate.decode()
        self._files: TrustFiles | None = None
        self._trusting: WeakSet[ssl.SSLContext] = WeakSet()
        self._lock = threading.Lock()
        self._patches = [
            Patch(ssl.SSLContext, "wrap_socket", self._wrap),
            Patch(ssl.SSLContext, "wrap_bio", self._wrap),
            Patch(ssl.SSLContext, "load_verify_locations", self._load),
            Patch(ssl.SSLContext, "set_default_verify_paths", self._load_defaults),
        ]

    def install(self, files: TrustFiles | None) -> None:
        """`files` are those that the environment names, if any."""
        self._files = files
        for patch in self._patches:
            patch.apply()

    def uninstall(self) -> None:
        for patch in self._patches:
            patch.remove()

    def _wrap(self, real: Any, context: ssl.SSLContext, *args: Any, **options: Any) -> Any:
        if context.verify_mode != ssl.CERT_NONE and not options.get("server_side"):
            with self._lock:
                if context not in self._trusting:
                    context.load_verify_locations(cadata=self._certificate)
                    self._trusting.add(context)
        return real(context, *args, **options)

    def _load(
        self,
        real: Any,
        context: ssl.SSLContext,
        cafile: Any = None,
        capath: Any = None,
        cadata: Any = None,
    ) -> None:
        files = self._files
        if files and files.public_folder and cafile == files.bundle:
            real(context, None, files.folder)
            real(context, files.private_bundle, files.public_folder)
            self._trusting.add(context)
            if not (capath or cadata):
                return
            cafile = None
        real(context, cafile, capath, cadata)

    def _load_defaults(self, real: Any, context: ssl.SSLContext) -> None:
        files = self._files
        if files and files.public_folder and os.environ.get("SSL_CERT_FILE") == files.bundle:
            context.load_verify_locations(files.bundle, os.environ.get("SSL_CERT_DIR"))
        else:
            real(context)
