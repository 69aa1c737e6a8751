"""Calls to upstreams: the only code that opens an outward connection. Replay never imports it.

It uses no HTTP library, since other recorders patch whichever of those they find installed.
"""

import asyncio
import os
import re
import ssl
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address, ip_network
from time import monotonic
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass_environment  # type: ignore[attr-defined]

from msgspec import Struct

from cassette import limits
from cassette.errors import CassetteError
from cassette.http.hosts import is_loopback
from cassette.http.messages import WEBSOCKET, Request, basic_login, connection_headers
from cassette.proxy.guard import TOKEN_HEADER
from cassette.proxy.trust import CA_BUNDLE_VARIABLES
from cassette.proxy.upstream_connection import HungUp, Reply, UpstreamConnection

_CONNECT_SECONDS = 30
# Many servers close a connection that has been idle for 5 seconds.
_IDLE_SECONDS = 4
_NOT_SENT = frozenset({"host", "content-length", "expect", TOKEN_HEADER})
_STATUS_LINE = re.compile(rb"HTTP/1\.\d (\d{3})")


class _Address(Struct, frozen=True):
    """A server. `login` is the user part of its URL."""

    host: str
    port: int
    secure: bool = False
    login: str = ""

    @classmethod
    def of(cls, url: str, role: str) -> "_Address":
        try:
            parts = urlsplit(url)
            secure = parts.scheme == "https"
            port = parts.port or (443 if secure else 80)
            host = (parts.hostname or "").encode("idna").decode()
        except ValueError:  # whose message could quote a password
            raise CassetteError(f"the {role}'s address is malformed") from None
        if parts.scheme not in ("http", "https"):
            raise CassetteError(f"a {parts.scheme} {role} is not supported; use an HTTP one")
        return cls(host, port, secure, parts.netloc.rpartition("@")[0])

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}"

    @property
    def proxy_headers(self) -> dict[str, str]:
        if not self.login:
            return {}
        return {"proxy-authorization": basic_login(self.login)["authorization"]}


class _Route:
    """The way to one origin, and its idle connections, the oldest first."""

    def __init__(self, server: _Address, proxy: _Address | None) -> None:
        self.server = server
        self.proxy = proxy
        self.idle: deque[UpstreamConnection] = deque()

    def keep(self, connection: UpstreamConnection) -> None:
        connection.idle_since = monotonic()
        self.idle.append(connection)

    def take(self) -> UpstreamConnection | None:
        too_old = monotonic() - _IDLE_SECONDS
        while self.idle and self.idle[0].idle_since < too_old:
            self.idle.popleft().abort()
        while self.idle:
            connection = self.idle.pop()
            if connection.is_quiet():
                return connection
            connection.abort()
        return None


class UpstreamClient:
    """Sends requests to upstreams, through the user's own proxy if there is one.

    It reads the user's settings when it is made, before a test run can change them. `waiting`
    counts the calls that have been sent, and whose senders have yet to get the reply's head.
    """

    def __init__(self) -> None:
        self.own_port = 0
        self.waiting = 0
        self._proxies = getproxies()
        self._bundles = [os.environ.get(name, "") for name in CA_BUNDLE_VARIABLES]
        self._routes: dict[str, _Route] = {}

    async def send(self, request: Request, *, decode: bool = True) -> Reply:
        """Returns once the headers are in, however long the model thinks.

        Raises `HungUp` if the upstream takes the request and closes, and `CassetteError` if it
        cannot be reached. Without `decode`, the body keeps its content encoding.
        """
        route = self._route_to(request.origin)
        data = _request_bytes(request, route)
        connection = route.take()
        while True:
            connection = connection or await self._open(route, request.origin)
            reply = connection.send(request.method, data, decode=decode)
            self.waiting += 1
            try:
                await reply.wait_for_head()
                return reply
            except HungUp:
                with reply:
                    if reply.begun or not await connection.was_stale(request.method):
                        raise
                connection = None
            except BaseException:
                reply.close()
                raise
            finally:
                self.waiting -= 1

    async def connect(self, host: str, port: int, protocol: asyncio.Protocol) -> None:
        """Open a bare connection, through the user's proxy if there is one."""
        server = _Address(host, port)
        await self._dial(server, self._proxy_for("https", server), protocol)

    async def close(self) -> None:
        for route in self._routes.values():
            while route.idle:
                route.idle.pop().abort()

    async def _open(self, route: _Route, origin: str) -> UpstreamConnection:
        connection = UpstreamConnection(route.keep)
        began = monotonic()
        try:
            if route.proxy and not route.server.secure:
                await self._dial(route.proxy, None, connection)
            else:
                await self._dial(route.server, route.proxy, connection)
        except (OSError, ValueError) as error:
            raise CassetteError(f"cannot reach {origin}: {_reason_for(error)}") from None
        connection.round_trip = monotonic() - began
        return connection

    async def _dial(
        self, server: _Address, proxy: _Address | None, protocol: asyncio.Protocol
    ) -> None:
        """Connect `protocol` to a server, through a tunnel if there is a `proxy`."""
        loop = asyncio.get_running_loop()
        async with asyncio.timeout(_CONNECT_SECONDS):
            if proxy is None:
                await self._dial_directly(server, protocol)
                return
            opening = _TunnelOpening()
            transport = await self._dial_directly(proxy, opening)
            try:
                headers = {"host": server.authority} | proxy.proxy_headers
                transport.write(_head_bytes("CONNECT", server.authority, headers))
                await opening.opened
                if server.secure:
                    secured = await loop.start_tls(
                        transport, protocol, self._trusted, server_hostname=server.host
                    )
                    assert secured is not None
                    protocol.connection_made(secured)
                    return
            except BaseException:
                transport.abort()
                raise
        transport.set_protocol(protocol)
        protocol.connection_made(transport)
        if opening.received:
            protocol.data_received(opening.received)

    async def _dial_directly(
        self, server: _Address, protocol: asyncio.Protocol
    ) -> asyncio.Transport:
        transport, _ = await asyncio.get_running_loop().create_connection(
            lambda: protocol, server.host, server.port, ssl=self._trusted if server.secure else None
        )
        return transport

    @cached_property
    def _trusted(self) -> ssl.SSLContext:
        """The system's roots, and whatever the user's own clients are set to trust."""
        context = ssl.create_default_context()
        for bundle in dict.fromkeys(filter(os.path.isfile, self._bundles)):
            # One that is empty or unreadable may be for a client that this run does not use.
            with suppress(OSError):
                context.load_verify_locations(bundle)
        return context

    def _route_to(self, origin: str) -> _Route:
        if origin not in self._routes:
            server = _Address.of(origin, "upstream")
            if self._is_this_server(server):
                raise CassetteError("the upstream is this proxy itself")
            scheme = "https" if server.secure else "http"
            self._routes[origin] = _Route(server, self._proxy_for(scheme, server))
        return self._routes[origin]

    def _proxy_for(self, scheme: str, server: _Address) -> _Address | None:
        setting = self._proxies.get(scheme) or self._proxies.get("all")
        if not setting or is_loopback(server.host):
            return None
        if _is_exempt(server, self._proxies.get("no", "")):
            return None
        proxy = _Address.of(setting if "://" in setting else f"http://{setting}", "proxy")
        return None if self._is_this_server(proxy) else proxy

    def _is_this_server(self, address: _Address) -> bool:
        return address.port == self.own_port and is_loopback(address.host)


class _TunnelOpening(asyncio.Protocol):
    """Reads a proxy's answer to CONNECT. What follows it is the server's, and is kept."""

    def __init__(self) -> None:
        self.opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.received = b""

    def data_received(self, data: bytes) -> None:
        self.received += data
        if self.opened.done():
            return
        head, blank_line, rest = self.received.partition(b"\r\n\r\n")
        if not blank_line and len(head) <= limits.HEADER_BYTES:
            return
        self.received = rest
        status = _STATUS_LINE.match(head)
        if not (status and blank_line):
            self._fail("does not answer in HTTP")
        elif not status[1].startswith(b"2"):
            self._fail(f"refused the tunnel with status {status[1].decode()}")
        else:
            self.opened.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.opened.done():
            self._fail("hung up")

    def _fail(self, what: str) -> None:
        self.opened.set_exception(ConnectionError(f"the outward proxy {what}"))


def _is_exempt(server: _Address, no_proxy: str) -> bool:
    """Whether NO_PROXY names the server. Many clients take ranges and `*.`, which urllib lacks."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(server.host) in ip_network(entry.strip(), strict=False):
                return True
    return bool(proxy_bypass_environment(server.authority, {"no": no_proxy.replace("*.", ".")}))


def _request_bytes(request: Request, route: _Route) -> bytes:
    """The client's own request, less what concerned only its connection to us."""
    given = request.headers
    headers = {"host": request.host}
    # Through the forward proxy, the Host is the client's own, and may be signed.
    if "host" in given and not request.via:
        headers["host"] = given["host"]
    dropped = connection_headers(given.get("connection", ""))
    for name, value in given.items():
        if name not in _NOT_SENT and name not in dropped:
            headers[name] = value
    if request.body or "content-length" in given or request.method in ("POST", "PUT", "PATCH"):
        headers["content-length"] = str(len(request.body))
    target = request.target
    if route.proxy and not route.server.secure:
        target = request.url
        headers |= route.proxy.proxy_headers
    if request.method == WEBSOCKET:
        upgrade = {"connection": "Upgrade", "upgrade": "websocket"}
        return _head_bytes("GET", target, headers | upgrade)
    return _head_bytes(request.method, target, headers) + request.body


def _head_bytes(method: str, target: str, headers: Mapping[str, str]) -> bytes:
    lines = [f"{name}: {value}\r\n" for name, value in headers.items()]
    head = f"{method} {target} HTTP/1.1\r\n{''.join(lines)}\r\n"
    if head.count("\n") != len(lines) + 2:
        raise CassetteError("the request has a line break in its URL or a header")
    try:
        return head.encode("latin-1")  # as a client's bytes were read
    except UnicodeEncodeError:
        return head.encode()


def _reason_for(error: OSError | ValueError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message}; to trust its CA, name that in SSL_CERT_FILE"
    if isinstance(error, TimeoutError):
        return "the connection timed out"
    return getattr(error, "strerror", None) or str(error) or "the connection was closed"
