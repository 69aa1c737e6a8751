"""Holds Ctrl-C back while a case is being written, so that clean-up never races a write."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Interrupts:
    def __init__(self) -> None:
        self._deferring = self._pending = False

    @contextmanager
    def handled(self) -> Iterator[None]:
        """Each signal that would end the process unwinds it instead, as Ctrl-C does."""
        heeded = [s for s in _SIGNALS if signal.getsignal(s) is not signal.SIG_IGN]
        previous = {number: signal.signal(number, self._receive) for number in heeded}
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
