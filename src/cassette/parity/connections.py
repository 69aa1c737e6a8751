"""Opens the backends of a run, and calls them: plain or async, within a time limit.

Ctrl-C is held back while a case is being written, so that clean-up never races a write.
"""

import asyncio
import inspect
import signal
import sys
from collections.abc import Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    contextmanager,
    nullcontext,
    redirect_stdout,
    suppress,
)
from tempfile import TemporaryDirectory
from traceback import format_exception
from typing import Any

from cassette.errors import CassetteError
from cassette.parity.backend import REQUIRED_METHODS, Backend, features_lacking
from cassette.parity.specs import Spec, default_specs, factory_of
from cassette.redact.passwords import Passwords
from cassette.store.credentials import run_redactor

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]

_LONGEST_MESSAGE = 300


class Interrupts:
    """Turns the signals that end a process into `KeyboardInterrupt`, at a safe moment."""

    def __init__(self) -> None:
        self._deferring = False
        self._pending = False

    @contextmanager
    def handled(self) -> Iterator[None]:
        """Each signal that would end the process unwinds it instead, as Ctrl-C does."""
        previous = {}
        for number in _SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                previous[number] = signal.signal(number, self._receive)
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """The first signal waits for `check` or the end of the block. A second one does not."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        self.check()

    def check(self) -> None:
        if self._pending:
            raise KeyboardInterrupt

    def _receive(self, *_: object) -> None:
        if self._pending or not self._deferring:
            raise KeyboardInterrupt
        self._pending = True


class Caller:
    """Calls backends' methods on one event loop, and describes their errors."""

    def __init__(self, runner: asyncio.Runner, passwords: Passwords, timeout: float | None) -> None:
        self.interrupts = Interrupts()
        self._runner = runner
        self._passwords = passwords
        self._redactor = run_redactor()
        self._timeout = timeout

    def call(self, function: Any, *arguments: object) -> Any:
        result = function(*arguments)
        if inspect.isawaitable(result):
            return self._runner.run(self._in_time(result))
        return result

    async def _in_time(self, work: Any) -> Any:
        try:
            async with asyncio.timeout(self._timeout) as limit:
                return await work
        except TimeoutError:
            if limit.expired():
                raise TimeoutError(f"no answer in {self._timeout:g} s") from None
            raise

    def describe(self, error: BaseException) -> str:
        """One line without passwords. A wrapper's cause is added, as it often says more."""
        text = self._first_line(error)
        cause = error.__cause__
        if cause and str(cause).partition("\n")[0] not in str(error):
            text += f" ({self._first_line(cause)})"
        return text

    def traceback(self, error: BaseException) -> str:
        """The whole traceback, without passwords."""
        text = self._passwords.masked("".join(format_exception(error)))
        return text.encode(errors="backslashreplace").decode()

    def excerpt(self, text: str, length: int) -> str:
        """The start of a text. It is masked first, since half a secret would not be found."""
        return self._redactor.text(text)[:length]

    def _first_line(self, error: BaseException) -> str:
        line = self._passwords.masked(str(error)).strip().partition("\n")[0]
        line = self.excerpt(line.encode(errors="backslashreplace").decode(), _LONGEST_MESSAGE)
        if isinstance(error, CassetteError):
            return line
        return f"{type(error).__name__}: {line}" if line else type(error).__name__


class BackendConnection:
    """An open backend, and the means to open further service objects on its store."""

    def __init__(self, spec: Spec, caller: Caller) -> None:
        self.spec = spec
        self.caller = caller
        with or_cannot_run(spec, caller, "cannot load it: "):
            self._factory = factory_of(spec)
        self.backend = self._open()
        self.lacks = features_lacking(self.backend)
        self.is_set_up = False
        settings = getattr(self.backend, "settings", None)
        # A user's backend may have an attribute of this name for a purpose of its own.
        self.settings: list[str] = settings if spec.is_framework and settings else []

    def _open(self) -> Backend:
        """A new service object."""
        with or_cannot_run(self.spec, self.caller, "cannot reach it: "):
            backend: Backend = self.caller.call(self._factory)
            try:
                missing = [name for name in REQUIRED_METHODS if not hasattr(backend, name)]
                if missing:
                    raise CassetteError(f"the backend has no method {', '.join(missing)}")
                connect = getattr(backend, "connect", None)
                if connect:
                    self.caller.call(connect)
            except BaseException:
                self.close(backend)
                raise
        return backend

    def close(self, backend: Backend) -> None:
        close = getattr(backend, "close", None)
        if close:
            # The data is gone by now, and the verdict stands.
            with suppress(Exception):
                self.caller.call(close)

    @contextmanager
    def fresh(self) -> Iterator[Backend]:
        backend = self._open()
        try:
            yield backend
        finally:
            self.close(backend)

    def reopened(self) -> AbstractContextManager[Backend]:
        """A second service object; or the first, if the data lives and dies with it."""
        if getattr(self.backend, "persistent", True):
            return self.fresh()
        return nullcontext(self.backend)


@contextmanager
def or_cannot_run(spec: Spec, caller: Caller, lead: str) -> Iterator[None]:
    """Turn any failure into an error that names the backend."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise spec.error(f"it needs the module `{error.name}`; install that driver") from None
    except CassetteError as error:
        raise spec.error(caller.describe(error)) from None
    except Exception as error:
        raise spec.error(lead + caller.describe(error)) from None


@contextmanager
def calling(specs: list[Spec], timeout: float | None) -> Iterator[Caller]:
    """A caller for these backends."""
    passwords = Passwords(spec.expanded for spec in specs)
    with ExitStack() as stack:
        caller = Caller(stack.enter_context(asyncio.Runner()), passwords, timeout)
        stack.enter_context(caller.interrupts.handled())
        # What a backend prints is no result.
        stack.enter_context(redirect_stdout(sys.stderr))
        yield caller


@contextmanager
def connected(specs: list[Spec], timeout: float) -> Iterator[list[BackendConnection]]:
    """Open the backends, or the default ones. All are reached before anything is written."""
    with ExitStack() as stack:
        caller = stack.enter_context(calling(specs, timeout))
        if not specs:
            folder = stack.enter_context(TemporaryDirectory(prefix="cassette-parity-"))
            specs = default_specs(folder)
        connections = []
        for spec in specs:
            connection = BackendConnection(spec, caller)
            stack.callback(connection.close, connection.backend)
            connections.append(connection)
        yield connections
