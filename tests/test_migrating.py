"""Each command of docs/migrating.md, as typed, in a project like its reader's."""

import re
import shlex
from pathlib import Path

import pytest

from support.command import run, serving
from support.network import ANSWER, network
from support.suite import Suite
from support.vcr_suite import run_with

ROOT = Path(__file__).parents[1]
VCRPY, AIMOCK = (ROOT / "docs/migrating.md").read_text("utf-8").split("## From aimock")
SOURCE = """
    @pytest.mark.MARK
    def test_greeting():
        messages = [{"role": "system", "content": "Be WORD with all our guests."}]
        messages.append({"role": "user", "content": "Hello"})
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        body = json.dumps({"model": "m", "messages": messages}).encode()
        headers = {"content-type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(url, body, headers)).close()
"""


def commands(text):
    """Those in the page's shell blocks and code spans, each once, in order."""
    typed = []
    for block, span in re.findall(r"^```sh\n(.*?)^```|`([^`\n]+)`", text, re.M | re.S):
        for line in (block or span).splitlines():
            if not re.match(r"pytest( |$)|cassette \S+ ", line):
                continue
            words = shlex.split(line, comments=True)
            if words not in typed:
                typed.append(words)
    return typed


@pytest.fixture
def suite(tmp_path):
    with network(tmp_path) as net:
        yield Suite(tmp_path / "project", net)


def test_a_vcrpy_suite_goes_through_each_step(suite):
    def write(mark, word):
        suite.write(SOURCE.replace("MARK", mark).replace("WORD", word), "tests/test_chat.py")

    (suite.folder / "tests").mkdir()
    write("vcr", "brief")
    run_with("vcrpy", suite, "--record-mode=once")
    write("vcr", "kind")
    expected = {
        "pytest --cassette-vcr": "1 stale of 1 test",
        "pytest --cassette-vcr -v": "stale test: tests/test_chat.py::test_greeting",
        "pytest --cassette-vcr --record-mode=rewrite": "1 recorded",
        "pytest --cassette-fail-stale": "0 stale of 1 test",
        "pytest --cassette-vcr --cassette-accept": "1 call accepted",
        "pytest --cassette-vcr --cassette-record-stale": "1 recorded",
        "cassette convert tests -o tests": "Wrote 1 tape",
        "pytest --cassette-fail-unused": "1 passed",
        "pytest": "1 passed",
        "pytest --cassette-record": "1 passed",
        "pytest --cassette-record-all": "1 recorded",
    }
    assert list(map(shlex.join, commands(VCRPY))) == list(expected)
    for program, *arguments in commands(VCRPY):
        if "--cassette-accept" in arguments:
            write("vcr", "warm")
        if program == "pytest":
            env = {"OPENAI_BASE_URL": suite.net.plain.url}
            output = suite.run(*arguments, plugins=["recording"], env=env)
        else:
            output = run(*arguments, cwd=suite.folder).stderr
            write("cassette", "warm")
        assert expected[shlex.join([program, *arguments])] in output
    assert len(suite.net.plain.seen) == 4


def test_the_setting_stands_for_the_flag(suite):
    suite.write(SOURCE.replace("MARK", "vcr"))
    [setting] = re.findall(r"`(cassette_vcr = \w+)`", VCRPY)
    (suite.folder / "pytest.ini").write_text(f"[pytest]\n{setting}\n")
    output = suite.run("--record-mode=once", env={"OPENAI_BASE_URL": suite.net.plain.url})
    assert "1 recorded" in output


def test_an_aimock_project_goes_through_each_step(suite):
    folder = suite.folder
    (folder / "fixtures").mkdir()
    (folder / "fixtures/hello.json").write_text(
        '{"fixtures": [{"match": {"userMessage": "hello"}, "response": {"content": "Hi"}}]}'
    )
    prompts = {"replay": "hello", "record": "a gap"}
    replies = {"replay": "Hi", "record": ANSWER}
    for _, *typed in commands(AIMOCK):
        arguments = [word.replace("URL", suite.net.plain.url) for word in typed]
        if arguments[0] not in replies:
            done = run(*arguments, cwd=folder)
            assert done.returncode == 0, done.stderr
            continue
        path = "/v1" if arguments[0] == "replay" else "/~openai/v1"
        chat = {"model": "m", "messages": [{"role": "user", "content": prompts[arguments[0]]}]}
        with serving(*arguments, cwd=folder) as server:
            reply = server.post(f"{path}/chat/completions", chat).json()
        assert reply["choices"][0]["message"]["content"] == replies[arguments[0]]
    assert ANSWER in (folder / "fixtures.json").read_text()
