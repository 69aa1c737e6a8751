"""Running, timing and comparing. Each section works in an empty current folder."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
PEERS = HERE.parents[1] / ".bench"
PEERS_PYTHON = PEERS / "venv/bin/python"
NODE_BIN = PEERS / "node_modules/.bin"
CASSETTE = Path(sys.executable).with_name("cassette")
SEED = int(os.environ.get("SEED") or 1)
ROUNDS = int(os.environ.get("ROUNDS") or 3)

# No proxy, key or base URL of the user's reaches a measured program.
_ENV = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
# Nor do the tapes of a run end up in the user's cache.
_CACHE = TemporaryDirectory(prefix="bench-cache-")
_ENV["XDG_CACHE_HOME"] = _CACHE.name
# A child's peak memory starts at its parent's, so a small process has to be the parent.
_STOPWATCH = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - began} {usage.ru_maxrss * 1024}", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class WrongResult(Exception):
    """The program did not do the work that was being timed."""


def verify(holds, what):
    if not holds:
        raise WrongResult(what)


class Run(NamedTuple):
    seconds: float
    peak: int
    stdout: str


def run(*command, status=(0,), says=(), env=None):
    """A whole process, which must exit with a `status` and print all that it `says`."""
    words = list(map(str, command))
    with TemporaryFile("w+", encoding="utf-8") as out:
        done = subprocess.run(
            [sys.executable, "-IS", "-c", _STOPWATCH, *words],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
            env=_ENV | (env or {}),
        )
        out.seek(0)
        stdout = out.read()
    told = f"{' '.join(words)}\n{stdout[-1500:]}\n{done.stderr[-1500:]}"
    verify(done.returncode in status, f"exit {done.returncode} from {told}")
    for text in says:
        verify(text in stdout, f"no {text!r} from {told}")
    seconds, peak = done.stderr.split()[-2:]
    return Run(float(seconds), int(peak), stdout)


def output(*command):
    return run(*command).stdout


def interleaved(*sides, rounds=ROUNDS):
    """Each side's median, the sides taking turns. A side gives a number, or a list of them."""
    results = zip(*([side() for side in sides] for _ in range(rounds)), strict=True)
    return [
        list(map(median, zip(*found, strict=True)))
        if isinstance(found[0], list | tuple)
        else median(found)
        for found in results
    ]


class Server(NamedTuple):
    port: int
    pid: int
    seconds_to_listen: float

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def memory(self, field):
        """In bytes: `VmRSS` is now, and `VmHWM` the peak."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024


@contextmanager
def listening(*command, announces=False):
    """Runs `command` with a free port as its last word, until the block ends.

    One that `announces` itself is ready once it prints a line, which is later than it binds.
    """
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words, began = [*map(str, command), str(port)], time.perf_counter()
    with subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=_ENV
    ) as process:
        try:
            if announces:
                process.stdout.readline()
            while not _accepts(port):
                verify(process.poll() is None, f"{' '.join(words)} ended before it listened")
                time.sleep(0.001)
            yield Server(port, process.pid, time.perf_counter() - began)
        finally:
            process.terminate()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cassette(*args):
    return listening(CASSETTE, *args, "--quiet", "--port", announces=True)


def aimock(*args):
    quiet = ("--log-level", "silent", "--journal-max", 1)
    return listening(NODE_BIN / "llmock", *args, *quiet, "--port")


def mitmproxy(api, *settings):
    """A reverse proxy in front of `api`, which it dials only when it has to."""
    settings = (f"confdir={PEERS / 'mitmproxy'}", "connection_strategy=lazy", *settings)
    return listening(
        *(PEERS / "venv/bin/mitmdump", "--quiet", "--mode", f"reverse:{api.url}"),
        *(f"--set={setting}" for setting in settings),
        *("--listen-host", "127.0.0.1", "--listen-port"),
    )


def upstream():
    return listening(sys.executable, HERE / "upstream.py")


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    rounded = float(f"{seconds * scale:.3g}")
    return f"{rounded:g} {unit}"


def rate(per_second):
    return f"{per_second:,.0f}/s"


def size(count):
    return f"{count / 1e6:,.1f} MB"


def ahead(work, ours, peer, theirs, target, unit=duration):
    """A row for work at which cassette should be `target` times as good as the peer."""
    ratio = ours / theirs if unit is rate else theirs / ours
    return _row(work, unit(ours), f"{peer}: {unit(theirs)}", ratio, "at least", target)


def within(work, ours, other, theirs, target, unit=duration):
    """A row for a cost that should be at most `target` times another."""
    return _row(work, unit(ours), f"{other}: {unit(theirs)}", ours / theirs, "at most", target)


def _row(work, ours, beside, ratio, bound, target):
    cells = work, ours, beside, f"{ratio:,.{2 if ratio < 10 else 1}f}x"
    if target is None:
        return *cells, "none", ""
    met = ratio >= target if bound == "at least" else ratio <= target
    return *cells, f"{bound} {target:,}x", "met" if met else "**missed**"
