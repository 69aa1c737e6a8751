"""A stdio server that calls an HTTPS API. test_stdio_servers.py runs this in a namespace."""

import sys
from runpy import run_path

import pytest

import cassette
from support.command import run
from support.outside import outside

# The server's child makes the call, as when a launcher such as npx starts it.
SERVER = """
import json, subprocess, sys
input()
fetch = "import urllib.request as u; print(u.urlopen('https://api.example.test/inner').read())"
said = subprocess.getoutput(f'{sys.executable} -c "{fetch}"')
print(json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"said": said}}))
"""
AGENT = """
import os, subprocess, sys, urllib.request
import cassette
server = cassette.stdio_server(sys.executable, "server.py")
stripped = {"SSL_CERT_FILE": "roots.pem"}
environment = stripped if os.environ["STRIPS"] else None
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
with subprocess.Popen([server["command"], *server["args"]], env=environment, **pipes) as process:
    print('{"jsonrpc": "2.0", "id": 1, "method": "tools/call"}', file=process.stdin, flush=True)
    print(process.stdout.readline())
    urllib.request.build_opener().open("https://api.example.test/outer").read()
"""


@pytest.mark.parametrize("strips", ["yes", ""])
@pytest.mark.parametrize("way", ["--seal", "--no-seal", "in process"])
def test_they_go_straight_out_and_stay_off_the_tape(way, strips, tmp_path, monkeypatch, capsys):
    (tmp_path / "server.py").write_text(SERVER)
    (tmp_path / "agent.py").write_text(AGENT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STRIPS", strips)
    with outside(tmp_path, lambda call: call.reply(b"from outside")) as world:
        monkeypatch.setenv("SSL_CERT_FILE", world.env["SSL_CERT_FILE"])
        if way == "in process":
            with cassette.use("t.yaml", record=True):
                run_path("agent.py")
            printed = capsys.readouterr().out
        else:
            recorded = run("record", "t.yaml", way, "--", sys.executable, "agent.py")
            assert recorded.returncode == 0, recorded.stderr
            printed = recorded.stdout
    assert "from outside" in printed
    tape = (tmp_path / "t.yaml").read_text()
    assert "/outer" in tape
    assert "/inner" not in tape
    replayed = run("replay", "t.yaml", "--fail-unused", "--", sys.executable, "agent.py")
    assert replayed.returncode == 0, replayed.stderr


# A stand-in that starts a child at once, which the real one never does in a replay.
STAND_IN = """
import json, os, subprocess, sys
from cassette.launch.stdio import _connect, introduction
line, incoming = _connect(os.environ["CASSETTE_URL"], "")
line.sendall(json.dumps(introduction(["server"])).encode() + b"\\n")
incoming.readline()
fetch = "import urllib.request as u; u.urlopen('http://api.example.test/inner')"
subprocess.run([sys.executable, "-c", fetch])
"""


def test_in_replay_a_stand_ins_child_stays_sealed(tmp_path):
    command = ["t.yaml", "--seal", "--", sys.executable, "-c", STAND_IN]
    with outside(tmp_path, lambda call: call.reply(b"from outside")) as world:
        fetch = "import urllib.request as u; u.urlopen('http://api.example.test/outer')"
        run("record", *command[:-1], fetch, cwd=tmp_path)
        world.forget()
        replayed = run("replay", *command, cwd=tmp_path)
        assert "/inner" in replayed.stderr
        assert not world.contacts
        run("record", *command, cwd=tmp_path)
        assert world.contacts
    assert "/inner" not in (tmp_path / "t.yaml").read_text()
