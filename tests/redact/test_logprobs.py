"""A secret that a model repeats is masked in its log probabilities too."""

import json

import pytest

from cassette.http.messages import Response
from cassette.redact import Redactor
from support.command import run
from support.other_tapes import question, vcr_call, write_vcr

SECRET = "Wq7zXp2Lk9vTm4"
TOKENS = ["It", " is Wq", "7zXp", "2Lk9", "vTm4", "."]
TEXT = "".join(TOKENS)


def entry(token):
    own = {"id": 7000 + len(token), "token": token, "logprob": -0.5, "bytes": list(token.encode())}
    return own | {"top_logprobs": [own, {"token": "~", "logprob": -3, "bytes": [126]}]}


def chat(tokens, member="message"):
    logprobs = {"content": list(map(entry, tokens))}
    return {"choices": [{"index": 0, member: {"content": "".join(tokens)}, "logprobs": logprobs}]}


def gemini():
    chosen = [{"token": token, "tokenId": 7004, "logProbability": -0.5} for token in TOKENS]
    result = {"chosenCandidates": chosen, "topCandidates": [{"candidates": [c]} for c in chosen]}
    return {"candidates": [{"content": {"parts": [{"text": TEXT}]}, "logprobsResult": result}]}


def completion():
    logprobs = {"tokens": TOKENS, "top_logprobs": [{token: -0.5} for token in TOKENS]}
    return {"choices": [{"text": TEXT, "logprobs": logprobs}]}


STREAM = "".join(f"data: {json.dumps(chat([token], 'delta'))}\n\n" for token in TOKENS)


def assert_unreadable(text):
    packed = text.replace(" ", "")
    for part in ("Wq", *TOKENS[2:5]):
        assert part not in text
        assert ",".join(map(str, part.encode())) not in packed


@pytest.mark.parametrize("body", [*map(json.dumps, [chat(TOKENS), gemini(), completion()]), STREAM])
def test_no_token_spells_the_secret(body):
    kind = "text/event-stream" if body is STREAM else "application/json"
    response = Response(200, (("content-type", kind),), (body.encode(),))
    assert Redactor().response(response) == response
    assert_unreadable(Redactor(credentials=[SECRET]).response(response).body.decode())


def test_the_other_tokens_stay_and_all_still_spell_the_text():
    body = Redactor(credentials=[SECRET]).response_body(json.dumps(chat(TOKENS)).encode(), "")
    [choice] = json.loads(body)["choices"]
    entries = choice["logprobs"]["content"]
    assert "".join(each["token"] for each in entries) == choice["message"]["content"]
    assert (entries[0], entries[-1], len(entries)) == (entry("It"), entry("."), len(TOKENS))
    assert {each["id"] for each in entries[1:-1]} == {0}


def test_scrub_finds_a_secret_that_only_the_tokens_still_hold(tmp_path):
    body = json.dumps(chat(TOKENS)).replace(SECRET, "REDACTED")
    tape = write_vcr(tmp_path / "t.yaml", vcr_call(question("Hi"), body))
    native = tmp_path / "native.yaml"
    run("convert", tape, "-o", native)
    for file in (tape, native):
        assert run("scrub", "--check", file, env={"DB_PASSWORD": SECRET}).returncode == 1
        assert run("scrub", file, env={"DB_PASSWORD": SECRET}).returncode == 0
        assert_unreadable(run("convert", file, "--to", "har", "-o", "-").stdout)
