"""Dialogues while they are recorded, and which MCP call has caused each of a server's messages."""

from time import monotonic

from msgspec.structs import replace

from cassette import limits
from cassette.errors import CassetteError
from cassette.http.audio import with_audio_joined
from cassette.http.mcp import ACKNOWLEDGED, LISTEN, Rpc, is_a_call
from cassette.http.messages import STDIO, Message, Response
from cassette.matching.decisions import Forward
from cassette.session.session import Session
from cassette.values.json import Json


class DialogueRecorder:
    """One call's dialogue on its way to the tape.

    Once `save` has put the call there, `add` has its messages on disk before it returns.
    """

    def __init__(self, session: Session, forward: Forward) -> None:
        self.head: Response | None = None
        self.messages: list[Message] = []
        self._session = session
        self._forward = forward
        self._is_saved = False
        self._bytes = 0
        self._since = monotonic()

    def add(self, messages: list[Message]) -> None:
        """Raises `CassetteError` past the limit, or if the tape cannot be written."""
        if not messages:
            return
        self._bytes += sum(len(message.data) for message in messages)
        if self._bytes > limits.DIALOGUE_BYTES:
            raise CassetteError(f"its messages are over {limits.DIALOGUE_BYTES // limits.MB} MB")
        now = monotonic()
        first = replace(messages[0], delay_ms=round((now - self._since) * 1000))
        self._since = now
        timed = [first, *messages[1:]]
        self.messages += timed
        if self._is_saved:
            self._session.extend(self._forward, timed)
        self._session.unsettled[self] = self.save

    def save(self) -> None:
        """Save the call with all its messages so far. A second time amends it."""
        self._session.unsettled.pop(self, None)
        if self.head is not None:
            self._session.save(self._forward, self._response(self.head))
            self._is_saved = True

    def _response(self, head: Response) -> Response:
        return replace(head, messages=tuple(with_audio_joined(self.messages)))


class McpCall(DialogueRecorder):
    """A message of an MCP client's, and all that it has caused."""

    def __init__(self, session: Session, forward: Forward, rpc: Rpc) -> None:
        super().__init__(session, forward)
        self.rpc = rpc
        self.is_waiting = rpc.is_request and rpc.method != LISTEN
        self.is_cancelled = False
        session.unsettled[self] = self.save

    @property
    def is_under_way(self) -> bool:
        return not self.is_cancelled and is_a_call(self._forward.request)

    def note_overlap(self) -> None:
        if self._forward.pending:
            self._forward.pending.overlaps = True

    def note_head(self, head: Response) -> None:
        """A call that has nothing to wait for is saved at once."""
        self.head = head
        if not self.is_waiting:
            self.save()

    def note_answered(self) -> None:
        self.is_waiting = False
        self.save()

    def _response(self, head: Response) -> Response:
        if self._forward.request.method == STDIO or head.status == 202:
            # A replay would wait for ever for an answer that is missing, so it is asked again.
            cut_off = self.is_waiting and not self.is_cancelled
            return replace(head, messages=tuple(self.messages), cut_off=cut_off)
        if self.is_cancelled:
            # Its client gave up waiting, and has to get the chance to do so in replay.
            unanswered = replace(head, chunks=(), delays_ms=(), cut_off=False, abandoned=False)
            return replace(unanswered, messages=tuple(self.messages), left_open=True)
        own = [message for message in self.messages if not message.standing]
        if self.rpc.is_request and self.rpc.method != LISTEN and not self.is_waiting:
            # Clients hang up once they have their answer.
            head = replace(head, cut_off=False, left_open=False, abandoned=False)
        if own == self.messages and all(message.sender == "server" for message in own):
            return head
        if any(message.sender == "server" for message in own):
            head = replace(head, chunks=(), delays_ms=())
        return replace(head, messages=tuple(self.messages))


class CallLog:
    """The calls that one MCP client has made of a live server.

    An answer and a progress event name their call. Any other message is put down to the latest
    call that still waits, or else to the latest of all.
    """

    def __init__(self) -> None:
        self.waiting: dict[Json, McpCall] = {}
        self._latest: McpCall | None = None
        self._listening: dict[Json, McpCall] = {}
        # The call during which each of the server's requests came. A ping is of no call.
        self._asked: dict[Json, McpCall | None] = {}

    def opened(self, call: McpCall) -> None:
        rpc = call.rpc
        # A stream that opens while a call is under way has not caused what that call sends on it.
        if rpc.method or self._latest is None:
            self._latest = call
        if call.is_waiting:
            if any(other.is_under_way for other in self.waiting.values()):
                call.note_overlap()
            self.waiting[rpc.id] = call
        elif rpc.method == LISTEN:
            self._listening[rpc.id] = call
        elif rpc.method == "notifications/cancelled":
            cancelled = self.waiting.get(_as_id(rpc.param("requestId")))
            if cancelled:
                cancelled.is_cancelled = True

    def closed(self, call: McpCall | None) -> None:
        """Expect nothing more of a call."""
        if call and self.waiting.get(call.rpc.id) is call:
            del self.waiting[call.rpc.id]

    def from_server(self, message: Message, rpc: Rpc | None, own: McpCall | None = None) -> None:
        """Record a message, which may have come in the response to its `own` call."""
        if rpc and rpc.method == "ping":
            self._asked[rpc.id] = None
            return
        call = own or self._cause_of(rpc)
        if call is None:
            return
        is_too_late = call.is_cancelled and rpc is not None and rpc.is_reply
        if not is_too_late:
            call.add([message])
        if rpc is None:
            return
        if rpc.is_request:
            self._asked[rpc.id] = call
        elif rpc.is_reply and rpc.id == call.rpc.id:
            self.closed(call)
            call.note_answered()

    def from_client(self, message: Message, rpc: Rpc) -> bool:
        """Record the client's reply, if it is to a request that the live server has made."""
        if rpc.id not in self._asked:
            return False
        call = self._asked.pop(rpc.id)
        if call:
            call.add([message])
        return True

    def _cause_of(self, rpc: Rpc | None) -> McpCall | None:
        if rpc and rpc.is_reply:
            return self.waiting.get(rpc.id)
        if rpc and rpc.method == ACKNOWLEDGED:
            return self._listening.get(_as_id(rpc.subscription_id))
        if rpc and rpc.progress_token is not None:
            for call in self.waiting.values():
                if call.rpc.progress_token == rpc.progress_token:
                    return call
        running = (call for call in reversed(self.waiting.values()) if not call.is_cancelled)
        return next(running, self._latest)


def _as_id(value: Json) -> Json:
    """A value that a peer gave as an id, or None if it cannot be one."""
    return value if isinstance(value, str | int | float) else None
