"""A run of its own for one stdio server, which opens no port."""

import asyncio
import signal
import socket
from contextlib import suppress
from threading import Thread

from cassette.errors import CassetteError
from cassette.http.messages import STDIO
from cassette.http.stdio import Introduction
from cassette.launch.lifecycle import RunEnd
from cassette.launch.stdio import StandIn, introduction
from cassette.proxy.mcp_stdio import StdioServer
from cassette.session import Session
from cassette.session.stdio_servers import learn_secrets, path_on_tape

_READ_BYTES = 256 * 1024


def run_stdio(session: Session, command: list[str]) -> RunEnd:
    """Stand in for the server of `command` until the client leaves."""
    server = introduction(command)
    learn_secrets(session, server)
    path = _chosen_path(session, server)
    ours, theirs = socket.socketpair()
    stand_in = StandIn(theirs, theirs.makefile("rb"), command, server.environment)
    # Clients end their servers with a signal, so that is no failure.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stand_in.hang_up())
    serving = Thread(target=asyncio.run, args=(_serve(session, path, ours),))
    serving.start()
    try:
        status = stand_in.run()
    finally:
        serving.join()
    return RunEnd(status)


async def _serve(session: Session, path: str, line: socket.socket) -> None:
    reader, writer = await asyncio.open_connection(sock=line)
    server = StdioServer(session, path, writer.write)
    try:
        with suppress(ConnectionError):
            while data := await reader.read(_READ_BYTES):
                server.feed(data)
    finally:
        writer.close()


def _chosen_path(session: Session, server: Introduction) -> str:
    """That of the command, which may also be a name on the tape, or else the tape's only one."""
    requests = [record.request for record in session.player.tapes.matcher.records]
    paths = sorted({request.path for request in requests if request.method == STDIO})
    if server.command:
        named = "/" + " ".join(server.command)
        return named if named in paths else path_on_tape(session, server)
    if len(paths) > 1:
        names = ", ".join(path[1:] for path in paths)
        raise CassetteError(f"the tape has several stdio servers; name one after --: {names}")
    if not paths:
        raise CassetteError("the tape has no stdio server; record one with --stdio -- COMMAND")
    return paths[0]
