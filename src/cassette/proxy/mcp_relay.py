"""Records MCP over HTTP, also where the client's session began on the tape."""

import asyncio
import re
from contextlib import suppress
from functools import partial
from urllib.parse import urljoin

from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.http.mcp import NO_RPC, SESSION_HEADER, Rpc, read_rpc
from cassette.http.messages import Message, Request, Response
from cassette.http.streams import EventSplitter, event_data, framing_of
from cassette.matching.decisions import Forward
from cassette.proxy.mcp_channel import Outlet
from cassette.proxy.mcp_http import (
    HttpChannel,
    McpOverHttp,
    may_stand,
    with_session_id,
    write_event,
)
from cassette.proxy.relay import Tap
from cassette.proxy.renewal import renewed
from cassette.proxy.upstream_client import UpstreamClient
from cassette.proxy.upstream_connection import HungUp, Reply
from cassette.proxy.writer import ResponseWriter
from cassette.session import Session
from cassette.session.dialogues import McpCall
from cassette.session.masked_credentials import sends_a_mask

_ENDPOINT_EVENT = re.compile(rb"event: ?endpoint[\r\n]")


class McpTap(Tap):
    """Follows one forwarded call, and puts each message down to the call that has caused it."""

    def __init__(
        self, mcp: McpOverHttp, request: Request, rpc: Rpc, forward: Forward, *, is_mcp: bool
    ) -> None:
        super().__init__(mcp.session, forward)
        self._mcp = mcp
        self._request = request
        self._rpc = rpc
        self._channel: HttpChannel | None = None
        self._call: McpCall | None = None
        self._head = Response(0)
        self._splitter: EventSplitter | None = None
        self._events: list[bytes] = []
        self._outlet: Outlet | None = None
        self._held = b""
        if is_mcp:
            self._join(mcp.channel_of(request))

    def _join(self, channel: HttpChannel) -> None:
        self._channel = channel
        if self._forward.pending:
            self._call = self._call or McpCall(self._session, self._forward, self._rpc)
            channel.log.opened(self._call)

    async def outgoing(self, request: Request, client: UpstreamClient) -> Request:
        channel = self._channel
        if channel and channel.stream:
            hosts = self._session.hosts
            posted = hosts.outgoing(hosts.resolve(self._request))
            request = replace(request, path=posted.path, query=posted.query)
        if channel is None or not (channel.catch_up.is_behind or channel.rejoin):
            return request
        channel.rejoin = channel.rejoin or Rejoin(self._session, client, channel)
        # A session that could not catch up still has to be closed.
        if request.method != "DELETE":
            await channel.catch_up.run(channel.rejoin.send)
        body = channel.catch_up.for_server(request.body)
        return channel.rejoin.addressed(replace(request, body=body))

    def head(self, head: Response, writer: ResponseWriter) -> Response:
        self._writer = writer
        if self._channel and self._channel.rejoin:
            head = with_session_id(head, self._request.headers.get(SESSION_HEADER, ""))
        self._head = head
        opened = self._mcp.open_session(self._request, self._rpc, head)
        if opened:
            opened.go_live()
        if framing_of(head) == "sse" and self._forward.pending:
            self._splitter = EventSplitter("sse")
            if self._channel and may_stand(self._request, self._rpc):
                self._stand(self._channel, ())
        # Only its first event shows whether a stream is that of MCP's older transport.
        may_be_mcp = self._splitter is not None and self._request.method == "GET"
        self.follows = self._channel is not None or may_be_mcp
        return head

    def chunk(self, chunk: bytes) -> bytes:
        if self._splitter is None:
            return chunk
        events = self._splitter.feed(chunk)
        chunk, self._held = self._held + chunk, b""
        for event in events:
            name, data = event_data(event, "sse")
            if name == "endpoint" and not (self._channel and self._channel.one_stream):
                url = data.decode(errors="replace")
                shown, channel = self._mcp.open_endpoint(self._request, self._forward.request, url)
                channel.go_live()
                # A client that first tried the newer transport was taken to be in that.
                self.close()
                self._join(channel)
                self._stand(channel, (event,))
                chunk = chunk.replace(data, shown.encode(), 1)
            elif self._channel:
                self._note(self._channel, event, data)
            elif data:
                self._splitter = None
                return chunk
        # The address may have to change, which it cannot once a part of it has gone.
        if self._request.method == "GET" and _ENDPOINT_EVENT.match(self._splitter.unfinished):
            chunk, self._held = b"", chunk
        return chunk

    def rest(self) -> bytes:
        return self._held

    def save(self, response: Response) -> None:
        call = self._call
        channel = self._channel
        if call is None or channel is None:
            super().save(response)
        elif self.is_standing:
            call.save()
        elif channel.one_stream and response.status == 202:
            call.note_head(response)
        else:
            channel.log.closed(call)
            call.head = response
            call.save()

    def close(self) -> None:
        if self._channel is None:
            return
        if self._outlet:
            self._channel.outlets.remove(self._outlet)
        if self._head.status != 202:
            self._channel.log.closed(self._call)

    def _stand(self, channel: HttpChannel, events: tuple[bytes, ...]) -> None:
        """Save a standing stream as empty and open. What comes on it belongs to other calls."""
        assert self._call is not None
        self.is_standing = True
        self._call.note_head(replace(self._head, chunks=events, left_open=True))
        self._outlet = Outlet(partial(write_event, self._writer), self._rpc.id)
        channel.outlets.append(self._outlet)

    def _note(self, channel: HttpChannel, event: bytes, data: bytes) -> None:
        rpc = read_rpc(data)
        if self.is_standing:
            if rpc:
                channel.log.from_server(Message("server", data, standing=True), rpc)
            return
        assert self._call is not None
        self._events.append(event)
        if rpc is None:
            return
        if rpc.is_reply:
            # The client takes the call for done at its answer, so it is saved then.
            self._call.head = replace(self._head, chunks=tuple(self._events))
        channel.log.from_server(Message("server", data), rpc, self._call)


class Rejoin:
    """A live server's session, for a client that got the opening of its own from the tape.

    It carries the channel's catching up, and the client keeps the addresses that it knows.
    """

    def __init__(self, session: Session, client: UpstreamClient, channel: HttpChannel) -> None:
        self._session = session
        self._client = client
        self._channel = channel
        self._session_id = ""
        self._endpoint: Request | None = None
        self._endpoint_known = asyncio.Event()
        self._readers: list[asyncio.Task[None]] = []
        self._streams: list[asyncio.Task[None]] = []

    def addressed(self, request: Request) -> Request:
        """A request as the live server knows its client."""
        if self._endpoint and request.method == "POST":
            return replace(request, path=self._endpoint.path, query=self._endpoint.query)
        headers = dict(request.headers)
        headers.pop(SESSION_HEADER, None)
        if self._session_id:
            headers[SESSION_HEADER] = self._session_id
        return replace(request, headers=headers)

    async def send(self, asked: Request) -> None:
        """Send a replayed message again. A call is not waited for, as it may ask something back."""
        hosts = self._session.hosts
        request = self.addressed(hosts.outgoing(hosts.resolve(asked)))
        if sends_a_mask(request):
            request = await renewed(request, self._session, self._client)
        rpc = read_rpc(request.body) or NO_RPC
        if request.method == "GET":
            await self._open_stream(request)
        elif not rpc.is_request or self._channel.one_stream:
            with await self._start(request) as reply, suppress(HungUp):
                await reply.whole()
        elif may_stand(request, rpc):
            self._streams.append(asyncio.create_task(self._call(request, rpc)))
        else:
            self._readers.append(asyncio.create_task(self._call(request, rpc)))

    def leave(self) -> None:
        for task in self._streams:
            task.cancel()

    async def _start(self, request: Request) -> Reply:
        try:
            reply = await self._client.send(request)
        except HungUp:
            raise CassetteError("the server hung up") from None
        # A server need not offer a standing stream.
        is_optional = request.method == "GET" and not self._channel.one_stream
        if reply.head.status >= 400 and not is_optional:
            with reply:
                raise CassetteError(f"the server answered with status {reply.head.status}")
        self._session_id = reply.head.header(SESSION_HEADER) or self._session_id
        return reply

    async def _open_stream(self, request: Request) -> None:
        reply = await self._start(request)
        self._streams.append(asyncio.create_task(self._follow(request, reply)))
        if self._channel.one_stream:
            await self._endpoint_known.wait()

    async def _call(self, request: Request, rpc: Rpc) -> None:
        cause = "the server did not answer"
        try:
            await self._follow(request, await self._start(request))
        except CassetteError as error:
            cause = str(error)
        self._channel.catch_up.broke(rpc.id, cause)

    async def _follow(self, request: Request, reply: Reply) -> None:
        with reply, suppress(HungUp):
            if framing_of(reply.head) == "sse":
                splitter = EventSplitter("sse")
                while chunk := await reply.read():
                    for event in splitter.feed(chunk):
                        self._pass_on(request, *event_data(event, "sse"))
            elif request.method != "GET":
                self._pass_on(request, "", (await reply.whole()).body)

    def _pass_on(self, request: Request, name: str, data: bytes) -> None:
        """What is no part of the catching up goes on the client's replayed standing stream."""
        rpc = read_rpc(data)
        if name == "endpoint":
            url = urljoin(request.url, data.decode(errors="replace"))
            self._endpoint = Request.from_url("POST", url, {}, b"")
            self._endpoint_known.set()
        elif rpc and not self._channel.catch_up.takes(data, rpc):
            try:
                self._channel.log.from_server(Message("server", data, standing=True), rpc)
            except CassetteError as error:
                self._session.not_recorded(request, str(error))
            self._channel.deliver(data)
