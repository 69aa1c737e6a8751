"""The client's side of a WebSocket, and its replay from a tape."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec
from websockets.utils import accept_key

from cassette.errors import CassetteError
from cassette.http.mcp import error_reply, read_rpc
from cassette.http.messages import BROKEN, HeaderPairs, Message, Request
from cassette.matching.accepting import AcceptingMatcher
from cassette.matching.decisions import Answer, Forward, Outcome
from cassette.matching.dialogue import DialoguePlayer
from cassette.matching.message_diagnosis import saved_socket
from cassette.matching.message_match import MessageMiss, object_in
from cassette.matching.phrases import shortened
from cassette.matching.playhead import test_id_of
from cassette.proxy.playback import Playback
from cassette.proxy.websocket_frames import WebSocketEnd
from cassette.proxy.writer import Responder, ResponseWriter
from cassette.session import Session
from cassette.values.json import Json
from cassette.values.nesting import check_json_nesting

SUBPROTOCOL = "sec-websocket-protocol"
# These belong to one connection. Compression is declined, so that both sides can be read.
HANDSHAKE_HEADERS = tuple(
    f"sec-websocket-{name}" for name in ("key", "accept", "version", "extensions")
)
GOING_AWAY = 1001
INTERNAL_ERROR = 1011
POLICY_VIOLATION = 1008
# How long a client has to answer our close.
_CLOSING_SECONDS = 1
_LONGEST_GIST = 100


class ClientSocket:
    """A client's WebSocket. `on_messages` gets what it sends, the last being a close."""

    def __init__(
        self, request: Request, writer: ResponseWriter, on_messages: Callable[[list[Message]], None]
    ) -> None:
        self._request = request
        self._writer = writer
        self._on_messages = on_messages
        self._end = WebSocketEnd("client", writer.put)
        self._is_broken = False
        self._changed = asyncio.Event()

    @property
    def is_open(self) -> bool:
        return self._end.is_open and not self._is_broken

    @property
    def fault(self) -> str:
        return self._end.fault

    def accept(self, headers: HeaderPairs, outcome: Outcome | None) -> None:
        kept = [pair for pair in headers if pair[0] not in (*HANDSHAKE_HEADERS, SUBPROTOCOL)]
        kept.append(
            ("sec-websocket-accept", accept_key(self._request.headers["sec-websocket-key"]))
        )
        offered = self._request.headers.get(SUBPROTOCOL, "").replace(",", " ").split()
        chosen = dict(headers).get(SUBPROTOCOL)
        if chosen and offered:
            # A key may serve as the subprotocol, and then the tape has a mask.
            kept.append((SUBPROTOCOL, chosen if chosen in offered else offered[0]))
        self._writer.on_change = self._changed.set
        self._writer.switch_to("websocket", tuple(kept), outcome, self._receive)

    def send(self, messages: Sequence[Message]) -> None:
        self._end.send(messages)
        if messages and messages[-1].close == BROKEN:
            self._is_broken = True
        if not self.is_open:
            self._changed.set()

    def close(self, code: int, reason: str = "") -> None:
        self.send([Message("server", reason.encode(), close=code)])

    async def until_closed(self) -> None:
        writer = self._writer
        if not (writer.client_left or writer.run_is_over):
            await self._changed.wait()
        if self.is_open and writer.client_left:
            self._on_messages([Message("client", b"", close=BROKEN)])
        elif self.is_open:
            self.close(GOING_AWAY)
        # Hanging up on a client that still sends would reset it before it has read our last words.
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                while not (self._end.peer_closed or self._is_broken or writer.client_left):
                    self._changed.clear()
                    await self._changed.wait()

    def _receive(self, data: bytes) -> None:
        messages = self._end.receive(data)
        if messages and not self._is_broken:
            self._on_messages(messages)
        if not self.is_open:
            self._changed.set()


def decide(session: Session, request: Request) -> Answer | Forward | Responder:
    """What to do with a WebSocket's opening handshake."""
    resolved = session.hosts.resolve(request)
    tapes = session.player.tapes
    matcher = tapes.matcher
    positions = tapes.dialogues_for(resolved, repeat=not session.options.no_repeat)
    if isinstance(matcher, AcceptingMatcher):
        from cassette.matching.accepting_messages import AcceptingDialogue, of_another_model

        new_model = not positions
        positions = positions or of_another_model(matcher, resolved)
        if positions:
            player = AcceptingDialogue(matcher, resolved, positions, new_model).player
            return _Replay(session, resolved, positions, player).run
    if positions:
        player = DialoguePlayer([matcher.records[at] for at in positions], matcher)
        return _Replay(session, resolved, positions, player).run
    # A WebSocket cannot be recorded in part, so a recording leaves none of it to fixtures.
    if session.is_recording or not session.player.has_fixtures or tapes.would_answer(resolved):
        return session.decide(request)
    from cassette.fixtures.sockets import socket_api
    from cassette.proxy.websocket_fixtures import FixtureSocket

    api = socket_api(request)
    if api is None:
        return session.decide(request)
    return FixtureSocket(session, request, api).run


class _Replay:
    """Plays whichever of the recordings at `positions` the client turns out to follow."""

    def __init__(
        self, session: Session, request: Request, positions: list[int], player: DialoguePlayer
    ) -> None:
        self._session = session
        self._request = request
        self._positions = positions
        self._tapes = session.player.tapes
        self._player = player
        self._has_missed = False
        session.redactor.learn_from_sent(request)
        # At once, so that a WebSocket opened beside this one starts with another recording.
        self._claim()
        self._outcome: Outcome = "hit" if self._is_first_play else "repeat"
        session.outcomes[self._outcome] += 1

    async def run(self, writer: ResponseWriter) -> None:
        self._client = ClientSocket(self._request, writer, self._hear)
        speed = self._session.options.speed
        self._playback = Playback(self._session, self._player, speed, self._client.send)
        self._client.accept(self._player.records[0].response.headers, self._outcome)
        try:
            self._playback.start()
            await self._client.until_closed()
        finally:
            self._playback.stop()
        if self._client.fault:
            self._session.fail(f"{self._session.describe(self._request)}: {self._client.fault}")

    def _hear(self, messages: list[Message]) -> None:
        for message in messages:
            if message.close is not None or self._has_missed:
                return
            miss = self._play_on(message)
            if miss:
                self._has_missed = True
                self._count(miss)
                self._client.send(_error_for(self._request, message, miss))

    def _count(self, miss: MessageMiss) -> None:
        from cassette.matching.accepting_trial import would_accept_messages

        request = self._request
        heard = self._player.heard
        saved = saved_socket(request, heard, self._session.redactor)
        acceptable = would_accept_messages(self._tapes.matcher, request, self._positions, heard)
        self._session.count_missed_message(saved, miss, acceptable=acceptable)

    def _play_on(self, message: Message) -> MessageMiss | None:
        try:
            check_json_nesting(message.data)
        except CassetteError as error:
            cause = f"{self._session.describe(self._request)}: a message was refused: {error}"
            self._client.close(POLICY_VIOLATION, f"cassette: {self._session.fail(cause)}")
            return None
        miss = self._playback.hear(message)
        if self._positions[self._player.choice] != self._claimed:
            self._give_back()
            self._claim()
        return miss

    def _claim(self) -> None:
        self._claimed = self._positions[self._player.choice]
        matcher = self._tapes.matcher
        played = matcher.playhead(test_id_of(self._request)).played
        self._is_first_play = self._claimed not in played
        self._marked_in = [
            marks for marks in (played, matcher.played) if self._claimed not in marks
        ]
        for marks in self._marked_in:
            marks.add(self._claimed)

    def _give_back(self) -> None:
        for marks in self._marked_in:
            marks.discard(self._claimed)


def _error_for(request: Request, missed: Message, miss: MessageMiss) -> list[Message]:
    """A miss in the API's own form. Gemini Live has no error event, and says why as it closes."""
    reason = f"cassette: {shortened(miss.gist, _LONGEST_GIST)}"
    close = Message("server", reason.encode(), close=POLICY_VIOLATION)
    if "BidiGenerate" in request.path:
        return [close]
    rpc = read_rpc(missed.data)
    if rpc:
        return [Message("server", error_reply(rpc.id, miss.text)), close]
    sent = object_in(missed)
    details = {"code": "cassette_miss", "message": miss.text, "param": None}
    error = {"type": "invalid_request_error", **details, "event_id": sent.get("event_id")}
    event: dict[str, Json] = {"type": "error", "event_id": "event_cassette_miss", "error": error}
    if request.path.endswith("/responses"):
        event |= {"status": 400, "sequence_number": 0, **details}
    if "stream_id" in sent:
        event["stream_id"] = sent["stream_id"]
    return [Message("server", msgspec.json.encode(event)), close]
