"""Each feature through each way in that has it, at ten times the usual size and beside that.

Whole processes are timed, once each.
"""

import sys
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

from bench.harness import CASSETTE, HERE, cassette, run, verify, within
from bench.inputs import asking, prompt, tape
from bench.scaling import LEAKED

from support import fixture_sets
from support.tapes import read_tape

_USUAL = 100
_SIZES = (_USUAL, _USUAL * 10)
_WITH_FRAMEWORKS = HERE.parents[1] / ".venv-extras/bin"
_TEST = """
import agent, pytest

@pytest.mark.cassette
def test_agent():
    agent.{work}({count})
"""
_BLOCK = """
import agent, cassette

with cassette.use({file!r}, record={record}):
    agent.{work}({count})
"""


# A way in runs `agent.py`'s work on the tape that is called `name`, and gives the seconds.


def _command(env, name, mode, work, count, flags=()):
    agent = sys.executable, HERE / "agent.py", work, count
    return run(CASSETTE, mode, f"{name}.yaml", *flags, "--", *agent, env=env).seconds


def _plugin(env, name, mode, work, count):
    file = Path(f"test_{name}.py")
    file.write_text(_TEST.format(work=work, count=count))
    flags = [] if mode == "replay" else [f"--cassette-{mode}"]
    pytest = sys.executable, "-m", "pytest", "--disable-plugin-autoload"
    plugin = "-p", "cassette.pytest_plugin"
    return run(*pytest, *plugin, *flags, file, says=["1 passed"], env=env).seconds


def _api(env, name, mode, work, count):
    block = _BLOCK.format(file=f"{name}.yaml", record=mode == "record", work=work, count=count)
    return run(sys.executable, "-c", block, env=env).seconds


_WAYS = {"command": _command, "plugin": _plugin, "API": _api}


@contextmanager
def _provider():
    """The environment that leads the agent to a provider, which is gone after the block."""
    answers = fixture_sets.save(Path("answers.json"), [fixture_sets.says("Moved", userMessage="M")])
    with cassette("replay", answers) as server:
        yield {"OPENAI_BASE_URL": f"{server.url}/v1", "PYTHONPATH": str(HERE)}


def _row(work, measure):
    """`work` has a place for the size, for which `measure` gives the seconds."""
    small, large = map(measure, _SIZES)
    return within(work.format(f"{_SIZES[1]:,}"), large, f"{_USUAL} of them", small, 12)


def _named(way, env, name, mode, work, count):
    return _WAYS[way](env, f"{name}_{way}_{count}", mode, work, count)


def _tapes_of(name):
    return [file for file in Path().rglob("*.yaml") if name in str(file)]


def _round_trips(work, what):
    with _provider() as env:
        for way in _WAYS:
            yield _row(f"Recording {what}, {way}", partial(_named, way, env, work, "record", work))
    for way in _WAYS:
        yield _row(f"Replaying {what}, {way}", partial(_named, way, env, work, "replay", work))


def dialogues():
    yield from _round_trips("mcp", "{} MCP calls over stdio")
    yield from _round_trips("websocket", "{} turns on a WebSocket")


def masking():
    yield from _round_trips("secrets", "{} calls that each hold a password")
    texts = [file.read_text() for file in _tapes_of("secrets")]
    verify(len(texts) == 6 and "Xk29vLq7Tz" not in "".join(texts), "a password is left")

    def scrub(count):
        file = tape(count, lambda n: asking(f"{prompt(n)} Use {LEAKED}{n}."), "leaky")
        seconds = run(CASSETTE, "scrub", file).seconds
        verify(LEAKED not in file.read_text(), "a key is left")
        return seconds

    yield _row("`scrub`, {} calls that each hold a key", scrub)


def accept():
    ways = ("command", "plugin")
    with _provider() as env:
        for way in ways:
            for count in _SIZES:
                _named(way, env, "chat", "record", "chat", count)
    for way in ways:
        measure = partial(_named, way, env, "chat", "accept", "edited")
        yield _row(f"Accepting {{}} edited calls, {way}", measure)
    calls = [call for file in _tapes_of("chat") for call in read_tape(file)]
    edited = sum(b"Be brief." in call.request.body for call in calls)
    verify(edited == sum(_SIZES) * len(ways), f"{edited} calls were accepted")


def seal():
    """Each call opens a connection, which is what the seal stops a program for."""
    with _provider() as env:
        _command(env, "chat", "record", "chat", _SIZES[1])
    for count in _SIZES:
        sealed, unsealed = (
            _command(env, "chat", "replay", "chat", count, [flag])
            for flag in ("--seal", "--no-seal")
        )
        yield within(f"Replaying {count:,} calls, sealed", sealed, "not sealed", unsealed, 1.5)


def verifying():
    with _provider() as env:

        def measure(count):
            _command(env, f"chat_{count}", "record", "chat", count)
            again = "verify", f"chat_{count}.yaml", "--upstream", env["OPENAI_BASE_URL"]
            return run(CASSETTE, *again, says=[f"{count:,}"]).seconds

        yield _row("`verify`, {} calls", measure)


def snapshot():
    if not _WITH_FRAMEWORKS.exists():
        print("bench: snapshot skipped; `make test-backends` installs its needs", file=sys.stderr)
        return

    def measure(count):
        url = f"sqlite:///store-{count}.db"
        folder = Path(f"snapshot-{count}")
        run(
            _WITH_FRAMEWORKS / "python", HERE.parent / "parity/fill_stores.py", "agents", count, url
        )
        done = run(_WITH_FRAMEWORKS / "cassette", "snapshot", f"agents:{url}", "-o", folder)
        verify(len(list(folder.rglob("*.json"))) == count, "sessions are missing")
        return done.seconds

    yield _row("`snapshot`, {} sessions of OpenAI Agents in SQLite", measure)


def features():
    for section in (seal, accept, verifying, dialogues, masking, snapshot):
        Path(section.__name__).mkdir()
        with chdir(section.__name__):
            yield from section()
