"""Joins a client's WebSocket to its upstream, and has each message saved before it goes on."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Sequence
from contextlib import suppress

from msgspec.structs import replace
from websockets.utils import generate_key

from cassette.errors import CassetteError
from cassette.http.messages import BROKEN, Message, Request, Response
from cassette.http.redirects import through_proxy
from cassette.matching.catching_up import CatchingUp
from cassette.matching.decisions import Forward, Outcome
from cassette.matching.dialogue import DialoguePlayer
from cassette.matching.message_match import MessageMiss
from cassette.proxy.renewal import renewed
from cassette.proxy.upstream_client import UpstreamClient
from cassette.proxy.upstream_connection import HungUp, Reply
from cassette.proxy.websocket import HANDSHAKE_HEADERS, INTERNAL_ERROR, ClientSocket, Replay
from cassette.proxy.websocket_frames import WebSocketEnd
from cassette.proxy.writer import ResponseWriter
from cassette.session import Session
from cassette.session.dialogues import DialogueRecorder
from cassette.session.masked_credentials import sends_a_mask

# How much longer than in the recording each side may take over its next message.
_CLIENTS_GRACE_SECONDS = 3
_SERVERS_GRACE_SECONDS = 30
_HUNG_UP = "the upstream hung up during the handshake"
_CANNOT_GO_ON = (
    "it changed after its beginning had been replayed, and the upstream now answers that beginning "
    "otherwise. Record again to get it whole, with --mode all if this error comes back"
)


async def relay_websocket(
    session: Session, client: UpstreamClient, forward: Forward, writer: ResponseWriter
) -> None:
    """Raises `CassetteError` if the upstream cannot be reached."""
    asked = forward.request
    outcome: Outcome | None = "recorded" if forward.pending else None
    try:
        with await _handshake(session, client, forward) as reply:
            if reply.head.status == 101:
                socket = ClientSocket(asked, writer, lambda _: None)
                join = _Join(session, forward, reply, socket)
                socket.accept(reply.head.headers, outcome)
                await join.run(socket.until_closed(), writer)
                return
            refusal = await reply.whole()
    except HungUp:
        raise CassetteError(_HUNG_UP) from None
    session.save(_as_stored(forward), refusal)
    writer.send(through_proxy(refusal, asked, asked), outcome)


async def _handshake(session: Session, client: UpstreamClient, forward: Forward) -> Reply:
    request = _as_stored(forward).request
    if forward.pending and sends_a_mask(request):
        request = await renewed(request, session, client)
    handshake = {"sec-websocket-key": generate_key(), "sec-websocket-version": "13"}
    return await client.send(replace(request, headers=request.headers | handshake))


def _as_stored(forward: Forward) -> Forward:
    asked = forward.request
    headers = {name: text for name, text in asked.headers.items() if name not in HANDSHAKE_HEADERS}
    return replace(forward, request=replace(asked, headers=headers))


class ReplayUntilChanged(Replay):
    """A recording's WebSocket that the tape may have, and which goes live if it has not."""

    def __init__(
        self,
        session: Session,
        request: Request,
        positions: list[int],
        player: DialoguePlayer,
        upstreams: UpstreamClient,
    ) -> None:
        super().__init__(session, request, positions, player)
        self._upstreams = upstreams
        # What both sides have said from the tape, and what the client has said since.
        self._replayed: list[Message] = []
        self._unsent: list[Message] = []
        self._change: asyncio.Future[MessageMiss | None] = asyncio.Future()

    def _send(self, messages: Sequence[Message]) -> None:
        self._replayed += messages
        super()._send(messages)

    def _hear(self, messages: list[Message]) -> None:
        for message in messages:
            if self._change.done():
                self._unsent.append(message)
            elif message.close is None:
                self._replayed.append(message)
                miss = self._play_on(message)
                if miss:
                    self._unsent.append(self._replayed.pop())
                    self._change.set_result(miss)

    async def _until_closed(self, writer: ResponseWriter) -> None:
        closed = asyncio.create_task(self._client.until_closed())
        try:
            while not (closed.done() or self._change.done()):
                await self._watch_for_silence(closed)
            if self._change.done():
                await self._go_live(closed, writer)
            await closed
        finally:
            closed.cancel()

    async def _watch_for_silence(self, closed: asyncio.Task[None]) -> None:
        """A client that says less than it did may wait for an answer that the tape holds back."""
        said = len(self._replayed)
        awaited = self._player.awaited()
        patience = _CLIENTS_GRACE_SECONDS + (awaited[0].delay_ms / 1000 if awaited else 0)
        events: list[asyncio.Future[object]] = [closed, self._change]  # type: ignore[list-item]
        done, _ = await asyncio.wait(events, timeout=patience, return_when="FIRST_COMPLETED")
        if done or not awaited or not 0 < said == len(self._replayed):
            return
        if self._replayed[-1].sender == "client" and not self._playback.is_sending:
            self._change.set_result(None)

    async def _go_live(self, closed: Awaitable[None], writer: ResponseWriter) -> None:
        session = self._session
        self._give_back()
        session.outcomes[self._outcome] -= 1
        forward = session.record_anew(self._request, self._change.result())
        if not isinstance(forward, Forward):
            self._client.close(INTERNAL_ERROR, "cassette: this WebSocket names no known upstream")
            return
        try:
            with await _handshake(session, self._upstreams, forward) as reply:
                if reply.head.status != 101:
                    raise CassetteError(f"the upstream refused it with status {reply.head.status}")
                join = _Join(session, forward, reply, self._client)
                await join.run(closed, writer, self._replayed, self._unsent)
        except (CassetteError, HungUp) as error:
            call = session.describe(self._request)
            text = session.fail(f"{call} was not recorded: {str(error) or _HUNG_UP}")
            self._client.close(INTERNAL_ERROR, f"cassette: {text}")


class _Join:
    """An open WebSocket between a client and its upstream. The tape gets the upstream's side."""

    def __init__(
        self, session: Session, forward: Forward, reply: Reply, client: ClientSocket
    ) -> None:
        self._session = session
        self._forward = forward
        self._reply = reply
        self._client = client
        self._upstream = WebSocketEnd("server", reply.write)
        self._ids = CatchingUp()
        self._recorder = DialogueRecorder(session, _as_stored(forward))
        headers = [pair for pair in reply.head.headers if pair[0] not in HANDSHAKE_HEADERS]
        self._head = self._recorder.head = Response(101, tuple(headers))
        self._recorder.save()

    async def run(
        self,
        closed: Awaitable[None],
        writer: ResponseWriter,
        replayed: Sequence[Message] = (),
        unsent: Sequence[Message] = (),
    ) -> None:
        """Relay until the client has `closed`. It may have begun with a `replayed` dialogue."""
        listening = None
        try:
            if not await self._catches_up(replayed):
                # This tells the next recording not to begin from the tape.
                self._recorder.head = replace(self._head, cut_off=True)
                self._fail(_CANNOT_GO_ON)
                return
            self._client.on_messages = self._from_client
            self._from_client(list(unsent))
            listening = asyncio.create_task(self._listen(writer))
            await closed
            if self._client.fault:
                self._fail(self._client.fault)
            # The upstream's connection is about to be dropped, with whatever has yet to leave.
            if not self._upstream.is_open:
                await asyncio.wait([listening], timeout=1)
        finally:
            if listening:
                listening.cancel()
            self._recorder.save()

    async def _catches_up(self, replayed: Sequence[Message]) -> bool:
        """Say the client's part again. It stops at the first answer that is not as replayed."""
        answers: deque[Message] = deque()
        for message in replayed:
            if message.sender == "client":
                self._from_client([message])
                continue
            with suppress(HungUp, TimeoutError):
                async with asyncio.timeout(message.delay_ms / 1000 + _SERVERS_GRACE_SECONDS):
                    while not answers and (data := await self._reply.read()):
                        answers += self._upstream.receive(data)
            if not answers:
                return False
            answer = answers.popleft()
            if not (self._saves([answer]) and self._ids.agrees(message, answer)):
                return False
        self._from_server(list(answers))
        return True

    async def _listen(self, writer: ResponseWriter) -> None:
        upstream = self._upstream
        with suppress(HungUp):
            while not upstream.is_over and (data := await self._reply.read()):
                self._from_server(upstream.receive(data))
                await writer.drain()
        if upstream.fault:
            self._fail(upstream.fault)
        elif upstream.is_open:
            self._from_server([Message("server", b"", close=BROKEN)])

    def _from_server(self, messages: list[Message]) -> None:
        if self._client.is_open and self._saves(messages):
            self._client.send(self._ids.for_client(messages))

    def _from_client(self, messages: list[Message]) -> None:
        messages = self._ids.for_server(messages)
        if self._upstream.is_open and self._saves(messages):
            self._upstream.send(messages)

    def _saves(self, messages: list[Message]) -> bool:
        if self._forward.pending is None:
            return True
        try:
            self._recorder.add(messages)
        except CassetteError as error:
            self._fail(str(error))
            return False
        return True

    def _fail(self, cause: str) -> None:
        call = self._session.describe(self._forward.request)
        text = self._session.fail(f"{call} was not recorded to its end: {cause}")
        self._client.close(INTERNAL_ERROR, f"cassette: {text}")
        self._upstream.send([Message("client", b"", close=INTERNAL_ERROR)])
