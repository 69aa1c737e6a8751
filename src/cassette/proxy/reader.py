"""Reads a client's bytes as requests. It does no I/O.

httptools checks the syntax and undoes chunking. Headers are read from the head as a whole, since a
callback for each would cost more than all the matching. So the parser is fed a message at a time.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from string import punctuation
from types import SimpleNamespace
from typing import Literal
from urllib.parse import quote

import httptools

from cassette import limits
from cassette.http.messages import STDIO, WEBSOCKET, Request, joined_headers
from cassette.http.stdio import UPGRADE

# How the connection goes on after the answer. HTTP/1.0 has no chunks, so there a stream ends with
# its connection.
ConnectionMode = Literal["keep-alive", "close", "1.0", "tunnel"]

_CHUNKED = -1
_LONGEST_REMEMBERED_HEAD = 16 * 1024
# A method, or as much of one as has come. Those that stand for dialogues are not a client's to use.
_METHOD = re.compile(rf"[\r\n]*(?!{WEBSOCKET} |{STDIO} )[A-Z][A-Z-]{{0,23}}(?= |\Z)".encode())
# curl sends a query's UTF-8 as it is, and servers take it. The parser does not, and gets this mark.
_AS_ASCII = bytes(range(128)).ljust(256, b"?")


class Refused(Exception):
    """A request that cannot be served, and after which the connection is of no more use."""

    def __init__(self, status: int, cause: str) -> None:
        self.status = status
        self.cause = cause


def _read_lines(head: bytes) -> tuple[bytes, dict[str, str]]:
    """The start line and the headers of a head, or of its first lines."""
    start_line, _, lines = head.partition(b"\r\n")
    if not lines:
        return start_line, {}
    return start_line, _with_headers({}, lines)


# From call to call, a client's head seldom changes above the line that has the body's length.
_remembered_lines = lru_cache(maxsize=128)(_read_lines)


def _with_headers(earlier: dict[str, str], lines: bytes) -> dict[str, str]:
    """A copy of the `earlier` headers, with those in `lines` after them."""
    pairs = []
    for line in lines.decode("latin-1").split("\r\n"):
        name, _, value = line.partition(":")
        pairs.append((name.lower(), value.strip(" \t")))
    headers = earlier.copy()
    headers.update(pairs)
    if len(headers) < len(earlier) + len(pairs):
        return joined_headers([*earlier.items(), *pairs])
    return headers


def _words_of(start_line: bytes) -> list[str]:
    """The method, the target and the version, with all that is not ASCII percent-encoded."""
    return [quote(word, safe=punctuation) for word in start_line.split()]


@lru_cache(maxsize=64)
def _read_start(line: bytes) -> tuple[str, str, str, str, bool]:
    """The method, origin, path and query, and whether the version is 1.1."""
    method, url, version = _words_of(line)
    if url[0] in "/*":
        path, _, query = url.partition("?")
        return method, "", path, query, version == "HTTP/1.1"
    named = Request.from_url(method, url, {}, b"")
    return method, named.origin, named.path, named.query, version == "HTTP/1.1"


class RequestReader:
    """Calls `on_request` for each whole request among the bytes that it is fed.

    `origin` is set inside a tunnel, where requests name no host of their own.
    `on_expect` is called when a client waits for leave to send its body.
    """

    def __init__(
        self,
        origin: str,
        on_request: Callable[[Request, ConnectionMode], None],
        on_expect: Callable[[], None],
    ) -> None:
        self._origin = origin
        self._on_request = on_request
        self._on_expect = on_expect
        self._partial_head = bytearray()
        self._start_line = b""
        self._headers: dict[str, str] | None = None
        # The bytes of the body that are still to come, or _CHUNKED.
        self._left = 0
        self._chunked_bytes = 0
        self._body: list[bytes] = []
        self._complete: list[bool] = []
        self._restart()

    def _restart(self) -> None:
        done = partial(self._complete.append, True)
        callbacks = SimpleNamespace(on_body=self._body.append, on_message_complete=done)
        self._parse = httptools.HttpRequestParser(callbacks).feed_data

    def feed(self, data: bytes) -> None:
        """Raises `Refused`."""
        try:
            self._feed(data)
        except (httptools.HttpParserError, ValueError) as error:
            if self._start_line.startswith(b"PRI * HTTP/2"):
                cause = "gRPC and HTTP/2 are not supported; use the API's REST transport"
                raise Refused(505, cause) from None
            # The URL parser's own message could quote a password.
            cause = "its first line is malformed" if isinstance(error, ValueError) else str(error)
            raise Refused(400, f"this is no HTTP/1.1 request: {cause}") from None

    def _feed(self, data: bytes) -> None:
        """Give the parser one message at a time, or as much of one as there is."""
        at = 0
        size = len(data)
        while at < size:
            end = at
            begun = self._partial_head[:64]
            if self._headers is None:
                end = self._read_head(data, at)
                if not data[at:end].isascii():
                    data = data[:at] + data[at:end].translate(_AS_ASCII) + data[end:]
            if self._left != _CHUNKED:
                end += self._left
                self._left = 0
                if end > size:
                    self._left = end - size
                    end = size
            elif end == at:
                end = self._chunk_end(data, at)
            try:
                try:
                    self._parse(data[at:end])
                except httptools.HttpParserInvalidMethodError:
                    # It knows a fixed list, without Vault's LIST for one, so it is told another.
                    method = _METHOD.match(begun + data[at:end])
                    if method is None:
                        raise
                    at += method.end() - len(begun)
                    if at == size:  # the parser will object again when the rest comes
                        return
                    self._restart()
                    self._parse(b"PUT")
                    self._parse(data[at:end])
            except httptools.HttpParserUpgrade as upgrade:
                self._upgrade(data[at + upgrade.args[0] :])
                return
            if self._complete:
                self._finish()
            elif self._headers is not None and not self._left:
                raise httptools.HttpParserError("it does not end where its head says")
            at = end

    def _read_head(self, data: bytes, at: int) -> int:
        """Where the head ends in `data`; its end, if the head goes on."""
        end = data.find(b"\r\n\r\n", at)
        if end >= 0 and not self._partial_head:
            head = data[at:end]
        else:
            before = len(self._partial_head)
            self._partial_head += data[at:]
            found = self._partial_head.find(b"\r\n\r\n", max(before - 3, 0))
            if found < 0 and len(self._partial_head) <= limits.HEADER_BYTES:
                return len(data)
            head = bytes(self._partial_head[:found])
            end = at + found - before
            self._partial_head.clear()
        if len(head) >= limits.HEADER_BYTES:
            raise Refused(431, f"the request's headers are over {limits.HEADER_BYTES // 1024} kB")
        head = head.lstrip()
        if not head:  # blank lines may come between requests
            self._start_line = b""
            return end + 4
        # The cut is before `Content-Length` or `content-length`. Any other would read the same.
        cut = head.rfind(b"\r\n", 0, head.rfind(b"ength:"))
        if 0 < cut <= _LONGEST_REMEMBERED_HEAD:
            self._start_line, usual = _remembered_lines(head[:cut])
            headers = _with_headers(usual, head[cut + 2 :])
        else:
            self._start_line, headers = _read_lines(head)
        self._headers = headers
        length = headers.get("content-length", "")
        if "transfer-encoding" in headers:
            self._left = _CHUNKED
            self._chunked_bytes = 0
        elif length.isdecimal():
            self._left = _within_limit(int(length))
        if "expect" in headers:
            self._on_expect()
        return end + 4

    def _chunk_end(self, data: bytes, at: int) -> int:
        """The next place where a chunked body could end: at a blank line, perhaps begun before."""
        if at < 2:  # the line's start came in the piece before, so go a byte at a time
            end = at + 1
        else:
            found = data.find(b"\n\r\n", at - 2)
            end = len(data) if found < 0 else found + 3
        self._chunked_bytes = _within_limit(self._chunked_bytes + end - at)
        return end

    def _finish(self) -> None:
        headers = self._headers
        if headers is None:  # the parser takes HTTP/0.9, which has no head
            raise ValueError
        body = b"".join(self._body)
        self._headers = None
        self._left = 0
        self._body.clear()
        self._complete.clear()
        method, origin, path, query, is_1_1 = _read_start(self._start_line)
        mode: ConnectionMode = "keep-alive"
        if not is_1_1:
            mode = "1.0"
        elif "close" in headers.get("connection", "").lower():
            mode = "close"
        self._on_request(Request(method, path, query, headers, body, origin or self._origin), mode)

    def _upgrade(self, rest: bytes) -> None:
        """The parser stops at a CONNECT, and at any offer of another protocol."""
        headers = self._headers or {}
        method, target, _ = _words_of(self._start_line)
        if method == "CONNECT" and not self._origin:
            self._on_request(Request(method, target, "", headers), "tunnel")
            return
        if method == "CONNECT":
            raise Refused(400, "a tunnel cannot be opened inside another")
        offer = headers.pop("upgrade", "").lower()
        if "websocket" in offer or offer == UPGRADE:
            self._switch(STDIO if offer == UPGRADE else WEBSOCKET, headers)
            return
        # Any other offer is declined (RFC 9110, 7.8), but the parser has stopped before the body.
        head = self._start_line + b"\r\n"
        for name, value in headers.items():
            if name not in ("http2-settings", "expect"):
                head += f"{name}: {value}\r\n".encode("latin-1")
        self._headers = None
        self._left = 0
        self._complete.clear()
        self._restart()
        self._feed(head + b"\r\n" + rest)

    def _switch(self, method: str, headers: dict[str, str]) -> None:
        """Take up an offer. The request stands for the whole dialogue, and is the last."""
        if method == WEBSOCKET and "sec-websocket-key" not in headers:
            raise Refused(400, "a WebSocket's handshake needs a Sec-WebSocket-Key")
        _, origin, path, query, _ = _read_start(self._start_line)
        # Some clients of a proxy keep the WebSocket's own scheme.
        if origin.startswith("ws"):
            origin = Request.from_url(method, "http" + origin[2:], {}, b"").origin
        self._on_request(
            Request(method, path, query, headers, b"", origin or self._origin), "close"
        )


def _within_limit(size: int) -> int:
    if size > limits.BODY_BYTES:
        raise Refused(413, f"the request's body is over {limits.BODY_BYTES // limits.MB} MB")
    return size
