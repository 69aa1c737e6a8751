"""From an edit to the summary, `accept`, the marks and `record --stale`, as a user goes."""

import json
import sys
from difflib import ndiff

import pytest
import vcr

from cassette.store.files import locked
from support.command import run, run_json
from support.network import network
from support.suite import Suite
from support.tapes import read_tape
from support.upstream import upstream

MARK = "x-cassette-accepted: the reply answered an older request"
TALK = """
import json, os, sys, urllib.request

def talk(question, style):
    messages = [{"role": "system", "content": f"You are a guide. Keep it {style}."}]
    for words in (question, "Why?"):
        messages.append({"role": "user", "content": words})
        url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions"
        body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
        request = urllib.request.Request(url, body, {"content-type": "application/json"})
        with urllib.request.build_opener().open(request) as reply:
            messages.append(json.load(reply)["choices"][0]["message"])
"""
MAIN = """
for question, style in zip(sys.argv[1::2], sys.argv[2::2]):
    talk(question, style)
sys.exit(int(os.environ.get("STATUS", 0)))
"""


def model(call):
    message = {"role": "assistant", "content": f"Answer {len(call.server.seen)}"}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    call.reply({"model": "gpt-4o", "choices": [{"message": message}], "usage": usage})


def changed_lines(old, new):
    lines = ndiff(old.splitlines(), new.splitlines())
    return {line[0] + line[1:].strip() for line in lines if line[0] in "+-"}


@pytest.fixture
def api():
    with upstream(model) as server:
        yield server


@pytest.fixture
def agent(api, tmp_path):
    def wrapped(command, *talks, tape="tape.yaml", **env):
        name, *flags = command.split()
        flags += ["--upstream", f"openai={api.url}"]
        program = [sys.executable, "-c", TALK + MAIN, *" ".join(talks).split()]
        return run(name, tape, *flags, "--", *program, cwd=tmp_path, env=env)

    return wrapped


def test_an_edit_is_told_accepted_listed_and_paid_for_alone(agent, api, tmp_path):
    tape = tmp_path / "tape.yaml"
    first = agent("record", "Rome short", "Oslo plain").stderr
    assert "4 calls: there is no recording at all" in first
    assert "4,000 tokens in, 400 out, $0.0140" in first
    before = tape.read_text().replace("- request:", "# a note\n- request:")
    tape.write_text(before)
    edited = ("Rome playful", "Oslo plain")

    assert "1 call: the system prompt, [-short-]{+playful+}" in agent("replay", *edited).stderr
    assert agent("accept", *edited, STATUS="3").returncode == 3
    assert "nothing was accepted" in agent("accept", "Rome playful", "Lima plain").stderr
    assert tape.read_text() == before

    done = agent("accept", *edited)
    assert done.returncode == 0
    assert "2 calls: the system prompt, [-short-]{+playful+}" in done.stderr
    assert len(api.seen) == 4
    assert changed_lines(before, tape.read_text()) == {
        "-content: You are a guide. Keep it short.",
        "+content: You are a guide. Keep it playful.",
        f"+{MARK}",
    }
    assert agent("replay", *edited).returncode == 0
    assert [call["accepted"] for call in run_json("show", tape)[1]] == [True, True, False, False]
    findings = run_json("lint", tape, "--select", "accepted-call")[1][0]["findings"]
    assert [finding["index"] for finding in findings] == [0, 1]

    accepted = tape.read_text()
    api.script = lambda call: call.reply({}, 401)
    assert agent("record --stale", *edited).returncode == 1
    assert tape.read_text() == accepted
    api.script = model
    assert "the recorded reply answered an older request" in agent("record --stale", *edited).stderr
    replies = [json.loads(call.response.body)["choices"][0] for call in read_tape(tape)]
    assert [reply["message"]["content"][-1] for reply in replies] == ["6", "7", "3", "4"]
    assert MARK not in tape.read_text()


def test_a_comment_within_a_request_stays(agent, tmp_path):
    agent("record", "Rome short")
    tape = tmp_path / "tape.yaml"
    tape.write_text(tape.read_text().replace("      messages:", "      # a note\n      messages:"))
    assert agent("accept", "Rome playful").returncode == 0
    assert tape.read_text().count("# a note") == 2


def test_a_tape_that_a_recorder_has_is_left_alone(agent, tmp_path):
    agent("record", "Rome short")
    with locked(str(tmp_path / "tape.yaml")):
        assert "another recorder is writing this tape" in agent("accept", "Rome playful").stderr
    assert MARK not in (tmp_path / "tape.yaml").read_text()


def test_a_new_request_does_not_take_the_recording_of_one_that_is_still_made(agent, tmp_path):
    agent("record", "Rome short")
    before = (tmp_path / "tape.yaml").read_text()
    done = agent("accept", "Rome playful", "Rome short")
    assert done.returncode == 1
    assert "two different requests need this recording" in done.stderr
    assert (tmp_path / "tape.yaml").read_text() == before


def test_record_names_a_value_that_will_differ_again(agent):
    assert "holds a date; if it differs next time, add: --mask date" in (
        agent("record", "Rome 2026-01-01").stderr
    )
    again = agent("record", "Rome 2026-01-02").stderr
    assert "it will differ again on the next run, so add: --mask date" in again


@pytest.mark.parametrize("serializer", ["yaml", "json"])
def test_vcrpy_replays_its_own_file_after_accept(agent, api, tmp_path, monkeypatch, serializer):
    tape = tmp_path / f"vcr.{serializer}"
    program = {}
    exec(TALK, program)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{api.url}/v1")
    with vcr.use_cassette(tape, serializer=serializer):
        program["talk"]("Rome", "short")
    before = tape.read_text()
    done = agent("accept", "Rome playful", tape=tape)
    assert done.returncode == 0, done.stderr
    removed = [line for line in changed_lines(before, tape.read_text()) if line[0] == "-"]
    assert all("short" in line or line == "-]" for line in removed)
    with vcr.use_cassette(tape, serializer=serializer, match_on=["uri", "body"]) as played:
        program["talk"]("Rome", "playful")
    assert played.all_played


TESTS = """
@pytest.mark.cassette
@pytest.mark.parametrize("city", ["Rome", "Oslo", "Lima"])
def test_own(city):
    talk(city, os.environ["STYLE"])
    assert city != os.environ.get("FAIL")

@pytest.mark.cassette("shared.yaml")
@pytest.mark.parametrize("city", ["Bern", "Kiev"])
def test_shared(city):
    talk(city, os.environ["STYLE"])
"""


def test_a_suite_under_xdist(tmp_path):
    with network(tmp_path) as net:
        net.plain.script = model
        suite = Suite(tmp_path / "project", net)
        suite.write(TALK + TESTS)
        shared = suite.folder / "shared.yaml"
        playful = {"STYLE": "playful"}
        parallel = {"plugins": ["xdist"]}
        assert "10,000 tokens in" in suite.run("--cassette-record", env={"STYLE": "short"})

        told = suite.run("-n2", status=1, env=playful, **parallel)
        assert "5 calls in 5 tests: the system prompt, [-short-]{+playful+}" in told
        assert "add: @pytest.mark.cassette(mask=" in told
        assert "--mask" not in told
        assert "cassette record" not in told

        partly = playful | {"FAIL": "Lima"}
        told = suite.run("--cassette-accept", "-k", "not Kiev", status=1, env=partly)
        assert "4 calls accepted in 2 tapes" in told
        assert "shared.yaml: not all the tests that share it have run and passed" in told
        assert MARK not in shared.read_text()

        told = suite.run("-n2", "--cassette-accept", env=playful, **parallel)
        assert "6 calls accepted in 2 tapes" in told
        suite.run(env=playful)
        assert len(net.plain.seen) == 10

        suite.run("--cassette-record-stale", status=1, env=partly)
        [backup] = suite.folder.rglob("*.bak")
        assert "Lima" in backup.name and MARK in backup.read_text()
        backup.unlink()
        assert len(net.plain.seen) == 20
        assert MARK not in "".join([shared.read_text(), *suite.tapes.values()])
        assert len(read_tape(shared)) == 4
