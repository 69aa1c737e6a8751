"""WebSockets through the real command: the official SDKs, and a plain client for the details."""

import json
import os
import re
import sys
import time
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from random import Random
from uuid import uuid4

import pytest
import yaml
from websockets.exceptions import ConnectionClosed

from support.command import run, run_json, serving
from support.live_api import hear, opened, recording, say, upstream

PROGRAMS = Path(__file__).parent / "programs"
NODE_MODULES = Path(os.environ.get("NODE_PACKAGES", ""), "node_modules")
needs_node = pytest.mark.skipif(
    not (NODE_MODULES / "@google/genai").exists(),
    reason="NODE_PACKAGES names no folder with openai, ws and @google/genai",
)
KEY = "sk-proj-" + "Zk3vQ8mT1xWb7RcY" * 3
SOUND = Random(1).randbytes(6000)


def model(socket):
    """Realtime, Responses or Gemini Live, by the path. Its ids and words are new every time."""
    path = socket.request.path
    if "realtime" in path:
        say(socket, type="session.created", session={"id": f"sess_{uuid4().hex}"})
    for message in map(json.loads, socket):
        word = uuid4().hex[:6]
        if "setup" in message:
            socket.send(b'{\n  "setupComplete": {}\n}\n')
        elif "Bidi" in path:
            turn = {"modelTurn": {"parts": [{"text": word}]}}
            socket.send(json.dumps({"serverContent": turn}).encode())
            socket.send(b'{"serverContent": {"turnComplete": true}}')
        elif message["type"] == "response.create":
            lane = {key: message[key] for key in ("stream_id",) if key in message}
            for delta in ("Hello ", word):
                say(socket, type="response.output_text.delta", delta=delta, **lane)
            last = "response.done" if "realtime" in path else "response.completed"
            say(socket, type=last, response={"id": f"resp_{uuid4().hex}"}, **lane)
        elif message["type"] == "input_audio_buffer.commit":
            say(socket, type="response.output_audio.delta", delta=b64encode(SOUND).decode())
            say(socket, type="committed", to=message["event_id"])


def echo(socket):
    for message in socket:
        if message == "bye":
            socket.close(4001, "as you wish")
        if message == "slow":
            time.sleep(0.6)
        socket.send(message)


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "t.yaml"


@pytest.mark.parametrize(
    ("sdk", "api"),
    [
        ("python", "realtime"),
        ("python", "responses"),
        ("python", "gemini"),
        pytest.param("node", "realtime", marks=needs_node),
        pytest.param("node", "responses", marks=needs_node),
        pytest.param("node", "gemini", marks=needs_node),
    ],
)
def test_an_sdk_sees_the_same_events_offline_and_an_edit_misses_until_accepted(tape, sdk, api):
    program = [sys.executable, PROGRAMS / "live_client.py"]
    if sdk == "node":
        program = ["node", PROGRAMS / "live_client.cjs"]
    env = {"NODE_PATH": str(NODE_MODULES)}
    with upstream(model) as url:
        upstreams = ["--upstream", f"openai={url}", "--upstream", f"gemini={url}"]
        keys = {"OPENAI_API_KEY": KEY, "GEMINI_API_KEY": KEY}
        live = run("record", tape, *upstreams, "--", *program, api, "Say hello", env=env | keys)
    assert live.returncode == 0, live.stderr
    assert live.stdout.count("\n") >= 2
    assert KEY not in tape.read_text()

    replayed = run("replay", tape, "--fail-unused", "--", *program, api, "Say hello", env=env)
    assert (replayed.returncode, replayed.stdout) == (0, live.stdout), replayed.stderr
    changed = run("replay", tape, "--", *program, api, "Say goodbye", env=env)
    assert changed.returncode == 1
    assert "[-hello-]{+goodbye+}" in changed.stdout.replace("-] {+", "-]{+")

    for command in ("accept", "replay"):
        edited = run(command, tape, "--", *program, api, "Say hello, please", env=env)
        assert (edited.returncode, edited.stdout) == (0, live.stdout), edited.stderr


def test_frames_close_codes_subprotocols_and_pace_are_kept(tape):
    def converse(server):
        with opened(server, "/chat", subprotocols=["a", "b"]) as socket:
            assert socket.subprotocol == "b"
            for message in ("é\n", b"\xff\x00" * 40, b"text in binary", "", ["in ", "parts"]):
                socket.send(message)
                assert socket.recv(10) == (message if type(message) is not list else "in parts")
            began = time.monotonic()
            socket.send("slow")
            socket.recv(10)
            waited = time.monotonic() - began
            socket.send("bye")
            with pytest.raises(ConnectionClosed):
                socket.recv(10)
            assert (socket.protocol.close_code, socket.protocol.close_reason) == (
                4001,
                "as you wish",
            )
            return waited

    with recording(tape, echo, subprotocols=["b"]) as server:
        converse(server)
    assert server.status == 0, server.stderr
    with serving("replay", tape, "--speed", 2) as server:
        assert converse(server) >= 0.29
    assert server.status == 0


def speak(server, sound, size, *, commit=True):
    with opened(server) as socket:
        hear(socket)
        for start in range(0, len(sound), size):
            audio = b64encode(sound[start : start + size]).decode()
            say(socket, type="input_audio_buffer.append", audio=audio, event_id=str(start))
        event_id = f"evt_{uuid4().hex}"
        if commit:
            say(socket, type="input_audio_buffer.commit", event_id=event_id)
        first = hear(socket)
        if first["type"] != "error":
            assert hear(socket)["to"] == event_id
        return first


def test_audio_counts_as_bytes_and_stays_out_of_the_way(tape):
    with recording(tape, model) as server:
        live = speak(server, SOUND, 500)
    lines = tape.read_text().splitlines()
    assert len(lines) < 50
    assert [line.split()[0] for line in lines if len(line) > 200] == ["media:"]
    with serving("replay", tape) as server:
        assert speak(server, SOUND, 777) == live
        assert "audio" in speak(server, SOUND[:-1], 6000)["error"]["message"]
        # The server closes on a changed byte at once, so a commit would race with that.
        changed = SOUND[:3000] + bytes([SOUND[3000] ^ 1]) + SOUND[3001:]
        assert "audio" in speak(server, changed, 6000, commit=False)["error"]["message"]


def turn(socket, words, **more):
    say(socket, type="response.create", model="m", input=words, **more)
    return [hear(socket) for _ in range(3)]


def test_dialogues_on_one_url_are_told_apart_by_their_messages(tape):
    def converse(server, words):
        with opened(server, "/v1/responses") as socket:
            earlier = turn(socket, "Hi")[-1]["response"]["id"]
            return turn(socket, words, previous_response_id=earlier)

    with recording(tape, model) as server:
        live = {words: converse(server, words) for words in ("One", "Two")}
    with serving("replay", tape, "--fail-unused", "--no-repeat") as server:
        for words in ("Two", "One"):
            assert converse(server, words) == live[words]
    assert server.status == 0, server.stderr

    with recording(tape, model) as server:
        anew = converse(server, "Two")
    assert len(run_json("show", tape)[1]) == 2
    with serving("replay", tape) as server:
        assert (converse(server, "Two"), converse(server, "One")) == (anew, live["One"])


def test_lanes_replay_in_any_order(tape):
    with recording(tape, model) as server, opened(server, "/v1/responses") as socket:
        live = {lane: turn(socket, "Hi", stream_id=lane) for lane in "ab"}
    with serving("replay", tape) as server, opened(server, "/v1/responses") as socket:
        assert {lane: turn(socket, "Hi", stream_id=lane) for lane in "ba"} == live


def test_a_killed_recorder_keeps_what_its_client_had_received(tape):
    tape.write_text("# kept\ncassette: 1\ncalls:\n")
    with recording(tape, echo) as server, opened(server) as socket:
        for message in ("one", json.dumps({"api_key": KEY})):
            socket.send(message)
            socket.recv(10)
        server.kill()
    assert KEY not in tape.read_text()
    assert "before either side closed it" in run("lint", tape).stdout
    with recording(tape, echo) as server, opened(server, "/other"):
        pass
    assert tape.read_text().startswith("# kept")
    assert "continues" not in tape.read_text()
    with serving("replay", tape) as server, opened(server) as socket:
        socket.send("one")
        assert socket.recv(10) == "one"
        socket.send(json.dumps({"api_key": "another-key-0123456789"}))
        assert hear(socket) == {"api_key": "REDACTED"}


def spell(socket):
    """Streams back the words that it is sent, three characters at a time."""
    for words in socket:
        for start in range(0, len(words), 3):
            say(socket, type="text.delta", delta=words[start : start + 3])
        say(socket, type="done")


def spelled(socket, words):
    socket.send(words)
    return "".join(event["delta"] for event in iter(lambda: hear(socket), {"type": "done"}))


def deltas_in(tape):
    return "".join(re.findall(r"""delta['"]?: ['"]?([\w-]*)""", tape.read_text()))


def test_a_killed_recorder_leaves_no_secret_that_came_in_pieces(tape):
    words = f"Use {KEY} or {KEY[:-4]}abcd"
    with recording(tape, spell) as server, opened(server) as one, opened(server, "/b") as two:
        for socket in (one, two):
            socket.send(words)
        for socket in (one, two):
            while hear(socket)["type"] != "done":
                pass
        server.kill()
    assert "continues" in tape.read_text()
    assert "leaked-secret" not in run("lint", tape).stdout
    with serving("replay", tape) as server:
        for path in ("/v1/realtime", "/b"):
            with opened(server, path) as socket:
                assert spelled(socket, words) == "Use REDACTED or REDACTED"


@pytest.mark.parametrize(
    ("kind", "cure"),
    [("finished", "scrub"), ("cassetter", "scrub"), ("killed", "scrub"), ("killed", "record")],
)
def test_a_stored_secret_in_pieces_is_found_and_masked(tape, kind, cure):
    events = [{"delta": KEY[start : start + 5]} for start in range(0, len(KEY), 5)]
    messages = [{"from": "server", "json": event} for event in events]
    call = {"request": {"method": "WEBSOCKET", "url": "/chat"}, "response": {"status": 101}}
    content = {"cassette": 2, "calls": [call]}
    if kind == "finished":
        call["response"]["messages"] = messages
    elif kind == "killed":
        content["calls"] += [{"continues": 0, "messages": [message]} for message in messages]
    else:
        frames = [{"direction": "recv", "body": {"type": "json", "content": e}} for e in events]
        entry = {"uri": "wss://example.test/chat", "frames": frames}
        content = {"version": 1, "interactions": [], "ws_interactions": [entry]}
    tape.write_text(yaml.safe_dump(content, sort_keys=False))
    assert deltas_in(tape) == KEY
    assert "leaked-secret" in run("lint", tape).stdout
    if cure == "scrub":
        assert run("scrub", tape).returncode == 0
    else:
        with recording(tape, echo) as server, opened(server, "/other"):
            pass
    assert deltas_in(tape) == "REDACTED"


def test_convert_appends_to_a_killed_recorders_tape(tape, tmp_path):
    def call(url):
        return {"request": {"method": "WEBSOCKET", "url": url}, "response": {"status": 101}}

    more = {"continues": 0, "messages": [{"from": "server", "text": "hi"}]}
    tape.write_text(yaml.safe_dump({"cassette": 2, "calls": [call("/a"), more, call("/b")]}))
    other = tmp_path / "other.yaml"
    other.write_text(yaml.safe_dump({"cassette": 2, "calls": [call("/c")]}))
    done = run("convert", tape, other, "-o", tape)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"url: (\S+)", tape.read_text()) == ["/a", "/b", "/c"]


def test_a_message_past_the_limit_is_refused(tape):
    with recording(tape, echo) as server, opened(server) as socket:
        # The head of a masked binary frame of 1 GB
        socket.socket.sendall(b"\x82\xff" + (1 << 30).to_bytes(8) + bytes(4))
        with pytest.raises(ConnectionClosed):
            socket.recv(10)
        assert socket.protocol.close_code == 1009
    assert server.status == 1
    assert "a message is over 32 MB" in server.stderr


def test_a_client_that_goes_on_sending_past_the_limit_gets_one_error(tape):
    with recording(tape, echo) as server, opened(server) as socket:
        socket.socket.sendall(b"\x82\xff" + (1 << 30).to_bytes(8) + bytes(4))
        with suppress(OSError):
            for _ in range(40):
                socket.socket.sendall(bytes(1 << 20))
    assert server.stderr.count("error:") == 1


def test_a_recording_that_ended_at_the_limit_ends_there_in_replay(tape):
    def lavish(socket):
        socket.send("hello")
        socket.recv()
        socket.socket.sendall(b"\x82\x7f" + (1 << 30).to_bytes(8))
        socket.recv()

    for run_of in (recording(tape, lavish), serving("replay", tape)):
        with run_of as server, opened(server) as socket:
            assert socket.recv(10) == "hello"
            socket.send("more")
            with pytest.raises(ConnectionClosed, match=r"1011.* a message is over 32 MB"):
                socket.recv(10)


def test_accept_counts_a_websocket_once_however_many_messages_changed(tape):
    def converse(server, tone):
        with opened(server, "/v1/responses") as socket:
            for question in ("Where?", "Why?"):
                brief = f"You are a guide to Rome. Be {tone}"
                say(socket, type="response.create", model="m", instructions=brief, input=question)
                while hear(socket)["type"] != "response.completed":
                    pass

    with recording(tape, model) as server:
        converse(server, "short")
    with serving("accept", tape) as server:
        converse(server, "kind")
    assert re.findall(r"\d+ calls?", server.stderr) == ["1 call", "1 call"], server.stderr


def test_cassetters_entries_replay(tape):
    def frame(direction, kind, content):
        body = {"type": "text" if kind == "text" else "binary", "content": content}
        return {"direction": direction, "frame_type": kind, "body": body, "offset_ms": 1}

    frames = [frame("send", "text", "hi"), frame("recv", "binary", "ff00")]
    frames.append(frame("recv", "close", "0fa16279"))
    entry = {"uri": "wss://example.test/chat", "headers": {}, "frames": frames}
    tape.write_text(json.dumps({"version": 1, "interactions": [], "ws_interactions": [entry]}))
    with serving("replay", tape) as server, opened(server, "/chat") as socket:
        socket.send("hi")
        assert socket.recv(10) == b"\xff\x00"
        with pytest.raises(ConnectionClosed, match=r"4001.* by"):
            socket.recv(10)


def test_show_diff_scrub_and_convert_understand_a_dialogue(tmp_path):
    def steady(socket):
        say(socket, type="session.created", event_id=uuid4().hex, id=f"sess_{uuid4().hex}")
        for delta in hear(socket)["pieces"]:
            say(socket, type="text.delta", delta=delta)

    one, two = tmp_path / "one.yaml", tmp_path / "two.yaml"
    with upstream(steady) as url:
        for tape, pieces in ((one, ["Good ", "day"]), (two, ["Go", "od d", "ay"])):
            with serving("record", tape, "--upstream", url) as server, opened(server) as socket:
                say(socket, pieces=pieces)
                list(socket)
    status, [report] = run_json("diff", one, two)
    assert status == 1
    assert all("messages.client[0].pieces" in found["field_path"] for found in report["diffs"])
    assert run_json("show", one)[1][0]["messages"] == 5
    converted = run("convert", one, "-o", tmp_path / "out.har")
    assert "a WebSocket, which only cassette's own format holds" in converted.stderr

    one.write_text(one.read_text().replace("delta: day", f"delta: {KEY}"))
    assert "leaked-secret" in run("lint", one).stdout
    assert run("scrub", one).returncode == 0
    assert KEY not in one.read_text()
