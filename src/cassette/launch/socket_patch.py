"""Leads this process's own sockets to the proxy, whatever variables their clients read.

Other Pythons load this too, by `startup/sitecustomize.py`, so it needs only the standard library.
"""

from __future__ import annotations

import _socket
import json
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ..http.hosts import WEB_PORTS, Endpoint, is_address, is_local
from .routes import Routes, StandIns

SERVER_THREAD = "cassette-server"


class Patch:
    """Puts `instead` in the place of a function, which it is given as its first argument.

    Other tools save such functions and put them back, in any order. So each replacement that this
    has ever made works while the patch is on, and only then. The server's threads never see it.
    """

    def __init__(self, owner: Any, name: str, instead: Callable[..., Any]) -> None:
        self._owner = owner
        self._name = name
        self._instead = instead
        self._replaced: dict[Any, Any] = {}
        self._on = False

    def apply(self) -> None:
        self._on = True
        self.mend()

    def mend(self) -> None:
        """Put it back if another tool has replaced it."""
        real = getattr(self._owner, self._name)
        if real in self._replaced:
            return

        def replacement(*args: Any, **options: Any) -> Any:
            if self._on and not threading.current_thread().name.startswith(SERVER_THREAD):
                return self._instead(real, *args, **options)
            return real(*args, **options)

        self._replaced[replacement] = real
        setattr(self._owner, self._name, replacement)

    def remove(self) -> None:
        self._on = False
        real = self._replaced.pop(getattr(self._owner, self._name), None)
        if real:
            setattr(self._owner, self._name, real)


class SocketPatch:
    """Sends the TCP connections that its routes catch to the `proxy`, while it is installed.

    `program` names this process in messages. `may_keep` is asked about each new connection, and
    if it says no, the client is told to close that after one call.
    """

    def __init__(
        self,
        proxy: Endpoint,
        program: str = "",
        *,
        may_keep: Callable[[socket.socket], bool] = lambda client: True,
    ) -> None:
        self.proxy = proxy
        self._program = program
        self._may_keep = may_keep
        self._routes = Routes()
        self._stand_ins = StandIns()
        self._passed_addresses: dict[str, str] = {}
        self._connects = [
            Patch(socket.socket, "connect", self._connect),
            Patch(socket.socket, "connect_ex", self._connect_ex),
        ]
        # These two lie beneath what other tools patch, and the second mends the ones above.
        self._patches = [
            *self._connects,
            Patch(_socket, "getaddrinfo", self._resolve),
            Patch(socket.socket, "__init__", self._create),
        ]
        # These look names up or connect without Python's help, and are patched once imported.
        self._awaited = {"aiohttp": self._aiohttp_patches, "uvloop": self._uvloop_patches}

    def install(self, routes: Routes) -> None:
        self._routes = routes
        for patch in self._patches:
            patch.apply()
        self._patch_libraries()

    def uninstall(self) -> None:
        for patch in self._patches:
            patch.remove()

    def break_kept_connections(self) -> None:
        """A pool would reuse a connection that it opened before, straight to the provider."""
        ports = {*WEB_PORTS, *(port for _, port in self._routes.served)}
        for descriptor in _descriptors():
            with suppress(OSError), _borrowed(descriptor) as kept:
                if _is_tcp(kept):
                    host, port = kept.getpeername()[:2]
                    if port in ports and self.catches(host, port):
                        kept.shutdown(socket.SHUT_RDWR)

    def catches(self, host: str, port: int) -> bool:
        if (host, port) == self.proxy:
            return False
        if not self._routes.catches(self._passed_addresses.get(host, host), port):
            return False
        return self._routes.catches_as_http(host, port)

    def _create(self, real: Any, *args: Any, **options: Any) -> None:
        for patch in self._connects:
            patch.mend()
        self._patch_libraries()
        real(*args, **options)

    def _patch_libraries(self) -> None:
        for name, patches_of in list(self._awaited.items()):
            # The library may be absent, or in the middle of its import.
            with suppress(KeyError, AttributeError):
                patches = patches_of(sys.modules[name])
                del self._awaited[name]
                self._patches += patches
                for patch in patches:
                    patch.apply()

    def _aiohttp_patches(self, aiohttp: Any) -> list[Patch]:
        """Its `AsyncResolver` is the default where aiodns is installed."""

        def resolve(real: Any, resolver: Any, *args: Any, **options: Any) -> Any:
            return aiohttp.ThreadedResolver().resolve(*args, **options)

        return [Patch(aiohttp.AsyncResolver, "resolve", resolve)]

    def _uvloop_patches(self, uvloop: Any) -> list[Patch]:
        async def resolve(real: Any, loop: Any, *args: Any, **options: Any) -> Any:
            return await loop.run_in_executor(None, lambda: socket.getaddrinfo(*args, **options))

        return [
            Patch(uvloop.Loop, "getaddrinfo", resolve),
            Patch(uvloop.Loop, "create_connection", self._create_connection),
        ]

    async def _create_connection(
        self,
        real: Any,
        loop: Any,
        protocol_factory: Any,
        host: Any = None,
        port: Any = None,
        **options: Any,
    ) -> Any:
        if not (host and port):
            return await real(loop, protocol_factory, host, port, **options)
        name = os.fsdecode(host)
        client = socket.socket()
        client.setblocking(False)
        if not self._lead_to_proxy(client, (name.lower(), int(port))):
            client.close()
            return await real(loop, protocol_factory, host, port, **options)
        if options.get("ssl") and options.get("server_hostname") is None:
            options["server_hostname"] = name
        return await real(loop, protocol_factory, **(options | {"sock": client}))

    def _resolve(
        self,
        real: Any,
        host: Any,
        port: Any,
        family: int = 0,
        type: int = 0,
        *rest: int,
        **options: int,
    ) -> Any:
        name = os.fsdecode(host or "").lower()
        if is_local(name) or is_address(name):
            return real(host, port, family, type, *rest, **options)
        number = int(port) if port and (isinstance(port, int) or port.isdigit()) else 0
        if number and type != socket.SOCK_DGRAM and self.catches(name, number):
            address = self._stand_ins.address_of(name), number
            return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", address)]
        found = real(host, port, family, type, *rest, **options)
        if not self._routes.catches(name, number):
            self._passed_addresses.update({entry[4][0]: name for entry in found})
        return found

    def _connect(self, real: Any, client: socket.socket, address: Any) -> None:
        if not self._lead_to_proxy(client, address):
            real(client, address)

    def _connect_ex(self, real: Any, client: socket.socket, address: Any) -> Any:
        return 0 if self._lead_to_proxy(client, address) else real(client, address)

    def _lead_to_proxy(self, client: socket.socket, address: Any) -> bool:
        """Connect to the proxy in the address's place, unless that is left alone."""
        if not _is_tcp(client):
            return False
        host = self._stand_ins.host_at(address[0])
        port = address[1]
        caller: dict[str, object] = {"program": self._program}
        if self.catches(host, port):
            caller |= {"host": host or "localhost", "port": port}
        elif (host, port) != self.proxy:
            return False
        caller["one_call"] = not self._may_keep(client)
        self.connect_to_proxy(client, caller)
        return True

    def connect_to_proxy(self, client: socket.socket, caller: Mapping[str, object]) -> None:
        """Connect, and tell the proxy of the `caller`, which has the fields of its `Caller`."""
        timeout = client.gettimeout()
        mapped = "::ffff:" if client.family == socket.AF_INET6 else ""
        # Not through the class's methods: other guards of the network patch those, and a TLS
        # socket has yet to shake hands.
        client.settimeout(None)
        try:
            _socket.socket.connect(client, (mapped + self.proxy[0], self.proxy[1]))
            _socket.socket.sendall(client, f"\0{json.dumps(caller)}\n".encode())
        finally:
            client.settimeout(timeout)


def _is_tcp(client: _socket.socket) -> bool:
    return client.family in (socket.AF_INET, socket.AF_INET6) and client.type == socket.SOCK_STREAM


def _descriptors() -> list[int]:
    if os.path.isdir("/dev/fd"):
        return [int(name) for name in os.listdir("/dev/fd")]
    import gc  # Windows has no such list

    sockets = [item for item in gc.get_objects() if issubclass(type(item), socket.socket)]
    return [each.fileno() for each in sockets if each.fileno() >= 0]


@contextmanager
def _borrowed(descriptor: int) -> Iterator[_socket.socket]:
    """A socket object for a descriptor, which keeps the blocking mode that it has."""
    default_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(None)
    try:
        lent = _socket.socket(fileno=descriptor)
    finally:
        socket.setdefaulttimeout(default_timeout)
    try:
        yield lent
    finally:
        lent.detach()
