"""Which process is at the other end of a connection.

The system is asked, so the answer is the same for any client, sealed or not.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress

import psutil


def is_running(pid: int) -> bool:
    return psutil.pid_exists(pid)


def callers(client_port: int, server_port: int, workers: Collection[int]) -> list[int]:
    """The process that has the client's socket, and then its ancestors.

    Empty unless it is one of the `workers` or descends from one.
    """
    for process in _families(workers):
        with suppress(psutil.Error):
            for each in process.net_connections("tcp"):
                if each.raddr and (each.laddr.port, each.raddr.port) == (client_port, server_port):
                    return [process.pid, *(parent.pid for parent in process.parents())]
    return []


def _families(workers: Collection[int]) -> Iterator[psutil.Process]:
    """The workers come first, since finding their children takes a look at every process."""
    for pid in workers:
        with suppress(psutil.Error):
            yield psutil.Process(pid)
    for pid in workers:
        with suppress(psutil.Error):
            yield from psutil.Process(pid).children(recursive=True)
