import json
import subprocess

import pytest

from support.chat import OPENAI, chat
from support.command import CASSETTE, run, run_json
from support.tapes import records, request, write_tape


@pytest.fixture
def tape(tmp_path):
    url = "https://api.openai.com" + OPENAI
    calls = records(request(chat("first prompt"), url), request(chat("second prompt here"), url))
    return write_tape(tmp_path / "tape.yaml", calls)


def test_every_form_of_request_is_judged_on_its_own(tape):
    body = chat("first prompt")
    forms = [
        {"method": "post", "url": "https://api.openai.com" + OPENAI, "headers": {}, "body": body},
        {"url": "/~openai" + OPENAI, "body": json.dumps(body)},
        {"provider": "openai", "model": "m", "body": {"messages": body["messages"]}},
        body,
    ]
    lines = "\r\n\r\n".join(map(json.dumps, forms))
    status, answers = run_json("diagnose", "-", tape, "--no-repeat", stdin=lines)
    assert (status, [answer["match"]["index"] for answer in answers]) == (0, [0] * 4)


def test_a_miss_as_json(tape):
    live = json.dumps(chat("second prompt there"), indent=2)
    status, (answer,) = run_json("diagnose", "-", tape, "--top", "1", stdin=live)
    (candidate,) = answer["candidates"]
    assert (status, answer["status"], answer["total"], answer["match"]) == (1, "miss", 2, None)
    assert (candidate["index"], candidate["provider"], candidate["model"]) == (1, "openai", "m")
    assert tape.read_text().splitlines()[candidate["line"] - 1] == "- request:"
    assert candidate["differences"][0]["recorded"] == "second prompt here"
    assert answer["cure"] == []


def test_the_cure_makes_a_hit(tape):
    live = json.dumps(chat("second prompt here", seed=1))
    _, (answer,) = run_json("diagnose", "-", tape, stdin=live)
    assert answer["status"] == "miss"
    assert run("diagnose", "-", tape, *answer["cure"], stdin=live).returncode == 0


def test_the_cursor_plays_records_first(tape):
    def status(*flags):
        return run_json("diagnose", "-", tape, *flags, stdin=json.dumps(chat("first prompt")))[1][0]

    assert status("--cursor", "1", "--no-repeat")["status"] == "exhausted"
    assert status("--cursor", "1", "--policy", "sequential")["match"]["index"] == 1
    assert status("--cursor", "2", "--policy", "sequential")["status"] == "exhausted"


def test_the_table_shows_text_as_text(tape):
    done = run("diagnose", "-", tape, stdin=json.dumps(chat("second prompt [bold]\x1b[2J")))
    assert "[bold]\\x1b[2J" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("stdin", "source", "message"),
    [
        ("{}", "absent.yaml", "absent.yaml: cannot read it: no such file"),
        ("{}\n{oops}", "tape.yaml", "-:2: invalid JSON"),
        ("", "tape.yaml", "no request"),
        ("[1]", "tape.yaml", "no request"),
        ('{"url": "x", "body": {}}', "tape.yaml", "must start with"),
    ],
)
def test_bad_input_exits_2_with_one_line(tape, stdin, source, message):
    done = run("diagnose", "-", source, stdin=stdin, cwd=tape.parent)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize("output", ["table", "json"])
def test_a_closed_pipe_ends_quietly(tape, tmp_path, output):
    (tmp_path / "many.jsonl").write_text((json.dumps(chat("first prompt")) + "\n") * 3000)
    command = [*CASSETTE, "diagnose", tmp_path / "many.jsonl", tape, "--format", output]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
