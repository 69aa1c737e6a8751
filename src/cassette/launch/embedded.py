"""The one server inside a test process. It runs on a thread, and its sessions come and go."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine, Hashable, Iterable, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from shutil import rmtree
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from cassette.http.messages import Request
from cassette.launch.environment import Environment
from cassette.launch.httpcore_patch import HttpcorePatch
from cassette.launch.lifecycle import DRAIN_SECONDS
from cassette.launch.loop_patch import LoopPatch
from cassette.launch.routes import Routes
from cassette.launch.socket_patch import SERVER_THREAD, SocketPatch
from cassette.launch.tls_patch import TlsPatch
from cassette.log import Log, LogEntry
from cassette.matching.decisions import Answer, refusal
from cassette.proxy.guard import Guard
from cassette.proxy.listener import Listener, bind, new_loop, upstream_client_for
from cassette.proxy.trust import CA_BUNDLE_VARIABLES, TrustFiles, write_trust_files
from cassette.session import Session
from cassette.session.hosts import Hosts
from cassette.session.options import SessionOptions
from cassette.store.sources import Sources

if TYPE_CHECKING:
    from cassette.proxy.upstream_client import UpstreamClient

_Result = TypeVar("_Result")
_OUTLIVED = "This client was made while one was in, and still leads to cassette."


class NoTape(Session):
    """The session of a time when no tape is in. It refuses each call, and gives `advice`.

    With `dummy_keys`, a client can be made meanwhile without a key.
    """

    def __init__(
        self, options: SessionOptions, log: Log, advice: str, *, dummy_keys: bool = False
    ) -> None:
        super().__init__(options, log)
        self.player = self.player_of(Sources())
        self.dummy_keys = dummy_keys
        self._advice = advice

    def renew(self) -> None:
        """Forget what came from the environment, so that this can be put in once more."""
        self.hosts = Hosts(self.options)
        vars(self).pop("redactor", None)

    def decide(self, request: Request) -> Answer:
        masked = self.redactor.request(self.hosts.resolve(request))
        call = f"{masked.method} {masked.host}{masked.path}"
        message = f"cassette: no tape is in for {call}. {self._advice}"
        self.log(LogEntry("miss", message))
        return Answer(refusal(400, "cassette_miss", message), "miss")


class _Guest(Struct, eq=False):
    """A session that is in, with all that serving it takes."""

    session: Session
    client: "UpstreamClient | None"
    routes: Routes
    variables: dict[str, str]
    trust: TrustFiles | None


class _Overlay:
    """Our variables in `os.environ`. What the tests set meanwhile is theirs, and stays."""

    def __init__(self) -> None:
        self._ours: dict[str, str] = {}
        self._hidden: dict[str, str | None] = {}

    def beneath(self) -> dict[str, str]:
        """The variables as they would be without ours."""
        environ = dict(os.environ)
        self._take_off(self._ours, environ)
        return environ

    def lay_over(self, variables: dict[str, str]) -> None:
        """Have these in the place of the ones before."""
        self._take_off(self._ours.keys() - variables.keys(), os.environ)
        for name, value in variables.items():
            present = os.environ.get(name)
            if name not in self._ours or present != self._ours[name]:
                self._hidden[name] = present
            if present != value:
                os.environ[name] = value
        self._ours = variables

    def _take_off(self, names: Iterable[str], environ: MutableMapping[str, str]) -> None:
        for name in names:
            if environ.get(name) != self._ours[name]:
                continue
            hidden = self._hidden[name]
            if hidden is None:
                del environ[name]
            else:
                environ[name] = hidden


class EmbeddedServer:
    """Serves the last of the sessions that are in. While any is, this process is led to it."""

    def __init__(self) -> None:
        self._idle = NoTape(SessionOptions(), lambda _: None, _OUTLIVED)
        self._guests: list[_Guest] = []
        self._lock = threading.RLock()
        self._variables = _Overlay()
        self._trust_files: dict[Hashable, TrustFiles] = {}
        # The routes that all open connections have been led by. None if some may not have been.
        self._routes: Routes | None = None

        bound = bind("127.0.0.1", 0)
        self._listener = Listener(bound, self._idle, None, Guard())
        self.url = self._listener.url
        self._loops = LoopPatch()
        self._sockets = SocketPatch(bound.getsockname(), may_keep=self._loops.may_keep)
        self._httpcore = HttpcorePatch(self._sockets)
        self._tls = TlsPatch(self._listener.authority.certificate)
        self._loop = new_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(thread_name_prefix=SERVER_THREAD))
        threading.Thread(target=self._loop.run_forever, name=SERVER_THREAD, daemon=True).start()
        self._run(self._listener.start())

    def insert(self, session: Session, *, beneath: bool = False) -> None:
        """Serve a session: at once, or if it goes `beneath`, whenever no other is in."""
        with self._lock:
            if session.is_recording:
                # The way out is the one that the user's own variables describe.
                self._variables.lay_over({})
            try:
                guest = self._guest_for(session)
                self._guests.insert(0 if beneath else len(self._guests), guest)
            finally:
                self._switch()

    def eject(self, session: Session, *, more_to_come: bool = False) -> None:
        """Stop serving a session. Returns once its calls are saved.

        If there is `more_to_come` at once, sync clients keep their connections and their TLS.
        """
        with self._lock:
            [guest] = [each for each in self._guests if each.session is session]
            if guest is self._guests[-1] and self._listener.busy:
                self._run(self._listener.drain(DRAIN_SECONDS if session.is_recording else 0))
            if guest.client:
                self._run(guest.client.close())
            if self._loops.has_resting_loops:
                self._loops.end_resting(self._run(self._served_ports()))
            self._guests.remove(guest)
            self._switch()
            # A kept connection would bring the calls of a test with no tape here.
            if not (self._guests or more_to_come):
                self._routes = None
                self._run(self._hang_up())

    def _guest_for(self, session: Session) -> _Guest:
        session.hosts.add_taped(session.player.tapes.matcher.records)
        environ = self._variables.beneath()
        environment = Environment(session, self.url, environ)
        variables = {}
        trust = None
        if not isinstance(session, NoTape):
            trust = self._trust_files_for(environ)
            variables = environment.variables(trust)
        elif session.dummy_keys:
            # A client that is made now may go on to serve tests that have no tape.
            variables = environment.dummy_keys()
        return _Guest(session, upstream_client_for(session), environment.routes, variables, trust)

    def _switch(self) -> None:
        if not self._guests:
            self._variables.lay_over({})
            self._listener.switch(self._idle, None)
            self._sockets.uninstall()
            self._httpcore.uninstall()
            self._loops.uninstall()
            self._tls.uninstall()
            return
        guest = self._guests[-1]
        self._listener.switch(guest.session, guest.client)
        self._variables.lay_over(guest.variables)
        self._sockets.install(guest.routes)
        self._httpcore.install(guest.session.hosts.is_skipped)
        self._loops.install()
        self._tls.install(guest.trust)
        self._reroute(guest.routes)

    def _reroute(self, routes: Routes) -> None:
        """End the open connections that would go elsewhere under these routes."""
        if routes == self._routes:
            return
        before = self._routes
        self._routes = routes
        self._sockets.break_kept_connections()
        if before is not None and not routes.catches_all_of(before):
            self._run(self._hang_up())

    def _trust_files_for(self, environ: dict[str, str]) -> TrustFiles:
        key = tuple(map(environ.get, CA_BUNDLE_VARIABLES))
        if key not in self._trust_files:
            folder = mkdtemp(prefix="cassette-")
            atexit.register(_remove_own_folder, folder, os.getpid())
            self._trust_files[key] = write_trust_files(folder, self._listener.authority, environ)
        return self._trust_files[key]

    async def _served_ports(self) -> set[int]:
        """The clients' ports, but for connections that are passed through, as to a database."""
        peers = [each.get_extra_info("peername") for each in self._listener.transports]
        return {peer[1] for peer in peers if peer}

    async def _hang_up(self) -> None:
        for transport in self._listener.transports:
            transport.abort()
        await asyncio.sleep(0)

    def _run(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


def _remove_own_folder(folder: str, owner: int) -> None:
    """A forked process runs its parent's exit handlers too."""
    if os.getpid() == owner:
        rmtree(folder, ignore_errors=True)


@cache
def _server_of(process: int) -> EmbeddedServer:
    return EmbeddedServer()


def embedded() -> EmbeddedServer:
    """This process's server. A forked one has no thread of its parent's, and gets its own."""
    return _server_of(os.getpid())
