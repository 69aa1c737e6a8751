"""Adding calls to the tape of an MCP server that keeps state."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.command import CASSETTE

SERVER = [sys.executable, Path(__file__).parent / "programs" / "basket_server.py"]
SECRET = "sk-proj-" + "a1B2c3D4" * 6


@pytest.fixture
def session(tmp_path):
    """Makes calls one by one. Each step is a method, or a tool and its argument."""

    def run(*steps, command="record", flags=(), kill=False, **env):
        log = tmp_path / "basket.log"
        log.write_text("")
        stand_in = [*CASSETTE, command, "t.yaml", *flags, "--stdio", "--", *SERVER]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": tmp_path, "env": os.environ | env, "text": True}
        with subprocess.Popen(stand_in, **options, **pipes) as process:
            answers = [call(process, *step) for step in enumerate(("initialize", *steps))]
            if kill:
                process.kill()
            _, told = process.communicate(timeout=60)
        ran = log.read_text().split()
        return SimpleNamespace(last=answers[-1], ran=ran, told=told, status=process.returncode)

    return run


def call(process, number, step):
    def exchange(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    if step in ("initialize", "tools/list", "ping"):
        return exchange(id=number, method=step, params={})
    tool, _, argument = step.partition(" ")
    params = {"name": tool, "arguments": {"it": argument}}
    answer = exchange(id=number, method="tools/call", params=params)
    if "method" in answer:
        answer = exchange(id=answer["id"], result={"word": SECRET})
    if "error" in answer:
        return answer["error"]["message"]
    return answer["result"]["value"]


def test_a_new_call_finds_the_state_that_the_replayed_ones_made(session):
    session("tools/list", "add milk", "stamp")
    steps = ("tools/list", "add milk", "stamp", "list")
    added = session(*steps)
    assert (added.status, added.last) == (0, ["milk"])
    assert added.ran == ["initialize", "add", "stamp", "list"]
    assert "MCP server's state: tools/call add (1), tools/call stamp (1)\n" in added.told
    assert session(*steps, command="replay").last == ["milk"]


def test_a_tape_that_has_every_call_starts_no_server_even_for_a_ping(session):
    session("add milk")
    again = session("add milk", "ping")
    assert (again.status, again.ran, again.last["result"]) == (0, [], {})


def test_the_calls_after_a_new_one_are_recorded_again_in_their_places(session):
    session("list", "add milk", "list")
    steps = ("list", "add milk", "add tea", "list")
    assert session(*steps).last == ["milk", "tea"]
    replayed = session(*steps, command="replay", flags=["--fail-unused"])
    assert (replayed.status, replayed.last) == (0, ["milk", "tea"])


@pytest.mark.parametrize("made", [1, 2])
def test_a_killed_run_leaves_no_outdated_answer_behind_a_new_call(session, tmp_path, made):
    session("add milk", "list")
    before = (tmp_path / "t.yaml").read_text()
    steps = ("add milk", "add tea", "list")
    session(*steps[: 1 + made], kill=True)
    assert (tmp_path / "t.yaml").read_text() == before
    assert "tea" in (tmp_path / "t.yaml.partial").read_text()
    assert session(*steps).last == ["milk", "tea"]
    assert session(*steps, command="replay").last == ["milk", "tea"]
    assert not (tmp_path / "t.yaml.partial").exists()


def fail_after(folder, *tools):
    """Records a command that calls these tools with no argument, and then fails."""
    calls = [("tools/call", {"name": name, "arguments": {"it": ""}}) for name in tools]
    lines = [
        json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n"
        for number, (method, params) in enumerate([("initialize", {}), *calls])
    ]
    (folder / "in").write_text("".join(lines))
    failing = ["sh", "-c", '"$@" < in; exit 3', "sh", *CASSETTE, "stdio", "--", *SERVER]
    command = [*CASSETTE, "record", "t.yaml", "--", *failing]
    done = subprocess.run(command, cwd=folder, timeout=60, capture_output=True, text=True)
    assert done.returncode == 3
    return done.stderr


def test_a_failed_run_keeps_a_copy_of_the_answers_that_it_replaced(session, tmp_path):
    session("list")
    before = (tmp_path / "t.yaml").read_text()
    fail_after(tmp_path, "add", "list")
    assert [copy.read_text() for copy in tmp_path.glob("t.yaml*.bak*")] == [before]
    assert session("add", "list", command="replay").last == [""]


def test_a_run_that_fails_before_an_old_call_does_not_outdate_it(session, tmp_path):
    session("list")
    before = (tmp_path / "t.yaml").read_text()
    assert "t.yaml.partial" in fail_after(tmp_path, "add")
    assert (tmp_path / "t.yaml").read_text() == before
    assert session("add", "list").last == [""]


def test_the_server_gets_the_secrets_that_the_tape_masks(session, tmp_path):
    session(f"add {SECRET}", "ask")
    assert session(f"add {SECRET}", "ask", "count").last == [len(SECRET)] * 2
    assert SECRET not in (tmp_path / "t.yaml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "env", "cause"),
    [
        ("open", "list", {}, "open again, but its answer differs from the tape's at result.value"),
        ("add milk", "list", {"DIES_AT": "add"}, "ended while it got the replayed calls again"),
        ("login", "add REDACTED", {}, "sends back a secret that the tape masks"),
    ],
)
def test_nothing_is_stored_if_the_state_cannot_be_restored(session, tmp_path, old, new, env, cause):
    session(old)
    before = (tmp_path / "t.yaml").read_text()
    refused = session(old, new, **env)
    assert refused.status == 1
    assert cause in refused.last
    assert cause in refused.told
    assert len(refused.ran) == 2
    assert (tmp_path / "t.yaml").read_text() == before


def test_a_read_only_tool_may_answer_differently(session):
    session("tools/list", "peek")
    added = session("tools/list", "peek", "list")
    assert (added.status, added.last) == (0, [])
    assert "tools/call peek was sent again, and its answer differs" in added.told
