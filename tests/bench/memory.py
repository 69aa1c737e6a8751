"""What a running server holds."""

from bench.harness import size, within
from bench.inputs import tape
from bench.load import Load
from bench.serving import fixture_load, recorded, replay


def loaded():
    file = tape(10_000)
    with replay(tape(1)) as empty, replay(file) as full:
        for field, when, target in ("VmRSS", "once loaded", 4), ("VmHWM", "while loading", None):
            taken = full.memory(field) - empty.memory(field)
            work = f"Memory for a tape of 10,000 calls, {when}"
            yield within(work, taken, "its file", file.stat().st_size, target, size)


def _after(load, requests):
    while load.sent < requests:
        load()
    return load.server.memory("VmRSS")


def _flat(source, load):
    early, late = _after(load, 100_000), _after(load, 1_000_000)
    work = f"Server memory after a million requests, {source}"
    return within(work, late, "after 100,000", early, 1.1, size)


def million():
    with replay(tape(1_000)) as server:
        yield _flat("a tape", Load(server, recorded(1_000), "spacing"))
    with fixture_load(replay, 1_000) as load:
        yield _flat("fixtures", load)
