"""What follows a CONNECT: TLS that cassette ends itself, or a blind tunnel to a passed host."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from cassette.core.hosts import host_name
from cassette.core.refusals import refusal
from cassette.core.tape import Request, Response
from cassette.server.connection import Connection

if TYPE_CHECKING:
    from cassette.server.listener import Listener
    from cassette.server.outward import Outward

_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_HANDSHAKE_SECONDS = 20


async def intercept(
    listener: "Listener", authority: str, client: asyncio.Transport, report: Callable[[str], None]
) -> Response | None:
    """Returns a refusal if no tunnel could be opened."""
    host = host_name(authority)
    # Node tunnels plain HTTP too.
    plain = authority.endswith(":80")
    try:
        origin = Request.from_url("GET", f"http{'s' * (not plain)}://{authority}", {}, b"").origin
        context = None if plain else listener.authority.context_for(host)
    except ValueError:
        return refusal(400, "cassette_refused", f"cassette: {host} is no host name")
    if client.is_closing():
        return None
    connection = Connection(listener, origin)
    client.write(_ESTABLISHED)
    if context is None:
        client.set_protocol(connection)
        connection.connection_made(client)
        client.resume_reading()
        return None
    try:
        secured = await asyncio.get_running_loop().start_tls(
            client, connection, context, server_side=True, ssl_handshake_timeout=_HANDSHAKE_SECONDS
        )
    except OSError:
        report(
            f"warning: a client broke off TLS to {host}. It may not trust cassette's certificate "
            f"(see --ca-dir), or it speaks gRPC, which is not supported (see --pass {host})"
        )
        client.abort()
        return None
    if secured is not None:
        connection.connection_made(secured)
    return None


class _Pipe(asyncio.Protocol):
    """Writes what it reads to `peer`, at the pace that `peer` takes it."""

    def __init__(self, peer: asyncio.Transport) -> None:
        self._peer = peer

    def data_received(self, data: bytes) -> None:
        if not self._peer.is_closing():
            self._peer.write(data)

    def pause_writing(self) -> None:
        self._peer.pause_reading()

    def resume_writing(self) -> None:
        self._peer.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._peer.close()


class _Answering(_Pipe):
    """The upstream's side. The client hears of the tunnel before anything comes through it."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._peer.set_protocol(_Pipe(cast(asyncio.Transport, transport)))
        self.data_received(_ESTABLISHED)
        self._peer.resume_reading()


async def splice(
    outward: "Outward", host: str, port: int, client: asyncio.Transport
) -> Response | None:
    try:
        await outward.connect(host, port, _Answering(client))
    except OSError as error:
        return refusal(502, "cassette_upstream", f"cassette: cannot reach {host}: {error}")
    return None
