"""The running task, whether it is asyncio's or trio's."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context


def current_task() -> object | None:
    if asyncio._get_running_loop():
        return asyncio.current_task()
    if "trio" in sys.modules:
        with suppress(RuntimeError):
            task: object = sys.modules["trio"].lowlevel.current_task()
            return task
    return None


async def in_thread(work: Callable[[], None]) -> None:
    """Do blocking work beside the event loop, and see it through even if the task is cancelled."""
    if asyncio._get_running_loop():
        # A cancellation ends the wait on the loop, and the pool's own exit then takes it up.
        with ThreadPoolExecutor(1) as pool:
            await asyncio.shield(asyncio.wrap_future(pool.submit(copy_context().run, work)))
        return
    trio = sys.modules["trio"]
    with trio.CancelScope(shield=True):
        await trio.to_thread.run_sync(work)
