"""`start` and `stop` on a server that was given a folder."""

import os
import subprocess
import sys
import time

import pytest

from support.chat import OPENAI, chat
from support.command import serving
from support.served import fixture, fixture_file
from support.upstream import upstream


def start(server, name, headers=None, **fields):
    return server.post("/__cassette/start", {"name": name, **fields}, headers)


def stop(server, headers=None, **fields):
    return server.post("/__cassette/stop", fields, headers).json()


def one_test(server, name, *prompts, passed=True):
    """The bodies of its replies, and the answer to its `stop`."""
    assert start(server, name).status == 200
    replies = [server.post(OPENAI, chat(words)).json() for words in prompts]
    return replies, stop(server, passed=passed)


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def tapes(tmp_path):
    """Two tests have asked the same, and got different answers."""
    folder = tmp_path / "tapes"
    with upstream() as real, serving("record", f"{folder}/", "--upstream", real.url) as server:
        assert one_test(server, "suite/one", "hi", "more")[1]["recorded"] == 2
        one_test(server, "suite/two", "hi")
        one_test(server, "suite/silent")
        assert one_test(server, "suite/failing", "hi", passed=False)[1]["recorded"] == 0
        start(server, "suite/abandoned")
        server.post(OPENAI, chat("hi"))
    kept_aside = ["suite/abandoned.yaml.partial", "suite/failing.yaml.partial"]
    assert files_in(folder) == [*kept_aside, "suite/one.yaml", "suite/two.yaml"]
    for name in kept_aside:
        (folder / name).unlink()
    assert "3 recorded" in server.stderr
    assert "abandoned.yaml was not written" in server.stderr
    return folder


def test_a_test_gets_its_own_tape_and_hears_of_misses_and_unused_records(tapes):
    with serving("replay", tapes) as server:
        replies, result = one_test(server, "suite/two", "hi")
        assert (replies, result["hits"], result["misses"]) == ([{"call": 3}], 1, [])

        replies, result = one_test(server, "suite/one", "hi", "mere")
        assert replies[0] == {"call": 1}
        [miss] = result["misses"]
        assert "body.messages[0].content" in miss
        assert [unused["call"] for unused in result["unused"]] == [f"POST {OPENAI}"]

        between = server.post(OPENAI, chat("hi"))
        assert "no tape is in" in between.json()["message"]
    assert server.status == 1
    assert "2 hits, 0 repeats, 2 misses, 1 unused" in server.stderr


@pytest.mark.parametrize(("names", "status"), [(["one", "two"], 0), (["one"], 1)])
def test_fail_unused_counts_a_tape_that_no_test_asked_for(tapes, names, status):
    prompts = {"one": ["hi", "more"], "two": ["hi"]}
    with serving("replay", tapes, "--fail-unused") as server:
        for name in names:
            one_test(server, f"suite/{name}", *prompts[name])
    assert server.status == status


def test_only_a_test_that_passed_is_pruned_and_a_namesake_drops_nothing(tapes):
    before = (tapes / "suite/two.yaml").read_text()
    with upstream() as real, serving("record", tapes, "--prune", "--upstream", real.url) as server:
        one_test(server, "suite/one", "hi")
        one_test(server, "suite/one", "namesake")
        one_test(server, "suite/two", "other", passed=False)
    one = (tapes / "suite/one.yaml").read_text()
    assert (": hi" in one, ": more" in one, "namesake" in one) == (True, False, True)
    assert (tapes / "suite/two.yaml").read_text() == before
    assert files_in(tapes) == ["suite/one.yaml", "suite/two.yaml", "suite/two.yaml.partial"]


def test_the_old_calls_of_a_failed_namesake_stay_in_a_backup(tapes):
    before = (tapes / "suite/one.yaml").read_text()
    afresh = ("record", tapes, "--mode", "all")
    with upstream() as real, serving(*afresh, "--upstream", real.url) as server:
        one_test(server, "suite/one", "hi", passed=False)
        one_test(server, "suite/one", "more")
    assert (tapes / "suite/one.yaml.bak").read_text() == before
    assert "one.yaml.bak" in server.stderr


def test_accept_changes_only_the_tape_of_the_test_that_asked(tapes):
    before = (tapes / "suite/one.yaml").read_text()
    with serving("accept", tapes) as server:
        start(server, "suite/two")
        assert server.post(OPENAI, chat("hi", temperature=0.5)).json() == {"call": 3}
        stop(server)
    assert server.status == 0, server.stderr
    assert "temperature" in (tapes / "suite/two.yaml").read_text()
    assert (tapes / "suite/one.yaml").read_text() == before


def test_workers_are_told_apart_by_process_or_test_id(tapes):
    call = f"""
import sys, urllib.request as r
sys.stdin.readline()
print(r.urlopen(sys.argv[1] + {OPENAI!r}, sys.argv[2].encode()).read().decode())
"""
    body = '{"model": "m", "messages": [{"role": "user", "content": "hi"}]}'
    with serving("replay", tapes) as server:
        # The caller is the worker's child.
        worker = ["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", call, server.url, body]
        with subprocess.Popen(worker, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            start(server, "suite/two", pid=child.pid)
            start(server, "suite/one", pid=os.getpid())
            start(server, "suite/two", {"x-test-id": "t"}, pid=os.getpid())
            assert start(server, "suite/three", pid=os.getpid()).status == 409
            assert child.communicate(b"\n")[0].replace(b" ", b"") == b'{"call":3}\n'
        assert server.post(OPENAI, chat("hi")).json() == {"call": 1}
        assert server.post(OPENAI, chat("hi"), {"x-test-id": "t"}).json() == {"call": 3}
        assert stop(server, pid=child.pid)["hits"] == 1
        assert "no tape is in" in stop(server)["error"]


def test_stop_waits_for_a_stream_that_is_still_being_recorded(tmp_path):
    def slowly(call):
        call.begin()
        call.chunk(b"data: first\n\n")
        time.sleep(0.3)
        call.chunk(b"data: last\n\n")
        call.end()

    with upstream(slowly) as real, serving("record", tmp_path, "--upstream", real.url) as server:
        start(server, "slow")
        connection = server.connect()
        connection.request("POST", OPENAI, b"{}")
        connection.getresponse()
        assert stop(server)["recorded"] == 1
        assert "last" in (tmp_path / "slow.yaml").read_text()
        connection.close()


def test_no_name_leads_outside_and_the_guards_apply(tmp_path):
    folder = tmp_path / "a/b/tapes"
    folder.mkdir(parents=True)
    (tmp_path / "elsewhere").mkdir()
    (folder / "link").symlink_to(tmp_path / "elsewhere")
    names = ["../up", "../../up", f"{tmp_path}/absolute", "..\\up", "..", "a\0b", "x" * 1000]
    with upstream() as real, serving("record", folder, "--upstream", real.url) as server:
        for name in names:
            one_test(server, name, "hi")
        assert start(server, "link/test").status == 400
        assert start(server, "").status == 400
        assert start(server, "t", pid=2**31 - 1).status == 400
        assert start(server, "t", {"origin": "https://page.example"}).status == 403
        assert server.send("GET", "/__cassette/start").status == 404
    assert len(files_in(folder)) == len(files_in(tmp_path)) == len(names)

    with serving("record", folder, "--token", "open-sesame") as server:
        assert start(server, "t").status == 401
        assert start(server, "t", {"x-cassette-token": "open-sesame"}).status == 200


def test_fixtures_serve_every_test_from_their_start(tapes, tmp_path):
    steps = [fixture("step", "first", sequenceIndex=0), fixture("step", "next", sequenceIndex=1)]
    with serving("replay", tapes, fixture_file(tmp_path, *steps)) as server:
        for name in ("suite/two", "suite/new"):
            [reply], _ = one_test(server, name, "step")
            assert reply["choices"][0]["message"]["content"] == "first"
        assert server.post(OPENAI, chat("step")).outcome == "hit"
    assert server.status == 0


def test_a_single_tape_says_that_it_needs_a_folder(tmp_path):
    with upstream() as real, serving("record", tmp_path / "t.yaml", "--upstream", real.url) as one:
        assert "needs a folder" in start(one, "t").json()["message"]
    assert real.seen == []
