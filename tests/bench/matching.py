"""Loading a tape, finding a call and explaining a miss, without HTTP or start-up."""

import json
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench.harness import HERE, PEERS_PYTHON, ahead, interleaved, run, verify
from bench.inputs import (
    HEADERS,
    ORIGIN,
    answer_id,
    asking,
    encoded,
    peer_tape,
    prompt,
    question,
    spread,
    tape,
)

from support.chat import OPENAI

OURS = (sys.executable, HERE / "probe.py")
_THEIRS = (PEERS_PYTHON, HERE / "peer.py")


class Answered(NamedTuple):
    """The seconds for the median request and for the first, then the whole process's cost."""

    usual: float
    first: float
    seconds: float
    peak: int


def save_requests(bodies):
    file = Path("requests.json")
    file.write_text(json.dumps([[ORIGIN + OPENAI, HEADERS, encoded(b).decode()] for b in bodies]))
    return file


def answering(side, file, numbers, body=question, expected=answer_id, rules=()):
    requests = save_requests(map(body, numbers))
    done = run(*side, "answer", file, requests, *rules)
    results = json.loads(done.stdout)
    for number, (_, said) in zip(numbers, results, strict=True):
        verify(expected(number) in said, f"no {expected(number)!r} in {said[:600]}")
    return Answered(median(seconds for seconds, _ in results), results[0][0], *done[:2])


def lookup():
    # vcrpy searches from the top, so its median is the call in the middle.
    (ours, *_), (theirs, *_) = interleaved(
        partial(answering, OURS, tape(1_000), spread(1_000, 1_000)),
        partial(answering, _THEIRS, peer_tape("vcrpy", 1_000), range(495, 506)),
    )
    yield ahead("One lookup among 1,000 calls", ours, "vcrpy, matching bodies", theirs, 1_000)


def _loading(side, write):
    files = write(10), write(1_000)

    def load(env=None):
        seconds, calls = json.loads(run(*side, "load", *files, env=env).stdout)
        verify(calls == 1_000, f"{files[1]} gave {calls} calls")
        return seconds

    return load


def loading():
    peers = {
        "cassetter.yaml": ("cassetter, YAML", 2),
        "cassetter.toml": ("cassetter, TOML", 1),
        "vcrpy": ("vcrpy", None),
    }
    load = _loading(OURS, tape)

    def twice():
        with TemporaryDirectory() as cache:
            env = {"XDG_CACHE_HOME": cache}
            return load(env), load(env)

    (first, second), *others = interleaved(
        twice, *(_loading(_THEIRS, partial(peer_tape, kind)) for kind in peers)
    )
    for (peer, target), theirs in zip(peers.values(), others, strict=True):
        yield ahead("Loading 1,000 calls, as a second run does", second, peer, theirs, target)
        yield ahead("Loading 1,000 calls for the first time", first, peer, theirs, None)


def edited(number):
    return asking(prompt(number).replace(", case", " at once, case"))


def misses():
    def missing(side, file, numbers, expected):
        return partial(answering, side, file, numbers, edited, lambda number: expected % number)

    # vcrpy lists the first calls on the tape; cassette has to find the one that was edited.
    (theirs, *_), *found = interleaved(
        missing(_THEIRS, peer_tape("vcrpy", 1_000), spread(1_000, 3), "at once, case %d."),
        *(missing(OURS, tape(n), spread(n, 30), "{+ at once+}, case %d.") for n in (1_000, 10_000)),
    )
    peer = "vcrpy, 1,000 calls"
    for count, target, (usual, first, *_) in zip((1_000, 10_000), (20, 1), found, strict=True):
        yield ahead(f"Diagnosing a miss among {count:,} calls", usual, peer, theirs, target)
        yield ahead(f"The first miss among {count:,} calls", first, peer, theirs, target)
