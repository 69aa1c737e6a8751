"""A WebSocket whose client has changed: `record` again, `accept`, `--misses` and `diagnose`."""

import difflib
import json
import sys
import time
from contextlib import suppress
from uuid import uuid4

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from support.command import run, run_json, serving
from support.live_api import hear, opened, recording, say, upstream

BRIEF = "You are a guide to Rome. Keep your answers short."
EDITED = BRIEF.replace("short", "playful")


class Realtime:
    """A model whose ids and words are new every time. `asked` has what it was paid for."""

    def __init__(self):
        self.asked = []

    def __call__(self, socket):
        session = {"id": f"sess_{uuid4().hex}", "expires_at": time.time()}
        say(socket, type="session.created", event_id=uuid4().hex, session=session)
        items = {}
        for message in map(json.loads, socket):
            if message["type"] == "session.update":
                say(socket, type="session.updated", session=session | message["session"])
            elif message["type"] == "conversation.item.create":
                item = message["item"] | {"id": f"item_{uuid4().hex}"}
                items[item["id"]] = item["content"][0]["text"]
                say(socket, type="conversation.item.added", item=item)
            else:
                [reference] = message["response"]["input"]
                self.asked.append(items[reference["id"]])
                say(
                    socket, type="response.output_text.delta", delta=uuid4().hex, of=reference["id"]
                )


def converse(server, *questions, brief=BRIEF, path="/v1/realtime?model=a", **response):
    """The answers, the last of which may be an error's text."""
    answers = []
    with opened(server, path) as socket:
        hear(socket)
        say(socket, type="session.update", session={"instructions": brief})
        event = hear(socket)
        for question in questions:
            if event["type"] != "error":
                content = [{"type": "input_text", "text": question}]
                item = {"type": "message", "role": "user", "content": content}
                say(socket, type="conversation.item.create", item=item)
                event = hear(socket)
            if event["type"] != "error":
                reference = {"type": "item_reference", "id": event["item"]["id"]}
                say(socket, type="response.create", response={"input": [reference], **response})
                event = hear(socket)
            if event["type"] == "error":
                return [*answers, event["error"]["message"]]
            assert event["of"] == reference["id"]
            answers.append(event["delta"])
    return answers


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The text of a tape with two conversations, and their answers."""
    tape = tmp_path_factory.mktemp("edits") / "t.yaml"
    with recording(tape, Realtime()) as server:
        answers = [converse(server, "Where is the Forum?", "And then?"), converse(server, "Why?")]
    return "# a note\n" + tape.read_text(), answers


@pytest.fixture
def tape(tmp_path, recorded):
    (tmp_path / "t.yaml").write_text(recorded[0])
    return tmp_path / "t.yaml"


def test_an_edit_after_the_models_words_is_recorded_in_one_run(tape):
    with recording(tape, Realtime()) as server:
        live = converse(server, "Where is the Forum?", "Is it far?")
    assert server.status == 0, server.stderr
    with serving("replay", tape) as server:
        assert converse(server, "Where is the Forum?", "Is it far?") == live


def test_replies_from_two_recordings_of_one_conversation_are_pointed_out(tape):
    with recording(tape, Realtime()) as server:
        converse(server, "Where is the Forum?")
    with serving("replay", tape) as server:
        converse(server, "Where is the Forum?", "And then?")
    assert "the model's earlier replies were those of" in server.stderr


def breaking(socket):
    socket.close(1011)


@pytest.mark.parametrize(("model", "steps"), [(breaking, 0), (Realtime(), 1)])
def test_a_failed_run_puts_no_broken_or_short_websocket_before_a_good_one(tape, model, steps):
    client = f"""
import json, os, sys
from websockets.sync.client import connect
with connect(os.environ["CASSETTE_URL"].replace("http", "ws") + "/v1/realtime?model=a") as socket:
    socket.recv()
    for _ in range({steps}):
        session = {{"instructions": {BRIEF!r}}}
        socket.send(json.dumps({{"type": "session.update", "session": session}}))
sys.exit(1)
"""
    before = tape.read_text()
    with upstream(model) as url:
        done = run("record", tape, "--upstream", url, "--", sys.executable, "-c", client)
    assert "t.yaml.partial" in done.stderr
    assert tape.read_text() == before


@pytest.mark.parametrize("flags", [[], ["--mode", "all"], ["--prune"]])
def test_an_outage_that_the_program_survives_replaces_no_good_websocket(tape, flags):
    def overloaded(socket):
        say(socket, type="session.created")
        hear(socket)
        say(socket, type="error", error={"message": "overloaded"})
        list(socket)

    before = tape.read_text()
    with recording(tape, overloaded, *flags) as server:
        assert converse(server, "Why?") == ["overloaded"]
    assert (server.status, tape.read_text()) == (1, before)
    assert "t.yaml.partial" in server.stderr


@pytest.mark.parametrize("goes_away", [True, False])
def test_a_websocket_that_gets_no_reply_replaces_no_good_one(tape, goes_away):
    def silent(socket):
        say(socket, type="session.created")
        hear(socket)
        if goes_away:
            socket.close(1001)
        list(socket)

    before = tape.read_text()
    with recording(tape, silent) as server, opened(server, "/v1/realtime?model=a") as socket:
        hear(socket)
        say(socket, type="session.update", session={"instructions": BRIEF})
        with pytest.raises((ConnectionClosed, TimeoutError)):
            socket.recv(3)
    assert (server.status, tape.read_text()) == (1, before)


REPLIES = {
    "realtime": ({"type": "response.output_text.delta", "delta": "Hi"}, {"type": "response.done"}),
    "gemini": ({"serverContent": {"modelTurn": {}}}, {"serverContent": {"turnComplete": True}}),
    "other": ({"word": "Hi"}, {"end": True}),
}


def record_reply(tape, events, end):
    """The status of a run whose client waits a while for `end`, and exits 0 without it too."""

    def model(socket):
        hear(socket)
        for event in events:
            say(socket, **event)
        list(socket)

    with recording(tape, model) as server, opened(server, "/live") as socket:
        say(socket, ask="Why?")
        with suppress(TimeoutError):
            while json.loads(socket.recv(2.5)) != end:
                pass
    return server.status


@pytest.mark.parametrize(("api", "pieces"), [("realtime", 5), ("gemini", 5), ("other", 1)])
def test_a_reply_that_stalls_replaces_no_whole_one(tmp_path, api, pieces):
    tape = tmp_path / "t.yaml"
    piece, end = REPLIES[api]
    assert record_reply(tape, [piece, piece, end], end) == 0
    before = tape.read_text()
    assert record_reply(tape, [piece] * pieces, end) == 1
    assert tape.read_text() == before
    assert record_reply(tape, [piece, end], end) == 0
    assert tape.read_text().count("from: server") == 2


def test_an_error_that_new_words_provoke_is_recorded(tape):
    def refusing(socket):
        say(socket, type="session.created")
        hear(socket)
        say(socket, type="error", error={"message": "no such voice"})
        list(socket)

    with recording(tape, refusing) as server:
        converse(server, "Why?", brief="Speak as nobody.")
    assert server.status == 0
    assert "no such voice" in tape.read_text()


def test_one_new_websocket_replaces_only_one_of_two_alike(tmp_path):
    tape = tmp_path / "t.yaml"
    with recording(tape, Realtime()) as server:
        _, second = converse(server, "Why?"), converse(server, "Why?")
    with recording(tape, Realtime()) as server:
        first = converse(server, "Why?")
    with serving("replay", tape) as server:
        assert [converse(server, "Why?"), converse(server, "Why?")] == [first, second]


def test_record_asks_again_where_the_server_had_failed(tmp_path):
    def refusing(socket):
        say(socket, type="error", error={"code": "insufficient_quota"})
        list(socket)

    tape = tmp_path / "t.yaml"
    with recording(tape, refusing) as server, opened(server, "/v1/realtime?model=a") as socket:
        hear(socket)
    with recording(tape, Realtime()) as server:
        converse(server, "Why?")
    assert "insufficient_quota" not in tape.read_text()


def test_accept_takes_over_edited_instructions_and_stale_pays_for_them(tape, recorded):
    with serving("accept", tape) as server:
        assert converse(server, "Why?", brief=EDITED) == recorded[1][1]
    assert server.status == 0, server.stderr
    assert "[-short-]{+playful+}" in server.stderr
    diff = difflib.ndiff(recorded[0].splitlines(), tape.read_text().splitlines())
    assert [line[2:].strip() for line in diff if line[0] in "+-"] == [
        "headers:",
        "x-cassette-accepted: the reply answered an older request",
        f"instructions: {BRIEF}",
        f"instructions: {EDITED}",
    ]
    assert [call.get("accepted", False) for call in run_json("show", tape)[1]] == [False, True]
    assert "accepted-call" in run("lint", tape).stdout

    model = Realtime()
    with recording(tape, model, "--stale") as server:
        converse(server, "Why?", brief=EDITED)
    assert (server.status, model.asked) == (0, ["Why?"]), server.stderr
    assert [call.get("accepted", False) for call in run_json("show", tape)[1]] == [False, False]


def test_accept_takes_another_model_and_a_touched_up_question(tape, recorded):
    def changed(server):
        return converse(server, "where is the Forum", "And then?", path="/v1/realtime?model=b")

    for command in ("accept", "replay"):
        with serving(command, tape) as server:
            assert changed(server) == recorded[1][0]
        assert server.status == 0, server.stderr


@pytest.mark.parametrize(
    ("questions", "changes"),
    [
        (["Where is the Pantheon?"], {}),
        (["Where is the Forum?", "And before?"], {"brief": EDITED}),
        (["Why?"], {"brief": "Translate each message into formal Japanese, word by word."}),
        (["Why?"], {"output_modalities": ["audio"]}),
        (["Why?"], {"instructions": "Tell a joke about cats instead."}),
    ],
)
def test_accept_leaves_another_question_alone(tape, recorded, questions, changes):
    with serving("accept", tape) as server:
        assert "no match" in converse(server, *questions, **changes)[-1]
    assert (server.status, tape.read_text()) == (1, recorded[0])


@pytest.mark.parametrize(
    ("question", "changes", "helps"),
    [
        ("Why?", {"brief": EDITED}, True),
        ("Where is the Pantheon?", {}, False),
    ],
)
def test_accept_is_advised_where_it_takes_the_message(tape, question, changes, helps):
    with serving("replay", tape) as server:
        converse(server, question, **changes)
    assert ("`cassette accept`" in server.stderr) == helps


def test_accept_is_advised_for_another_model(tape):
    with serving("replay", tape) as server, pytest.raises(InvalidStatus):
        converse(server, "Why?", path="/v1/realtime?model=b")
    assert "`cassette accept`" in server.stderr


def test_a_message_that_is_nested_too_deeply_is_refused(tape):
    with serving("accept", tape) as server, opened(server, "/v1/realtime?model=a") as socket:
        hear(socket)
        socket.send('{"type":"session.update","session":' + '{"a":' * 600 + "1" + "}" * 601)
        with pytest.raises(ConnectionClosed, match="1008"):
            hear(socket)
    assert server.status == 1
    assert "nested" in server.stderr
    assert "Traceback" not in server.stderr


def test_accept_gives_no_recording_to_two_conversations(tape, recorded):
    with serving("accept", tape) as server:
        converse(server, "Why?")
        converse(server, "Why?", brief=EDITED)
    assert (server.status, tape.read_text()) == (1, recorded[0])


def test_accept_keeps_a_tool_that_the_reply_calls(tmp_path):
    def gemini(socket):
        for message in map(json.loads, socket):
            if "setup" in message:
                say(socket, setupComplete={})
            else:
                say(socket, toolCall={"functionCalls": [{"name": "map", "args": {}}]})

    def ask(server, brief, *tools):
        declared = [{"functionDeclarations": [{"name": name} for name in tools]}]
        with opened(server, "/ws/GenerativeService.BidiGenerateContent") as socket:
            say(
                socket, setup={"systemInstruction": {"parts": [{"text": brief}]}, "tools": declared}
            )
            hear(socket)
            say(socket, realtime_input={"text": "Where?"})
            return hear(socket)

    tape = tmp_path / "t.yaml"
    with recording(tape, gemini) as server:
        live = ask(server, BRIEF, "map", "clock")
    with serving("accept", tape) as server, pytest.raises(ConnectionClosed, match="1008"):
        ask(server, BRIEF, "clock")
    with serving("accept", tape) as server:
        assert ask(server, EDITED, "map") == live
    assert EDITED in tape.read_text()
    assert "clock" not in tape.read_text()


def test_a_missed_message_is_saved_and_diagnosed(tape, tmp_path):
    key = "sk-proj-" + "Zk3vQ8mT1xWb7RcY" * 3
    misses = tmp_path / "misses.jsonl"
    with serving("replay", tape, "--misses", misses) as server:
        converse(server, "Where is the Forum?", "And then?")
        converse(server, "Why?", user=f"the owner of {key}")
    assert key not in misses.read_text()
    status, [diagnosis] = run_json("diagnose", misses, tape)
    nearest = diagnosis["candidates"][0]
    assert (status, nearest["index"]) == (1, 1)
    assert [found["path"] for found in nearest["differences"]] == ["body.response.user"]
    assert "message 3 (response.create)" in diagnosis["hint"]
    assert run("diagnose", misses, tape, *diagnosis["cure"]).returncode == 0

    for brief, status in ((BRIEF, 0), (EDITED, 1)):
        bare = json.dumps({"type": "session.update", "session": {"instructions": brief}})
        done = run("diagnose", "-", tape, stdin=bare)
        assert done.returncode == status
    assert "[-short-]{+playful+}" in done.stdout


def test_a_token_from_the_tape_is_renewed_for_a_new_websocket(tmp_path):
    def issue(connection, request):
        if request.path == "/token":
            response = connection.respond(
                200, json.dumps({"access_token": "real-0123456789abcdef"})
            )
            del response.headers["Content-Type"]
            response.headers["Content-Type"] = "application/json"
            return response
        if request.headers["authorization"] != "Bearer real-0123456789abcdef":
            return connection.respond(401, "no")
        return None

    tape = tmp_path / "t.yaml"
    with upstream(lambda socket: socket.send("in"), process_request=issue) as url:
        for path in ("/one", "/two"):
            with serving("record", tape, "--upstream", url) as server:
                token = server.send("GET", "/token").json()["access_token"]
                headers = {"authorization": f"Bearer {token}"}
                with opened(server, path, additional_headers=headers) as socket:
                    assert socket.recv(10) == "in"
    assert token == "REDACTED"
    assert "real-" not in tape.read_text()
