"""What a running server holds."""

from functools import partial

from bench.harness import size, within
from bench.inputs import tape
from bench.load import Load
from bench.serving import fixture_load, recorded, replay


def loaded():
    file = tape(10_000)
    with replay(tape(1)) as empty, replay(file) as first, replay(file) as second:
        for server, field, when, target in (
            (first, "VmHWM", "while loading for the first time", 3),
            (second, "VmHWM", "while loading again", 3),
            (second, "VmRSS", "once loaded", 3),
        ):
            taken = server.memory(field) - empty.memory(field)
            work = f"Memory for a tape of 10,000 calls, {when}"
            yield within(work, taken, "its file", file.stat().st_size, target, size)


def million():
    """One server has a tape and fixtures, and is asked for them in turns."""
    with fixture_load(partial(replay, tape(1_000)), 1_000) as fixtures:
        loads = fixtures, Load(fixtures.server, recorded(1_000), "spacing")

        def after(requests):
            while sum(load.sent for load in loads) < requests:
                for load in loads:
                    load()
            return fixtures.server.memory("VmRSS")

        early, late = after(100_000), after(1_000_000)
    yield within("Server memory after a million requests", late, "after 100,000", early, 1.1, size)
