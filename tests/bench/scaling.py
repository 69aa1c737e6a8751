"""Work that has no peer, beside itself at a tenth of the size. Each is run once."""

import base64
import http.client
import json
import random
import ssl
import sys
import time
import uuid
from functools import partial
from pathlib import Path

from bench.client import send
from bench.commands import faulty_fixtures, snapshots
from bench.harness import CASSETTE, SEED, cassette, run, size, upstream, verify, within
from bench.inputs import (
    HEADERS,
    ORIGIN,
    answer_id,
    asking,
    encoded,
    prompt,
    question,
    record,
    sentence,
    tape,
)
from bench.matching import OURS, answering
from bench.suite import OUR_PLUGIN, recorded_suite

from support.chat import OPENAI, assistant, text, user
from support.tapes import read_tape, write_tape

_ON_A_TERMINAL = "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) > 0)"
LEAKED = "sk-proj-" + "Ab3dEf6hIj9kLm2n" * 3


def _grown(work, count, measure):
    """`work` has a place for the size. `measure` gives seconds and peak memory for a size."""
    return _compared(work.format(count), measure(count // 10), measure(count))


def _compared(work, small, large):
    yield within(f"{work}: time", large[0], "a tenth of it", small[0], 12)
    yield within(f"{work}: peak memory", large[1], "a tenth of it", small[1], 12, size)


def folders():
    """Each tape has two calls, and one tape in ten a key to be found."""

    def measure(count):
        folder, merged = Path(f"tapes-{count}"), Path(f"merged-{count}.yaml")
        folder.mkdir()
        for number in range(count):
            second = asking(f"{prompt(number)} Use {'the form' if number % 10 else LEAKED}.")
            calls = [record(number, question(number)), record(number, second)]
            write_tape(folder / f"{number:05}.yaml", calls)
        last_leak = f"{count - 10:05}.yaml"
        runs = {
            "show": run(CASSETTE, "show", folder, says=[last_leak]),
            "lint": run(CASSETTE, "lint", folder, status=(1,), says=[f"{count // 10:,} errors"]),
            "convert": run(CASSETTE, "convert", folder, "-o", merged),
            "scrub": run(CASSETTE, "scrub", folder),
        }
        verify(merged.read_text().count("chatcmpl-") == 2 * count, "convert lost calls")
        verify(not any(LEAKED in file.read_text() for file in folder.iterdir()), "a key is left")
        return runs

    small, large = measure(1_000), measure(10_000)
    for name in large:
        yield from _compared(f"`{name}`, a folder of 10,000 tapes", small[name], large[name])


def _with_id(number, run_name):
    made = uuid.UUID(int=random.Random(f"{SEED}/{run_name}/{number}").getrandbits(128), version=4)
    return asking(f"{prompt(number)} Session {made}.")


def policies():
    """No live request equals its record, so each lookup has to go by the policy."""
    warmer = partial(question, temperature=1)
    kinds = {
        "`anchored`": ({"policy": "anchored"}, question, warmer),
        "`subset`": ({"policy": "subset", "key": ["body.messages"]}, question, warmer),
        "Masked": (
            {"mask": ["uuid", "timestamp"]},
            partial(_with_id, run_name="recorded"),
            partial(_with_id, run_name="live"),
        ),
    }
    for name, (rules, recorded, live) in kinds.items():
        small, large = (
            answering(OURS, tape(n, recorded), range(n), live, rules=[json.dumps(rules)])
            for n in (1_000, 10_000)
        )
        yield within(f"{name} lookup among 10,000 calls", large.usual, "1,000", small.usual, None)
        yield from _compared(f"{name} lookups, 10,000 with the loading", small[2:], large[2:])


def _round_trip(name, bodies):
    """Records the calls, then starts a replay and asks for them again."""
    file = Path(f"{name}.yaml")
    with upstream() as api, cassette("record", file, "--upstream", api.url) as recorder:
        seconds, peak = send(recorder, bodies, "chatcmpl-live")[0], recorder.memory("VmHWM")
    verify(len(read_tape(file)) == len(bodies), "calls were lost")
    with cassette("replay", file) as server:
        seconds += server.seconds_to_listen + send(server, bodies, "chatcmpl-live")[0]
        return seconds, max(peak, server.memory("VmHWM"))


def requests():
    def turns(count):
        history = [(user, assistant)[at % 2](sentence(at, 30)) for at in range(count * 2)]
        return _round_trip(f"turns-{count}", [question(n, history=history) for n in range(20)])

    def images(megabytes):
        def body(number):
            data = base64.b64encode(random.Random(SEED + number).randbytes(megabytes * 10**6))
            url = {"url": f"data:image/png;base64,{data.decode()}"}
            return asking([text(prompt(number)), {"type": "image_url", "image_url": url}])

        return _round_trip(f"images-{megabytes}", [body(number) for number in range(3)])

    yield from _grown("Recording and replaying 20 requests of {:,} turns", 2_000, turns)
    yield from _grown("Recording and replaying 3 images of {} MB", 10, images)


def proxy():
    def measure(count):
        bodies = [encoded(question(number)) for number in range(count)]
        with cassette("replay", tape(count), "--ca-dir", "ca") as server:
            trust = ssl.create_default_context(cafile="ca/cassette-ca.pem")
            client = http.client.HTTPSConnection("127.0.0.1", server.port, context=trust)
            client.set_tunnel(ORIGIN.removeprefix("https://"))
            began = time.perf_counter()
            for number, body in enumerate(bodies):
                client.request("POST", OPENAI, body, HEADERS)
                said = client.getresponse().read().decode()
                verify(answer_id(number) in said, said)
                if number % 100 == 99:
                    client.close()  # the next call opens a new tunnel
            return time.perf_counter() - began, server.memory("VmHWM")

    yield from _grown("Forward proxy, {:,} calls over TLS", 10_000, measure)


def plugin():
    yield from _grown("The pytest plugin, {} tests", 200, lambda n: recorded_suite(OUR_PLUGIN, n)())


def tables():
    def measure(count):
        command = sys.executable, "-c", _ON_A_TERMINAL, CASSETTE, "show", tape(count)
        done = run(*command, env={"TERM": "xterm-256color", "COLUMNS": "120"}, says=["\x1b["])
        verify(done.stdout.count("gpt-4o") >= count, "rows are missing")
        return done

    yield from _grown("`show` on a terminal, {:,} rows", 10_000, measure)


def growth():
    def lint(count):
        return run(CASSETTE, "lint", faulty_fixtures(count), status=(1,), says=["unreachable"])

    def diff(kind, events):
        says = [f"events[{events - 1}].author"] if kind == "every" else ["events["]
        files = snapshots(events, kind)
        done = run(CASSETTE, "diff", *files, "--format", "json", status=(1,), says=says)
        return *done[:2], sum(file.stat().st_size for file in files)

    yield from _grown("`lint`, {:,} fixtures", 45_000, lint)
    for kind, how in ("few", "three differ"), ("every", "all differ"), ("alike", "all alike"):
        work, small, large = f"`diff`, 20,000 events, {how}", diff(kind, 2_000), diff(kind, 20_000)
        yield from _compared(work, small, large)
        yield within(f"{work}: peak memory", large[1], "its input", large[2], 10, size)
