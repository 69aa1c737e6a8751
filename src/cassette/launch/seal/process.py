"""A thread that is stopped in a system call, as /proc shows it, and the addresses in its memory."""

import errno
import os
import re
import socket
import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple, Self

from cassette.http.hosts import Endpoint
from cassette.launch.seal.seccomp import Call

_LONGEST_ADDRESS = 128
_MESSAGE_NAME = struct.Struct("=QI")
_MESSAGE_BYTES = 64  # of a `struct mmsghdr`
_MOST_MESSAGES = 1024
_MAPPED = "::ffff:"
_SCRIPT = re.compile(r"[\w.-]+\.(py|[cm]?[jt]s|jar|java|rb|php|sh)")


class Address(NamedTuple):
    """A `struct sockaddr`: where it lies in the thread's memory, and its bytes."""

    at: int
    raw: bytes

    @property
    def family(self) -> int:
        return int.from_bytes(self.raw[:2], "little")

    @property
    def path(self) -> bytes:
        """That of a Unix socket."""
        return self.raw[2:].partition(b"\0")[0] if self.family == socket.AF_UNIX else b""

    @property
    def endpoint(self) -> Endpoint | None:
        port = int.from_bytes(self.raw[2:4])
        if self.family == socket.AF_INET and len(self.raw) >= 8:
            return socket.inet_ntoa(self.raw[4:8]), port
        if self.family == socket.AF_INET6 and len(self.raw) >= 24:
            host = socket.inet_ntop(socket.AF_INET6, self.raw[8:24])
            return host.removeprefix(_MAPPED) if "." in host else host, port
        return None

    def leading_to(self, host: str, port: int) -> bytes:
        """The bytes of an address of this family and size, for an IPv4 host."""
        start = self.raw[:2] + port.to_bytes(2)
        if self.family == socket.AF_INET:
            return start + socket.inet_aton(host) + self.raw[8:]
        mapped = socket.inet_pton(socket.AF_INET6, _MAPPED + host)
        return (start + bytes(4) + mapped).ljust(len(self.raw), b"\0")


class Stopped:
    """The thread that has made `call`. Raises PermissionError if it hides its memory."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._folder = f"/proc/{call.thread}"
        self._socket = f"{self._folder}/fd/{call.arguments[0] & 0xFFFFFFFF}"
        self._memory = os.open(f"{self._folder}/mem", os.O_RDWR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._memory)

    @property
    def socket_id(self) -> int:
        return os.stat(self._socket).st_ino

    @property
    def protocol(self) -> str:
        """The socket's, such as TCP or UDP."""
        name = os.getxattr(self._socket, "system.sockprotoname")
        return name.rstrip(b"\0").decode().removesuffix("v6").removeprefix("MP")

    @property
    def shares_our_network(self) -> bool:
        return os.path.samefile(f"{self._folder}/ns/net", "/proc/self/ns/net")

    def destinations(self) -> Iterator[Address]:
        """The addresses that the call connects or sends to."""
        name = self._call.name
        arguments = self._call.arguments
        if name == "connect":
            yield self._address(arguments[1], arguments[2])
        elif name == "sendto":
            yield self._address(arguments[4], arguments[5])
        else:
            count = 1 if name == "sendmsg" else min(arguments[2], _MOST_MESSAGES)
            for number in range(count):
                header = self.read(arguments[1] + number * _MESSAGE_BYTES, _MESSAGE_NAME.size)
                if len(header) == _MESSAGE_NAME.size:
                    yield self._address(*_MESSAGE_NAME.unpack(header))

    def read(self, at: int, size: int) -> bytes:
        """Nothing for a bad pointer, which the kernel will refuse by itself."""
        try:
            return os.pread(self._memory, size, at) if 0 < at < 2**63 else b""
        except OSError as error:
            if error.errno == errno.EIO:
                return b""
            raise

    def write(self, at: int, data: bytes) -> None:
        os.pwrite(self._memory, data, at)

    def _address(self, at: int, size: int) -> Address:
        return Address(at, self.read(at, min(size & 0xFFFFFFFF, _LONGEST_ADDRESS)))


def descends_from(call: Call, ancestors: Collection[int]) -> bool:
    """False too if a process between them ends meanwhile."""
    process = call.thread
    with suppress(OSError):
        while ancestors and process:
            with open(f"/proc/{process}/stat", "rb") as stream:
                # The program's name comes first, in brackets, and may hold anything.
                process = int(stream.read().rpartition(b")")[2].split()[1])
            if process in ancestors:
                return True
    return False


def command_of(call: Call) -> list[str]:
    """The start of the command line, which even a process that hides its memory shows."""
    with open(f"/proc/{call.thread}/cmdline", encoding="utf-8", errors="replace") as stream:
        return stream.read(4096).split("\0")


def program_of(call: Call) -> str:
    """The program's name, with its script's. Other arguments could hold a secret."""
    program, *arguments = map(os.path.basename, command_of(call))
    scripts = list(filter(_SCRIPT.fullmatch, arguments))
    return " ".join([program, *scripts[:1]])
