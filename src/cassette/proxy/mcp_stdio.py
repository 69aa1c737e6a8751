"""MCP over standard input and output: the run's side of the line to a server's stand-in.

The stand-in, in `launch/stdio.py`, holds the pipes and starts the server. It sends each line here
behind a letter that says whose it is, and gets lines back behind a letter that says whom they are
for. So one tape, and one lock on it, serve a model's calls and any number of servers.
"""

import asyncio
import json
import os
from collections.abc import Callable
from functools import partial

import msgspec

from cassette import limits
from cassette.errors import CassetteError
from cassette.http.mcp import LISTEN, NO_RPC, Rpc, empty_reply, error_reply, read_rpc
from cassette.http.messages import STDIO, Message, Request, Response
from cassette.http.stdio import (
    CLIENT,
    CLIENT_ENDED,
    FAILED,
    SERVER,
    SERVER_ENDED,
    UPGRADE,
    Introduction,
)
from cassette.log import LogEntry
from cassette.matching.decisions import Answer, Forward
from cassette.proxy.mcp_channel import Channel, Outlet, listen_outlet, refusal_as_error
from cassette.proxy.writer import ResponseWriter
from cassette.session import Session
from cassette.session.dialogues import McpCall
from cassette.session.stdio_servers import learn_secrets, own_environment, path_on_tape
from cassette.values.json import UNPARSABLE


class StdioServer:
    """Answers one client from the tape, and has a live server answer what a recording lacks.

    `path` names the server on the tape. `write` sends bytes to the stand-in.
    """

    def __init__(self, session: Session, path: str, write: Callable[[bytes], None]) -> None:
        self._session = session
        self._path = path
        self._write = write
        self._channel = Channel(session, one_stream=True)
        self._channel.outlets.append(Outlet(self._to_client))
        self._unfinished = bytearray()
        # New lines for the server wait here while it catches up.
        self._held: list[bytes] = []
        self._catching_up: asyncio.Task[None] | None = None
        self._client_ended = False
        self._has_failed = False

    def feed(self, data: bytes) -> None:
        self._unfinished += data
        if b"\n" not in data:
            return
        *lines, self._unfinished = self._unfinished.split(b"\n")
        for line in map(bytes, lines):
            self._take(line[:1], line[1:].removesuffix(b"\r"))

    @property
    def is_overfull(self) -> bool:
        return len(self._unfinished) > 2 * limits.MESSAGE_BYTES

    def close(self) -> None:
        """The stand-in has left."""
        self._channel.catch_up.stop()

    def _take(self, letter: bytes, line: bytes) -> None:
        if self._has_failed:
            return
        rpc = read_rpc(line)
        try:
            if letter == CLIENT and line.strip():
                self._from_client(line, rpc)
            elif letter == SERVER:
                self._from_server(line, rpc)
            elif letter == CLIENT_ENDED:
                self._client_ended = True
                self._end_if_idle()
            elif letter == SERVER_ENDED and self._held:
                self._fail("the server ended while it got the replayed calls again")
            elif letter == SERVER_ENDED:
                self._write(SERVER_ENDED + b"\n")
            elif letter == FAILED:
                self._fail(line.decode(errors="replace"))
        except (CassetteError, RecursionError) as error:
            text = self._session.fail(f"{STDIO} {self._path}: {error}")
            if rpc and rpc.id is not None and rpc.is_request == (letter == CLIENT):
                self._to_client(error_reply(rpc.id, f"cassette: {text}"))

    def _from_client(self, line: bytes, rpc: Rpc | None) -> None:
        request = Request(STDIO, self._path, body=line)
        channel = self._channel
        if rpc and rpc.is_reply:
            if channel.log.from_client(Message("client", line), rpc):
                self._write(SERVER + line + b"\n")
                return
            if channel.hear_reply(line, rpc):
                return
        if rpc and channel.is_housekeeping(request, rpc):
            if rpc.is_request:
                self._to_client(empty_reply(rpc.id))
            return
        rpc = rpc or NO_RPC
        decision = channel.decide(request)
        if isinstance(decision, Forward):
            self._forward(decision, rpc)
        elif decision.outcome in ("hit", "repeat"):
            self._replay(request, rpc, decision)
        elif rpc.is_request:
            self._to_client(refusal_as_error(rpc, decision))

    def _replay(self, request: Request, rpc: Rpc, answer: Answer) -> None:
        channel = self._channel
        if self._session.is_recording:
            channel.catch_up.note(request, rpc, answer.response)
        if rpc.method == LISTEN:
            channel.outlets.append(listen_outlet(self._to_client, rpc, answer))
        channel.play(request, rpc, answer, channel.deliver, partial(self._played, answer))

    def _played(self, answer: Answer) -> None:
        if answer.response.cut_off:
            self._write(SERVER_ENDED + b"\n")
        self._end_if_idle()

    def _forward(self, forward: Forward, rpc: Rpc) -> None:
        call = McpCall(self._session, forward, rpc)
        self._channel.log.opened(call)
        call.note_head(Response(200))
        self._held.append(forward.request.body)
        if not self._channel.catch_up.is_behind:
            self._release()
        elif self._catching_up is None:
            self._catching_up = asyncio.create_task(self._catch_up())

    async def _catch_up(self) -> None:
        async def send(request: Request) -> None:
            self._write(SERVER + request.body + b"\n")

        try:
            await self._channel.catch_up.run(send)
        except CassetteError as error:
            self._fail(str(error))
        else:
            self._release()

    def _release(self) -> None:
        try:
            for line in self._held:
                self._write(SERVER + self._channel.catch_up.for_server(line) + b"\n")
        except CassetteError as error:
            self._fail(str(error))
        self._held.clear()
        self._end_if_idle()

    def _from_server(self, line: bytes, rpc: Rpc | None) -> None:
        if not self._channel.catch_up.takes(line, rpc):
            self._channel.log.from_server(Message("server", line), rpc)
            self._to_client(line)

    def _fail(self, cause: str) -> None:
        if self._has_failed:
            return
        self._has_failed = True
        text = self._session.fail(f"{STDIO} {self._path}: {cause}")
        for call in self._channel.log.waiting.values():
            call.head = None
            self._to_client(error_reply(call.rpc.id, f"cassette: {text}"))
        self._write(SERVER_ENDED + b"\n")

    def _end_if_idle(self) -> None:
        if self._client_ended and not (self._held or self._channel.is_sending):
            self._write(CLIENT_ENDED + b"\n")

    def _to_client(self, data: bytes) -> None:
        # JSON that was edited on the tape may span lines, and here a line break ends a message.
        self._write(CLIENT + data.replace(b"\n", b" ") + b"\n")


class StandIns:
    """Serves the stand-ins that call one session's server."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._running: list[tuple[str, list[str]]] = []
        # For each name, the first command that had it.
        self._first_commands: dict[str, list[str]] = {}

    async def serve(self, request: Request, writer: ResponseWriter) -> None:
        """Serve one until it leaves."""
        first_line = bytearray()
        changed = asyncio.Event()
        server: StdioServer | None = None

        def feed(data: bytes) -> None:
            if server is None:
                first_line.extend(data)
                if b"\n" in data or len(first_line) > limits.MESSAGE_BYTES:
                    changed.set()
                return
            server.feed(data)
            if server.is_overfull:
                changed.set()

        async def next_change() -> None:
            if not writer.client_left:
                await changed.wait()
            changed.clear()

        writer.on_change = changed.set
        writer.switch_to(UPGRADE, (), None, feed)
        await next_change()
        try:
            stand_in = msgspec.convert(json.loads(first_line), Introduction)
        except (ValueError, *UNPARSABLE):
            return
        if not stand_in.command:
            return
        session = self._session
        learn_secrets(session, stand_in)
        try:
            path = self._path_for(request, stand_in)
        except CassetteError as error:
            writer.put(FAILED + session.fail(str(error)).encode() + b"\n")
            return
        server = StdioServer(session, path, writer.put)
        pid = _own_process(writer) if session.is_recording else None
        # Any local user can call the run and guess our values, and those beneath may be secret.
        environment = own_environment(session, stand_in, restores=pid is not None)
        self._running.append((path, stand_in.command))
        if pid:
            session.hosts.stand_ins.append(pid)
        try:
            writer.put(json.dumps(environment).encode() + b"\n")
            await next_change()
        finally:
            self._running.remove((path, stand_in.command))
            if pid:
                session.hosts.stand_ins.remove(pid)
            server.close()

    def _path_for(self, request: Request, stand_in: Introduction) -> str:
        """The server's on the tape. Two of one name, side by side, would mix up their answers."""
        session = self._session
        is_named = request.path != "/"
        path = request.path if is_named else path_on_tape(session, stand_in)
        clash = f"two stdio servers are called {path[1:]}"
        cure = "give one another name, with --name or name="
        if any(path == other and command != stand_in.command for other, command in self._running):
            raise CassetteError(f"{clash}; {cure}")
        # It may be one server that is started again on a new port, so this is no failure.
        first = self._first_commands.setdefault(path, stand_in.command)
        if session.is_recording and not is_named and first != stand_in.command:
            message = f"{clash}, so only their order tells their answers apart; {cure}"
            session.log(LogEntry("warning", message))
        return path


def _own_process(writer: ResponseWriter) -> int | None:
    """The stand-in's, if it descends from the run. One in a container would not know its number."""
    from cassette.proxy.processes import callers

    return next(iter(callers(*writer.ports, [os.getpid()])), None)
