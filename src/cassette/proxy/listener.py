"""The listening server: accepts connections, guards them, and puts their requests to a session."""

import asyncio
import socket
import sys
from collections.abc import Coroutine
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.http.background import is_background_host
from cassette.http.hosts import host_name, is_local
from cassette.http.messages import STDIO, HeaderPairs, Request, Response
from cassette.matching.decisions import Answer, Forward, refusal
from cassette.proxy.connection import CLOSE, Batch, Connection
from cassette.proxy.control import TESTS_PREFIX, control_response
from cassette.proxy.dialogues import Dialogues
from cassette.proxy.guard import Guard
from cassette.proxy.openings import CALLER_START, TLS_START, Caller, read_caller, read_opening
from cassette.proxy.transports import Waiting
from cassette.proxy.tunnels import ORIGIN_BY_HOST, CallersServer, Tunnel, cannot_pass, who_speaks
from cassette.proxy.writer import Responder, response_bytes
from cassette.session import Session

if TYPE_CHECKING:
    from cassette.proxy.authority import Authority
    from cassette.proxy.upstream_client import UpstreamClient

BACKLOG = 4096
_NO_GRPC = "gRPC is not supported; use the API's REST transport"
_BACKGROUND = refusal(403, "cassette_skipped", "cassette: background traffic is not replayed")


def new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.SelectorEventLoop()  # tunnels need `add_reader`
    import uvloop

    return uvloop.new_event_loop()


def bind(host: str, port: int) -> socket.socket:
    """The listening socket. Bind before any file is touched: a port in use must change nothing."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0].lower()
        raise CassetteError(
            f"cannot listen on {host}:{port}: {reason}; choose another --port, or 0 for a free one"
        ) from None


def upstream_client_for(session: Session) -> "UpstreamClient | None":
    """A recording's way out. A replay has none, and never imports the code that could open one."""
    if not session.is_recording:
        return None
    from cassette.proxy.upstream_client import UpstreamClient

    return UpstreamClient()


class _SecureConnection(Connection):
    """A connection to the server itself inside TLS, which cannot stay half open."""

    def eof_received(self) -> bool:
        super().eof_received()
        return False


class Listener:
    """Serves one session at a time on a bound socket. `ca_dir` keeps its CA between runs."""

    def __init__(
        self,
        bound: socket.socket,
        session: Session,
        client: "UpstreamClient | None",
        guard: Guard,
        ca_dir: str | None = None,
    ) -> None:
        self.connections: set[Connection] = set()
        self.waiting: set[Waiting] = set()
        self.batch = Batch()
        self.saw_traffic = False
        # What a recording could not store, and the flag that a replay of it will need.
        self.passed_through: dict[str, None] = {}
        # Whom the certificate was shown to, with what to say if they refuse it, and the callers
        # that have sent a request.
        self.shown_certificate: dict[Caller, str] = {}
        self.heard_from: set[Caller] = set()
        self._bound = bound
        self._guard = guard
        self._ca_dir = ca_dir
        self._work: set[asyncio.Task[None]] = set()
        self._failed_connections: set[str] = set()
        self.url = _url_of(bound)
        session.hosts.add_taped(session.player.tapes.matcher.records)
        self.switch(session, client)

    def switch(self, session: Session, client: "UpstreamClient | None") -> None:
        """Serve another session from now on. `client` is that of `upstream_client_for`."""
        self.session = session
        self.client = client
        self._dialogues = Dialogues(session, client)
        self._failed_connections.clear()
        if client:
            client.own_port = self._bound.getsockname()[1]

    @cached_property
    def authority(self) -> "Authority":
        from cassette.proxy.authority import Authority

        return Authority(self._ca_dir)

    async def start(self) -> None:
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Waiting(self.waiting, self._sort), sock=self._bound, backlog=BACKLOG
        )

    async def drain(self, seconds: float) -> None:
        """Let the calls under way finish, and cut those that take longer."""
        for connection in list(self.connections):
            connection.wind_down()
        if self._work:
            _, late = await asyncio.wait(self._work, timeout=seconds)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    @property
    def busy(self) -> bool:
        return bool(self._work)

    @property
    def transports(self) -> list[asyncio.Transport]:
        """Those of the open connections."""
        served = [each.transport for each in self.connections if each.transport]
        return served + [each.transport for each in self.waiting]

    def stop_accepting(self) -> None:
        self._server.close()

    async def close(self) -> None:
        self.stop_accepting()
        await self.drain(0)
        for transport in self.transports:
            transport.close()
        if self.client:
            await self.client.close()
        await asyncio.sleep(0)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.get_running_loop().create_task(work)
        self._work.add(task)
        task.add_done_callback(self._finished)

    def handle(
        self, request: Request, connection: Connection
    ) -> tuple[Answer | Responder, HeaderPairs]:
        """The answer to any request but a CONNECT, and headers to add to it."""
        if request.origin == ORIGIN_BY_HOST:
            host = request.headers.get("host", "").lower().removesuffix(":443")
            request = replace(request, origin=ORIGIN_BY_HOST + host)
        instead, cors = self._guard.check(request, tunnelled=connection.tunnelled)
        if instead:
            return Answer(instead), cors
        try:
            decision = self._decide(request)
        except RecursionError:
            decision = Answer(self.refuse(400, "the request's JSON is nested too deeply"))
        except CassetteError as error:
            decision = Answer(self.refuse(400, str(error)))
        except Exception as error:  # one request's trouble must not end the others' run
            decision = Answer(self.refuse(500, f"internal fault: {type(error).__name__}"))
        if not isinstance(decision, Forward):
            return decision, cors
        from cassette.proxy.relay import relay

        assert self.client is not None
        return partial(relay, self.session, self.client, decision), cors

    def refuse(self, status: int, cause: str) -> Response:
        """Count a request that cannot be served. Many clients show nothing of the response."""
        self.saw_traffic = True
        message = self.session.fail(f"a request was refused: {cause}")
        return refusal(status, "cassette_refused", f"cassette: {message}")

    def fail_connection(self, caller: Caller, cause: str) -> None:
        """Count a connection that cannot be served, but not its retries, nor background traffic."""
        self.saw_traffic = True
        # A tool may end in the middle of its update check's handshake.
        if self.session.hosts.is_skipped(caller.host) or is_background_host(caller.host):
            return
        if cause not in self._failed_connections:
            self._failed_connections.add(cause)
            self.session.fail(cause)

    def fail_silent_callers(self) -> None:
        """Count the programs that saw our certificate and never sent a request.

        Some judge a certificate only after the handshake, as git and wget do, and just hang up.
        """
        programs = {caller.program for caller in self.heard_from}
        for caller, cause in self.shown_certificate.items():
            if caller.program not in programs:
                self.fail_connection(caller, cause)

    def note_passed_through(self, caller: Caller, protocol: str) -> None:
        self.saw_traffic = True
        hosts = self.session.hosts
        if not (hosts.is_passed(caller.host) or hosts.is_skipped(caller.host)):
            what = f"{who_speaks(caller, protocol)}, which was not recorded"
            self.passed_through[f"{what}; replay will need --pass {caller.host}"] = None

    async def tunnel(
        self, request: Request, transport: asyncio.Transport, caller: Caller | None = None
    ) -> None:
        """Answer a CONNECT."""
        host = host_name(request.path)
        port = request.path.rpartition(":")[2]
        refused = self._guard.check(request)[0]
        if refused is None and not (host and port.isdecimal() and 0 < int(port) < 65536):
            refused = self.refuse(400, "CONNECT takes HOST:PORT")
        if transport.is_closing():
            return
        if refused:
            transport.write(response_bytes(refused, None, request.method, CLOSE))
            transport.close()
            return
        client = Waiting(self.waiting, Waiting.pause)
        transport.set_protocol(client)
        client.connection_made(transport)
        caller = replace(caller or Caller(), host=host, port=int(port), direct=False)
        await Tunnel(self, caller, client).answer_connect()

    def _sort(self, client: Waiting) -> None:
        """Tell by its first byte whether a connection is plain HTTP, TLS, or from a hook."""
        if client.data.startswith(TLS_START):
            self._sort_tls(client)
        elif client.data.startswith(CALLER_START) and not self._guard.proxy_needs_token:
            self._sort_hooked(client)
        else:
            client.hand_to(Connection(self))

    def _sort_hooked(self, client: Waiting) -> None:
        found = read_caller(client.data)
        if found is None:
            client.hand_to(Connection(self))
            return
        caller, client.data = found
        if caller.host:
            Tunnel(self, caller, client).open()
            return
        client.on_data = partial(self._sort_own, caller)
        if client.data:
            client.on_data(client)

    def _sort_own(self, caller: Caller, client: Waiting) -> None:
        if client.data.startswith(TLS_START):
            self._sort_tls(client)
        else:
            client.hand_to(Connection(CallersServer(self, caller)))

    def _sort_tls(self, client: Waiting) -> None:
        opening = read_opening(client.data)
        if opening is None:
            return
        if opening.protocol == "other":
            client.hand_to(Connection(self))
        elif is_local(opening.host) or not self._guard.takes_for_another(opening.host):
            client.pause()
            self.spawn(self._serve_own_tls(client, opening.host))
        else:
            Tunnel(self, Caller(opening.host), client).open()

    async def _serve_own_tls(self, client: Waiting, name: str) -> None:
        # A hello names no address, so the certificate has the one that it came to.
        address = client.transport.get_extra_info("sockname")[0]
        try:
            context = self.authority.context_for(name or "localhost", address)
            await client.hand_to_tls(_SecureConnection(self), context)
        except (OSError, ValueError):
            client.transport.abort()
            cause = "TLS with a client failed. It may not trust cassette's certificate"
            self.fail_connection(Caller(), f"{cause}; see --ca-dir")

    def _decide(self, request: Request) -> Answer | Forward | Responder:
        session = self.session
        if request.origin:
            hosts = session.hosts
            if self.client and hosts.is_background(request):
                return Forward(hosts.outgoing(hosts.resolve(request)))
            if hosts.is_refused_in_replay(request):
                return Answer(_BACKGROUND)
            if request.headers.get("content-type", "").startswith("application/grpc"):
                return Answer(self.refuse(501, _NO_GRPC))
            host = host_name(request.host)
            if hosts.is_passed(host):
                return Forward(request) if self.client else Answer(cannot_pass(host))
        elif request.path.startswith(TESTS_PREFIX):
            raise CassetteError("a tape for each test needs a folder, such as tapes/")
        self.saw_traffic = True
        if not request.origin and self.client is None and request.method != STDIO:
            response = control_response(session, request)
            if response:
                return Answer(response)
        return self._dialogues.decide(request)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._work.discard(task)
        if not task.cancelled() and task.exception():
            self.session.fail(f"internal fault: {type(task.exception()).__name__}")


def _url_of(bound: socket.socket) -> str:
    address, port = bound.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    if ":" in address:
        return f"http://[{address}]:{port}"
    return f"http://{address}:{port}"
