"""Spares httpx, and so most SDKs, the TLS between two threads of one process.

A handshake takes longer than most tests, and an async one ties the connection to its event loop.
So where an HTTPS connection would be led to the proxy anyway, httpcore's pool gets a plain one.
The pool, its limits and all of its HTTP stay as they are, and so does the server's side.
"""

import asyncio
import socket
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import ModuleType
from typing import Any, Self

from cassette.launch.imports import after_import
from cassette.launch.socket_patch import Patch, SocketPatch

# Each library, and the major version whose pools this knows.
_LIBRARIES = {"httpcore": "1.", "httpcore2": "2."}


class HttpcorePatch:
    """Gives plain connections for the hosts that `sockets` catches, while this is installed."""

    def __init__(self, sockets: SocketPatch) -> None:
        self._sockets = sockets
        self._patches: list[Patch] = []
        self._is_skipped: Callable[[str], bool] | None = None
        for name, version in _LIBRARIES.items():
            after_import(name, partial(self._learn, version))

    def install(self, is_skipped: Callable[[str], bool]) -> None:
        """A host that `is_skipped` keeps its TLS, which a recording passes through."""
        self._is_skipped = is_skipped
        for patch in self._patches:
            patch.apply()

    def uninstall(self) -> None:
        self._is_skipped = None
        for patch in self._patches:
            patch.remove()

    def _learn(self, version: str, library: ModuleType) -> None:
        if not getattr(library, "__version__", "").startswith(version):
            return
        sync = partial(self._create, library, library.HTTPConnection, _SyncStream)
        in_loop = partial(self._create, library, _async_connection(library), _AsyncStream)
        self._patches += [
            Patch(library.ConnectionPool, "create_connection", sync),
            Patch(library.HTTPProxy, "create_connection", sync),
            Patch(library.AsyncConnectionPool, "create_connection", in_loop),
            Patch(library.AsyncHTTPProxy, "create_connection", in_loop),
        ]
        if self._is_skipped:
            self.install(self._is_skipped)

    def _create(
        self,
        library: ModuleType,
        connection: Any,
        stream: type["_Stream"],
        real: Any,
        pool: Any,
        origin: Any,
    ) -> Any:
        # A later release may lack one of the private names.
        with suppress(AttributeError):
            if stream.is_supported() and self._is_caught(origin) and self._is_usual(pool, library):
                return connection(
                    origin,
                    ssl_context=pool._ssl_context,
                    keepalive_expiry=pool._keepalive_expiry,
                    socket_options=pool._socket_options,
                    network_backend=stream(library, self._sockets),
                )
        return real(pool, origin)

    def _is_caught(self, origin: Any) -> bool:
        host = origin.host.decode("latin-1").lower()
        if origin.scheme != b"https" or not self._is_skipped or self._is_skipped(host):
            return False
        return self._sockets.catches(host, origin.port)

    def _is_usual(self, pool: Any, library: ModuleType) -> bool:
        """Whether it would open its own library's plain socket, with no proxy or with ours."""
        if pool._uds or pool._local_address or pool._proxy or not pool._http1:
            return False
        proxy = getattr(pool, "_proxy_url", None)
        if proxy and (proxy.host.decode("latin-1"), proxy.port) != self._sockets.proxy:
            return False
        # A backend of the program's own may guard or count connections, and so may a mock.
        connect = pool._network_backend.connect_tcp
        return bool(connect.__code__.co_filename.startswith(library.__path__[0]))


class _Stream:
    """One connection, in the place of both httpcore's network backend and the stream that it opens.

    The server takes what comes over it for the inside of TLS.
    """

    def __init__(self, library: ModuleType, sockets: SocketPatch) -> None:
        self._library = library
        self._sockets = sockets
        self._is_readable = library._utils.is_socket_readable

    @staticmethod
    def is_supported() -> bool:
        return True

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":
            return self._is_readable(self._socket)
        return self._info.get(info)

    def _connect(self, host: str, port: int, options: Iterable[Any] | None) -> None:
        with _raising(self._library.ConnectTimeout, self._library.ConnectError):
            self._socket = socket.socket()
            # A client that outlives its test's loop is seldom closed, and should not warn of us.
            weakref.finalize(self, self._socket.close)
            for option in options or ():
                self._socket.setsockopt(*option)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            caller = {"host": host.lower(), "port": port, "spares_tls": True}
            self._sockets.connect_to_proxy(self._socket, caller)
            self._info = {
                "socket": self._socket,
                "client_addr": self._socket.getsockname(),
                "server_addr": self._sockets.proxy,
            }


class _SyncStream(_Stream):
    def connect_tcp(self, host: str, port: int, socket_options: Any = None, **_: Any) -> Self:
        self._connect(host, port, socket_options)
        return self

    def start_tls(self, **_: Any) -> Self:
        return self

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        library = self._library
        with _raising(library.ReadTimeout, library.ReadError, "The read operation timed out"):
            self._socket.settimeout(timeout)
            return self._socket.recv(max_bytes)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if not buffer:
            return
        library = self._library
        with _raising(library.WriteTimeout, library.WriteError, "The write operation timed out"):
            self._socket.settimeout(timeout)
            self._socket.sendall(buffer)

    def close(self) -> None:
        self._socket.close()


class _AsyncStream(_Stream):
    """It is known to an event loop only while it waits, so any later loop may use it."""

    @staticmethod
    def is_supported() -> bool:
        """It waits through anyio, which httpcore imports if it can, and needs that to be 4.10."""
        return hasattr(sys.modules.get("anyio"), "notify_closing")

    async def connect_tcp(self, host: str, port: int, socket_options: Any = None, **_: Any) -> Self:
        self._anyio = sys.modules["anyio"]
        self._connect(host, port, socket_options)
        self._socket.setblocking(False)
        return self

    async def start_tls(self, **_: Any) -> Self:
        return self

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        with _raising(self._library.ReadTimeout, self._library.ReadError):
            while True:
                await self._wait(self._anyio.wait_readable, timeout)
                with suppress(BlockingIOError):
                    return self._socket.recv(max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        rest = memoryview(buffer)
        with _raising(self._library.WriteTimeout, self._library.WriteError):
            while rest:
                await self._anyio.lowlevel.checkpoint()
                try:
                    rest = rest[self._socket.send(rest) :]
                except BlockingIOError:
                    await self._wait(self._anyio.wait_writable, timeout)

    async def aclose(self) -> None:
        if self._socket.fileno() >= 0:
            self._anyio.notify_closing(self._socket)
            self._socket.close()

    async def _wait(self, until_ready: Any, timeout: float | None) -> None:
        with suppress(self._anyio.ClosedResourceError), self._anyio.fail_after(timeout):
            # The call that follows reports a socket that has been closed.
            if self._socket.fileno() >= 0:
                await until_ready(self._socket)


def _async_connection(library: ModuleType) -> type:
    class AsyncConnection(library.AsyncHTTPConnection):  # type: ignore[misc, name-defined]
        """Its locks are asyncio's or trio's, so it is of no use under the other."""

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options)
            self._began_in_asyncio = _in_asyncio()

        def has_expired(self) -> bool:
            return self._began_in_asyncio != _in_asyncio() or bool(super().has_expired())

    return AsyncConnection


def _in_asyncio() -> bool:
    return asyncio._get_running_loop() is not None


@contextmanager
def _raising(
    timed_out: type[Exception], failed: type[Exception], message: str = ""
) -> Iterator[None]:
    """Raise httpcore's errors. `message` is what a timeout would have said under TLS."""
    try:
        yield
    except TimeoutError as error:
        raise timed_out(message) from error
    except OSError as error:
        raise failed(error) from error
