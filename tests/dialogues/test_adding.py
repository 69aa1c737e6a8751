"""Adding calls to the tape of an MCP server that keeps state."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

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


def test_a_session_with_a_new_call_in_its_middle_is_recorded_beside_the_old_one(session):
    session("list", "add milk", "list")
    steps = ("list", "add milk", "add tea", "list")
    assert session(*steps).last == ["milk", "tea"]
    assert session(*steps, command="replay").last == ["milk", "tea"]
    assert session("list", "add milk", "list", command="replay").last == ["milk"]
    assert session(*steps, flags=["--prune"]).ran == []
    replayed = session(*steps, command="replay", flags=["--fail-unused"])
    assert (replayed.status, replayed.last) == (0, ["milk", "tea"])


def test_a_session_that_only_goes_on_leaves_nothing_unused(session):
    session("add milk")
    session("add milk", "list")
    assert session("add milk", "list", command="replay", flags=["--fail-unused"]).status == 0


def test_each_session_gets_its_own_answers_however_alike_they_begin(session):
    scripts = [("list", "add milk", "add tea", "list"), ("list", "add rice", "list")]
    for steps in scripts:
        session(*steps)
    assert [session(*steps, command="replay").last for steps in scripts] == [
        ["milk", "tea"],
        ["rice"],
    ]


def test_a_call_that_only_another_session_made_misses_unless_state_is_ignored(session):
    session("add milk", "list")
    session("add rice")
    missed = session("add rice", "list", command="replay")
    assert "its MCP session made other calls" in missed.last
    cure = missed.last.split("add: ")[1].split()
    assert session("add rice", "list", command="replay", flags=cure).last == ["milk"]
    assert session("add rice", "list").last == ["rice"]


def test_an_answer_from_another_point_in_a_session_is_asked_again(session):
    session("list", "add milk", "list")
    assert session("add milk", "list").last == ["milk"]
    assert session("add milk", "list", command="replay").last == ["milk"]


def test_a_killed_run_leaves_no_outdated_answer_behind_a_new_call(session):
    session("add milk", "list")
    session("add milk", "add tea", kill=True)
    steps = ("add milk", "add tea", "list")
    assert session(*steps, command="replay").status == 1
    assert session(*steps).last == ["milk", "tea"]
    assert session(*steps, command="replay").last == ["milk", "tea"]


@pytest.mark.parametrize(
    "ending", [{"id": 1, "error": {"code": -32000, "message": "closed"}}, None]
)
def test_a_call_that_was_interrupted_is_asked_again_in_its_place(session, tmp_path, ending):
    steps = ("add milk", "list")
    session(*steps)
    tape = yaml.safe_load((tmp_path / "t.yaml").read_text())
    answers = [{"from": "server", "json": {"jsonrpc": "2.0", **ending}}] if ending else []
    tape["calls"][1]["response"]["messages"] = answers
    (tmp_path / "t.yaml").write_text(yaml.safe_dump(tape))
    assert session(*steps).ran == ["initialize", "add", "list"]
    replayed = session(*steps, command="replay", flags=["--fail-unused"])
    assert (replayed.status, replayed.last) == (0, ["milk"])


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
