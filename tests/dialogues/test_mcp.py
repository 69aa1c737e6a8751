"""MCP through the official SDKs: each transport and revision, recorded, added to and replayed."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.command import CASSETTE, run, run_json, serving

PROGRAMS = Path(__file__).parent / "programs"
SERVER = [sys.executable, PROGRAMS / "mcp_server.py"]
NODE_MODULES = Path(os.environ.get("NODE_PACKAGES", ""), "node_modules")
needs_node = pytest.mark.skipif(
    not (NODE_MODULES / "@modelcontextprotocol/client").exists(),
    reason="NODE_PACKAGES names no folder that has @modelcontextprotocol/sdk and /client",
)
CLIENTS = {
    "python": [sys.executable, PROGRAMS / "mcp_client.py"],
    "node": ["node", PROGRAMS / "mcp_client.cjs"],
}


@contextmanager
def http_server(transport, folder):
    if transport not in ("http", "sse"):
        yield []
        return
    with subprocess.Popen([*SERVER, transport], stdout=subprocess.PIPE, cwd=folder) as process:
        try:
            yield ["--upstream", f"shop={process.stdout.readline().decode().strip()}"]
        finally:
            process.kill()


def drive(folder, case, command, numbers, flags=(), **env):
    sdk, transport, mode = case
    client = [*CLIENTS[sdk], transport, mode, numbers]
    env["NODE_PATH"] = str(NODE_MODULES)
    if transport != "stdio":
        wrapped = [*client, *SERVER, "stdio"]
        return run(command, "t.yaml", *flags, "--", *wrapped, cwd=folder, env=env)
    stand_in = [*CASSETTE, command, "t.yaml", "--stdio"]
    if command == "record":
        stand_in += ["--", *SERVER, "stdio"]
    options = {"capture_output": True, "text": True, "timeout": 60}
    return subprocess.run([*client, *stand_in], cwd=folder, env=os.environ | env, **options)


@pytest.mark.parametrize(
    "case",
    [
        ("python", "http", "auto"),
        ("python", "http", "legacy"),
        ("python", "sse", "legacy"),
        ("python", "stdio", "legacy"),
        ("python", "joined", "auto"),
        pytest.param(("node", "http", "legacy"), marks=needs_node),
        pytest.param(("node", "sse", "legacy"), marks=needs_node),
        pytest.param(("node", "stdio", "legacy"), marks=needs_node),
        pytest.param(("node", "http", "auto"), marks=needs_node),
        pytest.param(("node", "joined", "auto"), marks=needs_node),
    ],
    ids="-".join,
)
def test_a_session_is_recorded_added_to_and_replayed_in_another_order(tmp_path, case):
    log = tmp_path / "server.log"
    with http_server(case[1], tmp_path) as upstream:
        first = drive(tmp_path, case, "record", "1,2", upstream, THEN_ADD="4")
        assert first.returncode == 0, first.stderr
        log.write_text("")
        added = drive(tmp_path, case, "record", "2,1", [*upstream, "--prune"], THEN_ADD="3 4")
        assert added.returncode == 0, added.stderr
    for words in ("adding 3", "asked: Who is there?\ngreet", "hello Ada", "it said yes"):
        assert words in added.stdout
    assert ("2026-07-28" in added.stdout) == (case[2] == "auto")
    assert "too soon: false" in added.stdout.lower()
    ran = log.read_text()
    calls = [line for line in ran.splitlines() if line != "started"]
    if case[1:] == ("http", "auto"):
        # A server with no sessions still has the state of the first run.
        assert calls == ["add 3"]
        assert "Sent again" not in added.stderr
    else:
        assert sorted(calls[:2]) == ["add 1", "add 2"]
        assert calls[2:] == ["greet Ada", "quote yes", "add 3", "add 4"]

    replayed = drive(tmp_path, case, "replay", "1,2", ["--fail-unused"], THEN_ADD="3 4")
    assert (replayed.returncode, replayed.stdout) == (0, added.stdout), replayed.stderr
    assert log.read_text() == ran


@pytest.mark.parametrize("transport", ["http", "sse", "joined"])
def test_a_miss_is_an_error_that_names_the_tool_and_the_argument(tmp_path, transport):
    case = ("python", transport, "legacy")
    with http_server(transport, tmp_path) as upstream:
        assert drive(tmp_path, case, "record", "1", upstream).returncode == 0
    done = drive(tmp_path, case, "replay", "7", ["--misses", "m.jsonl"], WHO="Bo")
    assert done.returncode == 1
    failures = [line for line in done.stdout.splitlines() if " failed: " in line]
    assert "tools/call add" in failures[0], done.stdout
    assert "body.params.arguments.a was 1 and is now 7" in failures[0]
    assert 'body.result.content.name was "Ada" and is now "Bo"' in failures[1]
    _, diagnoses = run_json("diagnose", "m.jsonl", "t.yaml", cwd=tmp_path)
    paths = [found["candidates"][0]["differences"][0]["path"] for found in diagnoses]
    assert paths[:2] == ["body.params.arguments.a", "body.result.content.name"]


def rpc(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def test_pings_and_standing_streams_that_the_tape_lacks_are_no_misses(tmp_path):
    call = {
        "request": {"method": "POST", "url": "/mcp", "json": rpc(1, "tools/list")},
        "response": {"status": 200, "json": {"jsonrpc": "2.0", "id": 1, "result": {}}},
    }
    (tmp_path / "t.yaml").write_text(json.dumps({"cassette": 1, "calls": [call]}))
    session = {"mcp-session-id": "s"}
    with serving("replay", tmp_path / "t.yaml") as server:
        assert server.post("/mcp", rpc(9, "ping"), session).json()["id"] == 9
        assert server.send("GET", "/mcp", headers=session).status == 405
    assert server.status == 0


def test_an_answer_that_came_after_its_call_was_cancelled_is_not_replayed(tmp_path):
    def lines(*messages):
        return "".join(json.dumps(message) + "\n" for message in messages)

    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    asked = lines(rpc(1, "tools/call"), cancel)
    late = lines({"jsonrpc": "2.0", "id": 1, "error": {"code": -32800, "message": "cancelled"}})
    server = [sys.executable, "-c", f"input(); input(); print(end={late!r})"]
    assert (
        run("record", "t.yaml", "--stdio", "--", *server, stdin=asked, cwd=tmp_path).stdout == late
    )
    replayed = run("replay", "t.yaml", "--stdio", stdin=asked, cwd=tmp_path)
    assert (replayed.returncode, replayed.stdout) == (0, "")


def test_a_clients_reply_that_is_no_utf_8_does_not_end_the_session(tmp_path):
    lines = [b'{"jsonrpc": "2.0", "id": 1, "result": "\xff"}', json.dumps(rpc(2, "ping")).encode()]
    command = [*CASSETTE, "record", "t.yaml", "--stdio", "--", "cat"]
    asked = b"\n".join([*lines, b""])
    done = subprocess.run(command, input=asked, cwd=tmp_path, capture_output=True, timeout=60)
    assert done.stdout == asked


def test_a_server_that_cannot_start_is_reported_and_nothing_is_recorded(tmp_path):
    asked = json.dumps(rpc(1, "tools/list")) + "\n"
    done = run("record", "t.yaml", "--stdio", "--", "no-such-server", stdin=asked, cwd=tmp_path)
    assert done.returncode == 1
    assert "cannot run no-such-server" in json.loads(done.stdout)["error"]["message"]
    assert not (tmp_path / "t.yaml").exists()


def test_a_call_that_its_server_did_not_answer_is_asked_again(tmp_path):
    (tmp_path / "s.py").write_text("input()")
    asked = json.dumps(rpc(1, "tools/list")) + "\n"
    record = ["record", "t.yaml", "--stdio", "--", sys.executable, "s.py"]
    assert run(*record, stdin=asked, cwd=tmp_path).stdout == ""
    answer = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {}})
    (tmp_path / "s.py").write_text(f"input(); print({answer!r})")
    for command in (record, ["replay", "t.yaml", "--stdio"]):
        assert run(*command, stdin=asked, cwd=tmp_path).stdout == answer + "\n"


def test_two_servers_of_one_name_are_refused(tmp_path):
    with serving("record", tmp_path / "t.yaml") as server:
        stand_in = ["stdio", "--url", server.url, "--", "sh", "-c", "cat"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([*CASSETTE, *stand_in], bufsize=0, **pipes) as first:
            first.stdin.write(b"hello\n")
            assert first.stdout.readline() == b"hello\n"
            assert run(*stand_in).returncode == 0
            assert run(*stand_in, "8080").returncode == 2
    assert "two stdio servers are called cat" in server.stderr
