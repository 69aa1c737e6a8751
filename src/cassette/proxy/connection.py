"""One client's connection: answers its requests in order, at the pace that it reads.

It knows nothing of tapes or upstreams.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Protocol, TypeVar, cast

from cassette.http.messages import HeaderPairs, Request, Response
from cassette.matching.decisions import Answer
from cassette.proxy.reader import ConnectionMode, Refused, RequestReader
from cassette.proxy.writer import Responder, ResponseWriter, response_bytes

CLOSE = (("connection", "close"),)
_MOST_WAITING = 64
_LINGER_SECONDS = 2

T = TypeVar("T")


class Batch:
    """Groups the steps of ready connections: all their parsing, then answers, then sends.

    The steps run in order, once the loop has read from every ready socket. Like steps in a row keep
    the processor's caches warm. A system call between two requests costs a quarter of the rate.
    """

    def __init__(self) -> None:
        self._steps: deque[tuple[Callable[[Any], None], Any]] = deque()
        self._due = False

    def add(self, step: Callable[[T], None], argument: T) -> None:
        self._steps.append((step, argument))
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_soon(self._run)

    def _run(self) -> None:
        steps = self._steps
        try:
            while steps:
                step, argument = steps.popleft()
                step(argument)
        finally:
            # One connection's fault must not strand the others.
            self._due = bool(steps)
            if steps:
                asyncio.get_running_loop().call_soon(self._run)


class Server(Protocol):
    """What a connection needs from the server that accepted it."""

    connections: set["Connection"]
    batch: Batch

    def handle(
        self, request: Request, connection: "Connection"
    ) -> tuple[Answer | Responder, HeaderPairs]:
        """The answer, and headers to add to it."""

    def refuse(self, status: int, cause: str) -> Response:
        """Count a request that cannot be served, and give the response that says so."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> None: ...

    async def tunnel(self, request: Request, transport: asyncio.Transport) -> None:
        """Take over the transport after a CONNECT."""


class Connection(asyncio.Protocol):
    """One client's socket. Inside a tunnel, it has the `origin` that the tunnel leads to."""

    def __init__(self, server: Server, origin: str = "") -> None:
        self._server = server
        self.tunnelled = bool(origin)
        # None once nothing more is to be read.
        self._reader: RequestReader | None = RequestReader(origin, self._serve, self._go_ahead)
        self._writable = asyncio.Event()
        self._writable.set()
        self._waiting: deque[tuple[Request | Response, ConnectionMode]] = deque()
        self._busy = False
        # How the connection goes on after the answer that keeps it busy.
        self._mode: ConnectionMode = "keep-alive"
        self._blocked = False
        self._hung_up = False
        self._lost = False
        self._left_open = False
        self._early = b""
        # The response that is being given over time, if there is one.
        self._writer: ResponseWriter | None = None
        self._soon = server.batch.add
        self.transport: asyncio.Transport | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = self._transport = cast(asyncio.Transport, transport)
        self._server.connections.add(self)
        self.data_received(self._early)

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost = True
        self._reader = None
        self._waiting.clear()
        self._writable.set()
        if self._writer:
            self._writer.note_client_left()
        else:
            self._server.connections.discard(self)

    def wind_down(self) -> None:
        """The run is over, so a call that may never end is to stop."""
        if self._writer:
            self._writer.note_run_is_over()

    def eof_received(self) -> bool:
        self._soon(Connection._hang_up, self)
        return not self.tunnelled

    def _hang_up(self) -> None:
        """What the client has asked is still answered."""
        self._hung_up = True
        if self._writer:
            self._writer.note_client_left()
        elif self._left_open:
            self._transport.close()
        self._serve_waiting()

    def pause_writing(self) -> None:
        self._blocked = True
        self._writable.clear()

    def resume_writing(self) -> None:
        self._blocked = False
        self._writable.set()
        self._serve_waiting()

    def data_received(self, data: bytes) -> None:
        if self.transport is None:  # TLS can deliver the first request with the handshake
            self._early += data
        else:
            self._soon(self._read, data)

    def _read(self, data: bytes) -> None:
        if self._writer and self._writer.on_data:
            self._writer.on_data(data)
            return
        if self._reader is None:
            return
        try:
            self._reader.feed(data)
        except Refused as refused:
            self._reader = None
            self._serve(self._server.refuse(refused.status, refused.cause), "close")

    def _go_ahead(self) -> None:
        if not (self._busy or self._waiting):
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _serve(self, work: Request | Response, mode: ConnectionMode) -> None:
        """Answer a request, or send a refusal, once all before it is done."""
        if self._busy or self._blocked:
            self._waiting.append((work, mode))
            if len(self._waiting) == _MOST_WAITING:
                self._transport.pause_reading()
        elif self._transport.is_closing():
            return
        elif not isinstance(work, Request):
            self._refuse(work)
        elif mode == "tunnel":
            self._hand_over(work)
        else:
            self._mode = mode
            self._busy = True
            self._soon(self._answer, work)

    def _answer(self, request: Request) -> None:
        if self._transport.is_closing():
            return
        answer, added = self._server.handle(request, self)
        if self._mode != "keep-alive":
            added += CLOSE
        if not isinstance(answer, Answer):
            self._start(answer, request.method, added)
            return
        response = answer.response
        if response.delays_ms or response.cut_off or response.left_open:
            self._start(partial(ResponseWriter.play, answer=answer), request.method, added)
        else:
            data = response_bytes(response, answer.outcome, request.method, added)
            self._soon(self._finish, data)

    def _finish(self, rest: bytes = b"") -> None:
        self._busy = False
        if rest and not self._transport.is_closing():
            self._transport.write(rest)
        if self._mode != "keep-alive":
            self._transport.close()
        elif self._waiting or self._hung_up:
            self._serve_waiting()

    def _start(self, responder: Responder, method: str, added: HeaderPairs) -> None:
        chunked = self._mode != "1.0"
        writer = ResponseWriter(self._transport, self._writable, method, added, chunked=chunked)
        writer.client_left = self._hung_up
        self._writer = writer
        self._server.spawn(self._respond(responder, writer))

    async def _respond(self, responder: Responder, writer: ResponseWriter) -> None:
        try:
            await responder(writer)
        except BaseException:
            self._transport.close()
            raise
        finally:
            self._writer = None
            if writer.on_data:  # what is still on its way is no HTTP
                self._reader = None
            # It has stayed listed for `wind_down`.
            if self._lost:
                self._server.connections.discard(self)
        if not writer.left_open:
            self._finish()
        elif self._hung_up:
            self._transport.close()
        else:
            # The connection stays busy, with no task that the end of the run would wait for.
            self._left_open = True

    def _serve_waiting(self) -> None:
        was_full = len(self._waiting) >= _MOST_WAITING
        while self._waiting and not (self._busy or self._blocked):
            self._serve(*self._waiting.popleft())
        if self._hung_up and not (self._busy or self._waiting):
            self._transport.close()
        elif was_full and len(self._waiting) < _MOST_WAITING and not self._transport.is_closing():
            self._transport.resume_reading()

    def _refuse(self, response: Response) -> None:
        self._transport.write(response_bytes(response, None, "", CLOSE))
        # Closing under an upload would reset the connection before the refusal is read.
        asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._transport.close)
        if self._transport.can_write_eof():
            self._transport.write_eof()

    def _hand_over(self, request: Request) -> None:
        self._reader = None
        self._transport.pause_reading()
        self._server.connections.discard(self)
        self._server.spawn(self._server.tunnel(request, self._transport))
