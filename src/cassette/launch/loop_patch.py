"""Ends async clients' connections in time, since a client may outlive its test's event loop.

A pool that keeps a closed loop's connection fails its next call, and warns when it is collected.
"""

import asyncio
import socket
import threading
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from cassette.launch.socket_patch import Patch


class _LoopConnections:
    """One loop's connections to the proxy, which are aborted before it closes.

    The loop alone keeps this alive, so one that is never closed can still be collected.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._transports: dict[socket.socket, asyncio.Transport] = {}
        Patch(loop, "close", self._close).apply()

    @property
    def is_resting(self) -> bool:
        """Whether it has connections that its loop, for now, does not attend to."""
        return not self._loop.is_running() and bool(self._open())

    def add(self, client: socket.socket, transport: asyncio.Transport) -> None:
        self._transports = self._open() | {client: transport}

    def end(self, ports: Collection[int]) -> None:
        for client, transport in self._open().items():
            with suppress(OSError):
                if client.getsockname()[1] in ports:
                    transport.abort()
                    # The abort waits for its loop, but a pool can see this at once.
                    client.shutdown(socket.SHUT_RDWR)

    def _open(self) -> dict[socket.socket, asyncio.Transport]:
        return {client: each for client, each in self._transports.items() if client.fileno() >= 0}

    def _close(self, real: Any) -> None:
        if self.is_resting:
            for transport in self._open().values():
                transport.abort()
            # An abort takes one turn of the loop, which it cannot have inside another loop.
            if asyncio._get_running_loop() is None:
                self._loop.stop()
                self._loop.run_forever()
            self._transports = {}
        real()


class LoopPatch:
    """Learns of the transport that asyncio makes for each connection to the proxy."""

    def __init__(self) -> None:
        self._led: WeakSet[socket.socket] = WeakSet()
        self._by_loop: WeakValueDictionary[int, _LoopConnections] = WeakValueDictionary()
        self._lock = threading.Lock()
        # No public class lies beneath TLS, whose own transport cannot cut a shutdown short.
        plain = asyncio.selector_events._SelectorSocketTransport  # type: ignore[attr-defined]
        self._patch = Patch(plain, "__init__", self._hold)

    def install(self) -> None:
        self._patch.apply()

    def uninstall(self) -> None:
        self._patch.remove()

    def may_keep(self, client: socket.socket) -> bool:
        """Note a new connection to the proxy, and say whether it may serve more than one call."""
        if client.gettimeout() != 0:
            return True
        self._led.add(client)
        # Another thread's loop may run beside a test's, and trio gives no notice of its end.
        in_asyncio = isinstance(asyncio._get_running_loop(), asyncio.SelectorEventLoop)
        return in_asyncio and threading.current_thread() is threading.main_thread()

    @property
    def has_resting_loops(self) -> bool:
        return bool(self._resting())

    def end_resting(self, ports: Collection[int]) -> None:
        """End the connections from these ports whose loops are open, but not running.

        The next test may use the same client on another loop.
        """
        for connections in self._resting():
            connections.end(ports)

    def _resting(self) -> list[_LoopConnections]:
        with self._lock:
            return [each for each in self._by_loop.values() if each.is_resting]

    def _hold(
        self,
        real: Any,
        transport: asyncio.Transport,
        loop: asyncio.AbstractEventLoop,
        client: socket.socket,
        *args: Any,
        **options: Any,
    ) -> None:
        real(transport, loop, client, *args, **options)
        if client not in self._led:
            return
        with self._lock:
            connections = self._by_loop.get(id(loop)) or _LoopConnections(loop)
            self._by_loop[id(loop)] = connections
            connections.add(client, transport)
