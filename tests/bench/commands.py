"""Whole processes: diff, lint, and how soon each command starts."""

import json
import os
import sys
from pathlib import Path

from bench.harness import (
    CASSETTE,
    NODE_BIN,
    PEERS,
    PEERS_PYTHON,
    ROUNDS,
    SEED,
    ahead,
    cassette,
    interleaved,
    run,
    size,
    within,
)
from bench.inputs import question, record, tape
from bench.matching import edited

from support import fixture_sets
from support.snapshots import benchmark_pair
from support.tapes import write_tape

_CALLS_IN_100_MB = 42_200
_TEXTS = "import sys; a, b = (open(file, encoding='utf-8').read() for file in sys.argv[1:]); "
_DEEPDIFF_RS = _TEXTS + "import deepdiff_rs; print(deepdiff_rs.diff_json(a, b))"
_DEEPDIFF = (
    _TEXTS
    + "import deepdiff, json; print(deepdiff.DeepDiff(json.loads(a), json.loads(b)).to_json())"
)
_EMPTY_TYPER = """
import typer

app = typer.Typer()


@app.command()
def command(file: str):
    pass


app()
"""


def timing(*command, **checks):
    return lambda: run(*command, **checks).seconds


def snapshots(events, kind="few"):
    files = Path(f"a-{events}.json"), Path(f"b-{events}.json")
    for file, value in zip(files, benchmark_pair(events, seed=SEED, kind=kind), strict=True):
        file.write_text(json.dumps(value, ensure_ascii=False), encoding="utf-8")
    return files


def _diffing(events):
    """The pair has an edited author, a lost event and a moved one."""
    files = snapshots(events)
    says = ".author", "system", f"events[{events // 2}]", "moved"
    return files, timing(CASSETTE, "diff", *files, status=(1,), says=says)


def diff():
    """The peers compare by position, and so also report each generated id and time."""
    for events, targets in (200, (None, None)), (20_000, (2, 25)):
        files, us = _diffing(events)
        rust, plain = (
            timing(PEERS_PYTHON, "-c", code, *files, says=['"system"'])
            for code in (_DEEPDIFF_RS, _DEEPDIFF)
        )
        ours, theirs = interleaved(us, rust)
        work = f"`diff`, {events:,} events"
        yield ahead(work, ours, "deepdiff-rs", theirs, targets[0])
        yield ahead(work, ours, "DeepDiff, one run", plain(), targets[1])
    yield from _every_event(20_000)
    yield from _long_tapes()


def _every_event(events):
    files = snapshots(events, "every")
    says = [f"events[{events - 1}].author", '"agent-2"']
    table, report, theirs = interleaved(
        timing(CASSETTE, "diff", *files, status=(1,), says=says),
        timing(CASSETTE, "diff", *files, "--format", "json", status=(1,), says=says),
        timing(PEERS_PYTHON, "-c", _DEEPDIFF_RS, *files, says=['"agent-2"']),
    )
    work = f"`diff`, {events:,} events that all differ"
    yield ahead(work, table, "deepdiff-rs", theirs, 1)
    yield ahead(f"{work}, as JSON", report, "deepdiff-rs", theirs, 1)


def _long_tapes():
    """The second was recorded after an edit of the system prompt, so every reply differs too."""

    def recorded_again(number):
        body = question(number)
        body["messages"][0]["content"] += " Be kind."
        return record(_CALLS_IN_100_MB + number, body)

    old = tape(_CALLS_IN_100_MB)
    new = write_tape(Path("again.yaml"), list(map(recorded_again, range(_CALLS_IN_100_MB))))
    says = ["Be kind.", f"calls[{_CALLS_IN_100_MB - 1}].response.text"]
    work = f"Peak memory of `diff`, two tapes of {size(old.stat().st_size)} whose calls all differ"
    for output_format in "table", "json":
        done = run(CASSETTE, "diff", old, new, "--format", output_format, status=(1,), says=says)
        yield within(f"{work}, as {output_format}", done.peak, "the limit", 600e6, 1, size)


def faulty_fixtures(count):
    return fixture_sets.write_folder(f"fixtures-{count}", count, SEED, faults=0.1)


def lint():
    if named := os.environ.get("FIXTURES"):
        folder, work, says = PEERS.parent / named, f"`lint`, {Path(named).name}", []
    else:
        folder, work, says = faulty_fixtures(4_500), "`lint`, 4,500 fixtures", ["unreachable"]
    ours, theirs = interleaved(
        timing(CASSETTE, "lint", folder, status=(0, 1), says=says),
        timing(NODE_BIN / "aimock", "validate", folder, status=(0, 1), says=["fixture"]),
        rounds=ROUNDS * 2,
    )
    yield within(work, ours, "`aimock validate`", theirs, 2)


def start():
    small = tape(10)
    Path("empty.py").write_text(_EMPTY_TYPER)
    Path("request.json").write_text(json.dumps(edited(3)))
    entries = fixture_sets.generate(10, SEED, faults=1)
    fixtures = fixture_sets.save(Path("fixtures.json"), entries)

    def until_listening():
        with cassette("replay", small) as server:
            return server.seconds_to_listen

    sides = {
        "`diagnose`, a small file": timing(
            CASSETTE, "diagnose", "request.json", small, status=(1,), says=["text-changed"]
        ),
        "`lint`, a small file": timing(
            CASSETTE, "lint", fixtures, status=(0, 1), says=[fixtures.name]
        ),
        "`diff`, a small file": _diffing(12)[1],
        "`show`, a small file": timing(CASSETTE, "show", small, says=["gpt-4o"]),
        "`replay`, until it listens": until_listening,
    }
    empty, wrapped, *found = interleaved(
        timing(sys.executable, "empty.py", small),
        timing(CASSETTE, "replay", small, "--", "echo", "wrapped", says=["wrapped"]),
        *sides.values(),
        rounds=ROUNDS * 5,
    )
    for work, ours in zip(sides, found, strict=True):
        yield within(work, ours, "an empty Typer command", empty, 1.3)
    yield within("`replay -- echo`", wrapped, "`replay`, until it listens", found[-1], 1.5)
