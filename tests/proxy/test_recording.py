"""What `record` asks of the upstream, and what it leaves on disk."""

import http.client
import json
import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from support.chat import OPENAI, chat
from support.command import run, serving
from support.tapes import read_tape, recording, records, write_tape
from support.upstream import upstream


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.yaml"


def prompts(tape):
    return [json.loads(r.request.body)["messages"][0]["content"] for r in read_tape(tape)]


def ask(server, *words):
    return [server.post(OPENAI, chat(word)).outcome for word in words]


def test_the_upstream_gets_the_original_request_and_nothing_more(tape):
    body = b'{ "timestamp" : 1.10, "api_key": "abc" }'
    headers = {"authorization": "Bearer real", "x-odd": "a  b"}
    with recording(tape, "--ignore", "body.timestamp") as server:
        server.post("/a%2Fb//c?z=%7e&a=1+2", body, headers)
    (seen,) = server.upstream.seen
    assert (seen.target, seen.body) == ("/a%2Fb//c?z=%7e&a=1+2", body)
    assert {name.lower(): value for name, value in seen.headers.items()} == headers | {
        "host": server.upstream.url.removeprefix("http://"),
        "accept-encoding": "identity",
        "content-length": str(len(body)),
    }


@pytest.mark.parametrize(("name", "prefix"), [("", ""), ("mine=", "/~mine"), ("groq=", "/~groq")])
def test_a_tape_replays_without_the_upstream_that_it_was_recorded_with(tape, name, prefix):
    with (
        upstream() as api,
        serving("record", tape, "--upstream", f"{name}{api.url}/base") as server,
    ):
        server.post(f"{prefix}/x", {})
    assert api.seen[0].target == "/base/x"
    with serving("replay", tape) as server:
        assert server.post(f"{prefix}/x", {}).outcome == "hit"
        assert server.post(f"{api.url}/base/x", {}).outcome == "repeat"


@pytest.mark.parametrize("policy", ["exact", "subset", "sequential", "anchored"])
def test_recording_never_matches_loosely(tape, policy):
    write_tape(tape, records(chat("delete it")))
    with recording(tape, "--policy", policy) as server:
        assert ask(server, "do not delete it", "delete it", "delete it") == [
            "recorded",
            "hit",
            "recorded",
        ]


def test_a_retry_after_429_is_recorded_and_replays_without_the_wait(tape):
    def script(call):
        limited = len(call.server.seen) == 1
        call.reply({}, 429 if limited else 200, [("retry-after", "30")] * limited)

    with recording(tape, script=script) as server:
        assert [server.post("/x", {}).status for _ in range(2)] == [429, 200]
    with serving("replay", tape) as server:
        first, second = (server.post("/x", {}) for _ in range(2))
    assert (first.status, first.headers["retry-after"], second.status) == (429, "0", 200)


def test_an_unreachable_upstream_is_a_502_and_is_not_recorded(tape):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with serving("record", tape, "--upstream", url) as server:
            refused, unknown = server.post("/x", {}), server.post("/~opnai/x", {})
    assert (refused.status, unknown.status) == (502, 502)
    assert f"cannot reach {url}" in refused.json()["message"]
    assert "did you mean openai" in unknown.json()["message"]
    assert os.listdir(tape.parent) == []


@pytest.mark.parametrize("mode", ["missing", "all"])
def test_recording_again_without_a_change_leaves_the_file_alone(tape, mode):
    with upstream(lambda call: call.reply({"same": True})) as api:
        stamps = []
        for _ in range(2):
            with serving(
                "record", tape, "--upstream", api.url, "--mode", mode, "--prune"
            ) as server:
                ask(server, "a", "b")
            stamps.append((tape.stat().st_mtime_ns, tape.read_bytes()))
    assert stamps[0] == stamps[1]
    assert len(api.seen) == (4 if mode == "all" else 2)
    assert os.listdir(tape.parent) == [tape.name]


def test_an_edited_prompt_costs_one_call_and_keeps_its_place_and_the_comments(tape):
    write_tape(tape, records(chat("a"), chat("b"), chat("c")))
    tape.write_text(tape.read_text().replace("calls:\n", "calls:\n# about a\n"))
    with recording(tape, "--prune") as server:
        assert ask(server, "a", "b2", "c") == ["hit", "recorded", "hit"]
    assert prompts(tape) == ["a", "b2", "c"]
    assert "# about a" in tape.read_text()


def test_twenty_calls_at_once_are_stored_in_the_order_of_arrival(tape):
    arrived, turns = threading.Semaphore(0), [threading.Event() for _ in range(20)]

    def script(call):
        arrived.release()
        turns[int(call.seen.json()["messages"][0]["content"])].wait(30)
        call.reply({})

    with recording(tape, script=script) as server, ThreadPoolExecutor(20) as pool:
        calls = []
        for number in range(20):
            calls.append(pool.submit(ask, server, str(number)))
            assert arrived.acquire(timeout=30)
        for turn, call in reversed(list(zip(turns, calls, strict=True))):
            turn.set()
            call.result()
    assert prompts(tape) == [str(number) for number in range(20)]


def test_kill_9_loses_nothing_and_frees_the_tape(tape):
    write_tape(tape, records(chat("old")))
    with recording(tape) as server:
        ask(server, "a", "b", "c")
        server.kill()
    assert len(yaml.safe_load(tape.read_text())["calls"]) == 4
    with tape.open("ab") as stream:
        stream.write(b"\0 request:\n    method: PO")
    with recording(tape) as server:
        assert ask(server, "c", "d") == ["hit", "recorded"]
    assert prompts(tape) == ["old", "a", "b", "c", "d"]


def test_a_call_is_appended_without_rewriting_those_before_it(tape):
    write_tape(tape, records(*(chat(str(number)) for number in range(5000))))
    inode, before = tape.stat().st_ino, tape.read_bytes()
    with recording(tape) as server:
        ask(server, "new")
    assert tape.stat().st_ino == inode
    assert tape.read_bytes().startswith(before)
    assert prompts(tape)[5000:] == ["new"]


@pytest.mark.parametrize("failure", ["kill", "refusal", "hang-up", "none"])
def test_mode_all_replaces_the_tape_only_on_success(tape, failure):
    before = write_tape(tape, records(chat("a"), chat("b"))).read_bytes()
    with recording(tape, "--mode", "all") as server:
        assert ask(server, "a") == ["recorded"]
        if failure == "kill":
            server.kill()
        elif failure == "refusal":
            server.upstream.script = lambda call: call.reply({}, 400)
            ask(server, "b")
        elif failure == "hang-up":
            server.upstream.script = lambda call: call.die()
            with pytest.raises(http.client.RemoteDisconnected):
                ask(server, "b")
    if failure == "none":
        assert [record.response.body for record in read_tape(tape)] == [b'{"call": 1}']
    else:
        assert (tape.read_bytes(), server.status != 0) == (before, True)
        assert prompts(f"{tape}.partial")[0] == "a"


def test_a_second_recorder_is_refused(tape):
    with recording(tape):
        second = run("record", tape, "--port", "0")
    assert second.returncode == 2
    assert "another recorder" in second.stderr


@pytest.mark.parametrize("content", [b"", b"cassette: 1\ncalls: []", "# é\n".encode("utf-16")])
def test_an_empty_tape_misses_and_can_be_recorded_to(tape, content):
    tape.write_bytes(content)
    with serving("replay", tape) as server:
        assert ask(server, "a") == ["miss"]
    with recording(tape) as server:
        ask(server, "a", "b")
    assert prompts(tape) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("interactions: []\n", "cassette convert"),
        ("name: my settings\n", "would overwrite"),
        ("cassette: 9\n", "upgrade"),
        ("cassette: 1\ncalls: [\n", "invalid YAML"),
    ],
)
def test_a_file_that_is_no_tape_of_ours_is_left_alone(tape, content, message):
    tape.write_text(content)
    done = run("record", tape, "--port", "0")
    assert (done.returncode, message in done.stderr) == (2, True)
    assert (tape.read_text(), os.listdir(tape.parent)) == (content, [tape.name])


def test_a_port_in_use_changes_nothing(tape):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("record", tape, "--port", taken.getsockname()[1])
    assert (done.returncode, os.listdir(tape.parent)) == (2, [])
    assert "already in use" in done.stderr


def test_a_tape_that_is_edited_meanwhile_loses_neither_the_edit_nor_a_call(tape):
    with recording(tape) as server:
        ask(server, "a")
        os.replace(write_tape(tape.with_name("edited"), records(chat("edited"))), tape)
        assert server.post(OPENAI, chat("b")).status == 500
    assert (server.status, prompts(tape), prompts(f"{tape}.partial")) == (2, ["edited"], ["a"])


def test_a_key_that_is_issued_before_it_is_used_is_masked_in_the_end(tape):
    key = "issued7Kq2-Zx81"
    with recording(tape, script=lambda call: call.reply({"value": key})) as server:
        server.post("/keys", {})
        server.post("/use", {}, {"x-api-key": key})
    assert key not in tape.read_text()


def test_a_refusal_of_a_masked_credential_is_not_recorded(tape):
    with recording(tape, script=lambda call: call.reply({}, 401)) as server:
        refused = server.post("/x", {}, {"cookie": "sid=REDACTED"})
    assert (refused.status, "--mode all" in refused.json()["message"]) == (502, True)
    assert not tape.exists()


def test_a_body_that_comes_in_pieces_keeps_its_length(tape):
    def script(call):
        call.head(200, [("content-length", "4")])
        for piece in (b"ab", b"cd"):
            time.sleep(0.05)
            call.wfile.write(piece)

    with recording(tape, script=script) as server:
        received = server.send("GET", "/file")
    assert (received.body, received.headers["content-length"]) == (b"abcd", "4")


def test_a_test_id_in_the_query_scopes_a_recording_too(tape):
    with recording(tape) as server:
        assert [server.post("/x?testId=a", {}).outcome for _ in range(2)] == ["recorded"] * 2


def test_each_test_id_gets_a_live_call_of_its_own(tape):
    with recording(tape) as server:
        answers = [server.post("/orders", {}, {"x-test-id": name}).json() for name in "AB"]
    assert answers == [{"call": 1}, {"call": 2}]


def wrapped(tape, api, *options, then=""):
    """Record a program that calls /a, and then runs more code."""
    code = "import os, signal, subprocess, sys, time, urllib.request\n"
    code += "urllib.request.urlopen(os.environ['CASSETTE_URL'] + '/a').read()\n"
    command = [sys.executable, "-c", code + then]
    return run("record", tape, "--upstream", api.url, *options, "--", *command)


def test_a_signalled_run_is_no_success_and_the_partial_tape_holds_the_latest(tape):
    before = write_tape(tape, records(chat("old"))).read_bytes()
    stopped = "signal.signal(15, lambda *_: os._exit(0)); os.kill(os.getppid(), 15); time.sleep(30)"
    with upstream() as api:
        runs = [wrapped(tape, api, "--mode", "all", then=stopped) for _ in range(2)]
        assert wrapped(tape.with_name("new.yaml"), api, then=stopped).returncode == 1
    assert ([done.returncode for done in runs], tape.read_bytes()) == ([1, 1], before)
    assert [record.response.body for record in read_tape(f"{tape}.partial")] == [b'{"call": 2}']


def test_what_a_standalone_server_drops_stays_in_a_backup_that_it_names(tape):
    write_tape(tape, records(chat("a"), chat("b"), chat("c")))
    for options, words, backup in ((["--prune"], "ab", "bak"), (["--mode", "all"], "a", "bak2")):
        before = tape.read_bytes()
        with recording(tape, "--quiet", *options) as server:
            ask(server, *words)
        assert (server.status, prompts(tape)) == (0, list(words))
        assert f"{tape}.{backup}," in server.stderr
        assert tape.with_suffix(f".yaml.{backup}").read_bytes() == before
    assert prompts(f"{tape}.bak") == ["a", "b", "c"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of such processes")
def test_nothing_is_pruned_while_a_process_of_the_command_still_runs(tape):
    write_tape(tape, records(chat("the child's")))
    fifo = tape.with_name("fifo")
    os.mkfifo(fifo)
    child = "subprocess.Popen({}, stdout=-3, stderr=-3, start_new_session=True)"
    with upstream() as api:
        outlived = wrapped(tape, api, "--prune", then=child.format(["cat", str(fifo)]))
        fifo.write_text("")
        assert (outlived.returncode, len(read_tape(tape))) == (1, 2)
        assert "still running" in outlived.stderr
        brief = wrapped(tape, api, "--prune", then=child.format(["sleep", "0.1"]))
    assert (brief.returncode, len(read_tape(tape))) == (0, 1)
    assert sorted(os.listdir(tape.parent)) == ["fifo", tape.name]


class Issuing:
    """An upstream whose every login gives new credentials, and which accepts only the latest."""

    def __init__(self):
        self.logins = 0

    def secret(self, kind):
        return f"{kind}7Kq2Zx81Lm9Pw4Rt{self.logins}"

    def __call__(self, call):
        if call.seen.target.startswith("/login"):
            self.logins += 1
            tokens = {"refresh_token": self.secret("r"), "access_token": self.secret("a")}
            call.reply(tokens, headers=[("set-cookie", f"sid={self.secret('c')}; Path=/")])
            return
        sent = f"{call.seen.target} {call.seen.headers} {call.seen.body}"
        kind = call.seen.target[1]
        call.reply({"echo": self.secret(kind)}, 200 if self.secret(kind) in sent else 401)


def test_a_tape_that_starts_by_fetching_a_token_can_grow(tape):
    def program(server, page):
        login = server.post("/login", {"user": "u"})
        tokens = login.json()
        cookie = login.headers["set-cookie"].partition(";")[0]
        bearer = {"authorization": f"Bearer {tokens['access_token']}"}
        form = {"content-type": "application/x-www-form-urlencoded"}
        replies = [
            server.send("GET", f"/a{page}", None, bearer),
            server.send("GET", f"/a{page}?access_token={tokens['access_token']}"),
            server.send("GET", f"/c{page}", None, {"cookie": f"theme=dark; {cookie}"}),
            server.post(f"/r{page}", f"refresh_token={tokens['refresh_token']}", form),
        ]
        assert [reply.status for reply in replies] == [200] * 4
        return {reply.outcome for reply in replies}

    issuing = Issuing()
    with upstream(issuing) as api:
        for page, outcome, logins in ((1, "recorded", 1), (1, "hit", 1), (2, "recorded", 2)):
            with serving("record", tape, "--upstream", api.url) as server:
                assert (program(server, page), issuing.logins) == ({outcome}, logins)
    assert "7Kq2" not in tape.read_text()
    with serving("replay", tape) as server:
        assert program(server, 2) == {"hit"}


def test_a_mask_that_two_logins_could_have_issued_gets_neithers_token(tape):
    issuing = Issuing()
    with upstream(issuing) as api:
        with serving("record", tape, "--upstream", api.url) as server:
            server.post("/login/one", {})
            server.post("/login/other", {})
        with serving("record", tape, "--upstream", api.url) as server:
            token = server.post("/login/one", {}).json()["access_token"]
            server.post("/login/other", {})
            refused = server.send("GET", "/a", None, {"authorization": f"Bearer {token}"})
    assert (refused.status, issuing.logins, server.status) == (502, 2, 1)


def test_a_dummy_key_that_looks_like_a_mask_gets_no_real_token(tape, monkeypatch):
    issuing = Issuing()
    with upstream(issuing) as api:
        with serving("record", tape, "--upstream", api.url) as server:
            server.post("/login", {})
        mask = json.loads(read_tape(tape)[0].response.body)["access_token"]
        monkeypatch.setenv("OTHER_API_KEY", mask)
        with serving("record", tape, "--upstream", api.url) as server:
            server.post("/login", {})
            refused = server.send("GET", "/a", None, {"authorization": f"Bearer {mask}"})
    assert (refused.status, issuing.logins) == (502, 1)


def test_a_hang_up_stays_one_and_takes_the_tape_to_version_2_at_once(tape):
    def script(call):
        if len(call.server.seen) == 2:
            call.die()
        else:
            call.reply({})

    def retried(server):
        with pytest.raises(http.client.RemoteDisconnected):
            ask(server, "b")
        return ask(server, "b")

    tape.write_text("# ours\ncassette: 1  # the version\ncalls:\n")
    with recording(tape, script=script) as server:
        ask(server, "a")
        assert "cassette: 1 " in tape.read_text()
        assert retried(server) == ["recorded"]
        server.kill()
    assert len(server.upstream.seen) == 3
    assert tape.read_text().startswith("# ours\ncassette: 2  # the version\n")
    with serving("replay", tape) as server:
        assert retried(server) == ["hit"]
    with serving("record", tape, "--upstream", "http://127.0.0.1:1", "--prune") as server:
        assert ask(server, "a") == ["hit"]
    assert tape.read_text().startswith("# ours\ncassette: 1  # the version\n")


def test_a_hang_up_that_no_answer_followed_is_asked_again(tape):
    with recording(tape, script=lambda call: call.die()) as server, pytest.raises(ConnectionError):
        ask(server, "a")
    with recording(tape) as server:
        assert ask(server, "a") == ["recorded"]
    assert [record.response.status for record in read_tape(tape)] == [200]


def test_calls_that_their_client_gave_up_on_are_marked_and_do_not_delay_the_end(tape):
    arrived = threading.Semaphore(0)
    releases = [threading.Event(), threading.Event()]

    def script(call):
        number = len(call.server.seen) - 1
        if number < len(releases):
            arrived.release()
            releases[number].wait(60)
        call.reply({})

    with recording(tape, script=script) as server:
        for _ in releases:
            connection = server.connect()
            connection.request("POST", OPENAI, json.dumps(chat("a")))
            assert arrived.acquire(timeout=30)
            connection.close()
        ask(server, "a")
        releases[0].set()
    releases[1].set()
    responses = [record.response for record in read_tape(tape)]
    assert [(each.status, each.abandoned, each.left_open) for each in responses] == [
        (200, True, False),
        (0, True, True),
        (200, False, False),
    ]
    assert server.status == 0


@pytest.mark.parametrize(
    "url",
    [
        "https://me:Zm9v/YmFy==@a.test/v1",
        "gateway=https://me:Zm9vYmFy==@a.test/v1?version=1",
        "https://a.test/v1?key=Zm9vYmFy",
    ],
)
def test_a_malformed_upstream_is_refused_without_showing_its_secret(tape, url):
    done = run("record", tape, "--upstream", url)
    assert (done.returncode, "--upstream" in done.stderr) == (2, True)
    assert "Zm9v" not in done.stderr
