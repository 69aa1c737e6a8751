"""Answers a sealed command's system calls. An outward address is overwritten with one of ours.

Each destination gets a loopback socket of its own, so what arrives there is known to be for it.
"""

import asyncio
import errno
import os
import shutil
import stat
import subprocess
import sys
from contextlib import suppress

from cassette.http.hosts import Endpoint, endpoint, is_address
from cassette.launch.routes import Routes
from cassette.launch.seal import seccomp
from cassette.launch.seal.landings import Landings
from cassette.launch.seal.names import Names
from cassette.launch.seal.process import Address, Stopped, command_of, descends_from, program_of
from cassette.launch.seal.seccomp import Call, Calls, Filter
from cassette.log import LogEntry
from cassette.proxy.listener import Listener
from cassette.proxy.openings import Caller
from cassette.proxy.tunnels import unservable
from cassette.values.bounded import BoundedDict

_DNS_PORT = 53
_MOST_LOOK_UPS = 4096
# These would look a name up on the program's behalf. Without them, its C library uses DNS.
_RESOLVER_SOCKETS = (b"/nscd/socket", b"/io.systemd.Resolve", b"/avahi-daemon/socket")
# The process has gone, or has named no open socket, which the kernel will tell it.
_NOTHING_TO_SEE = (errno.ENOENT, errno.ESRCH, errno.ENODATA, errno.EOPNOTSUPP)
_NO_PRIVILEGE = (
    "is setuid or setgid, and gains no privilege under the seal; "
    "run that step before cassette, or use --no-seal"
)


class Supervisor:
    """Leads the connections that `routes` catch to the listener, until it is closed."""

    def __init__(self, installed: Filter, listener: Listener, routes: Routes) -> None:
        self._calls = Calls(installed.descriptor)
        self._stops_setuid = installed.stops_setuid
        self._programs_seen: set[str] = set()
        self._listener = listener
        self._routes = routes
        self._recording = listener.session.is_recording
        self._names = Names(routes, recording=self._recording)
        self._loop = asyncio.get_running_loop()
        self._landings = Landings(listener, self._names)
        # A program may use an overwritten address again, so each still means what it replaced.
        self._replaced: dict[Endpoint, Endpoint] = {}
        # For each socket that asks a name server: its address, and what that was replaced with.
        self._look_ups: BoundedDict[int, tuple[Address, bytes]] = BoundedDict(_MOST_LOOK_UPS)
        self._loop.add_reader(installed.descriptor, self._answer_calls)

    def warn_if_setuid(self, program: str) -> None:
        """Say why a program lacks the privilege that its file would give it."""
        if not self._stops_setuid or program in self._programs_seen:
            return
        self._programs_seen.add(program)
        if _gives_privilege(shutil.which(program) or program):
            message = f"`{os.path.basename(program)}` {_NO_PRIVILEGE}"
            self._listener.session.log(LogEntry("warning", message))

    async def all_ended(self, seconds: float) -> bool:
        """Whether the last of the command's descendants ends within that time."""
        deadline = self._loop.time() + seconds
        while not self._calls.ended and self._loop.time() < deadline:
            # Before Linux 6.11, a process counts until it has been reaped.
            with suppress(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)
            await asyncio.sleep(0.001)
        return self._calls.ended

    def leave_to_keeper(self, folder: str) -> None:
        """Have a small process give those that are left their network back, and keep `folder`."""
        descriptor = self._calls.descriptor
        self._loop.remove_reader(descriptor)
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", seccomp.__file__, str(descriptor), folder],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[descriptor],
            cwd="/",
            start_new_session=True,
        )

    def close(self) -> None:
        self._landings.close()

    def _answer_calls(self) -> None:
        for call in self._calls.pending():
            error = errno.ENETUNREACH  # a fault of ours must let nothing out
            try:
                error = self._verdict(call)
            finally:
                self._calls.answer(call, error)
        if self._calls.ended:
            self._loop.remove_reader(self._calls.descriptor)

    def _verdict(self, call: Call) -> int:
        """The error that the call is to fail with, or 0 if it may go on."""
        if call.name == "recvfrom" and not self._look_ups:
            return 0
        try:
            if call.name == "prctl":
                self.warn_if_setuid(command_of(call)[0])
                return 0
            # A replay never starts a stdio server, and so has no use for its calls.
            if self._recording and descends_from(call, self._listener.session.hosts.stand_ins):
                return 0
            with Stopped(call) as thread:
                return self._lead(call, thread) if self._calls.is_waiting(call) else 0
        except PermissionError:
            return self._verdict_unseen(call)
        except OSError as error:
            if error.errno in _NOTHING_TO_SEE:
                return 0
            cause = f"a connection could not be led here: {str(error.strerror).lower()}"
            self._listener.fail_connection(Caller(), cause)
            return errno.ENETUNREACH

    def _verdict_unseen(self, call: Call) -> int:
        """A process may hide its memory, as agents that hold keys do."""
        if self._recording or call.name not in ("connect", "sendto"):
            return 0
        with suppress(OSError):
            cause = f"`{program_of(call)}` hides where it connects to, and so was refused"
            self._listener.fail_connection(Caller(), f"{cause}; start it first, or use --no-seal")
        return errno.EACCES

    def _lead(self, call: Call, thread: Stopped) -> int:
        if call.name == "recvfrom":
            self._pose_as_name_server(call, thread)
            return 0
        for address in thread.destinations():
            if address.path.endswith(_RESOLVER_SOCKETS):
                # Users are looked up there too, which `su` and its like do before all else.
                self.warn_if_setuid(command_of(call)[0])
                return errno.ENOENT
            if address.endpoint and not self._lead_to(address, address.endpoint, call, thread):
                return errno.ENETUNREACH
        return 0

    def _lead_to(self, address: Address, where: Endpoint, call: Call, thread: Stopped) -> bool:
        """Overwrite the address if it is caught. Returns whether the call may go on."""
        ip, port = self._replaced.get(where, where)
        names = self._names.hosts_at(ip)
        is_look_up = port == _DNS_PORT and thread.protocol == "UDP"
        if not (is_look_up or self._catches(names, port)) or not thread.shares_our_network:
            return True
        if is_look_up:
            responder = self._landings.port_for("DNS", Caller(names[0], port), "127.0.0.1")
            ours = address.leading_to("127.0.0.1", responder)
            self._look_ups[thread.socket_id] = address, ours
            thread.write(address.at, ours)
            return True
        caller = Caller(names[0], port, program_of(call), tuple(names[1:]))
        protocol = thread.protocol
        if protocol != "TCP" and self._names.is_this_machine(caller.host):
            return True
        # Programs connect a UDP socket to some address only to learn their own, and send nothing.
        if protocol != "TCP" and self._recording and is_address(caller.host):
            if call.name != "connect":
                self._listener.note_passed_through(caller, protocol)
            return True
        if protocol not in ("TCP", "UDP"):
            self._listener.fail_connection(caller, unservable(caller, protocol))
            return False
        host = self._names.on_loopback(ip)
        landing = host, self._landings.port_for("TCP" if protocol == "TCP" else "UDP", caller, host)
        self._replaced[landing] = ip, port
        thread.write(address.at, address.leading_to(*landing))
        return True

    def _catches(self, names: list[str], port: int) -> bool:
        if self._names.is_passed(names):
            return False
        if port == _DNS_PORT or not self._names.is_this_machine(names[0]):
            return True
        return any(endpoint(name, port) in self._routes.served for name in names)

    def _pose_as_name_server(self, call: Call, thread: Stopped) -> None:
        """Resolvers drop an answer that does not come from the server that they asked.

        So that address is put where the kernel would write the sender's, which is given no room.
        """
        if thread.socket_id not in self._look_ups:
            return
        asked, ours = self._look_ups[thread.socket_id]
        # A C library may have passed its own list of servers, which it will use again.
        if thread.read(asked.at, len(ours)) == ours:
            thread.write(asked.at, asked.raw)
        sender_at, room_at = call.arguments[4:6]
        room = int.from_bytes(thread.read(room_at, 4), "little")
        if room:
            thread.write(sender_at, asked.raw[:room])
            thread.write(room_at, bytes(4))


def _gives_privilege(file: str) -> bool:
    if os.geteuid() == 0 or not os.path.isfile(file):
        return False
    status = os.stat(file)
    if status.st_mode & stat.S_ISUID and status.st_uid != os.geteuid():
        return True
    return bool(status.st_mode & stat.S_ISGID) and status.st_gid != os.getegid()
