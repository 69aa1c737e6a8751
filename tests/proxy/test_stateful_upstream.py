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


def shelf():
    items = {}

    def script(call):
        method, name = call.seen.method, call.seen.target.removeprefix("/items").strip("/")
        if name == "search":
            call.reply(list(items.values()))
        elif not name and method == "POST":
            number = str(len(items) + 1)
            items[number] = call.seen.json()["name"]
            call.reply({"id": int(number)})
        elif not name:
            call.reply(list(items.values()))
        elif name not in items:
            call.reply(["gone"], status=404)
        elif method == "DELETE":
            call.reply([items.pop(name)])
        else:
            if method == "PUT":
                items[name] = call.seen.json()["name"]
            call.reply([items[name]])

    return script


def failing_on(method, status, otherwise):
    def script(call):
        return call.reply([], status=status) if call.seen.method == method else otherwise(call)

    return script


def reads_of(server, program, test=""):
    """Make calls such as `POST /items pear`, and give the answers to the reads."""
    answers = []
    for step in program.split(", "):
        method, path, *name = step.split()
        body = [{"name": name[0]}] if name else []
        answer = server.send(method, path, *body, headers={"X-Test-Id": test} if test else {})
        if method == "GET" or path.endswith("search"):
            answers.append(" ".join(answer.json()))
    return answers


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("GET /items, POST /items {}, GET /items", ["", "plum"]),
        ("POST /items {}, GET /items/1, GET /items/1", ["plum", "plum"]),
        ("POST /items {}, POST /items fig, GET /items", ["plum fig"]),
        ("POST /items {}, POST /items/search any", ["plum"]),
        ("POST /items {}, GET /items, DELETE /items/1, GET /items", ["plum", ""]),
    ],
)
def test_a_read_after_a_new_write_is_recorded_anew_and_the_old_one_stays(tape, program, expected):
    old, new = program.format("pear"), program.format("plum")
    with recording(tape, script=shelf()) as server:
        as_before = reads_of(server, old)
    for is_new in (True, False):
        with recording(tape, script=shelf()) as server:
            assert reads_of(server, new) == expected
        assert bool(server.upstream.seen) == is_new
        assert "--mode all" not in server.stderr
    for each, answers in ((new, expected), (old, as_before)):
        with serving("replay", tape) as server:
            assert reads_of(server, each) == answers


@pytest.mark.parametrize("tests", [("", "", ""), ("", "a", "a"), ("t-1001", "t-1002", "t-1003")])
def test_earlier_reads_keep_their_answers_and_later_ones_repeat_the_new(tape, tests):
    program = "GET /items, POST /items plum, GET /items"
    with recording(tape, script=shelf()) as server:
        reads_of(server, "GET /items, GET /items, GET /items", tests[0])
    with recording(tape, script=shelf()) as server:
        assert reads_of(server, program, tests[1]) == ["", "plum"]
    with serving("replay", tape) as server:
        assert reads_of(server, f"{program}, GET /items", tests[2]) == ["", "plum", "plum"]


def test_merged_tapes_keep_each_read_with_its_own_write(tmp_path):
    names = ("pear", "plum")
    for name in names:
        for program in ("GET /items", f"POST /items {name}, GET /items"):
            with recording(tmp_path / f"{name}.yaml", script=shelf()) as server:
                reads_of(server, program)
    merged = tmp_path / "merged.yaml"
    run("convert", tmp_path / "pear.yaml", tmp_path / "plum.yaml", "-o", merged)
    for name in names:
        with serving("replay", merged) as server:
            assert reads_of(server, f"POST /items {name}, GET /items") == [name]


def test_a_read_that_is_added_later_also_follows_the_write(tape):
    program = "POST /items plum, GET /items"
    for each in ("GET /items, GET /items", program, f"{program}, GET /items"):
        with recording(tape, script=shelf()) as server:
            reads_of(server, each)
    with serving("replay", tape, "--no-repeat") as server:
        assert reads_of(server, f"{program}, GET /items") == ["plum", ""]


@pytest.mark.parametrize("outage", [False, True])
def test_a_read_that_the_writing_run_did_not_get_is_asked_by_the_next(tape, outage):
    remembering = shelf()
    program = "POST /items plum, GET /items, GET /items/1"
    with recording(tape, script=remembering) as server:
        reads_of(server, "GET /items")
    with recording(tape, script=failing_on("GET", 503, remembering)) as server:
        reads_of(server, program if outage else "POST /items plum")
    for asked in (2, 0):
        with recording(tape, script=remembering) as server:
            assert reads_of(server, program) == ["plum", "plum"]
        assert len(server.upstream.seen) == asked
    with serving("replay", tape) as server:
        assert reads_of(server, f"GET /items, {program}") == ["", "plum", "plum"]


@pytest.mark.parametrize(("call", "warnings"), [("PUT /items/1", 1), ("POST /items/search", 0)])
def test_a_call_that_changes_nothing_leaves_a_read_to_the_tape(tape, call, warnings):
    with recording(tape, script=shelf()) as server:
        reads_of(server, "POST /items pear, GET /items")
    with recording(tape, script=shelf()) as server:
        assert reads_of(server, f"POST /items pear, {call} plum, GET /items")[-1] == "pear"
    assert len(server.upstream.seen) == 1
    assert server.stderr.count("record with --mode all") == warnings


def test_a_replayed_write_is_not_sent_again(tape):
    remembering = shelf()
    with recording(tape, script=remembering) as server:
        reads_of(server, "POST /items pear, GET /items")
    with recording(tape, script=remembering) as server:
        assert reads_of(server, "POST /items pear, POST /items fig, GET /items") == ["pear fig"]
    assert server.stderr.count("record with --mode all") == 1


def test_a_write_that_fails_in_every_run_leaves_the_tape_as_long_as_it_was(tape):
    for _ in range(3):
        with recording(tape, script=failing_on("POST", 503, shelf())) as server:
            reads_of(server, "POST /items plum, GET /items")
        assert tape.read_text().count("method: GET") == 1
    with recording(tape, script=shelf()) as server:
        assert reads_of(server, "POST /items plum, GET /items") == ["plum"]


@pytest.mark.parametrize("status", [429, 503])
def test_a_later_write_that_meets_an_outage_is_sent_again_by_the_next_run(tape, status):
    program = "POST /items {}, PUT /items/1 fig, GET /items"
    with recording(tape, script=shelf()) as server:
        reads_of(server, program.format("pear"))
    remembering = shelf()
    with recording(tape, script=failing_on("PUT", status, remembering)) as server:
        assert reads_of(server, program.format("plum")) == ["plum"]
    for asked in (["PUT", "GET"], []):
        with recording(tape, script=remembering) as server:
            assert reads_of(server, program.format("plum")) == ["fig"]
        assert [seen.method for seen in server.upstream.seen] == asked
    assert f"status: {status}" not in tape.read_text()
    with serving("replay", tape) as server:
        assert reads_of(server, program.format("plum")) == ["fig"]


def test_a_recorded_post_is_not_repeated_for_lying_below_a_path_that_is_read(tape):
    for first in ("GET /shop", "GET /shop, POST /shop/labels new"):
        with recording(tape) as server:
            reads_of(server, f"{first}, POST /shop/orders pear")
    assert [seen.target for seen in server.upstream.seen] == ["/shop/labels"]


def test_a_recorded_post_follows_to_what_a_new_write_has_created(tape):
    def script(call):
        call.reply({"id": 1})

    for name in ("pear", "plum"):
        with recording(tape, script=script) as server:
            reads_of(server, f"POST /items {name}, POST /items/1/tags ripe, GET /items/1")
        assert len(server.upstream.seen) == 3


def test_a_write_leaves_other_tests_and_unread_paths_to_the_tape(tape):
    with recording(tape) as server:
        server.send("GET", "/items", headers={"X-Test-Id": "a"})
        server.post("/ask", {"n": 1})
    with recording(tape) as server:
        server.post("/items", {"n": 2})
        server.post("/ask", {"n": 2})
        assert server.send("GET", "/items", headers={"X-Test-Id": "a"}).outcome == "hit"
        assert server.post("/ask", {"n": 1}).outcome == "hit"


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
