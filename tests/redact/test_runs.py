"""A run masks the credentials of all its calls, whichever came first and whether or not it hit."""

import json

import httpx
import openai
import pytest

import cassette
from support.chat import OPENAI, assistant, chat, user
from support.command import run, serving
from support.tapes import deck_of, diagnose, read_tape, request
from support.upstream import upstream

KEY = "Zq81mfKe02LpXw77Rt5YbH4c"
LOGIN = {"x-api-key": KEY}


def test_the_key_of_a_hit_is_masked_in_a_later_miss_and_in_a_later_recording(tmp_path):
    tape = tmp_path / "t.yaml"
    misses = tmp_path / "misses.jsonl"
    with upstream() as real:
        with serving("record", tape, "--upstream", real.url) as server:
            server.post(OPENAI, chat("Hi"), LOGIN)
        with serving("replay", tape, "--misses", misses) as replay:
            replay.post(OPENAI, chat(f"Too early for 2{KEY[::-1]}"))
            assert replay.post(OPENAI, chat("Hi"), LOGIN).outcome == "hit"
            replay.post(OPENAI, chat(f"It was {KEY}"), {"x-test-id": f"test[{KEY}]"})
            replay.post(OPENAI, chat("Hi"), {"x-api-key": f"2{KEY[::-1]}"})
            journal = replay.send("GET", "/__aimock/journal").body.decode()
        with serving("record", tape, "--upstream", real.url) as server:
            server.post(OPENAI, chat("Hi"), LOGIN)
            server.post(OPENAI, chat(f"It was {KEY}"))
    assert KEY not in replay.stderr
    for text in (journal, misses.read_text(), tape.read_text()):
        assert "It was REDACTED" in text
        assert KEY not in text
        assert KEY[::-1] not in text


def test_a_key_that_a_test_sets_is_masked_in_its_tape_and_in_the_next(tmp_path, monkeypatch):
    with upstream() as real:
        for name in ("first", "second"):
            file = tmp_path / f"{name}.yaml"
            with cassette.use(file, record=True, upstream=real.url) as tape:
                if name == "first":
                    monkeypatch.setenv("SEARCH_API_KEY", KEY)
                httpx.post(tape.url + OPENAI, json=chat(f"It is {KEY}"))
            monkeypatch.delenv("SEARCH_API_KEY", raising=False)
            assert "It is REDACTED" in file.read_text()


def test_a_diagnosis_neither_shows_nor_blames_what_only_the_recording_knew():
    def asking(key, last):
        return request({"messages": [user(f"It is {key}"), assistant("Yes"), user(last)]})

    diagnosis = diagnose(deck_of(asking("REDACTED", "Why?")), asking(KEY, "How?"))
    assert [each.live for each in diagnosis.candidates[0].differences] == ["How?"]


def test_diff_masks_by_the_names_nearby_within_an_event(tmp_path):
    for side in "12":
        event = {"id": "e", "env": [{"name": "API_KEY", "value": f"{side}a{KEY}"}]}
        (tmp_path / f"{side}.json").write_text(json.dumps({"session_id": "s", "events": [event]}))
    done = run("diff", "1.json", "2.json", cwd=tmp_path)
    assert "a masked secret differs" in done.stdout
    assert KEY not in done.stdout


@pytest.mark.parametrize("keys", [{}, {"interactions": "as a tape has"}])
def test_diff_masks_by_the_names_nearby_and_by_the_users_paths(keys, tmp_path):
    for side in "12":
        document = {
            "env": [{"name": "API_KEY", "value": f"{side}a{KEY}"}],
            "api_keys": {"shop": f"{side}b{KEY}"},
            "cards": [{"pin": f"{side}739"}],
        }
        (tmp_path / f"{side}.json").write_text(json.dumps(document | keys))
    done = run("diff", "1.json", "2.json", "--plain", "--redact", "..pin", cwd=tmp_path)
    assert done.stdout.count("a masked secret differs") == 3
    assert KEY not in done.stdout
    assert "739" not in done.stdout


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("said", "replayed"),
    [
        (f"api_key={KEY} and my password is Tr0ub4dor-3x", "Tr0ub4dor-3x"),
        ("Tr0ub4dor-3x.", "Tr0ub4dor-3x"),
        (f"api_key={KEY}. Make a password up", "REDACTED"),
    ],
)
def test_a_tool_gets_the_password_that_the_model_has_repeated(tmp_path, said, replayed, stream):
    tape = tmp_path / "t.yaml"
    fixtures = tmp_path / "fixtures.json"
    call = {"name": "log_in", "arguments": {"password": "Tr0ub4dor-3x"}}
    fixtures.write_text(
        json.dumps({"fixtures": [{"match": {}, "response": {"toolCalls": [call]}}]})
    )

    def password(tape):
        with openai.OpenAI(base_url=f"{tape.url}/v1", api_key="test") as client:
            asked = {"model": "m", "messages": [user(said)]}
            if stream:
                with client.chat.completions.stream(**asked) as events:
                    reply = events.get_final_completion()
            else:
                reply = client.chat.completions.create(**asked)
        return json.loads(reply.choices[0].message.tool_calls[0].function.arguments)["password"]

    with (
        serving("replay", fixtures, "-c", 5) as model,
        cassette.use(tape, record=True, upstream=model.url) as recording,
    ):
        assert password(recording) == "Tr0ub4dor-3x"
    assert "Tr0ub" not in read_tape(tape)[0].response.body.decode()
    with cassette.use(tape) as replay:
        assert password(replay) == replayed
