"""Which hosts a test may still reach, under `block_network` or pytest-socket's ban."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from typing import Any, NamedTuple

import pytest

from cassette.http.hosts import is_address
from cassette.launch.embedded import embedded
from cassette.launch.socket_patch import Patch
from cassette.pytest_plugin.socket_ban import SOCKET_BAN
from cassette.session.vcr import VcrSession


class Blockade(NamedTuple):
    """No connection is allowed, but to hosts that start as one of the `patterns` says."""

    patterns: list[str]
    allows_private: bool

    def allows(self, host: str) -> bool:
        if self.allows_private and is_address(host) and ip_address(host).is_private:
            return True
        return any(re.match(pattern, host) for pattern in self.patterns)

    @contextmanager
    def enforced(self) -> Iterator[None]:
        patches = [Patch(socket.socket, name, self._connect) for name in ("connect", "connect_ex")]
        for patch in patches:
            patch.apply()
        try:
            yield
        finally:
            for patch in patches:
                patch.remove()

    def _connect(self, real: Any, client: socket.socket, address: Any) -> Any:
        host = os.fsdecode(address[0] if isinstance(address, tuple) else address)
        if not self.allows(host):
            raise RuntimeError(f"Network is disabled for host {host!r}")
        return real(client, address)


def vcr_options(request: pytest.FixtureRequest) -> dict[str, Any]:
    """A test's options: from `vcr_config`, and then from each `vcr` marker, the nearest last."""
    options = dict(request.getfixturevalue("vcr_config"))
    for marker in reversed(request.getfixturevalue("vcr_markers")):
        options.update(marker.kwargs)
    return options


def blockade_of(request: pytest.FixtureRequest) -> Blockade | None:
    """None if the test's network is open, as it is while its cassette may record."""
    option = request.config.getoption
    marker = request.node.get_closest_marker("block_network")
    if not (marker or option("--block-network")):
        return None
    if request.getfixturevalue("vcr_markers"):
        mode = option("--record-mode") or vcr_options(request).get("record_mode", "none")
        if mode != "none":
            return None
    patterns = request.getfixturevalue("allowed_hosts") or []
    given = marker.kwargs if marker else {}
    private = (
        given.get("allow_private_ips")
        or option("--allow-private-ips", False)
        or request.getfixturevalue("vcr_config").get("allow_private_ips")
    )
    return Blockade(patterns, bool(private))


def heed_socket_ban(session: VcrSession) -> None:
    """As under vcrpy, a session that is in then serves what it has, and nothing goes out."""
    if not SOCKET_BAN.is_up:
        return
    if session.is_recording:
        embedded().eject(session)
        session.go_offline()
        embedded().insert(session)
    # One that renews accepted calls still is, and meets the ban as it stands.
    if not session.is_recording:
        SOCKET_BAN.ease()
