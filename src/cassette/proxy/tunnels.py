"""A connection that is meant for another host, after a CONNECT or because it was led here.

Its first bytes decide. HTTP is served, inside TLS too. Any other protocol goes straight through
when recording, and fails a replay.
"""

import asyncio
from collections.abc import Coroutine
from ssl import SSLError
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.http.hosts import (
    OTHER_PROTOCOL_PORTS,
    WEB_PORTS,
    authority_of,
    endpoint,
    is_address,
    is_local,
)
from cassette.http.messages import HeaderPairs, Request, Response
from cassette.matching.decisions import Answer, refusal
from cassette.proxy.connection import CLOSE, Connection
from cassette.proxy.openings import TLS_START, Caller, Opening, read_opening
from cassette.proxy.transports import Waiting, join
from cassette.proxy.writer import Responder, response_bytes

if TYPE_CHECKING:
    from cassette.proxy.listener import Listener

# The origin of a connection whose port is unknown, which each request's Host then completes.
ORIGIN_BY_HOST = "https://"

_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_NO_SUCH_PROTOCOL = b"\x15\x03\x03\x00\x02\x02\x78"
# A client that says nothing for so long is taken to wait for a greeting, as from MySQL or SMTP.
# A recording then asks the host, which settles it. A replay can only wait long enough to be sure.
_ASK_HOST_SECONDS = 0.1
_GIVE_UP_SECONDS = 5
_HTTP2 = "HTTP/2 or gRPC"
_NOT_HTTP = "a protocol that is not HTTP"


class CallersServer:
    """The listener as one caller's connection sees it, so that its refusals name the caller."""

    def __init__(self, listener: "Listener", caller: Caller) -> None:
        self.connections = listener.connections
        self.batch = listener.batch
        self._listener = listener
        self._caller = caller

    def handle(
        self, request: Request, connection: Connection
    ) -> tuple[Answer | Responder, HeaderPairs]:
        self._listener.heard_from.add(self._caller)
        answer, added = self._listener.handle(request, connection)
        if self._caller.one_call:
            added += CLOSE
        return answer, added

    def refuse(self, status: int, cause: str) -> Response:
        caller = self._caller
        self._listener.heard_from.add(caller)
        if caller.host:
            cause += f" ({_name_of(caller)} to {caller.host}; see --pass {caller.host})"
        return self._listener.refuse(status, cause)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._listener.spawn(work)

    async def tunnel(self, request: Request, transport: asyncio.Transport) -> None:
        await self._listener.tunnel(request, transport, self._caller)


class Tunnel:
    """Serves the connection that `client` holds, on its way to the caller's host."""

    def __init__(self, listener: "Listener", caller: Caller, client: Waiting) -> None:
        self._listener = listener
        self._caller = caller
        self._client = client
        self._asked_for = caller.host
        self._hosts = listener.session.hosts
        self._asking: asyncio.Task[None] | None = None

    async def answer_connect(self) -> None:
        if self._client.transport.is_closing():
            return
        if self._is_left_alone and self._listener.client:
            await self._pass_through(_ESTABLISHED)
        elif self._hosts.is_passed(self._caller.host):
            self._refuse_connect(cannot_pass(self._caller.host))
        else:
            self._client.transport.write(_ESTABLISHED)
            self._client.transport.resume_reading()
            self.open()

    def open(self) -> None:
        if self._caller.spares_tls:
            self._serve_plain("https")
            return
        self._client.on_data = self._read
        self._read(self._client)
        caller = self._caller
        if not self._client.is_silent or caller.port in WEB_PORTS:
            return
        if endpoint(caller.host, caller.port) in self._hosts.endpoints:
            return
        loop = asyncio.get_running_loop()
        if self._listener.client:
            loop.call_later(_ASK_HOST_SECONDS, self._ask_host)
        elif caller.port in OTHER_PROTOCOL_PORTS:
            loop.call_later(_ASK_HOST_SECONDS, self._give_up)
        else:
            loop.call_later(_GIVE_UP_SECONDS, self._give_up)

    @property
    def _is_left_alone(self) -> bool:
        host = self._caller.host
        return self._hosts.is_passed(host) or self._hosts.is_skipped(host)

    def _read(self, client: Waiting) -> None:
        opening = read_opening(client.data)
        if opening is None:
            return
        if self._asking:
            self._asking.cancel()
        self._take_name(opening)
        caller = self._caller
        secure_database = opening.protocol == "tls" and caller.port in OTHER_PROTOCOL_PORTS
        if opening.protocol == "proxy":
            client.hand_to(Connection(CallersServer(self._listener, replace(caller, host=""))))
        elif opening.protocol == "http":
            self._serve_plain("http")
        elif opening.protocol == "http2":
            self._cannot_serve(_HTTP2)
        elif opening.protocol == "other" or (secure_database and not opening.offers_http):
            self._cannot_serve(_NOT_HTTP)
        elif self._is_left_alone and self._listener.client:
            client.pause()
            self._listener.spawn(self._pass_through())
        else:
            client.pause()
            self._listener.spawn(self._serve_tls())

    def _take_name(self, opening: Opening) -> None:
        """Call the host what the client calls it, where that is sure to be the same host."""
        caller = self._caller
        named = opening.host
        if not named:
            return
        # A Host header may name a virtual host, but a certificate has to be for the name in TLS.
        by_certificate = opening.protocol != "http" and is_address(caller.host)
        both_local = is_local(named) and is_local(caller.host)
        if by_certificate or both_local or named in caller.other_names:
            self._caller = replace(caller, host=named)

    def _connection(self, scheme: str) -> Connection:
        """Raises ValueError for what is no host name."""
        caller = self._caller
        origin = ORIGIN_BY_HOST
        if caller.port:
            url = f"{scheme}://{authority_of(caller.host, caller.port)}"
            origin = Request.from_url("GET", url, {}, b"").origin
        return Connection(CallersServer(self._listener, caller), origin)

    def _serve_plain(self, scheme: str) -> None:
        try:
            self._client.hand_to(self._connection(scheme))
        except ValueError:
            self._fail(f"{self._caller.host} is no host name")

    async def _serve_tls(self) -> None:
        host = self._caller.host
        refused = (
            f"TLS between {_name_of(self._caller)} and {host} failed. It may not trust "
            "cassette's certificate: let it have SSL_CERT_FILE and the other variables that "
            f"cassette sets (on a server of its own, see --ca-dir), or use --pass {host}"
        )
        try:
            context = self._listener.authority.context_for(host)
            self._listener.shown_certificate[self._caller] = refused
            await self._client.hand_to_tls(self._connection("https"), context)
        except ValueError:
            self._fail(f"{host} is no host name")
        except OSError as error:
            # A client that has trusted us, and now leaves without an alert, has cancelled its call.
            if isinstance(error, SSLError) or self._caller not in self._listener.heard_from:
                self._fail(refused)

    def _cannot_serve(self, protocol: str) -> None:
        caller = self._caller
        self._client.pause()
        if self._listener.client:
            self._listener.note_passed_through(caller, protocol)
            self._listener.spawn(self._pass_through())
            return
        if protocol == _HTTP2 and self._client.data.startswith(TLS_START):
            self._client.transport.write(_NO_SUCH_PROTOCOL)
        self._fail(unservable(caller, protocol))

    def _give_up(self) -> None:
        if self._client.is_silent:
            self._cannot_serve(_NOT_HTTP)

    def _ask_host(self) -> None:
        if self._client.is_silent:
            self._asking = asyncio.create_task(self._pass_if_greeted())

    async def _pass_if_greeted(self) -> None:
        greeted = asyncio.Event()
        upstream = Waiting(self._listener.waiting, lambda _: greeted.set())
        if await self._reach(upstream):
            # A client that is merely slow to speak may need no host, or reach it by a proxy.
            await asyncio.sleep(_GIVE_UP_SECONDS)
            self._client.transport.close()
            return
        try:
            await greeted.wait()
        except asyncio.CancelledError:
            upstream.transport.close()
            raise
        self._listener.note_passed_through(self._caller, _NOT_HTTP)
        join(self._client, upstream)

    async def _pass_through(self, reply: bytes = b"") -> None:
        """Join the client to its host. It gets the `reply` to its CONNECT first."""
        upstream = Waiting(self._listener.waiting, Waiting.pause)
        trouble = await self._reach(upstream)
        if trouble and reply:
            self._refuse_connect(refusal(502, "cassette_upstream", f"cassette: {trouble}"))
        elif trouble:
            self._client.transport.abort()
        else:
            upstream.data = reply + upstream.data
            join(self._client, upstream)

    async def _reach(self, upstream: Waiting) -> str:
        """Connect to the host the way that the client would have. Returns the trouble, if any."""
        caller = self._caller
        port = caller.port or 443
        assert self._listener.client is not None
        try:
            if caller.direct:
                loop = asyncio.get_running_loop()
                host = self._asked_for if is_address(self._asked_for) else caller.host
                await loop.create_connection(lambda: upstream, host, port)
            else:
                await self._listener.client.connect(caller.host, port, upstream)
        except (OSError, UnicodeError, CassetteError) as error:
            return f"cannot reach {caller.host}: {error}"
        return ""

    def _refuse_connect(self, response: Response) -> None:
        transport = self._client.transport
        if not transport.is_closing():
            transport.write(response_bytes(response, None, "CONNECT", CLOSE))
            transport.close()

    def _fail(self, cause: str) -> None:
        self._client.transport.close()
        self._listener.fail_connection(self._caller, cause)


def unservable(caller: Caller, protocol: str) -> str:
    """Why a replay has refused a connection, and the way round."""
    way_round = f"let it through with --pass {caller.host}"
    if protocol == _HTTP2:
        way_round = f"have it use HTTP/1.1 and the REST API, or {way_round}"
    return f"{who_speaks(caller, protocol)}, which cannot be replayed; {way_round}"


def who_speaks(caller: Caller, protocol: str) -> str:
    where = authority_of(caller.host, caller.port) if caller.port else caller.host
    return f"{_name_of(caller)} spoke {protocol} to {where}"


def cannot_pass(host: str) -> Response:
    message = f"cassette: replay opens no connection; add {host} to the client's NO_PROXY"
    return refusal(502, "cassette_refused", message)


def _name_of(caller: Caller) -> str:
    return f"`{caller.program}`" if caller.program else "a client"
