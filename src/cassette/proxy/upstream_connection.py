"""One connection to an upstream: writes a request, and reads its reply as it comes."""

import asyncio
import socket
from collections.abc import Callable
from typing import Self, cast

import httptools

from cassette import limits
from cassette.errors import CassetteError
from cassette.http.checksums import checksums_in, without_checksums
from cassette.http.compression import Decoder, is_known, is_part
from cassette.http.messages import WEBSOCKET, HeaderPairs, Response, connection_headers

_MOST_BUFFERED = 256 * 1024
_NO_BREAKS = bytes.maketrans(b"\r\n\0", b"   ")
# What a reset may take beyond a round trip.
_RESET_SECONDS = 0.05


class HungUp(Exception):
    """The connection has ended before the reply did."""


class Reply:
    """An upstream's answer under way. Use it in a `with`, which frees its connection.

    `head` has the status and the headers, which describe the bytes that `read` gives, with
    their `encoding` undone. A body that is not `framed` ends when the connection does, and one that
    is `sized` had a length. After a WebSocket's handshake, `read` and `write` carry its bytes.
    If `raw` is set to a list, `read` adds the encoded bytes to it. `checksums` describe those.
    """

    head: Response

    def __init__(self, connection: "UpstreamConnection", method: str, *, decode: bool) -> None:
        self.encoding = ""
        self.raw: list[bytes] | None = None
        self.checksums: HeaderPairs = ()
        self.framed = False
        self.sized = False
        self.begun = False
        self.reusable = False
        self._connection = connection
        self._method = method
        self._decode = decode
        self._decoder: Decoder | None = None
        self._headers: list[tuple[str, str]] = []
        self._head_bytes = 0
        self._has_head = False
        self._complete = False
        self._switched = False
        self._error: Exception | None = None
        self._pieces: list[bytes] = []
        self._buffered = 0
        self._waiter: asyncio.Future[None] | None = None
        self._parser = httptools.HttpResponseParser(self)
        # Clients forgive these, so servers get away with them.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.release(reusable=self.reusable)
        # The parser refers back to us, and the cycle would keep the body until a collection.
        del self._parser

    @property
    def has_arrived(self) -> bool:
        """Whether `read` would not have to wait."""
        return self._complete or bool(self._pieces)

    @property
    def at_end(self) -> bool:
        return self._complete and not self._pieces

    async def wait_for_head(self) -> None:
        while not self._has_head:
            await self._more()

    async def read(self) -> bytes:
        """The next part of the body; empty at its end. Raises `HungUp`."""
        while not self.at_end:
            if not self._pieces:
                await self._more()
                continue
            data = b"".join(self._pieces)
            self._pieces.clear()
            if self._buffered > _MOST_BUFFERED:
                self._connection.resume()
            self._buffered = 0
            if self.raw is not None:
                self.raw.append(data)
            if self._decoder:
                try:
                    data = self._decoder.feed(data)
                except ValueError:
                    raise HungUp from None
            if data:
                return data
        return b""

    def write(self, data: bytes) -> None:
        self._connection.write(data)

    async def whole(self) -> Response:
        chunks = []
        size = 0
        while chunk := await self.read():
            size += len(chunk)
            check_size(size)
            chunks.append(chunk)
        return Response(self.head.status, self.head.headers, tuple(chunks))

    async def _more(self) -> None:
        if self._error:
            raise self._error
        self._waiter = asyncio.get_running_loop().create_future()
        await self._waiter

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def feed(self, data: bytes) -> None:
        self.begun = True
        try:
            if self._switched:
                self.on_body(data)
            else:
                self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            if self._switched:
                self.on_body(data[upgrade.args[0] :])
            else:
                self._fail("it has switched to another protocol")
        except httptools.HttpParserError:
            self._fail("it does not answer in HTTP/1.1")
        if not self._has_head:
            self._head_bytes += len(data)
            if self._head_bytes > limits.HEADER_BYTES:
                self._fail(f"its headers are over {limits.HEADER_BYTES // 1024} kB")
        elif self._buffered > _MOST_BUFFERED:
            self._connection.pause()
        self._wake()

    def connection_ended(self, *, cleanly: bool) -> None:
        self.reusable = False
        if self._has_head and cleanly and not self.framed:
            self._complete = True
        elif not self._error:
            self._error = HungUp()
        self._wake()

    def _fail(self, cause: str) -> None:
        self.reusable = False
        if self._has_head:
            self._error = HungUp()
        else:
            self._error = CassetteError(f"the upstream's reply cannot be read: {cause}")
        self._connection.abort()

    # httptools calls the rest.

    def on_message_begin(self) -> None:
        # Also where bytes follow the reply, which the next one must not begin with.
        self.reusable = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._has_head:
            text = value.translate(_NO_BREAKS).strip().decode("latin-1")
            self._headers.append((name.strip().lower().decode("latin-1"), text))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        self._switched = status == 101 and self._method == WEBSOCKET
        if self._has_head or (status < 200 and not self._switched):
            self._headers = []
            return
        self._has_head = True
        by_name = dict(self._headers)
        self.sized = "content-length" in by_name
        self.framed = self.sized or "chunked" in by_name.get("transfer-encoding", "").lower()
        self.head = Response(status, self._end_to_end_headers(status, by_name))
        # The parser does not know the method, and would wait for a body.
        if self._method == "HEAD":
            self.on_message_complete()

    def on_body(self, data: bytes) -> None:
        if self._complete:
            self.reusable = False
        else:
            self._pieces.append(data)
            self._buffered += len(data)

    def on_message_complete(self) -> None:
        if self._has_head and not (self._complete or self._switched):
            self._complete = True
            self.reusable = self._parser.should_keep_alive()

    def _end_to_end_headers(self, status: int, by_name: dict[str, str]) -> HeaderPairs:
        dropped = {"x-cassette", *connection_headers(self._joined("connection"))}
        if self._method != "HEAD" and status != 304:
            dropped.add("content-length")
            is_whole = not is_part(status, by_name.get("content-range", ""))
            if self._decode and "content-encoding" in by_name and is_whole:
                encoding = self._joined("content-encoding")
                if is_known(encoding):
                    self.encoding = encoding
                    self.checksums = checksums_in(self._headers)
                    self._decoder = Decoder(encoding, limits.BODY_BYTES)
                    dropped.add("content-encoding")
        headers = tuple([pair for pair in self._headers if pair[0] not in dropped])
        return without_checksums(headers) if self._decoder else headers

    def _joined(self, name: str) -> str:
        return ",".join([value for other, value in self._headers if other == name])


def check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise CassetteError(f"the response is over {limits.BODY_BYTES // limits.MB} MB")


class UpstreamConnection(asyncio.Protocol):
    """Carries one call at a time. `on_idle` is told when it could carry another.

    `round_trip` is at least the seconds that a packet takes there and back.
    """

    def __init__(self, on_idle: Callable[["UpstreamConnection"], None]) -> None:
        self.round_trip = 0.0
        self.idle_since = 0.0
        self._open = True
        self._on_idle = on_idle
        self._reply: Reply | None = None
        self._lost_to: Exception | None = None
        # A second handle on the socket, which can still be asked once the transport has gone.
        self._twin: socket.socket | None = None

    def is_quiet(self) -> bool:
        """Whether an idle connection still stands, and nothing has come on it.

        The socket itself is asked, since the loop and TLS each tell of an end a little later.
        """
        if not self._open:
            return False
        if self._twin is None:
            own = self._transport.get_extra_info("socket")
            if own is None or own.fileno() < 0:
                return False
            self._twin = own.dup()
        try:
            self._twin.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def send(self, method: str, data: bytes, *, decode: bool) -> Reply:
        reply = self._reply = Reply(self, method, decode=decode)
        if self._open:
            self._transport.write(data)
        else:
            reply.connection_ended(cleanly=False)
        return reply

    def write(self, data: bytes) -> None:
        if self._open:
            self._transport.write(data)

    async def was_stale(self, method: str) -> bool:
        """Whether a kept connection has ended without a reply because it was closing anyway.

        A server that closes before it has read a request answers that with a reset, after its
        own orderly end. One that has read it sends no reset, and the request must not be sent
        again. A reset alone could mean either, so only what is safe to repeat is repeated.
        """
        if self._twin is None:
            return False
        if self._lost_to is not None:
            return isinstance(self._lost_to, BrokenPipeError) or method in ("GET", "HEAD")
        await asyncio.sleep(self.round_trip + _RESET_SECONDS)
        return bool(self._twin.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))

    def release(self, *, reusable: bool) -> None:
        self._reply = None
        # An upstream may answer before it has read all of the request.
        if reusable and self._open and not self._transport.get_write_buffer_size():
            self._on_idle(self)
        else:
            self.abort()

    def pause(self) -> None:
        if self._open:
            self._transport.pause_reading()

    def resume(self) -> None:
        if self._open:
            self._transport.resume_reading()

    def abort(self) -> None:
        self._open = False
        self._transport.abort()
        if self._twin and self._reply is None:
            self._twin.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._reply:
            self._reply.feed(data)
        else:  # such as a 408 for an idle connection
            self.abort()

    def eof_received(self) -> None:
        # TLS would send its own farewell, and draw a reset that `was_stale` would misread.
        self.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._open = False
        self._lost_to = exc
        if self._reply:
            self._reply.connection_ended(cleanly=exc is None)
        elif self._twin:
            self._twin.close()
