"""Runs the user's command against the server, as if nothing stood between them."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

from cassette.core.errors import CassetteError
from cassette.core.upstreams import Upstreams
from cassette.server.environment import base_urls, dummy_keys, proxy_settings, trusted_roots
from cassette.server.listener import Listener

_KILLED_BY_SIGNAL = 128


@contextmanager
def client_variables(
    listener: Listener, upstreams: Upstreams, environ: Mapping[str, str], *, replaying: bool
) -> Iterator[dict[str, str]]:
    """What to add to a client's environment. The CA's certificate is on disk only meanwhile."""
    variables = base_urls(listener.url, upstreams, environ)
    with TemporaryDirectory(prefix="cassette-") as folder:
        bundle = os.path.join(folder, "ca.pem")
        with open(bundle, "wb") as stream:
            stream.write(listener.authority.certificate + trusted_roots(environ))
        variables |= proxy_settings(listener.url, bundle, listener.passed)
        yield variables | (dummy_keys(environ) if replaying else {})


class Child:
    def __init__(self, command: list[str], variables: Mapping[str, str]) -> None:
        try:
            self._process = subprocess.Popen(command, env={**os.environ, **variables})
        except OSError as error:
            raise CassetteError(f"cannot run {command[0]}: {str(error.strerror).lower()}") from None

    async def status(self) -> int:
        """As a shell would report it."""
        status = await asyncio.to_thread(self._process.wait)
        return status if status >= 0 else _KILLED_BY_SIGNAL - status

    def pass_signal(self, number: int) -> None:
        # A terminal sends Ctrl-C to the whole foreground group, and a second would cut clean-up.
        if not (number == signal.SIGINT and _in_foreground()):
            self._process.send_signal(number)


def _in_foreground() -> bool:
    if not hasattr(os, "tcgetpgrp"):
        return True
    with suppress(OSError), open("/dev/tty") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
