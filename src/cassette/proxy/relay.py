"""Forwards a request, passes the answer to the client as it comes, and has it saved."""

import asyncio
from time import monotonic

from msgspec.structs import replace

from cassette.dialects.endings import is_complete, is_end_marker
from cassette.dialects.registry import dialect_for
from cassette.errors import CassetteError
from cassette.http.messages import WEBSOCKET, HeaderPairs, Packed, Request, Response
from cassette.http.redirects import through_proxy
from cassette.http.served_encoding import SERVED_AS, is_unasked, served_headers, with_noted_encoding
from cassette.http.streams import EventSplitter, event_data, framing_of
from cassette.log import LogEntry
from cassette.matching.decisions import Forward, Outcome
from cassette.proxy.renewal import renewed
from cassette.proxy.upstream_client import UpstreamClient
from cassette.proxy.upstream_connection import HungUp, Reply, check_size
from cassette.proxy.writer import ResponseWriter
from cassette.session import Session
from cassette.session.masked_credentials import sends_a_mask

# How long a call that no one waits for any more may take to end by itself.
_GRACE_SECONDS = 0.5
# A longer event is looked at only once it is whole.
_SHORT_EVENT_BYTES = 64 * 1024


class Tap:
    """Sees a call go by and has it saved. A protocol whose calls hang together does more.

    A stream that `is_standing` has no end to wait for. A body that the tap `follows`, and may
    change, reaches the client plain.
    """

    def __init__(self, session: Session, forward: Forward) -> None:
        self.is_standing = False
        self.follows = False
        self._session = session
        self._forward = forward

    async def outgoing(self, request: Request, client: UpstreamClient) -> Request:
        return request

    def head(self, head: Response, writer: ResponseWriter) -> Response:
        return head

    def chunk(self, chunk: bytes) -> bytes:
        return chunk

    def rest(self) -> bytes:
        """What `chunk` has held back, once no more will come."""
        return b""

    def save(self, response: Response) -> None:
        self._session.save(self._forward, response)

    def close(self) -> None:
        """The call is over, whether or not it was saved."""


async def relay(
    session: Session,
    client: UpstreamClient,
    forward: Forward,
    writer: ResponseWriter,
    tap: Tap | None = None,
) -> None:
    """Answer the client from the upstream, or tell it why that has failed."""
    tap = tap or Tap(session, forward)
    try:
        if forward.request.method == WEBSOCKET:
            from cassette.proxy.websocket_relay import relay_websocket

            await relay_websocket(session, client, forward, writer)
        else:
            await _Relay(session, forward, writer, tap).run(client)
    except CassetteError as error:
        response = session.not_recorded(forward.request, str(error))
        if writer.started:
            writer.cut()
        else:
            writer.send(response)
    finally:
        tap.close()


class _Relay:
    """One answer on its way from an upstream to the client.

    It is saved before the client can take the call for finished, and again if more follows.
    """

    def __init__(
        self, session: Session, forward: Forward, writer: ResponseWriter, tap: Tap
    ) -> None:
        self._session = session
        self._tap = tap
        self._request = forward.request
        self._writer = writer
        self._recorded = forward.pending is not None
        self._outcome: Outcome | None = "recorded" if self._recorded else None
        self._since = monotonic()
        # The status stays 0 until the upstream has answered.
        self._head = self._shown = Response(0)
        self._chunks: list[bytes] = []
        self._delays: list[float] = []
        # The body as it came, if the client is to get that in place of `_chunks`.
        self._raw: list[bytes] | None = None
        self._raw_passed = 0
        self._is_file = False
        self._checksums: HeaderPairs = ()
        self._bytes = 0
        self._saved_bytes: int | None = None
        self._is_stream = False
        self._reached_client = False
        self._patience = asyncio.timeout(None)

    async def run(self, client: UpstreamClient) -> None:
        try:
            async with self._patience:
                self._writer.on_change = self._reconsider
                self._reconsider()
                whole = await self._call(client)
        except HungUp:
            whole = self._saved_bytes is not None
        except TimeoutError:
            self._stopped()
            self._writer.cut()
            return
        except asyncio.CancelledError:
            self._stopped()
            raise
        finally:
            self._writer.on_change = None
        self._store(cut_off=not whole)
        if not whole:
            await self._break_off()
        elif self._writer.started:
            self._writer.finish()
        else:
            if client.waiting:
                # Other replies that have come are saved first, for the reason that `Batch` gives.
                await asyncio.sleep(0)
            chunks = tuple(self._raw or self._chunks)
            self._writer.send(replace(self._shown, chunks=chunks), self._outcome)

    async def _call(self, client: UpstreamClient) -> bool:
        """Make the call and read its answer; whether that was whole."""
        sent = await self._tap.outgoing(self._request, client)
        masked = self._recorded and sends_a_mask(sent)
        if masked:
            sent = await renewed(sent, self._session, client)
        if self._recorded and not client.waiting:
            # It runs once the request is out, in time that no other call has a use for.
            asyncio.get_running_loop().call_soon(self._session.search_ahead, self._request)
        with await client.send(sent, decode=self._recorded) as reply:
            if masked and reply.head.status in (401, 403) and sends_a_mask(sent):
                cause = "it sent a credential that the tape had masked; use --mode all"
                raise CassetteError(cause)
            self._head = self._tap.head(reply.head, self._writer)
            if reply.encoding and not self._tap.follows:
                self._head = with_noted_encoding(self._head, reply.encoding, sent)
            self._shown = through_proxy(self._head, self._request, self._request)
            if reply.encoding and self._head.header(SERVED_AS):
                self._raw = reply.raw = []
                self._checksums = reply.checksums
                self._is_file = is_unasked(self._head) and framing_of(self._head) != "sse"
                headers = served_headers(self._shown, reply.checksums)
                self._shown = replace(self._shown, headers=headers)
            try:
                await self._read(reply)
            finally:
                self._release(self._tap.rest())
        if reply.framed or not self._recorded:
            return True
        # A body with no length ends when the connection does, as it also would in a crash.
        return is_complete(self._request, replace(self._head, chunks=tuple(self._chunks)))

    async def _read(self, reply: Reply) -> None:
        """A body of known length that is no stream is held until it is whole, and so keeps it."""
        framing = framing_of(self._head)
        self._is_stream = (bool(framing) and not self._is_file) or not reply.sized
        self._reconsider()
        live = self._is_stream or not self._recorded
        events = EventSplitter(framing) if framing and self._recorded else None
        if live and not reply.has_arrived:
            await self._pass_on(b"")
        while chunk := await reply.read():
            chunk = self._tap.chunk(chunk)
            self._keep(chunk)
            if not live or (reply.at_end and not self._writer.started):
                continue
            # Clients hang up at the end marker, and take the call for done.
            if events and self._saved_bytes is None and _has_end_marker(events, chunk):
                self._store()
                self._reconsider()
            await self._pass_on(chunk)

    def _release(self, rest: bytes) -> None:
        """Pass on what is left at the end: the tap's `rest`, or an encoding's last bytes."""
        if rest:
            self._keep(rest)
        if self._writer.started:
            self._writer.put(self._for_client(rest))

    def _for_client(self, chunk: bytes) -> bytes:
        """The chunk, or in its place the encoded bytes that the client has yet to get."""
        if self._raw is None:
            return chunk
        new = self._raw[self._raw_passed :]
        self._raw_passed = len(self._raw)
        return b"".join(new)

    async def _pass_on(self, chunk: bytes) -> None:
        writer = self._writer
        if not writer.started:
            writer.start(self._shown.status, self._shown.headers, self._outcome)
            chunk = b"".join(self._chunks)
        if writer.client_left:
            # It may only have closed its own half of the connection, and still be reading.
            if not (writer.gone or writer.run_is_over):
                self._reconsider(afresh=True)
        elif chunk or not self._asks_a_model():
            self._reached_client = True
        await writer.write(self._for_client(chunk))

    def _keep(self, chunk: bytes) -> None:
        self._bytes += len(chunk)
        if self._recorded:
            check_size(self._bytes)
        if self._recorded or not self._writer.started:
            now = monotonic()
            self._chunks.append(chunk)
            self._delays.append((now - self._since) * 1000)
            self._since = now

    def _reconsider(self, *, afresh: bool = False) -> None:
        """Set a deadline for the call if it is no longer worth waiting for, or lift it."""
        patience = self._patience
        if patience.expired():
            return
        if self._is_worth_waiting_for():
            if patience.when() is not None:
                patience.reschedule(None)
        elif afresh or patience.when() is None:
            grace = 0 if self._tap.is_standing else _GRACE_SECONDS
            patience.reschedule(asyncio.get_running_loop().time() + grace)

    def _is_worth_waiting_for(self) -> bool:
        writer = self._writer
        if not (writer.client_left or writer.run_is_over):
            return True
        if self._is_stream:
            return not self._is_subscription()
        return not (writer.client_left and writer.run_is_over)

    def _is_subscription(self) -> bool:
        """Whether this is a stream that may never end: no model's, and with no end marker."""
        return self._is_stream and self._saved_bytes is None and not self._asks_a_model()

    def _asks_a_model(self) -> bool:
        return dialect_for(self._request.path) is not None

    def _stopped(self) -> None:
        """Save what there is of a call that the server will not wait for."""
        if self._is_subscription():
            self._store(left_open=True)
        elif self._head.status:
            self._store(cut_off=self._saved_bytes is None)
        elif self._writer.client_left:
            self._store(left_open=True)
        elif self._recorded:
            raise CassetteError("the run ended before the upstream answered")

    async def _break_off(self) -> None:
        """End the client's connection as the upstream has ended ours."""
        if self._head.status:
            await self._pass_on(b"")
        self._writer.cut()
        if self._recorded and not self._tap.is_standing:
            message = f"{self._session.describe(self._request)} broke off; it is saved as cut off"
            self._session.log(LogEntry("warning", message))

    def _store(self, *, cut_off: bool = False, left_open: bool = False) -> None:
        if not self._recorded or self._saved_bytes == self._bytes:
            return
        self._saved_bytes = self._bytes
        if not self._writer.client_left:
            self._reached_client = True
        packed = None
        if self._is_file and self._raw:
            packed = Packed(b"".join(self._raw), self._checksums)
        response = Response(
            self._head.status,
            self._head.headers,
            tuple(self._chunks),
            tuple(self._delays),
            cut_off=cut_off,
            abandoned=not self._reached_client,
            left_open=left_open,
            packed=packed,
        )
        self._tap.save(response)


def _has_end_marker(splitter: EventSplitter, chunk: bytes) -> bool:
    events = splitter.feed(chunk)[-2:]
    if any(is_end_marker(*event_data(event, splitter.framing)) for event in events):
        return True
    if not 0 < len(splitter.unfinished) <= _SHORT_EVENT_BYTES:
        return False
    # An event that is still short of its blank line counts: some clients read by lines. Its name
    # comes first, so only its data can show that all of it is there.
    name, data = event_data(bytes(splitter.unfinished), splitter.framing)
    return is_end_marker(name, data) and is_end_marker("", data)
