"""The server for a folder: takes `start` and `stop`, and hands each call to its test."""

import asyncio
import socket
from functools import partial
from typing import TYPE_CHECKING, Annotated, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Meta, Struct

from cassette.dialects.writing import json_response
from cassette.errors import CassetteError
from cassette.folder.session import FolderSession, RunningTest
from cassette.http.messages import HeaderPairs, Request, Response
from cassette.launch.lifecycle import DRAIN_SECONDS
from cassette.matching.decisions import Answer
from cassette.matching.playhead import test_id_of
from cassette.proxy.connection import Connection
from cassette.proxy.control import TESTS_PREFIX
from cassette.proxy.guard import Guard
from cassette.proxy.listener import Listener
from cassette.proxy.writer import Responder, ResponseWriter
from cassette.values.json import UNPARSABLE

if TYPE_CHECKING:
    from cassette.proxy.upstream_client import UpstreamClient

_Pid = Annotated[int, Meta(ge=1, lt=2**31)]


class _Start(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=2000)]
    pid: _Pid | None = None


class _Stop(Struct, forbid_unknown_fields=True):
    passed: bool = True
    pid: _Pid | None = None


class _Worker(NamedTuple):
    """Whose calls a tape takes. With no `pid` it is any process, and with no `test_id` any id."""

    pid: int | None
    test_id: str


class _TestServer:
    """Answers one test's calls, and knows which of them are still under way."""

    def __init__(self, test: RunningTest, listener: Listener) -> None:
        self.test = test
        self._listener = listener
        self._calls: dict[asyncio.Task[object], ResponseWriter] = {}

    def handle(
        self, request: Request, connection: Connection
    ) -> tuple[Answer | Responder, HeaderPairs]:
        answer, added = self._listener.handle(request, connection)
        if isinstance(answer, Answer):
            return answer, added
        return partial(self._respond, answer), added

    async def drain(self) -> None:
        """Let a recording's calls finish, as at the end of a run."""
        if not self._calls:
            return
        for writer in self._calls.values():
            writer.note_run_is_over()
        seconds = DRAIN_SECONDS if self.test.session.is_recording else 0
        _, late = await asyncio.wait(self._calls, timeout=seconds)
        for task in late:
            task.cancel()
        await asyncio.gather(*late, return_exceptions=True)

    async def _respond(self, responder: Responder, writer: ResponseWriter) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._calls[task] = writer
        try:
            await responder(writer)
        finally:
            del self._calls[task]


class FolderListener(Listener):
    """Serves the tapes of several workers at once, on one port."""

    def __init__(
        self,
        bound: socket.socket,
        session: FolderSession,
        client: "UpstreamClient | None",
        guard: Guard,
        ca_dir: str | None = None,
    ) -> None:
        super().__init__(bound, session, client, guard, ca_dir)
        self._folder = session
        self._servers: dict[_Worker, _TestServer] = {}
        self._callers: WeakKeyDictionary[Connection, list[int]] = WeakKeyDictionary()

    def handle(
        self, request: Request, connection: Connection
    ) -> tuple[Answer | Responder, HeaderPairs]:
        if request.path.startswith(TESTS_PREFIX) and not request.origin:
            instead, cors = self._guard.check(request)
            if instead:
                return Answer(instead), cors
            return self._control(request), cors
        if self._servers:
            server = self._server_for(request, connection)
            if server:
                return server.handle(request, connection)
        return super().handle(request, connection)

    async def close(self) -> None:
        await super().close()
        # A test that was never stopped is not known to have passed.
        for server in self._servers.values():
            self._folder.stop(server.test, passed=False)

    def _server_for(self, request: Request, connection: Connection) -> _TestServer | None:
        """That of the nearest process which has a tape in for this request."""
        test_id = test_id_of(request)
        for pid in [*self._callers_of(connection), None]:
            for worker in (_Worker(pid, test_id), _Worker(pid, "")):
                if worker in self._servers:
                    return self._servers[worker]
        return None

    def _callers_of(self, connection: Connection) -> list[int]:
        pids = {worker.pid for worker in self._servers if worker.pid}
        if pids and not self._callers.get(connection):
            from cassette.proxy.processes import callers

            assert connection.transport is not None
            client = connection.transport.get_extra_info("peername")
            server = connection.transport.get_extra_info("sockname")
            if client and server:
                self._callers[connection] = callers(client[1], server[1], pids)
        return self._callers.get(connection, [])

    def _control(self, request: Request) -> Answer | Responder:
        self.saw_traffic = True
        call = (request.method, request.path.removeprefix(TESTS_PREFIX))
        try:
            if call == ("POST", "start"):
                return Answer(self._start(request))
            if call == ("POST", "stop"):
                return self._stop(request)
        except (CassetteError, *UNPARSABLE) as error:
            return Answer(self._error(400, str(error)))
        return Answer(self._error(404, f"no such call; POST {TESTS_PREFIX}start or stop"))

    def _start(self, request: Request) -> Response:
        asked = msgspec.json.decode(request.body or b"{}", type=_Start)
        worker = _Worker(asked.pid, test_id_of(request))
        if worker in self._servers:
            return self._error(
                409,
                f"the tape of `{self._servers[worker].test.name}` is still in. Stop it first, or "
                "give each test that runs at the same time its own `pid` or X-Test-Id",
            )
        if asked.pid:
            from cassette.proxy.processes import is_running

            if not is_running(asked.pid):
                raise CassetteError(f"there is no process {asked.pid} where cassette runs")
        test = self._folder.start(asked.name)
        listener = Listener(self._bound, test.session, self.client, self._guard)
        self._servers[worker] = _TestServer(test, listener)
        started = {"name": test.name, "file": test.file, "recording": test.session.is_recording}
        return json_response(200, started)

    def _stop(self, request: Request) -> Answer | Responder:
        asked = msgspec.json.decode(request.body or b"{}", type=_Stop)
        server = self._servers.pop(_Worker(asked.pid, test_id_of(request)), None)
        if server is None:
            return Answer(self._error(409, "no tape is in for this `pid` and X-Test-Id"))
        return partial(self._take_out, server, asked.passed)

    async def _take_out(self, server: _TestServer, passed: bool, writer: ResponseWriter) -> None:
        await server.drain()
        test = server.test
        try:
            summary = self._folder.stop(test, passed=passed)
        except CassetteError as error:
            writer.send(self._error(500, self._folder.fail(str(error))))
            return
        unused = [
            {
                "file": record.file,
                "line": record.line,
                "call": test.session.describe(record.request),
            }
            for record in summary.unused_records
        ]
        result = {
            "name": test.name,
            "file": test.file,
            "hits": summary.outcomes["hit"] + summary.outcomes["repeat"],
            "recorded": summary.tape.recorded if summary.tape else 0,
            "misses": list(dict.fromkeys(test.misses)),
            "unused": unused,
        }
        writer.send(json_response(200, result))

    def _error(self, status: int, cause: str) -> Response:
        return json_response(status, {"error": self._folder.redactor.text(cause)})
