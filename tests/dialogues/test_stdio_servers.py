"""A stdio server's name on the tape, its secrets, and its own calls."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from cassette.matching.server_names import Folders, server_name
from cassette.redact import Redactor
from cassette.redact.commands import variables_of
from cassette.redact.known import secrets_among
from support.command import CASSETTE, run
from support.isolation import run_inside

ASKED = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call"}) + "\n"
ECHO = """
import json, os, sys
input()
words = [__file__.split(os.sep)[-3], *sys.argv[1:], os.environ.get("SERVICE_API_KEY", "")]
print(json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"said": " and ".join(words)}}))
"""
KEY = "Zk3pQ9vXw27LmNb4Rt8y"
TOKEN = "Hy6Tg5Rf4Ed3Ws2Qa1Zx"
PROXY = f"http://ann:{TOKEN}@127.0.0.1:9"
FOLDERS = Folders(["/home/ann/shop/", "/ci/job 7/", "C:/shop/"], ["/tmp/"], "/home/ann/")
# Each list has one server's commands.
SERVERS = [
    [
        "python server.py",
        "/home/ann/shop/.venv/bin/python3.12 -u /home/ann/shop/server.py",
        "/usr/bin/python3 '/ci/job 7/server.py'",
        r"'C:\Program Files\Python\python.exe' 'C:\shop\server.py'",
        "python /tmp/tmpk2_x9a/server.py /tmp/tmpq81.db",
        f"python ./server.py --token {TOKEN}",
        "python server.py --api-key=dummy --password 'two words'",
        "python server.py --token ''",
        "python server.py --oauth2Bearer dummy --headers Authorization 'Bearer test'",
        "python server.py --header 'Authorization: Token test'",
        "python server.py /tmp/pytest-of-ann/pytest-3/test_a_long_name1",
        "python server.py /home/ann/shop/base/popen-gw1/test_a_long_name0",
        f"python server.py sk-proj-{KEY}{TOKEN}",
    ],
    ["python server.py --read-only", f"python server.py --read-only --token={TOKEN}"],
    ["python server.py --port 8123", "python server.py --port 40001"],
    ["python server.py --model gpt-4.1"],
    ["python server.py --model gpt-5.1"],
    ["python server.py --max-tokens 10"],
    ["python server.py --max-tokens 20"],
    ["python server.py --show-secrets prod"],
    ["python server.py --show-secrets dev"],
    ["python server.py --auth true"],
    ["python server1.py"],
    ["python server2.py"],
    ["python /home/ann/shop/a/tools.py", "python '/ci/job 7/a/tools.py'"],
    ["python /home/ann/shop/b/tools.py"],
    ["node /opt/weather/dist/index.js", "node /home/ann/mcp/weather/dist/index.js"],
    ["node /opt/news/dist/index.js"],
    ["/opt/weather/bin/server"],
    ["/opt/news/bin/server"],
    ["node /usr/node_modules/@a/x/cli.js", "node /home/ann/shop/node_modules/@a/x/cli.js"],
    ["node /usr/node_modules/@b/x/cli.js"],
    ["npx -y @playwright/mcp@latest", "npx.cmd @playwright/mcp@0.1.2", "npx @playwright/mcp"],
    ["npx -y @browsermcp/mcp@latest"],
    ["uvx mcp-git==1.2.0", "uvx mcp-git==1.10.0rc1"],
    ["java -jar /opt/tools-1.2.jar", "java -jar /srv/tools-2.0.1.jar"],
    [
        "npx mcp-remote https://a.test/mcp",
        f"npx mcp-remote https://a.test:8443/mcp?api_key={KEY}",
        f"npx mcp-remote https://a.test/mcp --header 'Authorization: Bearer {KEY}'",
        "npx mcp-remote https://ann:hunter2@a.test/mcp",
    ],
    ["npx mcp-remote https://b.test/mcp"],
    ["npx mcp-remote http://10.0.0.1/mcp"],
    ["npx mcp-remote http://10.0.0.2/mcp"],
    ["npx mcp-remote --auth https://a.test/mcp"],
    ["npx mcp-remote --auth https://b.test/mcp"],
    [
        "docker run -i -v /tmp/x:/data mcp/sqlite",
        f"docker run -i -v /tmp/y:/data -e DB_TOKEN={TOKEN} mcp/sqlite:1.4",
    ],
    ["docker run -i -v /tmp/x:/data mcp/filesystem"],
    [f"sh -c 'API_KEY={KEY} node /opt/a.js'", "sh -c 'node /srv/a.js'"],
    ["sh -c 'node /opt/b.js'"],
    ["python /tmp/a.py"],
    ["python /tmp/b.py"],
    ["db-server sqlite:////tmp/mcp-Xk29aQ/a.db", "db-server sqlite:////tmp/mcp-p0Lm3z/a.db"],
    ["db-server -p hunter2"],
]


def test_a_server_has_one_name_on_every_machine_and_no_other_has_it():
    taken = set()
    for commands in SERVERS:
        names = {server_name(shlex.split(each), "", FOLDERS, Redactor()) for each in commands}
        assert len(names) == 1, commands
        assert taken.isdisjoint(names), commands
        taken |= names
    assert not [name for name in taken if KEY in name or TOKEN in name or "hunter2" in name]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--header", f"Authorization: Token {KEY}"],
        ["--headers", "Authorization", f"Bearer {KEY}"],
        ["--oauth2Bearer", KEY],
    ],
)
def test_the_bare_token_of_a_header_is_known(arguments):
    assert KEY in dict(secrets_among(variables_of(["server", *arguments]))).values()


def test_the_bare_token_in_a_variable_is_known():
    assert ("AUTH_HEADER", KEY) in secrets_among([("AUTH_HEADER", f"Bearer {KEY}")])


def echo_in(folder):
    (folder / "dist").mkdir(parents=True)
    (folder / "dist/index.py").write_text(ECHO)
    return [sys.executable, folder / "dist/index.py"]


def ask(command, folder, server, *flags, through=()):
    stand_in = [*through, *CASSETTE, "stdio", "--", *server]
    done = run(command, "t.yaml", *flags, "--", *stand_in, stdin=ASKED, cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["result"]["said"]


def test_servers_with_one_file_name_keep_their_answers_in_another_checkout(tmp_path):
    for name in ("a", "b"):
        assert ask("record", tmp_path, echo_in(tmp_path / name)) == f"{name} and "
    other = tmp_path / "other"
    other.mkdir()
    (tmp_path / "t.yaml").rename(other / "t.yaml")
    assert ask("replay", other, ["python3", other / "b/dist/index.py"]) == "b and "
    listed = run("replay", "t.yaml", "--stdio", cwd=other).stderr.split()[-1]
    named = run("replay", "t.yaml", "--stdio", "--", listed, stdin=ASKED, cwd=other)
    assert "b and " in named.stdout


def test_one_command_in_two_folders_is_two_servers(tmp_path):
    for name in ("a", "b"):
        echo_in(tmp_path / name)
        there = ["sh", "-c", f'cd {name}; exec "$@"', "sh"]
        said = ask("record", tmp_path, [sys.executable, "dist/index.py"], through=there)
        assert said == f"{name} and "


def test_keys_that_only_the_server_is_given_are_masked_and_not_needed_again(tmp_path):
    server = echo_in(tmp_path / "a")
    keyed = ["env", f"SERVICE_API_KEY={KEY}"]
    assert KEY in ask("record", tmp_path, [*server, "--token", TOKEN], through=keyed)
    for arguments in ([], ["--token", "dummy"]):
        said = ask("replay", tmp_path, [*server, *arguments])
        assert said == "a and --token and REDACTED and REDACTED"


def test_a_key_in_the_arguments_is_masked_on_a_tape_of_its_own(tmp_path):
    server = [*echo_in(tmp_path / "a"), f"--service-key={KEY}", "--token", TOKEN]
    flags = ["--keep", "service-key", "--stdio"]
    assert TOKEN in run("record", "t.yaml", *flags, "--", *server, stdin=ASKED, cwd=tmp_path).stdout
    replayed = run("replay", "t.yaml", "--stdio", stdin=ASKED, cwd=tmp_path)
    assert f"{KEY} and --token and REDACTED" in replayed.stdout


def test_servers_that_follow_each_other_under_one_name_keep_their_answers(tmp_path):
    stand_in = shlex.join(map(str, [*CASSETTE, "stdio", "--", *echo_in(tmp_path / "a")]))
    both = ["sh", "-c", f"for port in 8001 8002; do echo '{ASKED}' | {stand_in} $port; done"]
    recorded = run("record", "t.yaml", "--", *both, cwd=tmp_path)
    assert "only their order tells their answers apart" in recorded.stderr
    assert "8001" in recorded.stdout
    assert "8002" in recorded.stdout
    assert run("replay", "t.yaml", "--", *both, cwd=tmp_path).stdout == recorded.stdout


def test_the_server_gets_the_users_own_proxy_back(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    server = echo_in(tmp_path / "a")
    shown = ["sh", "-c", 'exec "$@" "$HTTPS_PROXY" "[$CASSETTE_URL]"', "sh", *server]
    assert ask("record", tmp_path, shown, "--no-seal") == f"a and {PROXY} and [] and "
    assert TOKEN not in (tmp_path / "t.yaml").read_text()


def test_a_caller_from_outside_the_run_is_not_told_the_users_proxy(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    waits = ["sh", "-c", 'echo "$CASSETTE_URL"; cat']
    command = [*CASSETTE, "record", "t.yaml", "--no-seal", "--", *waits]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as recorder:
        monkeypatch.setenv("HTTPS_PROXY", url := recorder.stdout.readline().strip())
        shown = ["sh", "-c", 'exec "$@" "[$HTTPS_PROXY]"', "sh", *echo_in(tmp_path / "a")]
        done = run("stdio", "--url", url, "--", *shown, stdin=ASKED, cwd=tmp_path)
    assert json.loads(done.stdout)["result"]["said"] == "a and [] and "


def test_a_vcrpy_cassette_says_that_it_cannot_hold_a_server(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest, subprocess\n"
        "@pytest.mark.vcr\n"
        f"def test_it(): subprocess.run({[*CASSETTE, 'stdio', '--', 'cat']}, input=b'')\n"
    )
    command = [sys.executable, "-m", "pytest", "--cassette-vcr", "--record-mode=once"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "a vcrpy cassette cannot hold a stdio server" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="the seal needs Linux")
def test_a_servers_own_calls(tmp_path):
    run_inside(tmp_path, Path(__file__).with_name("isolated_stdio.py"))
