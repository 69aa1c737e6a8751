"""One MCP client's dealings with one server, whichever transport they take.

Each message of the client's is a call on the tape, and holds what it has caused. So calls replay
in any order, and a message on the standing stream comes with its cause.
"""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import count

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from cassette.http.mcp import Rpc, error_reply, read_rpc, with_subscription_id
from cassette.http.messages import Message, Record, Request
from cassette.matching.decisions import Answer, Forward
from cassette.matching.dialogue import DialoguePlayer
from cassette.matching.message_match import object_in
from cassette.proxy.mcp_catch_up import CatchUp
from cassette.proxy.playback import Playback
from cassette.session import Session
from cassette.session.dialogues import CallLog
from cassette.values.json import Json

_MOST_UNDELIVERED = 10_000
_LONGEST_PAUSE_MS = 100
_NUMBERS = count(1)

Write = Callable[[bytes], None]


class Outlet(Struct, eq=False):
    """An open standing stream. For a `subscriptions/listen`, it has the call's two ids."""

    write: Write
    live_id: Json = None
    recorded_id: Json = None


class _OpenCall(Struct, eq=False):
    """A replayed call that may still wait for the client."""

    request: Request
    rpc: Rpc
    write: Write
    end: Callable[[], None]
    playback: Playback | None = None


class Channel:
    """While recording, the tape answers a session with state only up to its first new call.

    From then on it `is_live`: that call may have changed what the server answers to any other.
    With `one_stream`, as in stdio and the older HTTP transport, all answers come on one stream.
    """

    def __init__(self, session: Session, *, one_stream: bool = False) -> None:
        self.one_stream = one_stream
        self.log = CallLog()
        self.catch_up = CatchUp(session, has_state=one_stream)
        self._number = next(_NUMBERS)
        self.outlets: list[Outlet] = []
        self._session = session
        self._undelivered: deque[bytes] = deque(maxlen=_MOST_UNDELIVERED)
        self._open_calls: list[_OpenCall] = []

    @property
    def is_sending(self) -> bool:
        return any(call.playback and call.playback.is_sending for call in self._open_calls)

    @property
    def is_live(self) -> bool:
        return self._session.player.tapes.matcher.sessions.is_live(self._number)

    def go_live(self) -> None:
        self._session.player.tapes.matcher.sessions.go_live(self._number)

    def decide(self, request: Request) -> Answer | Forward:
        if self.catch_up.has_state:
            request = replace(request, session=self._number)
        return self._session.decide(request)

    def is_housekeeping(self, request: Request, rpc: Rpc | None) -> bool:
        """Whether a message is one that clients send when they please, and the tape lacks it.

        Those are pings and their replies, and the opening and closing of a standing stream.
        """
        if rpc is None:
            optional = request.method in ("GET", "DELETE")
        elif rpc.is_reply:
            optional = object_in(Message("client", request.body)).get("result") == {}
        else:
            optional = rpc.method == "ping"
        session = self._session
        if not optional or not session.player.tapes.has_json_rpc:
            return False
        if session.is_recording:
            # Only a standing stream is worth running the session's calls again for.
            is_on_tape = self.catch_up.is_behind and not self.is_live
            if request.method == "GET" or not is_on_tape:
                return False
        return not session.player.tapes.would_answer(session.hosts.resolve(request))

    def deliver_waiting(self) -> None:
        """Send what has waited for the standing stream that is now open."""
        while self._undelivered:
            self.deliver(self._undelivered.popleft())

    def deliver(self, data: bytes) -> None:
        """Send a message on the standing stream, as soon as there is one."""
        if not self.outlets:
            self._undelivered.append(data)
            return
        outlet = self.outlets[-1]
        rpc = read_rpc(data)
        if rpc and rpc.subscription_id is not None:
            for other in self.outlets:
                if other.recorded_id == rpc.subscription_id:
                    outlet = other
            if outlet.live_id is not None:
                data = with_subscription_id(data, outlet.live_id)
        outlet.write(data)

    def play(
        self, request: Request, rpc: Rpc, answer: Answer, write: Write, end: Callable[[], None]
    ) -> None:
        """Play a call's messages. `write` takes those of its own response, and then comes `end`."""
        call = _OpenCall(request, rpc, write, end)

        def send(messages: Sequence[Message]) -> None:
            for message in messages:
                if message.standing:
                    self.deliver(message.data)
                else:
                    write(message.data)

        response = answer.response
        speed = self._session.options.speed
        if self.one_stream and not speed and _has_progress(response.messages):
            response = replace(response, messages=_pausing_before_answer(response.messages))
            speed = 1
        record = Record(request, response)
        if answer.match:
            match = answer.match
            record = Record(request, response, "", match.file, match.index, match.line)
        player = DialoguePlayer([record], self._session.player.tapes.matcher)
        call.playback = Playback(self._session, player, speed, send, lambda: self._end(call))
        self._open_calls.append(call)
        call.playback.start()

    def hear_reply(self, data: bytes, rpc: Rpc) -> bool:
        """Give the client's reply to the replayed call that waits for it, if one does."""
        for call in self._open_calls:
            assert call.playback is not None
            awaited = [read_rpc(message.data) for message in call.playback.player.awaited()]
            if not any(reply and reply.id == rpc.id for reply in awaited):
                continue
            self.catch_up.note_reply(data, rpc)
            miss = call.playback.hear(Message("client", data))
            if miss:
                reply = self._session.hosts.resolve(replace(call.request, body=data))
                self._session.count_missed_message(self._session.redactor.for_matching(reply), miss)
                if call.rpc.is_request:
                    call.write(error_reply(call.rpc.id, miss.text))
                self._end(call)
            return True
        return False

    def _end(self, call: _OpenCall) -> None:
        self._open_calls.remove(call)
        call.end()


def _has_progress(messages: Sequence[Message]) -> bool:
    return any(b"notifications/progress" in message.data for message in messages[:-1])


def _pausing_before_answer(messages: Sequence[Message]) -> tuple[Message, ...]:
    """The Node SDK loses the progress events that it reads together with their call's answer.

    So the answer keeps its distance from the first message. The last event often comes just before.
    """
    pause = min(sum(message.delay_ms for message in messages[1:]), _LONGEST_PAUSE_MS)
    paced = []
    for message in messages:
        rpc = read_rpc(message.data)
        is_answer = rpc is not None and rpc.is_reply
        paced.append(replace(message, delay_ms=pause if is_answer else 0))
    return tuple(paced)


def listen_outlet(write: Write, rpc: Rpc, answer: Answer) -> Outlet:
    """The outlet of a replayed standing stream, whose first message names its subscription."""
    outlet = Outlet(write, rpc.id)
    if answer.response.messages:
        first = read_rpc(answer.response.messages[0].data)
        outlet.recorded_id = first.subscription_id if first else None
    return outlet


def refusal_as_error(rpc: Rpc, answer: Answer) -> bytes:
    """A refusal as the JSON-RPC error that an SDK shows. It would hide an HTTP error's body."""
    body = msgspec.json.decode(answer.response.body)
    text = body.get("message") or body["error"]["message"]
    return error_reply(rpc.id, f"{rpc.title}: {text}")
