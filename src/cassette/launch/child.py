"""Runs the user's command against the server, as if nothing stood between them."""

import asyncio
import atexit
import errno
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from cassette.errors import CassetteError
from cassette.launch import orphans

if TYPE_CHECKING:
    from cassette.launch.seal.seccomp import Filter

_KILLED_BY_SIGNAL = 128


class NotSealed(Exception):
    """The command cannot be sealed. The message says why."""


class Child:
    """The wrapped command.

    A thread of its own starts it and waits for it. A seal is put on that thread alone, and the
    command inherits it from there.
    """

    def __init__(self, command: list[str]) -> None:
        self.signalled = False
        self._command = command
        self._interrupted_at_terminal = False
        self._thread = ThreadPoolExecutor(max_workers=1)

    def seal(self) -> "Filter":
        """Seal the command before it starts."""
        if sys.platform != "linux":
            raise NotSealed("the seal needs Linux")
        from cassette.launch.seal import seccomp

        try:
            return self._thread.submit(seccomp.install).result()
        except seccomp.Unavailable as error:
            raise NotSealed(str(error)) from None

    def start(self, variables: Mapping[str, str]) -> None:
        """Start it with `variables` added to its environment."""
        if sys.platform != "win32":
            # While it is ignored, the kernel throws exit statuses away.
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        environment = _given_environment() | dict(variables)
        try:
            self._process = self._thread.submit(_start, self._command, environment).result()
        except OSError as error:
            program = self._command[0]
            cause = str(error.strerror).lower()
            if error.errno == errno.ENOENT and shutil.which(program):
                cause = "its interpreter is missing; check its #! line, and for Windows line ends"
            raise CassetteError(f"cannot run {program}: {cause}") from None

    async def status(self) -> int:
        """Wait for its exit status, as a shell would report it."""
        status = await asyncio.wrap_future(self._thread.submit(orphans.wait_for, self._process))
        self._thread.shutdown()
        if status == -signal.SIGINT and self._interrupted_at_terminal:
            # A shell goes on with its script or loop unless we, too, die of the Ctrl-C.
            atexit.register(_die_of, signal.SIGINT)
        if status < 0:
            return _KILLED_BY_SIGNAL - status
        return status

    def pass_signal(self, number: int) -> None:
        if signal.Signals(number).name not in ("SIGUSR1", "SIGUSR2"):
            self.signalled = True
        # A terminal sends Ctrl-C to the whole foreground group, and a second would cut clean-up.
        if signal.Signals(number).name in ("SIGINT", "SIGQUIT") and _in_foreground():
            self._interrupted_at_terminal = True
            return
        self._process.send_signal(number)


def _start(command: list[str], environment: dict[str, str]) -> subprocess.Popen[bytes]:
    """Start a command as a shell would, which takes a text file with no #! line for its own."""
    program, *arguments = command
    file = shutil.which(program) or program
    if sys.platform == "win32":  # where `npm` is `npm.cmd`
        command = [file, *arguments]
    try:
        # The shell's other descriptors, as of `<(...)`, pass on. Ours close on exec.
        return subprocess.Popen(command, executable=file, env=environment, close_fds=False)
    except OSError as error:
        if error.errno != errno.ENOEXEC or not _is_text(file):
            raise
    return _start(["/bin/sh", file, *arguments], environment)


def _is_text(file: str) -> bool:
    with open(file, "rb") as stream:
        return b"\0" not in stream.readline(256)


def _given_environment() -> dict[str, str]:
    """Ours, without the LC_CTYPE that Python sets for itself where the locale is C."""
    environment = dict(os.environ)
    with suppress(OSError), open("/proc/self/environ", "rb") as stream:
        entries = os.fsdecode(stream.read()).split("\0")
        environment.pop("LC_CTYPE", None)
        for entry in entries:
            name, _, value = entry.partition("=")
            if name == "LC_CTYPE":
                environment[name] = value
    return environment


def _die_of(number: signal.Signals) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _in_foreground() -> bool:
    if not hasattr(os, "tcgetpgrp"):
        return True
    with suppress(OSError), open("/dev/tty") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
