"""What a client's first bytes say: which protocol it speaks, and to whom. It does no I/O."""

import re
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from cassette import limits
from cassette.http.hosts import host_name

TLS_START = b"\x16"
# A start-up hook begins a connection with this, and then a `Caller` as a line of JSON.
CALLER_START = b"\0"

_REQUEST = re.compile(rb"[A-Z-]+ (/|https?://|\S+ HTTP/1)")
_REQUEST_SO_FAR = re.compile(rb"[A-Z-]{1,12}( [!-~]{0,300}( [HTP/]{0,5})?)?")
_HOST_HEADER = re.compile(rb"\r\nhost:[ \t]*([!-~]+)\s", re.I)
_SERVER_NAME = 0
_PROTOCOL_NAMES = 16


class Caller(Struct, frozen=True):
    """What is known of a connection before its first byte.

    It is meant for `host` and `port`, or with no host, for the proxy itself. The program may know
    the host by one of its `other_names`. It is `direct` if it has asked no proxy for the way.
    With `one_call`, it is to close the connection after each call. If it `spares_tls`, it sends
    the inside of an HTTPS connection as it is.
    """

    host: str = ""
    port: int = 0
    program: str = ""
    other_names: tuple[str, ...] = ()
    direct: bool = True
    one_call: bool = False
    spares_tls: bool = False


class Opening(Struct, frozen=True):
    """How a client has begun, and the `host` that it has named, if any."""

    protocol: Literal["http", "proxy", "tls", "http2", "other"]
    host: str = ""
    offers_http: bool = False


def read_caller(data: bytes) -> tuple[Caller, bytes] | None:
    """The caller that a hook names, and the bytes after its line. None if there is none."""
    line, _, rest = data.removeprefix(CALLER_START).partition(b"\n")
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(line, type=Caller), rest
    return None


def read_opening(data: bytes) -> Opening | None:
    """None while more bytes are needed."""
    if data.startswith(TLS_START):
        return _read_hello(data)
    if data.startswith(b"PRI * HTTP/2"):
        return Opening("http2")
    if data.startswith(b"CONNECT ") and _REQUEST.match(data):
        return Opening("proxy")
    if _REQUEST.match(data):
        head, blank_line, _ = data.partition(b"\r\n\r\n")
        found = _HOST_HEADER.search(head)
        if not (found or blank_line or b"\n\n" in data) and len(data) < limits.HEADER_BYTES:
            return None
        return Opening("http", host_name(found[1].decode()) if found else "")
    if not data or _REQUEST_SO_FAR.fullmatch(data):
        return None
    return Opening("other")


def _read_hello(data: bytes) -> Opening | None:
    # The record's version, and the type of the message in it.
    if data[1:2] not in (b"", b"\x03") or data[5:6] not in (b"", b"\x01"):
        return Opening("other")
    if len(data) < 5 + int.from_bytes(data[3:5]):
        return None
    extensions = _extensions(data)
    names, _ = _field(extensions.get(_SERVER_NAME, b""), 2)
    name, _ = _field(names[1:], 2)
    offered = []
    rest, _ = _field(extensions.get(_PROTOCOL_NAMES, b""), 2)
    while rest:
        protocol, rest = _field(rest, 1)
        offered.append(protocol)
    host = name.decode("latin-1").lower()
    offers_http = b"http/1.1" in offered or b"http/1.0" in offered
    if offers_http or not offered:
        return Opening("tls", host, offers_http)
    return Opening("http2" if b"h2" in offered else "other", host)


def _extensions(hello: bytes) -> dict[int, bytes]:
    """A TLS hello's extensions by their numbers (RFC 8446, section 4.1.2)."""
    rest = hello[43:]  # past the two headers, the version and the random bytes
    for length_bytes in (1, 2, 1):  # the session's id, the ciphers and the compressions
        _, rest = _field(rest, length_bytes)
    rest, _ = _field(rest, 2)
    extensions = {}
    while rest:
        number = int.from_bytes(rest[:2])
        extensions[number], rest = _field(rest[2:], 2)
    return extensions


def _field(data: bytes, length_bytes: int) -> tuple[bytes, bytes]:
    """A field that starts with its length, and what follows it."""
    end = length_bytes + int.from_bytes(data[:length_bytes])
    return data[length_bytes:end], data[end:]
