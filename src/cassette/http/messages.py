"""What a tape holds: HTTP calls, and nothing about what they mean."""

from base64 import b64encode
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote, urlsplit

from msgspec import Struct

HeaderPairs = tuple[tuple[str, str], ...]

# What stands in for a secret. It needs no escaping in a URL, a header or JSON.
REDACTED = "REDACTED"

# Headers that describe one connection, not the message.
HOP_BY_HOP = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)

# What stands for the method of a call that is no plain HTTP: a WebSocket's opening handshake, and a
# message to an MCP server's standard input.
WEBSOCKET = "WEBSOCKET"
STDIO = "STDIO"

# The close codes that no frame carries: a frame that had none, and a connection that broke.
NO_CLOSE_CODE = 1005
BROKEN = 1006

Sender = Literal["client", "server"]

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class Request(Struct, frozen=True, gc=False):
    """A request as it is sent upstream. Header names are in lower case.

    `origin` (`https://host`) is empty where no host is named. `path` and `query` keep their
    percent-encoding. `via` is the path that the client asked the proxy for, where that is not
    `path`: it has a `/~NAME` prefix, or lacks the upstream's base path. `session` numbers the
    running MCP session that sends it, if its server has state, and is not stored.
    """

    method: str
    path: str
    query: str = ""
    headers: dict[str, str] = {}
    body: bytes = b""
    origin: str = ""
    via: str = ""
    session: int = 0

    @classmethod
    def from_url(
        cls, method: str, url: str, headers: dict[str, str], body: bytes, via: str = ""
    ) -> "Request":
        """Build from an absolute URL or a bare path. A URL's user part becomes a header."""
        if url.startswith("/"):
            path, _, query = url.partition("?")
            return cls(method.upper(), path, query, headers, body, "", via)
        try:
            parts = urlsplit(url)
        except ValueError:  # whose message could quote a password
            raise ValueError("the URL's host is malformed") from None
        if not (parts.scheme and parts.netloc):
            raise ValueError("the URL must start with http://, https:// or /")
        user_part, _, host = parts.netloc.rpartition("@")
        if not host.partition(":")[0]:
            raise ValueError("the URL names no host")
        if user_part:
            headers = basic_login(user_part) | headers
        host = host.lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
        origin = f"{parts.scheme}://{host}"
        return cls(method.upper(), parts.path or "/", parts.query, headers, body, origin, via)

    @property
    def host(self) -> str:
        return self.origin.partition("://")[2]

    @property
    def target(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path

    @property
    def url(self) -> str:
        return self.origin + self.target

    @property
    def upstream_name(self) -> str:
        return split_upstream_name(self.via)[0]

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths that this request goes by: the client's first, then the upstream's."""
        if self.via:
            _, asked = split_upstream_name(self.via)
            if asked != self.path:
                return asked, self.path
        return (self.path,)


@lru_cache(maxsize=64)
def connection_headers(connection: str) -> frozenset[str]:
    """The headers that are not passed on, given the value of `Connection`, which may name more."""
    return HOP_BY_HOP.union(connection.lower().replace(",", " ").split())


def basic_login(user_part: str) -> dict[str, str]:
    """The header that a client sends for a URL's `user:password@`."""
    name, _, password = unquote(user_part).partition(":")
    return {"authorization": "Basic " + b64encode(f"{name}:{password}".encode()).decode()}


def split_upstream_name(path: str) -> tuple[str, str]:
    """`/~NAME/rest` as (NAME, `/rest`). Any other path has no name."""
    if not path.startswith("/~"):
        return "", path
    name, _, rest = path[2:].partition("/")
    return name, "/" + rest


class Message(Struct, frozen=True, gc=False):
    """One message of a dialogue, which is what both sides say once a call has been opened.

    `delay_ms` is the time since the message before. One with a `close` code ends a WebSocket, and
    its `data` is the reason. A `standing` one came on MCP's standing stream.
    """

    sender: Sender
    data: bytes
    binary: bool = False
    delay_ms: float = 0
    close: int | None = None
    standing: bool = False


def is_close_code(code: int) -> bool:
    return (1000 <= code <= 1014 and code != 1004) or 3000 <= code <= 4999


class Packed(Struct, frozen=True, gc=False):
    """A compressed file's bytes as the server sent them, and the checksum headers of those."""

    body: bytes
    checksums: HeaderPairs = ()


class Response(Struct, frozen=True, gc=False):
    """A response with its body decompressed. Header names are in lower case.

    The server frames the body itself, so `headers` has no `transfer-encoding`, and a
    `content-length` only in an answer to HEAD or a 304. `delays_ms` is empty, or holds the wait
    before each chunk. A `cut_off` response ends with a broken connection, and with status 0 the
    upstream hung up before it had sent anything. An `abandoned` response reached no one, since
    its client had given up waiting. One that is `left_open` is a stream that had not ended when
    its client left, such as a subscription; with status 0, the upstream had not yet answered.
    `messages` are the dialogue that follows, in a WebSocket or an MCP call.
    """

    status: int
    headers: HeaderPairs = ()
    chunks: tuple[bytes, ...] = ()
    delays_ms: tuple[float, ...] = ()
    cut_off: bool = False
    abandoned: bool = False
    left_open: bool = False
    messages: tuple[Message, ...] = ()
    #: The status line's words, if they are not the usual ones.
    reason: str | None = None
    #: A change to `chunks` outdates this, so read it through `served_encoding.packed_form`.
    packed: Packed | None = None

    @property
    def body(self) -> bytes:
        return b"".join(self.chunks)

    def header(self, name: str) -> str:
        for key, value in self.headers:
            if key == name:
                return value
        return ""


class Record(Struct, frozen=True, gc=False):
    """One call. `recorded_at` is ISO 8601 or empty; the rest says where it was read from."""

    request: Request
    response: Response
    recorded_at: str = ""
    file: str = ""
    index: int = 0
    line: int | None = None


class Tape(Struct, frozen=True):
    """The calls of one file, and the name of the format that it was read from."""

    file: str
    format: str
    records: list[Record]


def joined_headers(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """A request's headers, with the values of a repeated one joined as HTTP allows."""
    headers = dict(pairs)
    if len(headers) == len(pairs):
        return headers
    for name in headers:
        separator = "; " if name == "cookie" else ", "
        headers[name] = separator.join(value for other, value in pairs if other == name)
    return headers
