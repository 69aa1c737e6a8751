"""Writes one response to a client as HTTP/1.1: whole, or piece by piece."""

import asyncio
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from itertools import zip_longest

from cassette.http.messages import HeaderPairs, Response
from cassette.matching.decisions import Answer, Outcome

_STATUS_LINES = {status.value: f"HTTP/1.1 {status.value} {status.phrase}" for status in HTTPStatus}
_header_line = ": ".join


def response_bytes(
    response: Response, outcome: Outcome | None, method: str, added: HeaderPairs
) -> bytes:
    """A whole response to a request of this `method`, with the `added` headers after its own."""
    status = response.status
    headers = response.headers + added
    if method == "HEAD" or status in (204, 304) or status < 200:
        return _head(status, headers, outcome, "", response.reason)
    body = b"".join(response.chunks)
    framing = f"content-length: {len(body)}\r\n"
    return _head(status, headers, outcome, framing, response.reason) + body


def _head(
    status: int,
    headers: HeaderPairs,
    outcome: Outcome | None,
    framing: str,
    reason: str | None = None,
) -> bytes:
    status_line = _STATUS_LINES.get(status) or f"HTTP/1.1 {status} Unknown"
    if reason is not None:
        status_line = f"HTTP/1.1 {status} {reason}"
    if outcome:
        headers += (("x-cassette", outcome),)
    lines = "\r\n".join([status_line, *map(_header_line, headers)])
    return f"{lines}\r\n{framing}\r\n".encode("latin-1", "backslashreplace")


class ResponseWriter:
    """A response under way. Writing to a client that has gone is harmless.

    `on_change` is called when `client_left` or `run_is_over` becomes true. A response that is
    `left_open` has no end, and holds its connection until the client leaves.
    """

    def __init__(
        self,
        transport: asyncio.Transport,
        writable: asyncio.Event,
        method: str,
        added: HeaderPairs,
        *,
        chunked: bool,
    ) -> None:
        self._transport = transport
        self._writable = writable
        self._method = method
        self._added = added
        self._chunked = chunked
        self.started = False
        self.left_open = False
        self.client_left = False
        self.run_is_over = False
        self.on_change: Callable[[], None] | None = None
        # Takes the client's bytes once the connection has switched to another protocol.
        self.on_data: Callable[[bytes], None] | None = None

    @property
    def gone(self) -> bool:
        return self._transport.is_closing()

    def note_client_left(self) -> None:
        """The client has closed the connection, or at least its own half."""
        self.client_left = True
        if self.on_change:
            self.on_change()

    def note_run_is_over(self) -> None:
        self.run_is_over = True
        if self.on_change:
            self.on_change()

    def send(self, response: Response, outcome: Outcome | None = None) -> None:
        """Send a whole response, in place of `start`, `write` and `finish`."""
        self._write(response_bytes(response, outcome, self._method, self._added))

    def start(self, status: int, headers: HeaderPairs, outcome: Outcome | None) -> None:
        framing = "transfer-encoding: chunked\r\n" if self._chunked else ""
        self._write(_head(status, headers + self._added, outcome, framing))

    @property
    def ports(self) -> tuple[int, int]:
        """The client's and the server's, or 0 for one that the system no longer knows."""
        client, server = map(self._transport.get_extra_info, ("peername", "sockname"))
        return client[1] if client else 0, server[1] if server else 0

    def switch_to(
        self,
        protocol: str,
        headers: HeaderPairs,
        outcome: Outcome | None,
        on_data: Callable[[bytes], None],
    ) -> None:
        """Accept an upgrade. From here on, bytes go both ways as they are."""
        self._chunked = False
        self.on_data = on_data
        upgrade = (("connection", "upgrade"), ("upgrade", protocol))
        self._write(_head(101, upgrade + headers, outcome, ""))

    async def write(self, data: bytes) -> None:
        if data:
            self.put(data)
            await self.drain()

    def put(self, data: bytes) -> None:
        """Write without waiting for the client to read."""
        if not data:
            return
        if self._chunked:
            data = b"%x\r\n%b\r\n" % (len(data), data)
        self._write(data)

    async def drain(self) -> None:
        await self._writable.wait()

    def finish(self) -> None:
        if self._chunked:
            self._write(b"0\r\n\r\n")
        else:
            self._transport.close()

    def cut(self) -> None:
        """Hang up without the final chunk, which is how a client knows that the body is short."""
        self._transport.close()

    async def play(self, answer: Answer) -> None:
        """Send an answer at its own pace, and end it as it ended when it was recorded."""
        response = answer.response
        delays = [delay / 1000 for delay in response.delays_ms]
        in_pieces = len(response.chunks) > 1 and self._method != "HEAD"
        if not (in_pieces or response.cut_off or response.left_open):
            await asyncio.sleep(sum(delays))
            self.send(response, answer.outcome)
            return
        loop = asyncio.get_running_loop()
        due = loop.time()
        for delay, chunk in zip_longest(delays or [0], response.chunks):
            if delay:
                # Against a deadline, so that the timer's lateness does not add up.
                due += delay
                await asyncio.sleep(due - loop.time())
            if self.gone:
                return
            if response.status and not self.started:
                self.start(response.status, response.headers, answer.outcome)
            await self.write(chunk or b"")
        self.end_as(response)

    def end_as(self, response: Response) -> None:
        if response.cut_off:
            self.cut()
        elif response.left_open:
            self.left_open = True
        else:
            self.finish()

    def _write(self, data: bytes) -> None:
        self.started = True
        if not self.gone:
            self._transport.write(data)


# Answers a request over time, where an `Answer` is ready at once.
Responder = Callable[[ResponseWriter], Awaitable[None]]
