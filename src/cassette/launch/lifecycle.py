"""Runs a server from a command line: until a signal, or until the wrapped command ends."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from cassette.errors import CassetteError
from cassette.log import LogEntry
from cassette.proxy.listener import Listener, new_loop

if TYPE_CHECKING:
    from cassette.launch.child import Child
    from cassette.launch.routes import Routes
    from cassette.launch.seal.supervisor import Supervisor

# How long a recorder waits at the end for upstreams to finish what they have begun.
DRAIN_SECONDS = 30
# How long the command's own helpers may take to follow it. Only a recording has calls to lose.
_STRAGGLER_SECONDS = 0.05
_STRAGGLER_SECONDS_WHEN_RECORDING = 1
# As many as macOS grants.
_OPEN_FILES = 10_240
_STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_OTHER_SIGNALS = [
    s for s in signal.Signals if s.name in ("SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2")
]
_UNNAMED_UPSTREAM = (
    "an --upstream with no name takes only the calls to its own URL and to $CASSETTE_URL; "
    "to lead an SDK there, name it, as in --upstream openai=URL"
)

Background = Callable[[], Coroutine[Any, Any, None]]


class RunEnd(Struct):
    """How a run has ended: the wrapped command's exit status, and whether it was told to stop.

    It is `outlived` if a process that the command started is still running. `not_sealed` says
    why the command was not sealed.
    """

    status: int = 0
    signalled: bool = False
    outlived: bool = False
    not_sealed: str = ""

    @property
    def failure(self) -> str:
        """Why the run may not have made all its calls. Empty if it went well."""
        if self.status:
            return f"the command exited with status {self.status}"
        if self.signalled:
            return "the command was stopped by a signal"
        return ""


def run(
    listener: Listener,
    command: list[str],
    background: Iterable[Background] = (),
    *,
    seal: bool | None = None,
) -> RunEnd:
    """Serve until the command ends, or without one until a signal. `background` runs meanwhile.

    Unless `seal` says otherwise, the command is sealed where that can be done.
    """
    # The loaded tapes live as long as the server, so the collector need not walk them again.
    gc.freeze()
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(_serve(listener, command, background, seal))


def _allow_many_sockets() -> None:
    """A call that is being recorded takes two, and shells allow only 256 or 1,024 at first."""
    if sys.platform == "win32":
        return
    import resource

    now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES
    if most != resource.RLIM_INFINITY:
        wanted = min(most, _OPEN_FILES)
    if 0 < now < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


async def _serve(
    listener: Listener, command: list[str], background: Iterable[Background], seal: bool | None
) -> RunEnd:
    await listener.start()
    beside = [asyncio.create_task(work()) for work in background]
    try:
        if command:
            return await _with_command(listener, command, seal)
        _allow_many_sockets()
        stopped = asyncio.Event()
        _on_signals(_STOP_SIGNALS, lambda _: stopped.set())
        print(listener.url, flush=True)
        await stopped.wait()
        return RunEnd()
    finally:
        for task in beside:
            task.cancel()
        await _wind_down(listener)


async def _with_command(listener: Listener, command: list[str], seal: bool | None) -> RunEnd:
    from shutil import rmtree
    from tempfile import mkdtemp

    from cassette.launch import orphans
    from cassette.launch.child import Child, NotSealed
    from cassette.launch.environment import Environment
    from cassette.proxy.trust import write_trust_files

    session = listener.session
    if session.is_recording and "" in session.hosts.upstreams.given:
        session.log(LogEntry("warning", _UNNAMED_UPSTREAM))
    environment = Environment(session, listener.url, os.environ)
    child = Child(command)
    end = RunEnd()
    supervisor = None
    if seal is False:
        end.not_sealed = "--no-seal was given"
    else:
        try:
            supervisor = _sealed(child, listener, environment.routes)
        except NotSealed as reason:
            if seal:
                raise CassetteError(f"--seal: {reason}") from None
            end.not_sealed = str(reason)
    folder = mkdtemp(prefix="cassette-")
    try:
        trust = write_trust_files(folder, listener.authority, os.environ)
        if supervisor:
            supervisor.warn_if_setuid(command[0])
        _start(child, environment.variables(trust, sealed=supervisor is not None))
        end.status = await child.status()
        end.signalled = child.signalled
        if supervisor:
            wait = _STRAGGLER_SECONDS_WHEN_RECORDING if session.is_recording else _STRAGGLER_SECONDS
            end.outlived = not await supervisor.all_ended(wait)
        else:
            end.outlived = await orphans.any_remain()
        listener.fail_silent_callers()
    finally:
        if supervisor:
            supervisor.close()
        if supervisor and end.outlived:
            supervisor.leave_to_keeper(folder)
        else:
            rmtree(folder, ignore_errors=True)
    return end


def _start(child: "Child", variables: dict[str, str]) -> None:
    """Start the command while our limits and ignored signals are still those that we were given."""
    passed_on = _STOP_SIGNALS + _OTHER_SIGNALS
    heeded = [number for number in passed_on if signal.getsignal(number) is not signal.SIG_IGN]
    # Handlers run on this loop, so none runs before the child exists.
    _on_signals(heeded, child.pass_signal)
    child.start(variables)
    # It may set a handler of its own for a signal that it was started to ignore.
    _on_signals(passed_on, child.pass_signal)
    _allow_many_sockets()


def _sealed(child: "Child", listener: Listener, routes: "Routes") -> "Supervisor":
    installed = child.seal()
    from cassette.launch.seal.supervisor import Supervisor

    return Supervisor(installed, listener, routes)


async def _wind_down(listener: Listener) -> None:
    listener.stop_accepting()
    if listener.session.is_recording and listener.busy:
        draining = asyncio.create_task(listener.drain(DRAIN_SECONDS))
        _on_signals(_STOP_SIGNALS, lambda _: draining.cancel())
        await asyncio.wait([draining], timeout=1)
        if not draining.done():
            message = "waiting for the calls under way; stop again to cut them off"
            listener.session.log(LogEntry("note", message))
            await asyncio.wait([draining])
    # From here on a signal could only spoil the tape's last rewrite.
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    await listener.close()


def _on_signals(numbers: list[signal.Signals], handle: Callable[[int], object]) -> None:
    loop = asyncio.get_running_loop()
    for number in numbers:
        # Under nohup, a hang-up is to be ignored.
        if number.name != "SIGHUP" or signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda number, _: loop.call_soon_threadsafe(handle, number))
