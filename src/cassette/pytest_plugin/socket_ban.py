"""Lets a replay through the ban on sockets of the plugin pytest-socket.

That ban refuses to make a socket, when nobody can yet tell where it will lead. Once it is eased, a
TCP socket can be made, and is refused at its first use unless that leads to our own server.
"""

import _socket
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cassette.http.hosts import is_local
from cassette.launch.embedded import embedded
from cassette.launch.socket_patch import Patch

_PLUGIN = "pytest_socket"


class SocketBan:
    """pytest-socket bans by putting a new class in `socket.socket`, which lasts for one test."""

    def __init__(self) -> None:
        self._eased: type | None = None

    @property
    def is_up(self) -> bool:
        return socket.socket.__module__ == _PLUGIN

    def start_server(self) -> None:
        """The server needs a socket to listen on."""
        with self._lifted("socket", "getaddrinfo", "gethostbyname"):
            embedded()

    def ease(self) -> None:
        """This is for a replay alone, since the server would take a recording's calls out."""
        if not self.is_up or socket.socket is self._eased:
            return
        with self._lifted("socket", "gethostbyname"):
            # Our way to the server is laid over these whenever a socket is made. pytest-socket
            # resets `connect` after each test, and the rest stay on.
            Patch(socket.socket, "connect", self._use).apply()
            if self._eased is None:
                for name in ("connect_ex", "bind", "listen"):
                    Patch(socket.socket, name, self._use).apply()
                Patch(_socket, "getaddrinfo", self._resolve).apply()
        self._eased = socket.socket
        Patch(socket.socket, "__new__", self._create).apply()

    @contextmanager
    def _lifted(self, *names: str) -> Iterator[None]:
        """No ban meanwhile. Afterwards it is back on these names of `socket`."""
        banned = {name: getattr(socket, name) for name in names}
        if self.is_up:
            sys.modules[_PLUGIN].enable_socket()
        try:
            yield
        finally:
            vars(socket).update(banned)

    def _create(
        self,
        real: Any,
        kind: Any,
        family: int = -1,
        type: int = -1,
        proto: int = -1,
        fileno: int | None = None,
    ) -> Any:
        is_tcp = family in (-1, socket.AF_INET, socket.AF_INET6) and type in (
            -1,
            socket.SOCK_STREAM,
        )
        if is_tcp and fileno is None:
            return _socket.socket.__new__(kind)
        return real(kind, family, type, proto, fileno)

    def _use(self, real: Any, client: socket.socket, *args: Any) -> Any:
        if socket.socket is not self._eased or client.family == getattr(socket, "AF_UNIX", None):
            return real(client, *args)
        # The error is no OSError, so the caller would leave the socket open.
        client.close()
        raise sys.modules[_PLUGIN].SocketBlockedError()

    def _resolve(
        self,
        real: Any,
        host: Any,
        port: Any,
        family: int = 0,
        type: int = 0,
        proto: int = 0,
        flags: int = 0,
    ) -> Any:
        if socket.socket is not self._eased or is_local(os.fsdecode(host or "")):
            return real(host, port, family, type, proto, flags)
        try:
            # The flag asks no name server. A name that leads to our server needs none.
            return real(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)
        except socket.gaierror:
            raise sys.modules[_PLUGIN].SocketBlockedError() from None


SOCKET_BAN = SocketBan()
