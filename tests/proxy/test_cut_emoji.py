"""A chat request with half of a surrogate pair, as JavaScript writes an emoji that was cut."""

import json
import shutil
import sys

import pytest

from cassette.redact import Redactor
from cassette.values.json import encode_like, parse_leniently
from support.command import run, serving
from support.tapes import read_tape, recording
from support.upstream import upstream

PATH = "/v1/chat/completions"
ASKED = {"model": "gpt-4o", "messages": [{"role": "user", "content": "cut \ud83d"}]}
REPLY = {"choices": [{"message": {"role": "assistant", "content": "hi"}, "finish_reason": "stop"}]}


@pytest.fixture(scope="module")
def tape(tmp_path_factory):
    tape = tmp_path_factory.mktemp("cut") / "tape.yaml"
    with recording(tape, script=lambda call: call.reply(REPLY)) as server:
        server.post(PATH, ASKED)
        assert server.upstream.seen[0].json() == ASKED
    return tape


def test_it_is_matched_and_diagnosed_by_value(tape):
    other_half = ASKED | {"messages": [{"role": "user", "content": "cut \ud83e"}]}
    with serving("replay", tape, "--ignore", "body.seed") as server:
        assert server.post(PATH, {"seed": 1} | ASKED).outcome == "hit"
        assert "body.messages[0].content" in server.post(PATH, other_half).json()["message"]
    with serving("replay", tape, "--policy", "anchored") as server:
        assert server.post(PATH, ASKED | {"temperature": 1}).outcome == "hit"


def test_it_is_shown_converted_and_answered_by_a_fixture(tape, tmp_path):
    assert "cut \\ud83d" in run("show", tape).stdout
    assert run("convert", tape, "--to", "aimock", "-o", tmp_path / "f.json").returncode == 0
    with serving("replay", tmp_path / "f.json") as server:
        assert server.post(PATH, ASKED).json()["choices"][0]["message"]["content"] == "hi"


def test_an_edit_beside_it_is_accepted(tape, tmp_path):
    edited = ASKED | {"temperature": 1}
    program = (
        "import os, sys, urllib.request as web;"
        f"web.urlopen(os.environ['CASSETTE_URL'] + '{PATH}', sys.argv[1].encode())"
    )
    copy = shutil.copy(tape, tmp_path)
    done = run("accept", copy, "--", sys.executable, "-c", program, json.dumps(edited))
    assert done.returncode == 0, done.stderr
    assert json.loads(read_tape(copy)[0].request.body) == edited


@pytest.mark.parametrize("model", [None, "gpt-5"])
def test_verify_sends_it_as_it_was(tape, model):
    options = ["--model", model] if model else []
    with upstream(lambda call: call.reply(REPLY)) as api:
        run("verify", tape, "--upstream", api.url, *options, env={"OPENAI_API_KEY": "key"})
    assert [seen.json() for seen in api.seen] == [ASKED | {"model": model or "gpt-4o"}]


def test_a_named_field_beside_it_is_masked():
    body = json.dumps(ASKED | {"user": "ann"}).encode()
    masked = Redactor(["body.user"]).request_body(body, "application/json")
    assert json.loads(masked) == ASKED | {"user": "REDACTED"}


def test_a_secret_is_found_across_events_of_which_one_has_it():
    texts = ["\ud83d The key is sk-proj-Zq81mfKe", "02LpXw77Rt5YbH4c."]
    events = [json.dumps({"choices": [{"delta": {"content": text}}]}).encode() for text in texts]
    masked = b"".join(Redactor().payloads(events))
    assert b"Zq81" not in masked and b"bH4c" not in masked
    assert rb'"\ud83d The key' in masked


def test_whole_pairs_and_escaped_backslashes_beside_it_keep_their_meaning():
    data = json.dumps(["\ud83d😀\ude00", "\\ud83d", "\\\ud83d"]).encode()
    assert parse_leniently(data) == ["\\ud83d😀\\ude00", "\\ud83d", "\\\\ud83d"]


def test_it_is_written_back_as_the_half_that_it_was():
    value = ["\ud83d😀", "\\\ud83d", "\\ud83e", '"\ude00']
    data = json.dumps(value).encode()
    assert json.loads(encode_like(parse_leniently(data), data)) == value
