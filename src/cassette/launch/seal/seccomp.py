"""Linux's seccomp user notification: a filter that stops system calls, and the answers to them.

A filter cannot be removed, and its calls fail once no one answers. So if processes outlive a run,
this file is run as a script that lets all their calls go on. It needs only the standard library.
"""

import ctypes
import errno
import fcntl
import os
import re
import select
import shutil
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple


class _Machine(NamedTuple):
    audit_arch: int
    seccomp: int
    calls: dict[str, int]


_MACHINES = {
    "x86_64": _Machine(
        0xC000003E,
        317,
        {"connect": 42, "sendto": 44, "recvfrom": 45, "sendmsg": 46, "sendmmsg": 307, "prctl": 157},
    ),
    "aarch64": _Machine(
        0xC00000B7,
        277,
        {
            "connect": 203,
            "sendto": 206,
            "recvfrom": 207,
            "sendmsg": 211,
            "sendmmsg": 269,
            "prctl": 167,
        },
    ),
}
_IO_URING_SETUP = 425
# Since this version, the descriptor tells when the last process under the filter has ended.
_OLDEST_KERNEL = (5, 8)

# From linux/seccomp.h, linux/filter.h and linux/prctl.h.
_SET_MODE_FILTER = 1
_FLAG_SPEC_ALLOW = 1 << 2
_FLAG_NEW_LISTENER = 1 << 3
_FLAG_WAIT_KILLABLE_RECV = 1 << 5  # since Linux 5.19
_RETURN_ALLOW = 0x7FFF0000
_RETURN_NOTIFY = 0x7FC00000
_RETURN_ERRNO = 0x00050000
_RECEIVE = 0xC0502100
_SEND = 0xC0182101
_ID_VALID = 0x80082102
_CONTINUE = 1
_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_RESPONSE = struct.Struct("=QqiI")
_LOAD = 0x20
_JUMP_IF_EQUAL = 0x15
_RETURN = 0x06
_NUMBER_AT = 0
_ARCH_AT = 4
_FIRST_ARGUMENT_AT = 16
_FIFTH_ARGUMENT_AT = 48
_SET_CHILD_SUBREAPER = 36
_SET_NO_NEW_PRIVS = 38
_GET_NO_NEW_PRIVS = 39


class Unavailable(Exception):
    """This system cannot seal a command. The message says why."""


class Call(NamedTuple):
    """A system call that waits for our answer."""

    id: int
    thread: int
    name: str
    arguments: list[int]


class Filter(NamedTuple):
    """An installed filter: the descriptor of its calls, and whether it has cost setuid programs
    their privilege, which is the kernel's price to anyone without CAP_SYS_ADMIN.
    """

    descriptor: int
    stops_setuid: bool


def install() -> Filter:
    """Filter the calling thread and all that it starts."""
    system = os.uname()
    machine = _MACHINES.get(system.machine)
    if machine is None or ctypes.sizeof(ctypes.c_void_p) != 8:
        raise Unavailable("the seal needs a 64-bit Python on x86 or Arm")
    kernel = tuple(map(int, re.findall(r"\d+", system.release)[:2]))
    if kernel < _OLDEST_KERNEL:
        raise Unavailable("the seal needs Linux 5.8")
    if os.path.realpath("/proc/self") != f"/proc/{os.getpid()}":
        raise Unavailable("/proc does not show this process")
    steps = _filter(machine)
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    libc.syscall.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_long, ctypes.c_char_p]

    def attach() -> int:
        for shield in (_FLAG_WAIT_KILLABLE_RECV, 0):
            flags = _FLAG_NEW_LISTENER | _FLAG_SPEC_ALLOW | shield
            result = int(libc.syscall(machine.seccomp, _SET_MODE_FILTER, flags, program))
            if result >= 0 or ctypes.get_errno() != errno.EINVAL:
                break
        return result

    descriptor = attach()
    stops_setuid = descriptor < 0 and ctypes.get_errno() == errno.EACCES
    if stops_setuid:
        libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        descriptor = attach()
    if descriptor < 0 and ctypes.get_errno() == errno.EBUSY:
        raise Unavailable("another program already supervises this one's system calls")
    if descriptor < 0:
        raise Unavailable(f"the kernel refused: {os.strerror(ctypes.get_errno()).lower()}")
    # Many kernels show a process's memory only to its ancestors, so orphans have to stay ours.
    libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    return Filter(descriptor, stops_setuid)


def _filter(machine: _Machine) -> list[tuple[int, int, int, int]]:
    """Each step is an operation, how many steps to skip if true and if false, and a value."""
    allow = (_RETURN, 0, 0, _RETURN_ALLOW)
    notify = (_RETURN, 0, 0, _RETURN_NOTIFY)
    steps = [(_LOAD, 0, 0, _ARCH_AT), (_JUMP_IF_EQUAL, 1, 0, machine.audit_arch), allow]
    steps.append((_LOAD, 0, 0, _NUMBER_AT))
    # A ring would connect without a system call. Programs fall back as on an older kernel.
    steps.append((_JUMP_IF_EQUAL, 0, 1, _IO_URING_SETUP))
    steps.append((_RETURN, 0, 0, _RETURN_ERRNO | errno.ENOSYS))
    for name in ("connect", "sendmsg", "sendmmsg"):
        steps += [(_JUMP_IF_EQUAL, 0, 1, machine.calls[name]), notify]
    # sudo asks this just before it gives up, which lets us say why.
    steps.append((_JUMP_IF_EQUAL, 0, 4, machine.calls["prctl"]))
    steps += [(_LOAD, 0, 0, _FIRST_ARGUMENT_AT), (_JUMP_IF_EQUAL, 0, 1, _GET_NO_NEW_PRIVS)]
    steps += [notify, allow]
    # These two are also plain `send` and `recv`, so they stop only if they have an address.
    steps.append((_JUMP_IF_EQUAL, 2, 0, machine.calls["sendto"]))
    steps.append((_JUMP_IF_EQUAL, 1, 0, machine.calls["recvfrom"]))
    steps.append(allow)
    for half in (_FIFTH_ARGUMENT_AT, _FIFTH_ARGUMENT_AT + 4):
        steps += [(_LOAD, 0, 0, half), (_JUMP_IF_EQUAL, 1, 0, 0), notify]
    return [*steps, allow]


class Calls:
    """The stopped calls of one filter."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        calls = _MACHINES[os.uname().machine].calls
        self._names = {number: name for name, number in calls.items()}
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)

    def wait(self) -> None:
        self._poll.poll()

    @property
    def ended(self) -> bool:
        """Whether no process is left under the filter."""
        return self._has(select.POLLHUP)

    def pending(self, most: int = 64) -> Iterator[Call]:
        for _ in range(most):
            if not self._has(select.POLLIN):
                return
            received = bytearray(_NOTIFICATION.size)
            try:
                fcntl.ioctl(self.descriptor, _RECEIVE, received)
            except (FileNotFoundError, InterruptedError):  # a signal has come between
                continue
            identity, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
            yield Call(identity, thread, self._names[number], arguments)

    def is_waiting(self, call: Call) -> bool:
        """If it is not, its thread's id may be another's by now."""
        with suppress(FileNotFoundError):
            fcntl.ioctl(self.descriptor, _ID_VALID, struct.pack("=Q", call.id))
            return True
        return False

    def answer(self, call: Call, error: int = 0) -> None:
        """Let the call go on, or have it fail with `error`."""
        response = _RESPONSE.pack(call.id, 0, -error, 0 if error else _CONTINUE)
        with suppress(FileNotFoundError):
            fcntl.ioctl(self.descriptor, _SEND, response)

    def _has(self, event: int) -> bool:
        return any(events & event for _, events in self._poll.poll(0))


def _outlast(descriptor: int, folder: str) -> None:
    """Let every call go on until the last process has ended, and then remove their trust files."""
    calls = Calls(descriptor)
    while not calls.ended:
        calls.wait()
        for call in calls.pending():
            calls.answer(call)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _outlast(int(sys.argv[1]), sys.argv[2])
