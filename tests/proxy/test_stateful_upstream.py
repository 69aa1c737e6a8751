"""An upstream that keeps state: what a write changes, and who has logged in."""

import pytest

from support.command import run, serving
from support.tapes import recording

SESSION = "Zk83hGt0Qw7LmPx92VbN4cRa"
LOGIN = {"user": "ann", "password": "Corr3ct-h0rse"}
USERS = ("ann", "bob")


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.yaml"


@pytest.mark.parametrize(
    ("method", "path", "read", "warnings"),
    [
        ("POST", "/items", "/items", 1),
        ("PUT", "/items/1", "/items", 1),
        ("POST", "/search", "/items", 0),
        ("POST", "/items", "/items/1", 0),
        ("POST", "/search", "/", 0),
    ],
)
def test_a_read_that_is_replayed_after_a_new_write_gets_a_warning(
    tape, method, path, read, warnings
):
    with recording(tape) as server:
        server.send("GET", read)
        server.send("GET", read)
    with recording(tape) as server:
        assert server.send(method, path, {"name": "plum"}).outcome == "recorded"
        assert [server.send("GET", read).outcome for _ in range(2)] == ["hit", "hit"]
    assert server.stderr.count("record with --mode all") == warnings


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


def by_user(call):
    if call.seen.method == "POST":
        call.reply({"sessionId": call.seen.json()["user"] + SESSION})
    else:
        call.reply({"user": call.seen.target.split("/")[2][:3]})


def logged_in(server):
    return [server.post("/start", LOGIN | {"user": user}).json()["sessionId"] for user in USERS]


def test_two_sessions_stay_apart_and_are_renewed_in_a_path(tape):
    with recording(tape, script=by_user) as server:
        for session in logged_in(server):
            server.send("GET", f"/s/{session}")
    with serving("replay", tape) as server:
        answers = [server.send("GET", f"/s/{each}").json() for each in logged_in(server)[::-1]]
    assert answers == [{"user": "bob"}, {"user": "ann"}]
    with recording(tape, script=by_user) as server:
        assert server.send("GET", f"/s/{logged_in(server)[1]}/cart").json() == {"user": "bob"}
    assert SESSION not in tape.read_text()


@pytest.mark.parametrize(
    "path", ["/s/REDACTED", "/s/REDACTED-3fa9c1", "/s?share=REDACTED", "/s?token=REDACTED_a.pdf"]
)
def test_a_token_is_never_guessed_into_a_url(tape, path):
    def tokens(call):
        call.reply({"access_token": SESSION, "invite_token": SESSION[::-1]})

    with recording(tape, script=tokens) as server:
        server.post("/start", LOGIN)
    with recording(tape, script=tokens) as server:
        server.post("/start", LOGIN)
        server.send("GET", path)
    assert [seen.target for seen in server.upstream.seen] == [path]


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
