"""Stands in for a stdio server's command: holds the pipes, and starts the server only on demand.

A run decides on every line, at the other end of a socket. See `proxy/mcp_stdio.py`.
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import BufferedReader
from threading import Lock, Thread
from typing import IO
from urllib.parse import quote, urlsplit

from cassette import limits
from cassette.errors import CassetteError
from cassette.http.stdio import (
    CLIENT,
    CLIENT_ENDED,
    FAILED,
    SERVER,
    SERVER_ENDED,
    UPGRADE,
    Introduction,
)

# How long a server has to end once its input is closed, and again once it is told to.
_END_SECONDS = 2


def stand_in_for(command: list[str], url: str, name: str) -> int:
    """Put a server's calls to the run at `url`, and return the status to exit with."""
    line, incoming = _connect(url, name)
    line.sendall(json.dumps(introduction(command)).encode() + b"\n")
    answer = incoming.readline()
    if not answer.startswith(b"{"):
        cause = answer.removeprefix(FAILED).decode(errors="replace").strip()
        raise CassetteError(f"the run at the --url refused: {cause}")
    return StandIn(line, incoming, command, json.loads(answer)).run()


def introduction(command: list[str]) -> Introduction:
    return Introduction(command, os.getcwd(), dict(os.environ))


def _connect(url: str, name: str) -> tuple[socket.socket, BufferedReader]:
    """A line to the run whose base URL is `url`. Without a `name`, the run names the server."""
    try:
        address = urlsplit(url)
        line = socket.create_connection((address.hostname, address.port or 80))
    except (OSError, ValueError):
        raise CassetteError("no run of cassette answers at the --url") from None
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    head = f"GET /{quote(name, '@')} HTTP/1.1\r\nhost: {address.netloc}\r\n"
    line.sendall(f"{head}connection: upgrade\r\nupgrade: {UPGRADE}\r\n\r\n".encode())
    incoming = line.makefile("rb")
    status = incoming.readline(1024)
    if not status.startswith(b"HTTP/1.1 101"):
        raise CassetteError(f"the run at the --url refused: {status.decode('latin-1').strip()}")
    while incoming.readline().strip():
        pass
    return line, incoming


class StandIn:
    """Carries lines between this process's client, the run, and the server of `command`."""

    def __init__(
        self,
        line: socket.socket,
        incoming: BufferedReader,
        command: list[str],
        environment: dict[str, str],
    ) -> None:
        self._line = line
        self._incoming = incoming
        self._command = command
        self._environment = environment
        self._sending = Lock()
        self._server: subprocess.Popen[bytes] | None = None
        self._has_tried = False

    def run(self) -> int:
        """Serve until either side ends. Returns the server's status, or 0 if none was needed."""
        # Not `sys.stdin`, whose lock a thread that still reads would hold as Python exits.
        client = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        Thread(target=self._carry, args=(client, CLIENT, CLIENT_ENDED), daemon=True).start()
        try:
            with suppress(ConnectionError):
                self._obey()
        finally:
            self._stop_server()
            self.hang_up()
        return max(self._server.returncode, 0) if self._server else 0

    def hang_up(self) -> None:
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)

    def _obey(self) -> None:
        for line in self._incoming:
            letter = line[:1]
            if letter == CLIENT:
                sys.stdout.buffer.write(line[1:])
                sys.stdout.buffer.flush()
            elif letter == SERVER:
                self._to_server(line[1:])
            elif letter == CLIENT_ENDED and self._has_tried:
                # The server's last answers, or why it did not start, are still to be carried.
                Thread(target=self._stop_server, daemon=True).start()
            else:
                return

    def _to_server(self, line: bytes) -> None:
        if not self._has_tried:
            self._has_tried = True
            self._start_server()
        if self._server and self._server.stdin:
            # A server that has ended is reported by the thread that reads it.
            with suppress(OSError, ValueError):
                self._server.stdin.write(line)
                self._server.stdin.flush()

    def _start_server(self) -> None:
        try:
            server = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment
            )
        except OSError as error:
            self._send(FAILED, f"cannot run {self._command[0]}: {error.strerror}".encode())
            return
        self._server = server
        Thread(target=self._carry, args=(server.stdout, SERVER, SERVER_ENDED), daemon=True).start()

    def _stop_server(self) -> None:
        server = self._server
        if server is None or server.stdin is None:
            return
        with suppress(OSError):
            server.stdin.close()
        for harder in (server.terminate, server.kill):
            try:
                server.wait(_END_SECONDS)
            except subprocess.TimeoutExpired:
                harder()
        server.wait()

    def _carry(self, pipe: IO[bytes], letter: bytes, ended: bytes) -> None:
        for line in _lines(pipe):
            if len(line) > limits.MESSAGE_BYTES:
                self._send(FAILED, b"a message is over %d MB" % (limits.MESSAGE_BYTES // limits.MB))
                return
            self._send(letter, line.removesuffix(b"\n"))
        self._send(ended, b"")

    def _send(self, letter: bytes, line: bytes) -> None:
        with self._sending, suppress(OSError):
            self._line.sendall(letter + line + b"\n")


def _lines(pipe: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(pipe.readline, limits.MESSAGE_BYTES + 1), b"")
