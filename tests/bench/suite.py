"""Suites of tests that call `https://api.openai.com`, replayed by each pytest plugin.

Every side runs the same pytest and the same clients, each with only its own plugin, on files that
it has recorded itself. `--cassette-vcr` replays pytest-recording's.
"""

import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench.harness import PEERS, ahead, interleaved, run, upstream, within
from bench.inputs import asking

_TESTS = """
import os

import pytest
{imports}

BASE = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
HEADERS = {{"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}


def question(*numbers, **fields):
    body = {body!r}
    body["messages"][-1]["content"] += str(numbers)
    return body | fields

{setup}

@pytest.mark.{marker}
@pytest.mark.parametrize("number", range({count}))
{test}
"""
_STREAMING = """def test_answer(number):
    for turn in range({calls}):
        body = question(number, turn, stream=True)
        with client.stream("POST", "/chat/completions", json=body) as response:
            events = [line for line in response.iter_lines() if line]
        assert len(events) == 8 and events[-1] == "data: [DONE]"
"""
_STREAMING_ASYNC = """@pytest.mark.asyncio(loop_scope="session")
async def test_answer(number):
    for turn in range(3):
        body = question(number, turn, stream=True)
        async with client.stream("POST", "/chat/completions", json=body) as response:
            events = [line async for line in response.aiter_lines() if line]
        assert len(events) == 8 and events[-1] == "data: [DONE]"
"""
_WITH_NEW_CLIENT = """def test_answer(number):
    with openai.OpenAI(max_retries=0) as client:
        assert client.chat.completions.create(**question(number)).id == "chatcmpl-live"
"""
_STREAMING_WITH_NEW_CLIENT = """def test_answer(number):
    with openai.OpenAI(max_retries=0) as client:
        for turn in range(3):
            chunks = client.chat.completions.create(**question(number, turn, stream=True))
            assert len(list(chunks)) == 7
"""


class Case(NamedTuple):
    """A suite's source, and the flags that it needs."""

    name: str
    imports: str
    setup: str
    test: str
    flags: tuple[str, ...] = ()


class Plugin(NamedTuple):
    """A recorder's plugin, its marker, and the flag that records."""

    name: str
    module: str
    marker: str
    record: str


_CLIENT = "client = httpx.Client(base_url=BASE, headers=HEADERS)"
SHARED = Case("shared", "import httpx", _CLIENT, _STREAMING.format(calls=3))
NO_CALLS = Case("idle", "import httpx", _CLIENT, _STREAMING.format(calls=0))
# What is left when a recorder costs nothing. Each floor has a fixed reply, and matches no request.
_EVENTS = """
EVENTS = 7 * b'data: {"choices": []}\\n\\n' + b"data: [DONE]\\n\\n"
"""
_IN_CLIENT = """
httpx.HTTPTransport.handle_request = lambda *_: httpx.Response(200, content=EVENTS)
"""
_OVER_A_CONNECTION = """
import socket, threading, ryaml

def serve():
    connection, _ = server.accept()
    reply = b"HTTP/1.1 200 OK\\r\\ncontent-length: %d\\r\\n\\r\\n%s" % (len(EVENTS), EVENTS)
    while data := connection.recv(65536):
        if data.endswith(b"}"):
            connection.sendall(reply)

@pytest.fixture(autouse=True)
def tape(request):
    with open(f"{os.environ['TAPES']}/{request.node.name}.yaml") as file:
        assert len(ryaml.loads(file.read())["calls"]) == 3

server = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=serve, daemon=True).start()
BASE = f"http://127.0.0.1:{server.getsockname()[1]}"
"""
_FLOORS = {
    "with no recorder": _IN_CLIENT,
    "that only parse their tapes and call over a connection": _OVER_A_CONNECTION,
}
SHARED_ASYNC = Case(
    "async",
    "import httpx",
    "client = httpx.AsyncClient(base_url=BASE, headers=HEADERS)",
    _STREAMING_ASYNC,
    ("-p", "pytest_asyncio.plugin"),
)
NEW_STREAMING_CLIENTS = Case("streams", "import openai", "", _STREAMING_WITH_NEW_CLIENT)
NEW_CLIENTS = Case("sdk", "import openai", "", _WITH_NEW_CLIENT, ("-p", "xdist.plugin", "-n", "2"))

OUR_PLUGIN = Plugin("tapes", "cassette.pytest_plugin", "cassette", "--cassette-record")
_RECORDING = Plugin("pytest-recording", "pytest_recording.plugin", "vcr", "--record-mode=once")
_CASSETTER = Plugin("cassetter", "cassetter.pytest_plugin", "vcr", "--record-mode=once")


def _pytest(file, count, *flags, env=None):
    return run(
        *(sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", *flags, file),
        says=[f"{count} passed"],
        env={"OPENAI_API_KEY": "sk-bench-0123456789", "PYTHONPATH": _cassetter_alone()}
        | (env or {}),
    )


def _cassetter_alone():
    """A folder from which cassetter can be imported, and no other package of the peers."""
    folder = Path("peers").absolute()
    if not folder.exists():
        folder.mkdir()
        [package] = PEERS.glob("venv/lib/*/site-packages/cassetter")
        (folder / package.name).symlink_to(package)
    return str(folder)


def _recorded(plugin, count, case):
    """The file of a suite that has been recorded from a local server, as if that were OpenAI's."""
    file = Path(f"{plugin.name}-{case.name}-{count}", "test_suite.py")
    # vcrpy's workers race to make this folder.
    (file.parent / "cassettes" / file.stem).mkdir(parents=True)
    body = asking("Move booking ")
    file.write_text(_TESTS.format(marker=plugin.marker, count=count, body=body, **case._asdict()))
    with upstream() as api:
        flags = (*case.flags, "-p", plugin.module, plugin.record)
        _pytest(file, count, *flags, env={"OPENAI_BASE_URL": f"{api.url}/v1"})
    for recording in file.parent.rglob("*.yaml"):
        text = recording.read_text().replace(api.url, "https://api.openai.com")
        recording.write_text(text.replace(f"127.0.0.1:{api.port}", "api.openai.com"))
    return file


def recorded_suite(plugin, count, case=NEW_CLIENTS):
    """Records the suite, and returns what replays it. By then the upstream is gone."""
    return partial(_pytest, _recorded(plugin, count, case), count, *case.flags, "-p", plugin.module)


def _seconds(case, count):
    """The time of a replay with tapes, with --cassette-vcr, and under each of the two peers."""
    recording = _recorded(_RECORDING, count, case)
    on_vcr_files = partial(_pytest, recording, count, *case.flags, "-p")
    replays = (
        recorded_suite(OUR_PLUGIN, count, case),
        partial(on_vcr_files, OUR_PLUGIN.module, "--cassette-vcr"),
        partial(on_vcr_files, _RECORDING.module),
        recorded_suite(_CASSETTER, count, case),
    )
    return interleaved(*(lambda replay=replay: replay().seconds for replay in replays))


def _rows(work, case, count, over_recording, over_cassetter):
    tapes, vcr, recording, cassetter = _seconds(case, count)
    for way, ours in (("tapes", tapes), ("`--cassette-vcr`", vcr)):
        row = f"{count} tests {work}, with {way}"
        yield ahead(row, ours, _RECORDING.name, recording, over_recording)
        yield ahead(row, ours, _CASSETTER.name, cassetter, over_cassetter)


def _floors(count):
    """What a recorder that cost nothing would reach, inside the client and over a connection."""
    case = SHARED._replace(name="floor")
    [tapes] = _recorded(OUR_PLUGIN, count, case).parent.glob("tapes/*")
    replays = [recorded_suite(_RECORDING, count, case)]
    unmarked = {
        "marker": "skipif(False, reason='')",
        "count": count,
        "body": asking("Move booking "),
    }
    for number, setup in enumerate(_FLOORS.values()):
        file = Path(f"test_floor_{number}.py")
        bare = case._replace(setup=_EVENTS + setup + _CLIENT)
        file.write_text(_TESTS.format(**unmarked, **bare._asdict()))
        replays.append(partial(_pytest, file, count, env={"TAPES": str(tapes)}))
    theirs, *floors = interleaved(*(lambda replay=replay: replay().seconds for replay in replays))
    for how, floor in zip(_FLOORS, floors, strict=True):
        work = f"A floor: {count} tests on a shared client {how}"
        yield ahead(work, floor, _RECORDING.name, theirs, None)


def _unused_plugin(count):
    file = Path("test_plain.py")
    file.write_text("".join(f"def test_{number}(): pass\n" for number in range(count)))
    loaded, absent = interleaved(
        lambda: _pytest(file, count, "-p", OUR_PLUGIN.module).seconds,
        lambda: _pytest(file, count).seconds,
    )
    return within(f"{count} tests that do not use the plugin", loaded, "without it", absent, None)


def suite():
    yield from _rows("on a shared client, three streamed calls each", SHARED, 300, 1.5, 1)
    yield from _floors(300)
    yield from _rows("on a shared async client", SHARED_ASYNC, 300, None, None)
    yield from _rows("that make no call", NO_CALLS, 300, None, None)
    work = "with a new SDK client and three streamed calls each"
    yield from _rows(work, NEW_STREAMING_CLIENTS, 300, 2, None)
    yield from _rows(
        "with a new SDK client and one call each, under `-n 2`", NEW_CLIENTS, 200, 2, None
    )
    yield _unused_plugin(300)
