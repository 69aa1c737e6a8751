"""Brings a live MCP server to the state that it would be in, had the tape not answered for it.

The transports only carry messages. What is sent again, and what has to come of it, is decided here.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.http.mcp import ACKNOWLEDGED, LISTEN, Rpc, empty_reply, read_rpc
from cassette.http.messages import Message, Request, Response
from cassette.log import LogEntry
from cassette.matching.mcp_answers import (
    REQUEST_STATE,
    first_difference,
    messages_in,
    read_only_tools,
    result_in,
)
from cassette.matching.message_match import object_in
from cassette.redact.masks import MASK
from cassette.session import Session
from cassette.values.json import Json

_ANSWER_SECONDS = 300
_AFRESH = "record the tape afresh, with --mode all"
# Servers ask this when they please, so it is of no call, and a recording may have ended first.
_ROOTS = "roots/list"

# Sends the server a message. What comes back goes to `CatchUp.takes`.
Send = Callable[[Request], Awaitable[None]]


class _Replayed(Struct):
    """A message of the client's as it came in this run, and the `answer` that the tape gave it."""

    request: Request
    rpc: Rpc
    answer: bytes = b""


class _Question(Struct):
    """A request of the server's on the tape, by the client's `reply` to it."""

    reply: bytes = b""


class CatchUp:
    """What one client was answered from the tape while recording, and the server has yet to get.

    A server that `has_state` forgets it when the session ends, and so is sent all that may have
    changed it. Any other has had those calls in an earlier run, and is sent only the opening.
    """

    def __init__(self, session: Session, *, has_state: bool) -> None:
        self.has_state = has_state
        self._session = session
        self._calls: deque[_Replayed] = deque()
        self._task: asyncio.Task[None] | None = None
        self._inbox: asyncio.Queue[tuple[Rpc, bytes] | CassetteError] = asyncio.Queue()
        self._unanswered: set[Json] = set()
        self._questions: defaultdict[str, deque[_Question]] = defaultdict(deque)
        self._questions_by_id: dict[Json, _Question] = {}
        self._read_only: set[str] = set()
        # The live server's `requestState` for each that the client got from the tape.
        self._states: dict[str, Json] = {}
        self._gave_a_mask = False

    @property
    def is_behind(self) -> bool:
        return bool(self._calls)

    def note(self, request: Request, rpc: Rpc, response: Response) -> None:
        """Remember a call that the tape has answered with `response`."""
        if not (self.has_state or rpc.is_opening):
            return
        call = _Replayed(request, rpc)
        asks_back = False
        for message in messages_in(response):
            said = read_rpc(message.data)
            if said is None:
                continue
            self._gave_a_mask |= MASK in message.data
            if message.sender == "client":
                self.note_reply(message.data, said)
            elif said.is_request:
                asks_back |= said.method != _ROOTS
                self._questions_by_id[said.id] = _Question()
                self._questions[said.method].append(self._questions_by_id[said.id])
            elif said.is_reply:
                asks_back |= REQUEST_STATE in result_in(message.data)
                call.answer = message.data
        if rpc.method == "tools/list":
            self._read_only.update(read_only_tools(call.answer))
        if request.method == "GET" or asks_back or (rpc.method and not rpc.is_a_read):
            self._calls.append(call)

    def note_reply(self, data: bytes, rpc: Rpc) -> None:
        """The client's own reply takes the place of the tape's, which may have a secret masked."""
        if rpc.id in self._questions_by_id:
            self._questions_by_id[rpc.id].reply = data

    async def run(self, send: Send) -> None:
        """Return once the server has caught up. Raises `CassetteError` if it cannot.

        Where the calls may have side effects, they get one try, whoever waits for it or leaves.
        """
        if self._task is None or (self._task.done() and not self.has_state):
            self._task = asyncio.create_task(self._send_all(send))
        await asyncio.shield(self._task)

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    def takes(self, data: bytes, rpc: Rpc | None) -> bool:
        """Take a message of the live server's, if the client has had its like from the tape."""
        if rpc is None:
            return self.is_behind
        if rpc.is_reply:
            is_ours = rpc.id in self._unanswered
            self._unanswered.discard(rpc.id)
        elif rpc.method == ACKNOWLEDGED:
            is_ours = self.is_behind
        elif rpc.method == _ROOTS and not self._questions[rpc.method]:
            is_ours = False
        else:
            is_ours = self.is_behind and self.has_state
        if is_ours and self.is_behind:
            self._inbox.put_nowait((rpc, data))
        return is_ours

    def broke(self, call_id: Json, cause: str) -> None:
        """Note that the answer to this call will not come, unless it has."""
        if self.is_behind and self._calls[0].rpc.id == call_id and call_id in self._unanswered:
            self._inbox.put_nowait(CassetteError(cause))

    def for_server(self, body: bytes) -> bytes:
        """A message of the client's as the live server has to get it."""
        if self.has_state and self._gave_a_mask and MASK in body:
            raise CassetteError(f"the client sends back a secret that the tape masks; {_AFRESH}")
        if not self._states:
            return body
        message = object_in(Message("client", body))
        match message:
            case {"params": {"requestState": str(state)}} if state in self._states:
                message["params"][REQUEST_STATE] = self._states[state]
                return msgspec.json.encode(message)
        return body

    async def _send_all(self, send: Send) -> None:
        while self._calls:
            call = self._calls[0]
            title = self._session.redactor.text(call.rpc.title or call.request.method)
            if call.rpc.is_request and not call.rpc.is_opening:
                self._session.sent_again[title] += 1
            try:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    await self._send_again(call, send)
            except TimeoutError:
                raise _failure(title, f"no answer came in {_ANSWER_SECONDS} s") from None
            except CassetteError as error:
                raise _failure(title, str(error)) from None
            self._calls.popleft()

    async def _send_again(self, call: _Replayed, send: Send) -> None:
        rpc = call.rpc
        if rpc.is_request:
            self._unanswered.add(rpc.id)
        await send(replace(call.request, body=self.for_server(call.request.body)))
        # A call that the client has cancelled may get no answer.
        if not (call.answer or rpc.method == LISTEN):
            return
        while rpc.is_request:
            heard = await self._inbox.get()
            if isinstance(heard, CassetteError):
                raise heard
            said, data = heard
            if said.is_request:
                await send(replace(call.request, body=self._reply_to(said)))
            elif said.is_reply and said.id == rpc.id:
                self._check(call, data)
                return
            elif said.method == ACKNOWLEDGED and rpc.method == LISTEN:
                return

    def _reply_to(self, question: Rpc) -> bytes:
        if question.method == "ping":
            return empty_reply(question.id)
        recorded = self._questions[question.method]
        reply = {}
        if recorded:
            reply = object_in(Message("client", recorded.popleft().reply))
        if not reply:
            raise CassetteError(f"the server sent a {question.method} that the tape lacks")
        return self.for_server(msgspec.json.encode(reply | {"id": question.id}))

    def _check(self, call: _Replayed, answer: bytes) -> None:
        """The client goes on from the tape's answer, so the server has to stand by it."""
        old_state = result_in(call.answer).get(REQUEST_STATE)
        if type(old_state) is str:
            self._states[old_state] = result_in(answer).get(REQUEST_STATE)
        redactor = self._session.redactor
        masked = [
            redactor.response_body(data, "application/json") for data in (call.answer, answer)
        ]
        place = first_difference(*masked)
        # A newer server describes itself in other words.
        if not place or (call.rpc.is_opening and place.startswith("result.")):
            return
        cause = f"its answer differs from the tape's at {place}"
        if call.rpc.method != "tools/call" or str(call.rpc.param("name")) not in self._read_only:
            raise CassetteError(cause)
        warning = f"{call.rpc.title} was sent again, and {cause}. The tape keeps the old answer"
        self._session.log(LogEntry("warning", redactor.text(warning)))


def _failure(title: str, cause: str) -> CassetteError:
    return CassetteError(f"the server first had to get {title} again, but {cause}; {_AFRESH}")
