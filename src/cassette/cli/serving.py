"""What `record` and `replay` share: the server's options, and running it."""

import socket
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from typing import Annotated

from msgspec import Struct
from typer import Option

from cassette.errors import CassetteError
from cassette.folder.listener import FolderListener
from cassette.folder.session import FolderSession
from cassette.http.hosts import is_loopback
from cassette.launch import lifecycle
from cassette.log import LogEntry
from cassette.proxy.guard import Guard
from cassette.proxy.listener import Listener, bind, upstream_client_for
from cassette.render.output import say, warn
from cassette.session import Session

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 4010

_option = partial(Option, rich_help_panel="Server options")

Host = Annotated[str, _option("--host", "-h", metavar="ADDRESS", help="The address to listen on.")]
Port = Annotated[
    int, _option("--port", "-p", min=0, max=65535, metavar="N", help="0 picks a free port.")
]
Quiet = Annotated[bool, _option("--quiet", "-q", help="Print nothing but errors.")]
Pass = Annotated[
    list[str] | None,
    _option("--pass", metavar="HOST", help="Do not catch calls to this host or its subdomains."),
]
Skip = Annotated[
    list[str] | None,
    _option(
        "--skip",
        metavar="HOST",
        help="Keep this host's calls off the tape, and refuse them in replay.",
    ),
]
Seal = Annotated[
    bool | None,
    _option("--seal/--no-seal", help="Catch every connection of the wrapped command."),
]
Stdio = Annotated[
    bool,
    _option("--stdio", help="Stand in for an MCP stdio server, whose command follows --."),
]
CaDir = Annotated[
    str | None,
    _option(
        "--ca-dir", metavar="DIR", help="Keep the HTTPS proxy's CA here, for clients to trust."
    ),
]
Token = Annotated[
    str,
    _option(
        "--token",
        envvar="CASSETTE_TOKEN",
        metavar="TEXT",
        help="What callers must send to record, or to use the forward proxy.",
    ),
]
AllowHost = Annotated[
    list[str] | None,
    _option("--allow-host", metavar="NAME", help="Another name by which clients reach the server."),
]
AllowOrigin = Annotated[
    list[str] | None,
    _option("--allow-origin", metavar="URL", help="Let this origin's web pages call the server."),
]


class ServerOptions(Struct, frozen=True):
    """The options of the server around a session. `command` is the one that it wraps."""

    command: list[str] | None
    host: str
    port: int
    quiet: bool
    seal: bool | None
    ca_dir: str | None
    token: str
    allow_hosts: list[str] | None
    allow_origins: list[str] | None
    stdio: bool = False

    @property
    def exposed(self) -> bool:
        return not self.command and not is_loopback(self.host)

    def log(self, entry: LogEntry) -> None:
        if entry.repeated and self.command:  # the summary will count it
            return
        if entry.level == "error" or not self.quiet:
            say(str(entry))

    def note(self, message: str) -> None:
        self.log(LogEntry("note", message))

    def bind(self, *, recording: bool = False) -> socket.socket | nullcontext[None]:
        """The listening socket. A stdio server's stand-in has none."""
        if self.stdio and recording and not self.command:
            raise CassetteError("--stdio needs the server's command, after --")
        if self.stdio:
            return nullcontext()
        if recording and self.exposed and not self.token:
            raise CassetteError(
                f"anyone who can reach {self.host} could use this recorder as a proxy; "
                "give it a --token, or set CASSETTE_TOKEN"
            )
        if self.command:
            return bind(DEFAULT_HOST, 0)
        if self.seal:
            raise CassetteError("--seal needs a command to seal, after --")
        return bind(self.host, self.port)

    def serve(
        self,
        bound: socket.socket | None,
        session: Session,
        *,
        api_keys: Iterable[str] = (),
        background: Iterable[lifecycle.Background] = (),
    ) -> lifecycle.RunEnd:
        """Serve a session to its end."""
        if bound is None:
            from cassette.launch.stdio_run import run_stdio

            return run_stdio(session, self.command or [])
        guard = Guard(
            hosts=[self.host, *(self.allow_hosts or ())],
            origins=self.allow_origins or (),
            token="" if self.command else self.token,
            api_keys=api_keys,
            exposed=self.exposed,
            recording=session.is_recording,
        )
        client = upstream_client_for(session)
        if isinstance(session, FolderSession):
            listener: Listener = FolderListener(bound, session, client, guard, self.ca_dir)
        else:
            listener = Listener(bound, session, client, guard, self.ca_dir)
        if self.ca_dir:
            self.note(f"HTTPS clients have to trust {listener.authority.file}")
        end = lifecycle.run(listener, self.command or [], background, seal=self.seal)
        for sentence in listener.passed_through:
            self.note(sentence)
        if end.not_sealed:
            self.note(
                f"the run was not sealed ({end.not_sealed}), so a client that ignores the "
                "proxy variables could reach the network"
            )
        if self.command and not listener.saw_traffic:
            warn(f"no traffic was seen. {_where_calls_went(self.command[0], end)}")
        return end


def _where_calls_went(program: str, end: lifecycle.RunEnd) -> str:
    if end.not_sealed:
        return (
            f"If {program} made calls, it bypassed the proxy: "
            "have it use the base URL in $CASSETTE_URL, or the proxy in $HTTPS_PROXY"
        )
    return f"If {program} calls a model on this machine, name that with --upstream NAME=URL"
