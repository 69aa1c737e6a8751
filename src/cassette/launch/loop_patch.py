"""Ends async clients' connections in time, since a client may outlive its test's event loop.

A pool that keeps a closed loop's connection fails its next call, and warns when it is collected.
"""

import asyncio
import socket
import threading
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakSet

from cassette.launch.socket_patch import Patch

_Transports = dict[socket.socket, asyncio.Transport]


class LoopPatch:
    """Holds the transport of each connection to the proxy, and aborts it before its loop closes."""

    def __init__(self) -> None:
        self._led: WeakSet[socket.socket] = WeakSet()
        self._by_loop: dict[asyncio.AbstractEventLoop, _Transports] = {}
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
        for transports in self._resting():
            for client, transport in _still_open(transports).items():
                with suppress(OSError):
                    if client.getsockname()[1] in ports:
                        transport.abort()
                        # The abort waits for its loop, but a pool can see this at once.
                        client.shutdown(socket.SHUT_RDWR)

    def _resting(self) -> list[_Transports]:
        return [held for loop, held in self._by_loop.copy().items() if not loop.is_running()]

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
        if loop not in self._by_loop:
            Patch(loop, "close", partial(self._close, loop)).apply()
        self._by_loop[loop] = _still_open(self._by_loop.get(loop, {})) | {client: transport}

    def _close(self, loop: asyncio.AbstractEventLoop, real: Any) -> None:
        if not loop.is_running():
            _abort_on(loop, _still_open(self._by_loop.pop(loop, {})))
        real()


def _still_open(transports: _Transports) -> _Transports:
    return {client: each for client, each in transports.items() if client.fileno() >= 0}


def _abort_on(loop: asyncio.AbstractEventLoop, transports: _Transports) -> None:
    if not transports:
        return
    for transport in transports.values():
        transport.abort()
    # An abort takes one turn of the loop, which it cannot have inside another loop.
    if asyncio._get_running_loop() is None:
        loop.stop()
        loop.run_forever()
