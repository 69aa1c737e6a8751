"""Recording from a loopback upstream: calls a second, added latency, and how its cost grows."""

import json
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import islice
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
    within,
)
from bench.inputs import asking, encoded, question, sentence

from cassette.redact import Redactor
from support import upstream as scripted
from support.chat import assistant, user
from support.fixture_sets import save, says
from support.tapes import read_tape

_WARM_UP, _ONE_BY_ONE, _STREAMED, _AT_ONCE = 300, 300, 100, 5_000
_CALLS = _WARM_UP + _ONE_BY_ONE + _STREAMED + _AT_ONCE
_MASKED_KILOBYTES = 3_000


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


def _beside_peers():
    with upstream() as api:
        recorders = nullcontext, _cassette, _aimock, _mitmproxy
        direct, ours, *peers = interleaved(*(partial(_measure, each, api) for each in recorders))
    work = f"Recording {_AT_ONCE:,} calls"
    yield ahead(work, ours[0], "the upstream, with no proxy", direct[0], None, rate)
    for peer, theirs in zip(("aimock", "mitmproxy"), peers, strict=True):
        yield ahead(work, ours[0], peer, theirs[0], 2, rate)
        for at, what in (1, "a call"), (2, "a stream's first byte"):
            added = ours[at] - direct[at], peer, theirs[at] - direct[at]
            yield ahead(f"Latency that recording adds to {what}", *added, 2)


def _sources(size):
    """Pieces of the standard library's source, as a coding agent's tools return them."""
    for file in sorted(Path(json.__file__).parents[1].glob("*.py")):
        text = file.read_text(encoding="utf-8")
        for start in range(0, len(text) - size, size):
            yield text[start : start + size]


def _long_reply(call):
    words = sentence(0, call.seen.json().get("max_tokens", 1)).split()
    deltas = ({"choices": [{"index": 0, "delta": {"content": f"{word} "}}]} for word in words)
    events = b"".join(b"data: %b\n\n" % encoded(delta) for delta in deltas)
    call.stream([events + b"data: [DONE]\n\n"])


def _seconds_to_record(bodies):
    file = Path(mkdtemp(dir="."), "tape.yaml")
    with (
        scripted.upstream(_long_reply) as api,
        cassette("record", file, "--upstream", api.url) as server,
    ):
        send(server, [question(0)], "[DONE]")
        seconds, _, _ = send(server, bodies, "[DONE]")
    verify(len(read_tape(file)) == len(bodies) + 1, "cassette did not save every call")
    return seconds


def _stream(events):
    return _seconds_to_record([question(n, max_tokens=events) for n in range(5)]) / 5


def _conversation(turns):
    """The seconds a call for the last ten, each of which repeats the one before."""
    history = []
    for number, source in enumerate(islice(_sources(2_000), turns)):
        history += [assistant(sentence(number)), user(source)]
    bodies = [asking("Go on.", history[: 2 * turn]) for turn in range(turns - 9, turns + 1)]
    return _seconds_to_record(bodies) / len(bodies)


def _masking(kilobytes):
    """The seconds for one body. Both sizes are cut from the same text."""
    pieces = list(islice(_sources(1_000), _MASKED_KILOBYTES))
    starts = range(0, len(pieces), kilobytes)
    bodies = [encoded(asking("".join(pieces[start : start + kilobytes]))) for start in starts]
    began = time.process_time()
    for body in bodies:
        Redactor().request_body(body, "application/json")
    return (time.process_time() - began) / len(bodies)


def _at_ten_times_the_size():
    _masking(_MASKED_KILOBYTES)  # compiles the patterns
    for work, measure, usual in (
        ("Recording a stream of {:,} events", _stream, 1_000),
        ("Recording a call after {:,} turns", _conversation, 60),
        ("Masking {:,} kB of source code in JSON", _masking, _MASKED_KILOBYTES // 10),
    ):
        small, large = interleaved(partial(measure, usual), partial(measure, 10 * usual))
        yield within(work.format(10 * usual), large, "a tenth of that", small, None)


def recording():
    yield from _beside_peers()
    yield from _at_ten_times_the_size()
