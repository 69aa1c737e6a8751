"""Has a sealed Python's sockets bear signals as they do without the seal.

A signal can fail a stopped call with EINTR before it has begun. Python takes such a `connect` to
be under way, and the C library gives up its look-up.
Other Pythons load this, by `startup/sitecustomize.py`, so it needs only the standard library.
"""

import _socket
import errno
import functools
import socket

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Function = Callable[..., Any]

# Unlike `getpeername`, this option still names the peer once that has reset the connection.
_SO_PEERNAME = 28
# Not `signal`, which is slow over its enums, and which a file of the program's may hide.
_signal = __import__("_signal")
_SIGNALS = range(1, _signal.NSIG)


def install() -> None:
    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, _sure_to_begin(getattr(socket.socket, name)))
    # `socket.getaddrinfo` calls this one, so those who have imported it are served too.
    _socket.getaddrinfo = _undisturbed(_socket.getaddrinfo)
    for name in ("gethostbyname", "gethostbyname_ex", "gethostbyaddr", "getnameinfo"):
        look_up = _undisturbed(getattr(socket, name))
        setattr(socket, name, look_up)
        setattr(_socket, name, look_up)  # where pickle expects it


def _undisturbed(real: "Function") -> "Function":
    """For a call during which no Python handler could run anyway: their signals wait for it."""

    @functools.wraps(real)
    def call(*args: object, **options: object) -> object:
        handled = [number for number in _SIGNALS if callable(_signal.getsignal(number))]
        before = _signal.pthread_sigmask(_signal.SIG_BLOCK, ())
        try:
            _signal.pthread_sigmask(_signal.SIG_BLOCK, handled)
            return real(*args, **options)
        finally:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, before)

    return call


def _sure_to_begin(real: "Function") -> "Function":
    """A `connect` that may wait has to let signals in, so it is made again if it did not begin."""
    at_once = _undisturbed(real)

    @functools.wraps(real)
    def connect(client: socket.socket, address: "Any") -> object:
        if client.gettimeout() == 0 or client.type != socket.SOCK_STREAM:
            return at_once(client, address)
        while True:
            try:
                error = real(client, address)
            except socket.gaierror:
                # Any attempt's look-up may be interrupted. This one fails only for a bad name.
                found = _socket.getaddrinfo(address[0], address[1], client.family, client.type)
                address = found[0][4]
                continue
            if error or _has_begun(client):
                return error

    return connect


def _has_begun(client: socket.socket) -> bool:
    try:
        client.getsockopt(socket.SOL_SOCKET, _SO_PEERNAME, 1)
    except OSError as error:
        return error.errno != errno.ENOTCONN
    return True
