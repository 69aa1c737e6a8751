"""Joins a client's WebSocket to its upstream, and has each message saved before it goes on."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace
from websockets.utils import generate_key

from cassette.errors import CassetteError
from cassette.http.messages import BROKEN, Message, Request, Response
from cassette.http.redirects import through_proxy
from cassette.matching.decisions import Forward, Outcome
from cassette.proxy.renewal import renewed
from cassette.proxy.upstream_client import UpstreamClient
from cassette.proxy.upstream_connection import HungUp, Reply
from cassette.proxy.websocket import HANDSHAKE_HEADERS, INTERNAL_ERROR, ClientSocket
from cassette.proxy.websocket_frames import WebSocketEnd
from cassette.proxy.writer import ResponseWriter
from cassette.session import Session
from cassette.session.dialogues import DialogueRecorder
from cassette.session.masked_credentials import sends_a_mask


async def relay_websocket(
    session: Session, client: UpstreamClient, forward: Forward, writer: ResponseWriter
) -> None:
    """Raises `CassetteError` if the upstream cannot be reached."""
    asked = forward.request
    headers = {name: text for name, text in asked.headers.items() if name not in HANDSHAKE_HEADERS}
    stored = replace(forward, request=replace(asked, headers=headers))
    handshake = {"sec-websocket-key": generate_key(), "sec-websocket-version": "13"}
    outcome: Outcome | None = "recorded" if forward.pending else None
    sent = stored.request
    try:
        if forward.pending and sends_a_mask(sent):
            sent = await renewed(sent, session, client)
        with await client.send(replace(sent, headers=sent.headers | handshake)) as reply:
            if reply.head.status == 101:
                await _Join(session, stored, reply).run(asked, writer, outcome)
                return
            refusal = await reply.whole()
    except HungUp:
        raise CassetteError("the upstream hung up during the handshake") from None
    session.save(stored, refusal)
    writer.send(through_proxy(refusal, asked, asked), outcome)


class _Join:
    """An open WebSocket between a client and its upstream."""

    def __init__(self, session: Session, forward: Forward, reply: Reply) -> None:
        self._session = session
        self._forward = forward
        self._reply = reply
        self._upstream = WebSocketEnd("server", reply.write)
        self._recorder = DialogueRecorder(session, forward)
        headers = [pair for pair in reply.head.headers if pair[0] not in HANDSHAKE_HEADERS]
        self._head = self._recorder.head = Response(101, tuple(headers))

    async def run(self, asked: Request, writer: ResponseWriter, outcome: Outcome | None) -> None:
        self._recorder.save()
        self._client = ClientSocket(asked, writer, self._from_client)
        self._client.accept(self._head.headers, outcome)
        listening = asyncio.create_task(self._listen(writer))
        try:
            await self._client.until_closed()
            if self._client.fault:
                self._fail(self._client.fault)
            # The upstream's connection is about to be dropped, with whatever has yet to leave.
            if not self._upstream.is_open:
                await asyncio.wait([listening], timeout=1)
        finally:
            listening.cancel()
            self._recorder.save()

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
            self._client.send(messages)

    def _from_client(self, messages: list[Message]) -> None:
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
        if self._client.is_open:
            close = Message("server", f"cassette: {text}".encode(), close=INTERNAL_ERROR)
            # Without it, a replay would leave its client waiting for the rest.
            self._recorder.messages.append(close)
            self._client.send([close])
        self._upstream.send([Message("client", b"", close=INTERNAL_ERROR)])
