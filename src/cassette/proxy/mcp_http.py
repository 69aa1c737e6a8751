"""MCP over streamable HTTP, and over the older transport whose answers all come on one stream."""

import asyncio
from collections.abc import Hashable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from msgspec.structs import replace

from cassette.http.mcp import LISTEN, NO_RPC, SESSION_HEADER, Rpc, as_event, empty_reply, read_rpc
from cassette.http.messages import Message, Request, Response
from cassette.http.redirects import through_proxy
from cassette.http.streams import EventSplitter, by_event, event_data, framing_of
from cassette.matching.decisions import Answer, Forward
from cassette.matching.playhead import test_id_of
from cassette.proxy.mcp_channel import Channel, listen_outlet, refusal_as_error
from cassette.proxy.writer import Responder, ResponseWriter
from cassette.session import Session
from cassette.values.bounded import BoundedDict

if TYPE_CHECKING:
    from cassette.proxy.mcp_relay import Rejoin
    from cassette.proxy.upstream_client import UpstreamClient

_MOST_CHANNELS = 10_000
_HEADERS = (SESSION_HEADER, "mcp-protocol-version")
_METHODS = ("initialize", "server/discover", "tools/", "resources/", "prompts/", "subscriptions/")
_JSON = (("content-type", "application/json"),)


class HttpChannel(Channel):
    """It has a `rejoin` once a live server has taken over from the tape.

    In the older transport, `stream` is the request that opened it.
    """

    rejoin: "Rejoin | None" = None
    stream: Request | None = None


class McpOverHttp:
    """Decides on the requests that may be MCP's, for one session."""

    def __init__(self, session: Session, client: "UpstreamClient | None") -> None:
        self.session = session
        self.client = client
        self._twins = count(2)
        self._channels: BoundedDict[Hashable, HttpChannel] = BoundedDict(_MOST_CHANNELS)

    def decide(self, request: Request) -> Answer | Forward | Responder:
        rpc = read_rpc(request.body)
        is_mcp = self._is_mcp(request, rpc)
        # Only its first event shows that a GET has opened the older transport.
        if not is_mcp and request.method != "GET":
            return self.session.decide(request)
        if rpc and rpc.is_reply:
            taken = self._take_reply(request, rpc)
            if taken:
                return taken
        if is_mcp:
            channel = self.channel_of(request)
            taped = self._as_taped(request, channel)
            if channel.is_housekeeping(taped, rpc):
                return self._keep_house(request, rpc)
            decision = channel.decide(taped)
        else:
            decision = self.session.decide(request)
        if isinstance(decision, Forward):
            return self._relay(request, rpc or NO_RPC, decision, is_mcp=is_mcp)
        if rpc and rpc.is_request and _is_refused_miss(decision):
            return self._reply(request, refusal_as_error(rpc, decision), decision)
        if decision.match is None:
            return decision
        return self._replay(request, rpc or NO_RPC, decision, is_mcp=is_mcp)

    def channel_of(self, request: Request) -> HttpChannel:
        key = _channel_key(request)
        if key not in self._channels:
            self._channels[key] = HttpChannel(self.session)
        return self._channels[key]

    def open_endpoint(self, request: Request, sent: Request, url: str) -> tuple[str, HttpChannel]:
        """Where the client of the older transport is told to post, and its new channel.

        The upstream got the client's `request` as `sent`, and has named `url`.
        """
        pointer = Response(200, (("location", url),))
        shown = through_proxy(pointer, request, sent).header("location")
        if _channel_key(_posting_to(shown, request)) in self._channels:
            # One recording may open several sessions, and each needs an address of its own.
            shown += f"{'&' if '?' in shown else '?'}cassette={next(self._twins)}"
        channel = HttpChannel(self.session, one_stream=True)
        channel.stream = request
        self._channels[_channel_key(_posting_to(shown, request))] = channel
        return shown, channel

    def open_session(self, request: Request, rpc: Rpc, head: Response) -> HttpChannel | None:
        """The new channel of the session that a response opens, if it does."""
        session_id = head.header(SESSION_HEADER)
        if rpc.method != "initialize" or not session_id:
            return None
        channel = HttpChannel(self.session)
        channel.catch_up.has_state = True
        self._channels[_channel_key(_in_session(session_id, request))] = channel
        return channel

    def _as_taped(self, request: Request, channel: HttpChannel) -> Request:
        """The older transport's address is new in each session, so one below its stream's is kept.

        Another tool's tape has the address itself.
        """
        stream = channel.stream
        if stream is None or request.method != "POST":
            return request
        lasting = replace(request, path=f"{stream.path.rstrip('/')}/~messages", query=stream.query)
        if self._is_on_tape(request) and not self._is_on_tape(lasting):
            return request
        return lasting

    def _is_on_tape(self, post: Request) -> bool:
        routes = self.session.player.tapes.routes
        return any(("POST", path) in routes for path in self.session.hosts.resolve(post).paths)

    def _is_mcp(self, request: Request, rpc: Rpc | None) -> bool:
        if rpc and rpc.method.startswith(_METHODS):
            return True
        if any(name in request.headers for name in _HEADERS):
            return True
        return _channel_key(request) in self._channels

    def _take_reply(self, request: Request, rpc: Rpc) -> Answer | Responder | None:
        """A reply to the server's request belongs to the call during which that was made."""
        channel = self.channel_of(request)
        if channel.log.from_client(Message("client", request.body), rpc):
            hosts = self.session.hosts
            forward = Forward(hosts.outgoing(hosts.resolve(request)))
            return self._relay(request, rpc, forward, is_mcp=True)
        if channel.hear_reply(request.body, rpc):
            return Answer(Response(202))
        return None

    def _keep_house(self, request: Request, rpc: Rpc | None) -> Answer:
        if rpc is None:
            return Answer(Response(405))
        if rpc.is_request:
            return self._reply(request, empty_reply(rpc.id), Answer(Response(200)))
        return Answer(Response(202))

    def _reply(self, request: Request, data: bytes, answer: Answer) -> Answer:
        """The answer with a reply of our own in it, or on the stream where the client looks."""
        channel = self.channel_of(request)
        if channel.one_stream:
            channel.deliver(data)
            return replace(answer, response=Response(202))
        return replace(answer, response=Response(200, _JSON, (data,)))

    def _relay(self, request: Request, rpc: Rpc, forward: Forward, *, is_mcp: bool) -> Responder:
        from cassette.proxy.mcp_relay import McpTap
        from cassette.proxy.relay import relay

        assert self.client is not None
        tap = McpTap(self, request, rpc, forward, is_mcp=is_mcp)
        return partial(relay, self.session, self.client, forward, tap=tap)

    def _replay(
        self, request: Request, rpc: Rpc, answer: Answer, *, is_mcp: bool
    ) -> Answer | Responder:
        answer = replace(answer, response=self._with_own_id(request, answer.response))
        response = answer.response
        if may_stand(request, rpc) and framing_of(response) == "sse":
            return self._replay_stream(request, rpc, answer, is_mcp=is_mcp)
        opened = self.open_session(request, rpc, response)
        if self.session.is_recording and is_mcp:
            (opened or self.channel_of(request)).catch_up.note(request, rpc, response)
        if not response.messages:
            return answer
        channel = self.channel_of(request)
        return partial(self._play, channel, self._as_taped(request, channel), rpc, answer)

    def _with_own_id(self, request: Request, response: Response) -> Response:
        """A client takes up any session id that it is sent, so no two may be sent the same."""
        recorded = response.header(SESSION_HEADER)
        own = request.headers.get(SESSION_HEADER, recorded)
        if not recorded:
            return response
        is_new = SESSION_HEADER not in request.headers
        if is_new and _channel_key(_in_session(own, request)) in self._channels:
            own += f"-{next(self._twins)}"
        return response if own == recorded else with_session_id(response, own)

    def _replay_stream(
        self, request: Request, rpc: Rpc, answer: Answer, *, is_mcp: bool
    ) -> Answer | Responder:
        events = by_event(answer.response).chunks
        # A stream may have ended within its first event, which then names no address.
        has_event = bool(events and EventSplitter("sse").feed(events[0]))
        name, url = event_data(events[0], "sse") if has_event else ("", b"")
        if name == "endpoint":
            sent = self.session.player.tapes.recorded_request(answer)
            shown, channel = self.open_endpoint(request, sent, url.decode(errors="replace"))
            events = (events[0].replace(url, shown.encode()), *events[1:])
            answer = replace(answer, response=replace(answer.response, chunks=events))
        elif is_mcp:
            channel = self.channel_of(request)
        else:
            return answer
        if self.session.is_recording:
            channel.catch_up.note(request, rpc, answer.response)
        return partial(self._stand, channel, request, rpc, answer)

    async def _play(
        self, channel: Channel, request: Request, rpc: Rpc, answer: Answer, writer: ResponseWriter
    ) -> None:
        response = answer.response
        own = [message for message in response.messages if not message.standing]
        if not any(message.sender == "server" for message in own):
            await self._play_beside(channel, request, rpc, answer, writer)
            return
        ended = _event_on_change(writer)
        writer.start(response.status, response.headers, answer.outcome)
        channel.play(request, rpc, answer, partial(write_event, writer), ended.set)
        await ended.wait()
        if writer.client_left or writer.run_is_over:
            writer.cut()
        else:
            writer.end_as(response)

    async def _play_beside(
        self, channel: Channel, request: Request, rpc: Rpc, answer: Answer, writer: ResponseWriter
    ) -> None:
        """Play a call whose messages all go on the standing stream."""
        if answer.response.status == 202 and not answer.response.cut_off:
            writer.send(answer.response, answer.outcome)
            channel.play(request, rpc, answer, channel.deliver, lambda: None)
            return
        # The answer is in the body, which waits for the replies that the server has asked for.
        ended = _event_on_change(writer)
        errors: list[bytes] = []
        channel.play(request, rpc, answer, errors.append, ended.set)
        await ended.wait()
        if errors:
            writer.send(Response(200, _JSON, tuple(errors)), "miss")
        else:
            await writer.play(replace(answer, response=replace(answer.response, delays_ms=())))

    async def _stand(
        self,
        channel: HttpChannel,
        request: Request,
        rpc: Rpc,
        answer: Answer,
        writer: ResponseWriter,
    ) -> None:
        """Hold a standing stream open, for what other calls send on it."""
        response = answer.response
        left = _event_on_change(writer)
        writer.start(response.status, response.headers, answer.outcome)
        writer.put(response.body)
        outlet = listen_outlet(partial(write_event, writer), rpc, answer)
        # Its own messages, such as the acknowledgement, go before those that have waited for it.
        channel.outlets.append(outlet)
        channel.play(request, NO_RPC, answer, outlet.write, lambda: None)
        channel.deliver_waiting()
        try:
            await left.wait()
        finally:
            channel.outlets.remove(outlet)
            if channel.rejoin and not channel.outlets:
                channel.rejoin.leave()
        writer.left_open = True


def _is_refused_miss(answer: Answer) -> bool:
    return answer.outcome in ("miss", "exhausted") and answer.response.status == 400


def may_stand(request: Request, rpc: Rpc) -> bool:
    """Whether a stream in answer to this request would be a standing one."""
    return request.method == "GET" or rpc.method == LISTEN


def write_event(writer: ResponseWriter, data: bytes) -> None:
    writer.put(as_event(data))


def _event_on_change(writer: ResponseWriter) -> asyncio.Event:
    """An event that is set once the client has left, or the run is over."""
    event = asyncio.Event()
    writer.on_change = event.set
    if writer.client_left or writer.run_is_over:
        event.set()
    return event


def with_session_id(head: Response, session_id: str) -> Response:
    headers = [pair for pair in head.headers if pair[0] != SESSION_HEADER]
    if session_id and head.header(SESSION_HEADER):
        headers.append((SESSION_HEADER, session_id))
    return replace(head, headers=tuple(headers))


def _in_session(session_id: str, opening: Request) -> Request:
    return replace(opening, headers=opening.headers | {SESSION_HEADER: session_id})


def _posting_to(endpoint: str, stream: Request) -> Request:
    target = urlsplit(urljoin(stream.path, endpoint))
    return replace(stream, path=target.path, query=target.query)


def _channel_key(request: Request) -> Hashable:
    session_id = request.headers.get(SESSION_HEADER)
    return test_id_of(request), request.origin, request.path, request.query, session_id
