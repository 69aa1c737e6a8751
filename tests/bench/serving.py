"""Requests a second, from fixtures and from tapes."""

import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.harness import HERE, SEED, ahead, aimock, cassette, listening, mitmproxy, rate, upstream
from bench.inputs import asking, peer_tape, question, spread, tape
from bench.load import COUNTER, Load, rates

from support import fixture_sets

_MITMPROXY_REPLAY = (
    *("server_replay_reuse=true", "server_replay_extra=404", "server_replay_refresh=false"),
    *("server_replay_ignore_host=true", "server_replay_ignore_port=true"),
)


@contextmanager
def fixture_load(serve, count, stream=False):
    entries = fixture_sets.generate(count, SEED)
    file = fixture_sets.save(Path(f"fixtures-{count}.json"), entries)
    openings = fixture_sets.openings(entries)
    asked = [
        (headers, asking(f"{body['messages'][0]['content']} Case {COUNTER}.", stream=stream))
        for headers, body in (openings[at] for at in spread(len(openings), len(openings)))
    ]
    with serve("--fixtures", file) as server:
        yield Load(server, asked, "counter", "data: [DONE]" if stream else "chat.completion")


def replay(*args):
    return cassette("replay", *args)


def recorded(count):
    return [({}, question(number)) for number in spread(count, 10_000)]


def _bare(_, file):
    return listening(sys.executable, HERE / "bare_fixtures.py", file)


def _fixed_reply(server):
    command = sys.executable, HERE / "fixed_reply.py", server
    return lambda *args: listening(*command, "replay", *args, "--quiet", "--port")


def _beside_aimock(work, count, target, stream=False, serve=replay):
    with fixture_load(serve, count, stream) as us, fixture_load(aimock, count, stream) as peer:
        ours, theirs = rates(us, peer)
    return ahead(work, ours, "aimock", theirs, target, rate)


def fixtures():
    for count, target in (10, 4), (1_000, 4), (10_000, 20):
        yield _beside_aimock(f"Fixtures over HTTP, {count:,}", count, target)
    floors = {
        "a bare Python server of 10 fixtures": _bare,
        "cassette, reading each request and giving a fixed reply": _fixed_reply("cassette"),
        "uvicorn, giving a fixed reply": _fixed_reply("uvicorn"),
    }
    for floor, serve in floors.items():
        yield _beside_aimock(f"A floor: {floor}", 10, None, serve=serve)


def streams():
    yield _beside_aimock("Streamed fixture replies", 10, 5, stream=True)


def tapes():
    with ExitStack() as stack:
        enter, loads = stack.enter_context, {}
        api = enter(upstream())
        for count in 10, 10_000, 100_000:
            loads[count] = Load(enter(replay(tape(count))), recorded(count), "spacing")
        for count in 10, 10_000:
            flows = f"server_replay={peer_tape('mitmproxy', count)}"
            # mitmproxy matches bodies byte for byte, so only a header varies for it.
            server = enter(mitmproxy(api, flows, *_MITMPROXY_REPLAY))
            loads["mitmproxy", count] = Load(server, recorded(count), "nothing", "chatcmpl-0")
        loads["aimock"] = enter(fixture_load(aimock, 10))
        loads["ceiling"] = Load(api, recorded(10), "spacing")
        found = dict(zip(loads, rates(*loads.values()), strict=True))
    ceiling = "a server that does no work", found["ceiling"]
    yield ahead("Tape replay over HTTP, 10 calls", found[10], *ceiling, None, rate)
    for count in 10, 10_000, 100_000:
        work, ours = f"Tape replay over HTTP, {count:,} calls", found[count]
        if theirs := found.get(("mitmproxy", count)):
            yield ahead(work, ours, "mitmproxy", theirs, 20, rate)
        yield ahead(work, ours, "aimock, 10 fixtures", found["aimock"], 3, rate)
        if count > 10:
            yield ahead(work, ours, "itself, 10 calls", found[10], 0.8, rate)
