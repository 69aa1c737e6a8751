"""Streams while recording and on replay."""

import http.client
import sys
import threading
import time
from contextlib import suppress

import pytest

from cassette.http.aws_frames import encode_frame
from cassette.http.streams import EventSplitter
from support.chat import OPENAI, chat
from support.command import run, serving
from support.tapes import read_tape, recording
from support.upstream import upstream

EVENTS = [b"data: one\n\n", b"data: two\n\n", b"data: [DONE]\n\n"]


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.yaml"


def open_stream(server):
    connection = server.connect()
    connection.request("POST", "/stream", b"{}")
    return connection, connection.getresponse()


def test_events_reach_the_client_as_they_come_and_keep_their_pace(tape):
    first_read = threading.Event()

    def script(call):
        call.begin()
        call.chunk(EVENTS[0])
        assert first_read.wait(20)
        for event in EVENTS[1:]:
            time.sleep(0.2)
            call.chunk(event)
        call.end()

    with recording(tape, script=script) as server:
        connection, response = open_stream(server)
        assert response.read(len(EVENTS[0])) == EVENTS[0]
        first_read.set()
        assert response.read() == b"".join(EVENTS[1:])
        connection.close()
    stored = read_tape(tape)[0].response
    assert list(stored.chunks) == EVENTS
    assert sum(stored.delays_ms) >= 390
    # At this speed the second event is hours away, so only a paced replay withholds it.
    with serving("replay", tape, "--speed", "0.00001") as server:
        connection = server.connect()
        connection.timeout = 0.5
        connection.request("POST", "/stream", b"{}")
        with pytest.raises(TimeoutError):
            connection.getresponse().read()
        connection.close()
    with serving("replay", tape, "--speed", "4") as server:
        assert server.post("/stream", {}).body == b"".join(EVENTS)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_call_is_saved_whole_when_the_client_leaves_at_the_end_marker(tape, ending):
    may_close = threading.Event()

    def script(call):
        call.begin()
        call.chunk(b"".join(EVENTS))
        may_close.wait(20)
        call.chunk(b": bye\n\n")
        call.end()

    with recording(tape, script=script) as server:
        connection, response = open_stream(server)
        response.read(len(b"".join(EVENTS)))
        connection.close()
        if ending == "kill":
            server.kill()
        threading.Timer(0.3, may_close.set).start()
    (record,) = read_tape(tape)
    assert record.response.body == b"".join(EVENTS) + b": bye\n\n" * (ending == "stop")
    assert not record.response.cut_off


def test_a_stream_that_breaks_stays_broken_until_it_is_recorded_again(tape):
    def dying(call):
        call.begin()
        call.chunk(EVENTS[0])
        time.sleep(0.1)
        call.die()

    with recording(tape, script=dying) as server, pytest.raises(http.client.IncompleteRead):
        server.post("/stream", {})
    assert "cut_off: true" in tape.read_text()
    with serving("replay", tape) as server, pytest.raises(http.client.IncompleteRead) as broken:
        server.post("/stream", {})
    assert broken.value.partial == EVENTS[0]
    with recording(tape, script=lambda call: call.stream(EVENTS)) as server:
        assert server.post("/stream", {}).outcome == "recorded"
    assert [record.response.cut_off for record in read_tape(tape)] == [False]


@pytest.mark.parametrize(("sent", "cut_off"), [(26, True), (-10, True), (-1, False)])
def test_a_stream_that_breaks_inside_its_last_event_is_not_whole(tape, sent, cut_off):
    last = b'event: response.completed\ndata: {"type":"response.completed","response":{}}\n\n'

    def dying(call):
        call.begin()
        call.chunk(EVENTS[0] + last[:sent])
        time.sleep(0.1)
        call.die()

    with recording(tape, script=dying) as server, suppress(http.client.IncompleteRead):
        server.post("/v1/responses", {"model": "m", "input": "hi", "stream": True})
    assert read_tape(tape)[0].response.cut_off == cut_off


def test_a_chat_stream_without_framing_is_judged_by_its_end(tape):
    def script(call):
        call.head(200, [("content-type", "text/event-stream"), ("connection", "close")])
        call.wfile.write(b'data: {"choices":[{"index":0,"delta":{"content":"Hel"}}]}\n\n')

    with recording(tape, script=script) as server, pytest.raises(http.client.IncompleteRead):
        server.post(OPENAI, chat("a", stream=True))
    assert read_tape(tape)[0].response.cut_off


def test_a_character_an_event_and_a_secret_may_each_be_split(tape):
    key = "amber4-Thicket2-falcon"
    body = f"data: é {key}\n\ndata: two\n\n".encode()

    def script(call):
        call.begin()
        for start, end in ((0, 7), (7, 15), (15, 32), (32, 99)):
            call.chunk(body[start:end])
            time.sleep(0.02)
        call.end()

    with recording(tape, script=script) as server:
        assert server.post("/stream", {}, {"x-api-key": key}).body == body
    assert "    - 'data: é REDACTED'\n    - 'data: two'\n" in tape.read_text()


def subscription(closed):
    """A script that sends one event, and sets `closed` once its client has gone."""

    def script(call):
        call.begin()
        call.chunk(EVENTS[0])
        call.rfile.read(1)
        closed.set()

    return script


@pytest.mark.parametrize("client_leaves", [True, False])
def test_a_subscription_ends_with_its_client_or_the_run_and_replays_open(tape, client_leaves):
    closed = threading.Event()
    with recording(tape, script=subscription(closed)) as server:
        connection, response = open_stream(server)
        assert response.read(len(EVENTS[0])) == EVENTS[0]
        if client_leaves:
            connection.close()
            assert closed.wait(20)
    connection.close()
    stored = read_tape(tape)[0].response
    assert (stored.left_open, stored.abandoned, stored.cut_off) == (True, False, False)
    assert server.status == 0
    for mode in ("replay", "record"):
        with serving(mode, tape) as server:
            connection, response = open_stream(server)
            assert response.read(len(EVENTS[0])) == EVENTS[0]
            connection.sock.settimeout(0.1)
            with pytest.raises(TimeoutError):
                response.read(1)
        connection.close()
        assert (server.status, "waiting" in server.stderr) == (0, False)


@pytest.mark.parametrize("status", [0, 3])
def test_only_a_program_that_succeeds_is_trusted_to_have_left_a_stream_on_purpose(tape, status):
    code = "import os, urllib.request as u; u.urlopen(os.environ['CASSETTE_URL']).readline()"
    with upstream(subscription(threading.Event())) as api:
        command = [sys.executable, "-c", f"{code}; exit({status})"]
        assert run("record", tape, "--upstream", api.url, "--", *command).returncode == status
    stored = read_tape(tape)[0].response
    assert (stored.left_open, stored.cut_off) == (status == 0, status != 0)


def test_a_models_stream_is_read_to_its_end_long_after_its_client_has_left(tape):
    def script(call):
        call.begin()
        call.chunk(EVENTS[0])
        time.sleep(1)
        call.chunk(EVENTS[2])
        call.end()

    with recording(tape, script=script) as server:
        connection = server.connect()
        connection.request("POST", OPENAI, b"{}")
        connection.getresponse().read(len(EVENTS[0]))
        connection.close()
    stored = read_tape(tape)[0].response
    assert stored.chunks == (EVENTS[0], EVENTS[2])
    assert not (stored.left_open or stored.abandoned or stored.cut_off)


@pytest.mark.parametrize(
    ("framing", "events"),
    [
        ("sse", [b"data: 1\r\n\r\n", b"a: 2\ndata: 3\n\n", b"data: 4\r\r"]),
        ("lines", [b"{}\n", b"[1]\n"]),
        ("aws", [encode_frame({"a": "b"}, b"x" * 300), encode_frame({}, b"")]),
    ],
)
def test_events_are_found_however_the_stream_is_cut_up(framing, events):
    body = b"".join(events)
    for size in range(1, len(body) + 1):
        splitter = EventSplitter(framing)
        found = []
        for at in range(0, len(body), size):
            found += splitter.feed(body[at : at + size])
        assert (found, splitter.unfinished) == (events, b"")


def test_an_mcp_address_that_comes_in_pieces_leads_to_the_proxy(tape):
    def script(call):
        call.begin()
        for piece in (b"event:", b"endpoint\ndata:", b"/messages?session=1", b"\n\n"):
            call.chunk(piece)
            time.sleep(0.05)
        call.end()

    with (
        upstream(script) as api,
        serving("record", tape, "--upstream", f"tools={api.url}") as server,
    ):
        stream = server.send("GET", "/~tools/sse", headers={"accept": "text/event-stream"})
    assert stream.body == b"event:endpoint\ndata:/~tools/messages?session=1\n\n"


@pytest.mark.parametrize("ends_well", [True, False])
def test_a_stream_that_ends_within_an_mcp_address_keeps_its_tail(tape, ends_well):
    sent = b"event: endpoint\ndata: /mess"

    def script(call):
        call.begin()
        call.chunk(sent)
        time.sleep(0.05)
        call.end() if ends_well else call.die()

    def read(server):
        try:
            return server.send("GET", "/sse", headers={"accept": "text/event-stream"}).body, True
        except http.client.IncompleteRead as error:
            return error.partial, False

    with recording(tape, script=script) as server:
        assert read(server) == (sent, ends_well)
    with serving("replay", tape) as server:
        assert read(server) == (sent, ends_well)
