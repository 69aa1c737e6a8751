"""An upstream that keeps state: what a write changes, and who has logged in."""

import pytest

from support.command import run, serving
from support.tapes import recording

SESSION = "Zk83hGt0Qw7LmPx92VbN4cRa"
LOGIN = {"user": "ann", "password": "Corr3ct-h0rse"}


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.yaml"


def shelf():
    items = []

    def script(call):
        if call.seen.method != "GET":
            items.append(call.seen.json()["name"])
        call.reply(items)

    return script


def add_and_list(server, name, method="POST", path="/items"):
    before = server.send("GET", "/items").json()
    server.send(method, path, {"name": name})
    return before, server.send("GET", "/items").json()


@pytest.mark.parametrize(("method", "path"), [("POST", "/items"), ("PUT", "/items/1")])
def test_a_read_after_a_new_write_is_recorded_anew(tape, method, path):
    with recording(tape, script=shelf()) as server:
        add_and_list(server, "pear", method, path)
    with recording(tape, script=shelf()) as server:
        assert add_and_list(server, "plum", method, path) == ([], ["plum"])
    assert [seen.method for seen in server.upstream.seen] == [method, "GET"]
    assert "a new call has written to what it reads" in server.stderr
    assert "2 unused" in server.stderr
    with serving("replay", tape) as server:
        assert add_and_list(server, "plum", method, path) == ([], ["plum"])
    with recording(tape, script=shelf()) as server:
        assert add_and_list(server, "plum", method, path) == ([], ["plum"])
    assert server.upstream.seen == []


@pytest.mark.parametrize(
    ("path", "read"), [("/search", "/items"), ("/items", "/items/1"), ("/search", "/")]
)
def test_a_write_elsewhere_leaves_a_read_to_the_tape(tape, path, read):
    with recording(tape) as server:
        server.send("GET", read)
    with recording(tape) as server:
        assert server.post(path, {"name": "plum"}).outcome == "recorded"
        assert server.send("GET", read).outcome == "hit"


def sessions(call):
    if call.seen.method == "POST":
        call.reply({"sessionId": SESSION})
    else:
        call.reply({"asked_as": call.seen.headers["x-session-id"]})


def visit(server, body, *paths):
    session = server.post("/start", body).json()["sessionId"]
    return [server.send("GET", path, None, {"x-session-id": session}) for path in paths]


def test_the_session_that_a_password_opens_is_masked_and_renewed(tape):
    with recording(tape, script=sessions) as server:
        visit(server, LOGIN, "/a")
    with recording(tape, script=sessions) as server:
        assert [each.outcome for each in visit(server, LOGIN, "/a", "/b")] == ["hit", "recorded"]
    assert server.upstream.seen[-1].headers["x-session-id"] == SESSION
    assert SESSION not in tape.read_text()
    with serving("replay", tape) as server:
        assert [each.outcome for each in visit(server, LOGIN, "/a", "/b")] == ["hit", "hit"]


def test_a_session_without_a_password_keeps_its_id(tape):
    with recording(tape, script=sessions) as server:
        visit(server, {"user": "ann"}, "/a")
    assert "REDACTED" not in tape.read_text()


def test_scrub_masks_the_session_that_a_password_has_opened(tape):
    with recording(tape, "--keep", "sessionId", script=sessions) as server:
        visit(server, LOGIN, "/a")
    assert SESSION in tape.read_text()
    assert run("scrub", tape).returncode == 0
    assert SESSION not in tape.read_text()


def who(call):
    call.reply({"user": call.seen.headers["authorization"].split()[1][:3]})


def as_user(server, name):
    return server.send("GET", "/me", None, {"authorization": f"Bearer {name}8f7Hq2LmVx41TzAb"})


def test_users_are_told_apart_by_a_kept_header(tape):
    options = ("--keep", "authorization", "--key", "headers.authorization")
    with recording(tape, *options, script=who) as server:
        as_user(server, "ann")
        as_user(server, "bob")
    with serving("replay", tape, *options) as server:
        assert as_user(server, "bob").json() == {"user": "bob"}
        assert as_user(server, "cal").outcome == "miss"


def test_a_masked_header_is_refused_as_a_key(tape):
    with recording(tape, script=who) as server:
        as_user(server, "ann")
    done = run("replay", tape, "--key", "headers.authorization", "--", "true")
    assert done.returncode == 2
    assert "--keep authorization" in done.stderr
