"""Recording from a loopback upstream: calls a second, and the latency that the proxy adds."""

import json
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from bench.client import send
from bench.harness import (
    HERE,
    PEERS_PYTHON,
    ahead,
    aimock,
    cassette,
    interleaved,
    mitmproxy,
    output,
    rate,
    upstream,
    verify,
)
from bench.inputs import question

from support.fixture_sets import save, says
from support.tapes import read_tape

_WARM_UP, _ONE_BY_ONE, _STREAMED, _AT_ONCE = 300, 300, 100, 5_000
_CALLS = _WARM_UP + _ONE_BY_ONE + _STREAMED + _AT_ONCE


def _all_saved(recorder, count):
    verify(count == _CALLS, f"{recorder} saved {count} of {_CALLS} calls")


@contextmanager
def _cassette(api):
    file = Path(mkdtemp(dir="."), "tape.yaml")
    with cassette("record", file, "--upstream", api.url) as server:
        yield server
    _all_saved("cassette", len(read_tape(file)))


@contextmanager
def _aimock(api):
    folder = Path(mkdtemp(dir="."))
    save(folder / "seed.json", [says(userMessage="never asked")])  # or it warns of having none
    with aimock("--record", "--provider-openai", api.url, "--fixtures", folder) as server:
        yield server
    files = folder.glob("*/*.json")
    _all_saved("aimock", sum(len(json.loads(file.read_text())["fixtures"]) for file in files))


@contextmanager
def _mitmproxy(api):
    file = Path(mkdtemp(dir="."), "flows")
    settings = f"save_stream_file={file}", f"scripts={HERE / 'mitmproxy_streams.py'}"
    with mitmproxy(api, *settings) as server:
        yield server
    _all_saved("mitmproxy", int(output(PEERS_PYTHON, HERE / "peer.py", "flows", file)))


def _measure(recorder, api):
    numbers = iter(range(_CALLS))

    def fresh(count, **fields):
        return [question(next(numbers), **fields) for _ in range(count)]

    with recorder(api) as server:
        send(server, fresh(_WARM_UP), "chatcmpl-live", 16)
        _, _, ends = send(server, fresh(_ONE_BY_ONE), "chatcmpl-live")
        _, firsts, _ = send(server, fresh(_STREAMED, stream=True), "data: [DONE]")
        seconds, _, _ = send(server, fresh(_AT_ONCE), "chatcmpl-live", 16)
    return _AT_ONCE / seconds, median(ends), median(firsts)


def recording():
    with upstream() as api:
        recorders = nullcontext, _cassette, _aimock, _mitmproxy
        direct, ours, *peers = interleaved(*(partial(_measure, each, api) for each in recorders))
    work = f"Recording {_AT_ONCE:,} calls"
    yield ahead(work, ours[0], "the upstream, with no proxy", direct[0], None, rate)
    for peer, theirs in zip(("aimock", "mitmproxy"), peers, strict=True):
        yield ahead(work, ours[0], peer, theirs[0], 2, rate)
        for at, what in (1, "a call"), (2, "a stream's first byte"):
            added = ours[at] - direct[at], peer, theirs[at] - direct[at]
            yield ahead(f"Latency that recording adds to {what}", *added, 3)
