"""Runs a server from a command line: until a signal, or until the wrapped command ends."""

import asyncio
import gc
import os
import signal
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from cassette.core.upstreams import Upstreams
from cassette.server.listener import Listener, new_loop

# How long a recorder waits at the end for upstreams to finish what they have begun.
_DRAIN_SECONDS = 30
_STOP_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]

Background = Callable[[], Coroutine[Any, Any, None]]


def run(
    listener: Listener,
    upstreams: Upstreams,
    command: list[str],
    report: Callable[[str], None],
    background: Iterable[Background] = (),
) -> int:
    """Returns the command's exit status, or 0 without one. `background` runs meanwhile."""
    # The loaded tapes live as long as the server, so the collector need not walk them again.
    gc.freeze()
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(_serve(listener, upstreams, command, report, background))


async def _serve(
    listener: Listener,
    upstreams: Upstreams,
    command: list[str],
    report: Callable[[str], None],
    background: Iterable[Background],
) -> int:
    await listener.start()
    beside = [asyncio.create_task(work()) for work in background]
    try:
        if command:
            return await _with_command(listener, upstreams, command)
        stopped = asyncio.Event()
        _on_stop_signals(lambda _: stopped.set())
        print(listener.url, flush=True)
        await stopped.wait()
        return 0
    finally:
        for task in beside:
            task.cancel()
        await _wind_down(listener, report)


async def _with_command(listener: Listener, upstreams: Upstreams, command: list[str]) -> int:
    from cassette.server.wrapped import Child, client_variables

    replaying = listener.pipeline.recorder is None
    with client_variables(listener, upstreams, os.environ, replaying=replaying) as variables:
        # Handlers run on this loop, so none runs before the child exists.
        _on_stop_signals(lambda number: child.pass_signal(number))
        child = Child(command, variables)
        return await child.status()


async def _wind_down(listener: Listener, report: Callable[[str], None]) -> None:
    listener.stop_accepting()
    if listener.pipeline.recorder and listener.busy:
        draining = asyncio.create_task(listener.drain(_DRAIN_SECONDS))
        _on_stop_signals(lambda _: draining.cancel())
        if not (await asyncio.wait([draining], timeout=1))[0]:
            report("waiting for the calls under way; stop again to cut them off")
            await asyncio.wait([draining])
    # From here on a signal could only spoil the tape's last rewrite.
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    await listener.close()


def _on_stop_signals(handle: Callable[[int], object]) -> None:
    loop = asyncio.get_running_loop()
    for number in _STOP_SIGNALS:
        # Under nohup, a hang-up is to be ignored.
        if number.name != "SIGHUP" or signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda number, _: loop.call_soon_threadsafe(handle, number))
