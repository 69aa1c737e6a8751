"""Refuses blocks that run side by side, since one tape would answer the calls of both."""

import asyncio
import threading
from contextvars import ContextVar

from cassette.api.tasks import current_task
from cassette.errors import CassetteError

_open: list["Block"] = []
_lock = threading.Lock()
_around: ContextVar[tuple["Block", ...]] = ContextVar("cassette blocks", default=())


class Block:
    """A `with` block that has a tape in, from now until `close`."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._thread = threading.current_thread()
        self._task = current_task()
        with _lock:
            around = tuple(block for block in _around.get() if block in _open)
            for block in _open:
                if block not in around and block._runs_beside(self):
                    raise CassetteError(
                        f"another task or thread is using {block._file}, and a tape serves the "
                        "whole process; put one block around both, or run them in turn",
                        file,
                    )
            _open.append(self)
        _around.set((*around, self))

    def close(self) -> None:
        with _lock:
            _open.remove(self)

    def _runs_beside(self, later: "Block") -> bool:
        # A fixture may open a block in a task that then ends, and close it in another.
        if isinstance(self._task, asyncio.Task) and self._task.done():
            return False
        if self._task:
            return self._task is not later._task
        # A new thread inherits no context, so the main thread's blocks are taken to be around it.
        return self._thread not in (later._thread, threading.main_thread())
