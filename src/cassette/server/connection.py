"""One client's HTTP/1.1 connection: parses requests, and answers them in order.

It knows nothing of tapes or upstreams.
"""

import asyncio
from collections import deque
from collections.abc import Coroutine
from functools import lru_cache
from typing import Any, Protocol, cast

import httptools

from cassette.core import limits
from cassette.core.decisions import Answer
from cassette.core.refusals import refusal
from cassette.core.tape import Request
from cassette.server.wire import Exchange, Job, whole

_MOST_WAITING = 64
_LINGER_SECONDS = 2
_HEAD_TOO_LARGE = (431, f"the request's headers are over {limits.HEADER_BYTES // 1024} kB")
_BODY_TOO_LARGE = (413, f"the request's body is over {limits.BODY_BYTES // limits.MB} MB")


class Host(Protocol):
    """What a connection needs from the server that accepted it."""

    connections: set["Connection"]

    def handle(self, request: Request, *, tunnelled: bool) -> tuple[Answer | Job, str]:
        """The answer, and finished header lines to add to it."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> None: ...

    async def tunnel(self, request: Request, transport: asyncio.Transport) -> None:
        """Take over the transport after a CONNECT."""


class _Refused(Exception):
    """Carries a status and a message out of the parser's callbacks."""


@lru_cache(maxsize=512)
def _header_name(raw: bytes) -> str:
    return raw.decode("latin-1").lower()


class Connection(asyncio.Protocol):
    """`origin` is set inside a TLS tunnel, where requests name no host of their own."""

    def __init__(self, host: Host, origin: str = "") -> None:
        self._host = host
        self._origin = origin
        self._parser = httptools.HttpRequestParser(self)
        self._writable = asyncio.Event()
        self._writable.set()
        self._waiting: deque[tuple[Request | Answer, str]] = deque()
        self._busy = self._blocked = self._hung_up = self._deaf = False
        self._early = b""
        self.transport: asyncio.Transport | None = None
        self._begin()

    def _begin(self) -> None:
        self._url = b""
        self._headers: dict[str, str] = {}
        self._body: list[bytes] = []
        self._body_bytes = self._head_bytes = 0
        self._in_head = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = self._transport = cast(asyncio.Transport, transport)
        self._host.connections.add(self)
        if self._early:
            self.data_received(self._early)

    def connection_lost(self, exc: Exception | None) -> None:
        self._host.connections.discard(self)
        self._waiting.clear()
        self._writable.set()
        del self._parser  # it refers back to this connection

    def eof_received(self) -> bool:
        self._hung_up = True
        return bool(self._busy or self._waiting) and not self._origin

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
            return
        if self._deaf:
            return
        headers = self._headers
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError as error:
            if isinstance(error.__context__, _Refused):
                self._refuse(*error.__context__.args)
            elif data.startswith(b"PRI * HTTP/2"):
                self._refuse(505, "gRPC and HTTP/2 are not supported; use the API's REST transport")
            else:
                self._refuse(400, f"this is no HTTP/1.1 request: {error.__context__ or error}")
        else:
            # The parser holds a header back until it ends, so an endless one is counted here.
            if self._in_head and headers is self._headers:
                self._head_bytes += len(data)
                if self._head_bytes > limits.HEADER_BYTES:
                    self._refuse(*_HEAD_TOO_LARGE)

    def on_url(self, piece: bytes) -> None:
        self._url += piece

    def on_header(self, raw_name: bytes, raw_value: bytes) -> None:
        name, value = _header_name(raw_name), raw_value.decode("latin-1").rstrip(" \t")
        if name in self._headers:
            value = self._headers[name] + ("; " if name == "cookie" else ", ") + value
        self._headers[name] = value

    def on_headers_complete(self) -> None:
        headers, self._in_head = self._headers, False
        if len(self._url) + len("".join(headers.values())) > limits.HEADER_BYTES:
            raise _Refused(*_HEAD_TOO_LARGE)
        length = headers.get("content-length", "")
        if len(length) > 8 and int(length) > limits.BODY_BYTES:
            raise _Refused(*_BODY_TOO_LARGE)
        if "expect" in headers and not (self._busy or self._waiting):
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, piece: bytes) -> None:
        self._body.append(piece)
        self._body_bytes += len(piece)
        if self._body_bytes > limits.BODY_BYTES:
            raise _Refused(*_BODY_TOO_LARGE)

    def on_message_complete(self) -> None:
        parser = self._parser
        if parser.should_upgrade():
            return
        method, url = parser.get_method().decode(), self._url.decode("latin-1")
        body = b"".join(self._body)
        if url[0] in "/*":
            path, _, query = url.partition("?")
            request = Request(method, path, query, self._headers, body, self._origin)
        else:
            request = Request.from_url(method, url, self._headers, body)
        # HTTP/1.0 has no chunks, so there a stream ends with its connection.
        version = parser.get_http_version()
        manner = "1.0" if version == "1.0" else "" if parser.should_keep_alive() else "close"
        self._begin()
        self._enqueue(request, manner)

    def _enqueue(self, work: Request | Answer, manner: str) -> None:
        if self._busy or self._blocked:
            self._waiting.append((work, manner))
            if len(self._waiting) == _MOST_WAITING:
                self._transport.pause_reading()
        else:
            self._serve(work, manner)

    def _serve(self, work: Request | Answer, manner: str) -> None:
        if self._transport.is_closing():
            return
        if isinstance(work, Request):
            method = work.method
            answer, more = self._host.handle(work, tunnelled=bool(self._origin))
        else:
            method, answer, more = "", work, ""
        if manner:
            more += "connection: close\r\n"
        if not isinstance(answer, Answer):
            self._start(answer, method, more, manner)
        elif answer.response.delays_ms or answer.response.cut_off:
            self._start(lambda exchange: exchange.play(answer), method, more, manner)
        else:
            self._transport.write(whole(answer.response, answer.outcome, method, more))
            if manner:
                self._close()

    def _start(self, job: Job, method: str, more: str, manner: str) -> None:
        async def run() -> None:
            try:
                await job(exchange)
            except BaseException:
                self._transport.close()
                raise
            self._busy = False
            if manner:
                self._close()
            self._serve_waiting()

        exchange = Exchange(self._transport, self._writable, method, more, chunked=manner != "1.0")
        self._busy = True
        self._host.spawn(run())

    def _serve_waiting(self) -> None:
        was_full = len(self._waiting) >= _MOST_WAITING
        while self._waiting and not (self._busy or self._blocked):
            self._serve(*self._waiting.popleft())
        if self._hung_up and not (self._busy or self._waiting):
            self._transport.close()
        elif was_full and len(self._waiting) < _MOST_WAITING and not self._transport.is_closing():
            self._transport.resume_reading()

    def _close(self) -> None:
        if self._deaf:
            # Closing under an upload would reset the connection before the refusal is read.
            asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._transport.close)
            if self._transport.can_write_eof():
                self._transport.write_eof()
        else:
            self._transport.close()

    def _refuse(self, status: int, message: str) -> None:
        self._deaf, self._body = True, []
        self._enqueue(Answer(refusal(status, "cassette_refused", f"cassette: {message}")), "close")

    def _upgrade(self, rest: bytes) -> None:
        method, url, headers = self._parser.get_method().decode(), self._url, self._headers
        if method == "CONNECT" and not self._origin:
            self._deaf = True
            self._transport.pause_reading()
            self._host.connections.discard(self)
            request = Request(method, url.decode("latin-1"), "", headers)
            self._host.spawn(self._host.tunnel(request, self._transport))
        elif headers.pop("upgrade", "").strip().lower() == "h2c":
            # An offer of HTTP/2 may be declined, but the parser has stopped before the body.
            lines = "".join(f"{n}: {v}\r\n" for n, v in headers.items() if n != "http2-settings")
            self._parser = httptools.HttpRequestParser(self)
            self._begin()
            start = b"%b %b HTTP/1.1\r\n" % (method.encode(), url)
            self.data_received(start + lines.encode("latin-1") + b"\r\n" + rest)
        else:
            self._refuse(501, "WebSocket is not supported; leave its host alone with --pass HOST")
